/**
 * Host libraries, executables and object files, which hold bundles in `.hip_fatbin`.
 *
 * @module
 */

import { InputError } from "../errors.ts";
import * as elf from "../object/elf.ts";
import { sniffProcessor } from "../object/read.ts";
import type { Section } from "../object/types.ts";
import { hex } from "../text.ts";
import type { Codecs } from "./codecs.ts";
import { FatBinary, type Piece } from "./fat_binary.ts";
import { growHost } from "./host_growth.ts";
import { readWrappers } from "./host_references.ts";
import { BUNDLE_MAGIC, COMPRESSED_BUNDLE_MAGIC, hasMagic, ZSTD_MAGIC } from "./identify.ts";
import type { Container, StrayCode } from "./types.ts";

/** Enough to show what kind of file it is. */
const MOST_STRAYS = 4096;

export function openHost(bytes: Uint8Array, codecs: Codecs): Container {
  const tables = elf.readElfTables(bytes);
  const [stored, another] = tables.sections.filter((section) =>
    section.name === ".hip_fatbin" && elf.fileSizeOf(section)
  );
  if (another !== undefined) throw new InputError("The file has several .hip_fatbin sections, which is not supported");
  const wrappers = readWrappers(bytes, tables.sections);
  const isSplit = wrappers.length > 0 && wrappers.every((wrapper) => wrapper.isKpack);
  // The splitter may leave scraps of the old bundles, which nothing uses.
  const section = isSplit ? undefined : stored;
  const fatBinary = section && new FatBinary(elf.contentsOf(bytes, section), codecs, "section");

  const notices: string[] = [];
  if (wrappers.some((wrapper) => wrapper.isKpack)) {
    notices.push("Its GPU code was split off into .kpack archives: rewrite those, this file needs no change");
  }
  if (tables.sections.some((section) => holdsBitcode(bytes, section))) {
    notices.push("It holds GPU bitcode, which is not machine code yet: rewrite the file that it is linked into");
  }
  return {
    kind: "host-elf",
    members: fatBinary?.members ?? [],
    strays: findStrays(bytes, stored),
    notices,
    rebuild(replacements) {
      const notices: string[] = [];
      const pieces = fatBinary?.rebuild(replacements, notices) ?? [];
      if (section === undefined || !pieces.some((piece) => piece.isChanged)) return { bytes, notices };
      const fits = pieces.every((piece) => piece.bytes.length <= piece.room);
      const output = fits
        ? overwrite(bytes, section, pieces)
        : growHost({ bytes, ...tables, section }, pieces, notices);
      return { bytes: output, notices };
    },
  };
}

function overwrite(bytes: Uint8Array, section: Section, pieces: readonly Piece[]): Uint8Array {
  const output = new Uint8Array(bytes);
  for (const piece of pieces.filter((piece) => piece.isChanged)) {
    const start = section.offset + piece.old.offset;
    output.fill(0, start, start + piece.room).set(piece.bytes, start);
  }
  return output;
}

/** Whether this is where an unlinked `-fgpu-rdc` object keeps its device code. */
function holdsBitcode(bytes: Uint8Array, section: Section): boolean {
  const isDeviceSection = section.name.startsWith(`${BUNDLE_MAGIC}hip`) || section.name === ".llvm.offloading";
  return isDeviceSection && !elf.isLoaded(section) &&
    find(elf.contentsOf(bytes, section), "BC\xc0\xde", 2).next().done === false;
}

/** Each offset of `magic`. The search is for its byte at `rare`, since the runtime finds one byte quickly. */
function* find(bytes: Uint8Array, magic: string, rare: number): Generator<number> {
  const byte = magic.charCodeAt(rare);
  for (let at = bytes.indexOf(byte, rare); at >= 0; at = bytes.indexOf(byte, at + 1)) {
    if (hasMagic(bytes, magic, at - rare)) yield at - rare;
  }
}

/** Libraries also embed code objects as plain data, and OpenMP has a section of its own. */
function findStrays(bytes: Uint8Array, fatBinary: Section | undefined): StrayCode[] {
  const strays: StrayCode[] = [];
  const add = (offset: number, processor: string | undefined, what: string): void => {
    if (strays.length === MOST_STRAYS) return;
    strays.push({ offset, processor, description: `${what} at offset ${hex(offset)}, outside .hip_fatbin` });
  };
  const { offset = 0, size = 0 } = fatBinary ?? {};
  for (const [start, end] of [[0, offset], [offset + size, bytes.length]]) {
    const part = bytes.subarray(start, end);
    for (const at of find(part, "\x7fELF\x02\x01\x01\x40", 0)) {
      const processor = sniffProcessor(part.subarray(at));
      if (processor !== undefined) add(start + at, processor, `a code object for ${processor}`);
    }
    for (const stream of find(part, ZSTD_MAGIC, 1)) {
      const header = [20, 24, 32].find((size) => hasMagic(part, COMPRESSED_BUNDLE_MAGIC, stream - size));
      if (header !== undefined) add(start + stream - header, undefined, "a compressed bundle");
    }
  }
  return strays.sort((a, b) => a.offset - b.offset);
}
