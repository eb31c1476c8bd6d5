/**
 * Compression and hashing, from the runtime, with bounds on what a small file may expand to.
 *
 * @module
 */

import { InputError } from "../errors.ts";
import { printable } from "../text.ts";

export type Method = "zlib" | "zstd";

/** The most that one compressed bundle or kpack member may expand to. */
const LARGEST_EXPANSION = 8 * 2 ** 30;

/** All compressed parts of a file together may expand to `FREE_EXPANSION` and `EXPANSION_RATIO` times its size. */
const FREE_EXPANSION = 256 * 2 ** 20;
const EXPANSION_RATIO = 1000;

/** Parameter numbers of the zstd library. */
const ZSTD_LEVEL = 100;
const ZSTD_LONG_DISTANCE_MATCHING = 160;

type Transform = (input: Uint8Array, options: Record<string, unknown>) => unknown;

/** The part of `node:zlib` in use. Older runtimes lack zstd. */
export interface Zlib {
  readonly deflateSync: Transform;
  readonly inflateSync: Transform;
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

  /** Expands the stream at the start of `input`, which must give exactly `size` bytes. */
  decompress(method: Method, input: Uint8Array, size: number, what: string): { bytes: Uint8Array; consumed: number } {
    const transform = method === "zlib" ? this.zlib.inflateSync : this.zlib.zstdDecompressSync ?? lacksZstd();
    let result: { buffer: Uint8Array; engine: { bytesWritten: number } };
    try {
      const chunkSize = Math.min(Math.max(size + 1, 64), 2 ** 22);
      result = transform(input, { info: true, maxOutputLength: size + 1, chunkSize }) as typeof result;
    } catch (error) {
      const tooLarge = (error as { code?: string }).code === "ERR_BUFFER_TOO_LARGE";
      const reason = tooLarge ? `it holds more than the ${size} bytes it declares` : (error as Error).message;
      throw new InputError(`Cannot decompress ${what}: ${printable(reason)}`);
    }
    // A stream that is cut short can end without an error.
    if (result.buffer.length !== size) {
      throw new InputError(`Cannot decompress ${what}: it gives ${result.buffer.length} bytes, but declares ${size}`);
    }
    return { bytes: plain(result.buffer), consumed: result.engine.bytesWritten };
  }

  compress(method: Method, input: Uint8Array, effort: "usual" | "most" = "usual"): Uint8Array {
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
