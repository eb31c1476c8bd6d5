/**
 * Reading inputs and writing outputs. Every failure is an `InputError` that names the file.
 *
 * @module
 */

import { InputError } from "../../lib/errors.ts";
import { printable } from "../../lib/text.ts";
import { wouldBlock, write, writeAll } from "./output.ts";
import { baseName, folderOf } from "./paths.ts";
import { onFile } from "./system_errors.ts";

/** Stands for standard input or output. */
export const PIPE = "-";

/** For an option that names an output, so that the command knows when standard output is taken. */
export function outputName(path: string): string {
  return path === "/dev/stdout" || path === "/dev/fd/1" ? PIPE : path;
}

const LARGEST_INPUT = 8 * 2 ** 30;

/** In the name of each temporary file that this process makes. A process ID alone may repeat on another machine. */
export const PROCESS_TOKEN = `${Deno.pid}-${Math.random().toString(36).slice(2)}`;

/** The whole of a file, or of standard input. */
export function readInput(path: string): Uint8Array {
  if (path === PIPE) return onFile("read", "standard input", () => readToEnd(Deno.stdin, 0, "standard input"));
  return withFile(path, (file) => readToEnd(file, file.statSync().size, path));
}

/** At most `length` bytes from the start of a regular file. */
export function readHead(path: string, length: number): Uint8Array {
  return withFile(path, (file) => {
    const head = new Uint8Array(length);
    return head.subarray(0, file.readSync(head) ?? 0);
  });
}

function withFile<T>(path: string, use: (file: Deno.FsFile) => T): T {
  return onFile("read", path, () => {
    const file = Deno.openSync(path);
    try {
      return use(file);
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

export interface WriteOptions {
  /** Permission bits. Without them a replaced file keeps its own, and a new one follows the umask. */
  readonly mode?: number;
  /** The user and group to give it, where the system allows that. */
  readonly owner?: readonly [uid: number | null, gid: number | null];
  /** Waits for the disk first, so that a power cut cannot lose both versions. For a file that replaces an input. */
  readonly durable?: boolean;
}

type Content = Uint8Array | string | Iterable<Uint8Array | string>;

/** Writes where a user pointed: standard output, a device, or atomically a file, also through a symbolic link. */
export function writeOutput(path: string, content: Content, options: WriteOptions = {}): void {
  if (outputName(path) === PIPE) {
    for (const part of partsOf(content)) write(part);
    return;
  }
  const existing = statIfAny(path);
  if (existing === undefined) return writeAtomically(path, content, options);
  if (existing.isFile) {
    const target = onFile("write", path, () => Deno.realPathSync(path));
    return writeAtomically(target, content, { ...options, mode: options.mode ?? permissionsOf(existing) });
  }
  onFile("write", path, () => fill(Deno.openSync(path, { write: true }), content, false));
}

/** Afterwards `path` is either as it was, or has all of `content`. */
export function writeAtomically(path: string, content: Content, options: WriteOptions = {}): void {
  const { mode, owner, durable = false } = options;
  replaceAtomically(path, (temporary) => {
    const file = Deno.openSync(temporary, { write: true, createNew: true, mode: mode === undefined ? 0o666 : 0o600 });
    fill(file, content, durable);
    // Set-ID bits would hand out the rights of the wrong user.
    const isOwnerKept = owner === undefined || tryChown(temporary, owner);
    if (mode !== undefined) Deno.chmodSync(temporary, isOwnerKept ? mode : mode & 0o1777);
  });
}

function tryChown(path: string, [uid, gid]: NonNullable<WriteOptions["owner"]>): boolean {
  try {
    Deno.chownSync(path, uid, gid);
    return true;
  } catch {
    return false;
  }
}

/** Has `create` make a file or link under a temporary name beside `path`, then renames it. */
export function replaceAtomically(path: string, create: (temporary: string) => void): void {
  const temporary = `${folderOf(path)}/.${baseName(path).slice(0, 48).toWellFormed()}.${PROCESS_TOKEN}.hotswap-tmp`;
  onFile("write", path, () => {
    try {
      create(temporary);
      Deno.renameSync(temporary, path);
    } catch (error) {
      removeIfAny(temporary);
      throw error;
    }
  });
}

/** Whether a file of this name is one that a killed process was writing. */
export function isTemporaryName(name: string): boolean {
  return name.startsWith(".") && name.endsWith(".hotswap-tmp");
}

function fill(file: Deno.FsFile, content: Content, durable: boolean): void {
  try {
    for (const part of partsOf(content)) {
      writeAll(file, typeof part === "string" ? new TextEncoder().encode(part) : part);
    }
    if (durable) waitForDisk(file);
  } finally {
    file.close();
  }
}

function waitForDisk(file: Deno.FsFile): void {
  // Deno 1 keeps the method behind a flag.
  if (Deno.version.deno.startsWith("1.")) Reflect.get(Deno, "fsyncSync")(Reflect.get(file, "rid"));
  else file.syncSync();
}

function partsOf(content: Content): Iterable<Uint8Array | string> {
  return typeof content === "string" || content instanceof Uint8Array ? [content] : content;
}

export function permissionsOf({ mode }: Deno.FileInfo): number | undefined {
  return mode === null ? undefined : mode & 0o7777;
}

/** Follows symbolic links. Undefined if the file is missing or out of reach. */
export function statIfAny(path: string): Deno.FileInfo | undefined {
  try {
    return Deno.statSync(path);
  } catch {
    return undefined;
  }
}

/** Returns whether it removed anything. */
export function removeIfAny(path: string): boolean {
  try {
    Deno.removeSync(path);
    return true;
  } catch {
    return false;
  }
}

export function makeFolder(path: string, mode?: number): void {
  onFile("create the folder", path, () => Deno.mkdirSync(path, { recursive: true, mode }));
}
