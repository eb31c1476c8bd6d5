/**
 * The four SGPRs that describe a buffer on CDNA, and the addresses and range checks that follow from them.
 *
 * @module
 */

import type { Operand } from "../../isa/types.ts";
import { type Locate, Space } from "../access.ts";
import { addressReader, ZEROS } from "../common/vector_memory.ts";
import type { Instruction } from "../instruction.ts";
import { scalarReader } from "../operands.ts";
import type { Wave } from "../wave.ts";
import { setInterleaved } from "./scratch.ts";

export interface BufferDescriptor {
  readonly high: number;
  readonly low: number;
  /** In strides for an access with an index, and else in bytes. */
  readonly records: number;
  readonly stride: number;
  /** How many records are interleaved, a word of each at a time; 0 if they are not. */
  readonly interleaved: number;
  /** Whether the lane's number is added to the index. */
  readonly addsLane: boolean;
}

export function descriptorReader(instruction: Instruction, operand: Operand): (wave: Wave) => BufferDescriptor {
  const read = scalarReader(instruction, operand);
  return (wave) => {
    const second = read(wave, 1), last = read(wave, 3), addsLane = (last >> 23 & 1) === 1;
    return {
      high: second & 0xffff,
      low: read(wave, 0) >>> 0,
      records: read(wave, 2) >>> 0,
      stride: second >> 16 & 0x3fff | (addsLane ? (last >> 15 & 15) << 14 : 0),
      interleaved: second < 0 ? 8 << (last >> 21 & 3) : 0,
      addsLane,
    };
  };
}

/**
 * The scalar offset takes no part in the interleaving. It counts in the range check of a buffer without an index. The
 * guides leave it out there, but AITER's attention kernels step through their keys by it, past the end of the memory.
 */
export function bufferAddresses(instruction: Instruction): Locate {
  const readDescriptor = descriptorReader(instruction, instruction.operand("srsrc"));
  const readVector = addressReader(instruction);
  const readOffset = scalarReader(instruction, instruction.operand("soffset"));
  const [hasIndex, hasOffset, fixed] = ["idxen", "offen", "offset"].map((name) => instruction.field(name));
  return (wave, lanes, addresses) => {
    const { high, low, records, stride, interleaved, addsLane } = readDescriptor(wave);
    const indices = hasIndex ? readVector(wave, 0) : ZEROS, offsets = hasOffset ? readVector(wave, hasIndex) : ZEROS;
    const scalar = readOffset(wave, 0) >>> 0, base = low + scalar, isStructured = hasIndex && stride !== 0;
    for (const lane of lanes) {
      const index = (indices[lane] >>> 0) + (addsLane ? lane : 0), offset = offsets[lane] + fixed >>> 0;
      const inGroup = interleaved && index % interleaved;
      const start = interleaved
        ? (index - inGroup) * stride + (offset - offset % 4) * interleaved + 4 * inGroup + offset % 4
        : index * stride + offset;
      const room = isStructured ? index < records ? Infinity : 0 : records - scalar - offset;
      if (addsLane) setInterleaved(wave, addresses, lane, high, base + start);
      else addresses.set(lane, Space.Global, high, base + start, room);
    }
  };
}
