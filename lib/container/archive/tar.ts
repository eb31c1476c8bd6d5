/**
 * Reads tar archives: ustar, pax and GNU's.
 *
 * @module
 */

import { Buffer } from "node:buffer";
import { posix } from "node:path";
import type { Header } from "tar-stream";
import { type ByteSource, partOf, piecesOf } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import { printable } from "../../support/text.ts";
import { type Directory, type Entry, normalName, reading, type Unpacker } from "./entries.ts";

export const BLOCK_SIZE = 512;

/** The library gives more than it declares. */
type PlacedHeader = Header & { readonly byteOffset: number };

export interface TarEntry extends Entry {
  /** All its headers, of which the last block has the size. */
  readonly headerSize: number;
  /** Whether a pax record overrides that size. */
  readonly hasPaxSize: boolean;
}

export async function readTar(source: ByteSource, unpacker: Unpacker): Promise<Directory<TarEntry>> {
  const entries: TarEntry[] = [];
  let end = 0;
  for (const header of await reading("the tar archive", () => headersIn(source, unpacker))) {
    const entry = entryOf(header, source, end);
    entries.push(entry);
    end += entry.stored.length;
  }
  if (end === source.length) throw new InputError("Cannot read the tar archive: it is cut short, and has no end mark");
  return { entries, loose: [partOf(source, end)] };
}

async function headersIn(source: ByteSource, unpacker: Unpacker): Promise<PlacedHeader[]> {
  const headers: PlacedHeader[] = [];
  // The library needs Node's global, which Deno 1 gives only to packages that are not bundled.
  Object.assign(globalThis, { Buffer });
  const reader = (await import("tar-stream")).default.extract();
  const pieces = piecesOf(source);
  const feed = (): void => {
    try {
      for (let piece; !(piece = pieces.next()).done;) if (!reader.write(piece.value)) return;
      reader.end(null);
    } catch (error) {
      reader.destroy(error as Error);
    }
  };
  reader.on("drain", feed);
  feed();
  for await (const entry of reader) {
    unpacker.countEntry();
    // The library would wait for ever for the end of such an entry.
    if (!Number.isSafeInteger(entry.header.size) || entry.header.size < 0) {
      throw new Error("an entry has no valid size");
    }
    headers.push(entry.header as PlacedHeader);
    entry.resume();
  }
  return headers;
}

function entryOf(
  { byteOffset: start, size: declared, ...header }: PlacedHeader,
  source: ByteSource,
  offset: number,
): TarEntry {
  const { type, linkname } = header;
  const [name, size] = [normalName(header.name), type === "directory" ? 0 : declared];
  const keys = Object.keys(header.pax ?? {});
  const isLink = type === "link" || type === "symlink";
  const isFile = type === "file" || type === "contiguous-file";
  if (isLink && size > 0) throw new InputError(`Cannot read the tar archive: the link ${printable(name)} has contents`);
  const isOpaque = isFile ? keys.some((key) => key.startsWith("GNU.sparse.")) : size > 0;
  const isRelative = type === "symlink" && !linkname?.startsWith("/");
  return {
    name,
    kind: isFile || isOpaque ? "file" : "other",
    target: isLink ? posix.join(isRelative ? posix.dirname(name) : "", linkname ?? "") : undefined,
    obstacle: isOpaque ? "sparse, or of an unknown type" : undefined,
    attributes: JSON.stringify(header),
    offset,
    stored: partOf(source, offset, start + size + paddingFor(size)),
    headerSize: start - offset,
    hasPaxSize: keys.includes("size"),
    contents: () => partOf(source, start, start + size),
  };
}

export function paddingFor(size: number): number {
  return (BLOCK_SIZE - size % BLOCK_SIZE) % BLOCK_SIZE;
}
