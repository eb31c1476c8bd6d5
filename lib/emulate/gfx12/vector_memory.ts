/**
 * Global, flat and scratch instructions.
 *
 * @module
 */

import { atomicReturns, findOperand, operandWords } from "../../isa/fields.ts";
import type { Operand } from "../../isa/types.ts";
import { type Addresses, type Locate, Space } from "../access.ts";
import type { Instruction } from "../instruction.ts";
import { LDS_APERTURE, SCRATCH_APERTURE } from "../memory.ts";
import { MOST_LANES, type RowReader, rowReader, scalarReader } from "../operands.ts";
import { type Compile, doNothing, type Semantics } from "../semantics.ts";
import type { Wave } from "../wave.ts";
import { atomicNamed } from "./atomics.ts";
import { Counter } from "./counters.ts";
import { atomic, block, load, type Route, shapeOf, signedOffset, store } from "./transfers.ts";
import type { Variant } from "./variant.ts";

/** How an instruction that moves `bytes` for each lane under `counter` finds its addresses. */
export type Router = (instruction: Instruction, bytes: number, counter: number) => Route;

export const ZEROS = new Int32Array(MOST_LANES);
const LANE_OFFSETS = ZEROS.map((_, lane) => 4 * lane);

/** An address VGPR that the encoding leaves out reads as 0. */
export function addressReader(instruction: Instruction): RowReader {
  const operand = findOperand(instruction.opcode, "vaddr");
  if (!operand) return () => LANE_OFFSETS;
  return operandWords(operand, instruction.words, 0) === 0 ? () => ZEROS : rowReader(instruction, operand);
}

type SetAddress = (wave: Wave, addresses: Addresses, lane: number, high: number, low: number) => void;

/** The aperture is chosen before the instruction's offset is added. */
function flatSetter(variant: Variant, offset: number): SetAddress {
  return (wave, addresses, lane, high, low) => {
    if (high === LDS_APERTURE) addresses.set(lane, Space.Lds, 0, low + offset);
    else if (high >>> 26 !== SCRATCH_APERTURE >>> 26) addresses.set(lane, Space.Global, high, low + offset);
    else variant.setFlatScratch(wave, addresses, lane, high, low + offset);
  };
}

function pointerAddresses(instruction: Instruction, scale: number, variant: Variant): Locate {
  const base = findOperand(instruction.opcode, "saddr"), readVector = addressReader(instruction);
  const offset = signedOffset(instruction.field("offset")), isFlat = instruction.opcode.format === "VFLAT";
  const set: SetAddress = isFlat
    ? flatSetter(variant, offset)
    : (_, addresses, lane, high, low) => addresses.set(lane, Space.Global, high, low + offset);
  if (!base || instruction.isNull(base) && findOperand(instruction.opcode, "vaddr")) {
    return (wave, lanes, addresses) => {
      const low = readVector(wave, 0), high = readVector(wave, 1);
      for (const lane of lanes) set(wave, addresses, lane, high[lane] >>> 0, low[lane] >>> 0);
    };
  }
  const readBase = scalarReader(instruction, base), isSigned = variant.hasSignedOffsets;
  return (wave, lanes, addresses) => {
    const low = readBase(wave, 0) >>> 0, high = readBase(wave, 1) >>> 0, row = readVector(wave, 0);
    for (const lane of lanes) {
      const sum = low + (isSigned ? row[lane] : row[lane] >>> 0) * scale;
      set(wave, addresses, lane, high + Math.floor(sum / 2 ** 32) >>> 0, sum >>> 0);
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

export function pointerRouter(variant: Variant): Router {
  return (instruction, bytes, counter) => {
    const { format } = instruction.opcode, scale = instruction.field("scale_offset") ? bytes : 1;
    const locate = format === "VSCRATCH"
      ? scratchAddresses(instruction, scale)
      : pointerAddresses(instruction, scale, variant);
    return { locate, counters: format === "VFLAT" ? [counter, Counter.Lds] : [counter] };
  };
}

/** A buffer instruction has one operand for its data and its result. */
export function resultOf(instruction: Instruction): Operand {
  return findOperand(instruction.opcode, "vdst") ?? instruction.operand("vdata");
}

function counts(counter: number): Compile {
  return () => (wave) => wave.counters.issue(counter);
}

/** `action` is the mnemonic without its first word. */
export function accessOf(action: string, routeOf: Router): Compile | undefined {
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
  const shape = shapeOf(action);
  if (!shape) return undefined;
  return (instruction) => {
    const route = routeOf(instruction, shape.bytes, counter), data = resultOf(instruction);
    return isStore ? store(instruction, [data], shape, route) : load(instruction, data, shape, route);
  };
}

export const vectorMemory = (variant: Variant): Semantics => ({ name }) => {
  const action = /^(?:global|flat|scratch)_(?!load_tr)(.*)/.exec(name)?.[1];
  return action ? accessOf(action, pointerRouter(variant)) : undefined;
};
