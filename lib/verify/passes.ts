/**
 * What each pass is allowed to do: the built-in ones by their erratum, users' by what they declare.
 *
 * @module
 */

import { EXEC_HI, EXEC_LO, M0, SCC, SGPR_LIMIT, VCC_HI, VCC_LO, VGPR_LIMIT } from "../isa/registers.ts";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import type { BuiltIn } from "./program/rules.ts";

/** In the calling convention. The stack grows upwards. */
export const STACK_POINTER = 32;

/** In a list of state, a scalar register is its own number, and physical VGPRs follow from here. */
export const FIRST_VGPR = 128;

export interface PassRules {
  readonly name: string;
  /** Undefined for a user's pass. */
  readonly builtIn: BuiltIn | undefined;
  /** The registers that it means to change. */
  readonly changes: ReadonlySet<number>;
  readonly changesMode: boolean;
  readonly changesMemory: boolean;
  readonly changesWaits: boolean;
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
    changesMode: state.includes("mode"),
    changesMemory: state.includes("memory"),
    changesWaits: state.includes("waits"),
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
]);

function registersNamed(text: string, pass: string): readonly number[] {
  const named = NAMED_STATE.get(text);
  if (named !== undefined) return named;
  const [, file, single, from, to] = /^([sv])(?:(\d+)|\[(\d+):(\d+)\])$/.exec(text) ?? [];
  const first = Number(single ?? from);
  const last = Number(single ?? to);
  if (!(first <= last && last < (file === "s" ? SGPR_LIMIT : VGPR_LIMIT))) {
    throw new InputError(`Pass "${printable(pass)}" declares a change to "${printable(text)}", which is no state`);
  }
  return Array.from({ length: last - first + 1 }, (_, index) => first + index + (file === "s" ? 0 : FIRST_VGPR));
}

/** Whether two words differ only in a NaN that one of these passes may have made in its own way. */
export function differInNanOnly(passes: readonly PassRules[], a: number, b: number): boolean {
  return passes.some(({ builtIn }) => builtIn?.differInNan?.(a, b));
}
