/**
 * Edits metadata notes. Only the bytes of a changed value are replaced.
 *
 * @module
 */

import { InputError, InternalError } from "../support/errors.ts";
import * as elf from "./elf.ts";
import { type KernelMetadata, metadataNotes, readDocument, readMetadata } from "./metadata.ts";
import {
  applySplices,
  Cursor,
  encodeArrayHeader,
  encodeCount,
  encodeMapHeader,
  encodeString,
  type Splice,
} from "./msgpack.ts";
import type { Note } from "./notes.ts";
import { withProcessor } from "./processor.ts";
import type { CodeObject, Kernel, KernelChanges, MetadataSource, ObjectChanges } from "./types.ts";

/** Encoded values by key. */
type Values = Map<string, Uint8Array>;

/** The new contents of each note section that changes, by index. */
export function rewriteNotes(object: CodeObject, changes: ObjectChanges): Map<number, Uint8Array> {
  const rewritten = new Map<number, Uint8Array>();
  const retags = changes.revision !== undefined && object.kernels.some((kernel) => kernel.revision !== undefined);
  if (!retags && changes.processor === undefined && !changes.metadataFrom && !changes.kernels?.size) return rewritten;

  const valuesBySymbol = kernelValues(changes.kernels ?? new Map());
  for (const section of object.sections) {
    const splices: Splice[] = [];
    for (const note of metadataNotes(object.bytes, section)) {
      const edits = documentEdits(note.document, changes, valuesBySymbol);
      if (edits.length > 0) splices.push(...noteSplices(note, applySplices(note.document, edits)));
    }
    if (splices.length > 0) rewritten.set(section.index, applySplices(elf.contentsOf(object.bytes, section), splices));
  }
  return rewritten;
}

function noteSplices(note: Note, document: Uint8Array): Splice[] {
  const size = new Uint8Array(4);
  elf.viewOf(size).setUint32(0, document.length, true);
  const padded = new Uint8Array(elf.alignUp(document.length, note.alignment));
  padded.set(document);
  return [
    { start: note.start + 4, end: note.start + 8, bytes: size },
    { start: note.documentStart, end: note.end, bytes: padded },
  ];
}

function documentEdits(document: Uint8Array, changes: ObjectChanges, bySymbol: Map<string, Values>): Splice[] {
  const edits: Splice[] = [];
  for (const kernel of readDocument(document)) {
    const values: Values = new Map(bySymbol.get(kernel.symbol));
    if (changes.revision !== undefined && kernel.revision !== undefined && kernel.revision !== changes.revision) {
      values.set(".gfx1250_revision", encodeString(changes.revision));
    }
    if (values.size > 0) edits.push(...setValues(document, kernel.position, values));
  }
  const top: Values = changes.metadataFrom ? topValues(changes.metadataFrom) : new Map();
  if (changes.processor !== undefined) {
    const target = valuesOf(document, 0).get("amdhsa.target");
    if (target !== undefined) {
      const renamed = withProcessor(new Cursor(target, "metadata").string("amdhsa.target"), changes.processor);
      top.set("amdhsa.target", encodeString(renamed));
    }
  }
  if (top.size > 0) edits.push(...setValues(document, 0, top));
  return edits;
}

function kernelValues(kernels: ReadonlyMap<Kernel, KernelChanges>): Map<string, Values> {
  const metadataOf = metadataFinder();
  const bySymbol = new Map<string, Values>();
  for (const [kernel, change] of kernels) {
    const values: Values = new Map();
    if (change.metadataFrom !== undefined) {
      const { object, kernel, except } = change.metadataFrom, { document, position } = metadataOf(object, kernel);
      values.set(".args", EMPTY_LIST);
      for (const [key, value] of valuesOf(document, position)) if (!except.includes(key)) values.set(key, value);
    }
    const setCount = (key: string, count: number | undefined): void => {
      if (count === undefined) return;
      if (!Number.isInteger(count) || count < 0 || count >= 2 ** 32) {
        throw new InternalError(`Cannot set ${key} of kernel ${elf.quoted(kernel.name)} to ${count}`);
      }
      values.set(key, encodeCount(count));
    };
    setCount(".sgpr_count", change.sgprCount);
    setCount(".vgpr_count", change.vgprCount);
    setCount(".agpr_count", change.agprCount);
    setCount(".private_segment_fixed_size", change.scratchBytes);
    bySymbol.set(kernel.descriptor.symbol, values);
  }
  return bySymbol;
}

const EMPTY_LIST = Uint8Array.of(0x90);

const KERNARG_KEYS: readonly string[] = [".kernarg_segment_size", ".kernarg_segment_align"];
/** Keys whose value is replaced only by a larger one. */
const RAISED_KEYS: readonly string[] = [...KERNARG_KEYS, ".sgpr_count", ".vgpr_count", ".agpr_count"];

/** Reads each object's metadata once, however many of its kernels are asked for. */
function metadataFinder(): (object: CodeObject, kernel: Kernel) => KernelMetadata {
  const objects = new Map<CodeObject, Map<string, KernelMetadata>>();
  return (object, kernel) => {
    let bySymbol = objects.get(object);
    if (bySymbol === undefined) {
      bySymbol = new Map(readMetadata(object.bytes, object.sections).map((entry) => [entry.symbol, entry]));
      objects.set(object, bySymbol);
    }
    const metadata = bySymbol.get(kernel.descriptor.symbol);
    if (metadata === undefined) throw new InputError(`Kernel ${elf.quoted(kernel.name)} has no metadata to copy`);
    return metadata;
  };
}

/** The encoded values of the map at `position`. */
function valuesOf(document: Uint8Array, position: number): Values {
  const cursor = new Cursor(document, "metadata", position);
  const values: Values = new Map();
  for (let pairs = cursor.map("a value"); pairs > 0; pairs--) {
    const key = cursor.key();
    const start = cursor.position;
    cursor.skip();
    if (key !== "") values.set(key, document.subarray(start, cursor.position));
  }
  return values;
}

function topValues({ object: { bytes, sections }, except }: MetadataSource): Values {
  const values: Values = new Map();
  for (const { document } of sections.flatMap((section) => metadataNotes(bytes, section))) {
    for (const [key, value] of valuesOf(document, 0)) {
      if (key !== "amdhsa.kernels" && !except.includes(key)) values.set(key, merged(key, values.get(key), value));
    }
  }
  return values;
}

function merged(key: string, earlier: Uint8Array | undefined, later: Uint8Array): Uint8Array {
  if (earlier === undefined || (earlier.length === later.length && earlier.every((byte, n) => byte === later[n]))) {
    return later;
  }
  const cursors = [earlier, later].map((value) => new Cursor(value, "metadata"));
  const [first, second] = cursors.map((cursor) => cursor.array(`${key}, on which its notes differ,`));
  const items = [earlier, later].map((value, n) => value.subarray(cursors[n].position));
  return elf.concatenate([encodeArrayHeader(first + second), ...items]);
}

/** Sets keys of the map at `position`. A key that it lacks is added at the front. */
function setValues(document: Uint8Array, position: number, values: Values): Splice[] {
  const cursor = new Cursor(document, "metadata", position);
  const pairs = cursor.map("a value");
  const headerEnd = cursor.position;
  const missing = new Map(values);
  const splices: Splice[] = [];
  for (let pair = 0; pair < pairs; pair++) {
    const key = cursor.key();
    const start = cursor.position;
    cursor.skip();
    const bytes = values.get(key);
    if (bytes === undefined) continue;
    missing.delete(key);
    const count = (encoded: Uint8Array): number => new Cursor(encoded, "metadata").count(key);
    if (RAISED_KEYS.includes(key) && count(bytes) <= count(document.subarray(start))) continue;
    splices.push({ start, end: cursor.position, bytes });
  }
  if (missing.size > 0) {
    const added = [...missing].flatMap(([key, value]) => [encodeString(key), value]);
    const bytes = elf.concatenate([encodeMapHeader(pairs + missing.size), ...added]);
    splices.push({ start: position, end: headerEnd, bytes });
  }
  return splices;
}
