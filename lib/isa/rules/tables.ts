/**
 * Finds the table of hazards for an instruction set.
 *
 * @module
 */

import { entryOf } from "../../support/cached.ts";
import { InternalError } from "../../support/errors.ts";
import { gfx1250Rules } from "../gfx12/rules/gfx1250.ts";
import { rdna4Rules } from "../gfx12/rules/rdna4.ts";
import { CDNA_PROCESSORS } from "../gfx9/cdna.ts";
import { cdnaRules } from "../gfx9/rules/cdna.ts";
import type { Isa } from "../types.ts";
import { type Timings, timingsOf } from "./timing.ts";
import type { RuleTable, Stepping, Xnack } from "./types.ts";

/** By `Isa.processor`. */
const TABLES: Readonly<Record<string, (stepping: Stepping, xnack: Xnack) => RuleTable>> = {
  gfx1250: gfx1250Rules,
  gfx1201: rdna4Rules,
  ...Object.fromEntries(CDNA_PROCESSORS.map((name) => [name, (_: Stepping, xnack: Xnack) => cdnaRules(name, xnack)])),
};

const built = new Map<string, Timings>();

/** `xnack` is the object's setting. */
export function timingsFor({ processor }: Isa, stepping: Stepping = "a0", xnack: Xnack = "any"): Timings {
  if (!(processor in TABLES)) throw new InternalError(`There is no table of hazards for ${processor}`);
  return entryOf(built, `${processor} ${stepping} ${xnack}`, () => timingsOf(TABLES[processor](stepping, xnack)));
}

/** The tables of all processors and steppings, for code that may run with or without XNACK. */
export function allRuleTables(): { processor: string; stepping: Stepping; table: RuleTable }[] {
  return Object.entries(TABLES).flatMap(([processor, make]) =>
    (["b0", "a0"] as const).map((stepping) => ({ processor, stepping, table: make(stepping, "any") }))
  );
}
