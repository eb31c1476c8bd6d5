/**
 * Reads inputs. Every failure is an `InputError` that names the file.
 *
 * @module
 */

import type { ByteSource } from "../bytes.ts";
import { InputError } from "../errors.ts";
import { printable, systemReason } from "../text.ts";
import { onFile } from "./errors.ts";
import { openExisting, type OpenFile } from "./pipes.ts";
import { wouldBlock } from "./streams.ts";

/** Stands for standard input or output. */
export const PIPE = "-";

const LARGEST_INPUT = 8 * 2 ** 30;
const PIECE_SIZE = 2 ** 20;

/** A smaller file is quicker to read whole. */
const WORTH_RANGES = 16 * 2 ** 20;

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
  return withFile(path, (file) => {
    const bytes = new Uint8Array(length);
    let size = 0;
    for (let count; size < length && (count = file.readSync(bytes.subarray(size))) !== null;) size += count;
    return bytes.subarray(0, size);
  });
}

/** The whole of a file, or for `-` of standard input. */
export function readInput(path: string): Uint8Array {
  if (path === PIPE) return onFile("read", "standard input", () => readToEnd(Deno.stdin, 0, "standard input"));
  return withFile(path, (file, size) => readToEnd(file, size, path));
}

/** Whether it is a regular file, and a large one. */
export function isWorthRanges(path: string): boolean {
  const info = path === PIPE ? undefined : statIfAny(path);
  return info !== undefined && info.isFile && info.size >= WORTH_RANGES;
}

/** A regular file, of which only what is asked for is read. It holds nothing open. */
export function readByRange(path: string): ByteSource {
  const { size, mtime } = onFile("read", path, () => Deno.statSync(path));
  const subarray = (start: number, end: number): Uint8Array => {
    const bytes = new Uint8Array(Math.max(Math.min(end, size) - start, 0));
    const file = Deno.openSync(path);
    try {
      file.seekSync(Math.min(start, size), Deno.SeekMode.Start);
      let done = 0;
      for (let count; done < bytes.length && (count = file.readSync(bytes.subarray(done, done + 2 ** 30))) !== null;) {
        done += count;
      }
      if (done === bytes.length && Deno.statSync(path).mtime?.getTime() === mtime?.getTime()) return bytes;
    } finally {
      file.close();
    }
    throw new InputError(`Cannot read ${printable(path)}: it changed while it was being read`);
  };
  return { length: size, subarray: (start, end) => onFile("read", path, () => subarray(start, end)) };
}

/** A file of any size. Each piece is valid until the next is asked for. */
export function* readInPieces(path: string): Generator<Uint8Array> {
  const { file, size } = onFile("read", path, () => openExisting(path, "read"));
  try {
    const buffer = new Uint8Array(Math.min(Math.max(size, 4096), PIECE_SIZE));
    for (let count; (count = onFile("read", path, () => file.readSync(buffer))) !== null;) {
      yield buffer.subarray(0, count);
    }
  } finally {
    file.close();
  }
}

function withFile<T>(path: string, use: (file: OpenFile, size: number) => T): T {
  return onFile("read", path, () => {
    const { file, size } = openExisting(path, "read");
    try {
      return use(file, size);
    } finally {
      file.close();
    }
  });
}

function readToEnd(source: Pick<Deno.FsFile, "readSync">, expected: number, name: string): Uint8Array {
  const allocate = (size: number): Uint8Array => {
    if (size <= LARGEST_INPUT + 1) return new Uint8Array(size);
    throw new InputError(`Cannot read ${printable(name)}: it is larger than the limit of 8 GiB`);
  };
  // The spare byte lets the read that finds the end succeed without a larger buffer.
  let buffer = allocate((expected || 1 << 18) + 1);
  for (let length = 0;;) {
    if (length === buffer.length) {
      const larger = allocate(2 * length - 1);
      larger.set(buffer);
      buffer = larger;
    }
    try {
      const count = source.readSync(buffer.subarray(length, length + 2 ** 30));
      if (count === null) return buffer.subarray(0, length);
      length += count;
    } catch (error) {
      if (!wouldBlock(error)) throw error;
    }
  }
}

/** None if the folder cannot be listed. */
export function namesIn(folder: string): string[] {
  try {
    return Array.from(Deno.readDirSync(folder), ({ name }) => name);
  } catch {
    return [];
  }
}

/**
 * Follows symbolic links. Undefined if the file is missing or out of reach.
 *
 * @internal
 */
export function statIfAny(path: string): Deno.FileInfo | undefined {
  try {
    return Deno.statSync(path);
  } catch {
    return undefined;
  }
}
