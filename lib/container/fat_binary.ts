/**
 * A run of bundles, plain or compressed, with zeros between them: a `.hip_fatbin` section, or a file of its own.
 *
 * @module
 */

import { alignUp } from "../object/elf.ts";
import { processorInTarget } from "../object/processor.ts";
import { sniffProcessor } from "../object/read.ts";
import { type ByteSource, partOf, wholeOf } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { hex } from "../support/text.ts";
import { type Bundle, type BundleEntry, gapsOf, readBundle, writeBundle } from "./bundle.ts";
import { type Codecs, expansionBudget } from "./codecs.ts";
import { CompressedBundle } from "./compressed_bundle.ts";
import { BUNDLE_MAGIC, COMPRESSED_BUNDLE_MAGIC, hasMagic, HEAD_SIZE } from "./identify.ts";
import { alignmentOf, MOST_MEMBERS, Paths, type Range, replacementOf } from "./members.ts";
import { StraySearch } from "./strays.ts";
import type { Additions, Container, Member, Replacements } from "./types.ts";

const PAGE_SIZE = 4096;

interface Stored extends Range {
  readonly bundle: Bundle;
  readonly compressed: CompressedBundle | undefined;
  readonly members: Map<BundleEntry, Member>;
}

/** One bundle after a rebuild. */
export interface Piece {
  readonly old: Range;
  /** How far it may reach without moving. */
  readonly room: number;
  readonly bytes: Uint8Array;
  readonly isChanged: boolean;
}

export interface PlacedPiece extends Piece {
  readonly offset: number;
}

export class FatBinary {
  readonly members: Member[] = [];
  readonly #bytes: ByteSource;
  readonly #stored: Stored[] = [];
  /** Only the latest bundle stays expanded. */
  #latest: { readonly of: CompressedBundle; readonly bytes: Uint8Array } | undefined;

  /** In a section, paths always start with the bundle's number; in a file, only if there are several. */
  constructor(bytes: ByteSource, codecs: Codecs, readonly home: "section" | "file", search: StraySearch) {
    this.#bytes = bytes;
    const spend = expansionBudget(bytes.length);
    let entries = 0;
    // A magic can also occur inside a payload, so the next bundle is found by the size of the one before.
    for (let offset = skipZeros(bytes, 0); offset < bytes.length;) {
      const stored = this.#readAt(offset, codecs, spend);
      entries += stored.bundle.entries.length || 1;
      if (entries > MOST_MEMBERS) throw new InputError(`The file has more than ${MOST_MEMBERS} bundle entries`);
      searchBundle(this.#expand(stored), stored.bundle, this.#stored.length, search);
      this.#stored.push(stored);
      offset = skipZeros(bytes, offset + stored.size);
    }
    const paths = new Paths();
    this.#stored.forEach((stored, index) => {
      const prefix = home === "section" || this.#stored.length > 1 ? `${index}/` : "";
      for (const entry of stored.bundle.entries.filter((entry) => entry.size > 0)) {
        const member = {
          path: paths.claim(prefix + entry.id.replaceAll("/", "_")),
          target: entry.id,
          processor: processorInTarget(entry.id),
          groups: [String(index)],
          size: entry.size,
          read: () => this.#expand(stored).subarray(entry.offset, entry.offset + entry.size),
        };
        stored.members.set(entry, member);
        this.members.push(member);
      }
    });
  }

  /** Every bundle, in order. One with no changed member keeps its bytes. */
  rebuild(replacements: Replacements, additions?: Additions): Piece[] {
    return this.#stored.map((stored, index) => {
      const room = (this.#stored[index + 1]?.offset ?? this.#bytes.length) - stored.offset;
      const replaced = new Map<BundleEntry, Uint8Array>();
      for (const [entry, member] of stored.members) {
        const contents = replacementOf(member, replacements);
        if (contents !== undefined) replaced.set(entry, contents);
      }
      const addition = additions?.get(String(index));
      if (replaced.size === 0 && addition === undefined) {
        return { old: stored, room, bytes: wholeOf(this.#storedBytes(stored)), isChanged: false };
      }
      const bundle = writeBundle(wholeOf(this.#expand(stored)), stored.bundle, replaced, addition);
      const bytes = stored.compressed?.withContents(bundle, this.home === "section" ? room : Infinity) ?? bundle;
      return { old: stored, room, bytes, isChanged: true };
    });
  }

  #readAt(offset: number, codecs: Codecs, spend: (size: number, what: string) => void): Stored {
    const rest = partOf(this.#bytes, offset);
    const head = rest.subarray(0, BUNDLE_MAGIC.length);
    if (hasMagic(head, BUNDLE_MAGIC)) {
      const bundle = readBundle(rest);
      return { offset, size: bundle.size, bundle, compressed: undefined, members: new Map() };
    }
    if (!hasMagic(head, COMPRESSED_BUNDLE_MAGIC)) {
      const place = this.home === "section" ? ".hip_fatbin" : "the file";
      throw new InputError(`Broken fat binary: the bytes at ${hex(offset)} in ${place} belong to no bundle`);
    }
    const compressed = new CompressedBundle(rest, codecs);
    spend(compressed.expandedSize, "a bundle");
    this.#latest = undefined;
    const { bundle, storedSize } = compressed.expand();
    this.#latest = { of: compressed, bytes: bundle };
    return { offset, size: storedSize, bundle: readBundle(bundle), compressed, members: new Map() };
  }

  #storedBytes({ offset, size }: Range): ByteSource {
    return partOf(this.#bytes, offset, offset + size);
  }

  #expand(stored: Stored): ByteSource {
    if (stored.compressed === undefined) return this.#storedBytes(stored);
    if (this.#latest?.of !== stored.compressed) {
      this.#latest = undefined;
      this.#latest = { of: stored.compressed, bytes: stored.compressed.expand().bundle };
    }
    return this.#latest.bytes;
  }
}

/** Searches what no rewrite looks into: the gaps, and entries that are neither code objects nor filed under gfx1250. */
function searchBundle(bytes: ByteSource, bundle: Bundle, index: number, search: StraySearch): void {
  const bytesOf = ({ offset, size }: Range): ByteSource => partOf(bytes, offset, offset + size);
  const others = bundle.entries.filter((entry) =>
    !processorInTarget(entry.id)?.startsWith("gfx1250") &&
    sniffProcessor(bytesOf(entry).subarray(0, HEAD_SIZE)) === undefined
  );
  for (const range of [...others, ...gapsOf(bundle, bytes.length)]) {
    search.search(bytesOf(range), range.offset, ` in bundle ${index}`);
  }
}

function skipZeros(bytes: ByteSource, offset: number): number {
  for (; offset < bytes.length; offset += PAGE_SIZE) {
    const at = bytes.subarray(offset, offset + PAGE_SIZE).findIndex((byte) => byte !== 0);
    if (at >= 0) return offset + at;
  }
  return bytes.length;
}

/** Lays the bundles out anew from offset 0, aligned as they were. */
export function arrange(pieces: readonly Piece[]): { placed: PlacedPiece[]; size: number } {
  const alignment = alignmentOf(pieces.map((piece) => piece.old.offset));
  let size = 0;
  const placed = pieces.map((piece) => {
    const offset = alignUp(size, alignment);
    size = offset + piece.bytes.length;
    return { ...piece, offset };
  });
  return { placed, size };
}

export function openBundleFile(bytes: ByteSource, kind: "bundle" | "compressed-bundle", codecs: Codecs): Container {
  const search = new StraySearch(codecs, bytes.length);
  const fatBinary = new FatBinary(bytes, codecs, "file", search);
  return {
    kind,
    members: fatBinary.members,
    strays: search.strays,
    notices: [],
    rebuild(replacements, additions) {
      const pieces = fatBinary.rebuild(replacements, additions);
      if (!pieces.some((piece) => piece.isChanged)) return { bytes: wholeOf(bytes), notices: [] };
      if (pieces.length === 1) return { bytes: pieces[0].bytes, notices: [] };
      const { placed, size } = arrange(pieces);
      const output = new Uint8Array(size);
      for (const piece of placed) output.set(piece.bytes, piece.offset);
      return { bytes: output, notices: [] };
    },
  };
}
