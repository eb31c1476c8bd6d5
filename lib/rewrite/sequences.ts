/**
 * Edits that stand for several instructions. The others are removed, and the provenance tells the verifier which they
 * were, and which registers the pass calls dead. It shows for itself that they may move, and that those are.
 *
 * @module
 */

import { Instruction } from "../analysis/instruction.ts";
import { registersNamed } from "../analysis/operands.ts";
import type { SequenceClaim } from "../object/provenance.ts";
import { refuseAs } from "../passes/pass.ts";
import type { Edit, Outcome } from "./outcomes.ts";

export type RecordedSequence = Omit<SequenceClaim, "pass">;

/** Gives each instruction that an edit absorbs an edit that removes it. */
export function withRemovals(outcomes: Outcome[]): Outcome[] {
  if (!outcomes.some((outcome) => outcome.kind === "edit" && outcome.absorbs?.length)) return outcomes;
  return outcomes.flatMap((outcome): Outcome | Outcome[] => {
    if (outcome.kind !== "edit" || !outcome.absorbs?.length) return outcome;
    const problem = problemWith(outcome, outcome.absorbs);
    if (problem !== undefined) return refuseAs(outcome.site, "unsupported-edit", problem, "Change the pass.");
    return [outcome, ...outcome.absorbs.map((site): Edit => ({ kind: "edit", site, replace: [] }))];
  });
}

function problemWith({ site, replace }: Edit, absorbed: readonly Instruction[]): string | undefined {
  if (replace === undefined) return "an edit that absorbs other instructions must replace its own";
  if (!absorbed.every((other) => other instanceof Instruction && other.block === site.block)) {
    return "an edit can absorb only instructions of its own block";
  }
  return [site, ...absorbed].some(({ isAdded }) => isAdded)
    ? "a sequence cannot hold code that a pass added"
    : undefined;
}

/**
 * Undefined if the verifier needs to be told nothing.
 *
 * @throws {InputError} If something that is called dead is no register.
 */
export function sequenceOf(edit: Edit): RecordedSequence | undefined {
  if (edit.replace === undefined || !(edit.absorbs?.length || edit.dead?.length) || edit.site.isAdded) return undefined;
  const { site, absorbs = [], dead = [] } = edit;
  for (const name of dead) registersNamed(name);
  return { site: site.address, others: absorbs.map(({ address }) => address), dead };
}
