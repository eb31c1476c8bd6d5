/**
 * A record of writes to code, from which the code itself can be made later. It keeps only the words that are new: copies
 * are taken from the source when it is replayed.
 *
 * @module
 */

import { AddressMap, SpanKind } from "../object/address_map.ts";
import { sectionAt, sectionWords } from "../object/read.ts";
import type { CodeObject, Hole, Section } from "../object/types.ts";
import { withRoom } from "../support/arrays.ts";
import { entryOf } from "../support/cached.ts";

/** The words that start at an address. */
export interface Memory {
  readonly address: number;
  readonly words: Uint32Array;
}

/** From this many words on, a block copy is worth the view that it needs. */
const LONG_RUN = 48;

export class Journal {
  /** In the order written. */
  readonly spans: AddressMap;
  /** Those of the added spans and the routes, one after another. Replaced as it grows. */
  words: Uint32Array;
  #length = 0;
  /** Address and word, in turn, of later changes. */
  readonly #corrections: number[] = [];

  constructor(expectedSpans: number, expectedWords: number) {
    this.spans = new AddressMap(expectedSpans);
    this.words = new Uint32Array(expectedWords);
  }

  /** Records a span. If its words are new, they must be put in `words`, from the position that this gives. */
  open(address: number, count: number, oldAddress: number, kind: SpanKind, pass: number): number {
    this.spans.add(address, 4 * count, oldAddress, kind, pass);
    const position = this.#length;
    if (kind === SpanKind.Added || kind === SpanKind.Route) this.#length += count;
    if (this.#length > this.words.length) this.words = withRoom(this.words, this.#length);
    return position;
  }

  correct(address: number, word: number): void {
    this.#corrections.push(address, word);
  }

  /** Makes the writes, but for the fill of `holes`. `memoryAt` gives where an address is. */
  replay(object: CodeObject, fill: number, holes: readonly Hole[], memoryAt: (address: number) => Memory): void {
    const { spans } = this;
    const sources = new Map<Section, Memory>();
    const sourceAt = (address: number): Memory => {
      const section = sectionAt(object, address)!;
      return entryOf(sources, section, () => memoryOf(object, section));
    };
    let target = NO_MEMORY;
    let source = NO_MEMORY;
    for (let span = 0, position = 0; span < spans.count; span++) {
      const kind = spans.kind(span);
      const start = spans.newAddress(span);
      // Spans that touch are merged, even across the edge of a section.
      for (let address = start, end = start + spans.size(span); address < end;) {
        if (wordsLeft(target, address) === 0) target = memoryAt(address);
        let count = Math.min(end - address >>> 2, wordsLeft(target, address));
        if (kind === SpanKind.Copy) {
          const oldAddress = spans.oldAddress(span) + address - start;
          if (wordsLeft(source, oldAddress) === 0) source = sourceAt(oldAddress);
          count = Math.min(count, wordsLeft(source, oldAddress));
          copyWords(source.words, oldAddress - source.address >>> 2, count, target, address);
        } else if (kind === SpanKind.Fill) {
          fillAround(holes, target, address, address + 4 * count, fill);
        } else {
          copyWords(this.words, position, count, target, address);
          position += count;
        }
        address += 4 * count;
      }
    }
    const corrections = this.#corrections;
    for (let n = 0; n < corrections.length; n += 2) {
      if (wordsLeft(target, corrections[n]) === 0) target = memoryAt(corrections[n]);
      target.words[corrections[n] - target.address >>> 2] = corrections[n + 1];
    }
  }
}

const NO_MEMORY: Memory = { address: 0, words: new Uint32Array(0) };

/** From an address on; 0 if it lies outside. */
function wordsLeft({ address: start, words }: Memory, address: number): number {
  return address < start ? 0 : Math.max(0, words.length - (address - start >>> 2));
}

function memoryOf(object: CodeObject, section: Section): Memory {
  return { address: section.address, words: sectionWords(object, section) };
}

function copyWords(
  from: Uint32Array,
  first: number,
  count: number,
  { address: start, words }: Memory,
  address: number,
): void {
  const position = address - start >>> 2;
  if (count >= LONG_RUN) words.set(from.subarray(first, first + count), position);
  else for (let n = 0; n < count; n++) words[position + n] = from[first + n];
}

function fillAround(
  holes: readonly Hole[],
  { address, words }: Memory,
  start: number,
  end: number,
  fill: number,
): void {
  aroundHoles(holes, start, end, (from, to) => words.fill(fill, from - address >>> 2, to - address >>> 2));
}

/** Visits the parts of a range of addresses that lie in no hole. */
function aroundHoles(
  holes: readonly Hole[],
  start: number,
  end: number,
  visit: (start: number, end: number) => void,
): void {
  for (let n = 0; n < holes.length && holes[n].start < end; n++) {
    if (holes[n].start > start) visit(start, holes[n].start);
    start = Math.max(start, holes[n].end);
  }
  if (start < end) visit(start, end);
}

/** A copy of a code section. Its `holes` stay zero, so that their memory is never touched. */
export function copyOfSection(object: CodeObject, section: Section, holes: readonly Hole[]): Memory {
  const source = memoryOf(object, section);
  const copy = { address: source.address, words: new Uint32Array(source.words.length) };
  aroundHoles(
    holes,
    source.address,
    source.address + source.words.byteLength,
    (start, end) => copyWords(source.words, start - source.address >>> 2, end - start >>> 2, copy, start),
  );
  return copy;
}
