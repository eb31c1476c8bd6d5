/**
 * Scalar loads.
 *
 * @module
 */

import { Addresses, Space } from "../access.ts";
import { signExtend } from "../arithmetic.ts";
import type { Instruction } from "../instruction.ts";
import type { AccessSize } from "../memory.ts";
import { lateScalarWriter, scalarReader } from "../operands.ts";
import { type Compile, doNothing, type Semantics } from "../semantics.ts";
import type { Wave } from "../wave.ts";
import { Counter } from "../common/counters.ts";
import { type Shape, shapeOf } from "../common/transfers.ts";
import { signedOffset } from "./vector_memory.ts";

/** The address in a load's `sbase`, and how many bytes from there exist. */
export type BaseReader = (wave: Wave) => { readonly high: number; readonly low: number; readonly room: number };

const address = new Addresses();

function pointerReader(instruction: Instruction): BaseReader {
  const read = scalarReader(instruction, instruction.operand("sbase"));
  return (wave) => ({ high: read(wave, 1) >>> 0, low: read(wave, 0) >>> 0, room: Infinity });
}

export function scalarLoad({ bytes, isSigned }: Shape, baseOf: (instruction: Instruction) => BaseReader): Compile {
  const size = Math.min(bytes, 4) as AccessSize;
  const aligned = (term: number) => term - (term & size - 1);
  return (instruction) => {
    const readBase = baseOf(instruction), readOffset = scalarReader(instruction, instruction.operand("soffset"));
    const fixed = aligned(signedOffset(instruction.field("offset")));
    const scale = instruction.field("scale_offset") ? bytes : 1;
    const result = instruction.operand("sdst"), write = lateScalarWriter(instruction, result);
    const words = instruction.isNull(result) ? 0 : Math.ceil(bytes / 4);
    return (wave) => {
      const offset = fixed + aligned((readOffset(wave, 0) >>> 0) * scale), { high, low, room } = readBase(wave);
      address.set(0, Space.Global, high, aligned(low) + offset, room - offset);
      wave.counters.issue(Counter.Scalar);
      for (let word = 0; word < words; word++) {
        const value = address.load(wave, 0, 4 * word, size);
        write(wave, word, isSigned ? signExtend(value, 8 * size) : value);
      }
    };
  };
}

export const scalarMemory: Semantics = ({ name, format }) => {
  if (format !== "SMEM") return undefined;
  if (/prefetch|dcache_inv|atc_probe/.test(name)) return doNothing;
  const shape = name.startsWith("s_load_") ? shapeOf(name) : undefined;
  return shape && scalarLoad(shape, pointerReader);
};
