/**
 * Reads the buffers that the hook has copied out of a program's objects. `buffers.c` has the files' layout.
 *
 * When and where the hook reads them follows the source of ROCr at commit c7785a6d, which zeroes an object's memory,
 * fills it when the executable is frozen, and unloads tools before its loader.
 *
 * @module
 */

import { decodeBufferTable } from "../object/buffers.ts";
import { getU64, viewOf } from "../object/elf.ts";
import { type BufferContents, contentsOf } from "../profile/contents.ts";
import { InputError } from "../support/errors.ts";
import { onFile } from "../support/system/errors.ts";
import { readInput } from "../support/system/read.ts";
import { printable } from "../support/text.ts";

const DONE = ".done";
const NUMBER_BYTES = 8;

export interface ReadBack {
  /** Those of each object, once for each time that it was loaded. */
  readonly buffers: readonly BufferContents[];
  /** How many loaded objects had buffers that were never read, as when the program was killed, or may have had. */
  readonly lost: number;
}

function buffersIn(path: string): BufferContents[] {
  const bytes = readInput(path);
  const damaged = (): InputError => new InputError(`${printable(path)} is not what the hook writes`);
  let end = 0;
  const take = (size: number): Uint8Array => {
    if (!(size <= bytes.length - end)) throw damaged();
    return bytes.subarray(end, end += size);
  };
  const takeNumber = (): number => getU64(viewOf(take(NUMBER_BYTES)), 0);
  const records = decodeBufferTable(take(takeNumber()));
  const held = new Map<number, Uint8Array>();
  while (end < bytes.length) held.set(takeNumber(), take(takeNumber()));
  return records.map((record) => {
    if (held.get(record.address)?.length !== record.size) throw damaged();
    return contentsOf(record, held.get(record.address)!);
  });
}

export function readBack(folder: string): ReadBack {
  const names = new Set(onFile("read", folder, () => Array.from(Deno.readDirSync(folder), ({ name }) => name).sort()));
  return {
    buffers: [...names].filter((name) => name.endsWith(DONE)).flatMap((name) => buffersIn(`${folder}/${name}`)),
    lost: [...names].filter((name) => !name.endsWith(DONE) && !names.has(name + DONE)).length,
  };
}
