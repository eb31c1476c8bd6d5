/**
 * Finds a pass's sites, function by function. Each distinct encoding is judged once, and one sweep of a program serves
 * all the built-in passes.
 *
 * @module
 */

import type { CodeFunction } from "../analysis/graph.ts";
import { Instruction } from "../analysis/instruction.ts";
import type { Program } from "../analysis/program.ts";
import type { EncodingTable } from "../isa/encodings.ts";
import type { Isa } from "../isa/types.ts";
import { passesFor } from "../passes/list.ts";
import type { Pass } from "../passes/pass.ts";
import { cached } from "../support/cached.ts";

type Selector = Pick<Pass, "matches" | "mayApply">;

const Answer = { NotAsked: 0, No: 1, Yes: 2 } as const;

const answersByOpcode = cached((_pass: Selector) => cached(({ opcodeCount }: Isa) => new Uint8Array(opcodeCount)));

function matchesOpcode(pass: Selector, isa: Isa): (id: number) => boolean {
  const answers = answersByOpcode(pass)(isa);
  return (id) => (answers[id] ||= pass.matches?.(isa.opcode(id)) ? Answer.Yes : Answer.No) === Answer.Yes;
}

/** Picks the instructions that any of some passes wants. */
class Filter {
  readonly #tests: readonly { readonly pass: Selector; readonly matches: (id: number) => boolean }[];
  /** By encoding. */
  #answers = new Uint8Array(0);

  constructor(passes: readonly Selector[], isa: Isa) {
    this.#tests = passes.map((pass) => ({ pass, matches: matchesOpcode(pass, isa) }));
  }

  mayFind({ opcodes }: Program): boolean {
    return this.#tests.some(({ matches }) => opcodes.some(matches));
  }

  /** The indexes that it wants, out of `candidates` or out of all. */
  select(program: Program, candidates?: readonly number[]): number[] {
    const { encodings, table } = program;
    if (this.#answers.length < table.count) {
      const old = this.#answers;
      (this.#answers = new Uint8Array(2 * table.count)).set(old);
    }
    const answers = this.#answers;
    const wants = (index: number): boolean => (answers[encodings[index]] ||= this.#ask(program, index)) === Answer.Yes;
    if (candidates !== undefined) return candidates.filter(wants);
    const indexes: number[] = [];
    for (let index = 0; index < encodings.length; index++) {
      if (answers[encodings[index]] !== Answer.No && wants(index)) indexes.push(index);
    }
    return indexes;
  }

  #ask({ isa, ids, at, space }: Program, index: number): number {
    for (const { pass, matches } of this.#tests) {
      if (!matches(ids[index])) continue;
      const words = pass.mayApply && isa.opcode(ids[index]).template.map((_, n) => space.words[at[index] + n]);
      if (words === undefined || pass.mayApply!(words)) return Answer.Yes;
    }
    return Answer.No;
  }
}

const filterOfPass = cached((pass: Selector) => cached(({ isa }: EncodingTable) => new Filter([pass], isa)));
const filterOfAll = cached((passes: readonly Selector[]) =>
  cached(({ isa }: EncodingTable) => new Filter(passes, isa))
);
const builtInSites = cached((program: Program) =>
  filterOfAll(passesFor(program.target))(program.table).select(program)
);

/** A pass's sites in address order. */
export function sitesOf(program: Program, pass: Selector): Instruction[] {
  const filter = filterOfPass(pass)(program.table);
  if (!filter.mayFind(program)) return [];
  const isBuiltIn = passesFor(program.target).some((builtIn) => builtIn === pass);
  let block = 0;
  return filter.select(program, isBuiltIn ? builtInSites(program) : undefined).map((index) => {
    while (program.blockStarts[block + 1] <= index) block++;
    return new Instruction(program, index, block);
  });
}

/** Each function that the pass should see, with its sites. */
export function sitesByFunction(program: Program, pass: Selector): Iterable<[CodeFunction, Instruction[]]> {
  if (pass.matches === undefined) return program.graph.functions.map((code) => [code, []]);
  return Map.groupBy(sitesOf(program, pass), ({ block }) => program.functionOf(block));
}
