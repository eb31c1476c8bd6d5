/**
 * The distinct encodings that have been seen, each with its facts worked out once. Nine instructions in ten repeat an
 * earlier one, so a program is a list of numbers into this table.
 *
 * An *encoding* is an instruction's words without its literal, which changes none of these facts. Encodings are found in a
 * trie, whose edges lie in one hash table; so a known one is never decoded again. The first edge takes two words if the
 * format has two, which settles most instructions, and each later edge takes one.
 *
 * The hash table is too large for the processor's cache. Related kernels share long runs of code, so the first edge that
 * came after the last one before is tried first: it is right two times in three, and tends to lie close by.
 *
 * @module
 */

import { withRoom } from "../support/arrays.ts";
import { BankSlot } from "./registers.ts";
import { Role } from "./roles.ts";
import {
  decodedId,
  decodedWords,
  effectCount,
  effectFirst,
  effectSlot,
  type Isa,
  MAX_VECTOR_EFFECTS,
  ScalarEffect,
  topOf,
  UNDECODABLE,
} from "./types.ts";

/** What `EncodingTable.find` gives for words that are no instruction. Its id, length and effects are all zero. */
export const NO_ENCODING = 0;

const ROOT = 0;
/**
 * The columns of an edge of the trie. `To` is an encoding, the negative number of an inner node, or 0 in row 0, which is no
 * edge. `Successor` is the row of the first edge that was last taken after this one.
 */
const Edge = { From: 0, Word: 1, Second: 2, To: 3, Successor: 4, Length: 5 } as const;
/** A matrix prefix is an instruction of its own only if no matrix instruction follows, and none starts with this word. */
const NO_MATRIX = -1;
const FIRST_CAPACITY = 1 << 12;
/** A shared table that has grown past this many encodings, about 20 MB, is not used for the next object. */
const MOST_SHARED = 1 << 18;

/** The columns are replaced as the table grows, so a loop that calls `find` must not hold on to them. */
export class EncodingTable {
  count = 1;
  /** By encoding: its opcode id, and its length in words with any literal. */
  ids: Uint16Array = new Uint16Array(FIRST_CAPACITY);
  lengths: Uint8Array = new Uint8Array(FIRST_CAPACITY);
  /** By encoding: where its `ScalarEffect` sets start in `scalarSets`. Equal effects share one place. */
  scalarStarts: Uint32Array = new Uint32Array(FIRST_CAPACITY);
  scalarSets: Int32Array = new Int32Array(FIRST_CAPACITY);
  /** By encoding, and one more: where its VGPR operands start in `vectorEffects`, as `vectorEffect` packs them. */
  vectorStarts: Uint32Array = new Uint32Array(FIRST_CAPACITY);
  vectorEffects: Int32Array = new Int32Array(FIRST_CAPACITY);
  /** By encoding: one more than the highest VGPR that it names, within a bank, and than the highest AGPR. */
  vgprEnds: Uint16Array = new Uint16Array(FIRST_CAPACITY);
  agprEnds: Uint16Array = new Uint16Array(FIRST_CAPACITY);

  /** In the order of first sight, so that the edges of one object lie together. */
  #edges = new Int32Array(FIRST_CAPACITY * Edge.Length);
  #edgesEnd: number = Edge.Length;
  #lastEdge = 0;
  /** The hash table: where each edge starts in `#edges`. */
  #slots = new Int32Array(FIRST_CAPACITY);
  #hashShift = 32 - Math.log2(FIRST_CAPACITY);
  /** By a hash of the sets, where they are. */
  readonly #setsByHash = new Map<number, number>();
  #setsEnd: number = ScalarEffect.Length;
  readonly #scratch = new Int32Array(Math.max(ScalarEffect.Length, MAX_VECTOR_EFFECTS));

  /** By `topOf` a first word: all ones if the first edge takes the second word too. */
  readonly #secondMasks: Int32Array;

  constructor(readonly isa: Isa) {
    this.#secondMasks = Int32Array.from(isa.leastWords, (count) => count > 1 ? -1 : 0);
  }

  /** The encoding of the instruction at `words[at]`; `NO_ENCODING` where `Isa.decode` gives `UNDECODABLE`. */
  find(words: Uint32Array, at: number, end: number): number {
    if (at >= end) return NO_ENCODING;
    const word = words[at] | 0;
    const second = at + 1 < end ? words[at + 1] & this.#secondMasks[topOf(word)] : 0;
    const edges = this.#edges;
    let row = edges[this.#lastEdge + Edge.Successor];
    if (row === 0 || edges[row + Edge.Word] !== word || edges[row + Edge.Second] !== second) {
      row = edges[this.#lastEdge + Edge.Successor] = this.#rowOf(ROOT, word, second);
    }
    this.#lastEdge = row;
    const node = edges[row + Edge.To];
    const encoding = node > 0 ? node : this.#findBelow(node, words, at, end);
    return at + this.lengths[encoding] <= end ? encoding : NO_ENCODING;
  }

  /** Goes on from where the first edge leads. */
  #findBelow(node: number, words: Uint32Array, at: number, end: number): number {
    for (let next = at + this.#firstEdgeWords(words[at]); node < 0 && next < end; next++) {
      node = this.#follow(node, words[next] | 0, 0);
    }
    return node > 0 ? node : this.#learn(words, at, end);
  }

  #firstEdgeWords(word: number): number {
    return this.#secondMasks[topOf(word)] === 0 ? 1 : 2;
  }

  #firstSlot(from: number, word: number, second: number): number {
    const mixed = word ^ Math.imul(from ^ second ^ word >>> 16, 0x85ebca6b);
    return Math.imul(mixed ^ mixed >>> 15, 0x9e3779b1) >>> this.#hashShift;
  }

  /** Where an edge leads; 0 if there is none. */
  #follow(from: number, word: number, second: number): number {
    return this.#edges[this.#rowOf(from, word, second) + Edge.To];
  }

  #rowOf(from: number, word: number, second: number): number {
    const edges = this.#edges;
    const slots = this.#slots;
    for (let slot = this.#firstSlot(from, word, second);; slot = slot + 1 & slots.length - 1) {
      const row = slots[slot];
      const difference = edges[row + Edge.Word] ^ word | edges[row + Edge.Second] ^ second |
        edges[row + Edge.From] ^ from;
      if (difference === 0 || row === 0) return row;
    }
  }

  #learn(words: Uint32Array, at: number, end: number): number {
    const decoded = this.isa.decode(words, at, end);
    if (decoded === UNDECODABLE) return NO_ENCODING;
    const { words: fixed, role } = this.isa.opcode(decodedId(decoded));
    const keyWords = role === Role.MatrixPrefix ? fixed + 1 : fixed;
    let node = ROOT;
    for (let n = 0, next = this.#firstEdgeWords(words[at]); n < keyWords; n = next++) {
      const word = n < fixed ? words[at + n] | 0 : NO_MATRIX;
      const second = next - n > 1 ? words[at + n + 1] | 0 : 0;
      node = this.#follow(node, word, second) ||
        this.#addEdge(
          node,
          word,
          second,
          next === keyWords ? this.#describe(decoded, words, at) : -this.#edgesEnd,
        );
    }
    return node;
  }

  #addEdge(from: number, word: number, second: number, to: number): number {
    const row = this.#edgesEnd;
    const edges = this.#edges = withRoom(this.#edges, this.#edgesEnd += Edge.Length);
    edges[row + Edge.From] = from;
    edges[row + Edge.Word] = word;
    edges[row + Edge.Second] = second;
    edges[row + Edge.To] = to;
    if (2 * row / Edge.Length < this.#slots.length) this.#enter(row);
    else {
      this.#slots = new Int32Array(2 * this.#slots.length);
      this.#hashShift--;
      for (let each: number = Edge.Length; each <= row; each += Edge.Length) this.#enter(each);
    }
    return to;
  }

  #enter(row: number): void {
    const [edges, slots] = [this.#edges, this.#slots];
    let slot = this.#firstSlot(edges[row + Edge.From], edges[row + Edge.Word], edges[row + Edge.Second]);
    while (slots[slot] !== 0) slot = slot + 1 & slots.length - 1;
    slots[slot] = row;
  }

  #describe(decoded: number, words: Uint32Array, at: number): number {
    const encoding = this.count++;
    const id = decodedId(decoded);
    if (this.count >= this.ids.length) {
      this.ids = withRoom(this.ids, this.count + 1);
      this.lengths = withRoom(this.lengths, this.count + 1);
      this.scalarStarts = withRoom(this.scalarStarts, this.count + 1);
      this.vectorStarts = withRoom(this.vectorStarts, this.count + 1);
      this.vgprEnds = withRoom(this.vgprEnds, this.count + 1);
      this.agprEnds = withRoom(this.agprEnds, this.count + 1);
    }
    this.ids[encoding] = id;
    this.lengths[encoding] = decodedWords(decoded);
    this.isa.scalarEffects(id, words, at, this.#scratch);
    this.scalarStarts[encoding] = this.#placeOfSets(this.#scratch);

    const start = this.vectorStarts[encoding];
    const count = this.isa.vectorEffects(id, words, at, this.#scratch);
    this.vectorEffects = withRoom(this.vectorEffects, start + count);
    for (let n = 0; n < count; n++) {
      const effect = this.vectorEffects[start + n] = this.#scratch[n];
      const ends = effectSlot(effect) === BankSlot.Accumulator ? this.agprEnds : this.vgprEnds;
      ends[encoding] = Math.max(ends[encoding], effectFirst(effect) + effectCount(effect));
    }
    this.vectorStarts[encoding + 1] = start + count;
    return encoding;
  }

  #placeOfSets(sets: Int32Array): number {
    let hash = 0;
    for (let n = 0; n < ScalarEffect.Length; n++) hash = Math.imul(hash ^ hash >>> 15 ^ sets[n], 0x9e3779b1);
    const known = this.#setsByHash.get(hash >> 2) ?? 0;
    let same = 0;
    while (same < ScalarEffect.Length && this.scalarSets[known + same] === sets[same]) same++;
    if (same === ScalarEffect.Length) return known;

    const start = this.#setsEnd;
    this.scalarSets = withRoom(this.scalarSets, this.#setsEnd += ScalarEffect.Length);
    for (let n = 0; n < ScalarEffect.Length; n++) this.scalarSets[start + n] = sets[n];
    this.#setsByHash.set(hash >> 2, start);
    return start;
  }
}

/**
 * Makes a source of tables that the objects of a run share. A table is only ever added to, so whoever holds one may go
 * on using it after it has been replaced.
 */
export function sharedEncodings(limit: number = MOST_SHARED): (isa: Isa) => EncodingTable {
  const tables = new Map<Isa, EncodingTable>();
  return (isa) => {
    if ((tables.get(isa)?.count ?? Infinity) > limit) tables.set(isa, new EncodingTable(isa));
    return tables.get(isa)!;
  };
}
