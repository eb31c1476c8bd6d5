/**
 * The new code's control flow, in short blocks, with the bank mode on entry to each.
 *
 * @module
 */

import { Flow } from "../../isa/types.ts";
import { SpanKind } from "../../object/address_map.ts";
import { joinModes, modeAfter } from "./banks.ts";
import { Fact } from "./encodings.ts";
import { Edge, Entry, EntryKind, type Listing, Mark, NOT_SOURCES } from "./listing.ts";
import { Rows } from "./rows.ts";

/** A block never outlasts a window of 64 words, so that looking into one is cheap. */
const WINDOW_BITS = 6;
const NO_MODE = 0x10000;

/** A block's first and last instruction, the mode that it sets or `NO_MODE`, and the `Fact`s of all its encodings. */
const Column = { First: 0, Last: 1, SetMode: 2, Facts: 3 } as const;
const NOTED = Fact.SetsBanks | Fact.Clause | Fact.MayTriggerErratum | Fact.ReleasesVgprs | Fact.MayAccessModes;

/** Facts about a block, as bits. */
export const Block = {
  /** Control may go on to the next block. */
  Falls: 1,
  /** It ends in a call. */
  Calls: 2,
  /** It ends in a return, or in a jump whose target is unknown. */
  Leaves: 4,
  /** It ends in a trap, whose handler may look at anything. */
  Traps: 8,
  StartsKernel: 16,
  StartsFunction: 32,
  HasMatrix: 64,
} as const;
export const SHOWS_EVERYTHING = Block.Calls | Block.Leaves | Block.Traps;

export class Graph {
  readonly listing: Listing;
  readonly count: number;
  readonly facts: Uint8Array;
  /** The block that a taken jump leads to, or -1. */
  readonly taken: Int32Array;
  /** The positions of the clauses, and of the instructions that may trigger an erratum. */
  readonly clauses: number[] = [];
  readonly suspects: number[] = [];
  /** The positions of the instructions that give up the wave's VGPRs. */
  readonly releases: number[] = [];
  /** Those of the instructions that read or write a `VectorMode`. */
  readonly modeAccesses: number[] = [];
  /**
   * The positions of enough copies to show every instruction that is copied, to the last bit. Most repeat an earlier one,
   * so a question about all of them is asked of these. And the same for added code and routes.
   */
  readonly copied: number[] = [];
  readonly added: number[] = [];
  /** The `Block` facts that some block has. */
  readonly anyFacts: number;
  #setsBanks = false;
  readonly #blocks = new Rows(Column, 256);
  readonly #byWindow: Uint32Array;
  readonly #modes: Int32Array;
  #jumpers: { readonly first: Int32Array; readonly next: Int32Array } | undefined;

  constructor(listing: Listing) {
    this.listing = listing;
    this.#byWindow = new Uint32Array((listing.encodingAt.length >> WINDOW_BITS) + 1);
    const { pieces, encodings } = listing;
    const copiedList = encodings.newList();
    const addedList = encodings.newList();
    for (let piece = 0, at = 0; piece < pieces.count; piece++) {
      if (at >= pieces.end(piece) || pieces.kind(piece) === SpanKind.Fill) continue;
      at = this.#cut(Math.max(at, pieces.start(piece)), pieces.end(piece), copiedList, addedList);
    }
    this.count = this.#blocks.count;
    this.facts = new Uint8Array(this.count);
    this.taken = new Int32Array(this.count).fill(-1);
    this.#modes = new Int32Array(this.count).fill(NO_MODE);
    this.anyFacts = this.#connect();
    if (this.#setsBanks) this.#findModes();
  }

  first(block: number): number {
    return this.#blocks.get(block, Column.First);
  }

  last(block: number): number {
    return this.#blocks.get(block, Column.Last);
  }

  /** The block of a reachable instruction. */
  blockOf(at: number): number {
    let block = this.#byWindow[at >> WINDOW_BITS];
    while (block + 1 < this.count && this.first(block + 1) <= at) block++;
    return block;
  }

  modeOnEntry(block: number): number {
    return this.#modes[block] & ~NO_MODE;
  }

  /** The bank mode in which the instruction at `at` runs. */
  modeAt(at: number): number {
    const block = this.blockOf(at);
    const mode = this.modeOnEntry(block);
    if (this.#blocks.get(block, Column.SetMode) === NO_MODE) return mode;
    // An instruction that sets the banks sets all of them, so only the last one counts.
    const { encodingAt, encodings: { facts } } = this.listing;
    for (let earlier = at - 1, first = this.first(block); earlier >= first; earlier--) {
      if (facts[encodingAt[earlier]] & Fact.SetsBanks) return modeAfter(this.listing, mode, earlier);
    }
    return mode;
  }

  /** Whether the block before may fall into `block`. */
  isFallenInto(block: number): boolean {
    return block > 0 && (this.facts[block - 1] & Block.Falls) !== 0;
  }

  /** The first of the blocks that jump to `block`, or -1. `nextJumper` gives the others. */
  firstJumper(block: number): number {
    if (this.#jumpers === undefined) {
      const { first, next } = this.#jumpers = {
        first: new Int32Array(this.count).fill(-1),
        next: new Int32Array(this.count),
      };
      this.taken.forEach((target, jumper) => {
        if (target < 0) return;
        next[jumper] = first[target];
        first[target] = jumper;
      });
    }
    return this.#jumpers.first[block];
  }

  nextJumper(jumper: number): number {
    return this.#jumpers!.next[jumper];
  }

  /** Makes the blocks that start before `end`, and gives the position after the last. */
  #cut(at: number, end: number, copiedList: number, addedList: number): number {
    const { listing } = this;
    const { encodingAt, marks, encodings: { facts, lastLists } } = listing;
    const blocks = this.#blocks;
    while (at < end) {
      let encoding = encodingAt[at];
      if (encoding === 0) {
        at++;
        continue;
      }
      const window = at >> WINDOW_BITS;
      if (blocks.count === 0 || this.first(blocks.count - 1) >> WINDOW_BITS !== window) {
        this.#byWindow[window] = blocks.count;
      }
      const first = at;
      const limit = window + 1 << WINDOW_BITS;
      let last: number;
      let setter = 0;
      let allFacts = 0;
      let mark = marks[at];
      do {
        last = at;
        const fact = facts[encoding];
        if (fact & NOTED) {
          if (fact & Fact.SetsBanks) setter = at;
          if (fact & Fact.Clause) this.clauses.push(at);
          if (fact & Fact.MayTriggerErratum) this.suspects.push(at);
          if (fact & Fact.ReleasesVgprs) this.releases.push(at);
          if (fact & Fact.MayAccessModes) this.modeAccesses.push(at);
        }
        const list = mark & NOT_SOURCES ? addedList : copiedList;
        if (lastLists[encoding] !== list) {
          if (!(fact & Fact.HasLiteral)) lastLists[encoding] = list;
          (list === addedList ? this.added : this.copied).push(at);
        }
        allFacts |= fact;
        at += mark & Mark.Length;
      } while (
        !(allFacts & Fact.Transfers) && at < limit && (encoding = encodingAt[at]) !== 0 &&
        !((mark = marks[at]) & Mark.Join)
      );
      if (setter !== 0) this.#setsBanks = true;
      blocks.add(first, last, setter === 0 ? NO_MODE : modeAfter(listing, 0, setter), allFacts);
    }
    return at;
  }

  /** Gives the facts of all blocks together. */
  #connect(): number {
    const { jumps, entries, isa } = this.listing;
    for (let row = 0; row < jumps.count; row++) {
      if (this.listing.has(jumps.get(row, Edge.To))) {
        this.taken[this.blockOf(jumps.get(row, Edge.From))] = this.blockOf(jumps.get(row, Edge.To));
      }
    }
    for (let row = 0; row < entries.count; row++) {
      if (!this.listing.has(entries.get(row, Entry.At))) continue;
      const fact = entries.get(row, Entry.Kind) === EntryKind.Kernel ? Block.StartsKernel : Block.StartsFunction;
      this.facts[this.blockOf(entries.get(row, Entry.At))] |= fact;
    }
    let anyFacts = 0;
    for (let block = 0; block < this.count; block++) {
      const last = this.last(block);
      const flow = isa.flow[this.listing.id(last)];
      const calls = flow === Flow.Call || flow === Flow.IndirectCall;
      const goesOn = calls || flow === Flow.Next || flow === Flow.ConditionalBranch || flow === Flow.Trap;
      const jumps = flow === Flow.IndirectJump || flow === Flow.RelativeJump || flow === Flow.Leave;
      this.facts[block] |= (goesOn && this.listing.has(this.listing.next(last)) ? Block.Falls : 0) |
        (calls ? Block.Calls : 0) | (jumps && this.taken[block] < 0 ? Block.Leaves : 0) |
        (flow === Flow.Trap ? Block.Traps : 0) |
        (this.#blocks.get(block, Column.Facts) & Fact.Matrix ? Block.HasMatrix : 0);
      anyFacts |= this.facts[block];
    }
    return anyFacts;
  }

  /** Functions are entered, and calls return, in mode 0 or in whatever mode some call or return is made. */
  #findModes(): void {
    const modes = this.#modes;
    const work: number[] = [];
    const reach = (block: number, mode: number): void => {
      const joined = modes[block] === NO_MODE ? mode : joinModes(modes[block], mode);
      if (joined === modes[block]) return;
      modes[block] = joined;
      work.push(block);
    };
    for (let shared = 0, seeded = -1; shared !== seeded;) {
      seeded = shared;
      for (let block = this.count - 1; block >= 0; block--) {
        if (this.facts[block] & Block.StartsKernel) reach(block, 0);
        const returnsHere = this.isFallenInto(block) && this.facts[block - 1] & Block.Calls;
        if (returnsHere || this.facts[block] & Block.StartsFunction) reach(block, seeded);
      }
      for (let block; (block = work.pop()) !== undefined;) {
        const set = this.#blocks.get(block, Column.SetMode);
        const mode = set === NO_MODE ? modes[block] : set;
        if (this.taken[block] >= 0) reach(this.taken[block], mode);
        if (this.facts[block] & (Block.Calls | Block.Leaves)) shared = joinModes(shared, mode);
        else if (this.facts[block] & Block.Falls) reach(block + 1, mode);
      }
    }
  }
}
