/**
 * The output code, and the map that says where each byte of it came from. Layout writes here only once all is planned.
 *
 * @module
 */

import type { Program } from "../analysis/program.ts";
import { AddressMap, SpanKind } from "../object/address_map.ts";
import { jumpsFor } from "./jumps.ts";

export class Image {
  readonly appended: Uint32Array;
  /** Where the next write goes. */
  address = 0;
  readonly #program: Program;
  readonly #appendedAddress: number;
  /** Copies of the code sections that have been written to, by position in `CodeSpace.sections`. */
  readonly #sections = new Map<number, Uint32Array>();
  readonly #sectionSpans = new AddressMap();
  readonly #appendedSpans = new AddressMap();
  #words: Uint32Array;
  #spans: AddressMap;
  #base = 0;

  constructor(program: Program, appendedAddress: number, appendedBytes: number) {
    this.#program = program;
    this.#appendedAddress = this.#base = appendedAddress;
    this.#words = this.appended = new Uint32Array(appendedBytes / 4);
    this.#spans = this.#appendedSpans;
  }

  seek(address: number): this {
    this.address = address;
    if (address >= this.#base && address < this.#base + 4 * this.#words.length) return this;
    if (address >= this.#appendedAddress) {
      this.#words = this.appended;
      this.#spans = this.#appendedSpans;
      this.#base = this.#appendedAddress;
      return this;
    }
    const { space } = this.#program;
    const section = space.sectionOf(space.wordAt(address));
    if (!this.#sections.has(section)) {
      this.#sections.set(section, space.words.slice(space.sectionStarts[section], space.sectionStarts[section + 1]));
    }
    this.#words = this.#sections.get(section)!;
    this.#spans = this.#sectionSpans;
    this.#base = space.sections[section].address;
    return this;
  }

  /** Writes instructions of one block of the edited program. */
  instructions(first: number, end: number): void {
    const { at, lengths, space } = this.#program;
    const { words: from, sourceWords } = space;
    const to = this.#words;
    let position = (this.address - this.#base) >>> 2;
    for (let index = first; index < end;) {
      const start = at[index];
      let next = start + lengths[index++];
      if (start < sourceWords) {
        while (index < end && at[index] === next && next < sourceWords) next += lengths[index++];
        this.#span(4 * (next - start), space.addressOf(start), SpanKind.Copy, 0);
      } else {
        this.#span(4 * (next - start), space.addressOf(space.originOf(start)), SpanKind.Added, space.passOf(start));
      }
      for (let word = start; word < next; word++) to[position++] = from[word];
    }
  }

  /** Writes layout's own code, which leads to the source instruction at `towards`. */
  route(words: ArrayLike<number>, towards: number): void {
    const position = (this.address - this.#base) >>> 2;
    for (let n = 0; n < words.length; n++) this.#words[position + n] = words[n];
    this.#span(4 * words.length, towards, SpanKind.Route, 0);
  }

  branch(to: number, towards: number): void {
    this.#words[(this.address - this.#base) >>> 2] = jumpsFor(this.#program.isa).branch(this.address, to);
    this.#span(4, towards, SpanKind.Route, 0);
  }

  /** Writes `s_nop`s that run on into the source instruction at `towards`. */
  nops(bytes: number, towards: number): void {
    this.#repeat(jumpsFor(this.#program.isa).nop, bytes, towards, SpanKind.Route);
  }

  /** Writes `s_code_end`, so that a stray jump faults. */
  fill(bytes: number): void {
    this.#repeat(jumpsFor(this.#program.isa).codeEnd, bytes, 0, SpanKind.Fill);
  }

  /** The words of an instruction that has been written, or that is still where the source has it, to change. */
  edit(address: number, length: number, isUnmoved: boolean = false): Uint32Array {
    this.seek(address);
    if (isUnmoved) this.#span(4 * length, address, SpanKind.Copy, 0);
    const position = (address - this.#base) >>> 2;
    return this.#words.subarray(position, position + length);
  }

  /** The changed code sections, by section index. */
  sections(): Map<number, Uint8Array> {
    const { sections } = this.#program.space;
    return new Map([...this.#sections].map(([n, words]) => [sections[n].index, new Uint8Array(words.buffer)]));
  }

  map(): AddressMap {
    const map = new AddressMap(this.#sectionSpans.count + this.#appendedSpans.count);
    addInOrder(map, this.#sectionSpans);
    addInOrder(map, this.#appendedSpans);
    return map;
  }

  #repeat(word: number, bytes: number, towards: number, kind: SpanKind): void {
    if (bytes === 0) return;
    const position = (this.address - this.#base) >>> 2;
    this.#words.fill(word, position, position + bytes / 4);
    this.#span(bytes, towards, kind, 0);
  }

  #span(bytes: number, oldAddress: number, kind: SpanKind, pass: number): void {
    this.#spans.add(this.address, bytes, oldAddress, kind, pass);
    this.address += bytes;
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
