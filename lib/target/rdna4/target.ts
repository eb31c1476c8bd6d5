/**
 * gfx1200, gfx1201 and gfx12-generic, in either wave size.
 *
 * Once a VALU has read an SGPR, a later scalar write to it needs a wait before it is read again. Any SGPR may be in that
 * state, so each sequence here waits between its steps.
 *
 * @module
 */

import { encode } from "../../isa/encode.ts";
import { gfx1201 } from "../../isa/gfx12/gfx1201.ts";
import { AluWait } from "../../isa/gfx12/wave_control.ts";
import { LITERAL32, SCC } from "../../isa/registers.ts";
import { inlineCode } from "../../isa/scalar_operands.ts";
import type { Isa } from "../../isa/types.ts";
import type { Kernel } from "../../object/types.ts";
import { aluWait, commonEmitter, GFX12 } from "../gfx12/common.ts";
import { type ComputeUnit, vgprsPerWave } from "../occupancy.ts";
import type { Emitter, Limits, Target } from "../target.ts";
import { rdna4Probing } from "./probing.ts";

const DYNAMIC_VGPRS_BIT = 1 << 6;
/** Spreads a workgroup over four SIMDs in place of two. */
const WGP_MODE_BIT = 1 << 29;
const DYNAMIC_BLOCK = 16;

export function rdna4Target(processor: string, waveSize: 32 | 64): Target {
  const isa = gfx1201(waveSize);
  const emit = emitter(isa);
  return {
    ...GFX12,
    processor,
    family: "rdna4",
    isa,
    emit,
    probing: rdna4Probing(waveSize, emit.addToAddress),
    limits: (kernel) => limits(isa, kernel),
    vgprGranule: waveSize === 32 ? 8 : 4,
    reservedSgprs: [],
    computeUnit,
  };
}

function computeUnit({ descriptor: { waveSize, rsrc1 } }: Kernel): ComputeUnit {
  const units = rsrc1 & WGP_MODE_BIT ? 2 : 1;
  const vgprs = waveSize === 32
    ? { size: 1536, granule: 24, mostWaves: 16 }
    : { size: 768, granule: 12, mostWaves: 16 };
  return { simds: 2 * units, vgprs, ldsBytes: units * (64 << 10), ldsGranule: 512, barriers: 16 * units };
}

function limits({ waveSize, registers }: Isa, kernel: Kernel): Limits {
  const { descriptor: { allocatedVgprs, rsrc2 }, maxWorkgroupSize } = kernel;
  if (rsrc2 & DYNAMIC_VGPRS_BIT) return { hasDynamicVgprs: true, vgprCeiling: DYNAMIC_BLOCK };
  if (maxWorkgroupSize === undefined) return { hasDynamicVgprs: false, vgprCeiling: allocatedVgprs };
  const { vgprs: file, simds } = computeUnit(kernel);
  const waves = Math.ceil(maxWorkgroupSize / waveSize / simds);
  const most = Math.min(registers.vgprCount, vgprsPerWave(file, allocatedVgprs, waves));
  // The descriptor counts in eights or fours, which divide the granule.
  return { hasDynamicVgprs: false, vgprCeiling: most };
}

function emitter(isa: Isa): Emitter {
  const common = commonEmitter(isa, { inBank: (_mode, _slot, _bank, code) => code });
  const settle = aluWait(isa, AluWait.ScalarResults);
  const inPlace = (name: string, register: number, src1: number): number =>
    encode(isa, name, { sdst: register, src0: register, src1 })[0];
  return {
    ...common,
    // The long branch that LLVM makes.
    farJump: {
      // A write to half of VCC counts for both, so the two additions would need a wait between them.
      acceptsVcc: false,
      clobbers: [SCC],
      bytes: (waits) => 4 * common.wait(waits).length + 28,
      words(from, to, pair, waits) {
        const before = common.wait(waits);
        const delta = to - (from + 4 * before.length + 4);
        return before.concat(
          encode(isa, "s_getpc_b64", { sdst: pair }),
          [settle, inPlace("s_add_co_u32", pair, LITERAL32), delta],
          [inPlace("s_add_co_ci_u32", pair + 1, inlineCode(delta < 0 ? -1 : 0)), settle],
          encode(isa, "s_setpc_b64", { src0: pair }),
        );
      },
    },
    addToAddress: {
      clobbers: [],
      bytes: 16,
      // A literal below 2^31 means the same however it is extended.
      words: (
        pair,
        amount,
      ) => [settle, inPlace(amount < 0 ? "s_sub_nc_u64" : "s_add_nc_u64", pair, LITERAL32), Math.abs(amount), settle],
    },
  };
}
