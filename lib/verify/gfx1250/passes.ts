/**
 * What each pass that mends an erratum of gfx1250 is allowed to do.
 *
 * @module
 */

import { HINTS } from "../gfx12/common.ts";
import { type BuiltIn, HAZARDS } from "../program/rules.ts";
import { readsWholeScratchBase, scopeOf } from "./fields.ts";

export const ENTRY_PROLOGUE = "entry-prologue";
export const MEMORY_FENCE = "memory-fence";

const TENSOR_MASK: BuiltIn = { replaces: /^tensor_load_to_lds$/, replacementSign: /^tensor_/, masksRegister: true };
const NULL_PREFETCH: BuiltIn = { replaces: /^global_prefetch_b8$/, replacementSign: /^global_wb$/, replacesHint: true };
/** The matrix passes also clear the reuse hints of a neighbour. */
const MATRIX = /^v_s?wmma/;

const isNan32 = (bits: number): boolean => (bits & 0x7fffffff) > 0x7f800000;
const isSameHalf = (a: number, b: number): boolean =>
  ((a ^ b) & 0xffff) === 0 || Math.min(a & 0x7fff, b & 0x7fff) > 0x7c00;

export const BUILT_IN: ReadonlyMap<string, BuiltIn> = new Map<string, BuiltIn>([
  [HAZARDS[0], { ...HAZARDS[1], ...NULL_PREFETCH }],
  ["null-prefetch", NULL_PREFETCH],
  HINTS,
  ...["bank-switch", "tensor-count", "perm-follower", "half-write"].map((name): [string, BuiltIn] => [name, {}]),
  ["clause", { replaces: /^s_clause$/ }],
  ["cluster-load", {
    replaces: /^cluster_load_/,
    replacementSign: /^global_load_/,
    masksRegister: true,
    mayIgnoreM0: true,
  }],
  ["barrier-isfirst", { replaces: /^s_barrier_signal_isfirst$/, accesses: 1, signalsBarrier: true }],
  ["ds-2addr", { replaces: /^ds_.*_2addr_/, accesses: 2 }],
  ["ds-addtid", { replaces: /^ds_.*_addtid_/ }],
  ["tensor-multicast", TENSOR_MASK],
  ["tensor-mask-b0", TENSOR_MASK],
  ["scale-src2", { replaces: /^v_wmma_scale/, changesField: { length: 4, bits: 0x1ff << 18 } }],
  [ENTRY_PROLOGUE, { standsApart: true, prologuePair: 64 }],
  ["mode-write", {}],
  [MEMORY_FENCE, {
    replaces: /^global_inv$/,
    replacementSign: /^global_inv$/,
    standsApart: true,
    accessFault: (words, at, oldWords, oldAt) =>
      words[at] === oldWords[oldAt] && scopeOf(words, at) > scopeOf(oldWords, oldAt)
        ? undefined
        : "the replacement is no wider invalidate",
  }],
  ["flat-scratch-base", { replaces: /^[sv]_/, replacesOnly: readsWholeScratchBase }],
  ["add-pc", { replaces: /^s_add_pc_i64$/ }],
  ["wmma-prefix", { replaces: MATRIX }],
  ["wmma-k-split", { replaces: MATRIX, chainsResults: true, changesRounding: true }],
  ["wmma-k128", {
    replaces: MATRIX,
    chainsResults: true,
    differInNan: (a, b) => isSameHalf(a, b) && isSameHalf(a >>> 16, b >>> 16),
  }],
  ["wmma-m-split", { replaces: MATRIX }],
  ["wmma-hazard", { replaces: MATRIX, replacementSign: MATRIX, defersToOthers: true }],
  ["fp8-e5m3", {
    replaces: /^v_cvt_(pk_fp8_f32|sr_fp8_f32|f32_fp8)$/,
    differInNan: (a, b) => isNan32(a) && isNan32(b),
    makesNanFor: /^v_cvt_f32_fp8$/,
  }],
  ["cvt-scale16", {}],
]);
