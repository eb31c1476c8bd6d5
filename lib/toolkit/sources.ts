/**
 * The ways in which a caller may give a file.
 *
 * @module
 */

import { HEAD_SIZE, identify, isArchive, isContainer } from "../container/identify.ts";
import type { ByteSource } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { isWorthRanges, PIPE, readByRange, readInput, readStart } from "../support/system/read.ts";
import { printable } from "../support/text.ts";

export interface ReadFile {
  /** Empty if only bytes were given. */
  readonly path: string;
  /** Of an object that came out of a container. */
  readonly member?: string;
  readonly bytes: Uint8Array;
}

/** A path, `-` for standard input, a file's bytes, or an object that was opened or found. */
export type FileSource = string | Uint8Array | ReadFile;

/** It is read whole only if its `bytes` are asked for. */
class LargeArchive implements ReadFile {
  readonly contents: ByteSource;
  #bytes: Uint8Array | undefined;

  constructor(readonly path: string) {
    this.contents = readByRange(path);
  }

  get bytes(): Uint8Array {
    return this.#bytes ??= readInput(this.path);
  }
}

export function readSource(source: FileSource): ReadFile {
  if (typeof source === "string") {
    const isLargeArchive = isWorthRanges(source) && isArchive(identify(readStart(source, HEAD_SIZE)).kind);
    return isLargeArchive ? new LargeArchive(source) : { path: source, bytes: readInput(source) };
  }
  if (source instanceof Uint8Array) return { path: "", bytes: source };
  if (source instanceof LargeArchive || source?.bytes instanceof Uint8Array) return source;
  throw new InputError(`Cannot open ${String(source)}: give a path, or a file's bytes`);
}

/** Use it in place of `bytes` wherever a file may be an archive. */
export function contentsOf(file: ReadFile): ByteSource {
  return file instanceof LargeArchive ? file.contents : file.bytes;
}

/** For a function that cannot look into a container, as that takes an `await`. */
export function readOneObject(source: FileSource): ReadFile {
  const file = readSource(source);
  const { kind, description } = identify(contentsOf(file));
  if (!isContainer(kind)) return file;
  throw new InputError(printable(
    `${file.path || "The file"} is ${description}, not a code object: ` +
      "take one out with `await open(file, { member })` or `findObjects(file)`",
  ));
}

export function readPair(old: FileSource, rewritten: FileSource): [ReadFile, ReadFile] {
  if (old === PIPE && rewritten === PIPE) throw new InputError("Only one of the two files can be standard input");
  return [readSource(old), readSource(rewritten)];
}

/** Makes an `InputError` say which file it is about. */
export function about(name: string, error: unknown): unknown {
  const isNamed = name === "" || !(error instanceof InputError) ||
    ` ${error.message}`.includes(` ${printable(name)}: `);
  return isNamed ? error : new InputError(`${printable(name)}: ${error.message}`);
}

/** An object that was opened or found, or the bytes of one. */
export type ObjectSource = ReadFile | Uint8Array;

export function sourceOf(given: ObjectSource): ReadFile {
  if (given instanceof Uint8Array) return { bytes: given, path: "", member: undefined };
  if (given?.bytes instanceof Uint8Array) return given;
  throw new InputError("Expected a code object's bytes, or what `await open(path)` gives");
}
