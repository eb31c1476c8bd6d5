/**
 * The three reasons to mend a shortfall: its rule is an erratum, the user asks, or a rewrite has brought it about.
 *
 * A rewrite's analysis lets a call go to any function, as the verifier's does, and heeds doubtful marks too.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import type { Program } from "../analysis/program.ts";
import { Trait } from "../isa/types.ts";
import { timingsFor } from "../isa/rules/tables.ts";
import type { Rule } from "../isa/rules/types.ts";
import { cached } from "../support/cached.ts";
import { HazardAnalysis, type Shortfall } from "./analysis.ts";
import { callsIn, chosenRules, type RuleChoice, steppingOf } from "./check.ts";
import { newWaysIn } from "./new_ways.ts";
import { removalsIn } from "./removals.ts";
import { CHANGES, Note } from "./marks.ts";

const withoutAddresses = cached((rules: readonly Rule[]) => rules.filter(({ certainty }) => certainty !== "addresses"));

/** Those of these rules. One is wanted if its second instruction `isSelected`. */
export function erratumShortfalls(
  program: Program,
  names: readonly string[],
  isSelected: (index: number) => boolean,
): readonly Shortfall[] {
  const timings = timingsFor(program.isa, "a0", program.object.xnack);
  const rules = chosenRules(timings, { rules: names });
  return new HazardAnalysis(program, { timings, rules, wants: (_, index) => isSelected(index), lists: () => true })
    .shortfalls;
}

/** What `check` lists. A rule that depends on addresses is mended only if it is named: a wait may undo a pipeline. */
export function requestedShortfalls(
  decoded: DecodedObject,
  program: Program,
  choice: RuleChoice,
): readonly Shortfall[] {
  const timings = timingsFor(program.isa, choice.stepping ?? steppingOf(program), program.object.xnack);
  const rules = choice.rules === undefined
    ? withoutAddresses(chosenRules(timings, choice))
    : chosenRules(timings, choice);
  const wants = ({ notes }: { notes: number }): boolean => choice.all === true || !(notes & Note.Doubtful);
  return new HazardAnalysis(program, { timings, rules, calls: callsIn(decoded, program), wants }).shortfalls;
}

export interface Damage {
  readonly shortfalls: readonly Shortfall[];
  /** Those of them for which a pass took out a wait, by the first instruction of that wait's site. */
  readonly lostWaits: ReadonlyMap<number, Shortfall>;
  /** The rules that are left broken. If a pass has declared that it changes waits, any may be, unseen. */
  readonly suspects: { readonly rules: readonly string[]; readonly areSeen: boolean };
}

/** By the state that the passes declare, the notes for which an access must be waited for. */
const UNEXCUSED = { nothing: Note.Weakened | Note.Unwaited, order: Note.Unwaited, races: 0 } as const;

/**
 * `sites` has the source word of each instruction that a user's pass edited, and whether that pass changes waits. The
 * passes answer for what they do to accesses in memory as far as `excused` says.
 */
export function damageIn(
  program: Program,
  sites: ReadonlyMap<number, boolean>,
  isEdited: boolean,
  excused: keyof typeof UNEXCUSED,
  changesWaits: (pass: number) => boolean,
): Damage {
  const timings = timingsFor(program.isa, "a0", program.object.xnack);
  const removals = removalsIn(program, timings, sites);
  const newWays = newWaysIn(program, timings, changesWaits, excused !== "nothing");
  const all = timings.table.rules;
  const notable = withoutAddresses(chosenRules(timings, {}));
  const areSeen = ![...removals.values()].some(({ isDeclared }) => isDeclared);
  const suspects = new Set(areSeen ? [] : notable);
  const analysis = new HazardAnalysis(program, {
    timings,
    rules: !isEdited ? notable : removals.size + newWays.size > 0 ? all : withoutAddresses(all),
    removals: removals.size > 0 ? removals : undefined,
    newWays: newWays.size > 0 ? newWays : undefined,
    expectsJumps: isEdited,
    // What added code reads and writes in memory is its own business.
    wants: ({ check, notes }, _, isAdded) =>
      check.rule.certainty === "addresses"
        ? (notes & UNEXCUSED[check.case.after?.kind === "wave" ? excused : "nothing"]) !== 0
        : isAdded || (notes & CHANGES) !== 0,
    lists({ check: { rule }, notes }) {
      if (!(notes & Note.Doubtful) && rule.certainty !== "addresses" && !rule.isRoutine) suspects.add(rule);
      return false;
    },
  });
  const lostWaits = new Map<number, Shortfall>();
  for (const shortfall of analysis.shortfalls) {
    const site = shortfall.notes & Note.Unwaited ? analysis.removedWaits.get(shortfall.producer) : undefined;
    if (site !== undefined && !lostWaits.has(site) && wasWait(program, site)) lostWaits.set(site, shortfall);
  }
  return {
    shortfalls: analysis.shortfalls,
    lostWaits,
    suspects: { rules: [...suspects].map(({ name }) => name), areSeen },
  };
}

/** A load or a vector instruction may wait for something in passing. What relied on that gets a wait of its own. */
function wasWait(program: Program, site: number): boolean {
  const { isa, source } = program;
  return (isa.traits[source.ids[source.indexOfOrigin(program.originOf(site))]] & Trait.Salu) !== 0;
}
