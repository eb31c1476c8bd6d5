/**
 * The buffers that passes have added to an object. Each is a writable section in a segment of its own, which takes no
 * room in the file, since the loader zeroes it. Its symbol is local, so that two objects with the same buffer can be
 * loaded into one executable. An object with link records can get no symbol, and so no buffer.
 *
 * A section that is not loaded lists them as JSON: `{"version": 1, "buffers": [...]}`, with a `BufferRecord` for each.
 * Later rewrites keep the buffers at their addresses, and add to the list.
 *
 * @module
 */

import { cached } from "../support/cached.ts";
import { InputError } from "../support/errors.ts";
import { findSection, sectionBytes } from "./read.ts";
import type { BufferRecord, CodeObject } from "./types.ts";

export const BUFFER_TABLE_SECTION = ".hotswap.buffers";
/** A buffer's section is named by this and the buffer's name. */
export const BUFFER_SECTION_PREFIX = ".bss.hotswap.";
/** No cache line holds parts of two buffers, or of a buffer and code. */
export const BUFFER_ALIGNMENT = 256;
const VERSION = 1;

export function encodeBufferTable(buffers: readonly BufferRecord[]): Uint8Array {
  return new TextEncoder().encode(JSON.stringify({ version: VERSION, buffers }));
}

const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && value as number >= 0;

function isRecord(given: Partial<BufferRecord> | null): given is BufferRecord {
  const { name, sourceHash, address, size, bytes, bytesPerSite, sites } = given ?? {};
  return typeof name === "string" && typeof sourceHash === "string" &&
    [address, size, bytes, bytesPerSite].every(isCount) && size! % 4 === 0 && address! + size! < 2 ** 31 &&
    Array.isArray(sites) &&
    sites.every((run) => typeof run?.kernel === "string" && Array.isArray(run.addresses)) &&
    sites.every(({ addresses }) => addresses.every(isCount)) &&
    size === bytes! + bytesPerSite! * sites.reduce((count, { addresses }) => count + addresses.length, 0);
}

/** The result is well formed, but nothing says that it is true. */
export function decodeBufferTable(bytes: Uint8Array): BufferRecord[] {
  const damaged = (cause: string): InputError => new InputError(`Cannot read the table of buffers: ${cause}`);
  let table: { version?: unknown; buffers?: unknown } | null;
  try {
    table = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw damaged("it is not JSON");
  }
  if (table?.version !== VERSION) throw damaged("it has an unknown version; upgrade hotswap");
  if (!Array.isArray(table.buffers) || !table.buffers.every(isRecord)) throw damaged("an entry is damaged");
  return table.buffers;
}

export const buffersOf: (object: CodeObject) => readonly BufferRecord[] = cached((object: CodeObject) => {
  const section = findSection(object, BUFFER_TABLE_SECTION);
  return section === undefined ? [] : decodeBufferTable(sectionBytes(object, section));
});
