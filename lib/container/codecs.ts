/**
 * Compression and hashing. The libraries are JavaScript and WebAssembly, so every runtime gives the same bytes.
 *
 * @module
 */

import { type ByteSource, partOf } from "../support/bytes.ts";
import { InputError, InternalError } from "../support/errors.ts";
import { type Chunk, CHUNK_SIZE, type Decoder } from "./compression/chunks.ts";
import { Expansion } from "./compression/limits.ts";
import type { ZstdEncoder } from "./compression/zstd_encoder.ts";
import { hasMagic, ZSTD_MAGIC } from "./identify.ts";

export { expansionBudget, mostExpansion } from "./compression/limits.ts";

export type Method = "zlib" | "zstd";

/** `deflate` is zlib's stream without its header and checksum. */
export type Format = Method | "deflate";

export interface Expanded {
  readonly bytes: Uint8Array;
  /** How much of the input the stream took. */
  readonly consumed: number;
}

/** zlib counts its input in 32 bits, and a kpack archive its frames. */
const LARGEST_INPUT = 2 ** 32 - 1;

const LEVELS = { zlib: { usual: 6, most: 9 }, zstd: { usual: 9, most: 19 } } as const;

/** Deno's `node:zlib`, and so hotswap 0.1, writes this after a long frame. It counts as part of the stream. */
const EMPTY_ZSTD_FRAME = `${ZSTD_MAGIC}\x20\0\x01\0\0`;

/** Most streams that a search tries are none, and fail within a few bytes. */
const FIRST_READ_SIZE = 1024;

/** zstd gives nothing before its first block, of up to 128 KiB, ends. */
const LONGEST_PEEK = FIRST_READ_SIZE + CHUNK_SIZE;

let loading: Promise<Codecs> | undefined;

export class Codecs {
  /** How many bytes have been expanded, of all files. */
  expanded = 0;
  #encodeZstd: ZstdEncoder | undefined;

  private constructor(
    private readonly decoders: Readonly<Record<Format, Decoder>>,
    private readonly deflate: (input: Uint8Array, options: { level: number }) => Uint8Array,
    readonly md5: (bytes: Uint8Array) => Uint8Array,
  ) {}

  /** Loading the libraries takes time that a run on bare code objects should not pay. */
  static load(): Promise<Codecs> {
    return loading ??= Promise.all([
      import("./compression/zstd_decoder.ts").then(({ loadZstdDecoder }) => loadZstdDecoder()),
      import("./compression/inflate.ts"),
      import("pako"),
      import("node:crypto"),
    ]).then(([zstd, { decodeZlib, decodeDeflate }, { deflate }, { createHash }]) =>
      new Codecs(
        { zstd, zlib: decodeZlib, deflate: decodeDeflate },
        deflate,
        (bytes) => new Uint8Array(createHash("md5").update(bytes).digest()),
      )
    );
  }

  /** `compress()` needs this first. It takes longer than all the rest, and a search or a comparison can do without. */
  async loadCompressor(): Promise<void> {
    this.#encodeZstd ??= await (await import("./compression/zstd_encoder.ts")).loadZstdEncoder();
  }

  /** Expands the stream at the start of `input`, which must give exactly `size` bytes. */
  decompress(method: Method, input: ByteSource, size: number, what: string): Expanded {
    const expansion = new Expansion(size);
    let consumed = 0, frame: { consumed: number; isLast: boolean };
    const isAt = (magic: string): boolean =>
      method === "zstd" && hasMagic(input.subarray(consumed, consumed + magic.length), magic);
    do {
      frame = this.#expand(method, input, consumed, expansion, what);
      consumed = frame.consumed;
    } while (frame.isLast && expansion.length < size && isAt(ZSTD_MAGIC));
    if (!frame.isLast) throw new InputError(`Cannot decompress ${what}: its stream is cut short`);
    if (expansion.length !== size) {
      throw new InputError(`Cannot decompress ${what}: it gives ${expansion.length} bytes, but declares ${size}`);
    }
    return { bytes: expansion.bytes, consumed: consumed + (isAt(EMPTY_ZSTD_FRAME) ? EMPTY_ZSTD_FRAME.length : 0) };
  }

  /** Expands as much as `input` holds of a stream whose size is not known, but is at most `limit`. */
  decompressPart(format: Format, input: ByteSource, limit: number): Expanded {
    const expansion = new Expansion(limit);
    const { consumed } = this.#expand(format, input, 0, expansion, "a stream");
    return { bytes: expansion.bytes, consumed };
  }

  /** Up to `size` bytes of a stream's start. None if `input` only looked like a stream. */
  peek(format: Format, input: ByteSource, size: number): Uint8Array {
    const head = new Uint8Array(size);
    let length = 0;
    try {
      for (const { bytes } of this.chunksOf(format, partOf(input, 0, LONGEST_PEEK))) {
        head.set(bytes.subarray(0, size - length), length);
        length += bytes.length;
        if (length >= size) break;
      }
    } catch (error) {
      if (error instanceof InputError) return new Uint8Array();
      throw error;
    }
    return head.subarray(0, length);
  }

  /** One stream, or one zstd frame, with no bound on its size. */
  chunksOf(format: Format, input: ByteSource): Iterable<Chunk> {
    return this.decoders[format](readsOf(input));
  }

  #expand(format: Format, input: ByteSource, start: number, into: Expansion, what: string): Omit<Chunk, "bytes"> {
    let end = { consumed: start, isLast: false };
    try {
      for (const { bytes, consumed, isLast } of this.chunksOf(format, partOf(input, start))) {
        end = { consumed: start + consumed, isLast };
        this.expanded += bytes.length;
        into.append(bytes, end.consumed);
      }
    } catch (error) {
      throw error instanceof InputError ? new InputError(`Cannot decompress ${what}: ${error.message}`) : error;
    }
    return end;
  }

  compress(method: Method, input: Uint8Array, effort: "usual" | "most" = "usual"): Uint8Array {
    if (input.length > LARGEST_INPUT) {
      throw new InputError(`Cannot compress ${input.length} bytes with ${method}: the limit is 4 GiB`);
    }
    const level = LEVELS[method][effort];
    if (method === "zlib") return this.deflate(input, { level });
    if (this.#encodeZstd === undefined) throw new InternalError("The zstd compressor was not loaded");
    return this.#encodeZstd(input, level);
  }
}

function* readsOf(input: ByteSource): Generator<Uint8Array> {
  for (let at = 0, size = FIRST_READ_SIZE; at < input.length; at += size, size = CHUNK_SIZE) {
    yield input.subarray(at, at + size);
  }
}
