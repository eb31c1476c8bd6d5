/**
 * Reads a gzip file, as an archive with one entry that has no name.
 *
 * @module
 */

import { type ByteSource, partOf, piecesOf } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import type { Sink } from "../../support/system/spool.ts";
import { decodeGzip } from "../compression/inflate.ts";
import { type Directory, type Entry } from "./entries.ts";

/** A file may have thousands of short streams. */
const READ_SIZE = 2 ** 16;

export function readGzip(source: ByteSource): Directory {
  const contents: Entry["contents"] = (unpacker) => unpacker.expand(undefined, (write) => expandAll(source, write));
  const entry: Entry = { name: "", kind: "file", attributes: "", offset: 0, stored: source, contents };
  return { entries: [entry], loose: [] };
}

/** Streams may follow one another, and zeros the last. */
function expandAll(source: ByteSource, write: Sink): void {
  for (let start = 0; !isPadding(partOf(source, start));) start += expandOne(partOf(source, start), write);
}

/** Gives the size of the stream. */
function expandOne(stream: ByteSource, write: Sink): number {
  const chunks = decodeGzip(piecesOf(stream, READ_SIZE))[Symbol.iterator]();
  for (;;) {
    const { done, value: chunk } = nextOf(chunks);
    if (done) throw damaged("it is cut short");
    write(chunk.bytes.slice());
    if (chunk.isLast) return chunk.consumed;
  }
}

function nextOf<T>(chunks: Iterator<T>): IteratorResult<T> {
  try {
    return chunks.next();
  } catch (error) {
    throw error instanceof InputError ? damaged(error.message) : error;
  }
}

function isPadding(rest: ByteSource): boolean {
  for (const piece of piecesOf(rest, READ_SIZE)) if (piece.some((byte) => byte !== 0)) return false;
  return true;
}

function damaged(reason: string): InputError {
  return new InputError(`Cannot read the gzip file: ${reason}`);
}
