/**
 * Decodes zstd frames with the WebAssembly build of the zstd library in `zstddec`.
 *
 * The package's own methods neither report errors nor free a stream that is left early, so this calls the C functions.
 *
 * @module
 */

import { ZSTDDecoder } from "zstddec/stream";
import { InputError } from "../../support/errors.ts";
import { type Chunk, CHUNK_SIZE, type Decoder } from "./chunks.ts";

interface Library {
  readonly memory: WebAssembly.Memory;
  malloc(size: number): number;
  free(pointer: number): void;
  ZSTD_createDCtx(): number;
  ZSTD_freeDCtx(context: number): void;
  /** Gives 0 at the end of a frame, and an error's number negated. */
  ZSTD_decompressStream(context: number, output: number, input: number): number;
}

/** The words of a `ZSTD_inBuffer` and a `ZSTD_outBuffer`, side by side. */
const Field = { input: 0, inputSize: 1, inputPosition: 2, output: 3, outputSize: 4, outputPosition: 5 } as const;
const FIELD_COUNT = 6;

/** By their numbers in `zstd_errors.h`. */
const ERRORS: Readonly<Record<number, string>> = {
  10: "it is no zstd frame",
  16: "its window is larger than 128 MiB",
  22: "it does not match its checksum",
  32: "it needs a dictionary",
  64: "there is not enough memory",
};

export async function loadZstdDecoder(): Promise<Decoder> {
  const loader = new ZSTDDecoder(), start = loader._init;
  const { promise, resolve } = Promise.withResolvers<WebAssembly.Exports>();
  loader._init = (result) => {
    start(result);
    resolve(result.instance.exports);
  };
  await loader.init();
  const library = await promise as unknown as Library;
  return (inputs) => decodeFrame(library, inputs);
}

function* decodeFrame(library: Library, inputs: Iterable<Uint8Array>): Generator<Chunk> {
  const context = library.ZSTD_createDCtx();
  const buffers = library.malloc(4 * FIELD_COUNT + 2 * CHUNK_SIZE);
  const inputAt = buffers + 4 * FIELD_COUNT, outputAt = inputAt + CHUNK_SIZE;
  // A view does not survive the memory's growth.
  const fields = (): Uint32Array => new Uint32Array(library.memory.buffer, buffers, FIELD_COUNT);
  try {
    let before = 0;
    for (const input of inputs) {
      new Uint8Array(library.memory.buffer).set(input, inputAt);
      fields().set([inputAt, input.length, 0], Field.input);
      for (let hasMore = true; hasMore;) {
        fields().set([outputAt, CHUNK_SIZE, 0], Field.output);
        const status = library.ZSTD_decompressStream(context, buffers + 4 * Field.output, buffers);
        if (status < 0) throw new InputError(ERRORS[-status] ?? "its data is corrupt");
        const taken = fields()[Field.inputPosition], given = fields()[Field.outputPosition];
        const bytes = new Uint8Array(library.memory.buffer, outputAt, given);
        yield { bytes, consumed: before + taken, isLast: status === 0 };
        if (status === 0) return;
        hasMore = taken < input.length || given === CHUNK_SIZE;
      }
      before += input.length;
    }
  } finally {
    library.free(buffers);
    library.ZSTD_freeDCtx(context);
  }
}
