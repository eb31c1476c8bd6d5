/**
 * Searches back from each unresolved jump and call for what made its target. An address that was only copied since a
 * call, a get-pc sequence or the loader made it will follow its code wherever that moves. One that went through
 * arithmetic may lead to any instruction.
 *
 * The search passes through registers, lanes, the stack frame, arguments and results. At a load it goes on from each
 * store of the function whose address has the same origin, which is how unoptimised code keeps its variables.
 *
 * A VGPR may hold a leftover on a path that no thread takes. So arithmetic behind a VGPR counts only if it starts from
 * something that can be an address: one that code made, or a pair of words from memory.
 *
 * @module
 */

import { entryOf } from "../cached.ts";
import { ALL_LANES, isScalarPlace, isStackPlace, lanesBefore, type MemoryAccess } from "../isa/data_flow.ts";
import { EXEC_LO } from "../isa/registers.ts";
import { Flow, Trait } from "../isa/types.ts";
import { ANY_CALLEE, type Calls } from "./calls.ts";
import { BlockFlag, type CodeFunction } from "./graph.ts";
import { Instruction } from "./instruction.ts";
import type { Program } from "./program.ts";
import { isCall } from "./reach.ts";
import { blockMayTouch, flowAt, flowThrough, type Frame, type Held, type Step, Worklist } from "./value_search.ts";

export interface JumpTargets {
  /** If a target is computed: the word of an instruction that has a part in that. */
  readonly computedAt: number | undefined;
  /** Whether some target is loaded from memory. */
  readonly areLoaded: boolean;
  /** Whether some target may be made from a word of memory that is no known word of the stack frame. */
  readonly useMemory: boolean;
}

/** `formed` has the additions that make an address from the PC, and are corrected when its code moves. */
export function traceJumpTargets(program: Program, calls: Calls, formed: ReadonlyMap<number, number>): JumpTargets {
  const { isa, ids, at, blockStarts } = program;
  const search = new OriginSearch(program, calls);
  const variables = new Variables(program);
  for (const block of calls.unresolved) {
    const index = blockStarts[block + 1] - 1;
    search.from(index, new Instruction(program, index, block).operand("src0"));
  }
  let areLoaded = false;
  let useMemory = false;
  for (const { kind, index, place, frame, value } of search.origins()) {
    const isAddress = kind === "other" &&
      (isCall(isa.flow[ids[index]]) || isa.name(ids[index]) === "s_get_pc_i64" || formed.has(at[index]));
    const loaded = kind === "loaded" ? flowAt(program, index).access?.loaded ?? [] : [];
    useMemory ||= kind === "loaded";
    const isWide = loaded.indexOf(place) % 2 === 0 && loaded.length > 1;
    if (value === "computed" ? isAddress || isWide : value === "scalar" && kind === "other" && !isAddress) {
      return { computedAt: at[index], areLoaded, useMemory };
    }
    if (kind === "other" && !isAddress) {
      for (const { from, to } of flowAt(program, index).moves) {
        if (to === place) search.from(index, from, frame, "computed");
      }
    } else if (value !== "computed" && (kind === "loaded" || isStackPlace(place))) {
      areLoaded = true;
      if (kind === "entry") continue;
      for (const store of variables.storesRead(index, place)) search.from(store.index, store.place, frame);
    }
  }
  return { computedAt: undefined, areLoaded, useMemory };
}

/** The addresses that the jump or call at the end of a block may get from its own function; -1 for any other. */
export function localTargets(program: Program, block: number, formed: ReadonlyMap<number, number>): number[] {
  const index = program.blockStarts[block + 1] - 1;
  const search = new OriginSearch(program);
  search.from(index, new Instruction(program, index, block).operand("src0"));
  const addressFrom = ({ kind, index }: Origin): number => kind === "other" && formed.get(program.at[index]) || -1;
  return [...new Set(Array.from(search.origins(), addressFrom))];
}

/** How a value reaches the jump: through SGPRs and single lanes alone, as each thread's own, or through arithmetic. */
type Way = "scalar" | "vector" | "computed";

interface Origin {
  /** `entry`: the value was there when the function at `index` began. */
  readonly kind: "loaded" | "other" | "entry";
  readonly index: number;
  readonly place: number;
  readonly frame: Frame<Way> | undefined;
  readonly value: Way;
}

class OriginSearch {
  readonly #work = new Worklist<Way>();

  /** Without `calls` it stays in one function, and takes calls to change nothing. */
  constructor(readonly program: Program, readonly calls?: Calls) {}

  /** Asks about a place just before an instruction. That may be done while `origins` runs. */
  from(index: number, place: number, frame?: Frame<Way>, value: Way = "scalar"): void {
    this.#work.add(frame, this.program.blockOf(index), index, { place, lanes: ALL_LANES, value });
  }

  *origins(): Generator<Origin> {
    for (let step; (step = this.#work.next()) !== undefined;) yield* this.#searchBlock(step);
  }

  *#searchBlock({ frame, block, index, place, lanes, value }: Step<Way>): Generator<Origin> {
    const { program } = this;
    const first = program.blockStarts[block];
    const isPerThread = !isScalarPlace(place) && lanes === ALL_LANES;
    if (isPerThread && value === "scalar") value = "vector";
    if (!blockMayTouch(program, block, place)) index = first;
    while (index-- > first) {
      const flow = flowThrough(program, index, place);
      const write = flow?.writes.find((write) => write.place === place);
      if (write === undefined) continue;
      if (write.source !== "moved") yield { kind: write.source, index, place, frame, value };
      for (const move of write.source === "moved" ? flow!.moves : []) {
        if (move.to !== place) continue;
        this.#work.add(frame, block, index, { place: move.from, lanes: lanesBefore(move, lanes), value });
      }
      if ((lanes &= ~write.kills) === 0) return;
    }
    const held = { place, lanes, value };
    const { graph } = program;
    for (let n = 0; n < graph.predecessorCount(block); n++) {
      const before = graph.predecessor(block, n);
      if (!isPerThread || !this.#repeatsForOtherLanes(before, block)) this.#enterFromEnd(frame, before, held);
    }
    if (!graph.isEntry(block)) return;
    yield { kind: "entry", index: first, place, frame, value };
    if (isStackPlace(place) || !(graph.flags[block] & BlockFlag.CallableEntry)) return;
    if (frame !== undefined) frame.leave(held);
    else for (const caller of this.calls?.callersOf(block) ?? []) this.#atEnd(undefined, caller, held);
  }

  /** Whether an edge closes a waterfall loop, which goes round only for the lanes that it has not run yet. */
  #repeatsForOtherLanes(from: number, to: number): boolean {
    const { program } = this;
    const last = new Instruction(program, program.blockStarts[from + 1] - 1, from);
    if (to > from || program.graph.taken[from] !== to || last.name !== "s_cbranch_execnz") return false;
    for (let before = last.previous; before !== undefined; before = before.previous) {
      const setsExec = flowThrough(program, before.index, EXEC_LO)?.writes.some(({ place }) => place === EXEC_LO);
      if (setsExec) return before.name === "s_xor_b32";
    }
    return false;
  }

  /** Goes back through the callee first, if the block ends in a call or a tail call. */
  #enterFromEnd(frame: Frame<Way> | undefined, block: number, held: Held<Way>): void {
    const { calls, program: { isa, ids, blockStarts } } = this;
    const callee = calls?.calleeOf(block);
    // No callee touches the caller's frame, or the lanes in which it keeps SGPRs.
    const isKept = callee === undefined || isStackPlace(held.place) || held.lanes !== ALL_LANES;
    const returnsHere = isa.flow[ids[blockStarts[block + 1] - 1]] !== Flow.IndirectJump;
    if (isKept || callee === ANY_CALLEE || !returnsHere) this.#atEnd(frame, block, held);
    if (isKept) return;
    this.#work.call(callee, held, (inner) => {
      for (const exit of calls!.exitsOf(callee)) this.#enterFromEnd(inner, exit, held);
    }).join((result) => this.#atEnd(frame, block, result));
  }

  #atEnd(frame: Frame<Way> | undefined, block: number, held: Held<Way>): void {
    this.#work.add(frame, block, this.program.blockStarts[block + 1], held);
  }
}

type Direction = "stored" | "loaded";

/** The register that an instruction stores or loads. */
interface Transfer {
  readonly index: number;
  readonly place: number;
}

/** Words of memory that one function stores and loads through the same address. */
export class Variables {
  readonly #transfers = {
    stored: new Map<CodeFunction, Map<string, Transfer[]>>(),
    loaded: new Map<CodeFunction, Map<string, Transfer[]>>(),
  };

  constructor(readonly program: Program) {}

  /** The stores that the load at `index` may read into `place`. */
  storesRead(index: number, place: number): readonly Transfer[] {
    return this.#partners(index, place, "loaded", "stored");
  }

  /** The loads that may read what the store at `index` takes from `place`. */
  loadsOf(index: number, place: number): readonly Transfer[] {
    return this.#partners(index, place, "stored", "loaded");
  }

  #partners(index: number, place: number, own: Direction, other: Direction): readonly Transfer[] {
    const { program } = this;
    const { access } = flowAt(program, index);
    if (access === undefined) return [];
    const code = program.functionOf(program.blockOf(index));
    const byName = entryOf(this.#transfers[other], code, () => this.#list(code, other));
    return byName.get(this.#name(index, access)(access[own].indexOf(place))) ?? [];
  }

  #list({ blocks }: CodeFunction, direction: Direction): Map<string, Transfer[]> {
    const { isa, ids, blockStarts } = this.program;
    const trait = direction === "stored" ? Trait.Stores : Trait.Loads;
    const transfers = new Map<string, Transfer[]>();
    for (const block of blocks) {
      for (let index = blockStarts[block]; index < blockStarts[block + 1]; index++) {
        const access = isa.traits[ids[index]] & trait ? flowAt(this.program, index).access : undefined;
        if (access === undefined) continue;
        const nameOf = this.#name(index, access);
        access[direction].forEach((place, word) => entryOf(transfers, nameOf(word), () => []).push({ index, place }));
      }
    }
    return transfers;
  }

  /** Names the words of an access by the instructions that made its address. */
  #name(index: number, { terms, offset = 0, isGlobal }: MemoryAccess): (word: number) => string {
    const search = new OriginSearch(this.program);
    for (const { place } of terms) search.from(index, place);
    const origins = new Set(Array.from(search.origins(), ({ index, place }) => `${index}:${place}`));
    const address = `${isGlobal} ${[...origins].sort()}`;
    return (word) => `${address} ${offset + 4 * word}`;
  }
}
