/**
 * Scalar loads, through a pointer or a buffer descriptor.
 *
 * @module
 */

import { NULL_OPERAND } from "../../isa/registers.ts";
import { signExtend } from "../arithmetic.ts";
import { Counter } from "../counters.ts";
import { type Compile, doNothing, type Family } from "../instruction.ts";
import type { AccessSize } from "../memory.ts";
import { scalarReader } from "../operands.ts";
import { Addresses, signedOffset, Space } from "../access.ts";
import { descriptorReader } from "../gfx1250/buffers.ts";
import { type Shape, shapeOf } from "./transfers.ts";

const address = new Addresses();

function load({ bytes, isSigned }: Shape, isBuffer: boolean): Compile {
  const size = Math.min(bytes, 4) as AccessSize;
  const aligned = (term: number) => term - (term & size - 1);
  return (instruction) => {
    const readBase = scalarReader(instruction, instruction.operand("sbase"));
    const readDescriptor = descriptorReader(instruction, "sbase");
    const readOffset = scalarReader(instruction, instruction.operand("soffset"));
    const fixed = aligned(signedOffset(instruction.field("offset"))),
      scale = instruction.field("scale_offset") ? bytes : 1;
    const first = instruction.code(instruction.operand("sdst"));
    return (wave) => {
      const offset = fixed + aligned((readOffset(wave, 0) >>> 0) * scale);
      if (isBuffer) {
        const { high, low, records, stride } = readDescriptor(wave);
        address.set(0, Space.Global, high, aligned(low) + offset, records * Math.max(stride, 1) - offset);
      } else address.set(0, Space.Global, readBase(wave, 1) >>> 0, aligned(readBase(wave, 0) >>> 0) + offset);
      wave.counters.issue(Counter.Scalar);
      for (let word = 0; 4 * word < bytes && first !== NULL_OPERAND; word++) {
        const value = address.load(wave, 0, 4 * word, size);
        wave.writeScalarLate(first + word, isSigned ? signExtend(value, 8 * size) : value);
      }
    };
  };
}

export const scalarMemory: Family = ({ name, format }) => {
  if (format !== "SMEM") return undefined;
  if (/prefetch|dcache_inv|atc_probe/.test(name)) return doNothing;
  const shape = shapeOf(name);
  return shape && load(shape, name.startsWith("s_buffer_"));
};
