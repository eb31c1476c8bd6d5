/**
 * What each pass is allowed to do: the built-in ones by their erratum, users' by what they declare.
 *
 * @module
 */

import { EXEC_HI, EXEC_LO, M0, SCC, SGPR_LIMIT, VCC_HI, VCC_LO } from "../isa/registers.ts";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { VGPR_COUNT } from "./program/banks.ts";

export const ENTRY_PROLOGUE = "entry-prologue";
export const MEMORY_FENCE = "memory-fence";
/** The prologue's pair, which holds nothing at launch. */
export const PROLOGUE_PAIR = 64;
/** Writing these needs a wait before the flat scratch base is read, so nothing borrows them. */
export const FLAT_SCRATCH_PAIR = 102;

/** In the calling convention. The stack grows upwards. */
export const STACK_POINTER = 32;

/** In a list of state, a scalar register is its own number, and physical VGPRs follow from here. */
export const FIRST_VGPR = 128;

const NOTHING = /^$/;

/** The instructions that each built-in pass may replace, by name. */
const BUILT_IN: ReadonlyMap<string, RegExp> = new Map([
  ["clause", /^s_clause$/],
  ["hints", /^s_(clause|delay_alu|prefetch_.*)$/],
  ["cluster-load", /^cluster_load_/],
  ["barrier-isfirst", /^s_barrier_signal_isfirst$/],
  ["ds-2addr", /^ds_.*_2addr_/],
  ["ds-addtid", /^ds_.*_addtid_/],
  ["tensor-multicast", /^tensor_load_to_lds$/],
  ["tensor-mask-b0", /^tensor_load_to_lds$/],
  ["scale-src2", /^v_wmma_scale/],
  [ENTRY_PROLOGUE, NOTHING],
  ["mode-write", NOTHING],
  [MEMORY_FENCE, /^global_inv$/],
  ["flat-scratch-base", /^[sv]_/],
  ["add-pc", /^s_add_pc_i64$/],
  // The matrix passes also clear the reuse hints of a neighbour.
  ["wmma-prefix", /^v_s?wmma/],
  ["wmma-k-split", /^v_s?wmma/],
  ["wmma-k128", /^v_s?wmma/],
  ["wmma-m-split", /^v_s?wmma/],
  ["wmma-hazard", /^v_s?wmma/],
  ["fp8-e5m3", /^v_cvt_(pk_fp8_f32|sr_fp8_f32|f32_fp8)$/],
  ["cvt-scale16", NOTHING],
]);

export interface PassRules {
  readonly name: string;
  /** Undefined for a user's pass. */
  readonly replaces: RegExp | undefined;
  /** The registers that it means to change. */
  readonly changes: ReadonlySet<number>;
  readonly changesMode: boolean;
  readonly changesMemory: boolean;
}

export function passRules(name: string, declared: ReadonlyMap<string, readonly string[]> | undefined): PassRules {
  const replaces = BUILT_IN.get(name);
  const state = (replaces === undefined && declared?.get(name)) || [];
  return {
    name,
    replaces,
    changes: new Set(state.flatMap((text) => registersNamed(text, name))),
    changesMode: state.includes("mode"),
    changesMemory: state.includes("memory"),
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
]);

function registersNamed(text: string, pass: string): readonly number[] {
  const named = NAMED_STATE.get(text);
  if (named !== undefined) return named;
  const [, file, single, from, to] = /^([sv])(?:(\d+)|\[(\d+):(\d+)\])$/.exec(text) ?? [];
  const first = Number(single ?? from);
  const last = Number(single ?? to);
  if (!(first <= last && last < (file === "s" ? SGPR_LIMIT : VGPR_COUNT))) {
    throw new InputError(`Pass "${printable(pass)}" declares a change to "${printable(text)}", which is no state`);
  }
  return Array.from({ length: last - first + 1 }, (_, index) => first + index + (file === "s" ? 0 : FIRST_VGPR));
}
