/**
 * The header of a gzip stream, by RFC 1952: ten bytes, then the fields that its flags announce.
 *
 * @module
 */

import type { ByteSource } from "../../support/bytes.ts";

export const PLAIN_HEADER_SIZE = 10;
const LONGEST_HEADER = 4096;
const FLAGS_OFFSET = 3;
const Flag = { checksum: 2, extra: 4, name: 8, comment: 16 } as const;

export function gzipHeaderSize(stream: ByteSource): number {
  const header = stream.subarray(0, LONGEST_HEADER);
  const flags = header[FLAGS_OFFSET];
  let size = PLAIN_HEADER_SIZE;
  if (flags & Flag.extra) size += 2 + (header[size] | header[size + 1] << 8);
  if (flags & Flag.name) size = header.indexOf(0, size) + 1;
  if (flags & Flag.comment) size = header.indexOf(0, size) + 1;
  return flags & Flag.checksum ? size + 2 : size;
}

/** Undefined if it has an extra field, which may describe the compressed data. */
export function reusableHeader(stream: ByteSource): Uint8Array | undefined {
  const header = stream.subarray(0, gzipHeaderSize(stream));
  return header.length < PLAIN_HEADER_SIZE || header[FLAGS_OFFSET] & Flag.extra ? undefined : header;
}
