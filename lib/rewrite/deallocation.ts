/**
 * Finds edits that would use VGPRs after the wave has given them up. What the source does so by itself is left alone.
 *
 * @module
 */

import { BlockFlag, NO_BLOCK } from "../analysis/graph.ts";
import { Instruction } from "../analysis/instruction.ts";
import type { Program } from "../analysis/program.ts";
import { Role } from "../isa/roles.ts";
import { refuseAs } from "../passes/pass.ts";
import { hex } from "../support/text.ts";
import type { Objection } from "./outcomes.ts";

export function usesOfReleasedVgprs(program: Program): Objection[] {
  const releases = releasesIn(program);
  if (releases.length === 0) return [];
  const objections: Objection[] = [];
  const blamed = new Set<Instruction>();
  for (const [use, release] of usesAfter(program, releases.filter(({ isAdded }) => isAdded))) {
    if (blamed.has(release)) continue;
    blamed.add(release);
    objections.push(refuseAs(
      release,
      "unsupported-edit",
      `the new code gives up the wave's VGPRs, and ${use.name} at ${hex(use.address)} then uses one`,
      "Give them up only after their last use.",
    ));
  }
  const { source } = program;
  const inherited = program.graph === source.graph
    ? undefined
    : new Set(Array.from(usesAfter(source, releasesIn(source)), ([{ address }]) => address));
  for (const [use, release] of usesAfter(program, releases.filter(({ isAdded }) => !isAdded))) {
    if (!use.isAdded && inherited?.has(use.address) === false && !blamed.has(release)) {
      blamed.add(release);
      const reason = `it gives up the wave's VGPRs, and a change of flow then leads to ${use.name} at ${
        hex(use.address)
      }`;
      objections.push(refuseAs(release, "unsupported-edit", reason, "Remove this instruction too."));
    }
    if (!use.isAdded) continue;
    objections.push(refuseAs(
      use,
      "unsupported-edit",
      `the new code uses a VGPR, and the wave has given up all that it had at ${hex(release.address)}`,
      `Put the code before that ${release.name}, or keep the pass from this instruction.`,
    ));
  }
  return objections;
}

/** Looks at no instruction of a program that sends no message. */
function releasesIn(program: Program): Instruction[] {
  const { isa, ids, opcodes, target } = program;
  const releases: Instruction[] = [];
  for (const id of opcodes) {
    if (isa.roles[id] !== Role.SendMessage) continue;
    for (let index = ids.indexOf(id); index >= 0; index = ids.indexOf(id, index + 1)) {
      if (target.releasesVgprs(Role.SendMessage, program.wordOf(index))) releases.push(new Instruction(program, index));
    }
  }
  return releases;
}

/** Each instruction that names a VGPR and can run after one of `releases`, with such a release. */
function* usesAfter(program: Program, releases: readonly Instruction[]): Generator<[Instruction, Instruction]> {
  const { encodings, table: { vectorStarts } } = program;
  const seen = new Set<number>();
  for (const release of releases) {
    const pending = [release];
    for (const instruction of pending) {
      const encoding = encodings[instruction.index];
      if (vectorStarts[encoding] < vectorStarts[encoding + 1]) yield [instruction, release];
      for (const next of [...instruction.successors, ...transfersFrom(instruction)]) {
        if (!seen.has(next.index)) pending.push(next);
        seen.add(next.index);
      }
    }
  }
}

/** Where a call or a return may lead. An unknown jump may enter any function, or go back to any caller. */
function transfersFrom({ program, block, next }: Instruction): Instruction[] {
  const { graph, blockStarts } = program;
  const { flags } = graph;
  if (next !== undefined || !(flags[block] & (BlockFlag.Calls | BlockFlag.Returns))) return [];
  const callee = graph.callees.get(block);
  const targets = callee === undefined ? [] : [callee];
  for (let other = 0; callee === undefined && other < graph.blockCount; other++) {
    if (flags[other] & BlockFlag.CallableEntry) targets.push(other);
    if (flags[block] & BlockFlag.Returns && flags[other] & BlockFlag.Calls) targets.push(graph.next[other]);
  }
  return targets.filter((to) => to !== NO_BLOCK).map((to) => new Instruction(program, blockStarts[to], to));
}
