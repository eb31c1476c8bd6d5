/**
 * Scaled conversions and table look-ups, on arrays of small elements in several VGPRs.
 *
 * @module
 */

import { getElement, putElement, Rounding } from "../arithmetic.ts";
import { Stop } from "../fault.ts";
import { BF8, decodeE8M0, type FloatFormat, FORMATS, FP8 } from "../formats.ts";
import { nextRandom } from "../common/vector_integer.ts";
import { perLane } from "../common/wide.ts";
import { FP16_OVERFLOW } from "../mode.ts";
import type { Compile, Semantics } from "../semantics.ts";

/** The lane and the byte that hold a lane's scale, by the tables in AMD's Composable Kernel. MLIR's lowering differs. */
function scalePlace(selector: number, from: FloatFormat, lane: number): [number, number] {
  const source = lane & 15 | (selector & 1) << 4, second = selector >> 1 & 1, third = selector >> 2 & 1;
  if (from.bits === 8 && selector < 8) return [source, 2 * second + third];
  return [source, third ? second + 2 * (lane >> 4) : 2 * second + (lane >> 4)];
}

function widen(count: number, to: FloatFormat, from: FloatFormat): Compile {
  return perLane((instruction) => {
    const selector = instruction.field("scale_sel");
    if (selector >= (from.bits === 8 ? 12 : 8)) {
      throw new Stop("unmodelled", `the meaning of scale_sel:${selector} is unpublished`);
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

export const packedArrays: Semantics = ({ name }) => {
  const conversion = /^v_cvt_scale(f32)?(_sr)?_pk(8|16)_([a-z]+\d+)_([a-z]+\d+)$/.exec(name);
  if (conversion) {
    const [, narrows, stochastic, count, to, from] = conversion;
    return narrows
      ? narrow(+count, FORMATS[to], FORMATS[from], !!stochastic)
      : widen(+count, FORMATS[to], FORMATS[from]);
  }
  const width = /^v_perm_pk16_b(\d)_u4$/.exec(name)?.[1];
  return width ? lookUp(+width) : undefined;
};
