/**
 * What every decoder gives: a stream's contents, a little at a time, so that the reader decides how much to hold.
 *
 * @module
 */

/** The most that one chunk holds. */
export const CHUNK_SIZE = 128 * 1024;

export interface Chunk {
  /** The next chunk overwrites them. */
  readonly bytes: Uint8Array;
  /** How much input the stream has taken so far. */
  readonly consumed: number;
  /** Whether the stream ends here. One that is cut short has no such chunk. */
  readonly isLast: boolean;
}

/**
 * Decodes one stream from inputs of at most `CHUNK_SIZE` bytes.
 *
 * @throws {InputError} If the stream is broken. The message gives only the reason.
 */
export type Decoder = (inputs: Iterable<Uint8Array>) => Iterable<Chunk>;
