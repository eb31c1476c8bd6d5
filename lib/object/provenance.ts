/**
 * The section in which a rewritten object says where it came from. It is not loaded. Integers are little-endian, and a
 * reader refuses a version that it does not know.
 *
 * | Offset | Field                                                                                  |
 * | ------ | -------------------------------------------------------------------------------------- |
 * | 0      | `HSWP`                                                                                 |
 * | 4      | u32 version: 1                                                                         |
 * | 8      | u32 length of the description                                                          |
 * | 12     | u32 number of spans                                                                    |
 * | 16     | The description, as JSON                                                               |
 * | then   | The spans, in order of their new address                                               |
 * | then   | To the end, for each site: its u32 source address, and the source instruction's words  |
 *
 * The description has the keys of `StoredProvenance`, other than `map` and `originals`. Its addresses count bytes. A
 * sequence is stored as `[pass, site, offsets, dead]`, where the offsets lead from the site to its other instructions.
 * `keepsDebugData` is either `true` or missing.
 *
 * A span is four unsigned LEB128 numbers, whose addresses and sizes count 4-byte words:
 *
 * 1. Its `SpanKind`, plus for added code 4 times the index of its pass in `passes`.
 * 2. The distance from the end of the last span to its start.
 * 3. Its size.
 * 4. Its source address less that of the last span, as `2n` for `n >= 0` and as `-2n - 1` otherwise.
 *
 * @module
 */

import { cached } from "../support/cached.ts";
import { InputError } from "../support/errors.ts";
import { AddressMap, SpanKind } from "./address_map.ts";
import { findSection, sectionBytes } from "./read.ts";
import type { CodeObject } from "./types.ts";

export const PROVENANCE_SECTION = ".hotswap.provenance";
const MAGIC = 0x50575348; // "HSWP"
const VERSION = 1;
const HEADER_BYTES = 16;
const MAX_NUMBER_BYTES = 5;
const NUMBERS_PER_SPAN = 4;
const DECODER = new TextDecoder();

/** The end is not part of it. */
export type AddressRange = readonly [start: number, end: number];

/** Source instructions for which one site stands. */
export interface SequenceClaim {
  /** An index into `Provenance.passes`. */
  readonly pass: number;
  /** The source addresses of the site's own instruction, and of the others. */
  readonly site: number;
  readonly others: readonly number[];
  /** The registers that nothing is to read afterwards, named as under a pass's `changes`. */
  readonly dead: readonly string[];
}

/** Registers that a pass keeps, in all code that shares a wave with the function that starts at a source address. */
export interface Reservation {
  readonly pass: string;
  /** Named as under a pass's `changes`. */
  readonly registers: string;
  readonly address: number;
}

/**
 * Where an added branch leads: `by` so many words from the next instruction, within its site, or `to` the code for a
 * source address.
 */
export type BranchClaim = { readonly by: number } | { readonly to: number };

/** A site whose code is not straight-line, by its source address, and its added branches in order. */
export interface BranchingClaim {
  readonly site: number;
  readonly branches: readonly BranchClaim[];
}

export interface Provenance {
  /** SHA-256 of the source object, in hexadecimal. */
  readonly sourceHash: string;
  readonly recipe: string;
  /** SHA-256 of the flattened recipe, in hexadecimal. */
  readonly recipeHash: string;
  /** The names that added spans refer to, and then the users' passes of earlier rewrites. */
  readonly passes: readonly string[];
  readonly map: AddressMap;
  /** For each site, its source address and then the words of the source's instruction. They follow the map. */
  readonly originals?: Uint32Array;
  /** In an object with a computed jump, where the rewrites before this one put code that it cannot aim at. In order. */
  readonly earlierTrampolines?: readonly AddressRange[];
  readonly sequences?: readonly SequenceClaim[];
  readonly reserved?: readonly Reservation[];
  readonly branching?: readonly BranchingClaim[];
}

export interface StoredProvenance extends Provenance {
  /**
   * Whether its writer promises to keep debug data true, and to give changed code a new build ID. This one always does;
   * release 0.1 did not.
   */
  readonly keepsDebugData: boolean;
}

type Description = Omit<StoredProvenance, "map" | "originals">;

export function encodeProvenance(provenance: Provenance): Uint8Array {
  const { sourceHash, recipe, recipeHash, passes, earlierTrampolines, map, originals = new Uint32Array() } = provenance;
  const sequences = provenance.sequences?.map((
    { pass, site, others, dead },
  ) => [pass, site, others.map((other) => other - site), dead]);
  const description = new TextEncoder().encode(
    JSON.stringify({
      sourceHash,
      recipe,
      recipeHash,
      passes,
      keepsDebugData: true,
      earlierTrampolines,
      sequences,
      reserved: provenance.reserved,
      branching: provenance.branching,
    }),
  );
  const mapRoom = map.count * NUMBERS_PER_SPAN * MAX_NUMBER_BYTES;
  const bytes = new Uint8Array(HEADER_BYTES + description.length + mapRoom + originals.byteLength);
  new Uint32Array(bytes.buffer, 0, HEADER_BYTES / 4).set([MAGIC, VERSION, description.length, map.count]);
  bytes.set(description, HEADER_BYTES);
  let length = HEADER_BYTES + description.length;
  const put = (value: number): void => {
    for (; value > 0x7f; value >>>= 7) bytes[length++] = value & 0x7f | 0x80;
    bytes[length++] = value;
  };
  let newEnd = 0;
  let oldAddress = 0;
  for (let span = 0; span < map.count; span++) {
    const step = (map.oldAddress(span) - oldAddress) / 4;
    put(map.kind(span) | map.pass(span) << 2);
    put((map.newAddress(span) - newEnd) / 4);
    put(map.size(span) / 4);
    put(step < 0 ? -2 * step - 1 : 2 * step);
    newEnd = map.newAddress(span) + map.size(span);
    oldAddress = map.oldAddress(span);
  }
  bytes.set(new Uint8Array(originals.buffer, originals.byteOffset, originals.byteLength), length);
  return bytes.subarray(0, length + originals.byteLength);
}

/** Reads the section's bytes. The result is well formed, but nothing says that it is true. */
export function decodeProvenance(bytes: Uint8Array): StoredProvenance {
  return withMap(decodeHeader(bytes));
}

/** `rest` is the bytes from the map on. */
interface Header {
  readonly description: Description;
  readonly spans: number;
  readonly rest: Uint8Array;
}

function withMap({ description, spans, rest }: Header): StoredProvenance {
  return { ...description, ...decodeMap(rest, spans, description.passes.length) };
}

function decodeHeader(bytes: Uint8Array): Header {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  if (bytes.length < HEADER_BYTES || view.getUint32(0, true) !== MAGIC) throw damaged("it has no header");
  const version = view.getUint32(4, true);
  if (version !== VERSION) {
    throw new InputError(`Cannot read the provenance section: it has version ${version}; upgrade hotswap`);
  }
  const mapStart = HEADER_BYTES + view.getUint32(8, true);
  const spans = view.getUint32(12, true);
  if (mapStart + spans * NUMBERS_PER_SPAN > bytes.length) throw damaged("it is cut short");
  return {
    description: decodeDescription(bytes.subarray(HEADER_BYTES, mapStart)),
    spans,
    rest: bytes.subarray(mapStart),
  };
}

function decodeDescription(bytes: Uint8Array): Description {
  let parsed: Partial<Record<keyof StoredProvenance, unknown>> | null;
  try {
    parsed = JSON.parse(DECODER.decode(bytes));
  } catch {
    throw damaged("its description is not JSON");
  }
  const { sourceHash, recipe, recipeHash, passes, keepsDebugData, earlierTrampolines, sequences, reserved } = parsed ??
    {};
  if (
    typeof sourceHash !== "string" || typeof recipe !== "string" || typeof recipeHash !== "string" ||
    !Array.isArray(passes) || !passes.every((name) => typeof name === "string")
  ) throw damaged("its description lacks a key");
  const description = {
    ...{ sourceHash, recipe, recipeHash, passes, keepsDebugData: keepsDebugData !== undefined },
    ...sequences !== undefined && { sequences: decodeSequences(sequences, passes.length) },
    ...reserved !== undefined && { reserved: decodeReservations(reserved) },
    ...parsed?.branching !== undefined && { branching: decodeBranching(parsed.branching) },
  };
  if (earlierTrampolines === undefined) return description;
  if (!areRanges(earlierTrampolines)) throw damaged("its earlier trampolines are not ranges of words in order");
  return { ...description, earlierTrampolines };
}

function decodeSequences(rows: unknown, passCount: number): SequenceClaim[] {
  return [rows].flat().map((row) => {
    const [pass, site, offsets, dead] = Array.isArray(row) ? row : [];
    if (
      !Array.isArray(offsets) || ![pass, site, ...offsets].every(Number.isInteger) || pass < 0 || pass >= passCount ||
      site < 0 || !Array.isArray(dead) || !dead.every((name) => typeof name === "string")
    ) throw damaged("a sequence is not a pass, an address, offsets and registers");
    return { pass, site, others: offsets.map((offset) => site + offset), dead };
  });
}

function decodeReservations(value: unknown): Reservation[] {
  const isOne = (each: Partial<Reservation> | null): boolean =>
    typeof each?.pass === "string" && typeof each.registers === "string" && Number.isInteger(each.address);
  if (Array.isArray(value) && value.every(isOne)) return value;
  throw damaged("its reserved registers are not a list of passes, registers and addresses");
}

function decodeBranching(rows: unknown): BranchingClaim[] {
  const isBranch = (claim: { by?: unknown; to?: unknown } | null): boolean =>
    Object.keys(claim ?? {}).length === 1 && Number.isInteger(claim!.by ?? claim!.to);
  const isSite = (row: { site?: unknown; branches?: unknown } | null): boolean =>
    Number.isInteger(row?.site) && Array.isArray(row!.branches) && row!.branches.every(isBranch);
  if (Array.isArray(rows) && rows.every(isSite)) return rows;
  throw damaged("a branching site is not an address and a list of branches");
}

function areRanges(value: unknown): value is AddressRange[] {
  if (!Array.isArray(value) || !value.every((range) => Array.isArray(range) && range.length === 2)) return false;
  const bounds: number[] = value.flat();
  return bounds.every((bound, n) => Number.isInteger(bound) && bound % 4 === 0 && bound > (bounds[n - 1] ?? -1));
}

function decodeMap(bytes: Uint8Array, spans: number, passCount: number): Pick<Provenance, "map" | "originals"> {
  let position = 0;
  const take = (): number => {
    let value = 0;
    for (let shift = 0; shift < 7 * MAX_NUMBER_BYTES && position < bytes.length; shift += 7) {
      const byte = bytes[position++];
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value >>> 0;
    }
    throw damaged("its address map is cut short");
  };
  const map = new AddressMap(spans);
  let newEnd = 0;
  let oldAddress = 0;
  for (let span = 0; span < spans; span++) {
    const tag = take();
    const newAddress = newEnd + 4 * take();
    const size = 4 * take();
    const step = take();
    oldAddress += 4 * (step & 1 ? -(step >>> 1) - 1 : step >>> 1);
    newEnd = newAddress + size;
    const kind = (tag & 3) as SpanKind;
    const isNamed = kind === SpanKind.Added ? tag >>> 2 < passCount : tag === kind;
    if (size === 0 || newEnd > 0xffffffff || oldAddress < 0 || oldAddress > 0xffffffff || !isNamed) {
      throw damaged(`span ${span} is out of range`);
    }
    map.add(newAddress, size, oldAddress, kind, tag >>> 2);
  }
  if ((bytes.length - position) % 4 !== 0) throw damaged("its source instructions are cut short");
  return { map, originals: new Uint32Array(new Uint8Array(bytes.subarray(position)).buffer) };
}

function damaged(cause: string): InputError {
  return new InputError(`Cannot read the provenance section: ${cause}`);
}

const headerIn = cached((object: CodeObject) => {
  const section = findSection(object, PROVENANCE_SECTION);
  return section && decodeHeader(sectionBytes(object, section));
});

const storedIn = cached((object: CodeObject) => {
  const header = headerIn(object);
  return header && withMap(header);
});

/** Undefined if hotswap did not write the object. It is read once, so callers must not change it. */
export function provenanceOf(object: CodeObject): StoredProvenance | undefined {
  return storedIn(object);
}

/** All but the map, which takes longer to read. Undefined if hotswap did not write the object. */
export function descriptionOf(object: CodeObject): Description | undefined {
  return headerIn(object)?.description;
}
