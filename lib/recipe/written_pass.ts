/**
 * Runs a pass that is written as a pattern and lines of assembly.
 *
 * @module
 */

import { Role } from "../isa/roles.ts";
import type { Opcode } from "../isa/types.ts";
import type { Instruction } from "../passes/instruction.ts";
import { type Loan, type Outcome, type Pass, type PassContext, refuseAs } from "../passes/pass.ts";
import type { Target } from "../target/target.ts";
import { findTarget } from "../target/targets.ts";
import { type Condition, sameOperand } from "./conditions.ts";
import { TextMistake } from "./document.ts";
import { partsOf } from "./operands.ts";
import { type Match, otherSize, type Pattern } from "./pattern.ts";
import type { Reading } from "./per_target.ts";
import { BankedCode, BankProblem, MNEMONIC, type TemplateLine, type Value, valueOfLoan } from "./template.ts";

export const PLACES = ["kernel-entry", "block-start"] as const;
export type Place = typeof PLACES[number];

export interface Scratch {
  readonly name: string;
  readonly file: Loan["file"];
  readonly count: number;
}

export interface PassText {
  readonly target: Target;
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

function isGuarded(pass: PassText, site: Neighbourhood, { captures }: Match, eitherSize: boolean): boolean {
  const isAny = (patterns: readonly Pattern[], neighbour: Neighbourhood["next"]): boolean =>
    neighbour !== undefined &&
    patterns.some((pattern) => pattern.match(neighbour.words(), 0, captures, eitherSize) !== undefined);
  return isAny(pass.unlessPrecededBy, site.previous) || isAny(pass.unlessFollowedBy, site.next);
}

function matchAt(pass: PassText, site: Neighbourhood, eitherSize: boolean): Match | undefined {
  const words = site.words();
  for (const pattern of pass.patterns) {
    const match = pattern.match(words, 0, undefined, eitherSize);
    if (match === undefined) continue;
    const { captures } = match;
    const repeatsHold = pattern.repeatedOperands().every(([first, second]) => {
      const { operands } = partsOf(pass.target.isa, words, 0);
      return sameOperand(operands[first], operands[second], site.bankMode);
    });
    const conditionsHold = [...pass.where].every(([name, conditions]) =>
      conditions.some((condition) => condition.holds(captures.get(name)!, captures, site.bankMode))
    );
    if (repeatsHold && conditionsHold && !isGuarded(pass, site, match, eitherSize)) return match;
  }
  return undefined;
}

function refuseSize({ isa: { waveSize } }: Target, site: Instruction, reason: string): Outcome {
  const advice = `Write the pass for wave${waveSize} too, or keep it from such kernels with the selector wave-size.`;
  return refuseAs(site, "unsupported-edit", reason, advice);
}

function edit(
  { value: pass, unsuited }: Reading<PassText>,
  site: Instruction,
  match: Match,
  context: PassContext,
): Outcome {
  if (unsuited !== undefined) return refuseSize(pass.target, site, unsuited);
  if (pass.refuse !== undefined) return refuseAs(site, "pass-refused", pass.refuse, "See the pass in the recipe.");
  if (match.unnamed.length > 0 && pass.replace?.length && !pass.replace.some((line) => line.isInstruction)) {
    const reason = `the replacement would lose ${match.unnamed.join(" ")}, which the pattern does not name`;
    return refuseAs(
      site,
      "unsupported-edit",
      reason,
      "End the pattern with $rest... and use $rest, or with ... alone.",
    );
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
  const banked = new BankedCode(pass.target, site.bankMode);
  const original = { words: site.words(), vgprs: [] };
  let current: TemplateLine | undefined;
  const join = (lines: readonly TemplateLine[]) =>
    banked.join(lines.map((line) => line.isInstruction ? original : (current = line).fill(values)));
  try {
    const before = join(pass.before);
    const replace = pass.replace === undefined ? banked.join([original]) : join(pass.replace);
    return { kind: "edit", site, before, replace: pass.replace && replace, after: join(pass.after), borrowed };
  } catch (error) {
    if (error instanceof BankProblem) return refuseAs(site, error.code, error.message, "Keep the pass from this site.");
    if (!(error instanceof TextMistake)) throw error;
    const reason = `"${current!.text.trim()}" does not assemble here: ${error.message}`;
    return refuseAs(site, "unsupported-edit", reason, "Narrow the pass with conditions under where.");
  }
}

function outcomesAt(reading: Reading<PassText>, site: Instruction, context: PassContext): Outcome[] {
  const { target, value: pass } = reading;
  const match = matchAt(pass, site, false);
  const other = otherSize(target);
  if (other !== undefined && (match === undefined) !== (matchAt(pass, site, true) === undefined)) {
    const spelling = `an operand as wave${other.isa.waveSize} code has it`;
    return [refuseSize(target, site, `the pass spells ${spelling}, and this is wave${target.isa.waveSize} code`)];
  }
  return match === undefined ? [] : [edit(reading, site, match, context)];
}

/** The instruction that gives a kernel's version must stay its first. */
function startsOf(pass: PassText, context: PassContext): Instruction[] {
  const starts = [
    ...pass.places.includes("kernel-entry") ? context.kernelEntries().map(({ entry }) => entry) : [],
    ...pass.places.includes("block-start") ? context.blockStarts() : [],
  ].map((start) => (start.opcode as Opcode).role === Role.Version && start.next || start);
  return [...new Map(starts.map((start) => [start.position, start])).values()];
}

/** One pass for all the targets, which gives each function the reading for its own. */
export function planOf(readings: readonly Reading<PassText>[]): Pick<Pass, "matches" | "plan"> {
  const plan: Pass["plan"] = (sites, context) => {
    const { isa } = findTarget(context.object.processor, context.object.waveSize)!;
    const reading = readings.find(({ target }) => target.isa === isa)!;
    return reading.value.places.length > 0
      ? startsOf(reading.value, context).map((site) => edit(reading, site, NO_MATCH, context))
      : sites.flatMap((site) => outcomesAt(reading, site, context));
  };
  if (readings[0].value.places.length > 0) return { plan };
  // An id means something only in its own tables.
  const matches = ({ id, name }: Opcode): boolean =>
    readings.some(({ target, value }) => value.patterns.some(({ ids }) => ids.has(id)) && target.isa.name(id) === name);
  return { matches, plan };
}
