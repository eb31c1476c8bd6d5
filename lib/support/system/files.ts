/**
 * Reading inputs and writing outputs. Every failure is an `InputError` that names the file.
 *
 * @module
 */

import { InputError } from "../errors.ts";
import { printable } from "../text.ts";
import { openExisting, type OpenFile } from "./pipes.ts";
import {
  type Access,
  accessOfStandardInput,
  AccessSurvey,
  accessThrough,
  grant,
  sharedAccess,
  UNLIMITED,
} from "./access.ts";
import { wouldBlock, write, writeAll } from "../../../scripts/_cli/output.ts";
import { baseName, folderOf } from "./paths.ts";
import { onFile } from "./errors.ts";

/** Stands for standard input or output. */
export const PIPE = "-";

/** For an option that names an output, so that the command knows when standard output is taken. */
export function outputName(path: string): string {
  return path === "/dev/stdout" || path === "/dev/fd/1" ? PIPE : path;
}

const LARGEST_INPUT = 8 * 2 ** 30;
const PIECE_SIZE = 2 ** 20;
const PRIVATE_FILE = 0o600;

/** In the name of each temporary file that this process makes. A process ID alone may repeat on another machine. */
export const PROCESS_TOKEN = `${Deno.pid}-${Math.random().toString(36).slice(2)}`;

/** The whole of a file, or of standard input. */
export function readInput(path: string): Uint8Array {
  if (path === PIPE) return onFile("read", "standard input", () => readToEnd(Deno.stdin, 0, "standard input"));
  return withFile(path, (file) => readToEnd(file, statIfAny(path)?.size ?? 0, path));
}

/** At most `length` bytes from the start of a regular file. */
export function readHead(path: string, length: number): Uint8Array {
  return withFile(path, (file) => {
    const head = new Uint8Array(length);
    return head.subarray(0, file.readSync(head) ?? 0);
  });
}

/** A file of any size. Each piece is valid until the next is asked for. */
export function* readInPieces(path: string): Generator<Uint8Array> {
  const file = onFile("read", path, () => openExisting(path, "read"));
  try {
    const buffer = new Uint8Array(Math.min(Math.max(statIfAny(path)?.size ?? 0, 4096), PIECE_SIZE));
    for (let count; (count = onFile("read", path, () => file.readSync(buffer))) !== null;) {
      yield buffer.subarray(0, count);
    }
  } finally {
    file.close();
  }
}

function withFile<T>(path: string, use: (file: OpenFile) => T): T {
  return onFile("read", path, () => {
    const file = openExisting(path, "read");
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

/** The most that `output` may allow, if it is made from these files or `-`, or from the contents of these folders. */
export function accessFor(sources: readonly string[], output: string): Access {
  if (outputName(output) === PIPE) return UNLIMITED;
  const survey = new AccessSurvey(sources.filter((path) => path !== PIPE), [], folderOf(output));
  return sharedAccess(sources.map((path) => {
    if (path === PIPE) return accessOfStandardInput();
    return statIfAny(path)?.isDirectory ? accessThrough(survey.accessOf(path)) : survey.accessOf(path);
  }));
}

export interface WriteOptions {
  /** From `accessFor()`. Without it, the file is for its owner alone. */
  readonly access?: Access;
  /** Permission bits, within `access`. Without them a replaced file keeps its own, and a new one follows the umask. */
  readonly mode?: number;
  /** Whether a new file is to be executable. */
  readonly isProgram?: boolean;
  /** Waits for the disk first, so that a power cut cannot leave it empty. */
  readonly durable?: boolean;
}

export type Content = Uint8Array | string | Iterable<Uint8Array | string>;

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
    return writeAtomically(target, content, { mode: existing.mode! & 0o777, ...options });
  }
  onFile("write", path, () => {
    const file = openExisting(path, "write");
    try {
      fill(file, content);
    } finally {
      file.close();
    }
  });
}

/** Afterwards `path` is either as it was, or has all of `content`. */
export function writeAtomically(path: string, content: Content, options: WriteOptions = {}): void {
  const { access = { mode: 0o700 }, isProgram = false, durable = false } = options;
  replaceAtomically(path, (temporary) => {
    const mode = options.mode ?? modeOfNewFile(temporary) & (isProgram ? 0o777 : 0o666);
    writeNew(temporary, content, durable);
    grant(temporary, mode & access.mode, access, path);
  });
}

/** What the umask, or the folder's default ACL, allows. Deno 1 cannot ask for the umask. */
function modeOfNewFile(path: string): number {
  Deno.openSync(path, { write: true, createNew: true, mode: 0o777 }).close();
  const { mode } = Deno.statSync(path);
  // Someone may have opened it meanwhile, so it gets no contents.
  Deno.removeSync(path);
  return mode!;
}

/** Makes a file that only its owner can open. */
export function writeNew(path: string, content: Content, durable: boolean): void {
  const file = Deno.openSync(path, { write: true, createNew: true, mode: PRIVATE_FILE });
  try {
    fill(file, content);
    if (durable) waitForDisk(file);
  } finally {
    file.close();
  }
}

/** A hidden name beside `path`. `token` has no dot. */
export function temporaryPath(path: string, token: string = PROCESS_TOKEN): string {
  return `${folderOf(path)}/.${baseName(path).slice(0, 48).toWellFormed()}.${token}.hotswap-tmp`;
}

/** Has `create` make a file or link under a temporary name beside `path`, then renames it. */
export function replaceAtomically(path: string, create: (temporary: string) => void): void {
  const temporary = temporaryPath(path);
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

function fill(file: OpenFile, content: Content): void {
  for (const part of partsOf(content)) writeAll(file, typeof part === "string" ? new TextEncoder().encode(part) : part);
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
