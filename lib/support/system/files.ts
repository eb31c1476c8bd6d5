/**
 * Writes outputs. Every failure is an `InputError` that names the file.
 *
 * @module
 */

import { type ByteSource, isSameContents, piecesOf } from "../bytes.ts";
import { InputError } from "../errors.ts";
import {
  type Access,
  accessOfStandardInput,
  AccessSurvey,
  accessThrough,
  grant,
  OWNER_ONLY,
  sharedAccess,
  UNLIMITED,
} from "./access.ts";
import { onFile } from "./errors.ts";
import type { Warn } from "./failure.ts";
import { baseName, folderOf } from "./paths.ts";
import { openExisting } from "./pipes.ts";
import { PIPE, readByRange, statIfAny } from "./read.ts";
import { type Stream, writeAll } from "./streams.ts";

const PRIVATE_FILE = 0o600;

/** In the name of each temporary file that this process makes. A process ID alone may repeat on another machine. */
export const PROCESS_TOKEN = `${Deno.pid}-${Math.random().toString(36).slice(2)}`;

function isStandardOutput(path: string): boolean {
  return [PIPE, "/dev/stdout", "/dev/fd/1"].includes(path);
}

/** The most that `output` may allow, if it is made from these files or `-`, or from the contents of these folders. */
export function accessFor(sources: readonly string[], output: string, warn?: Warn): Access {
  if (isStandardOutput(output)) return UNLIMITED;
  const survey = new AccessSurvey(sources.filter((path) => path !== PIPE), [], folderOf(output), warn);
  return sharedAccess(sources.map((path) => {
    if (path === PIPE) return accessOfStandardInput();
    return statIfAny(path)?.isDirectory ? accessThrough(survey.accessOf(path)) : survey.accessOf(path);
  }));
}

/** Where the library sends what is not a file's content. */
export interface Channels {
  /** Told, for instance, when an output is more closed than its input because it could not be given the same ACL. */
  readonly onWarning?: Warn;
  /** Takes what is written to `-`, in place of standard output. */
  readonly stdout?: (part: Uint8Array | string) => void;
}

export interface WriteOptions extends Channels {
  /** From `accessFor()`. Without it, the file is for its owner alone. */
  readonly access?: Access;
  /** Permission bits, within `access`. Without them a replaced file keeps its own, and a new one follows the umask. */
  readonly mode?: number;
  /** Whether a new file is to be executable. */
  readonly isProgram?: boolean;
  /** Waits for the disk first, so that a power cut cannot leave it empty. */
  readonly durable?: boolean;
}

export type Content = ByteSource | string | Iterable<Uint8Array | string>;

/** Writes where a user pointed: standard output, a device, or atomically a file, also through a symbolic link. */
export function writeOutput(path: string, content: Content, options: WriteOptions = {}): void {
  if (isStandardOutput(path)) {
    if (options.stdout === undefined) return onFile("write", "to standard output", () => fill(Deno.stdout, content));
    for (const part of partsOf(content)) options.stdout(part);
    return;
  }
  const existing = statIfAny(path);
  if (existing === undefined) return writeAtomically(path, content, options);
  if (existing.isFile) {
    const target = onFile("write", path, () => Deno.realPathSync(path));
    return writeAtomically(target, content, { mode: existing.mode! & 0o777, ...options });
  }
  onFile("write", path, () => {
    const { file } = openExisting(path, "write");
    try {
      fill(file, content);
    } finally {
      file.close();
    }
  });
}

/** Fails now if `writeOutput` could not make the file later. It leaves the file as it is. */
export function requireWritable(path: string): void {
  const existing = isStandardOutput(path) ? undefined : statIfAny(path);
  if (isStandardOutput(path) || (existing !== undefined && !existing.isFile && !existing.isDirectory)) return;
  onFile("write", path, () => {
    if (existing?.isDirectory) throw new Error("it is a folder");
    modeOfNewFile(temporaryPath(existing === undefined ? path : Deno.realPathSync(path)));
  });
}

/** Afterwards `path` is either as it was, or has all of `content`. */
export function writeAtomically(path: string, content: Content, options: WriteOptions = {}): void {
  const { access = OWNER_ONLY, isProgram = false, durable = false } = options;
  replaceAtomically(path, (temporary) => {
    const mode = options.mode ?? modeOfNewFile(temporary) & (isProgram ? 0o777 : 0o666);
    writeNew(temporary, content, durable);
    grant(temporary, mode & access.mode, access, path, options.onWarning);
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

/** Makes a file that only its owner can open. What was never in memory whole, as an archive is not, is read back. */
export function writeNew(path: string, content: Content, durable: boolean): void {
  const file = Deno.openSync(path, { write: true, createNew: true, mode: PRIVATE_FILE });
  try {
    fill(file, content);
    if (durable) waitForDisk(file);
  } finally {
    file.close();
  }
  if (isStreamed(content) && !isSameContents(content, readByRange(path))) {
    throw new InputError("Cannot write the output: what was read back from the disk differs from what was written");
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

function fill(file: Stream, content: Content): void {
  for (const part of partsOf(content)) writeAll(file, typeof part === "string" ? new TextEncoder().encode(part) : part);
}

function waitForDisk(file: Deno.FsFile): void {
  // Deno 1 keeps the method behind a flag.
  if (Deno.version.deno.startsWith("1.")) Reflect.get(Deno, "fsyncSync")(Reflect.get(file, "rid"));
  else file.syncSync();
}

function isStreamed(content: Content): content is ByteSource {
  return typeof content !== "string" && !(Symbol.iterator in content);
}

function partsOf(content: Content): Iterable<Uint8Array | string> {
  if (typeof content === "string" || content instanceof Uint8Array) return [content];
  return isStreamed(content) ? piecesOf(content) : content;
}

export function permissionsOf({ mode }: { readonly mode: number | null }): number | undefined {
  return mode === null ? undefined : mode & 0o7777;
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
