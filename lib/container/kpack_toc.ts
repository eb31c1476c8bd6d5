/**
 * Reads a kpack archive's table of contents, and notes where its values lie, so that they can be replaced.
 *
 * @module
 */

import { Cursor } from "../object/msgpack.ts";
import type { ByteSource } from "../support/bytes.ts";
import { MOST_MEMBERS } from "./members.ts";

/** A value in the table of contents, and where it lies. */
interface Located<T> {
  readonly value: T;
  readonly start: number;
  readonly end: number;
}

/** An array or a map: its header, which has its length, and where it ends. */
export interface Collection {
  readonly header: Located<number>;
  readonly end: number;
}

export interface Entry {
  readonly binary: string;
  readonly architecture: Located<string>;
  readonly ordinal: number;
  readonly originalSize: Located<number> | undefined;
}

export interface Toc {
  scheme: string;
  entries: Entry[];
  blobs: { readonly offset: Located<number>; readonly size: Located<number> }[];
  blobList?: Collection;
  /** The map of each binary's architectures. */
  binaries: Map<string, Collection>;
  zstdOffset?: number;
  zstdSize?: Located<number>;
  architectures?: Located<Located<string>[]>;
}

/** Reads the table alone, which is at `origin` in the file. */
class TocCursor extends Cursor {
  constructor(bytes: Uint8Array, private readonly origin: number) {
    super(bytes, "kpack archive");
  }

  get offset(): number {
    return this.origin + this.position;
  }
}

function locate<T>(cursor: TocCursor, read: () => T): Located<T> {
  const start = cursor.offset;
  return { value: read(), start, end: cursor.offset };
}

function list<T>(cursor: TocCursor, name: string, read: () => T): T[] {
  const items: T[] = [];
  for (let left = cursor.array(name); left > 0; left--) items.push(read());
  return items;
}

/** The integers under these keys of a map. */
function counts(cursor: TocCursor, name: string, keys: readonly string[]): (Located<number> | undefined)[] {
  const found: Located<number>[] = [];
  for (let pairs = cursor.map(name); pairs > 0; pairs--) {
    const key = cursor.key();
    if (keys.includes(key)) found[keys.indexOf(key)] = locate(cursor, () => cursor.count(key));
    else cursor.skip();
  }
  return found;
}

export function readToc(file: ByteSource, offset: number): Toc {
  const cursor = new TocCursor(file.subarray(offset, file.length), offset);
  const toc: Toc = { scheme: "none", entries: [], blobs: [], binaries: new Map() };
  for (let pairs = cursor.map("its table of contents"); pairs > 0; pairs--) {
    const key = cursor.key();
    if (key === "compression_scheme") toc.scheme = cursor.string(key);
    else if (key === "zstd_offset") toc.zstdOffset = cursor.count(key);
    else if (key === "zstd_size") toc.zstdSize = locate(cursor, () => cursor.count(key));
    else if (key === "gfx_arches") {
      toc.architectures = locate(cursor, () => list(cursor, key, () => locate(cursor, () => cursor.string(key))));
    } else if (key === "toc") toc.entries = readEntries(cursor, toc.binaries);
    else if (key === "blobs") {
      const header = locate(cursor, () => cursor.array(key));
      toc.blobs = Array.from({ length: header.value }, () => {
        const [offset, size] = counts(cursor, "a blob", ["offset", "size"]);
        return offset && size ? { offset, size } : cursor.fail("a blob lacks its offset or size");
      });
      toc.blobList = { header, end: cursor.offset };
    } else cursor.skip();
  }
  return toc;
}

function readEntries(cursor: TocCursor, maps: Map<string, Collection>): Entry[] {
  const entries: Entry[] = [];
  for (let binaries = cursor.map("toc"); binaries > 0; binaries--) {
    const binary = cursor.string("a binary's name");
    if (binary.length > 4096) cursor.fail("a binary's name is implausibly long");
    const header = locate(cursor, () => cursor.map("a binary's entry"));
    for (let left = header.value; left > 0; left--) {
      const architecture = locate(cursor, () => cursor.string("an architecture"));
      const [ordinal, originalSize] = counts(cursor, "an entry", ["ordinal", "original_size"]);
      if (ordinal === undefined) cursor.fail("an entry has no ordinal");
      if (entries.push({ binary, architecture, ordinal: ordinal.value, originalSize }) > MOST_MEMBERS) {
        cursor.fail(`it has more than ${MOST_MEMBERS} entries`);
      }
    }
    maps.set(binary, { header, end: cursor.offset });
  }
  return entries;
}
