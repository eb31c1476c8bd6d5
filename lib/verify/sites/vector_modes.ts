/**
 * Holds a site to GPR indexing and VSKIP. Added vector code must not run under a mode that changes what it does, and
 * a mode that it turns off must be back for the source's instruction, and at the end.
 *
 * @module
 */

import { Role } from "../../isa/roles.ts";
import { Trait } from "../../isa/types.ts";
import { Fact } from "../program/encodings.ts";
import { scalarResult } from "../program/operands.ts";
import { VectorMode } from "../program/rules.ts";
import { modesActingOn, vectorModesAt } from "../program/vector_modes.ts";
import type { SiteRun } from "./run.ts";

const NAMES: readonly string[] = ["", "GPR indexing", "VSKIP", "GPR indexing and VSKIP"];

function fail(run: SiteRun, message: string): void {
  run.listing.findings.inCode({ kind: "vector-mode" }, run.at, run.source, message);
}

/** Under VSKIP, what is added for a vector instruction is skipped along with it. */
export function checkAddedVector(run: SiteRun, traits: number): void {
  const { listing, graph, at } = run;
  let modes = modesActingOn(graph, at, traits);
  if (modes === 0 || run.rules.changesMode) return;
  if (!run.operands.hasVgprs) modes &= ~VectorMode.Indexed;
  if (listing.isa.traits[listing.sourceId(run.source)] & (Trait.Valu | Trait.Vmem | Trait.Lds)) {
    modes &= ~VectorMode.Skipped;
  }
  if (modes !== 0) fail(run, `the added ${listing.name(at)} runs where ${NAMES[modes]} may be on`);
}

/** Runs an added instruction that saves the modes, turns them off or restores them. False if it does none of that. */
export function runSuspension(run: SiteRun, role: number): boolean {
  const { listing, state, at } = run;
  const { words } = listing.code;
  const access = listing.facts(at) & Fact.MayAccessModes ? listing.rules.modeAccess!(role, words, at) : undefined;
  if (!access?.isWhole) return false;
  const register = scalarResult(listing.isa, words[at]);
  if (role === Role.GetRegister) {
    if (register < 0 || run.suspended & access.modes) return false;
    const value = state.fresh();
    run.savedModes.set(value, access.modes);
    run.write(register, value, 0);
  } else if (run.maySetModes) return false;
  else if (role === Role.SetRegister && run.savedModes.get(state.values[register]) === access.modes) {
    run.name(register);
    run.suspended &= ~access.modes;
  } else if (access.mayBeOn === 0) run.suspended |= access.modes & vectorModesAt(run.graph, at);
  else return false;
  return true;
}

/** `what` is the source's instruction, or the site's end. */
export function checkModesAreBack(run: SiteRun, what: string): void {
  if (run.suspended !== 0) fail(run, `added code turns ${NAMES[run.suspended]} off, and ${what} without it`);
  run.suspended = 0;
}
