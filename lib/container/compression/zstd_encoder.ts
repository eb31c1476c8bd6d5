/**
 * Makes zstd frames with the WebAssembly build of the zstd library in `@hpcc-js/wasm-zstd`.
 *
 * The package's own `compress()` copies its result through an array of numbers, which takes seconds for 30 MB, and it
 * does not stop at an error. So this calls the C functions.
 *
 * @module
 */

import { Zstd } from "@hpcc-js/wasm-zstd";
import { concatenate } from "../../object/elf.ts";
import { InternalError } from "../../support/errors.ts";

interface Allocation {
  readonly ptr: number;
  readonly size: number;
}

interface Heap {
  malloc(size: number): Allocation;
  free(allocation: Allocation): void;
  heapView(allocation: Allocation): Uint8Array;
}

interface Library {
  compressBound(size: number): number;
  compress(output: number, room: number, input: number, size: number, level: number): number;
  isError(result: number): number;
  getErrorName(result: number): string;
}

/** A frame and its contents must fit in the library's 2 GiB. `ZSTD_decompress()` reads several frames as one. */
const LARGEST_FRAME = 512 * 2 ** 20;

export type ZstdEncoder = (input: Uint8Array, level: number, frameSize?: number) => Uint8Array;

export async function loadZstdEncoder(): Promise<ZstdEncoder> {
  const { _mainModule: heap, _zstdClass: library } = await Zstd.load() as unknown as {
    _mainModule: Heap;
    _zstdClass: Library;
  };
  return (input, level, frameSize = LARGEST_FRAME) => {
    const frames = Array.from(
      { length: Math.ceil(input.length / frameSize) || 1 },
      (_, n) => encodeFrame(heap, library, input.subarray(n * frameSize, (n + 1) * frameSize), level),
    );
    return frames.length === 1 ? frames[0] : concatenate(frames);
  };
}

function encodeFrame(heap: Heap, library: Library, input: Uint8Array, level: number): Uint8Array {
  const room = library.compressBound(input.length), both = heap.malloc(input.length + room);
  if (both.ptr === 0) throw new InternalError(`zstd has no memory to compress ${input.length} bytes`);
  try {
    heap.heapView(both).set(input);
    const size = library.compress(both.ptr + input.length, room, both.ptr, input.length, level);
    if (library.isError(size)) throw new InternalError(`zstd failed: ${library.getErrorName(size)}`);
    return heap.heapView(both).slice(input.length, input.length + size);
  } finally {
    heap.free(both);
  }
}
