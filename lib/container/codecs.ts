/**
 * Compression and hashing, from the runtime, with bounds on what a small file may expand to.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { hasMagic, ZSTD_MAGIC } from "./identify.ts";

export type Method = "zlib" | "zstd";

/** `deflate` is zlib's stream without its header and checksum. */
export type Format = Method | "deflate";

export interface Expanded {
  readonly bytes: Uint8Array;
  /** How much of the input the stream took. Deno 1 does not tell. */
  readonly consumed: number | undefined;
}

/** The runtime passes an input's length to its compressors in 32 bits, and drops what is beyond. */
const LARGEST_INPUT = 2 ** 32 - 1;

/** The most that one compressed bundle or kpack member may expand to. */
const LARGEST_EXPANSION = 8 * 2 ** 30;

/** All compressed parts of a file together may expand to `FREE_EXPANSION` and `EXPANSION_RATIO` times its size. */
const FREE_EXPANSION = 256 * 2 ** 20;
const EXPANSION_RATIO = 1000;

/** Parameter numbers of the zstd library. */
const ZSTD_LEVEL = 100;
const ZSTD_LONG_DISTANCE_MATCHING = 160;

const Z_SYNC_FLUSH = 2;

/** Deno writes this after a frame that takes more than one output chunk. It counts as part of the stream. */
const EMPTY_ZSTD_FRAME = `${ZSTD_MAGIC}\x20\0\x01\0\0`;

type Transform = (input: Uint8Array, options: Record<string, unknown>) => unknown;

/** The part of `node:zlib` in use. Older runtimes lack zstd. */
export interface Zlib {
  readonly deflateSync: Transform;
  readonly inflateSync: Transform;
  readonly inflateRawSync: Transform;
  readonly zstdCompressSync?: Transform;
  readonly zstdDecompressSync?: Transform;
}

export class Codecs {
  constructor(private readonly zlib: Zlib, readonly md5: (bytes: Uint8Array) => Uint8Array) {}

  /** Loading these modules takes time that a run on bare code objects should not pay. */
  static async load(): Promise<Codecs> {
    const [zlib, { createHash }] = await Promise.all([import("node:zlib"), import("node:crypto")]);
    return new Codecs(zlib, (bytes) => plain(createHash("md5").update(bytes).digest()));
  }

  get hasZstd(): boolean {
    return this.zlib.zstdDecompressSync !== undefined;
  }

  /** Expands the stream at the start of `input`, which must give exactly `size` bytes. */
  decompress(method: Method, input: Uint8Array, size: number, what: string): Expanded {
    const options = { maxOutputLength: size + 1, chunkSize: Math.min(Math.max(size + 1, 64), 2 ** 22) };
    const result = this.#expand(method, input, options, what, `it holds more than the ${size} bytes it declares`);
    // A stream that is cut short can end without an error.
    if (result.bytes.length !== size) {
      throw new InputError(`Cannot decompress ${what}: it gives ${result.bytes.length} bytes, but declares ${size}`);
    }
    return result;
  }

  /** Expands as much as `input` holds of a stream whose size is not known, but is at most `limit`. */
  decompressPart(format: Format, input: Uint8Array, limit: number): Expanded {
    const options = { maxOutputLength: limit, ...format === "zstd" ? {} : { finishFlush: Z_SYNC_FLUSH } };
    return this.#expand(format, input, options, "a stream", `it holds more than ${limit} bytes`);
  }

  #expand(format: Format, input: Uint8Array, options: object, what: string, tooLarge: string): Expanded {
    const { inflateSync, inflateRawSync, zstdDecompressSync } = this.zlib;
    const transform = { zlib: inflateSync, deflate: inflateRawSync, zstd: zstdDecompressSync }[format] ?? lacksZstd();
    let result: Uint8Array | { buffer: Uint8Array; engine: { bytesWritten: number } };
    try {
      result = transform(input.subarray(0, LARGEST_INPUT), { ...options, info: true }) as typeof result;
    } catch (error) {
      const reason = (error as { code?: string }).code === "ERR_BUFFER_TOO_LARGE" ? tooLarge : (error as Error).message;
      throw new InputError(`Cannot decompress ${what}: ${printable(reason)}`);
    }
    if (result instanceof Uint8Array) return { bytes: plain(result), consumed: undefined };
    const end = result.engine.bytesWritten;
    const hasEmptyFrame = format === "zstd" && hasMagic(input, EMPTY_ZSTD_FRAME, end);
    return { bytes: plain(result.buffer), consumed: hasEmptyFrame ? end + EMPTY_ZSTD_FRAME.length : end };
  }

  compress(method: Method, input: Uint8Array, effort: "usual" | "most" = "usual"): Uint8Array {
    if (input.length > LARGEST_INPUT) {
      throw new InputError(`Cannot compress ${input.length} bytes with ${method}: the limit is 4 GiB`);
    }
    if (method === "zlib") {
      return plain(this.zlib.deflateSync(input, { level: effort === "most" ? 9 : 6 }) as Uint8Array);
    }
    // Members for related processors repeat each other at a distance.
    const params = { [ZSTD_LEVEL]: effort === "most" ? 19 : 3, [ZSTD_LONG_DISTANCE_MATCHING]: 1 };
    const transform = this.zlib.zstdCompressSync ?? lacksZstd();
    return plain(transform(input, { params, pledgedSrcSize: input.length }) as Uint8Array);
  }
}

/** Returns a function to call with each size that a file declares, before anything is expanded to it. */
export function expansionBudget(fileSize: number): (size: number, what: string) => void {
  const budget = FREE_EXPANSION + EXPANSION_RATIO * fileSize;
  let total = 0;
  return (size, what) => {
    total += size;
    if (size > LARGEST_EXPANSION) {
      throw new InputError(`Cannot decompress ${what}: it declares ${size} bytes, the limit is ${LARGEST_EXPANSION}`);
    }
    if (total > budget) {
      throw new InputError(`Cannot decompress ${what}: a file of ${fileSize} bytes may expand to at most ${budget}`);
    }
  };
}

function lacksZstd(): never {
  throw new InputError(
    "The file is compressed with zstd, which this runtime lacks: run hotswap with Deno 2.9 or later",
  );
}

/** A `Buffer` is a `Uint8Array` whose `slice()` does not copy, so none leaves this module. */
function plain(bytes: Uint8Array): Uint8Array {
  return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
}
