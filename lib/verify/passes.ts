/**
 * What each pass is allowed to do: the built-in ones by their erratum, users' by what they declare.
 *
 * @module
 */

import { BANK_SIZE, EXEC_HI, EXEC_LO, M0, SCC, SGPR_LIMIT, VCC_HI, VCC_LO, VGPR_LIMIT } from "../isa/registers.ts";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import type { BuiltIn } from "./program/rules.ts";

/** In the calling convention. The stack grows upwards. */
export const STACK_POINTER = 32;

/** In a list of state, a scalar register is its own number, and physical VGPRs follow from here. a0 is as v256. */
export const FIRST_VGPR = 128;

export interface PassRules {
  readonly name: string;
  /** Undefined for a user's pass. */
  readonly builtIn: BuiltIn | undefined;
  /** The registers that it means to change. */
  readonly changes: ReadonlySet<number>;
  /** The positions of the accesses that `checkData` has shown to lie in a new buffer. */
  readonly bufferAccesses?: ReadonlySet<number>;
  /** Whether `checkData` has shown a register to be the pass's own at a position. Absent if no pass has any. */
  readonly reserves?: (register: number, at: number) => boolean;
  readonly changesMode: boolean;
  readonly changesMemory: boolean;
  readonly changesWaits: boolean;
  readonly changesOrder: boolean;
  readonly changesRaces: boolean;
  readonly changesFlow: boolean;
  /** Whether it may leave out the results of what it replaces. */
  readonly changesResults: boolean;
}

export function passRules(
  name: string,
  declared: ReadonlyMap<string, readonly string[]> | undefined,
  builtIn?: BuiltIn,
): PassRules {
  const state = (builtIn === undefined && declared?.get(name)) || [];
  return {
    name,
    builtIn,
    changes: new Set(state.flatMap((text) => registersNamed(text, name))),
    bufferAccesses: undefined,
    reserves: undefined,
    changesMode: state.includes("mode"),
    changesMemory: state.includes("memory"),
    changesWaits: state.includes("waits"),
    changesOrder: state.includes("order") || state.includes("races"),
    changesRaces: state.includes("races"),
    changesFlow: state.includes("flow"),
    changesResults: state.includes("results"),
  };
}

const NAMED_STATE: ReadonlyMap<string, readonly number[]> = new Map([
  ["scc", [SCC]],
  ["vcc", [VCC_LO, VCC_HI]],
  ["vcc_lo", [VCC_LO]],
  ["vcc_hi", [VCC_HI]],
  ["exec", [EXEC_LO, EXEC_HI]],
  ["exec_lo", [EXEC_LO]],
  ["exec_hi", [EXEC_HI]],
  ["m0", [M0]],
  ["mode", []],
  ["memory", []],
  ["waits", []],
  ["order", []],
  ["races", []],
  ["flow", []],
  ["results", []],
]);

/** Where each starts in a list of state, and its size. */
const FILES: Readonly<Record<string, readonly [number, number]>> = {
  s: [0, SGPR_LIMIT],
  v: [FIRST_VGPR, VGPR_LIMIT],
  a: [FIRST_VGPR + BANK_SIZE, BANK_SIZE],
};

/** Whether a pass means to change a register, in code where a0 is the VGPR `agprBase`. */
export function declares({ changes }: PassRules, register: number, agprBase: number): boolean {
  return changes.size > 0 &&
    (changes.has(register) || (register >= FIRST_VGPR + agprBase && changes.has(register - agprBase + BANK_SIZE)));
}

function registersNamed(text: string, pass: string): readonly number[] {
  const named = NAMED_STATE.get(text);
  if (named !== undefined) return named;
  const [, file, single, from, to] = /^([sva])(?:(\d+)|\[(\d+):(\d+)\])$/.exec(text) ?? [];
  const first = Number(single ?? from);
  const last = Number(single ?? to);
  const [start, size] = FILES[file] ?? [];
  if (!(first <= last && last < size)) {
    throw new InputError(`Pass "${printable(pass)}" declares a change to "${printable(text)}", which is no state`);
  }
  return Array.from({ length: last - first + 1 }, (_, index) => start + first + index);
}

/** Whether two words differ only in a NaN that one of these passes may have made in its own way. */
export function differInNanOnly(passes: readonly PassRules[], a: number, b: number): boolean {
  return passes.some(({ builtIn }) => builtIn?.differInNan?.(a, b));
}
