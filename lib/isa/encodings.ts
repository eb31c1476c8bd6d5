/**
 * The distinct encodings that have been seen, each with its facts worked out once. Nine instructions in ten repeat an
 * earlier one, so a program is a list of numbers into this table.
 *
 * An *encoding* is an instruction's words without its literal, which changes none of these facts. Encodings are found in a
 * trie, whose edges lie in one hash table; so a known one is never decoded again. The first edge takes two words if the
 * format has two, which settles most instructions, and each later edge takes one.
 *
 * Over a library the hash table outgrows the processor's cache, and waiting for memory is then most of the cost. Related
 * kernels share most of their encodings, so a small direct-mapped cache of recent ones stands in front of the trie.
 *
 * @module
 */

import { withRoom } from "../support/arrays.ts";
import { namesScalars, scalarEffects, vectorEffects } from "./effects.ts";
import { BankSlot, DPP16, DPP8, DPP8_FI, SDWA } from "./registers.ts";
import { Role } from "./roles.ts";
import {
  decodedId,
  decodedWords,
  effectCount,
  effectFirst,
  effectSlot,
  Flow,
  type Isa,
  MAX_VECTOR_EFFECTS,
  type Opcode,
  ScalarEffect,
  topOf,
  Trait,
  UNDECODABLE,
} from "./types.ts";

/** What `EncodingTable.find` gives for words that are no instruction. Its id, length and effects are all zero. */
export const NO_ENCODING = 0;

const ROOT = 0;
/** The columns of an edge of the trie. `To` is an encoding, the negative number of an inner node, or 0 in an empty slot. */
const Edge = { From: 0, Word: 1, Second: 2, To: 3, Length: 4 } as const;
/** The columns of an entry in the cache, which has only what `findStraight` may list. `Decoded` is from `Isa.decode`. */
const Recent = { Word: 0, Second: 1, Encoding: 2, Decoded: 3, Length: 4 } as const;
const RECENT_BITS = 16;
/** By the low nine bits of a first word: all ones if they may announce a DPP or SDWA word. */
const MAY_EXTEND = new Int8Array(512);
for (const code of [DPP8, DPP8_FI, DPP16, SDWA]) MAY_EXTEND[code] = -1;
/** A matrix prefix is an instruction of its own only if no matrix instruction follows, and none starts with this word. */
const NO_MATRIX = -1;
const FIRST_CAPACITY = 1 << 12;
/** A shared table that has grown past this many encodings, about 25 MB, is not used for the next object. */
const MOST_SHARED = 1 << 18;

/** Instructions, as columns with room for more. */
export interface InstructionList {
  length: number;
  readonly at: Uint32Array;
  readonly encodings: Uint32Array;
  readonly ids: Uint16Array;
}

/** All ones if the cache's key for an instruction takes the second word too. Taking it without need only costs an entry. */
function secondMask(leastWords: Uint8Array, word: number): number {
  return 1 - leastWords[topOf(word)] >> 31 | MAY_EXTEND[word & 511];
}

function recentRow(word: number, second: number): number {
  return (Math.imul(word ^ Math.imul(second, 0x85ebca6b), 0x9e3779b1) >>> 32 - RECENT_BITS) * Recent.Length;
}

/** How many words tell an instruction's encoding. */
function keyWords({ role, words }: Opcode): number {
  return role === Role.MatrixPrefix ? words + 1 : words;
}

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

  /** The hash table, which is at most three quarters full. */
  #edges = new Int32Array(FIRST_CAPACITY * Edge.Length);
  #edgeCount = 0;
  #hashShift = 32 - Math.log2(FIRST_CAPACITY);
  /** By opcode id: 1 more than the place of its sets where no operand names a scalar register; 0 until that is seen. */
  readonly #implicitSets: Uint32Array;
  /** By a hash of the sets, where they are. */
  readonly #setsByHash = new Map<number, number>();
  #setsEnd: number = ScalarEffect.Length;
  readonly #scratch = new Int32Array(Math.max(ScalarEffect.Length, MAX_VECTOR_EFFECTS));
  readonly #leastWords: Uint8Array;
  readonly #recent = new Int32Array(Recent.Length << RECENT_BITS);

  constructor(readonly isa: Isa) {
    this.#leastWords = isa.leastWords;
    this.#implicitSets = new Uint32Array(isa.opcodeCount);
    // An empty entry has the key of zeros, which is only looked for in this one.
    this.#recent[recentRow(0, 0) + Recent.Word] = 1;
  }

  /** The encoding of the instruction at `words[at]`; `NO_ENCODING` where `Isa.decode` gives `UNDECODABLE`. */
  find(words: Uint32Array, at: number, end: number): number {
    if (at >= end) return NO_ENCODING;
    const word = words[at] | 0;
    const second = at + 1 < end ? words[at + 1] & secondMask(this.#leastWords, word) : 0;
    const recent = this.#recent;
    const row = recentRow(word, second);
    if ((recent[row + Recent.Word] ^ word | recent[row + Recent.Second] ^ second) !== 0) {
      return this.#findInTrie(words, at, end, second);
    }
    return at + decodedWords(recent[row + Recent.Decoded]) <= end ? recent[row + Recent.Encoding] : NO_ENCODING;
  }

  /**
   * Makes `find` quicker for the words from `at` to `end`, and changes no answer. It reads the entries that they are
   * likely to need, in a loop so short that the processor waits for many of them at once.
   */
  prefetch(words: Uint32Array, at: number, end: number): void {
    const recent = this.#recent;
    const leastWords = this.#leastWords;
    let seen = 0;
    while (at + 1 < end) {
      const word = words[at] | 0;
      const mask = secondMask(leastWords, word);
      seen ^= recent[recentRow(word, words[at + 1] & mask)];
      at += 1 - mask;
    }
    // The compiler would drop reads whose values go nowhere.
    this.#scratch[0] = seen;
  }

  /**
   * Adds to `list` the instructions from `at` on that go on to the next one and do not read the PC, and gives the word
   * after the last. Each one's length goes into `lengths`, at its first word. It stops before an instruction that has a
   * word at which `lengths` is not 0 or that reaches `end`, and may stop sooner: it takes only short, recent ones.
   *
   * The loop has no call, so that the compiler keeps the arrays in registers.
   */
  findStraight(words: Uint32Array, at: number, end: number, lengths: Uint8Array, list: InstructionList): number {
    const recent = this.#recent;
    const leastWords = this.#leastWords;
    const { at: places, encodings, ids } = list;
    let count = list.length;
    while (at + 2 < end && (lengths[at] | lengths[at + 1]) === 0) {
      const word = words[at] | 0;
      const mask = secondMask(leastWords, word);
      const second = words[at + 1] & mask;
      const row = recentRow(word, second);
      if ((recent[row + Recent.Word] ^ word | recent[row + Recent.Second] ^ second) !== 0) break;
      const decoded = recent[row + Recent.Decoded];
      const length = decodedWords(decoded);
      // The usual length is known before the cache answers, so the processor can start on the next instruction.
      let next = at + 1 - mask;
      if (length !== 1 - mask) {
        if (length > 2) break;
        next = at + length;
      }
      lengths[at] = length;
      places[count] = at;
      encodings[count] = recent[row + Recent.Encoding];
      ids[count] = decodedId(decoded);
      count++;
      at = next;
    }
    list.length = count;
    return at;
  }

  /** `second` is from the key that the cache lacks. */
  #findInTrie(words: Uint32Array, at: number, end: number, second: number): number {
    const word = words[at] | 0;
    const node = this.#edges[this.#rowOf(ROOT, word, this.#firstEdgeWords(word) > 1 ? second : 0) + Edge.To];
    const encoding = node > 0 ? node : this.#findBelow(node, words, at, end);
    const id = this.ids[encoding];
    const length = this.lengths[encoding];
    if (encoding === NO_ENCODING || at + length > end) return NO_ENCODING;
    const { isa } = this;
    const isStraight = isa.flow[id] === Flow.Next && (isa.traits[id] & Trait.ReadsPc) === 0;
    if (isStraight && (node > 0 || keyWords(isa.opcode(id)) <= 1 - secondMask(this.#leastWords, word))) {
      const recent = this.#recent;
      const row = recentRow(word, second);
      recent[row + Recent.Word] = word;
      recent[row + Recent.Second] = second;
      recent[row + Recent.Encoding] = encoding;
      recent[row + Recent.Decoded] = id | length << 16;
    }
    return encoding;
  }

  /** Goes on from where the first edge leads. */
  #findBelow(node: number, words: Uint32Array, at: number, end: number): number {
    for (let next = at + this.#firstEdgeWords(words[at]); node < 0 && next < end; next++) {
      node = this.#edges[this.#rowOf(node, words[next] | 0, 0) + Edge.To];
    }
    return node > 0 ? node : this.#learn(words, at, end);
  }

  #firstEdgeWords(word: number): number {
    return this.#leastWords[topOf(word)] > 1 ? 2 : 1;
  }

  /** Where an edge is in the hash table, or else the empty slot where it belongs. */
  #rowOf(from: number, word: number, second: number): number {
    const edges = this.#edges;
    const mixed = word ^ Math.imul(from ^ second ^ word >>> 16, 0x85ebca6b);
    let row = (Math.imul(mixed ^ mixed >>> 15, 0x9e3779b1) >>> this.#hashShift) * Edge.Length;
    while (
      (edges[row + Edge.Word] ^ word | edges[row + Edge.Second] ^ second | edges[row + Edge.From] ^ from) !== 0 &&
      edges[row + Edge.To] !== 0
    ) row = row + Edge.Length & edges.length - 1;
    return row;
  }

  #learn(words: Uint32Array, at: number, end: number): number {
    const decoded = this.isa.decode(words, at, end);
    if (decoded === UNDECODABLE) return NO_ENCODING;
    const opcode = this.isa.opcode(decodedId(decoded));
    const last = keyWords(opcode);
    let node = ROOT;
    for (let n = 0, next = this.#firstEdgeWords(words[at]); n < last; n = next++) {
      const word = n < opcode.words ? words[at + n] | 0 : NO_MATRIX;
      const second = next - n > 1 ? words[at + n + 1] | 0 : 0;
      const row = this.#rowOf(node, word, second);
      let to = this.#edges[row + Edge.To];
      if (to === 0) {
        this.#edgeCount++;
        to = next === last ? this.#describe(opcode, decodedWords(decoded), words, at) : -this.#edgeCount;
        this.#setEdge(row, node, word, second, to);
        if (4 * this.#edgeCount * Edge.Length > 3 * this.#edges.length) this.#growEdges();
      }
      node = to;
    }
    return node;
  }

  #setEdge(row: number, from: number, word: number, second: number, to: number): void {
    const edges = this.#edges;
    edges[row + Edge.From] = from;
    edges[row + Edge.Word] = word;
    edges[row + Edge.Second] = second;
    edges[row + Edge.To] = to;
  }

  #growEdges(): void {
    const old = this.#edges;
    this.#edges = new Int32Array(2 * old.length);
    this.#hashShift--;
    for (let row = 0; row < old.length; row += Edge.Length) {
      if (old[row + Edge.To] === 0) continue;
      const from = old[row + Edge.From];
      const word = old[row + Edge.Word];
      const second = old[row + Edge.Second];
      this.#setEdge(this.#rowOf(from, word, second), from, word, second, old[row + Edge.To]);
    }
  }

  #describe(opcode: Opcode, length: number, words: Uint32Array, at: number): number {
    const encoding = this.count++;
    if (this.count >= this.ids.length) this.#growColumns();
    const scratch = this.#scratch;
    this.ids[encoding] = opcode.id;
    this.lengths[encoding] = length;
    this.scalarStarts[encoding] = namesScalars(opcode, words, at)
      ? this.#findSets(opcode, words, at)
      : (this.#implicitSets[opcode.id] ||= this.#findSets(opcode, words, at) + 1) - 1;

    const start = this.vectorStarts[encoding];
    const count = vectorEffects(opcode, words, at, scratch);
    if (start + count > this.vectorEffects.length) this.vectorEffects = withRoom(this.vectorEffects, start + count);
    for (let n = 0; n < count; n++) {
      const effect = this.vectorEffects[start + n] = scratch[n];
      const ends = effectSlot(effect) === BankSlot.Accumulator ? this.agprEnds : this.vgprEnds;
      ends[encoding] = Math.max(ends[encoding], effectFirst(effect) + effectCount(effect));
    }
    this.vectorStarts[encoding + 1] = start + count;
    return encoding;
  }

  #growColumns(): void {
    this.ids = withRoom(this.ids, this.count + 1);
    this.lengths = withRoom(this.lengths, this.count + 1);
    this.scalarStarts = withRoom(this.scalarStarts, this.count + 1);
    this.vectorStarts = withRoom(this.vectorStarts, this.count + 1);
    this.vgprEnds = withRoom(this.vgprEnds, this.count + 1);
    this.agprEnds = withRoom(this.agprEnds, this.count + 1);
  }

  /** The place of an instruction's `ScalarEffect` sets. */
  #findSets(opcode: Opcode, words: Uint32Array, at: number): number {
    const sets = this.#scratch;
    scalarEffects(this.isa, opcode, words, at, sets);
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

/** The table for the next object. It holds only what the instruction tables say of words, and nothing about any object. */
export const encodingsOf: (isa: Isa) => EncodingTable = sharedEncodings();
