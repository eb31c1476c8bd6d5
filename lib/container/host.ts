/**
 * Host libraries, executables and object files, which hold bundles in `.hip_fatbin`.
 *
 * @module
 */

import { Cursor } from "../object/msgpack.ts";
import { processorInTarget } from "../object/processor.ts";
import type { Section } from "../object/types.ts";
import { type ByteSource, partOf, wholeOf } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { SPLIT_AS, SPLIT_OFF } from "../support/notices.ts";
import type { Codecs } from "./codecs.ts";
import { FatBinary, type Piece } from "./fat_binary.ts";
import { growHost } from "./host_growth.ts";
import { readWrappers } from "./host_references.ts";
import { BUNDLE_MAGIC, holdsMagic } from "./identify.ts";
import { tamed } from "./members.ts";
import { StraySearch } from "./strays.ts";
import type { Container, StrayCode } from "./types.ts";
import * as elf from "../object/elf.ts";

export function openHost(source: ByteSource, codecs: Codecs): Container {
  const tables = elf.readElfTables(source);
  const [stored, another] = tables.sections.filter((section) =>
    section.name === ".hip_fatbin" && elf.fileSizeOf(section)
  );
  if (another !== undefined) throw new InputError("The file has several .hip_fatbin sections, which is not supported");
  const wrappers = readWrappers(source, tables.sections);
  const isSplit = wrappers.length > 0 && wrappers.every((wrapper) => wrapper.isKpack);
  // The splitter may leave scraps of the old bundles, which nothing uses.
  const section = isSplit ? undefined : stored;
  const search = new StraySearch(codecs, source.length);
  searchAround(source, stored, search);
  const fatBinary = section &&
    new FatBinary(partOf(source, section.offset, section.offset + section.size), codecs, "section", search);

  const notices: string[] = [];
  if (wrappers.some((wrapper) => wrapper.isKpack)) {
    const name = kpackName(source, tables.sections);
    notices.push(name === undefined ? SPLIT_OFF : `${SPLIT_AS}${tamed(name)}. ${SPLIT_OFF}`);
  }
  const bitcode = tables.sections.filter((section) => holdsBitcode(source, section));
  if (bitcode.length > 0) {
    notices.push("It holds GPU bitcode, which is not machine code yet: rewrite the file that it is linked into");
  }
  return {
    kind: "host-elf",
    members: fatBinary?.members ?? [],
    strays: [...search.strays, ...bitcode.flatMap((section) => bitcodeIn(source, section))],
    notices,
    rebuild(replacements, additions) {
      const bytes = wholeOf(source);
      const pieces = fatBinary?.rebuild(replacements, additions) ?? [];
      if (section === undefined || !pieces.some((piece) => piece.isChanged)) return { bytes, notices: [] };
      const fits = pieces.every((piece) => piece.bytes.length <= piece.room);
      const output = fits ? overwrite(bytes, section, pieces) : growHost({ bytes, ...tables, section }, pieces);
      return { bytes: output, notices: [] };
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

/** Under which the runtime looks for a split file's code. */
function kpackName(source: ByteSource, sections: readonly Section[]): string | undefined {
  const section = sections.find(({ name }) => name === ".rocm_kpack_ref");
  if (section === undefined) return undefined;
  const cursor = new Cursor(elf.contentsOf(source, section), "the section .rocm_kpack_ref");
  for (let left = cursor.map("it"); left > 0; left--) {
    if (cursor.key() === "kernel_name") return cursor.string("kernel_name");
    cursor.skip();
  }
  return undefined;
}

/** Whether this is where an unlinked `-fgpu-rdc` object keeps its device code. */
function holdsBitcode(bytes: ByteSource, section: Section): boolean {
  const isDeviceSection = section.name.startsWith(`${BUNDLE_MAGIC}hip`) || section.name === ".llvm.offloading";
  return isDeviceSection && !elf.isLoaded(section) &&
    holdsMagic(elf.contentsOf(bytes, section), "BC\xc0\xde");
}

/** A bundle's section names its processor. An offload binary names each of its own in a table of strings. */
function bitcodeIn(bytes: ByteSource, section: Section): StrayCode[] {
  const targets = section.name.startsWith(BUNDLE_MAGIC)
    ? [section.name]
    : new TextDecoder("latin1").decode(elf.contentsOf(bytes, section)).match(/(?<=\0)gfx[\w:+-]+(?=\0)/g) ?? [""];
  return [...new Set(targets.map(processorInTarget))].map((processor) => (
    { offset: section.offset, processor, description: `GPU bitcode${processor ? ` for ${processor}` : ""}` }
  ));
}

/** Libraries also embed code objects as plain data, and OpenMP has a section of its own. */
function searchAround(bytes: ByteSource, fatBinary: Section | undefined, search: StraySearch): void {
  const { offset = 0, size = 0 } = fatBinary ?? {};
  for (const [start, end] of [[0, offset], [offset + size, bytes.length]]) {
    search.search(partOf(bytes, start, end), start, ", outside .hip_fatbin");
  }
}
