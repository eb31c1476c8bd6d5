/**
 * Reads static libraries, with GNU's names or BSD's.
 *
 * Each member has a header of text, and starts at an even offset. GNU keeps long names in the member `//`, and BSD puts
 * each before the member's data.
 *
 * @module
 */

import { type ByteSource, partOf } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import { hex } from "../../support/text.ts";
import type { Directory, Entry, Unpacker } from "./entries.ts";

export const MAGIC_SIZE = 8;
export const HEADER_SIZE = 60;
export const SIZE_FIELD = { start: 48, end: 58 } as const;
const NAME_END = 16;
const LONGEST_NAME = 4096;

/** How a symbol index lists the offsets of members. */
export interface IndexFormat {
  /** BSD's has pairs of a name and an offset, in little-endian. GNU's has only offsets, in big-endian. */
  readonly isBsd: boolean;
  readonly width: 4 | 8;
}

export const INDEX_FORMATS: ReadonlyMap<string, IndexFormat> = new Map([
  ["/", { isBsd: false, width: 4 }],
  ["/SYM64/", { isBsd: false, width: 8 }],
  ["__.SYMDEF", { isBsd: true, width: 4 }],
  ["__.SYMDEF SORTED", { isBsd: true, width: 4 }],
  ["__.SYMDEF_64", { isBsd: true, width: 8 }],
  ["__.SYMDEF_64 SORTED", { isBsd: true, width: 8 }],
]);

export interface ArEntry extends Entry {
  /** The header, and a BSD name. */
  readonly headerSize: number;
  contents(): ByteSource;
}

export function readAr(source: ByteSource, unpacker: Unpacker): Directory<ArEntry> {
  const entries: ArEntry[] = [];
  let longNames: ByteSource = new Uint8Array();
  for (let offset = MAGIC_SIZE; offset < source.length;) {
    unpacker.countEntry();
    const damaged = (reason: string): InputError =>
      new InputError(`Cannot read the static library: the member at ${hex(offset)} ${reason}`);
    const header = String.fromCharCode(...source.subarray(offset, offset + HEADER_SIZE));
    if (header.length < HEADER_SIZE) throw damaged("is cut short");
    if (!/^\d+ *`\n$/.test(header.slice(SIZE_FIELD.start))) throw damaged("has a damaged header");
    const size = Number(header.slice(SIZE_FIELD.start, SIZE_FIELD.end));
    const [start, end] = [offset + HEADER_SIZE, offset + HEADER_SIZE + size];
    if (end > source.length) throw damaged("is cut short");

    const field = textOf(source, offset, NAME_END).trimEnd();
    const nameSize = Number(/^#1\/(\d+)$/.exec(field)?.[1] ?? 0);
    const nameOffset = /^\/\d+$/.test(field) ? Number(field.slice(1)) : undefined;
    if (nameSize > Math.min(size, LONGEST_NAME) || (nameOffset ?? -1) >= longNames.length) {
      throw damaged("has a damaged name");
    }
    const name = nameSize > 0
      ? textOf(source, start, nameSize).split("\0")[0]
      : nameOffset !== undefined
      ? textOf(longNames, nameOffset, LONGEST_NAME).split(/\/?\n|\0/)[0]
      : field.replace(/^([^/].*)\/$/, "$1");
    const contents = partOf(source, start + nameSize, end);
    if (field === "//") longNames = contents;
    entries.push({
      name,
      kind: INDEX_FORMATS.has(name) ? "index" : field === "//" ? "other" : "file",
      attributes: header.slice(0, SIZE_FIELD.start) + name,
      offset,
      stored: partOf(source, offset, end + size % 2),
      headerSize: HEADER_SIZE + nameSize,
      contents: () => contents,
    });
    offset = end + size % 2;
  }
  return { entries, loose: [] };
}

function textOf(source: ByteSource, offset: number, size: number): string {
  return new TextDecoder().decode(source.subarray(offset, offset + size));
}
