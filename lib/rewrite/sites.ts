/**
 * Finds a pass's sites, function by function.
 *
 * @module
 */

import type { CodeFunction } from "../analysis/graph.ts";
import { Instruction } from "../analysis/instruction.ts";
import type { Program } from "../analysis/program.ts";
import { cached } from "../cached.ts";
import type { Pass } from "../passes/pass.ts";

/** The opcodes that occur, so that a pass is asked about those alone, and is skipped if it wants none. */
const presentOpcodes = cached(({ ids, isa }: Program): number[] => {
  const isPresent = new Uint8Array(isa.opcodeCount);
  for (let index = 0; index < ids.length; index++) isPresent[ids[index]] = 1;
  const present: number[] = [];
  for (let id = isPresent.indexOf(1); id >= 0; id = isPresent.indexOf(1, id + 1)) present.push(id);
  return present;
});

const Answer = { NotAsked: 0, No: 1, Yes: 2 } as const;

const answersByIsa = cached((_pass: Pass) => cached(({ opcodeCount }: Program["isa"]) => new Uint8Array(opcodeCount)));

/** Each function that the pass should see, with its sites. */
export function* sitesByFunction(program: Program, pass: Pass): Generator<[CodeFunction, Instruction[]]> {
  const { isa, graph } = program;
  if (pass.matches === undefined) {
    for (const code of graph.functions) yield [code, []];
    return;
  }
  const answers = answersByIsa(pass)(isa);
  let wantsAny = false;
  for (const id of presentOpcodes(program)) {
    if (answers[id] === Answer.NotAsked) answers[id] = pass.matches(isa.opcode(id)) ? Answer.Yes : Answer.No;
    wantsAny ||= answers[id] === Answer.Yes;
  }
  if (!wantsAny) return;
  for (const code of graph.functions) {
    const sites = sitesIn(program, code, answers, pass);
    if (sites.length > 0) yield [code, sites];
  }
}

function sitesIn(program: Program, { blocks }: CodeFunction, answers: Uint8Array, pass: Pass): Instruction[] {
  const { ids, at, blockStarts, space: { words } } = program;
  const sites: Instruction[] = [];
  for (const block of blocks) {
    for (let index = blockStarts[block], end = blockStarts[block + 1]; index < end; index++) {
      if (answers[ids[index]] !== Answer.Yes || pass.mayApply?.(words, at[index]) === false) continue;
      sites.push(new Instruction(program, index, block));
    }
  }
  return sites;
}
