/**
 * Reads ZIP files, ZIP64 too. The library reads the directory and expands entries; this module adds where each record
 * lies, and makes sure that no two entries share their data, as in a zip bomb.
 *
 * @module
 */

import { Buffer } from "node:buffer";
import { type Entry as LibraryEntry, Reader, ZipReader } from "@zip.js/zip.js/lib/zip-core-native.js";
import { viewOf } from "../../object/elf.ts";
import { type ByteSource, joined, partOf } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import type { Sink } from "../../support/system/spool.ts";
import { printable } from "../../support/text.ts";
import { hasMagic, ZIP_MAGIC } from "../identify.ts";
import { type Directory, type Entry, normalName, reading, type Unpacker } from "./entries.ts";

export const STORED = 0;
const DEFLATED = 8;
export const ZIP64_FIELD = 1;

/** The extra field with which `zipalign` pads a local header: the alignment, and then zeros. */
export const PADDING_FIELD = 0xd935;

/** Offsets in the two records of an entry. After `flags` come the method, the time, the CRC and the sizes. */
export const LOCAL = {
  magic: ZIP_MAGIC,
  size: 30,
  version: 4,
  flags: 6,
  crc: 14,
  lengths: 26,
  lengthCount: 2,
} as const;
export const CENTRAL = {
  magic: "PK\x01\x02",
  size: 46,
  version: 6,
  flags: 8,
  crc: 16,
  lengths: 28,
  lengthCount: 3,
} as const;
export type RecordLayout = typeof LOCAL | typeof CENTRAL;

export const END = { magic: "PK\x05\x06", size: 22, directoryOffset: 16 } as const;
export const END64 = { magic: "PK\x06\x06", size: 56 } as const;
export const LOCATOR = { magic: "PK\x06\x07", size: 20 } as const;

/** The flag that says that the CRC and the sizes follow the data, and the most room that they take there. */
export const HAS_DESCRIPTOR = 8;
const LARGEST_DESCRIPTOR = 24;
const LONGEST_COMMENT = 0xffff;

/** Any name will do, since none is used as a path. */
const OPTIONS = {
  useWebWorkers: false,
  checkCrc32: true,
  checkLocalFilename: true,
  filenameValidation: "tolerant",
} as const;

export interface ZipEntry extends Entry {
  readonly method: number;
  readonly compressedSize: number;
  readonly size: number;
  /** Of its local header. */
  readonly headerSize: number;
  /** Its record in the central directory. */
  readonly central: Uint8Array;
  /** The end of `stored`, if that is no part of the entry. A tool that updates a file in place leaves such data. */
  readonly gap: ByteSource;
}

export interface ZipDirectory extends Directory<ZipEntry> {
  readonly isZip64: boolean;
  /** What precedes the first entry. */
  readonly leader: ByteSource;
  /** It starts with the length of the comment. */
  readonly trailer: ByteSource;
}

class SourceReader extends Reader<ByteSource> {
  constructor(private readonly source: ByteSource) {
    super(source);
    this.size = source.length;
  }

  override readUint8Array(offset: number, length: number): Uint8Array {
    return offset < 0 ? new Uint8Array() : new Uint8Array(this.source.subarray(offset, offset + length));
  }
}

export async function readZip(source: ByteSource, unpacker: Unpacker): Promise<ZipDirectory> {
  const reader = new ZipReader(new SourceReader(withZip64Required(source)), OPTIONS);
  const listed: LibraryEntry[] = [];
  await reading("the ZIP file", async () => {
    for await (const entry of reader.getEntriesGenerator()) {
      unpacker.countEntry();
      listed.push(entry);
    }
  });
  const start = reader.directoryOffset ?? 0;
  const offsets = [...listed.map(({ offset }) => offset).sort((a, b) => a - b), start];
  const ends = new Map(offsets.slice(1).map((end, n) => [offsets[n], end]));
  if (ends.size < listed.length) throw damaged("two entries share their data, as in a zip bomb");

  const directory = source.subarray(start, start + (reader.directoryLength ?? 0));
  let used = 0;
  const entries = listed.map((entry) => {
    const central = recordAt(directory, used, CENTRAL);
    used += central.length;
    return entryOf(entry, central, partOf(source, entry.offset, ends.get(entry.offset)));
  });
  const rest = partOf(source, start + used);
  const isZip64 = hasMagic(rest.subarray(0, 4), END64.magic);
  const end = partOf(rest, isZip64 ? END64.size + LOCATOR.size : 0);
  if (end.length < END.size || !hasMagic(end.subarray(0, 4), END.magic)) {
    throw damaged("its end record does not follow its directory");
  }
  const [leader, trailer] = [partOf(source, 0, offsets[0]), partOf(end, END.size - 2)];
  const gaps = entries.map(({ gap }) => gap).filter(({ length }) => length > 0);
  return { entries, loose: [leader, ...gaps, trailer], leader, trailer, isZip64 };
}

/**
 * Python writes ZIP64 end records from 2 GiB on, where the plain one still does. The library then takes them for a part
 * of the directory, and may miss its start. So it is shown a plain record that defers to them.
 */
function withZip64Required(source: ByteSource): ByteSource {
  const start = Math.max(source.length - LONGEST_COMMENT - END.size - LOCATOR.size, 0);
  const tail = Buffer.from(source.subarray(start, source.length));
  const end = tail.lastIndexOf(END.magic, -END.size, "latin1");
  if (end < LOCATOR.size || !hasMagic(tail, LOCATOR.magic, end - LOCATOR.size)) return source;
  return joined([partOf(source, 0, start), tail.fill(0xff, end + END.directoryOffset, end + END.directoryOffset + 4)]);
}

function entryOf(entry: LibraryEntry, central: Uint8Array, stored: ByteSource): ZipEntry {
  const { compressionMethod: method, compressedSize, uncompressedSize: size, offset } = entry;
  const name = normalName(entry.filename);
  const header = recordAt(stored, 0, LOCAL);
  const spare = stored.length - header.length - compressedSize;
  if (spare < 0) throw damaged(`${printable(name)} overlaps what follows it, as in a zip bomb`);
  const fields = [...entry.extraField?.values() ?? []].filter(({ type }) => type !== ZIP64_FIELD);
  return {
    name,
    // A link is a file that holds a path, and pip installs it as one.
    kind: entry.directory && size === 0 ? "other" : "file",
    obstacle: entry.encrypted
      ? "encrypted"
      : method !== STORED && method !== DEFLATED
      ? `compressed by ZIP's method ${method}, not by deflate`
      : undefined,
    attributes: [
      [entry.rawFilename, entry.rawComment, ...fields.flatMap(({ type, data }) => [type, data])].join(";"),
      [method, entry.rawBitFlag! & ~HAS_DESCRIPTOR, entry.rawLastModDate, entry.versionMadeBy],
      [entry.internalFileAttributes, entry.externalFileAttributes],
    ].join(";"),
    summary: [entry.crc32, compressedSize, size, entry.rawBitFlag].join(),
    offset,
    stored,
    unpadded: () => withoutPadding(stored, recordAt(stored, 0, LOCAL)),
    headerSize: header.length,
    method,
    compressedSize,
    size,
    central,
    gap: partOf(stored, stored.length - (spare > LARGEST_DESCRIPTOR ? spare : 0)),
    async contents(unpacker) {
      if (entry.directory) throw damaged("a folder has contents");
      const expand = async (write: Sink): Promise<void> =>
        void await reading("the ZIP entry", () => entry.getData(new WritableStream<Uint8Array>({ write })));
      if (method !== STORED) return await unpacker.expand(size, expand);
      // This only checks the CRC.
      await expand(() => {});
      return partOf(stored, header.length, header.length + size);
    },
  };
}

/** Leaves out the padding that leads the extra fields, and their length. */
function withoutPadding(stored: ByteSource, header: Uint8Array): ByteSource {
  const view = viewOf(header), start = LOCAL.size + view.getUint16(LOCAL.lengths, true);
  let end = start;
  while (end + 4 <= header.length && view.getUint16(end, true) === PADDING_FIELD) {
    end = Math.min(end + 4 + view.getUint16(end + 2, true), header.length);
  }
  return joined([partOf(stored, 0, LOCAL.lengths + 2), partOf(stored, LOCAL.size, start), partOf(stored, end)]);
}

/** With its name, extra fields and comment. */
export function recordAt(source: ByteSource, offset: number, layout: RecordLayout): Uint8Array {
  const fixed = source.subarray(offset, offset + layout.size);
  let size: number = layout.size;
  if (fixed.length === size && hasMagic(fixed, layout.magic)) {
    for (let n = 0; n < layout.lengthCount; n++) size += viewOf(fixed).getUint16(layout.lengths + 2 * n, true);
    if (offset + size <= source.length) return source.subarray(offset, offset + size);
  }
  throw damaged("the header of an entry is damaged, or overlaps another");
}

function damaged(reason: string): InputError {
  return new InputError(`Cannot read the ZIP file: ${reason}`);
}
