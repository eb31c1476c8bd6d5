/**
 * What buffer, global, flat and scratch instructions do at their addresses, and how pointers give those.
 *
 * @module
 */

import { findOperand, operandAccess, operandWords } from "../../isa/fields.ts";
import { Access, type Operand } from "../../isa/types.ts";
import { type Addresses, type Locate, Space } from "../access.ts";
import type { Instruction } from "../instruction.ts";
import { LDS_APERTURE, SCRATCH_APERTURE } from "../memory.ts";
import { MOST_LANES, type RowReader, rowReader, scalarReader } from "../operands.ts";
import type { Compile } from "../semantics.ts";
import type { Wave } from "../wave.ts";
import type { Atomic } from "./atomics.ts";
import { atomic, load, type Route, type Shape, store } from "./transfers.ts";

/** How an instruction that moves `bytes` for each lane, into VGPRs or not, finds its addresses. */
export type Router = (instruction: Instruction, bytes: number, hasResult: boolean) => Route;

export const ZEROS = new Int32Array(MOST_LANES);
const LANE_OFFSETS = ZEROS.map((_, lane) => 4 * lane);

/** An address VGPR that the encoding leaves out reads as 0. */
export function addressReader(instruction: Instruction): RowReader {
  const operand = findOperand(instruction.opcode, "vaddr");
  if (!operand) return () => LANE_OFFSETS;
  return operandWords(operand, instruction.words, 0) === 0 ? () => ZEROS : rowReader(instruction, operand);
}

export type SetAddress = (wave: Wave, addresses: Addresses, lane: number, high: number, low: number) => void;

/** What an instruction's encoding says of its address. */
export interface Addressing {
  /** The scalar part, if there is one. */
  readonly base: Operand | undefined;
  readonly offset: number;
  /** The VGPR that is added to a base is multiplied by this, and may be signed. */
  readonly scale: number;
  readonly isSigned: boolean;
}

/** With `setScratch` the pointer is a flat one, whose aperture is chosen before the instruction's offset is added. */
export function pointerAddresses(instruction: Instruction, addressing: Addressing, setScratch?: SetAddress): Locate {
  const { base, offset, scale, isSigned } = addressing, readVector = addressReader(instruction);
  const set: SetAddress = (wave, addresses, lane, high, low) => {
    if (!setScratch) addresses.set(lane, Space.Global, high, low + offset);
    else if (high === LDS_APERTURE) addresses.set(lane, Space.Lds, 0, low + offset);
    else if (high >>> 26 !== SCRATCH_APERTURE >>> 26) addresses.set(lane, Space.Global, high, low + offset);
    else setScratch(wave, addresses, lane, high, low + offset);
  };
  if (!base) {
    return (wave, lanes, addresses) => {
      const low = readVector(wave, 0), high = readVector(wave, 1);
      for (const lane of lanes) set(wave, addresses, lane, high[lane] >>> 0, low[lane] >>> 0);
    };
  }
  const readBase = scalarReader(instruction, base);
  return (wave, lanes, addresses) => {
    const low = readBase(wave, 0) >>> 0, high = readBase(wave, 1) >>> 0, row = readVector(wave, 0);
    for (const lane of lanes) {
      const sum = low + (isSigned ? row[lane] : row[lane] >>> 0) * scale;
      set(wave, addresses, lane, high + Math.floor(sum / 2 ** 32) >>> 0, sum >>> 0);
    }
  };
}

/** Points a lane at its own scratch memory. */
export const setOwnScratch: SetAddress = (_wave, addresses, lane, _high, low) =>
  addresses.set(lane, Space.Scratch, lane, low);

export function scratchAddresses(
  instruction: Instruction,
  { base, offset, scale }: Addressing,
  set: SetAddress,
): Locate {
  const readBase = base && scalarReader(instruction, base), readVector = addressReader(instruction);
  return (wave, lanes, addresses) => {
    const start = (readBase?.(wave, 0) ?? 0) + offset, row = readVector(wave, 0);
    for (const lane of lanes) set(wave, addresses, lane, SCRATCH_APERTURE, start + row[lane] * scale);
  };
}

/** A buffer instruction has one operand for its data and its result. */
export function resultOf(instruction: Instruction): Operand {
  return findOperand(instruction.opcode, "vdst") ?? instruction.operand("vdata");
}

export function counts(counter: number): Compile {
  return () => (wave) => wave.counters.issue(counter);
}

/** Whether an atomic writes the old value to this operand. */
export function isReturnedIn({ words }: Instruction, operand: Operand): boolean {
  return operandWords(operand, words, 0) > 0 && (operandAccess(operand, words, 0) & Access.Write) !== 0;
}

export function atomicAccess(operation: Atomic, routeOf: Router): Compile {
  return (instruction) => {
    const result = resultOf(instruction), target = isReturnedIn(instruction, result) ? result : undefined;
    const route = routeOf(instruction, 4 * operation.words, target !== undefined);
    return atomic(instruction, [instruction.operand("vdata")], target, operation, route);
  };
}

export function plainAccess(isStore: boolean, shape: Shape, routeOf: Router): Compile {
  return (instruction) => {
    const route = routeOf(instruction, shape.bytes, !isStore), data = resultOf(instruction);
    return isStore ? store(instruction, [data], shape, route) : load(instruction, data, shape, route);
  };
}
