/**
 * Checks the *holes*: addresses at which the source has code, and the new file has nothing. They are found from the two
 * section tables, not from any claim. The loader zeroes them.
 *
 * That nothing needs a hole is shown where each use is checked: it has no position in the new code, so no path, entry or
 * read of data can lead there, and all of it counts as overwritten.
 *
 * @module
 */

import { type AddressMap, SpanKind } from "../../object/address_map.ts";
import { quoted } from "../../object/elf.ts";
import type { CodeObject, Hole, Section } from "../../object/types.ts";
import { hex } from "../../support/text.ts";
import type { Listing } from "../program/listing.ts";

/** In address order. None spans two of the source's sections. */
export function findHoles(old: CodeObject, object: CodeObject): Hole[] {
  const kept = object.codeSections.map(({ address, size }) => ({ start: address, end: address + size }));
  return old.codeSections.flatMap(({ address, size }) => subtract({ start: address, end: address + size }, kept));
}

/** What is left of `range`. `others` are in order, and do not overlap. */
export function subtract(range: Hole, others: readonly Hole[]): Hole[] {
  const left: Hole[] = [];
  let { start } = range;
  for (const other of others) {
    if (other.end <= start || other.start >= range.end) continue;
    if (other.start > start) left.push({ start, end: other.start });
    start = other.end;
  }
  return start < range.end ? [...left, { start, end: range.end }] : left;
}

export function checkHoles(listing: Listing, map: AddressMap, holes: readonly Hole[]): void {
  const { code, rules, findings } = listing;
  for (const { start, end } of holes) {
    const subject = `the code from ${hex(start)} to ${hex(end)} is left out of the file`;
    const span = map.find(start);
    if (span < 0 || map.kind(span) !== SpanKind.Fill || map.newAddress(span) + map.size(span) < end) {
      findings.atAddress({ kind: "bad-map" }, undefined, start, `${subject}, and the map does not call it fill`);
    }
    // On some processors zero is an instruction, so a wave that strays into a hole comes out at its end.
    const after = code.position(end);
    if (after === 0 || code.words[after] !== rules.fill) {
      findings.atAddress({ kind: "missing-padding" }, undefined, start, `${subject}, and no fill follows it`);
    }
  }
  if (holes.length > 0) checkSymbols(listing, holes);
}

function checkSymbols({ old, code: { object }, findings }: Listing, holes: readonly Hole[]): void {
  const touches = (section: Section, address: number): boolean =>
    address >= section.address && address <= section.address + section.size;
  /** For each part of a section of the source, that section. */
  const wholes = new Map(
    object.codeSections.map((
      { index, address },
    ) => [index, old.object.codeSections.findLast((whole) => touches(whole, address))]),
  );
  for (const { name, address, size, section } of object.symbols) {
    const whole = wholes.get(section);
    if (whole === undefined || !touches(whole, address)) continue;
    const last = Math.min(address + Math.max(size, 1), whole.address + whole.size);
    const problem = holes.some(({ start, end }) => address < end && last > start)
      ? "names code that is left out of the file"
      : !touches(object.sections[section], address) && "does not lie in the section that it names";
    if (problem) findings.inKernel({ kind: "stale-symbol" }, undefined, `symbol ${quoted(name)} ${problem}`);
  }
}
