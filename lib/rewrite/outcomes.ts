/**
 * A pass's outcomes as the engine takes them. Passes cannot make instructions, so each site is one of the engine's.
 *
 * @module
 */

import type { Instruction } from "../analysis/instruction.ts";
import type * as passes from "../passes/pass.ts";

export type Edit = passes.Edit<Instruction>;
export type Objection = passes.Objection<Instruction>;
export type Outcome = passes.Outcome<Instruction>;

export function askPass(pass: passes.Pass, sites: readonly Instruction[], context: passes.PassContext): Outcome[] {
  return [...pass.plan(sites, context)] as Outcome[];
}

/** The same edit with every member set. Passes write theirs in many shapes, and V8 is much quicker with one. */
export function inOneShape(edit: Edit): Edit {
  const { site, before, replace, after, borrowed, targets, absorbs, dead, allocates } = edit;
  const all: Record<keyof Edit, unknown> & Edit = {
    kind: "edit",
    site,
    before,
    replace,
    after,
    borrowed,
    targets,
    absorbs,
    dead,
    allocates,
  };
  return all;
}
