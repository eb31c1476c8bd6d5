/**
 * Vector instructions whose operands are arrays in several VGPRs: scaled conversions and table look-ups.
 *
 * @module
 */

import { getElement, putElement, Rounding } from "../arithmetic.ts";
import { Stop } from "../fault.ts";
import { BF8, decodeE8M0, type FloatFormat, FORMATS, FP8 } from "../formats.ts";
import type { Compile, Family, Instruction } from "../instruction.ts";
import { FP16_OVERFLOW } from "../mode.ts";
import { readRows, rowReader, vgprNumber } from "../operands.ts";
import type { Wave } from "../wave.ts";
import { maskedByteDistance, nextRandom } from "./vector_integer.ts";

/** The words of source `index` in a lane. */
type Words = (index: number, lane: number) => Int32Array;

/** Fills one lane's result, which starts as zeros. */
type PerLane = (result: Int32Array, source: Words, lane: number, wave: Wave) => void;

function perLane(prepare: (instruction: Instruction) => PerLane): Compile {
  return (instruction) => {
    const [target, ...operands] = instruction.opcode.operands;
    const compute = prepare(instruction), first = vgprNumber(instruction, target);
    const readers = operands.map((operand) => rowReader(instruction, operand));
    return (wave) => {
      const rows = operands.map((operand, index) => readRows(wave, readers[index], operand.words));
      const source: Words = (index, lane) => new Int32Array(rows[index].map((row) => row[lane]));
      const lanes = wave.activeLanes(), results = lanes.map(() => new Int32Array(target.words));
      lanes.forEach((lane, at) => compute(results[at], source, lane, wave));
      for (let word = 0; word < target.words; word++) {
        const row = wave.writeVector(first(wave) + word);
        lanes.forEach((lane, at) => row[lane] = results[at][word]);
      }
    };
  };
}

/** The lane and the byte that hold a lane's scale. */
function scalePlace(selector: number, from: FloatFormat, lane: number): [number, number] {
  const source = lane & 15 | (selector & 1) << 4, second = selector >> 1 & 1, third = selector >> 2 & 1;
  if (from.bits === 8) return [source, 2 * second + third];
  return [source, third ? second + 2 * (lane >> 4) : 2 * second + (lane >> 4)];
}

function widen(count: number, to: FloatFormat, from: FloatFormat): Compile {
  return perLane((instruction) => {
    const selector = instruction.field("scale_sel");
    if (from.bits === 8 && selector >= 8) {
      throw new Stop("unmodelled", "the scales of 8-bit blocks of 16 are unpublished");
    }
    return (result, source, lane, wave) => {
      const [scaleLane, byte] = scalePlace(selector, from, lane), codes = source(0, lane);
      const scale = decodeE8M0(getElement(source(1, scaleLane), byte, 8));
      const saturates = to.bits === 16 && (wave.mode & FP16_OVERFLOW) !== 0;
      for (let index = 0; index < count; index++) {
        const value = from.decode(getElement(codes, index, from.bits)) * scale;
        putElement(result, index, to.bits, to.encode(value, Rounding.NearestEven, saturates));
      }
    };
  });
}

function narrow(count: number, to: FloatFormat, from: FloatFormat, isStochastic: boolean): Compile {
  return perLane(() => (result, source, lane, wave) => {
    const codes = source(0, lane), scale = decodeE8M0(source(isStochastic ? 2 : 1, lane)[0] >> 23 & 0xff);
    const saturates = (wave.mode & FP16_OVERFLOW) !== 0;
    let seeds = source(1, lane)[0];
    for (let index = 0; index < count; index++) {
      const exact = from.decode(getElement(codes, index, from.bits)) / scale;
      const value = saturates && Math.abs(exact) === Infinity && (to === FP8 || to === BF8) ? NaN : exact;
      const code = isStochastic
        ? to.encodeStochastic(value, index & 1 ? seeds & ~0xffff : seeds << 16, saturates)
        : to.encode(value, Rounding.NearestEven, saturates);
      putElement(result, index, to.bits, code);
      if (index & 1) seeds = nextRandom(seeds);
    }
  });
}

function lookUp(width: number): Compile {
  return perLane(() => (result, source, lane) => {
    const table = Int32Array.of(...source(1, lane), ...source(0, lane)), indices = source(2, lane);
    for (let at = 0; at < 16; at++) putElement(result, at, width, getElement(table, getElement(indices, at, 4), width));
  });
}

const quadDistance = perLane(() => (result, source, lane) => {
  const [low, high] = source(0, lane), [reference] = source(1, lane);
  result.set(
    source(2, lane).map((sum, at) => sum + maskedByteDistance(low >>> 8 * at | high << 1 << 31 - 8 * at, reference)),
  );
});

export const wide: Family = ({ name }) => {
  const conversion = /^v_cvt_scale(f32)?(_sr)?_pk(8|16)_([a-z]+\d+)_([a-z]+\d+)$/.exec(name);
  if (conversion) {
    const [, narrows, stochastic, count, to, from] = conversion;
    return narrows
      ? narrow(+count, FORMATS[to], FORMATS[from], !!stochastic)
      : widen(+count, FORMATS[to], FORMATS[from]);
  }
  const width = /^v_perm_pk16_b(\d)_u4$/.exec(name)?.[1];
  return width ? lookUp(+width) : name === "v_mqsad_u32_u8" ? quadDistance : undefined;
};
