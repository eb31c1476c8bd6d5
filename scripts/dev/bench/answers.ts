/**
 * The part of the benchmark that runs AITER's kernels, before and after rewriting, against plain arithmetic.
 *
 * @module
 */

import { basename } from "node:path";
import { describeFault } from "../../../lib/emulate/fault.ts";
import type { Instruction } from "../../../lib/emulate/instruction.ts";
import type { Stepping } from "../../../lib/emulate/wave.ts";
import { readCodeObject } from "../../../lib/object/read.ts";
import { rewrite } from "../../../mod.ts";
import { PRODUCTION_KERNELS } from "./answers/kernels.ts";
import type { Damage, Problem, ProductionKernel } from "./answers/problem.ts";
import { type Marks, solve } from "./answers/solve.ts";
import { type Bench, printTable } from "./measure.ts";

interface Run extends Marks {
  /** By address, in the order in which they first ran. */
  readonly executed: ReadonlyMap<number, Instruction>;
}

const HEADS = ["Object", "Shape", "Answers", "Sites run", "B0", "A0, `auto`", "A0, `trampoline`", "Damaged", "Error"];

function failed(text: string): string {
  Deno.exitCode = 1;
  return `FAILED: ${text}`;
}

function run(problem: Problem, object: Uint8Array, stepping: Stepping): Run {
  const executed = new Map<number, Instruction>();
  return { ...solve(problem, object, { stepping, trace: (_, each) => executed.set(each.address, each) }), executed };
}

function expectRight({ fault, wrong }: Marks): string {
  return fault ? failed(describeFault(fault)) : wrong > 0 ? failed(`${wrong} wrong`) : "right";
}

/** A fault would not do: it is the comparison of answers that must notice. */
function expectWrong({ fault, wrong }: Marks): string {
  return fault ? failed(describeFault(fault)) : wrong > 0 ? `${wrong} wrong` : failed("the damage went unseen");
}

/** Damages the first suitable instruction that ran after rewriting, and that the shipped object does not run. */
function damaged(rewritten: Uint8Array, { mnemonic, word, bits }: Damage, before: Run, after: Run): Uint8Array {
  const shipped = new Set([...before.executed.values()].map(({ words }) => words.join()));
  const victim = [...after.executed.values()].find(({ opcode, words }) => {
    return mnemonic.test(opcode.name) && !shipped.has(words.join());
  });
  const copy = rewritten.slice();
  if (victim === undefined) return copy;
  const address = victim.address + 4 * word;
  const section = readCodeObject(copy).codeSections.find((each) => {
    return address >= each.address && address < each.address + each.size;
  })!;
  new DataView(copy.buffer).setUint32(section.offset + address - section.address, victim.words[word] ^ bits, true);
  return copy;
}

async function judge(kernel: ProductionKernel, shipped: Uint8Array): Promise<(string | number)[]> {
  const auto = await rewrite(shipped), trampoline = await rewrite(shipped, { placement: "trampoline" });
  if (!auto.bytes || !trampoline.bytes) return [failed("it cannot be rewritten")];
  const problem = kernel.build();
  const runs = [run(problem, shipped, "b0"), run(problem, auto.bytes, "a0"), run(problem, trampoline.bytes, "a0")];
  const [before, after] = runs, worst = Math.max(...runs.map((each) => each.worst));
  return [
    before.answers,
    `${auto.sites.filter(({ address }) => before.executed.has(address)).length} of ${auto.sites.length}`,
    ...runs.map(expectRight),
    expectWrong(solve(problem, damaged(auto.bytes, kernel.damage, before, after), { stepping: "a0" })),
    worst === 0 ? "none" : worst.toFixed(2),
  ];
}

/** Sets the exit status to 1 if anything fails. */
export async function answers({ files }: Bench): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const kernel of PRODUCTION_KERNELS) {
    const path = files.find((each) => basename(each) === kernel.file);
    const cells = path ? await judge(kernel, Deno.readFileSync(path)) : [failed("the folder does not have it")];
    rows.push([`\`${kernel.file}\``, kernel.shape, ...cells]);
  }
  printTable("Answers", HEADS, rows);
}
