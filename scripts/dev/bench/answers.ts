/**
 * The part of the benchmark that runs AITER's kernels, before and after rewriting, against plain arithmetic.
 *
 * @module
 */

import { describeFault } from "../../../lib/emulate/fault.ts";
import type { Instruction } from "../../../lib/emulate/instruction.ts";
import type { Stepping } from "../../../lib/emulate/wave.ts";
import { readCodeObject } from "../../../lib/object/read.ts";
import { type RecipeSpec, rewrite } from "../../../mod.ts";
import { CDNA_KERNELS, PRODUCTION_KERNELS } from "./answers/kernels.ts";
import type { Damage, Problem, ProductionKernel } from "./answers/problem.ts";
import { type Marks, solve } from "./answers/solve.ts";
import { type Bench, printTable } from "./measure.ts";

interface Run extends Marks {
  /** By address, in the order in which they first ran. */
  readonly executed: ReadonlyMap<number, Instruction>;
}

type Cells = (string | number)[];

/** CDNA has no errata to mend. This changes no answer, but moves the code and borrows registers all through it. */
const SCRIBBLE: RecipeSpec = {
  version: 1,
  processor: ["gfx942", "gfx950"],
  passes: ["scribble"],
  define: { scribble: { match: "s_waitcnt", scratch: { t: "sgpr" }, after: "s_mov_b32 $t, 0x7fc0dead" } },
};

function failed(text: string): string {
  Deno.exitCode = 1;
  return `FAILED: ${text}`;
}

function run(problem: Problem, object: Uint8Array, stepping: Stepping, findHazards: boolean = false): Run {
  const executed = new Map<number, Instruction>();
  return {
    ...solve(problem, object, { stepping, findHazards, trace: (_, each) => executed.set(each.address, each) }),
    executed,
  };
}

function expectRight({ fault, wrong }: Marks): string {
  return fault ? failed(describeFault(fault)) : wrong > 0 ? failed(`${wrong} wrong`) : "right";
}

/** A fault would not do: it is the comparison of answers that must notice. */
function expectWrong({ fault, wrong }: Marks): string {
  return fault ? failed(describeFault(fault)) : wrong > 0 ? `${wrong} wrong` : failed("the damage went unseen");
}

/** Damages the first suitable one of `candidates`. */
function damaged(rewritten: Uint8Array, { mnemonic, word, bits }: Damage, candidates: Instruction[]): Uint8Array {
  const victim = candidates.find(({ opcode }) => mnemonic.test(opcode.name));
  const copy = rewritten.slice();
  if (victim === undefined) return copy;
  const address = victim.address + 4 * word;
  const section = readCodeObject(copy).codeSections.find((each) => {
    return address >= each.address && address < each.address + each.size;
  })!;
  new DataView(copy.buffer).setUint32(section.offset + address - section.address, victim.words[word] ^ bits, true);
  return copy;
}

function describeHazards({ hazards }: Marks): string {
  return [...Map.groupBy(hazards, ({ rule }) => rule)].map(([rule, all]) => `${all.length} ${rule}`).join(", ") ||
    "none";
}

/** Without a recipe the errata are mended, the result runs on A0, and it is a replacement that is damaged. */
async function judge(kernel: ProductionKernel, shipped: Uint8Array, recipe?: RecipeSpec): Promise<Cells> {
  const auto = await rewrite(shipped, { recipe }),
    trampoline = await rewrite(shipped, { recipe, placement: "trampoline" });
  if (!auto.bytes || !trampoline.bytes) return [failed("it cannot be rewritten")];
  const problem = kernel.build(), stepping = recipe ? "b0" : "a0";
  const runs = [
    run(problem, shipped, "b0", true),
    ...[auto.bytes, trampoline.bytes].map((bytes) => run(problem, bytes, stepping)),
  ];
  const [before, after] = runs, worst = Math.max(...runs.map((each) => each.worst));
  const original = new Set([...before.executed.values()].map(({ words }) => words.join()));
  const candidates = [...after.executed.values()].filter(({ words }) => recipe || !original.has(words.join()));
  return [
    before.answers,
    `${auto.sites.filter(({ address }) => before.executed.has(address)).length} of ${auto.sites.length}`,
    ...runs.map(expectRight),
    expectWrong(solve(problem, damaged(auto.bytes, kernel.damage, candidates), { stepping, findHazards: false })),
    worst === 0 ? "none" : worst.toFixed(2),
    describeHazards(before),
  ];
}

/** Sets the exit status to 1 if anything fails. */
async function judgeAll(
  kernels: readonly ProductionKernel[],
  files: readonly string[],
  recipe?: RecipeSpec,
): Promise<void> {
  const rows: Cells[] = [];
  for (const kernel of kernels) {
    const path = files.find((each) => `/${each}`.endsWith(`/${kernel.file}`));
    const cells = path ? await judge(kernel, Deno.readFileSync(path), recipe) : [failed("the folder does not have it")];
    rows.push([`\`${kernel.file}\``, kernel.shape, ...cells]);
  }
  const heads = [
    "Object",
    "Shape",
    "Answers",
    "Sites run",
    "Shipped",
    "`auto`",
    "`trampoline`",
    "Damaged",
    "Error",
    "Hazards",
  ];
  printTable("Answers", heads, rows);
}

export function answers({ files }: Bench): Promise<void> {
  return judgeAll(PRODUCTION_KERNELS, files);
}

export function cdnaAnswers({ files }: Bench): Promise<void> {
  return judgeAll(CDNA_KERNELS, files, SCRIBBLE);
}
