/**
 * Follows addresses of code forwards, from the calls, get-pcs and relocated tables that give them, to the loads and
 * stores that use them. An address that is read through, or stored with an offset added, means more than "this
 * instruction, wherever it is", so no correction can serve it.
 *
 * @module
 */

import { ALL_LANES, isScalarPlace, isStackPlace, lanesAfter, type MemoryAccess } from "../isa/data_flow.ts";
import { Flow, Trait } from "../isa/types.ts";
import { SHF_WRITE, viewOf } from "../object/elf.ts";
import { sectionAt, sectionBytes } from "../object/read.ts";
import { entryOf } from "../support/cached.ts";
import { ANY_CALLEE, type Calls } from "./calls.ts";
import { BlockFlag, NO_BLOCK } from "./graph.ts";
import { Instruction } from "./instruction.ts";
import { OriginSearch } from "./origins.ts";
import { pcResult } from "./pc_flow.ts";
import { PointerTables } from "./pointer_tables.ts";
import type { Program } from "./program.ts";
import type { Reference } from "./references.ts";
import { blockMayTouch, flowAt, flowThrough, type Frame, type Held, type Step, Worklist } from "./value_search.ts";
import { Variables } from "./variables.ts";

export interface AddressUses {
  /** The words of code sections that are read. */
  readonly readWords: readonly number[];
  /** The words of the loads and stores that are right only if all code stays where it is. */
  readonly anchors: readonly number[];
  /** Those of them whose address comes from a return address. */
  readonly linkAnchors: readonly number[];
  /** The word of a store of an address of code plus an offset, if there is one. */
  readonly offsetStoredAt: number | undefined;
  /** The word of a store of a return address outside the stack frame, or of a jump to code plus a constant. */
  readonly lostAt: number | undefined;
  /** The addresses of code that a function makes, and stores whole outside its stack frame. */
  readonly storedPointers: readonly number[];
}

interface Address {
  /**
   * A name stands for many addresses, which then share one search: `link` for every return address, `callee` for the
   * functions that get-pcs name, and `table` for those that relocations give.
   */
  readonly base: number | "link" | "callee" | "table";
  /** Whether the base changes when code moves. */
  readonly follows: boolean;
  /** The constants that were added to it, and how many. */
  readonly offset: number;
  readonly additions: number;
  /** False once something unknown has been added. */
  readonly isExact: boolean;
}

/** A loop that keeps adding to an address makes it unknown. */
const MAX_ADDITIONS = 4;
/** A search may cover the whole program, so beyond this many pointers to code, even those without a name share one. */
const MOST_POINTERS_APART = 64;

/** `formed` gives the address that each addition of a get-pc sequence makes. */
export function traceAddressUses(
  program: Program,
  calls: Calls,
  references: readonly Reference[],
  formed: ReadonlyMap<number, number>,
): AddressUses {
  return new UseSearch(program, calls, formed).run(references);
}

class UseSearch {
  readonly #work = new Worklist<Address>();
  readonly #addresses = new Map<string, Address>();
  readonly #tables: PointerTables;
  readonly #variables: Variables;
  /** By the word of a load, the address from a get-pc that is its base. */
  readonly #loadBases = new Map<number, number>();
  readonly #callees = new Set<number>();
  readonly #readWords = new Set<number>();
  readonly #anchors = new Set<number>();
  readonly #linkAnchors = new Set<number>();
  /** Many addresses share a search, so it takes another, back from the stores, to tell which were stored. */
  readonly #stored: OriginSearch;
  #offsetStoredAt: number | undefined;
  #lostAt: number | undefined;

  constructor(readonly program: Program, readonly calls: Calls, readonly formed: ReadonlyMap<number, number>) {
    this.#tables = new PointerTables(program);
    this.#variables = new Variables(program);
    this.#stored = new OriginSearch(program);
  }

  run(references: readonly Reference[]): AddressUses {
    const { program } = this;
    for (const block of this.calls.calls) this.#start(program.blockStarts[block + 1] - 1, this.#plain("link", true));
    for (const { source, uses } of references) {
      for (const { kind, word, delta, isExact } of uses) {
        if (kind === "load" && isExact) this.#loadBases.set(word, pcResult(program, source) + delta);
      }
    }
    const hasManyPointers = references.filter(({ kind }) => kind === "code").length > MOST_POINTERS_APART;
    for (const reference of references) {
      if (!this.#mayReachCode(reference)) continue;
      const { source, kind, uses, targets } = reference;
      const isNamed = (program.graph.flags[program.graph.blockStartingAt(targets[0] ?? -1)] & BlockFlag.Named) !== 0;
      const isCallee = kind === "code" && (isNamed || hasManyPointers || uses.some((use) => use.kind === "call"));
      if (isCallee) this.#callees.add(program.space.addressOf(targets[0]));
      this.#start(
        program.indexOfOrigin(source),
        this.#plain(isCallee ? "callee" : pcResult(program, source), kind === "code"),
      );
    }
    for (let step; (step = this.#work.next()) !== undefined;) this.#searchBlock(step);
    return {
      readWords: [...this.#readWords],
      anchors: [...this.#anchors],
      linkAnchors: [...this.#linkAnchors],
      offsetStoredAt: this.#offsetStoredAt,
      lostAt: this.#lostAt,
      storedPointers: [...this.#stored.origins()].flatMap(({ kind, index }) =>
        kind === "other" ? this.formed.get(program.at[index]) ?? [] : []
      ),
    };
  }

  /** An index is taken to stay within the data section that its base points at, unless it is seen not to. */
  #mayReachCode({ source, kind, uses }: Reference): boolean {
    const { program } = this;
    return kind !== "prefetch" && uses.some(({ kind, word, delta }) => {
      const address = pcResult(program, source) + delta;
      if (this.#isAmongCode(address) || this.#tables.mayLeadToCode(address)) return true;
      const index = kind === "load" ? program.indexOfOrigin(word) : -1;
      const access = index < 0 ? undefined : flowAt(program, index).access;
      return access?.terms.some(({ place }) => this.#isAmongCode(address + this.#rest(index, access, place))) ?? false;
    });
  }

  #start(index: number, value: Address): void {
    const maker = new Instruction(this.program, index);
    this.#work.add(undefined, maker.block, index + 1, { place: maker.scalar("sdst"), lanes: ALL_LANES, value });
  }

  #searchBlock({ frame, block, index, place, lanes, value }: Step<Address>): void {
    const { program } = this;
    const end = program.blockStarts[block + 1];
    for (index = blockMayTouch(program, block, place) ? index : end; index < end; index++) {
      const flow = flowThrough(program, index, place);
      if (flow === undefined) continue;
      if (value.follows && value.isExact && value.offset !== 0 && this.#jumpsTo(index, place)) {
        this.#lostAt = program.at[index];
      }
      for (const move of flow.moves) {
        if (move.from !== place) continue;
        const moved = { place: move.to, lanes: lanesAfter(move, lanes), value: this.#add(value, move.amount, index) };
        this.#work.add(frame, block, index + 1, moved);
      }
      if (flow.access?.stored.includes(place)) {
        this.#noteStore(index, flow.access, place, value);
        for (const load of value.follows && value.isExact ? this.#variables.loadsOf(index, place) : []) {
          this.#work.add(frame, program.blockOf(load.index), load.index + 1, {
            place: load.place,
            lanes: ALL_LANES,
            value,
          });
        }
      }
      if (flow.access?.isGlobal && flow.access.terms.some((term) => term.place === place)) {
        for (const held of this.#noteAccess(index, flow.access, place, value)) {
          this.#work.add(frame, block, index + 1, held);
        }
      }
      lanes &= ~(flow.writes.find((write) => write.place === place)?.kills ?? 0);
      if (lanes === 0) return;
    }
    this.#leaveBlock(frame, block, { place, lanes, value });
  }

  #jumpsTo(index: number, place: number): boolean {
    const { isa, ids } = this.program;
    const flow = isa.flow[ids[index]];
    return (flow === Flow.IndirectCall || flow === Flow.IndirectJump) &&
      new Instruction(this.program, index).scalar("src0") === place;
  }

  #add(value: Address, amount: number | undefined, index: number): Address {
    const formed = this.formed.get(this.program.at[index]);
    if (formed !== undefined) return typeof value.base === "number" ? this.#plain(formed, value.follows) : value;
    if (amount === 0) return value;
    const { offset, additions } = value;
    if (amount === undefined || additions === MAX_ADDITIONS) return this.#unique({ ...value, isExact: false });
    // The constants of an unknown sum matter only for telling the columns of a table apart.
    if (!value.isExact && this.#isAmongCode(value.base)) return value;
    return this.#unique({ ...value, offset: offset + amount | 0, additions: additions + 1 });
  }

  #plain(base: Address["base"], follows: boolean): Address {
    return this.#unique({ base, follows, offset: 0, additions: 0, isExact: true });
  }

  #unique(address: Address): Address {
    return entryOf(this.#addresses, Object.values(address).join(), () => address);
  }

  #leaveBlock(frame: Frame<Address> | undefined, block: number, held: Held<Address>): void {
    const { calls, program: { graph, blockStarts } } = this;
    const callee = calls.calleeOf(block);
    // No callee touches the caller's frame, or the lanes in which it keeps SGPRs.
    const isKept = callee === undefined || isStackPlace(held.place) || held.lanes !== ALL_LANES;
    if (isKept || callee === ANY_CALLEE) this.#goOn(frame, block, held);
    if (isKept) return;
    this.#work.call(callee, held, (inner) => {
      for (const entry of calls.entriesOf(callee)) this.#work.add(inner, entry, blockStarts[entry], held);
    }).join((result) => this.#goOn(frame, block, result));
    if (graph.taken[block] !== NO_BLOCK) this.#goOn(frame, block, held);
  }

  /** To what follows a block once any callee is done. */
  #goOn(frame: Frame<Address> | undefined, block: number, held: Held<Address>): void {
    const { program } = this;
    const { graph, blockStarts } = program;
    const ends = new Set([block]);
    for (const end of ends) {
      for (const next of [graph.next[end], graph.taken[end]]) {
        if (next !== NO_BLOCK) this.#work.add(frame, next, blockStarts[next], held);
      }
      if (!(graph.flags[end] & BlockFlag.Returns) || isStackPlace(held.place)) continue;
      frame?.leave(held);
      for (const callee of frame === undefined ? this.calls.calleesIn(program.functionOf(end)) : []) {
        if (this.#work.isNewFrom(callee, held)) { for (const caller of this.calls.callersOf(callee)) ends.add(caller); }
      }
    }
  }

  #noteStore(index: number, { stored }: MemoryAccess, place: number, value: Address): void {
    if (value.base === "link") this.#lostAt = this.program.at[index];
    else if (value.follows && value.isExact && value.additions === 0 && stored.length > 1) {
      this.#stored.from(index, place);
    }
    // A leftover in a register can reach any arithmetic, on paths that never run. One word of that is no address.
    if (!value.isExact && stored.length < 2) return;
    if (value.isExact && value.additions === 0) return;
    if (typeof value.base === "number" && !this.#isInstruction(value.base)) return;
    this.#anchor(index, value);
    this.#offsetStoredAt = this.program.at[index];
  }

  /** Gives the addresses that the access loads. */
  #noteAccess(index: number, access: MemoryAccess, place: number, value: Address): Held<Address>[] {
    const { base, follows, isExact } = value;
    const offset = isExact ? value.offset + this.#rest(index, access, place) : NaN;
    const isIndexed = !isExact || access.terms.length > 1 || access.offset === undefined;
    if (follows || (isIndexed && this.#isAmongCode(base))) this.#anchor(index, value);
    if (!access.reads) return [];
    if (!Number.isNaN(offset)) {
      for (const address of this.#addressesOf(base)) this.#noteRead(index, address + offset, access);
    }
    if (typeof base !== "number") return [];
    return access.loaded.flatMap((loaded, word) => {
      const targets = Number.isNaN(offset)
        ? word + 1 < access.loaded.length
          ? this.#tables.targetsInColumn(base, value.offset + (access.offset ?? 0) + 4 * word)
          : []
        : this.#tables.targetsAt(base + offset + 4 * word);
      return targets.map((target) => {
        const isCode = this.#isInstruction(target);
        const value = this.#plain(isCode && targets.length > 1 ? "table" : target, isCode);
        return { place: loaded, lanes: ALL_LANES, value };
      });
    });
  }

  #noteRead(index: number, address: number, { loaded }: MemoryAccess): void {
    // A copy to LDS loads no register, and moves up to four words.
    const end = address + 4 * (loaded.length || 4);
    for (let byte = address - (address & 3); byte < end; byte += 4) {
      const word = this.program.space.wordAt(byte);
      if (word >= 0) this.#readWords.add(word);
      if (this.#isInstruction(byte)) this.#anchors.add(this.program.at[index]);
    }
  }

  #anchor(index: number, { base }: Address): void {
    this.#anchors.add(this.program.at[index]);
    if (base === "link") this.#linkAnchors.add(this.program.at[index]);
  }

  #addressesOf(base: Address["base"]): readonly number[] {
    const { program } = this;
    if (base === "table") return this.#tables.codeTargets;
    if (base === "callee") return [...this.#callees];
    if (base !== "link") return [base];
    return this.calls.calls.map((block) => program.addressOf(program.blockStarts[block + 1] - 1) + 4);
  }

  /** What an access adds to the term in `place`; NaN unless that is a constant. */
  #rest(index: number, { terms, offset = NaN }: MemoryAccess, place: number): number {
    for (const term of terms) {
      if (term.place !== place) offset += term.scale * this.#constantBefore(index, term.place);
      else if (term.scale !== 1) return NaN;
    }
    return offset;
  }

  /** NaN unless the only way to `index` sets the place to a constant. */
  #constantBefore(index: number, place: number): number {
    const { program } = this;
    const { graph, blockStarts, isa, ids } = program;
    for (let block = program.blockOf(index);;) {
      while (index-- > blockStarts[block]) {
        if (!isScalarPlace(place) && isa.traits[ids[index]] & Trait.WritesExec) return NaN;
        const write = flowThrough(program, index, place)?.writes.find((write) => write.place === place);
        if (write !== undefined) return write.constant ?? this.#constantLoaded(index, place);
      }
      const before = graph.solePredecessor(block);
      if (before === NO_BLOCK || before >= block || graph.flags[before] & BlockFlag.Open) return NaN;
      index = blockStarts[(block = before) + 1];
    }
  }

  /** NaN unless the instruction loads the place from a known word of read-only data. */
  #constantLoaded(index: number, place: number): number {
    const { object, at } = this.program;
    const base = this.#loadBases.get(at[index]);
    const access = base === undefined ? undefined : flowAt(this.program, index).access;
    if (access?.terms.length !== 1) return NaN;
    const address = base! + access.offset! + 4 * access.loaded.indexOf(place);
    const section = sectionAt(object, address);
    if (section === undefined || section.flags & SHF_WRITE) return NaN;
    const bytes = sectionBytes(object, section).subarray(address - section.address);
    return bytes.length < 4 ? NaN : viewOf(bytes).getInt32(0, true);
  }

  #isAmongCode(base: Address["base"]): boolean {
    return typeof base !== "number" || this.program.space.wordAt(base - (base & 3)) >= 0;
  }

  #isInstruction(address: number): boolean {
    return this.program.instructionCovering(this.program.space.wordAt(address - (address & 3))) !== undefined;
  }
}
