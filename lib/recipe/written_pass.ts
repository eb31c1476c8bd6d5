/**
 * Runs a pass that is written as a pattern and lines of assembly.
 *
 * @module
 */

import type { Instruction } from "../analysis/instruction.ts";
import { type Loan, type Outcome, type Pass, type PassContext, refuse } from "../passes/pass.ts";
import { type Condition, sameOperand } from "./conditions.ts";
import { TextMistake } from "./document.ts";
import { partsOf } from "./operands.ts";
import type { Match, Pattern } from "./pattern.ts";
import { BankedCode, BankProblem, MNEMONIC, type TemplateLine, type Value, valueOfLoan } from "./template.ts";

export const PLACES = ["kernel-entry", "block-start"] as const;
export type Place = typeof PLACES[number];

export interface Scratch {
  readonly name: string;
  readonly file: Loan["file"];
  readonly count: number;
}

export interface PassText {
  readonly places: readonly Place[];
  readonly patterns: readonly Pattern[];
  /** By capture. One condition of each list must hold. */
  readonly where: ReadonlyMap<string, readonly Condition[]>;
  readonly unlessPrecededBy: readonly Pattern[];
  readonly unlessFollowedBy: readonly Pattern[];
  readonly scratch: readonly Scratch[];
  readonly before: readonly TemplateLine[];
  readonly replace: readonly TemplateLine[] | undefined;
  readonly after: readonly TemplateLine[];
  readonly refuse: string | undefined;
  /** Whether its code may write lanes that are off at the site. */
  readonly touchesAllLanes: boolean;
}

/** An instruction and its neighbours. */
export interface Neighbourhood {
  readonly bankMode: number;
  readonly previous: { words(): Uint32Array } | undefined;
  readonly next: { words(): Uint32Array } | undefined;
  words(): Uint32Array;
}

const NO_MATCH: Match = { mnemonic: "", captures: new Map(), unnamed: [] };

function isGuarded(pass: PassText, site: Neighbourhood, { captures }: Match): boolean {
  const isAny = (patterns: readonly Pattern[], neighbour: Neighbourhood["next"]): boolean =>
    neighbour !== undefined && patterns.some((pattern) => pattern.match(neighbour.words(), 0, captures) !== undefined);
  return isAny(pass.unlessPrecededBy, site.previous) || isAny(pass.unlessFollowedBy, site.next);
}

function matchAt(pass: PassText, site: Neighbourhood): Match | undefined {
  const words = site.words();
  for (const pattern of pass.patterns) {
    const match = pattern.match(words, 0);
    if (match === undefined) continue;
    const { captures } = match;
    const repeatsHold = pattern.repeatedOperands().every(([first, second]) => {
      const { operands } = partsOf(words, 0);
      return sameOperand(operands[first], operands[second], site.bankMode);
    });
    const conditionsHold = [...pass.where].every(([name, conditions]) =>
      conditions.some((condition) => condition.holds(captures.get(name)!, captures, site.bankMode))
    );
    if (repeatsHold && conditionsHold && !isGuarded(pass, site, match)) return match;
  }
  return undefined;
}

function edit(pass: PassText, site: Instruction, match: Match, context: PassContext): Outcome {
  if (pass.refuse !== undefined) return refuse(site, "pass-refused", pass.refuse, "See the pass in the recipe.");
  if (match.unnamed.length > 0 && pass.replace?.length && !pass.replace.some((line) => line.isInstruction)) {
    const reason = `the replacement would lose ${match.unnamed.join(" ")}, which the pattern does not name`;
    return refuse(site, "unsupported-edit", reason, "End the pattern with $rest... and use $rest, or with ... alone.");
  }
  const values = new Map<string, Value>(match.captures).set(MNEMONIC, { text: match.mnemonic });
  const borrowed: Loan[] = [];
  for (const { name, file, count } of pass.scratch) {
    const loan = file === "sgpr"
      ? context.borrowSgprs(site, count, borrowed)
      : context.borrowVgprs(site, count, { held: borrowed, allLanes: pass.touchesAllLanes });
    if (loan.kind === "refusal") return loan;
    borrowed.push(loan);
    values.set(name, valueOfLoan(loan));
  }
  const banked = new BankedCode(site.bankMode);
  const original = { words: site.words(), vgprs: [] };
  let current: TemplateLine | undefined;
  const join = (lines: readonly TemplateLine[]) =>
    banked.join(lines.map((line) => line.isInstruction ? original : (current = line).fill(values)));
  try {
    const before = join(pass.before);
    const replace = pass.replace === undefined ? banked.join([original]) : join(pass.replace);
    return { kind: "edit", site, before, replace: pass.replace && replace, after: join(pass.after), borrowed };
  } catch (error) {
    if (error instanceof BankProblem) return refuse(site, error.code, error.message, "Keep the pass from this site.");
    if (!(error instanceof TextMistake)) throw error;
    const reason = `"${current!.text.trim()}" does not assemble here: ${error.message}`;
    return refuse(site, "unsupported-edit", reason, "Narrow the pass with conditions under where.");
  }
}

/** `s_version` must stay the first instruction of its kernel. */
function startsOf(pass: PassText, context: PassContext): Instruction[] {
  const starts = [
    ...pass.places.includes("kernel-entry") ? context.kernelEntries().map(({ entry }) => entry) : [],
    ...pass.places.includes("block-start") ? context.blockStarts() : [],
  ].map((start) => start.name === "s_version" && start.next || start);
  return [...new Map(starts.map((start) => [start.index, start])).values()];
}

export function planOf(pass: PassText): Pick<Pass, "matches" | "plan"> {
  if (pass.places.length > 0) {
    return { plan: (_, context) => startsOf(pass, context).map((site) => edit(pass, site, NO_MATCH, context)) };
  }
  return {
    matches: ({ id }) => pass.patterns.some(({ ids }) => ids.has(id)),
    plan: (sites, context) =>
      sites.flatMap((site) => {
        const match = matchAt(pass, site);
        return match === undefined ? [] : edit(pass, site, match, context);
      }),
  };
}
