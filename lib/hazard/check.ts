/**
 * Finds the rules that a program breaks, and describes each break for people.
 *
 * @module
 */

import type { Calls } from "../analysis/calls.ts";
import type { DecodedObject } from "../analysis/decode.ts";
import type { Program } from "../analysis/program.ts";
import { timingsFor } from "../isa/rules/tables.ts";
import type { Timings } from "../isa/rules/timing.ts";
import type { Certainty, Rule, Stepping } from "../isa/rules/types.ts";
import { cached, entryOf } from "../support/cached.ts";
import type { Location } from "../support/refusal.ts";
import { HazardAnalysis, type Shortfall } from "./analysis.ts";
import type { Hit } from "./hits.ts";
import { Locator } from "./locator.ts";
import { DOUBTS, FIRST_VGPR_PLACE, NO_PRODUCER, Note, PLACES, WAVE } from "./marks.ts";

/** The second of two instructions that break a rule. */
export interface HazardFinding extends Location {
  readonly rule: string;
  /** It is an error if the rule is certain, and nothing on the way may have settled it. */
  readonly severity: "error" | "warning";
  /** The rule's, or `doubtful` if something on the way may have settled it, or if its cause or a bank is not known. */
  readonly certainty: Certainty | "doubtful";
  /** What the instruction does wrong. */
  readonly message: string;
  /** The first of the two; undefined if it lies outside the object, or if the second is wrong by itself. */
  readonly cause: Location | undefined;
  /** The register that they share, if any. VGPRs are numbered through all banks. */
  readonly register: string | undefined;
  /**
   * The addresses of the cause, of each jump that is taken from there and of its target, and of the instruction.
   * Of a way through more than 64 blocks, the first jumps are left out.
   */
  readonly path: readonly number[];
  /** The least that mends it: code to put before the instruction, or in its place. */
  readonly mend: { readonly before: string } | { readonly replace: string } | undefined;
}

export interface RuleChoice {
  /** Whose rules hold. By default A0's if the object is tagged or built for it, and otherwise B0's. */
  readonly stepping?: Stepping;
  /** The names of the only rules to look at. Naming one lists it even if it is routine. */
  readonly rules?: readonly string[];
  readonly skip?: readonly string[];
  /** Whether to list what working code does all the time too: routine rules, and doubtful findings. */
  readonly all?: boolean;
}

export function steppingOf({ object, target }: Program): Stepping {
  const isTagged = object.kernels.some(({ revision }) =>
    revision !== undefined && revision === target.errata?.stepping
  );
  return isTagged || (target.steppings !== undefined && target.errata === undefined) ? "a0" : "b0";
}

const MOST_CHOICES = 100;
const knownChoices = cached((_: Timings) => new Map<string, readonly Rule[]>());

/** Equal choices get the same list, by which an analysis finds its steps again. */
export function chosenRules(timings: Timings, { rules: names, skip = [], all }: RuleChoice): readonly Rule[] {
  const known = knownChoices(timings);
  if (known.size > MOST_CHOICES) known.clear();
  const isChosen = ({ name, isRoutine }: Rule): boolean =>
    !skip.includes(name) && (names?.includes(name) ?? (all || !isRoutine));
  return entryOf(known, JSON.stringify([names, skip, all]), () => timings.table.rules.filter(isChosen));
}

export function isError({ check, notes }: Hit): boolean {
  return check.rule.certainty === "certain" && !(notes & DOUBTS);
}

/** They are known by the source's blocks. On another graph, a call may go anywhere. */
export function callsIn({ calls }: DecodedObject, { graph, source }: Program): Calls | undefined {
  return graph === source.graph ? calls : undefined;
}

function analyse(decoded: DecodedObject, choice: RuleChoice, program: Program): HazardAnalysis {
  const timings = timingsFor(program.isa, choice.stepping ?? steppingOf(program), program.object.xnack);
  return new HazardAnalysis(program, {
    timings,
    rules: chosenRules(timings, choice),
    calls: callsIn(decoded, program),
    // To take a warning as mended could hide an error.
    wants: isError,
    listsOnce: true,
    lists: ({ notes }) => choice.all === true || !(notes & Note.Doubtful),
  });
}

/** The names of the rules that `findHazards` would have findings for. */
export function brokenRules(decoded: DecodedObject, choice: RuleChoice, program: Program): string[] {
  return [...new Set(analyse(decoded, choice, program).shortfalls.map(({ check }) => check.rule.name))];
}

/** In address order. */
export function findHazards(decoded: DecodedObject, choice: RuleChoice = {}): HazardFinding[] {
  const { program } = decoded;
  const analysis = analyse(decoded, choice, program);
  const locator = new Locator(program);
  const findings: HazardFinding[] = [];
  // A warning is not taken as mended, so it would repeat at each later instruction.
  const warned = new Map<Rule, Set<number>>();
  for (const shortfall of analysis.shortfalls) {
    if (!shortfall.isWanted) {
      const causes = entryOf(warned, shortfall.check.rule, () => new Set());
      if (causes.size === causes.add(causeOf(program, shortfall)).size) continue;
    }
    findings.push(describe(analysis, locator, shortfall));
  }
  return findings;
}

/** An instruction; or below zero a function, if the cause lies outside the object. */
function causeOf(program: Program, { check, producer, index }: Shortfall): number {
  if (producer !== NO_PRODUCER) return producer;
  return check.track === undefined ? index : -1 - program.functionOf(program.blockOf(index)).index;
}

function describe(analysis: HazardAnalysis, locator: Locator, shortfall: Shortfall): HazardFinding {
  const { program } = analysis;
  const { check: { rule, case: { instead } }, index, cell, notes, mend } = shortfall;
  const { producer, blocks } = analysis.trace(shortfall);
  const { kernel, address, instruction } = locator.locate(index);
  const place = cell < 0 ? WAVE : cell % PLACES;
  return {
    rule: rule.name,
    severity: isError(shortfall) ? "error" : "warning",
    certainty: notes & DOUBTS ? "doubtful" : rule.certainty,
    kernel,
    address,
    instruction,
    message: rule.summary,
    cause: producer === NO_PRODUCER ? undefined : locator.locate(producer),
    register: place === WAVE
      ? undefined
      : place < FIRST_VGPR_PLACE
      ? program.isa.registers.nameOf(place)
      : program.isa.registers.vectorName(place - FIRST_VGPR_PLACE),
    path: pathOf(program, producer, blocks, index),
    mend: mend !== undefined ? { before: mend } : instead !== undefined ? { replace: instead } : undefined,
  };
}

function pathOf(program: Program, producer: number, blocks: readonly number[], index: number): number[] {
  if (blocks.length <= 1 && producer !== NO_PRODUCER && producer !== index) {
    return [program.addressOf(producer), program.addressOf(index)];
  }
  const steps = producer === NO_PRODUCER ? [] : [producer];
  blocks.forEach((block, n) => {
    if (n === 0 || program.graph.next[blocks[n - 1]] === block) return;
    steps.push(program.blockStarts[blocks[n - 1] + 1] - 1, program.blockStarts[block]);
  });
  steps.push(index);
  return steps.filter((step, n) => n === 0 || step !== steps[n - 1]).map((step) => program.addressOf(step));
}
