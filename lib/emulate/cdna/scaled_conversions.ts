/**
 * gfx950's conversions between small floats and wider ones, which apply the exponent of an f32 as a scale.
 *
 * Doubt: which bits of its seed a stochastic conversion uses is unconfirmed.
 *
 * @module
 */

import type { Operand } from "../../isa/types.ts";
import { getElement, lowBits, putElement, Rounding } from "../arithmetic.ts";
import { nextRandom } from "../common/vector_integer.ts";
import { perLane } from "../common/wide.ts";
import { decodeE8M0, F32, type FloatFormat, FORMATS } from "../formats.ts";
import type { Instruction } from "../instruction.ts";
import { floatInput, FP16_OVERFLOW } from "../mode.ts";
import { vgprNumber } from "../operands.ts";
import type { Compile, Semantics } from "../semantics.ts";

/** The bit of a register at which `op_sel` puts a value of 8 or 16 bits. `selector` is the two bits that apply. */
function sourceShift(bits: number, selector: number): number {
  return bits === 8 ? 8 * selector : bits === 16 ? 16 * (selector & 1) : 0;
}

function resultShift(bits: number, selector: number): number {
  return bits === 8 ? 8 * selector : bits === 16 ? 16 * (selector >> 1) : 0;
}

function modified(instruction: Instruction, { abs, neg }: Operand, value: number): number {
  return (instruction.bit(abs) ? Math.abs(value) : value) * (instruction.bit(neg) ? -1 : 1);
}

function conversion(count: number, to: FloatFormat, from: FloatFormat, isStochastic: boolean): Compile {
  return perLane((instruction) => {
    const [target, ...operands] = instruction.opcode.operands, selectors = instruction.field("op_sel");
    const narrows = to.bits < from.bits, resultBits = count * to.bits, old = vgprNumber(instruction, target);
    // Two sources of data take turns.
    const inputs = operands.length - (isStochastic ? 2 : 1);
    const first = inputs === 1 ? sourceShift(count * from.bits, selectors & 3) / from.bits : 0;
    return (result, source, lane, wave) => {
      const scale = decodeE8M0(source(operands.length - 1, lane)[0] >> 23 & 0xff);
      const saturates = to.bits < 8 || to.bits < 32 && (wave.mode & FP16_OVERFLOW) !== 0;
      const data = operands.slice(0, inputs).map((_, input) => source(input, lane));
      let seed = isStochastic ? source(1, lane)[0] : 0;
      for (let index = 0; index < count; index++, seed = nextRandom(seed)) {
        const code = getElement(data[index % inputs], first + Math.floor(index / inputs), from.bits);
        const input = from === F32 ? floatInput(F32, code, wave.mode) : from.decode(code);
        const value = narrows ? modified(instruction, operands[index % inputs], input) / scale : input * scale;
        const bits = isStochastic
          ? to.encodeStochastic(value, seed, saturates)
          : to.encode(value, Rounding.NearestEven, saturates);
        putElement(result, index, to.bits, bits);
      }
      if (resultBits >= 32) return;
      const shift = resultShift(resultBits, selectors >> 2);
      result[0] = wave.readVector(old(wave))[lane] & ~(lowBits(-1, resultBits) << shift) | result[0] << shift;
    };
  });
}

export const scaledConversions: Semantics = ({ name }) => {
  const [, stochastic, packing, to, from] = /^v_cvt_scalef32(_sr)?(_\w*pk\d*)?_([a-z]+\d+)_([a-z]+\d+)$/.exec(name) ??
    [];
  const count = packing === undefined ? 1 : packing === "_pk" ? 2 : 32;
  return to ? conversion(count, FORMATS[to], FORMATS[from], stochastic !== undefined) : undefined;
};
