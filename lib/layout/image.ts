/**
 * The output code, and the map that says where each byte of it came from. Layout writes here only once all is planned.
 *
 * Writes to the source's sections are kept as a journal, so that copies of those need not exist until the decoded
 * program is gone.
 *
 * @module
 */

import type { CodeSpace } from "../analysis/code_space.ts";
import type { Program } from "../analysis/program.ts";
import { AddressMap, SpanKind } from "../object/address_map.ts";
import { sectionWords } from "../object/read.ts";
import type { Hole } from "../object/types.ts";
import type { Emitter } from "../target/target.ts";

/** Layout's own code, which leads to the source instruction at `towards`. */
export interface RouteCode {
  instructions: number;
  readonly towards: number;
  /** For a jump to or from a trampoline, the block of its window. */
  readonly block: number | undefined;
}

/** From this many words on, a block copy is worth the view that it needs. */
const LONG_RUN = 48;

export class Image {
  readonly appended: Uint32Array;
  /** The hops of a chain count as one. */
  readonly routes: RouteCode[] = [];
  /** Where the next write goes. */
  address = 0;
  readonly #program: Program;
  readonly #space: CodeSpace;
  readonly #emit: Emitter;
  readonly #appendedAddress: number;
  readonly #appendedSpans: AddressMap;
  /** In the order written. The words of all but fills follow one another in the journal. */
  readonly #sectionSpans = new AddressMap(4);
  #journal = new Uint32Array(16);
  #journalLength = 0;
  /** Address and word, in turn, of later changes to the sections. */
  readonly #corrections: number[] = [];
  /** By address, the routes that hold the room for a correction. */
  readonly #reserved = new Map<number, RouteCode>();
  /** Where the span that was last opened has its words. */
  #position = 0;

  constructor(program: Program, appendedAddress: number, appendedBytes: number, patchCount: number) {
    this.#program = program;
    this.#space = program.space;
    this.#emit = program.target.emit;
    this.#appendedAddress = appendedAddress;
    // Most patches make one span, and so does the code between two.
    this.#appendedSpans = new AddressMap(2 * patchCount + 8);
    this.appended = new Uint32Array(appendedBytes / 4);
  }

  seek(address: number): this {
    this.address = address;
    return this;
  }

  /** Writes consecutive instructions of the edited program. */
  instructions(first: number, end: number): void {
    const { at, encodings, table: { lengths } } = this.#program;
    const space = this.#space;
    const { sourceWords } = space;
    for (let index = first; index < end;) {
      const start = at[index];
      let next = start + lengths[encodings[index++]];
      if (start < sourceWords) {
        while (index < end && at[index] === next && next < sourceWords) next += lengths[encodings[index++]];
        this.#write(start, next, space.addressOf(start), SpanKind.Copy, 0);
        continue;
      }
      const origin = space.originOf(start);
      const pass = space.passOf(start);
      while (index < end && at[index] === next && space.originOf(next) === origin && space.passOf(next) === pass) {
        next += lengths[encodings[index++]];
      }
      this.#write(start, next, space.addressOf(origin), SpanKind.Added, pass);
    }
  }

  /** The same for source instructions of one block, with no patch among them. */
  copy(first: number, end: number): void {
    const program = this.#program;
    const start = program.at[first];
    this.#write(
      start,
      program.at[end - 1] + program.wordCount(end - 1),
      this.#space.addressOf(start),
      SpanKind.Copy,
      0,
    );
  }

  /** Writes a `RouteCode`. */
  route(words: readonly number[], towards: number, block?: number): void {
    const to = this.#open(words.length, towards, SpanKind.Route, 0);
    for (let n = 0; n < words.length; n++) to[this.#position + n] = words[n];
    this.#noteRoute(this.#countInstructions(to, this.#position, this.#position + words.length), towards, block);
  }

  branch(target: number, towards: number, block?: number): void {
    const word = this.#emit.branch(this.address, target);
    const to = this.#open(1, towards, SpanKind.Route, 0);
    to[this.#position] = word;
    this.#noteRoute(1, towards, block);
  }

  /** Writes nops that run on into the source instruction at `towards`. */
  nops(bytes: number, towards: number): void {
    if (bytes <= 0) return;
    const to = this.#open(bytes / 4, towards, SpanKind.Route, 0);
    to.fill(this.#emit.nop, this.#position, this.#position + bytes / 4);
    this.#noteRoute(bytes / 4, towards, undefined);
  }

  /** The same, as room for `fillReserved`. */
  reserve(bytes: number, towards: number): void {
    const { address } = this;
    this.nops(bytes, towards);
    this.#reserved.set(address, this.routes[this.routes.length - 1]);
  }

  fillReserved(address: number, words: readonly number[]): void {
    const code = Uint32Array.from(words);
    this.#reserved.get(address)!.instructions += this.#countInstructions(code, 0, code.length) - code.length;
    this.correct(address, code);
  }

  /** Writes words at which a stray jump stops. */
  fill(bytes: number): void {
    if (bytes === 0) return;
    const isAppended = this.address >= this.#appendedAddress;
    const to = this.#open(bytes / 4, 0, SpanKind.Fill, 0);
    if (isAppended) to.fill(this.#emit.fill, this.#position, this.#position + bytes / 4);
  }

  /** Changes words that have been written. */
  correct(address: number, words: Uint32Array): void {
    for (let n = 0; n < words.length; n++) this.correctWord(address + 4 * n, words[n]);
  }

  correctWord(address: number, word: number): void {
    if (address < this.#appendedAddress) this.#corrections.push(address, word);
    else this.appended[(address - this.#appendedAddress) >>> 2] = word;
  }

  /**
   * The changed code sections, by section index. It needs none of the program's arrays. The `holes` stay zero, so that
   * memory which the file has no use for is never touched.
   */
  sections(holes: readonly Hole[]): Map<number, Uint8Array> {
    const space = this.#space;
    const copies: Uint32Array[] = [];
    const copyHolding = (address: number): Uint32Array => {
      const word = space.wordAt(address);
      const number = space.sectionOf(word);
      this.#position = word - space.sectionStarts[number];
      return copies[number] ??= this.#copyOfSection(number, holes);
    };
    const spans = this.#sectionSpans;
    for (let span = 0, from = 0; span < spans.count; span++) {
      // Spans that touch are merged, even across the edge of a section.
      for (let address = spans.newAddress(span), left = spans.size(span) / 4; left > 0;) {
        const to = copyHolding(address);
        const count = Math.min(left, to.length - this.#position);
        if (spans.kind(span) === SpanKind.Fill) {
          const start = this.#position - address / 4;
          aroundHoles(holes, address, count, (first, end) => to.fill(this.#emit.fill, start + first, start + end));
        } else for (let n = 0; n < count; n++) to[this.#position + n] = this.#journal[from++];
        address += 4 * count;
        left -= count;
      }
    }
    for (let n = 0; n < this.#corrections.length; n += 2) {
      const to = copyHolding(this.#corrections[n]);
      to[this.#position] = this.#corrections[n + 1];
    }
    const sections = new Map<number, Uint8Array>();
    copies.forEach((words, number) => sections.set(space.sections[number].index, new Uint8Array(words.buffer)));
    return sections;
  }

  map(): AddressMap {
    const map = new AddressMap(this.#sectionSpans.count + this.#appendedSpans.count);
    addInOrder(map, this.#sectionSpans);
    addInOrder(map, this.#appendedSpans);
    return map;
  }

  #copyOfSection(number: number, holes: readonly Hole[]): Uint32Array {
    const section = this.#space.sections[number];
    const words = sectionWords(this.#program.object, section);
    const copy = new Uint32Array(words.length);
    const start = section.address / 4;
    aroundHoles(
      holes,
      section.address,
      words.length,
      (first, end) => copy.set(words.subarray(first - start, end - start), first - start),
    );
    return copy;
  }

  /** Writes the words of the code space from `start` up to `end`. */
  #write(start: number, end: number, oldAddress: number, kind: SpanKind, pass: number): void {
    const from = this.#space.words;
    const to = this.#open(end - start, oldAddress, kind, pass);
    if (end - start >= LONG_RUN) to.set(from.subarray(start, end), this.#position);
    else for (let word = start, position = this.#position; word < end; word++) to[position++] = from[word];
  }

  #countInstructions(words: Uint32Array, at: number, end: number): number {
    const { table } = this.#program;
    let count = 0;
    for (; at < end; count++) {
      const encoding = table.find(words, at, end);
      at += Math.max(table.lengths[encoding], 1);
    }
    return count;
  }

  #noteRoute(instructions: number, towards: number, block: number | undefined): void {
    const last = this.routes.at(-1);
    if (last?.towards === towards && last.block === block) last.instructions += instructions;
    else this.routes.push({ instructions, towards, block });
  }

  /** Records a span at the current address, and gives the array in which its words go, from `#position` on. */
  #open(words: number, oldAddress: number, kind: SpanKind, pass: number): Uint32Array {
    const { address } = this;
    this.address += 4 * words;
    if (address >= this.#appendedAddress) {
      this.#appendedSpans.add(address, 4 * words, oldAddress, kind, pass);
      this.#position = (address - this.#appendedAddress) >>> 2;
      return this.appended;
    }
    this.#sectionSpans.add(address, 4 * words, oldAddress, kind, pass);
    this.#position = this.#journalLength;
    if (kind !== SpanKind.Fill) this.#journalLength += words;
    if (this.#journalLength > this.#journal.length) {
      const larger = new Uint32Array(2 * this.#journalLength);
      larger.set(this.#journal);
      this.#journal = larger;
    }
    return this.#journal;
  }
}

/** Visits the parts of some words that lie in no hole, each by its first word and its end, as addresses divided by 4. */
function aroundHoles(
  holes: readonly Hole[],
  address: number,
  words: number,
  visit: (first: number, end: number) => void,
): void {
  const end = address + 4 * words;
  for (let n = 0; n < holes.length && holes[n].start < end; n++) {
    if (holes[n].start > address) visit(address / 4, holes[n].start / 4);
    address = Math.max(address, holes[n].end);
  }
  if (address < end) visit(address / 4, end / 4);
}

function addInOrder(map: AddressMap, spans: AddressMap): void {
  let isSorted = true;
  for (let span = 1; span < spans.count && isSorted; span++) {
    isSorted = spans.newAddress(span - 1) < spans.newAddress(span);
  }
  if (isSorted) return map.addAll(spans);
  // Sorting 64-bit keys needs no comparison function, which is several times quicker.
  const keys = new BigUint64Array(spans.count);
  const halves = new Uint32Array(keys.buffer);
  for (let span = 0; span < spans.count; span++) {
    halves[2 * span] = span;
    halves[2 * span + 1] = spans.newAddress(span);
  }
  keys.sort();
  for (let n = 0; n < spans.count; n++) map.addSpanOf(spans, halves[2 * n]);
}
