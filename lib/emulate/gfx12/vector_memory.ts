/**
 * Global, flat, scratch, buffer and cluster instructions, and the asynchronous copies between global memory and LDS.
 *
 * @module
 */

import { atomicReturns, findOperand, operandWords } from "../../isa/fields.ts";
import { NULL_OPERAND } from "../../isa/registers.ts";
import type { Operand } from "../../isa/types.ts";
import { Counter } from "../counters.ts";
import { Stop } from "../fault.ts";
import { type Compile, doNothing, type Family, type Instruction } from "../instruction.ts";
import { type AccessSize, LDS_APERTURE, SCRATCH_APERTURE } from "../memory.ts";
import { MOST_LANES, type RowReader, rowReader, scalarReader } from "../operands.ts";
import type { Wave } from "../wave.ts";
import { Addresses, isInLds, type Locate, signedOffset, Space, storeToLds } from "../access.ts";
import { atomicNamed } from "./atomics.ts";
import { descriptorReader } from "../gfx1250/buffers.ts";
import { atomic, block, load, type Route, shapeOf, store, transposingLoad } from "./transfers.ts";

const ZEROS = new Int32Array(MOST_LANES);
const LANE_OFFSETS = ZEROS.map((_, lane) => 4 * lane);

/** An address VGPR that the encoding leaves out reads as 0. */
function addressReader(instruction: Instruction): RowReader {
  const operand = findOperand(instruction.opcode, "vaddr");
  if (!operand) return () => LANE_OFFSETS;
  return operandWords(operand, instruction.words, 0) === 0 ? () => ZEROS : rowReader(instruction, operand);
}

/** The aperture is chosen before the instruction's offset is added. */
function setFlat(wave: Wave, addresses: Addresses, lane: number, high: number, low: number, offset: number): void {
  if (high === LDS_APERTURE) addresses.set(lane, Space.Lds, 0, low + offset);
  else if (high >>> 26 !== SCRATCH_APERTURE >>> 26) addresses.set(lane, Space.Global, high, low + offset);
  else if (!wave.program.isGfx1250) addresses.set(lane, Space.Scratch, lane, low + offset);
  else {
    const own = (high & 0xfffff) * 2 ** 32 + low + offset - wave.flatScratchBase;
    addresses.set(lane, Space.Scratch, high >> 20 & 31, own === own >>> 0 ? own : -1);
  }
}

function pointerAddresses(instruction: Instruction, scale: number): Locate {
  const base = findOperand(instruction.opcode, "saddr"), readVector = addressReader(instruction);
  const offset = signedOffset(instruction.field("offset")), isFlat = instruction.opcode.format === "VFLAT";
  const set: typeof setFlat = isFlat
    ? setFlat
    : (_, addresses, lane, high, low) => addresses.set(lane, Space.Global, high, low + offset);
  if (!base || instruction.code(base) === NULL_OPERAND && findOperand(instruction.opcode, "vaddr")) {
    return (wave, lanes, addresses) => {
      const low = readVector(wave, 0), high = readVector(wave, 1);
      for (const lane of lanes) set(wave, addresses, lane, high[lane] >>> 0, low[lane] >>> 0, offset);
    };
  }
  const readBase = scalarReader(instruction, base), isSigned = instruction.isGfx1250;
  return (wave, lanes, addresses) => {
    const low = readBase(wave, 0) >>> 0, high = readBase(wave, 1) >>> 0, row = readVector(wave, 0);
    for (const lane of lanes) {
      const sum = low + (isSigned ? row[lane] : row[lane] >>> 0) * scale;
      set(wave, addresses, lane, high + Math.floor(sum / 2 ** 32) >>> 0, sum >>> 0, offset);
    }
  };
}

function scratchAddresses(instruction: Instruction, scale: number): Locate {
  const readBase = scalarReader(instruction, instruction.operand("saddr")), readVector = addressReader(instruction);
  const offset = signedOffset(instruction.field("offset"));
  return (wave, lanes, addresses) => {
    const base = readBase(wave, 0) + offset, row = readVector(wave, 0);
    for (const lane of lanes) addresses.set(lane, Space.Scratch, lane, base + row[lane] * scale);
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

function routeOf(instruction: Instruction, bytes: number, counter: Counter): Route {
  const { format } = instruction.opcode, scale = instruction.field("scale_offset") ? bytes : 1;
  const locate = format === "VBUFFER"
    ? bufferAddresses(instruction)
    : (format === "VSCRATCH" ? scratchAddresses : pointerAddresses)(instruction, scale);
  return { locate, counters: format === "VFLAT" ? [counter, Counter.Lds] : [counter] };
}

/** A buffer instruction has one operand for its data and its result. */
function resultOf(instruction: Instruction): Operand {
  return findOperand(instruction.opcode, "vdst") ?? instruction.operand("vdata");
}

const globalSide = new Addresses();

/** The instruction's offset counts on both sides. The copy is made at once. */
function asyncCopy(bytes: number, isStore: boolean): Compile {
  return (instruction) => {
    const { locate } = routeOf(instruction, bytes, Counter.Async),
      readLds = rowReader(instruction, resultOf(instruction));
    const offset = signedOffset(instruction.field("offset")), size = Math.min(bytes, 4) as AccessSize;
    return (wave) => {
      const lanes = wave.activeLanes(), row = readLds(wave, 0);
      locate(wave, lanes, globalSide);
      wave.counters.issue(Counter.Async);
      for (const lane of lanes) {
        const start = row[lane] + offset >>> 0;
        // Such a load fetches nothing, so a masked lane's global address may be anything.
        if (!isStore && !isInLds(wave, start)) continue;
        for (let at = 0; at < bytes; at += size) {
          if (isStore) globalSide.store(wave, lane, at, size, wave.lds.load(0, start + at, size) ?? 0);
          else storeToLds(wave, start + at, size, globalSide.load(wave, lane, at, size));
        }
      }
    };
  };
}

function counts(counter: Counter): Compile {
  return () => (wave) => wave.counters.issue(counter);
}

function accessOf(action: string): Compile | undefined {
  if (action.startsWith("prefetch")) return doNothing;
  if (action === "inv") return counts(Counter.Load);
  if (action === "wb" || action === "wbinv") return counts(Counter.Store);
  if (action.startsWith("atomic_")) {
    const operation = atomicNamed(action.slice("atomic_".length));
    return operation && ((instruction) => {
      const target = atomicReturns(instruction.words, 0) ? resultOf(instruction) : undefined;
      const route = routeOf(instruction, 4 * operation.words, target ? Counter.Load : Counter.Store);
      return atomic(instruction, [instruction.operand("vdata")], target, operation, route);
    });
  }
  const isStore = action.startsWith("store"), counter = isStore ? Counter.Store : Counter.Load;
  if (action.endsWith("_block")) {
    return (instruction) => block(instruction, resultOf(instruction), isStore, routeOf(instruction, 4, counter));
  }
  const shape = shapeOf(action), width = /^load_tr(\d+)_/.exec(action)?.[1];
  if (!shape || action.startsWith("load_tr_")) return undefined;
  if (action.includes("_async_")) return asyncCopy(shape.bytes, isStore);
  return (instruction) => {
    const route = routeOf(instruction, shape.bytes, counter), data = resultOf(instruction);
    if (width) return transposingLoad(instruction, +width, route, false);
    return isStore ? store(instruction, [data], shape, route) : load(instruction, data, shape, route);
  };
}

/** A descriptor of another type makes a buffer instruction do nothing. */
function ifBuffer(compile: Compile): Compile {
  return (instruction) => {
    const readDescriptor = descriptorReader(instruction, "srsrc"), execute = compile(instruction);
    return (wave) => readDescriptor(wave).isBuffer && execute(wave);
  };
}

/** A cluster load is an ordinary load for the wave that asks: multicast only merges the requests. */
export const vectorMemory: Family = ({ name }) => {
  const [, family, action] = /^(global|flat|scratch|buffer|cluster)_(.*)/.exec(name) ?? [];
  const compile = family ? accessOf(action) : undefined;
  return compile && family === "buffer" ? ifBuffer(compile) : compile;
};
