/**
 * Finds a pass's sites, function by function.
 *
 * @module
 */

import type { CodeFunction } from "../analysis/graph.ts";
import { Instruction } from "../analysis/instruction.ts";
import type { Program } from "../analysis/program.ts";
import type { Isa } from "../isa/types.ts";
import type { Pass } from "../passes/pass.ts";
import { cached } from "../support/cached.ts";

const Answer = { NotAsked: 0, No: 1, Yes: 2 } as const;
/** For so few opcodes the runtime's own search beats a loop, above all before that loop has been compiled. */
const FEW_OPCODES = 4;

const answersByIsa = cached((_pass: Pass) => cached(({ opcodeCount }: Isa) => new Uint8Array(opcodeCount)));

/** Each function that the pass should see, with its sites. */
export function* sitesByFunction(program: Program, pass: Pass): Generator<[CodeFunction, Instruction[]]> {
  const { isa, graph } = program;
  if (pass.matches === undefined) {
    for (const code of graph.functions) yield [code, []];
    return;
  }
  const answers = answersByIsa(pass)(isa);
  const wanted = program.opcodes.filter((id) =>
    (answers[id] ||= pass.matches!(isa.opcode(id)) ? Answer.Yes : Answer.No) === Answer.Yes
  );
  if (wanted.length === 0) return;
  const indexes = wanted.length <= FEW_OPCODES ? search(program, wanted, pass) : sweep(program, answers, pass);
  for (const [owner, places] of groupByFunction(program, indexes)) {
    const sites: Instruction[] = [];
    for (let n = 0; n < places.length; n += 2) sites.push(new Instruction(program, places[n], places[n + 1]));
    yield [graph.functions[owner], sites];
  }
}

function search({ ids, at, space: { words } }: Program, wanted: readonly number[], pass: Pass): ArrayLike<number> {
  const indexes: number[] = [];
  for (const id of wanted) {
    for (let index = ids.indexOf(id); index >= 0; index = ids.indexOf(id, index + 1)) {
      if (pass.mayApply?.(words, at[index]) !== false) indexes.push(index);
    }
  }
  return wanted.length === 1 ? indexes : new Uint32Array(indexes).sort();
}

function sweep({ ids, at, space: { words } }: Program, answers: Uint8Array, pass: Pass): ArrayLike<number> {
  const indexes: number[] = [];
  for (let index = 0; index < ids.length; index++) {
    if (answers[ids[index]] === Answer.Yes && pass.mayApply?.(words, at[index]) !== false) indexes.push(index);
  }
  return indexes;
}

/** By function, each site's index and block in turn. */
function groupByFunction({ blockStarts, graph }: Program, indexes: ArrayLike<number>): Map<number, number[]> {
  const groups = new Map<number, number[]>();
  let places: number[] = [];
  for (let n = 0, block = -1; n < indexes.length; n++) {
    if (blockStarts[block + 1] <= indexes[n]) {
      while (blockStarts[block + 1] <= indexes[n]) block++;
      groups.set(graph.functionOf[block], places = groups.get(graph.functionOf[block]) ?? []);
    }
    places.push(indexes[n], block);
  }
  return groups;
}
