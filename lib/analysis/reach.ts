/**
 * Finds instructions by following control flow from entry points. Symbol sizes are often zero and code sections may
 * hold data, so nothing is decoded just because it is there.
 *
 * @module
 */

import { type EncodingTable, type InstructionList, NO_ENCODING } from "../isa/encodings.ts";
import { branchDistance, relativeJumpDistance } from "../isa/scalar_operands.ts";
import { Flow, type Isa, Trait } from "../isa/types.ts";
import { releasable, release } from "../support/release.ts";
import { lastKeyAtOrBelow } from "../support/search.ts";
import type { Emitter } from "../target/target.ts";
import type { CodeSpace } from "./code_space.ts";
import { copyInstructions, distinctIds, type InstructionArrays } from "./columns.ts";

/** Why decoding could not go on. */
export interface Stop {
  /** The word that does not decode, or the instruction whose successor is impossible. */
  readonly word: number;
  readonly cause:
    | "undecodable"
    | "runs-off-section"
    | "target-outside-code"
    | "overlaps-instruction"
    | "pointed-into"
    | "forks";
}

/** In words, with a literal. */
const LONGEST_INSTRUCTION = 7;
/** Fresh memory is slow, so objects of up to this many words take turns with one list. */
const SPARE_WORDS = 1 << 17;
let spareList: InstructionList | undefined;

function takeList(words: number): InstructionList {
  const room = Math.max(words, SPARE_WORDS);
  const spare = room === SPARE_WORDS ? spareList : undefined;
  if (spare !== undefined) spareList = undefined;
  return spare ??
    {
      length: 0,
      at: releasable(Uint32Array, room),
      encodings: releasable(Uint32Array, room),
      ids: releasable(Uint16Array, room),
    };
}

/** Instructions that follow each other, as a stretch of the list. */
interface Run {
  readonly word: number;
  readonly first: number;
  readonly end: number;
}

export class Reach {
  readonly isa: Isa;
  readonly stops: Stop[] = [];
  /** Every instruction that reads the PC without branching, in the order found. */
  readonly pcReaders: number[] = [];
  /** By word: the length of the instruction that starts there, or 0. */
  readonly #lengths: Uint8Array;
  /** In the order found. */
  readonly #list: InstructionList;
  readonly #runs: Run[] = [];
  /** The words at which control can arrive other than from the instruction before, some more than once. */
  readonly #leaders: number[] = [];
  readonly #pending: number[] = [];
  readonly #fill: number;
  /** Empty if the fill is an instruction, which then ends a run by itself. */
  readonly #padding: readonly number[];
  /** By section, the word from which it has nothing but that padding. */
  readonly #paddingStarts: readonly number[];

  /** `functionEnds` has the word after each function whose symbol gives its size. */
  constructor(
    readonly table: EncodingTable,
    readonly space: CodeSpace,
    readonly functionEnds: ReadonlySet<number>,
    { fill, padding }: Pick<Emitter, "fill" | "padding">,
  ) {
    this.#lengths = releasable(Uint8Array, space.sourceWords);
    this.#list = takeList(space.sourceWords);
    this.isa = table.isa;
    this.#fill = fill;
    this.#padding = table.find(Uint32Array.of(fill), 0, 1) === NO_ENCODING ? padding : [];
    this.#paddingStarts = space.sections.map((_, section) =>
      paddingStart(space.words, space.sectionStarts[section], space.sectionStarts[section + 1], this.#padding)
    );
  }

  /** Nothing may be asked afterwards. */
  release(): void {
    const list = this.#list;
    list.length = 0;
    if (list.at.length === SPARE_WORDS) spareList = list;
    else release(this.#lengths, list.at, list.encodings, list.ids);
  }

  startsInstruction(word: number): boolean {
    return this.#lengths[word] > 0;
  }

  /** Of the instruction that starts at `word`; 0 if none does. */
  lengthAt(word: number): number {
    return this.#lengths[word];
  }

  /** Of the instruction that starts at `word`. */
  encodingAt(word: number): number {
    return this.table.find(this.space.words, word, word + this.#lengths[word]);
  }

  /** The opcode id of the instruction that starts at `word`. */
  idAt(word: number): number {
    const encoding = this.encodingAt(word);
    return this.table.ids[encoding];
  }

  isCode(word: number): boolean {
    for (let back = 0; back < LONGEST_INSTRUCTION && back <= word; back++) {
      if (this.#lengths[word - back] > back) return true;
    }
    return false;
  }

  /** What has been found so far. */
  instructions(): InstructionArrays {
    const list = this.#list;
    const at = releasable(Uint32Array, list.length);
    const encodings = releasable(Uint32Array, list.length);
    const ids = releasable(Uint16Array, list.length);
    let index = 0;
    const runs = this.#runs.sort((a, b) => a.word - b.word);
    for (let n = 0; n < runs.length; n++) {
      const { first } = runs[n];
      while (n + 1 < runs.length && runs[n + 1].first === runs[n].end) n++;
      copyInstructions(list, first, runs[n].end, { at, encodings, ids }, index);
      index += runs[n].end - first;
    }
    const starts: number[] = [];
    let previous = -1;
    for (const word of new Int32Array(this.#leaders).sort()) {
      if (word !== previous && this.startsInstruction(word)) starts.push(lastKeyAtOrBelow(at.length, at, word));
      previous = word;
    }
    starts.push(at.length);
    return { at, encodings, ids, blockStarts: new Uint32Array(starts), opcodes: distinctIds(ids) };
  }

  /** Decodes everything that direct control flow reaches from `word`. */
  visit(word: number): void {
    this.#pending.push(word, word);
    while (this.#pending.length > 0) {
      const from = this.#pending.pop()!;
      this.#visitRun(this.#pending.pop()!, from);
    }
  }

  /** The word that the direct branch, call or relative jump at `word` goes to; -1 if that is no code. */
  targetOf(word: number): number {
    const { words } = this.space;
    const distance = this.isa.flow[this.idAt(word)] === Flow.RelativeJump
      ? relativeJumpDistance(words, word, this.#lengths[word])
      : branchDistance(words[word]);
    return distance === undefined ? -1 : this.space.wordAt(this.space.addressOf(word) + distance);
  }

  /** Whether the words from `word` decode as far as a jump, an end or known code, as a function would and data would not. */
  looksLikeCode(word: number): boolean {
    const end = this.space.sectionEnd(word);
    for (let at = word; at < end;) {
      if (this.isCode(at)) return this.startsInstruction(at);
      const encoding = this.table.find(this.space.words, at, end);
      const flow = encoding === NO_ENCODING ? Flow.Fault : this.isa.flow[this.table.ids[encoding]];
      if (flow === Flow.Fault) return false;
      if (!fallsThrough(flow)) return true;
      at += this.table.lengths[encoding];
    }
    return false;
  }

  #visitRun(word: number, from: number): void {
    this.#leaders.push(word);
    if (this.startsInstruction(word)) return;
    if (this.isCode(word)) return this.#stop(from, "overlaps-instruction");
    const first = this.#list.length;
    this.#decodeRun(word);
    if (this.#list.length > first) this.#runs.push({ word, first, end: this.#list.length });
  }

  /** A run that starts outside known code meets an instruction's first word before any other, so only those are marked. */
  #decodeRun(start: number): void {
    const { isa, table } = this;
    const { words } = this.space;
    const lengths = this.#lengths;
    const list = this.#list;
    const end = this.space.sectionEnd(start);
    const padded = this.#paddingStarts[this.space.sectionOf(start)];
    for (let at = start; lengths[at] === 0;) {
      at = table.findStraight(words, at, padded, lengths, list);
      if (lengths[at] !== 0 || (at > start && this.#isFill(at))) return;
      const encoding = table.find(words, at, end);
      if (encoding === NO_ENCODING) return this.#stop(at, "undecodable");
      const id = table.ids[encoding];
      const next = at + table.lengths[encoding];
      for (let inner = at + 1; inner < next; inner++) {
        if (lengths[inner] !== 0) return this.#stop(at, "overlaps-instruction");
      }
      lengths[at] = next - at;
      list.at[list.length] = at;
      list.encodings[list.length] = encoding;
      list.ids[list.length++] = id;

      const flow = isa.flow[id];
      if (flow === Flow.Next) {
        if (isa.traits[id] & Trait.ReadsPc) this.pcReaders.push(at);
      } else {
        if (hasDirectTarget(flow)) this.#follow(at);
        if (flow === Flow.Leave && isa.traits[id] & Trait.ReadsPc) this.#stop(at, "forks");
        if (!fallsThrough(flow)) return;
        if (next < end) this.#leaders.push(next);
      }
      if (next === end) {
        // A callee or a trap handler that never comes back leaves nothing after it. Nor does a compiler put anything
        // after code that it knows is never reached: such a function just ends, where its symbol says.
        const runsOn = flow === Flow.Next || flow === Flow.ConditionalBranch;
        if (runsOn && !this.functionEnds.has(end)) this.#stop(at, "runs-off-section");
        return;
      }
      // The same goes for such code with nothing but padding after it.
      if (next >= padded && (isCall(flow) || flow === Flow.Trap || this.functionEnds.has(next))) return;
      at = next;
    }
  }

  /** Code that is never left may run into our fill. */
  #isFill(word: number): boolean {
    return this.space.words[word] === this.#fill && this.#padding.includes(this.#fill);
  }

  #follow(branch: number): void {
    const target = this.targetOf(branch);
    if (target < 0) this.#stop(branch, "target-outside-code");
    else this.#pending.push(target, branch);
  }

  #stop(word: number, cause: Stop["cause"]): void {
    this.stops.push({ word, cause });
  }
}

function paddingStart(words: Uint32Array, start: number, end: number, padding: readonly number[]): number {
  while (end > start && padding.includes(words[end - 1])) {
    for (const word = words[--end] | 0; end > start && (words[end - 1] | 0) === word;) end--;
  }
  return end;
}

export function hasDirectTarget(flow: number): boolean {
  return flow === Flow.Branch || flow === Flow.ConditionalBranch || flow === Flow.Call || flow === Flow.RelativeJump;
}

export function isCall(flow: number): boolean {
  return flow === Flow.Call || flow === Flow.IndirectCall;
}

export function fallsThrough(flow: number): boolean {
  return flow === Flow.Next || flow === Flow.ConditionalBranch || isCall(flow) || flow === Flow.Trap;
}
