/**
 * Replaces files in a tar archive. Only the size and the checksum of their headers change, where a library's writer
 * would spell every header anew.
 *
 * @module
 */

import { type ByteSource, joined, partOf } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import { printable } from "../../support/text.ts";
import type { Changes, Directory } from "./entries.ts";
import { BLOCK_SIZE, paddingFor, type TarEntry } from "./tar.ts";

const SIZE_OFFSET = 124;
const SIZE_DIGITS = 11;
const CHECKSUM_OFFSET = 148;
const CHECKSUM_DIGITS = 6;

export function writeTar({ entries, loose }: Directory<TarEntry>, changes: Changes): ByteSource {
  const parts = entries.map((entry, n) => changes.has(n) ? withContents(entry, changes.get(n)!) : entry.stored);
  return joined([...parts, ...loose]);
}

function withContents({ name, stored, headerSize, hasPaxSize }: TarEntry, contents: ByteSource): ByteSource {
  if (hasPaxSize || contents.length >= 8 ** SIZE_DIGITS) {
    throw new InputError(
      `Cannot replace ${printable(name)} in the tar archive: it has 8 GiB or more, or its size is in a pax record`,
    );
  }
  const header = new Uint8Array(stored.subarray(headerSize - BLOCK_SIZE, headerSize));
  const put = (text: string, offset: number): void => header.set(new TextEncoder().encode(text), offset);
  const octal = (value: number, digits: number): string => `${value.toString(8).padStart(digits, "0")}\0`;
  put(octal(contents.length, SIZE_DIGITS), SIZE_OFFSET);
  // The checksum counts its own field as spaces.
  put(" ".repeat(CHECKSUM_DIGITS + 2), CHECKSUM_OFFSET);
  put(octal(header.reduce((sum, byte) => sum + byte, 0), CHECKSUM_DIGITS), CHECKSUM_OFFSET);
  return joined([
    partOf(stored, 0, headerSize - BLOCK_SIZE),
    header,
    contents,
    new Uint8Array(paddingFor(contents.length)),
  ]);
}
