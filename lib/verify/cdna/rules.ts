/**
 * gfx90a, gfx942, gfx950 and gfx9-4-generic. They have no VGPR banks and no prefetches. What XNACK may replay, and
 * which vector loads have landed, is left to their table of hazards, since their code waits by counts.
 *
 * @module
 */

import { encode } from "../../isa/encode.ts";
import { ILLEGAL_WORD } from "../../isa/gfx9/cdna.ts";
import { GPR_INDEX_BIT, MODE_REGISTER, VSKIP_BIT } from "../../isa/gfx9/mode_register.ts";
import { Role } from "../../isa/roles.ts";
import type { Isa } from "../../isa/types.ts";
import type { Descriptor } from "../../object/types.ts";
import { InternalError } from "../../support/errors.ts";
import { integerSource } from "../program/operands.ts";
import { Drain, HAZARDS, type ModeAccess, type Rules, VectorMode } from "../program/rules.ts";
import { packedFma } from "./passes.ts";

/** Fields of `s_waitcnt`, which waits for those that are zero. */
const VM_COUNT = 0xc00f;
const LGKM_COUNT = 0x0f00;
/** In the first word of a scalar access: it has an immediate offset, and it has a register besides. */
const IMMEDIATE_OFFSET = 1 << 17;
const SECOND_OFFSET = 1 << 14;
/** Fields of the descriptor's `rsrc1`, `rsrc2` and `rsrc3`. */
const REGISTER_COUNTS = 0x3ff;
const SCRATCH_ENABLED = 1;
const ACCUM_OFFSET = 0x3f;
const FILE_SIZE = 512;
const MOST_WAVES = 8;

function modeAccess(role: number, words: Uint32Array, at: number): ModeAccess | undefined {
  const { Indexed, Skipped } = VectorMode;
  if (role === Role.GprIndexOn) return { modes: Indexed, mayBeOn: Indexed, isWhole: true };
  if (role === Role.GprIndexOff) return { modes: Indexed, mayBeOn: 0, isWhole: true };
  if (role === Role.SetVectorSkip) {
    const [bits, place] = [integerSource(words, at, 0), integerSource(words, at, 1)];
    const isOff = bits === 0 || (bits !== undefined && place !== undefined && (bits >> place & 1) === 0);
    return { modes: Skipped, mayBeOn: isOff ? 0 : Skipped, isWhole: true };
  }
  const isByField = role === Role.GetRegister || role === Role.SetRegister || role === Role.SetRegisterImmediate;
  if (!isByField || (words[at] & 63) !== MODE_REGISTER) return undefined;
  const shift = words[at] >> 6 & 31;
  const field = -1 >>> 31 - (words[at] >> 11 & 31) << shift;
  const modesOf = (bits: number): number =>
    (bits >> GPR_INDEX_BIT & 1 ? Indexed : 0) | (bits >> VSKIP_BIT & 1 ? Skipped : 0);
  const mayBeOn = modesOf(role === Role.SetRegisterImmediate ? field & words[at + 1] << shift : field);
  const isWhole = (field & ~(1 << GPR_INDEX_BIT | 1 << VSKIP_BIT)) === 0;
  return modesOf(field) === 0 ? undefined : { modes: modesOf(field), mayBeOn, isWhole };
}

export function cdnaRules(isa: Isa): Rules {
  const named = (pattern: RegExp) => (id: number): boolean => pattern.test(isa.opcode(id).name);
  const lacking = (): never => {
    throw new InternalError(`${isa.processor} has no prefetches, clauses or dynamic VGPRs`);
  };
  // On gfx90a, enabling private memory adds an input SGPR, and reaching it takes registers that the kernel sets up.
  const scratchEnabled = isa.processor === "gfx90a" ? 0 : SCRATCH_ENABLED;
  return {
    isa,
    fill: ILLEGAL_WORD,
    padding: [ILLEGAL_WORD, encode(isa, "s_nop")[0], 0],
    endPadding: 1024,
    drainsOf: (role, word) =>
      role !== Role.WaitOther
        ? 0
        : (word & VM_COUNT ? 0 : Drain.Load) | (word & LGKM_COUNT ? 0 : Drain.ScalarMemory | Drain.Lds),
    waitNames: { [Drain.ScalarMemory]: "s_waitcnt lgkmcnt(0)", [Drain.Lds]: "s_waitcnt lgkmcnt(0)" },
    waitsForScalarResults: false,
    modeAccess,
    modeBits: (modes) =>
      (modes & VectorMode.Indexed ? 1 << GPR_INDEX_BIT : 0) | (modes & VectorMode.Skipped ? 1 << VSKIP_BIT : 0),
    clauseLength: lacking,
    passesOn: named(/^[sv]_(cselect|cmov|cmp|mov|cndmask|writelane|accvgpr)/),
    narrowsExec: named(/^(v_cmpx|s_and_saveexec)/),
    widensExec: named(/^s_or_saveexec/),
    skipsIdleWave: named(/^s_cbranch_execz$/),
    needsAllLanes: named(/^ds_read_b\d+_tr/),
    countersOf: () => 0,
    scalarOffset: (words, at) => words[at] & IMMEDIATE_OFFSET ? words[at + 1] << 11 >> 11 : 0,
    hasOffsetRegister: (words, at) => (words[at] & (IMMEDIATE_OFFSET | SECOND_OFFSET)) !== IMMEDIATE_OFFSET,
    prefetchedLines: lacking,
    differsOnlyInRange: lacking,
    entryPrefetch: () => 0,
    secondEntry: ({ preloadCount }) => preloadCount === 0 ? undefined : 256,
    changesLaunch: (before, after) =>
      ((before.rsrc1 ^ after.rsrc1) & ~REGISTER_COUNTS) !== 0 || ((before.rsrc3 ^ after.rsrc3) & ~ACCUM_OFFSET) !== 0 ||
      (after.rsrc2 !== before.rsrc2 && after.rsrc2 !== (before.rsrc2 | scratchEnabled) >>> 0),
    hasPrivateMemory: ({ rsrc2 }) => (rsrc2 & scratchEnabled) !== 0,
    hasDynamicVgprs: () => false,
    wavesPerSimd: ({ allocatedVgprs }: Descriptor) => Math.min(MOST_WAVES, Math.floor(FILE_SIZE / allocatedVgprs)),
    simdsPerWorkgroup: () => 4,
    // VCC, XNACK_MASK and FLAT_SCRATCH come out of the same allocation, which is at most seven blocks of sixteen.
    sgprAllocation: { block: 16, special: 6, most: 112 },
    vgprGranule: 4,
    dynamicVgprBlock: 0,
    // The caller of a function that it does not know fills v31.
    callerVgprs: 32,
    allocatedBy: lacking,
    releasesVgprs: () => false,
    builtIn: new Map([HAZARDS, ["packed-fma", packedFma(isa)]]),
  };
}
