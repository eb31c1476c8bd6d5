/**
 * Compares two kpack archives. The tables of contents are decoded whole, by a library that the writer does not use.
 *
 * @module
 */

import { decode } from "@msgpack/msgpack";
import { type Codecs, expansionBudget } from "../../container/codecs.ts";
import type { Range } from "../../container/members.ts";
import { getU64, quoted, viewOf } from "../../object/elf.ts";
import { Cursor } from "../../object/msgpack.ts";
import { sniffProcessor } from "../../object/read.ts";
import { isSameBytes } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import { printable } from "../../support/text.ts";
import { compareMember, type Comparison, outside, readingOutput, slice, takeAddition } from "./members.ts";

const TOC_OFFSET: Range = { offset: 8, size: 8 };
const LENGTH_SIZE = 4;
const DEEPEST = 64;

type Mapping = Record<string, unknown>;

interface Entry {
  readonly binary: string;
  readonly architecture: string;
  readonly ordinal: number;
  readonly fields: Mapping;
}

function broken(reason: string): never {
  throw new InputError(`Broken kpack archive: ${reason}`);
}

function isMapping(value: unknown): value is Mapping {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

function mapping(value: unknown, what: string): Mapping {
  return isMapping(value) ? value : broken(`${what} is not a map`);
}

function count(value: unknown, what: string): number {
  return typeof value === "number" && Number.isInteger(value) && value >= 0 ? value : broken(`${what} is no count`);
}

class Archive {
  readonly toc: Mapping;
  readonly entries: readonly Entry[];
  readonly isCompressed: boolean;
  /** By ordinal. */
  readonly stored: Range[] = [];
  /** The header, the padding, and whatever follows the table of contents. */
  readonly rest: Uint8Array;
  readonly #spend: (size: number, what: string) => void;

  constructor(private readonly bytes: Uint8Array, private readonly codecs: Codecs) {
    if (bytes.length < TOC_OFFSET.offset + TOC_OFFSET.size) broken("it ends inside its header");
    const start = getU64(viewOf(bytes), TOC_OFFSET.offset);
    const cursor = new Cursor(bytes, "kpack archive", start);
    cursor.skip();
    const table = { offset: start, size: cursor.position - start };
    let decoded: unknown;
    try {
      decoded = decode(slice(bytes, table));
    } catch (error) {
      broken(printable((error as Error).message));
    }
    this.toc = mapping(decoded, "its table of contents");
    this.entries = Object.entries(mapping(this.toc.toc ?? {}, "toc")).flatMap(([binary, architectures]) =>
      Object.entries(mapping(architectures, "a binary's entry")).map(([architecture, value]) => {
        const fields = mapping(value, "an entry");
        return { binary, architecture, ordinal: count(fields.ordinal, "an ordinal"), fields };
      })
    );
    this.isCompressed = this.toc.compression_scheme === "zstd-per-kernel";
    const lengths = this.isCompressed ? this.#readFrames(start) : this.#readBlobs();
    if (this.stored.some(({ offset, size }) => offset + size > start)) broken("a blob lies outside the blob area");
    this.rest = outside(bytes, [TOC_OFFSET, table, ...lengths, ...this.stored]);
    this.#spend = expansionBudget(bytes.length);
  }

  #readBlobs(): Range[] {
    for (const blob of Array.isArray(this.toc.blobs) ? this.toc.blobs : []) {
      const { offset, size } = mapping(blob, "a blob");
      this.stored.push({ offset: count(offset, "an offset"), size: count(size, "a size") });
    }
    return [];
  }

  /** Returns the places of the frames' count and lengths. */
  #readFrames(tocOffset: number): Range[] {
    let at = count(this.toc.zstd_offset, "zstd_offset");
    const start = at, end = at + count(this.toc.zstd_size, "zstd_size");
    if (end > tocOffset) broken("its frames lie outside the blob area");
    const next = (): number =>
      (at += LENGTH_SIZE) > end
        ? broken("its frames run past zstd_size")
        : viewOf(this.bytes).getUint32(at - LENGTH_SIZE, true);
    for (let left = next(); left > 0; left--) {
      const size = next();
      this.stored.push({ offset: at, size });
      at += size;
    }
    const places = [start, ...this.stored.map(({ offset }) => offset - LENGTH_SIZE)];
    return places.map((offset) => ({ offset, size: LENGTH_SIZE }));
  }

  storedBytes(ordinal: number): Uint8Array {
    return slice(this.bytes, this.stored[ordinal] ?? broken(`ordinal ${ordinal} is missing`));
  }

  /** As the runtime reads it, into a buffer of `original_size` bytes. */
  read({ ordinal, fields }: Entry): Uint8Array {
    if (!this.isCompressed) return this.storedBytes(ordinal);
    const size = count(fields.original_size, "original_size");
    this.#spend(size, `ordinal ${ordinal}`);
    return this.codecs.decompress("zstd", this.storedBytes(ordinal), size, `ordinal ${ordinal}`).bytes;
  }

  /** The first entry for each ordinal. */
  byOrdinal(): Map<number, Entry> {
    return new Map(this.entries.toReversed().map((entry) => [entry.ordinal, entry]));
  }
}

export function compareKpacks(source: Uint8Array, rebuilt: Uint8Array, comparison: Comparison): void {
  const { codecs, differ } = comparison;
  const [old, now] = [new Archive(source, codecs), readingOutput(() => new Archive(rebuilt, codecs))];
  if (old.isCompressed !== now.isCompressed) return differ("The archive's compression scheme changed");
  const addedCount = new Set(comparison.additions?.values()).size;
  if (now.stored.length !== old.stored.length + addedCount) {
    return differ(`The archive stored ${old.stored.length} members, and stores ${now.stored.length}`);
  }
  if (!isSameBytes(old.rest, now.rest)) differ("The archive's header, padding or trailing data changed");

  const [oldEntries, newEntries] = [old.byOrdinal(), now.byOrdinal()];
  const changes = new Map<number, { size: number; rename?: (target: string) => string }>();
  for (const ordinal of old.stored.keys()) {
    if (isSameBytes(old.storedBytes(ordinal), now.storedBytes(ordinal))) continue;
    const [was, is] = [oldEntries.get(ordinal), newEntries.get(ordinal)];
    if (was === undefined || is === undefined) {
      differ(`Ordinal ${ordinal} changed, though no entry names it`);
      continue;
    }
    const contents = readingOutput(() => now.read(is));
    const name = `Entry ${quoted(`${was.binary}/${was.architecture}`)}`;
    changes.set(ordinal, { size: contents.length, rename: compareMember(name, old.read(was), contents, comparison) });
  }

  // The old table of contents is brought up to date with the members, and must then be the new one.
  const renamed = new Map<string, string>();
  const binaries = mapping(old.toc.toc ?? {}, "toc");
  for (const { binary, architecture, ordinal, fields } of old.entries) {
    const change = changes.get(ordinal);
    if (change !== undefined && "original_size" in fields) fields.original_size = change.size;
    const key = change?.rename?.(architecture) ?? architecture;
    if (key === architecture) continue;
    const architectures = mapping(binaries[binary], "a binary's entry");
    if (key in architectures) differ(`Entry ${quoted(`${binary}/${architecture}`)} took another entry's key`);
    delete architectures[architecture];
    architectures[key] = fields;
    renamed.set(architecture, key);
  }
  if (renamed.size > 0 && Array.isArray(old.toc.gfx_arches)) {
    const inUse = new Set(now.entries.map((entry) => entry.architecture));
    const names = old.toc.gfx_arches.flatMap((name) =>
      renamed.has(name) ? [...inUse.has(name) ? [name] : [], renamed.get(name)] : [name]
    );
    old.toc.gfx_arches = [...new Set(names)];
  }
  expectAdditions(old, now, comparison);
  if (old.isCompressed) {
    const total = ({ stored }: Archive): number => stored.reduce((sum, { size }) => sum + LENGTH_SIZE + size, 0);
    old.toc.zstd_size = count(old.toc.zstd_size, "zstd_size") + total(now) - total(old);
  } else if (Array.isArray(old.toc.blobs)) {
    const { blobs } = old.toc;
    old.toc.blobs = now.stored.map((place, n) => ({ ...blobs[n], ...place }));
  }
  for (const path of differingPaths(old.toc, now.toc, [])) {
    differ(`The table of contents is wrong at ${quoted(path.join("/"))}`);
  }
}

/** Checks the contents of each new entry, and enters it in the old table of contents. */
function expectAdditions(old: Archive, now: Archive, comparison: Comparison): void {
  const entries = new Map(now.entries.map((entry) => [`${entry.binary}/${entry.architecture}`, entry]));
  for (const [binary, value] of Object.entries(mapping(old.toc.toc ?? {}, "toc"))) {
    const added = takeAddition(comparison, binary);
    if (added === undefined) continue;
    const architectures = mapping(value, "a binary's entry"), processor = sniffProcessor(added)!;
    const entry = entries.get(`${binary}/${processor}`), name = `The new entry ${quoted(`${binary}/${processor}`)}`;
    if (entry === undefined) comparison.differ(`${name} is missing`);
    else if (processor in architectures) comparison.differ(`${name} took another entry's key`);
    else if (!isSameBytes(readingOutput(() => now.read(entry)), added)) {
      comparison.differ(`${name} has the wrong contents`);
    }
    architectures[processor] = { type: "hsaco", ordinal: entry?.ordinal, original_size: added.length };
    const listed = old.toc.gfx_arches;
    if (Array.isArray(listed) && !listed.includes(processor)) listed.push(processor);
  }
}

function* differingPaths(expected: unknown, actual: unknown, path: string[]): Generator<string[]> {
  if (path.length > DEEPEST) broken("its table of contents nests too deeply");
  if (typeof expected !== "object" || typeof actual !== "object" || expected === null || actual === null) {
    if (!Object.is(expected, actual)) yield path;
  } else if (Object.getPrototypeOf(expected) !== Object.getPrototypeOf(actual)) yield path;
  else if (expected instanceof Date) yield* differingPaths(Number(expected), Number(actual), path);
  else {
    for (const key of new Set([...Object.keys(expected), ...Object.keys(actual)])) {
      yield* differingPaths(Reflect.get(expected, key), Reflect.get(actual, key), [...path, key]);
    }
  }
}
