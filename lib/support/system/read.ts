/**
 * The toolkit's way to the disk. The engine has none.
 *
 * @module
 */

import { concatenate } from "../../object/elf.ts";
import { InputError } from "../errors.ts";
import { printable, systemReason } from "../text.ts";
import { openExisting } from "./pipes.ts";

/** Runs a call on a file that is to be read, and words its failure. */
export function reading<T>(path: string, call: () => T): T {
  try {
    return call();
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw new InputError(`Cannot read ${printable(path)}: ${systemReason(error)}`);
  }
}

/** At most `length` bytes, so that a device or a huge file costs nothing. */
export function readStart(path: string, length: number): Uint8Array {
  return reading(path, () => {
    const file = openExisting(path, "read");
    try {
      const bytes = new Uint8Array(length);
      let size = 0;
      for (let count; size < length && (count = file.readSync(bytes.subarray(size))) !== null;) size += count;
      return bytes.subarray(0, size);
    } finally {
      file.close();
    }
  });
}

export function readWhole(path: string): Uint8Array {
  return reading(path, () => {
    if (!Deno.statSync(path).isFifo) return Deno.readFileSync(path);
    const pipe = openExisting(path, "read");
    try {
      const [buffer, parts] = [new Uint8Array(2 ** 16), [] as Uint8Array[]];
      for (let count; (count = pipe.readSync(buffer)) !== null;) parts.push(buffer.slice(0, count));
      return concatenate(parts);
    } finally {
      pipe.close();
    }
  });
}

/** The regular files under a folder, in the order of their paths. Symbolic links are not followed. */
export function* filesUnder(folder: string): Generator<string> {
  const entries = reading(folder, () => [...Deno.readDirSync(folder)]).sort((a, b) => a.name < b.name ? -1 : 1);
  for (const { name, isDirectory, isFile } of entries) {
    const path = `${folder.replace(/\/$/, "")}/${name}`;
    if (isDirectory) yield* filesUnder(path);
    else if (isFile) yield path;
  }
}
