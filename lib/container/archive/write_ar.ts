/**
 * Replaces members of a static library. They keep their symbols, so the index needs only their new offsets.
 *
 * @module
 */

import { viewOf } from "../../object/elf.ts";
import { type ByteSource, joined, wholeOf } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import { type ArEntry, HEADER_SIZE, INDEX_FORMATS, MAGIC_SIZE, SIZE_FIELD } from "./ar.ts";
import type { Changes, Directory } from "./entries.ts";

export function writeAr(source: ByteSource, { entries }: Directory<ArEntry>, changes: Changes): ByteSource {
  if (entries.some(({ kind }, n) => kind === "index" && n > 0)) {
    throw cannotUpdate("it is not the first member, or the library is one for Windows");
  }
  const parts = entries.map((entry, n) => changes.has(n) ? withContents(entry, changes.get(n)!) : entry.stored);
  const moves = new Map<number, number>();
  let offset = MAGIC_SIZE;
  entries.forEach((entry, n) => {
    moves.set(entry.offset, offset);
    offset += parts[n].length;
  });
  if (entries[0].kind === "index") parts[0] = withOffsets(entries[0], moves);
  return joined([source.subarray(0, MAGIC_SIZE), ...parts]);
}

function withContents({ stored, headerSize }: ArEntry, contents: ByteSource): ByteSource {
  const header = new Uint8Array(stored.subarray(0, headerSize));
  const size = headerSize - HEADER_SIZE + contents.length;
  const width = SIZE_FIELD.end - SIZE_FIELD.start;
  if (size >= 10 ** width) throw new InputError(`A static library cannot hold a member of ${size} bytes`);
  const encoder = new TextEncoder();
  header.set(encoder.encode(String(size).padEnd(width)), SIZE_FIELD.start);
  return joined([header, contents, encoder.encode("\n".repeat(size % 2))]);
}

function withOffsets(index: ArEntry, moves: ReadonlyMap<number, number>): Uint8Array {
  const { isBsd, width } = INDEX_FORMATS.get(index.name)!;
  const stored = new Uint8Array(wholeOf(index.stored));
  const view = viewOf(stored.subarray(index.headerSize, index.headerSize + index.contents().length));
  const read = (at: number): number => {
    if (at + width > view.byteLength) throw cannotUpdate("it is cut short");
    return width === 4 ? view.getUint32(at, isBsd) : Number(view.getBigUint64(at, isBsd));
  };
  const step = isBsd ? 2 * width : width;
  const size = isBsd ? read(0) : read(0) * width;
  if (size % step !== 0) throw cannotUpdate("it is cut short");
  for (let at = step; at <= size; at += step) {
    const offset = moves.get(read(at));
    if (offset === undefined) throw cannotUpdate("a symbol leads to no member. Run ranlib on the library");
    if (width === 8) view.setBigUint64(at, BigInt(offset), isBsd);
    else if (offset < 2 ** 32) view.setUint32(at, offset, isBsd);
    else throw cannotUpdate("it has 32-bit offsets, and the library would grow beyond 4 GiB");
  }
  return stored;
}

function cannotUpdate(reason: string): InputError {
  return new InputError(`Cannot update the static library's symbol index: ${reason}`);
}
