/**
 * Buffer instructions, and the four SGPRs that describe a buffer on gfx1250.
 *
 * @module
 */

import { type Locate, Space } from "../access.ts";
import { Stop } from "../fault.ts";
import { type BaseReader, scalarLoad } from "../gfx12/scalar_memory.ts";
import { shapeOf } from "../common/transfers.ts";
import { addressReader, type Router, ZEROS } from "../common/vector_memory.ts";
import { accessOf, counterFor } from "../gfx12/vector_memory.ts";
import type { Instruction } from "../instruction.ts";
import { scalarReader } from "../operands.ts";
import type { Compile, Semantics } from "../semantics.ts";
import type { Wave } from "../wave.ts";

interface BufferDescriptor {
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

function descriptorReader(instruction: Instruction, operand: string): (wave: Wave) => BufferDescriptor {
  const read = scalarReader(instruction, instruction.operand(operand));
  return (wave) => {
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

function bufferAddresses(instruction: Instruction): Locate {
  if (instruction.field("tfe")) throw new Stop("unmodelled", "the emulator reports no texture faults");
  const readDescriptor = descriptorReader(instruction, "srsrc"), readVector = addressReader(instruction);
  const readOffset = scalarReader(instruction, instruction.operand("soffset"));
  const hasIndex = instruction.field("idxen"),
    hasOffset = instruction.field("offen"),
    fixed = instruction.field("offset");
  return (wave, lanes, addresses) => {
    const { high, low, records, stride, isSwizzled, checksStride } = readDescriptor(wave);
    const indices = hasIndex ? readVector(wave, 0) : ZEROS, offsets = hasOffset ? readVector(wave, hasIndex) : ZEROS;
    const scalar = readOffset(wave, 0) >>> 0;
    for (const lane of lanes) {
      const index = indices[lane] >>> 0, offset = scalar + (offsets[lane] >>> 0) + fixed;
      if (isSwizzled) {
        const start = 32 * ((index >>> 5) * stride + offset - offset % 16) + 16 * (index & 31) + offset % 16;
        addresses.set(lane, Space.Global, high, low + start);
        continue;
      }
      const start = index * stride + offset, room = records - start;
      addresses.set(
        lane,
        Space.Global,
        high,
        low + start,
        checksStride && stride ? Math.min(room, stride - offset) : room,
      );
    }
  };
}

const routeOf: Router = (instruction, _, hasResult) => ({
  locate: bufferAddresses(instruction),
  counters: [counterFor(hasResult)],
});

/** A descriptor of another type makes a buffer instruction do nothing. */
function ifBuffer(compile: Compile): Compile {
  return (instruction) => {
    const readDescriptor = descriptorReader(instruction, "srsrc"), execute = compile(instruction);
    return (wave) => readDescriptor(wave).isBuffer && execute(wave);
  };
}

function scalarBase(instruction: Instruction): BaseReader {
  const readDescriptor = descriptorReader(instruction, "sbase");
  return (wave) => {
    const { high, low, records, stride } = readDescriptor(wave);
    return { high, low, room: records * Math.max(stride, 1) };
  };
}

export const buffers: Semantics = ({ name }) => {
  if (name.startsWith("s_buffer_load_")) return scalarLoad(shapeOf(name)!, scalarBase);
  const compile = name.startsWith("buffer_") ? accessOf(name.slice("buffer_".length), routeOf) : undefined;
  return compile && ifBuffer(compile);
};
