/**
 * Replaces entries of a ZIP file. The others are copied with their headers, where a library's writer would spell every
 * header anew. A size or offset that outgrows 32 bits moves to a ZIP64 field.
 *
 * Uncompressed entries keep an alignment that they all have, since a reader such as PyTorch maps them into memory.
 *
 * @module
 */

import { concatenate, viewOf } from "../../object/elf.ts";
import { type ByteSource, joined, partOf } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import type { Spool } from "../../support/system/spool.ts";
import { PLAIN_HEADER_SIZE } from "../compression/gzip_header.ts";
import { alignmentOf } from "../members.ts";
import type { Changes } from "./entries.ts";
import { gzip } from "./write_gzip.ts";
import {
  CENTRAL,
  END,
  END64,
  HAS_DESCRIPTOR,
  LOCAL,
  LOCATOR,
  PADDING_FIELD,
  recordAt,
  STORED,
  ZIP64_FIELD,
} from "./zip.ts";
import type { RecordLayout, ZipDirectory, ZipEntry } from "./zip.ts";

/** In a field of 32 bits, it says that the value is in a ZIP64 record. */
const WIDE = 0xffffffff;
const MOST_IN_16_BITS = 0xffff;
const ZIP64_VERSION = 45;
const LOCAL_OFFSET_FIELD = 42;

const GZIP_TRAILER_SIZE = 8;

/** Less is taken for chance. */
const LEAST_ALIGNMENT = 16;
const SMALLEST_PADDING = 6;

interface Facts {
  readonly size: number;
  readonly compressedSize: number;
  /** Undefined if the contents stay. */
  readonly crc?: number;
}

export async function writeZip(zip: ZipDirectory, changes: Changes, spool: Spool): Promise<ByteSource> {
  const parts = [zip.leader], directory: Uint8Array[] = [];
  const alignment = alignmentOf(zip.entries.filter(isMappable).map(({ offset, headerSize }) => offset + headerSize));
  let offset = zip.leader.length;
  for (const [n, entry] of [...zip.entries.entries()].sort(([, a], [, b]) => a.offset - b.offset)) {
    const contents = changes.get(n);
    const { stored, facts } = contents ? await pack(entry, contents, spool) : { stored: entry.stored, facts: entry };
    directory[n] = updated(entry.central, CENTRAL, facts, offset);
    const part = alignment >= LEAST_ALIGNMENT && isMappable(entry) ? aligned(stored, offset, alignment) : stored;
    parts.push(part);
    offset += part.length;
  }
  const records = concatenate(directory);
  return joined([...parts, records, ...endRecords(zip, records.length, offset), zip.trailer]);
}

function isMappable({ method, size }: ZipEntry): boolean {
  return method === STORED && size > 0;
}

/** Pads the header of an entry that is to lie at `offset`. */
function aligned(stored: ByteSource, offset: number, alignment: number): ByteSource {
  const header = new Uint8Array(recordAt(stored, 0, LOCAL)), view = viewOf(header);
  const missing = (alignment - (offset + header.length) % alignment) % alignment;
  if (missing === 0) return stored;
  const padding = new Uint8Array(missing < SMALLEST_PADDING ? missing + alignment : missing);
  padding.set(integers([2, PADDING_FIELD], [2, padding.length - 4], [2, alignment]));
  const start = LOCAL.size + view.getUint16(LOCAL.lengths, true), extraSize = header.length - start + padding.length;
  if (extraSize > MOST_IN_16_BITS) {
    throw new InputError("A header of the ZIP file has no room to keep its data aligned");
  }
  view.setUint16(LOCAL.lengths + 2, extraSize, true);
  return joined([header.subarray(0, start), padding, partOf(stored, start)]);
}

/** A gzip stream has both things that an entry needs: deflated data, and after it the CRC. */
async function pack(
  entry: ZipEntry,
  contents: ByteSource,
  spool: Spool,
): Promise<{ stored: ByteSource; facts: Facts }> {
  const isStored = entry.method === STORED;
  const drop = spool.mark();
  const stream = await gzip(contents, spool, isStored ? 0 : undefined);
  const end = stream.length - GZIP_TRAILER_SIZE;
  const crc = viewOf(stream.subarray(end, end + 4)).getUint32(0, true);
  if (isStored) drop();
  const data = isStored ? contents : partOf(stream, PLAIN_HEADER_SIZE, end);
  const facts = { size: contents.length, compressedSize: data.length, crc };
  return { stored: joined([updated(recordAt(entry.stored, 0, LOCAL), LOCAL, facts), data, entry.gap]), facts };
}

/** A copy of an entry's record with new values. What was in the ZIP64 field stays there. */
function updated(record: Uint8Array, layout: RecordLayout, facts: Facts, offset?: number): Uint8Array {
  const fixed = new Uint8Array(record.subarray(0, layout.size)), view = viewOf(fixed);
  if (facts.crc !== undefined) {
    view.setUint32(layout.crc, facts.crc, true);
    fixed[layout.flags] &= ~HAS_DESCRIPTOR;
  }
  const fields = [[layout.crc + 8, facts.size], [layout.crc + 4, facts.compressedSize]];
  if (offset !== undefined) fields.push([LOCAL_OFFSET_FIELD, offset]);
  const isWide = ([at, value]: number[]): boolean => value >= WIDE || view.getUint32(at, true) === WIDE;
  // A local header has both sizes in the ZIP64 field, or neither.
  const wide = layout === LOCAL && fields.some(isWide) ? fields : fields.filter(isWide);
  for (const field of fields) view.setUint32(field[0], wide.includes(field) ? WIDE : field[1], true);
  if (wide.length > 0) fixed[layout.version] = Math.max(fixed[layout.version], ZIP64_VERSION);

  const start = layout.size + view.getUint16(layout.lengths, true);
  const end = start + view.getUint16(layout.lengths + 2, true);
  const zip64 = wide.length === 0
    ? new Uint8Array()
    : integers([2, ZIP64_FIELD], [2, 8 * wide.length], ...wide.map(([, value]) => [8, value] as const));
  const extra = withZip64Field(record.subarray(start, end), zip64);
  if (extra.length > MOST_IN_16_BITS) throw new InputError("A header of the ZIP file has no room for a ZIP64 field");
  view.setUint16(layout.lengths + 2, extra.length, true);
  return concatenate([fixed, record.subarray(layout.size, start), extra, record.subarray(end)]);
}

function withZip64Field(extra: Uint8Array, field: Uint8Array): Uint8Array {
  const view = viewOf(extra);
  for (let at = 0, end; at + 4 <= extra.length; at = end) {
    end = at + 4 + view.getUint16(at + 2, true);
    if (view.getUint16(at, true) === ZIP64_FIELD) {
      return concatenate([extra.subarray(0, at), field, extra.subarray(end)]);
    }
  }
  return concatenate([field, extra]);
}

/** Up to the length of the comment. Each disk number is 0. */
function endRecords({ entries: { length }, isZip64 }: ZipDirectory, size: number, offset: number): Uint8Array[] {
  const magic = (record: { magic: string }): Uint8Array => new TextEncoder().encode(record.magic);
  const count = Math.min(length, MOST_IN_16_BITS);
  const isWide = isZip64 || size >= WIDE || offset >= WIDE;
  const end = [
    magic(END),
    integers([4, 0], [2, count], [2, count], [4, Math.min(size, WIDE)], [4, isWide ? WIDE : offset]),
  ];
  if (!isWide) return end;
  return [
    magic(END64),
    integers([8, END64.size - 12], [2, ZIP64_VERSION], [2, ZIP64_VERSION], [8, 0]),
    integers([8, length], [8, length], [8, size], [8, offset]),
    magic(LOCATOR),
    integers([4, 0], [8, offset + size], [4, 1]),
    ...end,
  ];
}

function integers(...fields: (readonly [size: number, value: number])[]): Uint8Array {
  return concatenate(fields.map(([size, value]) => new Uint8Array(BigUint64Array.of(BigInt(value)).buffer, 0, size)));
}
