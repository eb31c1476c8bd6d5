/**
 * gfx1250: VGPR banks, replayed memory instructions, and the errata of its A0 stepping.
 *
 * @module
 */

import { Role } from "../../isa/roles.ts";
import type { Isa } from "../../isa/types.ts";
import { commonRules, wavesThatFit } from "../gfx12/common.ts";
import { describeMode, UNKNOWN_MODE } from "../program/banks.ts";
import { type BankRules, Drain, type Rules, type Tags } from "../program/rules.ts";
import { requireMatrixRules } from "./completion_wait.ts";
import { suspectsOf } from "./errata.ts";
import { writesMode } from "./fields.ts";
import { BUILT_IN } from "./passes.ts";

/** In `rsrc3`. */
const DYNAMIC_VGPRS = 1 << 17;
const VGPR_GRANULE = 16;
/** The bits of MODE that hold the banks. */
const BANK_FIELD = { first: 12, last: 19 } as const;

const BANKS: BankRules = {
  areSetBy: (role, word) => role === Role.SetBanks || writesMode(role, word),
  areNamedBy(role, word) {
    const first = word >>> 6 & 31;
    return role === Role.SetBanks || (first <= BANK_FIELD.last && first + (word >>> 11 & 31) >= BANK_FIELD.first);
  },
  // MODE, from bit 0.
  areSavedBy: (word) => (word & 0xffff) === (1 | BANK_FIELD.last << 11),
  after(role, words, at, previousRole) {
    // A switch that directly follows a write to MODE may be dropped.
    if (role === Role.SetBanks) {
      return previousRole === Role.None || previousRole === role ? words[at] & 0xff : UNKNOWN_MODE;
    }
    if (role === Role.SetRegister) return UNKNOWN_MODE;
    // The immediate reloads every bank, whatever field it names. MODE has the destination's bank first.
    const banks = words[at + 1] >>> 12 & 0xff;
    return banks >> 2 | (banks & 3) << 6;
  },
  switchFault(word, mode, mayReplay) {
    if ((word >>> 8 & 0xff) !== mode) return `this switch misstates the old mode, which is ${describeMode(mode)}`;
    return mayReplay ? "this switch lacks s_wait_xcnt 0 before it" : undefined;
  },
};

const TAGS: Tags = { metadataKey: ".gfx1250_revision", stepping: "A0", processor: "gfx1250-strict" };

/** @throws {InternalError} If the rules for errata and the instruction set do not fit each other. */
export function gfx1250Rules(isa: Isa): Rules {
  requireMatrixRules(isa);
  const common = commonRules(isa);
  return {
    ...common,
    waitNames: { ...common.waitNames, [Drain.Replay]: "s_wait_xcnt 0" },
    waitsForScalarResults: false,
    // Writing these needs a wait before the flat scratch base is read.
    reservedPair: 102,
    banks: BANKS,
    hasDynamicVgprs: ({ rsrc3 }) => (rsrc3 & DYNAMIC_VGPRS) !== 0,
    wavesPerSimd: (descriptor) => wavesThatFit(descriptor, isa.registers.vgprCount, VGPR_GRANULE),
    simdsPerWorkgroup: () => 4,
    vgprGranule: VGPR_GRANULE,
    builtIn: BUILT_IN,
    tags: TAGS,
    mayTriggerErratum: suspectsOf(isa),
  };
}
