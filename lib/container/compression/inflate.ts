/**
 * Decodes zlib's streams with pako. `node:zlib` cannot stop early and, in Deno 1, does not tell where a stream ends.
 *
 * @module
 */

import { Z_BUF_ERROR, Z_NO_FLUSH, Z_OK, Z_STREAM_END, zlibInflate, zlibInflateInit2, ZStream } from "pako";
import { InputError } from "../../support/errors.ts";
import { type Chunk, CHUNK_SIZE, type Decoder } from "./chunks.ts";

const WINDOW_BITS = 15;

/** Most streams that a search tries are none, and fail within a few bytes. */
const FIRST_CHUNK_SIZE = 1024;

export const decodeZlib: Decoder = (inputs) => inflate(inputs, WINDOW_BITS);

/** zlib takes a negative size of window to mean a stream without header and checksum. */
export const decodeDeflate: Decoder = (inputs) => inflate(inputs, -WINDOW_BITS);

/** And one that is 16 too large to mean one member of a gzip file. */
export const decodeGzip: Decoder = (inputs) => inflate(inputs, WINDOW_BITS + 16);

function* inflate(inputs: Iterable<Uint8Array>, windowBits: number): Generator<Chunk> {
  const stream = new ZStream();
  zlibInflateInit2(stream, windowBits);
  let output = new Uint8Array(FIRST_CHUNK_SIZE);
  for (const input of inputs) {
    Object.assign(stream, { input, next_in: 0, avail_in: input.length });
    do {
      Object.assign(stream, { output, next_out: 0, avail_out: output.length });
      const status = zlibInflate(stream, Z_NO_FLUSH);
      const isLast = status === Z_STREAM_END;
      if (!isLast && status !== Z_OK && status !== Z_BUF_ERROR) {
        throw new InputError(stream.msg || "it needs a dictionary");
      }
      yield { bytes: output.subarray(0, stream.next_out), consumed: stream.total_in, isLast };
      if (isLast) return;
      if (output.length < CHUNK_SIZE) output = new Uint8Array(CHUNK_SIZE);
    } while (stream.avail_in > 0 || stream.avail_out === 0);
  }
}
