/**
 * Reads the kernel metadata in an object's notes. An object linked from several others has one note for each.
 *
 * @module
 */

import { isSameBytes } from "../support/bytes.ts";
import { Cursor } from "./msgpack.ts";
import { type Note, notesIn } from "./notes.ts";
import type { KernelArgument, Section } from "./types.ts";

const NT_AMDGPU_METADATA = 32;

const KEPT_LISTS = 4;
const LONGEST_KEPT_LIST = 2 ** 16;
/** The latest come first. */
const recentLists: { readonly encoded: Uint8Array; readonly list: readonly KernelArgument[] }[] = [];

export interface KernelMetadata {
  name: string | undefined;
  /** The name of its descriptor's symbol. */
  symbol: string;
  sgprCount: number | undefined;
  vgprCount: number | undefined;
  sgprSpills: number | undefined;
  vgprSpills: number | undefined;
  maxWorkgroupSize: number | undefined;
  hasFixedWorkgroupSize: boolean;
  clusterDims: number[] | undefined;
  revision: string | undefined;
  arguments: readonly KernelArgument[];
  /** The MessagePack document that describes the kernel, and where in it the kernel's map starts. */
  readonly document: Uint8Array;
  readonly position: number;
}

export function metadataNotes(bytes: Uint8Array, section: Section): Note[] {
  return notesIn(bytes, section, "AMDGPU", NT_AMDGPU_METADATA);
}

/** The kernels of every metadata note, in order. */
export function readMetadata(bytes: Uint8Array, sections: readonly Section[]): KernelMetadata[] {
  const kernels: KernelMetadata[] = [];
  for (const section of sections) {
    for (const { document } of metadataNotes(bytes, section)) {
      for (const kernel of readDocument(document)) kernels.push(kernel);
    }
  }
  return kernels;
}

export function readDocument(document: Uint8Array): KernelMetadata[] {
  const cursor = new Cursor(document, "metadata");
  const kernels: KernelMetadata[] = [];
  for (let pairs = cursor.map("the note"); pairs > 0; pairs--) {
    const key = cursor.key();
    if (key === "amdhsa.kernels") {
      for (let left = cursor.array(key); left > 0; left--) kernels.push(readKernel(cursor, document));
    } else if (key === "amdhsa.target") cursor.string(key);
    else cursor.skip();
  }
  return kernels;
}

function readKernel(cursor: Cursor, document: Uint8Array): KernelMetadata {
  const kernel: KernelMetadata = {
    name: undefined,
    symbol: "",
    sgprCount: undefined,
    vgprCount: undefined,
    sgprSpills: undefined,
    vgprSpills: undefined,
    maxWorkgroupSize: undefined,
    hasFixedWorkgroupSize: false,
    clusterDims: undefined,
    revision: undefined,
    arguments: [],
    document,
    position: cursor.position,
  };
  for (let pairs = cursor.map("a kernel"); pairs > 0; pairs--) {
    const key = cursor.key();
    switch (key) {
      case ".name":
        kernel.name = cursor.string(key);
        break;
      case ".symbol":
        kernel.symbol = cursor.string(key);
        break;
      case ".sgpr_count":
        kernel.sgprCount = cursor.count(key);
        break;
      case ".vgpr_count":
        kernel.vgprCount = cursor.count(key);
        break;
      case ".sgpr_spill_count":
        kernel.sgprSpills = cursor.count(key);
        break;
      case ".vgpr_spill_count":
        kernel.vgprSpills = cursor.count(key);
        break;
      case ".reqd_workgroup_size":
        kernel.hasFixedWorkgroupSize = true;
        cursor.skip();
        break;
      case ".max_flat_workgroup_size":
        kernel.maxWorkgroupSize = cursor.count(key);
        break;
      case ".gfx1250_revision":
        kernel.revision = cursor.string(key);
        break;
      case ".cluster_dims":
        kernel.clusterDims = [];
        for (let left = cursor.array(key); left > 0; left--) kernel.clusterDims.push(cursor.count(key));
        break;
      case ".args":
        kernel.arguments = readArguments(cursor, document);
        break;
      default:
        cursor.skip();
    }
  }
  if (kernel.symbol === "") cursor.fail("a kernel has no .symbol");
  return kernel;
}

/**
 * Arguments are most of a document, and related kernels have the same ones. A value's own bytes say where it ends, so
 * whatever starts with all the bytes of a list that was read before is that list.
 */
function readArguments(cursor: Cursor, document: Uint8Array): readonly KernelArgument[] {
  const start = cursor.position;
  for (const { encoded, list } of recentLists) {
    if (!isSameBytes(encoded, document.subarray(start, start + encoded.length))) continue;
    cursor.position += encoded.length;
    return list;
  }
  const list: KernelArgument[] = [];
  for (let left = cursor.array(".args"); left > 0; left--) list.push(Object.freeze(readArgument(cursor)));
  if (cursor.position - start <= LONGEST_KEPT_LIST) {
    const encoded = new Uint8Array(document.subarray(start, cursor.position));
    if (recentLists.unshift({ encoded, list }) > KEPT_LISTS) recentLists.pop();
  }
  return Object.freeze(list);
}

function readArgument(cursor: Cursor): KernelArgument {
  let name: string | undefined;
  let offset: number | undefined;
  let size: number | undefined;
  let kind: string | undefined;
  for (let pairs = cursor.map("an argument"); pairs > 0; pairs--) {
    const key = cursor.key();
    if (key === ".offset") offset = cursor.count(key);
    else if (key === ".size") size = cursor.count(key);
    else if (key === ".value_kind") kind = cursor.string(key);
    // The assembler reads metadata as YAML, where a name such as `n` or `y` can turn into a boolean.
    else if (key === ".name" && cursor.isString()) name = cursor.string(key);
    else cursor.skip();
  }
  if (offset === undefined || size === undefined || kind === undefined) {
    return cursor.fail("an argument lacks .offset, .size or .value_kind");
  }
  return { name, offset, size, kind };
}
