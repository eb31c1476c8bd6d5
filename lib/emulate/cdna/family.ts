/**
 * gfx90a, gfx942, gfx950 and gfx9-4-generic, which have only wave64.
 *
 * These are not modelled: formatted buffer accesses, global wave sync, `s_scratch_*`, forks and joins, `s_rfe*`,
 * `s_setkill`, `ds_read_b96_tr_b6`, `v_screen_partition_4se_b32`, and the scale prefix standing alone.
 *
 * @module
 */

import { EXEC_LO, SRC_EXECZ, SRC_VCCZ, VCC_LO } from "../../isa/registers.ts";
import { entryOf } from "../../support/cached.ts";
import { apertureSource } from "../common/apertures.ts";
import { flow, isZeroMask } from "../common/control.ts";
import { lanes } from "../common/lanes.ts";
import { scalarAlu } from "../common/scalar_alu.ts";
import { wide } from "../common/wide.ts";
import type { Family } from "../family.ts";
import { firstOf } from "../semantics.ts";
import type { ScalarReader } from "../wave.ts";
import { control, COUNTERS } from "./control.ts";
import { launchRules } from "./launch.ts";
import { cdnaLds } from "./lds.ts";
import { matrix } from "./matrix.ts";
import { underCommonNames } from "./names.ts";
import { olderScalarAlu } from "./scalar_alu.ts";
import { scalarMemory } from "./scalar_memory.ts";
import { scaledConversions } from "./scaled_conversions.ts";
import { type Variant, VARIANTS } from "./variant.ts";
import { cdnaVectorAlu } from "./vector_alu.ts";
import { vectorMemory } from "./vector_memory.ts";
import { modeSwitches, VECTOR_MODES } from "./vector_modes.ts";

function conditionSource(code: number): ScalarReader | undefined {
  if (code !== SRC_VCCZ && code !== SRC_EXECZ) return undefined;
  return (wave, word) => +(word === 0 && isZeroMask(wave, code === SRC_VCCZ ? VCC_LO : EXEC_LO));
}

function build(variant: Variant, hasEcc: boolean): Family {
  const own = [control, modeSwitches, olderScalarAlu, scalarMemory, scaledConversions, matrix(variant)];
  const renamed = [
    flow,
    scalarAlu,
    lanes,
    cdnaVectorAlu(variant),
    wide,
    cdnaLds(hasEcc),
    vectorMemory(variant, hasEcc),
  ];
  return {
    instructions: firstOf(...own, underCommonNames(firstOf(...renamed))),
    counters: COUNTERS,
    vectorModes: VECTOR_MODES,
    specialSource(instruction, operand) {
      const code = instruction.code(operand);
      return apertureSource(code) ?? conditionSource(code);
    },
    launch: launchRules(variant),
  };
}

const built = new Map<string, Family>();

/** Undefined for any other processor. */
export function cdnaFamily(processor: string, hasEcc: boolean): Family | undefined {
  const variant = VARIANTS.get(processor);
  return variant && entryOf(built, `${processor} ${hasEcc}`, () => build(variant, hasEcc));
}
