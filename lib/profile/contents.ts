/**
 * What the buffers of passes hold after a run.
 *
 * @module
 */

import type { BufferRecord } from "../object/types.ts";

export interface BufferSite {
  /** The kernel or device function. */
  readonly kernel: string;
  /** In the object that the pass was run on. */
  readonly address: number;
  /** Its own part of the buffer. */
  readonly bytes: Uint8Array;
}

export interface BufferContents {
  readonly name: string;
  /** SHA-256 of the object that the pass was run on. */
  readonly sourceHash: string;
  /** All of it. It starts on a multiple of 8, as typed arrays need. */
  readonly bytes: Uint8Array;
  /** By their numbers. */
  readonly sites: readonly BufferSite[];
}

export function contentsOf(record: BufferRecord, held: Uint8Array): BufferContents {
  const { name, sourceHash, bytesPerSite } = record;
  const bytes = new Uint8Array(held);
  let end = record.bytes;
  const sites = record.sites.flatMap(({ kernel, addresses }) =>
    addresses.map((address) => ({ kernel, address, bytes: bytes.subarray(end, end += bytesPerSite) }))
  );
  return { name, sourceHash, bytes, sites };
}
