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
import type { Emitter } from "../target/target.ts";

/** Layout's own code, which leads to the source instruction at `towards`. */
export interface RouteCode {
  readonly words: readonly number[];
  readonly towards: number;
  /** For a jump to or from a trampoline, the block of its window. */
  readonly block: number | undefined;
}

export class Image {
  readonly appended: Uint32Array;
  readonly routes: RouteCode[] = [];
  /** Where the next write goes. */
  address = 0;
  readonly #program: Program;
  readonly #space: CodeSpace;
  readonly #emit: Emitter;
  readonly #appendedAddress: number;
  readonly #appendedSpans = new AddressMap();
  /** In the order written. The words of all but fills follow one another in the journal. */
  readonly #sectionSpans = new AddressMap();
  #journal = new Uint32Array(64);
  #journalLength = 0;
  /** Address and word, in turn, of later changes to the sections. */
  readonly #corrections: number[] = [];
  /** By address, the index in `routes` of nops, which may hold the room for a correction. */
  readonly #nops = new Map<number, number>();
  /** Where the span that was last opened has its words. */
  #position = 0;

  constructor(program: Program, appendedAddress: number, appendedBytes: number) {
    this.#program = program;
    this.#space = program.space;
    this.#emit = program.target.emit;
    this.#appendedAddress = appendedAddress;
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
    const { words: from, sourceWords } = space;
    for (let index = first; index < end;) {
      const start = at[index];
      let next = start + lengths[encodings[index++]];
      const isCopy = start < sourceWords;
      while (isCopy && index < end && at[index] === next && next < sourceWords) next += lengths[encodings[index++]];
      const to = isCopy
        ? this.#open(next - start, space.addressOf(start), SpanKind.Copy, 0)
        : this.#open(next - start, space.addressOf(space.originOf(start)), SpanKind.Added, space.passOf(start));
      for (let word = start, position = this.#position; word < next; word++) to[position++] = from[word];
    }
  }

  /** Writes a `RouteCode`. */
  route(words: readonly number[], towards: number, block?: number): void {
    this.routes.push({ words, towards, block });
    const to = this.#open(words.length, towards, SpanKind.Route, 0);
    for (let n = 0; n < words.length; n++) to[this.#position + n] = words[n];
  }

  branch(to: number, towards: number, block?: number): void {
    this.route([this.#emit.branch(this.address, to)], towards, block);
  }

  /** Writes nops that run on into the source instruction at `towards`. */
  nops(bytes: number, towards: number): void {
    if (bytes <= 0) return;
    this.#nops.set(this.address, this.routes.length);
    this.route(Array(bytes / 4).fill(this.#emit.nop), towards);
  }

  /** Writes words at which a stray jump stops. */
  fill(bytes: number): void {
    if (bytes === 0) return;
    const isAppended = this.address >= this.#appendedAddress;
    const to = this.#open(bytes / 4, 0, SpanKind.Fill, 0);
    if (isAppended) to.fill(this.#emit.fill, this.#position, this.#position + bytes / 4);
  }

  /** Changes words that have been written. */
  correct(address: number, words: ArrayLike<number>): void {
    const route = this.#nops.get(address);
    if (route !== undefined) this.routes[route] = { ...this.routes[route], words: Array.from(words) };
    for (let n = 0; n < words.length; n++, address += 4) {
      if (address < this.#appendedAddress) this.#corrections.push(address, words[n]);
      else this.appended[(address - this.#appendedAddress) >>> 2] = words[n];
    }
  }

  /** The changed code sections, by section index. It needs none of the program's arrays. */
  sections(): Map<number, Uint8Array> {
    const space = this.#space;
    const copies = new Map<number, Uint32Array>();
    const copyHolding = (address: number): Uint32Array => {
      const word = space.wordAt(address);
      const number = space.sectionOf(word);
      if (!copies.has(number)) copies.set(number, sectionWords(this.#program.object, space.sections[number]).slice());
      this.#position = word - space.sectionStarts[number];
      return copies.get(number)!;
    };
    const spans = this.#sectionSpans;
    for (let span = 0, from = 0; span < spans.count; span++) {
      // Spans that touch are merged, even across the edge of a section.
      for (let address = spans.newAddress(span), left = spans.size(span) / 4; left > 0;) {
        const to = copyHolding(address);
        const count = Math.min(left, to.length - this.#position);
        if (spans.kind(span) === SpanKind.Fill) to.fill(this.#emit.fill, this.#position, this.#position + count);
        else for (let n = 0; n < count; n++) to[this.#position + n] = this.#journal[from++];
        address += 4 * count;
        left -= count;
      }
    }
    for (let n = 0; n < this.#corrections.length; n += 2) {
      const to = copyHolding(this.#corrections[n]);
      to[this.#position] = this.#corrections[n + 1];
    }
    return new Map([...copies].map(([number, words]) => [space.sections[number].index, new Uint8Array(words.buffer)]));
  }

  map(): AddressMap {
    const map = new AddressMap(this.#sectionSpans.count + this.#appendedSpans.count);
    addInOrder(map, this.#sectionSpans);
    addInOrder(map, this.#appendedSpans);
    return map;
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
