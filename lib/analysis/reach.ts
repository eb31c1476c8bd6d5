/**
 * Finds instructions by following control flow from entry points. Symbol sizes are often zero and code sections may
 * hold data, so nothing is decoded just because it is there.
 *
 * @module
 */

import { type EncodingTable, NO_ENCODING } from "../isa/encodings.ts";
import { branchDistance, relativeJumpDistance } from "../isa/scalar_operands.ts";
import { Flow, type Isa, Trait } from "../isa/types.ts";
import type { Emitter } from "../target/target.ts";
import type { CodeSpace } from "./code_space.ts";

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

/** In `Reach.marks`: the length of the instruction that starts at the word. */
export const LENGTH_MASK = 0x07;
const INTERIOR = 0x08;
/** In `Reach.marks`: control can arrive here other than from the instruction before. */
export const LEADER = 0x10;

export class Reach {
  readonly marks: Uint8Array;
  readonly isa: Isa;
  /** The encoding at each word where an instruction starts. */
  readonly encodings: Uint32Array;
  readonly stops: Stop[] = [];
  /** Every instruction that reads the PC without branching, in the order found. */
  readonly pcReaders: number[] = [];
  instructionCount = 0;
  readonly #pending: number[] = [];
  readonly #fill: number;
  /** Empty if the fill is an instruction, which then ends a run by itself. */
  readonly #padding: readonly number[];

  /** `functionEnds` has the word after each function whose symbol gives its size. */
  constructor(
    readonly table: EncodingTable,
    readonly space: CodeSpace,
    readonly functionEnds: ReadonlySet<number> = new Set(),
    { fill, padding }: Pick<Emitter, "fill" | "padding"> = { fill: 0, padding: [] },
  ) {
    this.marks = new Uint8Array(space.sourceWords);
    this.isa = table.isa;
    this.#fill = fill;
    this.#padding = table.find(Uint32Array.of(fill), 0, 1) === NO_ENCODING ? padding : [];
    this.encodings = new Uint32Array(space.sourceWords);
  }

  startsInstruction(word: number): boolean {
    return (this.marks[word] & LENGTH_MASK) !== 0;
  }

  /** The opcode id of the instruction that starts at `word`. */
  idAt(word: number): number {
    return this.table.ids[this.encodings[word]];
  }

  isCode(word: number): boolean {
    return (this.marks[word] & (LENGTH_MASK | INTERIOR)) !== 0;
  }

  /** Decodes everything that direct control flow reaches from `word`. */
  visit(word: number): void {
    this.#pending.push(word, word);
    while (this.#pending.length > 0) {
      const from = this.#pending.pop()!;
      this.#decodeRun(this.#pending.pop()!, from);
    }
  }

  /** The word that the direct branch, call or relative jump at `word` goes to; -1 if that is no code. */
  targetOf(word: number): number {
    const { words } = this.space;
    const distance = this.isa.flow[this.idAt(word)] === Flow.RelativeJump
      ? relativeJumpDistance(words, word, this.marks[word] & LENGTH_MASK)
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

  #decodeRun(start: number, from: number): void {
    const { isa, table, marks, encodings } = this;
    const { words } = this.space;
    const end = this.space.sectionEnd(start);
    const isPadded = this.#padding.length > 0;
    marks[start] |= LEADER;
    for (let at = start, previous = from; (marks[at] & LENGTH_MASK) === 0;) {
      if (marks[at] & INTERIOR) return this.#stop(previous, "overlaps-instruction");
      const encoding = table.find(words, at, end);
      if (encoding === NO_ENCODING) return this.#stop(at, "undecodable");
      const id = table.ids[encoding];
      const next = at + table.lengths[encoding];
      for (let inner = at + 1; inner < next; inner++) {
        if (marks[inner] & (LENGTH_MASK | INTERIOR)) return this.#stop(at, "overlaps-instruction");
      }
      for (let inner = at + 1; inner < next; inner++) marks[inner] = INTERIOR;
      marks[at] |= next - at;
      encodings[at] = encoding;
      this.instructionCount++;

      const flow = isa.flow[id];
      if (flow === Flow.Next) {
        if (isa.traits[id] & Trait.ReadsPc) this.pcReaders.push(at);
      } else {
        if (hasDirectTarget(flow)) this.#follow(at);
        if (flow === Flow.Leave && isa.traits[id] & Trait.ReadsPc) this.#stop(at, "forks");
        if (!fallsThrough(flow)) return;
        if (next < end) marks[next] |= LEADER;
      }
      if (next === end) {
        // A callee or a trap handler that never comes back leaves nothing after it. Nor does a compiler put anything
        // after code that it knows is never reached: such a function just ends, where its symbol says.
        const runsOn = flow === Flow.Next || flow === Flow.ConditionalBranch;
        if (runsOn && !this.functionEnds.has(end)) this.#stop(at, "runs-off-section");
        return;
      }
      if (isPadded && this.#padding.includes(words[next]) && this.#endsBefore(next, end, flow)) return;
      previous = at;
      at = next;
    }
  }

  /** Whether code that is never left runs into our fill, or into nothing but padding up to the section's end. */
  #endsBefore(word: number, end: number, flow: number): boolean {
    const { words } = this.space;
    if (words[word] === this.#fill) return true;
    return (isCall(flow) || flow === Flow.Trap || this.functionEnds.has(word)) &&
      words.subarray(word, end).every((other) => this.#padding.includes(other));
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

export function hasDirectTarget(flow: number): boolean {
  return flow === Flow.Branch || flow === Flow.ConditionalBranch || flow === Flow.Call || flow === Flow.RelativeJump;
}

export function isCall(flow: number): boolean {
  return flow === Flow.Call || flow === Flow.IndirectCall;
}

export function fallsThrough(flow: number): boolean {
  return flow === Flow.Next || flow === Flow.ConditionalBranch || isCall(flow) || flow === Flow.Trap;
}
