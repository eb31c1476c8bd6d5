/**
 * Compares two runs of offload bundles: two files, or two `.hip_fatbin` sections.
 *
 * @module
 */

import { type Bundle, readBundle } from "../../container/bundle.ts";
import { type Codecs, expansionBudget } from "../../container/codecs.ts";
import { CompressedBundle } from "../../container/compressed_bundle.ts";
import { COMPRESSED_BUNDLE_MAGIC, hasMagic } from "../../container/identify.ts";
import type { Range } from "../../container/members.ts";
import { quoted } from "../../object/elf.ts";
import { sniffProcessor } from "../../object/read.ts";
import { isSameBytes } from "../../support/bytes.ts";
import { counted } from "../../support/text.ts";
import { compareMember, type Comparison, outside, readingOutput, slice, takeAddition } from "./members.ts";

/** The alignment that clang gives bundles and entries, and as much of a table as HIP reads. */
const PAGE = 4096;

interface StoredBundle extends Range {
  readonly form: string;
  readonly table: Bundle;
  /** Expanded. */
  readonly bytes: Uint8Array;
}

/** Where one bundle lay, and where it lies. */
export interface BundlePlaces {
  readonly old: Range;
  readonly now: Range;
}

function* bundlesIn(run: Uint8Array, codecs: Codecs): Generator<StoredBundle, undefined> {
  const spend = expansionBudget(run.length);
  for (let offset = 0; offset < run.length;) {
    if (run[offset] === 0) {
      offset++;
      continue;
    }
    const rest = run.subarray(offset);
    if (hasMagic(rest, COMPRESSED_BUNDLE_MAGIC)) {
      const compressed = new CompressedBundle(rest, codecs);
      spend(compressed.expandedSize, "a bundle");
      const { bundle: bytes, storedSize: size } = compressed.expand();
      const form = `compressed with ${compressed.method} in version ${compressed.version}`;
      yield { offset, size, form, table: readBundle(bytes), bytes };
      offset += size;
    } else {
      const table = readBundle(rest);
      yield { offset, size: table.size, form: "not compressed", table, bytes: rest.subarray(0, table.size) };
      offset += table.size;
    }
  }
}

/** Only one pair of bundles is expanded at a time. */
export function compareBundles(source: Uint8Array, rebuilt: Uint8Array, comparison: Comparison): BundlePlaces[] {
  const [olds, news] = [bundlesIn(source, comparison.codecs), bundlesIn(rebuilt, comparison.codecs)];
  const places: BundlePlaces[] = [];
  for (;;) {
    const [old, now] = [olds.next().value, readingOutput(() => news.next().value)];
    const name = `Bundle ${places.length}`;
    if (old === undefined || now === undefined) {
      if (old !== now) comparison.differ(`${name} ${now === undefined ? "is missing" : "is new"}`);
      break;
    }
    compareBundle(name, old, now, takeAddition(comparison, String(places.length)), comparison);
    places.push({ old: { offset: old.offset, size: old.size }, now: { offset: now.offset, size: now.size } });
  }
  if (isLessAligned(places.map(({ old }) => old), places.map(({ now }) => now))) {
    comparison.differ("The bundles are less aligned than they were");
  }
  return places;
}

function compareBundle(
  name: string,
  old: StoredBundle,
  now: StoredBundle,
  added: Uint8Array | undefined,
  comparison: Comparison,
): void {
  const { differ } = comparison;
  if (old.form !== now.form) differ(`${name} was ${old.form}, and is ${now.form}`);
  if (added === undefined && isSameBytes(old.bytes, now.bytes)) return;
  const [was, is] = [old.table.entries, now.table.entries];
  if (is.length !== was.length + (added === undefined ? 0 : 1)) {
    return differ(`${name} had ${counted(was.length, "entry", "entries")}, and has ${is.length}`);
  }
  was.forEach((entry, n) => {
    const member = `${name}: entry ${quoted(entry.id)}`;
    const rename = compareMember(member, slice(old.bytes, entry), slice(now.bytes, is[n]), comparison);
    const id = rename?.(entry.id) ?? entry.id;
    if (is[n].id !== id) differ(`${member} has the ID ${quoted(is[n].id)}, and should have ${quoted(id)}`);
    else if (id !== entry.id && was.some((other) => other.id === id)) differ(`${member} took another entry's ID`);
  });
  if (added !== undefined) {
    const entry = is.at(-1)!, processor = sniffProcessor(added), member = `${name}: the new entry ${quoted(entry.id)}`;
    // The kind and the triple must be ones that the runtime already looks for.
    const prefixes = was.map(({ id }) => /^(.*-)?(?=gfx\d)/.exec(id)?.[0]).filter((prefix) => prefix !== undefined);
    if (!prefixes.some((prefix) => entry.id === prefix + processor)) {
      differ(`${member} is not filed under ${processor}`);
    }
    if (was.some(({ id }) => id.split(":")[0] === entry.id)) differ(`${member} competes with an old one`);
    if (!isSameBytes(slice(now.bytes, entry), added)) differ(`${member} has the wrong contents`);
  }
  if (isLessAligned(was, is)) differ(`${name}: its entries are less aligned than they were`);
  if ((old.table.tableEnd <= PAGE || added !== undefined) && now.table.tableEnd > PAGE) {
    differ(`${name}: its table has outgrown the ${PAGE} bytes that HIP reads`);
  }
  if (!isSameBytes(looseData(old), looseData(now))) differ(`${name}: the data outside its entries changed`);
}

function isLessAligned(old: readonly Range[], now: readonly Range[]): boolean {
  const isAligned = (ranges: readonly Range[], alignment: number): boolean =>
    ranges.every(({ offset, size }) => size === 0 || offset % alignment === 0);
  let alignment = PAGE;
  while (!isAligned(old, alignment)) alignment /= 2;
  return !isAligned(now, alignment);
}

/** The bytes, other than zeros, that neither the table nor an entry holds. */
function looseData({ bytes, table }: StoredBundle): Uint8Array {
  return outside(bytes, [{ offset: 0, size: table.tableEnd }, ...table.entries]).filter((byte) => byte !== 0);
}
