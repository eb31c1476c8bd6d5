/**
 * Which calls may go to which entries.
 *
 * @module
 */

import { Flow, Trait } from "../isa/types.ts";
import { BlockFlag, type CodeFunction, NO_BLOCK } from "./graph.ts";
import { Instruction } from "./instruction.ts";
import { pcResult } from "./pc_flow.ts";
import type { Program } from "./program.ts";
import type { Reference } from "./references.ts";

/** As a callee: any function whose address is taken. */
export const ANY_CALLEE = -2;

/** Calls, returns and entries are named by their blocks. */
export class Calls {
  /** Those that end in a call. */
  readonly calls: number[] = [];
  /** Those that end in a jump or call whose target is not known. */
  readonly unresolved: number[] = [];
  readonly #program: Program;
  /** For each call, and each jump that may be a tail call. */
  readonly #callees = new Map<number, number>();
  readonly #callers: ReadonlyMap<number, readonly number[]>;
  readonly #addressTaken = new Set<number>();

  /** `spilledTargets` gives what a jump's target may be when it has been through the stack; -1 stands for anything. */
  constructor(program: Program, references: readonly Reference[], spilledTargets: (block: number) => number[]) {
    this.#program = program;
    const { graph, space, object, isa, ids, at, blockStarts } = program;
    const blockAt = (address: number): number => graph.blockStartingAt(space.wordAt(address));
    const isSpill = (word: number): boolean => (isa.traits[ids[program.indexOfOrigin(word)]] & Trait.Private) !== 0;
    const exact = new Map<number, number>();
    for (const { source, uses } of references) {
      for (const { kind, word, delta, isExact } of uses) {
        const isTransfer = kind === "call" || kind === "jump";
        if (!isTransfer && (kind !== "escape" || isSpill(word))) continue;
        const entry = blockAt(pcResult(program, source) + delta);
        if (isTransfer && isExact) exact.set(word, entry);
        else this.#addressTaken.add(entry);
      }
    }
    for (const { target } of object.relocations) this.#addressTaken.add(blockAt(target ?? -1));

    const last = (block: number): Instruction => new Instruction(program, blockStarts[block + 1] - 1, block);
    const transfers: number[] = [];
    for (let block = 0; block < graph.blockCount; block++) {
      if (graph.flags[block] & (BlockFlag.Calls | BlockFlag.Returns)) transfers.push(block);
      if (graph.flags[block] & BlockFlag.Calls) this.calls.push(block);
    }
    const links = new Set(this.calls.map((block) => last(block).scalar("sdst")));
    transfers.forEach((block) => {
      const flags = graph.flags[block];
      const index = blockStarts[block + 1] - 1;
      const jumps = flags & BlockFlag.Returns && isa.flow[ids[index]] === Flow.IndirectJump;
      if (!jumps && !(flags & BlockFlag.Calls)) return;
      const known = graph.callees.get(block) ?? exact.get(at[index]) ?? NO_BLOCK;
      if (known === NO_BLOCK && isa.flow[ids[index]] !== Flow.Call) this.unresolved.push(block);
      if (known === NO_BLOCK && jumps && links.has(last(block).scalar("src0"))) return;
      const entries = known !== NO_BLOCK || isa.flow[ids[index]] === Flow.Call
        ? [known]
        : spilledTargets(block).map(blockAt);
      const isOne = entries.length === 1 && entries[0] !== NO_BLOCK;
      this.#callees.set(block, isOne ? entries[0] : ANY_CALLEE);
      if (!isOne) { for (const entry of entries) this.#addressTaken.add(entry); }
    });
    this.#addressTaken.delete(NO_BLOCK);
    this.#callers = Map.groupBy(this.#callees.keys(), (block) => this.#callees.get(block)!);
  }

  /** An entry, or `ANY_CALLEE`. Undefined unless the block ends in a call or a tail call. */
  calleeOf(block: number): number | undefined {
    return this.#callees.get(block);
  }

  entriesOf(callee: number): Iterable<number> {
    return callee === ANY_CALLEE ? this.#addressTaken : [callee];
  }

  /** The callees that an entry is, or may be. */
  calleesAt(entry: number): number[] {
    return this.#addressTaken.has(entry) ? [entry, ANY_CALLEE] : [entry];
  }

  /** Its calls and tail calls. */
  callersOf(callee: number): readonly number[] {
    return this.#callers.get(callee) ?? [];
  }

  /** The returns and tail calls of a callee. */
  exitsOf(callee: number): number[] {
    const program = this.#program;
    const functions = new Set(Array.from(this.entriesOf(callee), (entry) => program.functionOf(entry)));
    return [...functions].flatMap(({ blocks }) =>
      blocks.filter((block) => program.graph.flags[block] & BlockFlag.Returns)
    );
  }

  /** The callees that a function may return from. */
  calleesIn({ blocks }: CodeFunction): number[] {
    const { flags } = this.#program.graph;
    return blocks.filter((block) => flags[block] & BlockFlag.CallableEntry).flatMap((entry) => this.calleesAt(entry));
  }
}
