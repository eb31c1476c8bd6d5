/**
 * ROCm's kpack archive: a header, the code objects by ordinal, and a MessagePack table of contents at the end.
 *
 * @module
 */

import { concatenate, getU64, set64, viewOf } from "../object/elf.ts";
import {
  applySplices,
  encodeArrayHeader,
  encodeCount,
  encodeMapHeader,
  encodeString,
  type Splice,
} from "../object/msgpack.ts";
import { processorInTarget } from "../object/processor.ts";
import { type ByteSource, wholeOf } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { hex, printable } from "../support/text.ts";
import { type Codecs, expansionBudget } from "./codecs.ts";
import { type Entry, readToc, type Toc } from "./kpack_toc.ts";
import {
  addedTarget,
  anyOverlap,
  MOST_MEMBERS,
  nameTaken,
  Paths,
  type Range,
  replacementOf,
  targetFor,
} from "./members.ts";
import type { Additions, Container, Member, RebuiltContainer, Replacements } from "./types.ts";

const HEADER_SIZE = 16;
const TOC_OFFSET_FIELD = 8;
const LENGTH_SIZE = 4;

/** The runtime reads no larger area of compressed members. */
const LARGEST_ZSTD_AREA = 2 ** 32;

function broken(reason: string): InputError {
  return new InputError(`Broken kpack archive: ${reason}`);
}

function lengthField(length: number): Uint8Array {
  const bytes = new Uint8Array(LENGTH_SIZE);
  viewOf(bytes).setUint32(0, length, true);
  return bytes;
}

function encodeZstdSize(size: number): Uint8Array {
  if (size <= LARGEST_ZSTD_AREA) return encodeCount(size);
  throw new InputError("The rewritten kpack archive exceeds 4 GiB, the most that its runtime reads");
}

/** With the writer's own encoder, since the verifier decodes with the library's. */
function encode(fields: Readonly<Record<string, string | number>>): Uint8Array {
  const pairs = Object.entries(fields);
  const items = pairs.flat().map((item) => typeof item === "string" ? encodeString(item) : encodeCount(item));
  return concatenate([encodeMapHeader(pairs.length), ...items]);
}

/** One stored code object. Several entries may share it. */
interface Item {
  readonly member: Member;
  readonly entries: Entry[];
  /** Of the entries. */
  readonly binaries: string[];
}

export class Kpack implements Container {
  readonly kind = "kpack";
  readonly members: readonly Member[];
  readonly strays = [];
  readonly notices = [];
  readonly #source: ByteSource;
  readonly #codecs: Codecs;
  readonly #tocOffset: number;
  readonly #toc: Toc;
  readonly #isCompressed: boolean;
  /** The blobs or zstd frames, by ordinal. */
  readonly #stored: readonly Range[];
  readonly #items = new Map<number, Item>();

  constructor(bytes: ByteSource, codecs: Codecs) {
    const header = viewOf(bytes.subarray(0, HEADER_SIZE));
    if (bytes.length < HEADER_SIZE) throw new InputError("Truncated kpack archive: it ends inside its header");
    const version = header.getUint32(4, true);
    if (version !== 1) throw new InputError(`kpack version ${version} is not supported, only version 1`);
    this.#source = bytes;
    this.#codecs = codecs;
    this.#tocOffset = getU64(header, TOC_OFFSET_FIELD);
    if (this.#tocOffset < HEADER_SIZE || this.#tocOffset >= bytes.length) {
      throw broken(`its table of contents is at ${hex(this.#tocOffset)}, the file ends at ${hex(bytes.length)}`);
    }
    this.#toc = readToc(bytes, this.#tocOffset);
    const { scheme, blobs } = this.#toc;
    this.#isCompressed = scheme === "zstd-per-kernel";
    if (!this.#isCompressed && scheme !== "none") {
      throw new InputError(`kpack compression scheme "${printable(scheme.slice(0, 100))}" is not supported`);
    }
    this.#stored = this.#isCompressed
      ? this.#readFrames()
      : blobs.map((blob) => ({ offset: blob.offset.value, size: blob.size.value }));
    if (this.#stored.some(({ offset, size }) => offset < HEADER_SIZE || offset + size > this.#tocOffset)) {
      throw broken("a blob lies outside the blob area");
    }
    if (anyOverlap(this.#stored)) throw broken("its blobs overlap");
    this.#collectItems();
    this.members = Array.from(this.#items.values(), (item) => item.member).filter((member) => member.size > 0);
  }

  #readFrames(): Range[] {
    const { zstdOffset, zstdSize } = this.#toc;
    if (zstdOffset === undefined || zstdSize === undefined) throw broken("it lacks zstd_offset or zstd_size");
    const end = zstdOffset + zstdSize.value;
    if (zstdOffset < HEADER_SIZE || end > this.#tocOffset) throw broken("its frames lie outside the blob area");
    let at = zstdOffset;
    const take = (size: number): number => {
      if (at + size > end) throw broken("its frames run past zstd_size");
      return (at += size) - size;
    };
    const takeLength = (): number => viewOf(this.#source.subarray(take(LENGTH_SIZE), at)).getUint32(0, true);
    const count = takeLength();
    if (count > MOST_MEMBERS) throw broken(`${count} frames, the limit is ${MOST_MEMBERS}`);
    const frames: Range[] = [];
    while (frames.length < count) {
      const size = takeLength();
      frames.push({ offset: take(size), size });
    }
    return frames;
  }

  #collectItems(): void {
    const paths = new Paths();
    const spend = expansionBudget(this.#source.length);
    for (const entry of this.#toc.entries) {
      const stored = this.#stored.at(entry.ordinal);
      if (stored === undefined) throw broken(`an entry names ordinal ${entry.ordinal}, which is missing`);
      const size = this.#isCompressed ? entry.originalSize?.value : stored.size;
      if (size === undefined) throw broken("an entry has no original_size");
      const shared = this.#items.get(entry.ordinal);
      if (shared !== undefined) {
        shared.entries.push(entry);
        shared.binaries.push(entry.binary);
        continue;
      }
      const target = entry.architecture.value;
      const path = paths.claim(`${entry.binary}/${target.replaceAll("/", "_")}`);
      if (this.#isCompressed) spend(size, path);
      const read = (): Uint8Array => {
        const bytes = this.#source.subarray(stored.offset, stored.offset + stored.size);
        return this.#isCompressed ? this.#codecs.decompress("zstd", bytes, size, path).bytes : bytes;
      };
      const binaries = [entry.binary];
      const member = { path, target, processor: processorInTarget(target), groups: binaries, size, read };
      this.#items.set(entry.ordinal, { member, entries: [entry], binaries });
    }
  }

  rebuild(replacements: Replacements, additions: Additions = new Map()): RebuiltContainer {
    const replaced = this.#replace(replacements);
    if (additions.size === 0) return replaced;
    const added = (replaced.bytes === this.#source ? this : new Kpack(replaced.bytes, this.#codecs)).#add(additions);
    return { bytes: added.bytes, notices: [...replaced.notices, ...added.notices] };
  }

  /** New members get the next ordinals. Binaries that are given the same array share one. */
  #add(additions: Additions): RebuiltContainer {
    const { entries, binaries, architectures, blobList, zstdOffset, zstdSize } = this.#toc;
    const splices: Splice[] = [];
    const append = (end: number, parts: readonly Uint8Array[]): number =>
      splices.push({ start: end, end, bytes: concatenate(parts) });
    const contents = [...new Set(Array.from(additions.values(), ({ bytes }) => bytes))];
    const ordinals = new Map(contents.map((bytes, n) => [bytes, this.#stored.length + n]));
    const area = this.#isCompressed
      ? contents.map((bytes) => this.#codecs.compress("zstd", bytes)).flatMap((
        frame,
      ) => [lengthField(frame.length), frame])
      : contents;
    const growth = area.reduce((sum, { length }) => sum + length, 0), count = this.#stored.length + contents.length;
    if (this.#isCompressed) {
      const last = this.#stored.at(-1)!;
      splices.push({ start: zstdOffset!, end: zstdOffset! + LENGTH_SIZE, bytes: lengthField(count) });
      append(last.offset + last.size, area);
      splices.push({ ...zstdSize!, bytes: encodeZstdSize(zstdSize!.value + growth) });
    } else {
      let end = this.#tocOffset;
      append(end, area);
      splices.push({ ...blobList!.header, bytes: encodeArrayHeader(count) });
      append(blobList!.end, contents.map(({ length: size }) => encode({ offset: (end += size) - size, size })));
    }

    const targets = new Set<string>(), byBinary = Map.groupBy(entries, ({ binary }) => binary);
    for (const [binary, addition] of additions) {
      const { header, end } = binaries.get(binary)!, { bytes } = addition;
      const target = addedTarget(addition, byBinary.get(binary)!.map(({ architecture }) => architecture.value));
      splices.push({ ...header, bytes: encodeMapHeader(header.value + 1) });
      append(end, [
        encodeString(target),
        encode({ type: "hsaco", ordinal: ordinals.get(bytes)!, original_size: bytes.length }),
      ]);
      targets.add(target);
    }
    for (const { value } of architectures?.value ?? []) targets.delete(value);
    if (architectures !== undefined) {
      const names = architectures.value.map(({ start, end }) => this.#source.subarray(start, end));
      const header = encodeArrayHeader(names.length + targets.size);
      splices.push({ ...architectures, bytes: concatenate([header, ...names, ...[...targets].map(encodeString)]) });
    }
    const bytes = applySplices(wholeOf(this.#source), splices);
    set64(viewOf(bytes), TOC_OFFSET_FIELD, this.#tocOffset + growth);
    const notices = [...targets].map((target) =>
      `A library that finds this archive by its architecture needs a copy or link with ${printable(target)} in its name`
    );
    return { bytes, notices };
  }

  #replace(replacements: Replacements): RebuiltContainer {
    const splices: Splice[] = [];
    const newStored = new Map<number, Uint8Array>();
    const renamed = new Map<Entry, string>();
    for (const [ordinal, { member, entries }] of this.#items) {
      const contents = member.size > 0 ? replacementOf(member, replacements) : undefined;
      if (contents === undefined) continue;
      newStored.set(ordinal, this.#isCompressed ? this.#codecs.compress("zstd", contents) : contents);
      for (const entry of entries) {
        if (entry.originalSize) splices.push({ ...entry.originalSize, bytes: encodeCount(contents.length) });
        const target = targetFor(entry.architecture.value, contents);
        if (target !== entry.architecture.value) renamed.set(entry, target);
      }
    }
    if (newStored.size === 0) return { bytes: wholeOf(this.#source), notices: [] };

    const growth = this.#replaceStored(newStored, splices);
    this.#rename(renamed, splices);
    const bytes = applySplices(wholeOf(this.#source), splices);
    set64(viewOf(bytes), TOC_OFFSET_FIELD, this.#tocOffset + growth);
    const notices = [...new Set(renamed.values())].map((target) =>
      `A library that finds this archive by its architecture now looks for ${printable(target)} in the file's name`
    );
    return { bytes, notices };
  }

  /** Returns how much the blob area grows. */
  #replaceStored(newStored: ReadonlyMap<number, Uint8Array>, splices: Splice[]): number {
    let growth = 0;
    const byOffset = [...this.#stored.entries()].sort(([, a], [, b]) => a.offset - b.offset || a.size - b.size);
    for (const [ordinal, { offset, size }] of byOffset) {
      const bytes = newStored.get(ordinal);
      if (!this.#isCompressed) {
        const blob = this.#toc.blobs[ordinal];
        if (growth !== 0) splices.push({ ...blob.offset, bytes: encodeCount(offset + growth) });
        if (bytes !== undefined) splices.push({ ...blob.size, bytes: encodeCount(bytes.length) });
      } else if (bytes !== undefined) {
        splices.push({ start: offset - LENGTH_SIZE, end: offset, bytes: lengthField(bytes.length) });
      }
      if (bytes === undefined) continue;
      splices.push({ start: offset, end: offset + size, bytes });
      growth += bytes.length - size;
    }
    if (this.#isCompressed) {
      const zstdSize = this.#toc.zstdSize!;
      splices.push({ ...zstdSize, bytes: encodeZstdSize(zstdSize.value + growth) });
    }
    return growth;
  }

  #rename(renamed: ReadonlyMap<Entry, string>, splices: Splice[]): void {
    if (renamed.size === 0) return;
    const { entries, architectures } = this.#toc;
    const taken = new Set(entries.map((entry) => `${entry.binary}\0${entry.architecture.value}`));
    const newNames = new Map<string, string>();
    for (const [{ binary, architecture }, target] of renamed) {
      if (taken.has(`${binary}\0${target}`)) throw nameTaken(architecture.value, target);
      splices.push({ ...architecture, bytes: encodeString(target) });
      newNames.set(architecture.value, target);
    }
    if (architectures === undefined) return;
    // The runtime picks an archive by this list, before it looks at any entry.
    const inUse = new Set(entries.filter((entry) => !renamed.has(entry)).map((entry) => entry.architecture.value));
    const names = new Map<string, Uint8Array>();
    for (const { value: name, start, end } of architectures.value) {
      const newName = newNames.get(name);
      if (newName === undefined || inUse.has(name)) names.set(name, this.#source.subarray(start, end));
      if (newName !== undefined) names.set(newName, encodeString(newName));
    }
    const bytes = concatenate([encodeArrayHeader(names.size), ...names.values()]);
    splices.push({ ...architectures, bytes });
  }
}
