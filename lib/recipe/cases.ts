/**
 * The before-and-after cases that a recipe keeps under `tests`. Each is a whole, verified rewrite. What is compared is
 * the code that the passes leave, so a case holds under every placement.
 *
 * @module
 */

import { decodeObject } from "../analysis/decode.ts";
import { Instruction } from "../analysis/instruction.ts";
import { assemble, AssemblyError } from "../isa/assemble.ts";
import { gfx1250 } from "../isa/gfx12/gfx1250.ts";
import { printInstruction } from "../isa/print.ts";
import { readCodeObject } from "../object/read.ts";
import { Pipeline } from "../rewrite/pipeline.ts";
import { rewriteObject } from "../rewrite/rewrite.ts";
import { Mistakes, type Path, TextMistake } from "./document.ts";
import type { LoadedRecipe } from "./load.ts";
import { checkComments, linesOf } from "./pass_reader.ts";
import { type Captures, Pattern } from "./pattern.ts";
import type { Plans } from "./plans.ts";
import { sampleObject } from "./sample_object.ts";
import type { TestData } from "./schema.ts";

const END = "s_endpgm";

/** Gives the captures so far if an instruction is the one expected. */
type Expectation = (words: Uint32Array, captures: Captures) => Captures | undefined;

export interface RecipeCase {
  readonly data: TestData;
  /** `file:line:column` */
  readonly source: string;
  readonly object: Uint8Array;
  readonly expectations: readonly Expectation[];
}

export interface CaseResult {
  readonly name: string;
  readonly source: string;
  readonly passed: boolean;
  readonly expected: readonly string[];
  readonly actual: readonly string[];
}

function assembleLine(text: string): Uint32Array {
  try {
    return assemble(gfx1250(), text);
  } catch (error) {
    throw error instanceof AssemblyError ? new TextMistake(error.reason, error.column) : error;
  }
}

function expectation(text: string): Expectation {
  if (/[$*]|\.\.\.|\b_\b/.test(text)) {
    const pattern = new Pattern(text);
    return (words, captures) => {
      const match = pattern.match(words, 0, captures);
      return match?.unnamed.length === 0 ? match.captures : undefined;
    };
  }
  const printed = printInstruction(gfx1250(), assembleLine(text), 0);
  return (words, captures) => printInstruction(gfx1250(), words, 0) === printed ? captures : undefined;
}

/** A case need not write the `s_endpgm` that ends it. */
function withoutEnd<T>(lines: T[], textOf: (line: T) => string): T[] {
  return lines.length > 0 && textOf(lines.at(-1)!) === END ? lines.slice(0, -1) : lines;
}

/** @throws {InputError} For mistakes in the cases. */
export function readCases({ tests, document }: LoadedRecipe): RecipeCase[] {
  const mistakes = new Mistakes(document);
  const each = <T>(path: Path, texts: readonly string[], read: (text: string) => T): T[] =>
    withoutEnd(linesOf(texts), ({ text }) => text)
      .flatMap(({ text, index }) => mistakes.attempt([...path, index], () => [read(text)], text) ?? []);
  const cases = tests.map((data, n): RecipeCase => {
    if ((data.after === undefined) === (data.refused === undefined)) {
      mistakes.add(["tests", n], "a test needs either after or refused");
    }
    for (const key of ["before", "after"] as const) checkComments(data[key] ?? [], ["tests", n, key], mistakes);
    const { name = "test", "sgpr-count": sgprCount = 32, "vgpr-count": vgprCount = 32 } = data.kernel ?? {};
    const lines = [...each(["tests", n, "before"], data.before, assembleLine), assembleLine(END)];
    return {
      data,
      source: document.locate(["tests", n]),
      object: sampleObject({ name, sgprCount, vgprCount, code: Uint32Array.from(lines.flatMap((line) => [...line])) }),
      expectations: each(["tests", n, "after"], data.after ?? [], expectation),
    };
  });
  mistakes.throwIfAny();
  return cases;
}

export async function runCase({ data, source, object, expectations }: RecipeCase, plans: Plans): Promise<CaseResult> {
  const plan = plans.planFor({ path: data.kernel?.file ?? "test.co" });
  const expected = data.after === undefined
    ? [`refused ${data.refused}`]
    : withoutEnd(linesOf(data.after).map(({ text }) => text), String);
  const outcome = { name: data.name, source, expected };
  // A case tests the recipe's passes, which need not include the fixes.
  const { refusals } = await rewriteObject(object, plan, { leftovers: "any" });
  if (refusals.length > 0) {
    const actual = refusals.map(({ code, instruction, reason }) => `refused ${code}: ${instruction}: ${reason}`);
    return { ...outcome, passed: refusals.some(({ code }) => code === data.refused), actual };
  }
  const pipeline = new Pipeline(decodeObject(readCodeObject(object)), plan);
  pipeline.run(plan.passes);
  const { program } = pipeline;
  const code = withoutEnd(Array.from(program.at, (_, index) => new Instruction(program, index)), ({ name }) => name);
  let captures: Captures | undefined = data.after && code.length === expectations.length ? new Map() : undefined;
  code.forEach((instruction, n) => captures &&= expectations[n](instruction.words(), captures));
  return { ...outcome, passed: captures !== undefined, actual: code.map((instruction) => instruction.text()) };
}
