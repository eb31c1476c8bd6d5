/**
 * The output code, and the map that says where each byte of it came from. Layout writes here only once all is planned.
 *
 * Writes are kept in journals, so that the code need not exist until the decoded program is gone.
 *
 * @module
 */

import type { CodeSpace } from "../analysis/code_space.ts";
import type { Program } from "../analysis/program.ts";
import { AddressMap, SpanKind } from "../object/address_map.ts";
import { sectionAt } from "../object/read.ts";
import type { Hole } from "../object/types.ts";
import { entryOf } from "../support/cached.ts";
import { release } from "../support/release.ts";
import type { Emitter } from "../target/target.ts";
import { copyOfSection, Journal, type Memory } from "./journal.ts";
import type { Patch } from "./patches.ts";

/** Layout's own code, which leads to the source instruction at `towards`. */
export interface RouteCode {
  instructions: number;
  readonly towards: number;
  /** For a jump to or from a trampoline, the block of its window. */
  readonly block: number | undefined;
}

export class Image {
  /** Consecutive ones with the same `towards` and `block`, such as the hops of a chain, share an entry. */
  readonly routes: RouteCode[] = [];
  /** Where the next write goes. */
  address = 0;
  readonly #program: Program;
  readonly #space: CodeSpace;
  readonly #emit: Emitter;
  readonly #appendedAddress: number;
  readonly #inSections = new Journal(4, 16);
  readonly #appended: Journal;
  /** By address, the routes that hold the room for a correction. */
  readonly #reserved = new Map<number, RouteCode>();
  /** Where the span that was last opened has its words. */
  #position = 0;

  constructor(program: Program, appendedAddress: number, patches: readonly Patch[]) {
    this.#program = program;
    this.#space = program.space;
    this.#emit = program.target.emit;
    this.#appendedAddress = appendedAddress;
    let words = 16;
    for (const { sourceWords, growth } of patches) words += sourceWords + growth / 4;
    // A patch makes a span or two, and the code between two patches one.
    this.#appended = new Journal(3 * patches.length + 8, words);
  }

  seek(address: number): this {
    this.address = address;
    return this;
  }

  /** Writes consecutive instructions of the edited program. */
  instructions(first: number, end: number): void {
    const { at, encodings, table: { lengths } } = this.#program;
    const space = this.#space;
    const { words, sourceWords } = space;
    for (let index = first; index < end;) {
      const start = at[index];
      let next = start + lengths[encodings[index++]];
      if (start < sourceWords) {
        while (index < end && at[index] === next && next < sourceWords) next += lengths[encodings[index++]];
        this.#open(next - start, space.addressOf(start), SpanKind.Copy, 0);
        continue;
      }
      const origin = space.originOf(start);
      const pass = space.passOf(start);
      while (index < end && at[index] === next && space.originOf(next) === origin && space.passOf(next) === pass) {
        next += lengths[encodings[index++]];
      }
      const to = this.#open(next - start, space.addressOf(origin), SpanKind.Added, pass);
      for (let word = start, position = this.#position; word < next; word++) to[position++] = words[word];
    }
  }

  /** The same for source instructions of one block, with no patch among them. */
  copy(first: number, end: number): void {
    const program = this.#program;
    const start = program.at[first];
    this.#open(
      program.at[end - 1] + program.wordCount(end - 1) - start,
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
    if (bytes !== 0) this.#open(bytes / 4, 0, SpanKind.Fill, 0);
  }

  /** Changes words that have been written. */
  correct(address: number, words: Uint32Array): void {
    for (let n = 0; n < words.length; n++) this.correctWord(address + 4 * n, words[n]);
  }

  correctWord(address: number, word: number): void {
    this.#journalAt(address).correct(address, word);
  }

  /** The changed code sections, by section index. Like `appendedCode`, it needs none of the program's arrays. */
  sections(holes: readonly Hole[]): Map<number, Uint8Array> {
    const { object } = this.#program;
    const copies = new Map<number, Memory>();
    this.#inSections.replay(object, this.#emit.fill, holes, (address) => {
      const section = sectionAt(object, address)!;
      return entryOf(copies, section.index, () => copyOfSection(object, section, holes));
    });
    return new Map(Array.from(copies, ([index, { words }]) => [index, new Uint8Array(words.buffer)]));
  }

  appendedCode(bytes: number): Uint8Array {
    const memory = { address: this.#appendedAddress, words: new Uint32Array(bytes / 4) };
    this.#appended.replay(this.#program.object, this.#emit.fill, [], () => memory);
    return new Uint8Array(memory.words.buffer);
  }

  map(): AddressMap {
    const map = new AddressMap(this.#inSections.spans.count + this.#appended.spans.count);
    addInOrder(map, this.#inSections.spans);
    addInOrder(map, this.#appended.spans);
    return map;
  }

  /** Nothing may use it afterwards. */
  release(): void {
    for (const { spans, words } of [this.#inSections, this.#appended]) {
      spans.release();
      release(words);
    }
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

  #journalAt(address: number): Journal {
    return address < this.#appendedAddress ? this.#inSections : this.#appended;
  }

  /** Records a span at the current address, and gives the array in which any new words go, from `#position` on. */
  #open(count: number, oldAddress: number, kind: SpanKind, pass: number): Uint32Array {
    const journal = this.#journalAt(this.address);
    this.#position = journal.open(this.address, count, oldAddress, kind, pass);
    this.address += 4 * count;
    return journal.words;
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
