/**
 * Writes gzip streams. pako gives the same bytes on every runtime.
 *
 * @module
 */

import { Deflate } from "pako";
import { type ByteSource, joined, partOf, piecesOf } from "../../support/bytes.ts";
import type { Spool } from "../../support/system/spool.ts";
import { PLAIN_HEADER_SIZE, reusableHeader } from "../compression/gzip_header.ts";

/** Keeps the name and the time that `old` gives. */
export async function writeGzip(old: ByteSource, contents: ByteSource, spool: Spool): Promise<ByteSource> {
  const stream = await gzip(contents, spool);
  return joined([reusableHeader(old) ?? partOf(stream, 0, PLAIN_HEADER_SIZE), partOf(stream, PLAIN_HEADER_SIZE)]);
}

/** With a plain header. */
export function gzip(contents: ByteSource, spool: Spool, level: number = 6): Promise<ByteSource> {
  return spool.collect((write) => {
    const deflate = new Deflate({ gzip: true, level, chunkSize: 2 ** 16 });
    deflate.onData = write;
    for (const piece of piecesOf(contents)) deflate.push(piece, false);
    deflate.push(new Uint8Array(), true);
  });
}
