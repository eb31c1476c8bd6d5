/**
 * Leaves stretches of code sections out of the file. No address changes: a section or a segment with a hole becomes one
 * for each side, and the loader zeroes the memory between them.
 *
 * @module
 */

import { InternalError } from "../support/errors.ts";
import { lastAtOrBelow } from "../support/search.ts";
import { hex } from "../support/text.ts";
import { sectionAt } from "./read.ts";
import type { CodeObject, Hole, Section, Segment } from "./types.ts";
import { isCode } from "./validate.ts";
import * as elf from "./elf.ts";

/** Of both ends of a hole, so that what follows it keeps the alignment of code, in memory and in the file. */
export const HOLE_ALIGNMENT = 256;

interface Cut {
  /** Both are offsets in the source. */
  readonly start: number;
  readonly end: number;
  /** By how much this cut and those before it shorten the file. */
  total: number;
}

export class Holes {
  readonly #holes: readonly Hole[];
  readonly #cuts: Cut[];

  constructor(object: CodeObject, holes: readonly Hole[]) {
    this.#holes = holes;
    this.#cuts = holes.map(({ start, end }, n) => {
      const section = sectionAt(object, start);
      if (
        section === undefined || !isCode(section) || end <= start || end >= section.address + section.size ||
        start % HOLE_ALIGNMENT !== 0 || end % HOLE_ALIGNMENT !== 0 || (n > 0 && start <= holes[n - 1].end)
      ) throw new InternalError(`Cannot leave out the code from ${hex(start)} to ${hex(end)}`);
      const shift = section.offset - section.address;
      return { start: start + shift, end: end + shift, total: 0 };
    }).sort((a, b) => a.start - b.start);
    let total = 0;
    for (const cut of this.#cuts) cut.total = total += cut.end - cut.start;
  }

  get isEmpty(): boolean {
    return this.#cuts.length === 0;
  }

  /** Where an offset in the source is in the output. */
  offsetOf(offset: number): number {
    const cuts = this.#cuts;
    if (cuts.length === 0) return offset;
    const cut = cuts[lastAtOrBelow(cuts.length, (n) => cuts[n].start, offset)];
    return cut === undefined ? offset : Math.max(offset, cut.end) - cut.total;
  }

  /** What is left of the source's first `end` bytes. */
  bytesOf(source: Uint8Array, end: number): Uint8Array[] {
    const cuts = this.#cuts;
    return [0, ...cuts.map((cut) => cut.end)].map((start, n) => source.subarray(start, cuts[n]?.start ?? end));
  }

  /** What is left of a code section, with the source's offsets. */
  partsOf(section: Section): Section[] {
    return this.#around(section.address, section.size).map(({ start, end }) => ({
      ...section,
      address: start,
      offset: section.offset + start - section.address,
      size: end - start,
      alignment: start === section.address ? section.alignment : Math.min(section.alignment, HOLE_ALIGNMENT),
    }));
  }

  /** What a segment becomes, with the output's offsets. Each part's memory includes the hole after it. */
  segmentsOf(segment: Segment): Segment[] {
    const { type, address, fileSize, memorySize } = segment;
    if (this.isEmpty) return [segment];
    const parts = type === elf.PT_LOAD
      ? this.#around(address, fileSize)
      : [{ start: address, end: address + fileSize }];
    return parts.map(({ start, end }, n) => {
      const oldOffset = segment.offset + start - address;
      const offset = this.offsetOf(oldOffset);
      const isCongruent = (oldOffset - offset) % segment.alignment === 0;
      return {
        ...segment,
        address: start,
        offset,
        fileSize: this.offsetOf(oldOffset + end - start) - offset,
        memorySize: parts.length === 1 && start === address
          ? memorySize
          : (parts[n + 1]?.start ?? address + memorySize) - start,
        alignment: isCongruent ? segment.alignment : Math.min(segment.alignment, HOLE_ALIGNMENT),
      };
    });
  }

  /** The stretches of a range of addresses that are in no hole. */
  #around(address: number, size: number): Hole[] {
    const parts: Hole[] = [];
    let next = address;
    for (const { start, end } of this.#holes) {
      if (start < address || start >= address + size) continue;
      if (start > next) parts.push({ start: next, end: start });
      next = end;
    }
    return [...parts, { start: next, end: address + size }];
  }
}
