/**
 * What becomes of a register's value: a forward search for the first instruction on each path that settles it. The
 * engine proves a register dead by a backward fixed point, which names no instruction; this names them.
 *
 * @module
 */

import { agprBase } from "../analysis/agprs.ts";
import { BlockFlag, NO_BLOCK } from "../analysis/graph.ts";
import { mayBeIndexed, modesOn } from "../analysis/vector_modes.ts";
import { BANK_SIZE } from "../isa/registers.ts";
import { Flow, Trait } from "../isa/types.ts";
import type { Provenance } from "../object/provenance.ts";
import type { CodeView } from "./code_view.ts";
import { originAt } from "./origins.ts";
import { FIRST_VGPR, namesOf, registerNames, registerUses } from "./registers.ts";

/** Where some paths end, for some of the registers. */
export interface PathEnd {
  /** `leaves`: a call, a return or a trap, beyond which the search cannot see. */
  readonly kind: "read" | "leaves" | "overwritten" | "ends";
  readonly registers: string;
  /** In the source. */
  readonly address: number;
  readonly instruction: string;
  /** Set if a pass added the instruction. */
  readonly pass?: string;
}

const KINDS: readonly PathEnd["kind"][] = ["read", "leaves", "overwritten", "ends"];

/**
 * The ends of all paths from just after the instruction at `address`, reads first. With `provenance`, `view` is the
 * rewritten object; its routes are passed over, since each sets any register that it reads.
 */
export function fateOf(
  view: CodeView,
  registers: readonly number[],
  address: number,
  provenance?: Provenance,
): PathEnd[] {
  const { program } = view;
  const { graph, blockStarts, isa } = program;
  const ends = new Map<string, { kind: PathEnd["kind"]; index: number; registers: number[] }>();
  const note = (kind: PathEnd["kind"], index: number, settled: readonly number[]): void => {
    const key = `${kind} ${index}`;
    if (settled.length > 0) ends.set(key, { kind, index, registers: [...ends.get(key)?.registers ?? [], ...settled] });
  };
  const searched = new Map<number, Set<number>>();
  const start = view.indexAt(address);
  const pending = start < 0 ? [] : [{ block: program.blockOf(start), from: start + 1, open: registers }];

  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    const { block, from } = next;
    const last = blockStarts[block + 1] - 1;
    const base = agprBase(program, block);
    let { open } = next;
    for (let index = from; index <= last && open.length > 0; index++) {
      if (provenance !== undefined && originAt(provenance, program.addressOf(index)).kind === "route") continue;
      const { reads, kills } = registerUses(program.table, program.encodings[index], view.bankModeOf(index));
      const isAmong = (register: number, used: readonly number[]): boolean =>
        namesOf(register, base < BANK_SIZE ? base : undefined).some((name) => used.includes(name));
      const lowestIndexed = isa.traits[program.ids[index]] & Trait.IndexedVgpr
        ? FIRST_VGPR
        : Math.min(...mayBeIndexed(program, index) ? reads.filter((register) => register >= FIRST_VGPR) : []);
      const read = open.filter((register) => isAmong(register, reads) || register >= lowestIndexed);
      const isCertain = modesOn(program, index) === 0;
      const overwritten = open.filter((register) => isCertain && isAmong(register, kills) && !read.includes(register));
      note("read", index, read);
      note("overwritten", index, overwritten);
      open = open.filter((register) => !read.includes(register) && !overwritten.includes(register));
    }
    if (graph.flags[block] & BlockFlag.Open) {
      note("leaves", last, open);
      continue;
    }
    if (isa.flow[program.ids[last]] === Flow.End) note("ends", last, open);
    for (const successor of [graph.next[block], graph.taken[block]]) {
      const seen = searched.get(successor) ?? new Set();
      const fresh = open.filter((register) => !seen.has(register));
      if (successor === NO_BLOCK || fresh.length === 0) continue;
      searched.set(successor, new Set([...seen, ...fresh]));
      pending.push({ block: successor, from: blockStarts[successor], open: fresh });
    }
  }

  return [...ends.values()].map(({ kind, index, registers }): PathEnd => {
    const { address, text } = view.lineOf(index);
    const origin = provenance && originAt(provenance, address);
    return {
      kind,
      registers: registerNames(registers).join(", "),
      address: origin !== undefined && "source" in origin ? origin.source : address,
      instruction: text,
      pass: origin?.kind === "added" ? origin.pass : undefined,
    };
  }).sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind) || a.address - b.address);
}
