/**
 * The four SGPRs that describe a buffer.
 *
 * @module
 */

import { Stop } from "../fault.ts";
import type { Instruction } from "../instruction.ts";
import { scalarReader } from "../operands.ts";
import type { Wave } from "../wave.ts";

export interface BufferDescriptor {
  readonly high: number;
  readonly low: number;
  /** In bytes for vector instructions; for scalar ones in strides, if there is a stride. */
  readonly records: number;
  readonly stride: number;
  readonly isSwizzled: boolean;
  /** Whether an offset must also lie within the stride. */
  readonly checksStride: boolean;
  /** False if its type is not that of a buffer. */
  readonly isBuffer: boolean;
}

const STRIDE_FACTORS = [1, 4, 8, 32];

export function descriptorReader(instruction: Instruction, operand: string): (wave: Wave) => BufferDescriptor {
  const read = scalarReader(instruction, instruction.operand(operand));
  return (wave) => {
    if (!instruction.isGfx1250) throw new Stop("unmodelled", "the emulator knows only gfx1250's buffer descriptors");
    const [low, second, third, last] = [0, 1, 2, 3].map((word) => read(wave, word) >>> 0);
    return {
      high: second & 0x1ffffff,
      low,
      records: (second >>> 25) + third * 2 ** 7 + (last & 0x3f) * 2 ** 39,
      stride: (last >> 12 & 0x3fff) * STRIDE_FACTORS[last >> 26 & 3],
      isSwizzled: (last >> 28 & 1) === 1,
      checksStride: (last >> 29 & 1) === 1,
      isBuffer: last >>> 30 === 0,
    };
  };
}
