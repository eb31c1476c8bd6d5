/**
 * The before-and-after cases that a recipe keeps under `tests`. Each is a whole, verified rewrite. What is compared is
 * the code that the passes leave, so a case holds under every placement. It runs once for each of the recipe's targets.
 *
 * @module
 */

import { decodeObject } from "../analysis/decode.ts";
import { Instruction } from "../analysis/instruction.ts";
import { assemble, AssemblyError } from "../isa/assemble.ts";
import { printInstruction } from "../isa/print.ts";
import type { Isa } from "../isa/types.ts";
import { readCodeObject } from "../object/read.ts";
import { hazards } from "../passes/hazards.ts";
import { planForObject } from "../rewrite/plan.ts";
import { rewriteObject } from "../rewrite/rewrite.ts";
import { runPasses } from "../rewrite/stale_loans.ts";
import type { Target } from "../target/target.ts";
import { targetsOf } from "../target/targets.ts";
import { checkComments, linesOf } from "./comments.ts";
import { Mistakes, type Path, TextMistake } from "./document.ts";
import type { LoadedRecipe } from "./load.ts";
import type { Recipe } from "./model.ts";
import { type Captures, Pattern } from "./pattern.ts";
import { type Reading, readPerTarget } from "./per_target.ts";
import type { Plans } from "./plans.ts";
import { coveredProcessors, targetsFor } from "./processors.ts";
import { sampleObject } from "./sample_object.ts";
import type { TestData } from "./schema.ts";

/** Gives the captures so far if an instruction is the one expected. */
type Expectation = (words: Uint32Array, captures: Captures) => Captures | undefined;

interface Sample {
  readonly object: Uint8Array;
  readonly expectations: readonly Expectation[];
}

/** One entry of `tests`, for one target. */
export interface RecipeCase extends Reading<Sample> {
  readonly data: TestData;
  /** `file:line:column` */
  readonly source: string;
}

export interface CaseResult {
  readonly name: string;
  /** `file:line:column` */
  readonly source: string;
  readonly processor: string;
  readonly waveSize: number;
  /** False only if it ran and failed. */
  readonly passed: boolean;
  /** Why it did not run, if its lines are for the other wave size. */
  readonly skipped?: string;
  readonly expected: readonly string[];
  readonly actual: readonly string[];
}

function assembleLine(isa: Isa, text: string): Uint32Array {
  try {
    return assemble(isa, text);
  } catch (error) {
    throw error instanceof AssemblyError ? new TextMistake(error.reason, error.column) : error;
  }
}

function expectation(target: Target, text: string): Expectation {
  const { isa } = target;
  if (/[$*]|\.\.\.|\b_\b/.test(text)) {
    const pattern = new Pattern(text, target);
    if (pattern.unsuited !== undefined) throw pattern.unsuited;
    return (words, captures) => {
      const match = pattern.match(words, 0, captures);
      return match?.unnamed.length === 0 ? match.captures : undefined;
    };
  }
  const printed = printInstruction(isa, assembleLine(isa, text), 0);
  return (words, captures) => printInstruction(isa, words, 0) === printed ? captures : undefined;
}

/** A case need not write the instruction that ends it. */
function withoutEnd<T>({ isa, emit }: Target, lines: T[], textOf: (line: T) => string): T[] {
  const end = printInstruction(isa, Uint32Array.of(emit.endProgram), 0);
  return lines.length > 0 && textOf(lines.at(-1)!) === end ? lines.slice(0, -1) : lines;
}

function readSample(data: TestData, path: Path, target: Target, mistakes: Mistakes): Sample {
  const { isa, emit } = target;
  const each = <T>(key: "before" | "after", read: (text: string) => T): T[] =>
    withoutEnd(target, linesOf(data[key] ?? []), ({ text }) => text)
      .flatMap(({ text, index }) => mistakes.attempt([...path, key, index], () => [read(text)], text) ?? []);
  const { name = "test", "sgpr-count": sgprCount = 32, "vgpr-count": vgprCount = 32 } = data.kernel ?? {};
  const most = isa.registers.vgprCount;
  if (vgprCount > most) {
    mistakes.add([...path, "kernel", "vgpr-count"], `expected at most ${most}, but found ${vgprCount}`);
  }
  const code = Uint32Array.from([...each("before", (text) => [...assembleLine(isa, text)]).flat(), emit.endProgram]);
  return {
    object: sampleObject({ name, sgprCount, vgprCount: Math.min(vgprCount, most), code }, target),
    expectations: each("after", (text) => expectation(target, text)),
  };
}

/** The recipe's targets that a case is for. */
function targetsOfCase(recipe: LoadedRecipe, { kernel = {} }: TestData, path: Path, mistakes: Mistakes): Target[] {
  const { processor: named, "wave-size": waveSize } = kernel;
  const covered = coveredProcessors(recipe);
  const foreign = named?.find((name) => !covered.includes(name));
  if (foreign !== undefined) {
    mistakes.add([...path, "kernel", "processor"], `the recipe is for ${covered.join(", ")}, not ${foreign}`);
  }
  const targets = (named === undefined ? targetsFor(recipe) : [...new Set(named)].flatMap(targetsOf))
    .filter(({ isa }) => waveSize === undefined || isa.waveSize === waveSize);
  if (targets.length === 0) mistakes.add([...path, "kernel", "wave-size"], `no processor here has wave${waveSize}`);
  return targets;
}

/** @throws {InputError} For mistakes in the cases. */
export function readCases(recipe: Recipe | LoadedRecipe): RecipeCase[] {
  if (!("tests" in recipe)) return [];
  const mistakes = new Mistakes(recipe.document);
  const cases = recipe.tests.flatMap((data, n) => {
    const path = ["tests", n];
    if ((data.after === undefined) === (data.refused === undefined)) {
      mistakes.add(path, "a test needs either after or refused");
    }
    for (const key of ["before", "after"] as const) checkComments(data[key] ?? [], [...path, key], mistakes);
    const targets = targetsOfCase(recipe, data, path, mistakes);
    return readPerTarget(targets, mistakes, (target, own) => readSample(data, path, target, own))
      .map((reading) => ({ ...reading, data, source: recipe.document.locate(path) }));
  });
  mistakes.throwIfAny();
  return cases;
}

export async function runCase(
  { data, source, target, value, unsuited }: RecipeCase,
  plans: Plans,
): Promise<CaseResult> {
  const { object, expectations } = value;
  const expected = data.after === undefined
    ? [`refused ${data.refused}`]
    : withoutEnd(target, linesOf(data.after).map(({ text }) => text), String);
  const outcome = { name: data.name, source, processor: target.processor, waveSize: target.isa.waveSize, expected };
  if (unsuited !== undefined) return { ...outcome, passed: true, skipped: unsuited, actual: [] };
  const plan = planForObject(plans.planFor({ path: data.kernel?.file ?? "test.co" }), target);
  // A case tests the recipe's passes, which need not include the fixes.
  const { refusals } = await rewriteObject(object, plan, { leftovers: "any" });
  if (refusals.length > 0) {
    const actual = refusals.map(({ code, instruction, reason }) => `refused ${code}: ${instruction}: ${reason}`);
    return { ...outcome, passed: refusals.some(({ code }) => code === data.refused), actual };
  }
  const { program, records } = runPasses(decodeObject(readCodeObject(object)), plan, plan.passes);
  // Those waits and gaps differ between processors, and are not the recipe's.
  const isMend = ({ index, isAdded }: Instruction): boolean =>
    isAdded && records[program.space.passOf(program.at[index])].pass === hazards;
  const all = Array.from({ length: program.length }, (_, index) => new Instruction(program, index));
  const code = withoutEnd(target, all.filter((each) => !isMend(each)), ({ name }) => name);
  let captures: Captures | undefined = data.after && code.length === expectations.length ? new Map() : undefined;
  code.forEach((instruction, n) => captures &&= expectations[n](instruction.words(), captures));
  return { ...outcome, passed: captures !== undefined, actual: code.map((instruction) => instruction.text()) };
}
