/**
 * The rules that the GFX12 families share: padding, waits, scalar memory fields and the descriptor.
 *
 * @module
 */

import { encode } from "../../isa/encode.ts";
import { Role } from "../../isa/roles.ts";
import { type Isa, Trait } from "../../isa/types.ts";
import type { Descriptor } from "../../object/types.ts";
import { type BuiltIn, Drain, type Rules } from "../program/rules.ts";

/** Fields of `s_wait_alu`, which waits for those that are zero. */
const ALU_FIELDS: readonly (readonly [field: number, drain: number])[] = [
  [0xf000, Drain.VectorResults],
  // va_sdst, va_ssrc and va_vcc.
  [0x0f02, Drain.VectorUseOfScalars],
  [0x0001, Drain.ScalarResults],
];
const COUNTERS: ReadonlyMap<number, number> = new Map([
  [Role.WaitScalarMemory, Drain.ScalarMemory],
  [Role.WaitReplay, Drain.Replay],
  [Role.WaitLoad, Drain.Load],
  [Role.WaitLds, Drain.Lds],
]);

const LINE_BYTES = 128;
/** In the first word of a prefetch, how many more lines it fetches. */
const LINES_FIELD = 0x7c0;
/** Fields of the descriptor's `rsrc1`, `rsrc2` and `rsrc3`. */
const VGPR_FIELD = 0x3f;
const SCRATCH_ENABLED = 1;
const PREFETCH_FIELD = 0xff0;
const MOST_WAVES = 16;
const VGPR_BLOCK = 16;
/** The low byte of `s_sendmsg` names the message. */
const MSG_DEALLOC_VGPRS = 3;

export const HINTS: readonly [string, BuiltIn] = ["hints", { replaces: /^s_(clause|delay_alu|prefetch_.*)$/ }];

function drainsOf(role: number, word: number): number {
  if (role === Role.WaitIdle) return Drain.All;
  if (role === Role.WaitAlu) return ALU_FIELDS.reduce((all, [field, drain]) => word & field ? all : all | drain, 0);
  if (role === Role.WaitLoadAndLds) return (word & 0x3f00 ? 0 : Drain.Load) | (word & 0x3f ? 0 : Drain.Lds);
  return word & 0xffff ? 0 : COUNTERS.get(role) ?? 0;
}

/** For a SIMD with `size` VGPRs, which it hands out `granule` at a time. */
export function wavesThatFit({ allocatedVgprs }: Descriptor, size: number, granule: number): number {
  return Math.min(MOST_WAVES, Math.floor(size / (Math.ceil(allocatedVgprs / granule) * granule)));
}

type FamilyRules =
  | "waitsForScalarResults"
  | "hasDynamicVgprs"
  | "wavesPerSimd"
  | "simdsPerWorkgroup"
  | "vgprGranule"
  | "builtIn";

export function commonRules(isa: Isa): Omit<Rules, FamilyRules> {
  const [[fill], [nop]] = [encode(isa, "s_code_end"), encode(isa, "s_nop")];
  const named = (pattern: RegExp) => (id: number): boolean => pattern.test(isa.opcode(id).name);
  const hasOffsetRegister = (words: Uint32Array, at: number): boolean => !isa.registers.isNull(words[at + 1] >>> 25);
  const scalarOffset = (words: Uint32Array, at: number): number => words[at + 1] << 8 >> 8;
  return {
    isa,
    fill,
    padding: [fill, nop, 0],
    endPadding: 3 * LINE_BYTES,
    drainsOf,
    waitNames: {
      [Drain.ScalarMemory]: "s_wait_kmcnt 0",
      [Drain.Lds]: "s_wait_dscnt 0",
      [Drain.VectorUseOfScalars]: "s_wait_alu for va_sdst, va_ssrc and va_vcc",
      [Drain.ScalarResults]: "wait for sa_sdst",
    },
    clauseLength: (word) => (word & 63) + 1,
    passesOn: named(/^[sv]_(cselect|cmov|cmp|mov|dual_mov|cndmask|writelane)/),
    narrowsExec: named(/^(v_cmpx|s_and_saveexec)/),
    widensExec: named(/^s_or_saveexec/),
    skipsIdleWave: named(/^s_cbranch_execz$/),
    needsAllLanes: named(/^v_s?wmma|_load_tr/),
    countersOf: (id) =>
      isa.opcode(id).format === "VFLAT" ? Drain.Load | Drain.Lds : isa.traits[id] & Trait.Lds ? Drain.Lds : Drain.Load,
    scalarOffset,
    hasOffsetRegister,
    prefetchedLines(words, at, base) {
      const first = Math.floor((base + scalarOffset(words, at)) / LINE_BYTES) * LINE_BYTES;
      // A length in a register is not known, and may be one line.
      return [first, first + (hasOffsetRegister(words, at) ? 0 : (words[at] & LINES_FIELD) >> 6) * LINE_BYTES];
    },
    differsOnlyInRange: (words, at, oldWords, oldAt) =>
      ((words[at] ^ oldWords[oldAt]) & ~LINES_FIELD) === 0 && (words[at + 1] ^ oldWords[oldAt + 1]) >>> 24 === 0,
    entryPrefetch: ({ rsrc3 }) => ((rsrc3 & PREFETCH_FIELD) >> 4) * LINE_BYTES,
    changesLaunch: (before, after) =>
      ((before.rsrc1 ^ after.rsrc1) & ~VGPR_FIELD) !== 0 || ((before.rsrc3 ^ after.rsrc3) & ~PREFETCH_FIELD) !== 0 ||
      (after.rsrc2 !== before.rsrc2 && after.rsrc2 !== (before.rsrc2 | SCRATCH_ENABLED) >>> 0),
    hasPrivateMemory: ({ rsrc2 }) => (rsrc2 & SCRATCH_ENABLED) !== 0,
    dynamicVgprBlock: VGPR_BLOCK,
    allocatedBy: (operand) => operand % 512,
    releasesVgprs: (role, word) => role === Role.SendMessage && (word & 0xff) === MSG_DEALLOC_VGPRS,
  };
}
