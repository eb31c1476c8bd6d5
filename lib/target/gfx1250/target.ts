/**
 * gfx1250; `gfx1250-strict`, the name of code that was built for its A0 stepping; and `gfx12-5-generic`, whose code may
 * be loaded onto A0 like any other.
 *
 * @module
 */

import { encode } from "../../isa/encode.ts";
import { gfx1250 } from "../../isa/gfx12/gfx1250.ts";
import { LITERAL32, LITERAL64, withBank } from "../../isa/registers.ts";
import type { Isa } from "../../isa/types.ts";
import type { Kernel } from "../../object/types.ts";
import { commonEmitter, GFX12 } from "../gfx12/common.ts";
import { vgprsPerWave } from "../occupancy.ts";
import type { Emitter, Errata, Limits, Target } from "../target.ts";
import { BANK_MODES, inBanks } from "./banks.ts";
import { EXAMPLES } from "./examples.ts";
import { gfx1250Probing } from "./probing.ts";
import { STEPPINGS, STRICT_PROCESSOR } from "./steppings.ts";

export const A0_ERRATA: Errata = { stepping: "A0", recipe: "gfx1250-b0-to-a0", otherStepping: "gfx1250-b0" };

const GENERIC_PROCESSOR = "gfx12-5-generic";
const VGPRS = { size: 1024, granule: 16, mostWaves: 16 };
const COMPUTE_UNIT = { simds: 4, vgprs: VGPRS, ldsBytes: 320 << 10, ldsGranule: 2048, barriers: 16 };
/** A workgroup's waves are spread over four SIMDs of 32 lanes. */
const LANES = 4 * 32;
const DYNAMIC_VGPRS_BIT = 1 << 17;

export function gfx1250Target(processor: string): Target {
  const isa = gfx1250();
  const emit = emitter(isa);
  return {
    ...GFX12,
    processor,
    aliases: processor === "gfx1250" ? [STRICT_PROCESSOR, GENERIC_PROCESSOR] : undefined,
    family: "gfx1250",
    isa,
    emit,
    probing: gfx1250Probing(emit.addToAddress),
    limits,
    vgprGranule: VGPRS.granule,
    computeUnit: () => COMPUTE_UNIT,
    // A write to these needs a wait before any later read of the flat scratch base.
    reservedSgprs: [102, 103],
    modes: BANK_MODES,
    errata: processor === STRICT_PROCESSOR ? undefined : A0_ERRATA,
    steppings: STEPPINGS,
    examples: EXAMPLES,
  };
}

function limits({ descriptor: { allocatedVgprs, rsrc3 }, maxWorkgroupSize }: Kernel): Limits {
  if (rsrc3 & DYNAMIC_VGPRS_BIT) return { hasDynamicVgprs: true, vgprCeiling: VGPRS.granule };
  const vgprCeiling = maxWorkgroupSize === undefined
    ? allocatedVgprs
    : vgprsPerWave(VGPRS, allocatedVgprs, Math.ceil(maxWorkgroupSize / LANES));
  return { hasDynamicVgprs: false, vgprCeiling };
}

/** `s_add_pc_i64` would make a shorter far jump, but it is broken on A0. */
function emitter(isa: Isa): Emitter {
  const common = commonEmitter(isa, {
    replayWait: "s_wait_xcnt",
    inBank: (mode, slot, bank, code) => inBanks(mode, withBank(mode, slot, bank), code),
  });
  const add = (pair: number, src1: number): number => encode(isa, "s_add_nc_u64", { sdst: pair, src0: pair, src1 })[0];
  const addLong = (
    pair: number,
    amount: number,
  ): number[] => [add(pair, LITERAL64), amount, Math.floor(amount / 2 ** 32)];
  const wordsByPair: Record<"get" | "addShort" | "addLong" | "set", number>[] = [];
  const wordsFor = (pair: number) =>
    wordsByPair[pair] ??= {
      get: encode(isa, "s_get_pc_i64", { sdst: pair })[0],
      addShort: add(pair, LITERAL32),
      addLong: add(pair, LITERAL64),
      set: encode(isa, "s_set_pc_i64", { src0: pair })[0],
    };
  return {
    ...common,
    farJump: {
      acceptsVcc: true,
      clobbers: [],
      // A 32-bit literal is zero-extended, so only a forward jump can use one.
      bytes: (waits, isForward) => 4 * common.wait(waits).length + (isForward ? 16 : 20),
      words(from, to, pair, waits) {
        const code = common.wait(waits);
        const delta = to - (from + 4 * code.length + 4);
        const { get, addShort, addLong, set } = wordsFor(pair);
        if (to > from) code.push(get, addShort, delta, set);
        else code.push(get, addLong, delta, Math.floor(delta / 2 ** 32), set);
        return code;
      },
    },
    addToAddress: { clobbers: [], bytes: 12, words: addLong },
  };
}
