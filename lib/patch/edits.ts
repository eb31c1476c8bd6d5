/**
 * Turns a revision into a pass's edits.
 *
 * @module
 */

import type { Instruction } from "../analysis/instruction.ts";
import { printInstruction } from "../isa/print.ts";
import { Role } from "../isa/roles.ts";
import { Trait } from "../isa/types.ts";
import { clauseLength } from "../passes/hints.ts";
import type { Code, Edit } from "../passes/pass.ts";
import { isBranch } from "../rewrite/labels.ts";
import { NOT_KEPT } from "./groups.ts";
import { NEW } from "./lineage.ts";
import { NamedRegisters } from "./registers.ts";
import { type Revision, runsOn, siteOf } from "./revision.ts";

export interface FunctionEdits {
  readonly edits: readonly Edit<Instruction>[];
  /** All that their code names, as under a pass's `changes`. */
  readonly registers: readonly string[];
}

/** By the index of a function. */
export function editsOf(revision: Revision): Map<number, FunctionEdits> {
  const { source, edited, banks, starts, kept, changedSites } = revision;
  const { program } = source;
  const byFunction = Map.groupBy(changedSites, (site) => source.functionOf(site));
  return new Map(Array.from(byFunction, ([code, sites]) => {
    const [before, added] = [new NamedRegisters(program), new NamedRegisters(program)];
    for (const block of program.graph.functions[code].blocks) {
      const first = source.siteAt(program.addressOf(program.blockStarts[block]));
      const end = first + program.blockStarts[block + 1] - program.blockStarts[block];
      for (let site = first; site < end; site++) before.add(source.operations[site], banks.old.modes[site]);
    }
    const edits = sites.map((site) => {
      const own = new NamedRegisters(program);
      for (let line = starts[site]; line < starts[site + 1]; line++) {
        if (line === kept[site]) continue;
        for (const registers of [own, added]) registers.add(edited.operations[line], banks.now.modes[line]);
      }
      return { ...editAt(revision, site), allocates: own.beyond(before) };
    });
    return [code, { edits, registers: added.names() }];
  }));
}

/**
 * A clause may cover no new code. The engine drops one of the object's that would, but takes one that has moved for new.
 * A new one stays if it covers only untouched memory instructions with one opcode, since a clause may not mix kinds.
 */
export function isDroppedClause(revision: Revision, line: number): boolean {
  const { source, edited: { operations }, lineage, kept } = revision;
  if (operations[line]?.role !== Role.Clause) return false;
  const site = siteOf(revision, line);
  if (kept[site] === line) return false;
  if (lineage.origins[line] !== NEW && source.operations[lineage.origins[line]].key === operations[line].key) {
    return true;
  }
  const next = kept[site] === line + 1 ? site : site + 1;
  const covered = Array.from({ length: clauseLength(operations[line].words[0]) }, (_, n) => line + 1 + n);
  if (covered.some((each, n) => kept[next + n] !== each)) return true;
  const { isa, table } = source.program;
  const ids = covered.map((each) => table.ids[operations[each].encoding]);
  return !(isa.traits[ids[0]] & (Trait.Smem | Trait.Vmem | Trait.Lds)) || ids.some((id) => id !== ids[0]);
}

function editAt(revision: Revision, site: number): Edit<Instruction> {
  const { source, edited, lineage, starts, kept } = revision;
  const { isa, target: { emit } } = source.program;
  const [first, end] = [starts[site], starts[site + 1]];
  const targets: Record<string, Instruction> = {};
  const local = new Set<number>();
  const branch = (words: Uint32Array, target: number): string => {
    const label = `line_${target}`;
    if (target > first && target < end) local.add(target);
    else targets[label] = source.instruction(siteOf(revision, target));
    return printInstruction(isa, words, 0, { label });
  };
  const lines: Code[] = [];
  for (let line = first; line < end; line++) {
    const { flow, words } = edited.operations[line];
    if (line === kept[site]) lines.push([]);
    else if (isBranch(flow)) lines.push(branch(words, edited.targets[line]));
    else lines.push(isDroppedClause(revision, line) ? emit.nop : lineage.wordsOf(line));
  }
  for (const line of local) lines[line - first] = [`line_${line}:`, lines[line - first]];
  const instruction = source.instruction(site);
  if (runsOn(revision, site) && source.address(site + 1) !== instruction.address + instruction.words().byteLength) {
    lines.push(branch(Uint32Array.of(emit.branch(0, 0)), end));
  }

  const edit = { kind: "edit", site: instruction, ...Object.keys(targets).length > 0 && { targets } } as const;
  if (kept[site] === NOT_KEPT) return { ...edit, replace: lines };
  const own = kept[site] - first;
  return { ...edit, before: lines.slice(0, own + 1), after: lines.slice(own + 1) };
}
