/**
 * Clang's offload bundle: a table of IDs and ranges, then the payloads.
 *
 * @module
 */

import { alignUp, getU64, set64, viewOf } from "../object/elf.ts";
import type { ByteSource } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { hex } from "../support/text.ts";
import { BUNDLE_MAGIC, hasMagic } from "./identify.ts";
import { addedTarget, alignmentOf, anyOverlap, MOST_MEMBERS, nameTaken, type Range, targetFor } from "./members.ts";
import type { Addition } from "./types.ts";

const TABLE_START = 32;
const ENTRY_HEADER_SIZE = 24;
const LONGEST_ID = 4096;

/** HIP reads only this much of a bundle when it looks for an entry. */
const LOOKUP_WINDOW = 4096;

export interface BundleEntry extends Range {
  readonly id: string;
}

export interface Bundle {
  readonly entries: readonly BundleEntry[];
  readonly tableEnd: number;
  /** Where it ends; `bytes` may go on. */
  readonly size: number;
}

export function readBundle(bytes: ByteSource): Bundle {
  const header = bytes.subarray(0, TABLE_START);
  if (!hasMagic(header, BUNDLE_MAGIC)) throw new InputError("Broken bundle: it lacks the offload bundle magic");
  const checkEnd = (what: string, end: number): void => {
    if (end > bytes.length) {
      throw new InputError(`Truncated bundle: ${what} ends at ${hex(end)}, the data at ${hex(bytes.length)}`);
    }
  };
  checkEnd("its header", TABLE_START);
  const count = getU64(viewOf(header), BUNDLE_MAGIC.length);
  if (count > MOST_MEMBERS) throw new InputError(`Broken bundle: ${count} entries, the limit is ${MOST_MEMBERS}`);
  const entries: BundleEntry[] = [];
  let at = TABLE_START;
  let end = 0;
  for (let index = 0; index < count; index++) {
    checkEnd("its table", at + ENTRY_HEADER_SIZE);
    const view = viewOf(bytes.subarray(at, at + ENTRY_HEADER_SIZE));
    const [offset, size, idLength] = [getU64(view, 0), getU64(view, 8), getU64(view, 16)];
    at += ENTRY_HEADER_SIZE + idLength;
    checkEnd("its table", at);
    checkEnd(`entry ${index}`, offset + size);
    if (idLength > LONGEST_ID) throw new InputError(`Broken bundle: the ID of entry ${index} has ${idLength} bytes`);
    // One character for each byte, so that any ID is written back as it was.
    entries.push({ id: String.fromCharCode(...bytes.subarray(at - idLength, at)), offset, size });
    end = Math.max(end, offset + size);
  }
  if (anyOverlap([{ offset: 0, size: at }, ...entries])) throw new InputError("Broken bundle: its entries overlap");
  return { entries, tableEnd: at, size: Math.max(at, end) };
}

/** The ranges, of `size` bytes in all, that belong neither to the table nor to an entry. */
export function gapsOf({ entries, tableEnd }: Bundle, size: number): Range[] {
  const sorted = entries.filter((entry) => entry.size > 0).sort((a, b) => a.offset - b.offset);
  const starts = [tableEnd, ...sorted.map((entry) => entry.offset + entry.size)];
  return starts.map((offset, n) => ({ offset, size: (sorted[n]?.offset ?? size) - offset }));
}

/** Keeps the entries' order and alignment. */
export function writeBundle(
  bytes: Uint8Array,
  bundle: Bundle,
  replaced: ReadonlyMap<BundleEntry, Uint8Array>,
  addition?: Addition,
): Uint8Array {
  for (const { offset, size } of gapsOf(bundle, bytes.length)) {
    const at = bytes.subarray(offset, offset + size).findIndex((byte) => byte !== 0);
    if (at < 0) continue;
    throw new InputError(
      `Cannot rebuild the bundle: the data at ${hex(offset + at)} is in no entry, and would be lost`,
    );
  }
  const ids = new Set(bundle.entries.map((entry) => entry.id));
  const entries = bundle.entries.map((entry) => {
    const contents = replaced.get(entry);
    const id = contents === undefined ? entry.id : targetFor(entry.id, contents);
    if (id !== entry.id && ids.has(id)) throw nameTaken(entry.id, id);
    return { id, contents: contents ?? bytes.subarray(entry.offset, entry.offset + entry.size), offset: 0 };
  });
  if (addition !== undefined) {
    entries.push({ id: addedTarget(addition, [...ids]), contents: addition.bytes, offset: 0 });
  }
  let end = entries.reduce((end, { id }) => end + ENTRY_HEADER_SIZE + id.length, TABLE_START);
  if (end > LOOKUP_WINDOW && (bundle.tableEnd <= LOOKUP_WINDOW || addition !== undefined)) {
    const change = addition === undefined ? "rename bundle entries" : "add an entry to the bundle";
    throw new InputError(
      `Cannot ${change}: the table would outgrow the ${LOOKUP_WINDOW} bytes that HIP reads`,
    );
  }
  const alignment = alignmentOf(bundle.entries.filter((entry) => entry.size > 0).map((entry) => entry.offset));
  for (const entry of entries) {
    entry.offset = alignUp(end, alignment);
    end = entry.offset + entry.contents.length;
  }

  const output = new Uint8Array(end);
  const view = viewOf(output);
  output.set(bytes.subarray(0, TABLE_START));
  set64(view, BUNDLE_MAGIC.length, entries.length);
  let at = TABLE_START;
  for (const { id, contents, offset } of entries) {
    set64(view, at, offset);
    set64(view, at + 8, contents.length);
    set64(view, at + 16, id.length);
    output.set(Array.from(id, (character) => character.charCodeAt(0)), at + ENTRY_HEADER_SIZE);
    output.set(contents, offset);
    at += ENTRY_HEADER_SIZE + id.length;
  }
  return output;
}
