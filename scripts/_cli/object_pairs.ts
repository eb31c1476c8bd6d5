/**
 * Pairs the code objects of a file with those of its rewrite. A rewrite keeps a container's members in order, though
 * it may rename them.
 *
 * @module
 */

import { readCodeObject } from "../../lib/object/read.ts";
import type { CodeObject } from "../../lib/object/types.ts";
import { InputError } from "../../lib/support/errors.ts";
import { printable } from "../../lib/support/text.ts";
import { reportFailure } from "./failure.ts";
import { PIPE, readInput } from "../../lib/support/system/files.ts";
import { type FoundObject, objectsIn, placeName } from "./objects.ts";

/**
 * `member` keeps one pair, by either's path. One pair's failure is reported, and does not stop the others. `visitFiles`
 * is called first, if the source is a container.
 */
export async function forEachPair(
  oldPath: string,
  newPath: string,
  member: string | undefined,
  visit: (old: FoundObject, rewritten: FoundObject) => Promise<void>,
  visitFiles?: (old: Uint8Array, rewritten: Uint8Array) => Promise<void>,
): Promise<void> {
  if (oldPath === PIPE && newPath === PIPE) throw new InputError("Only one of the two files can be standard input");
  const [oldFile, newFile] = [oldPath, newPath].map(readNamed);
  const [olds, news] = [naming(oldPath, oldFile), naming(newPath, newFile)];
  let isFound = member === undefined;
  for (let isFirst = true;; isFirst = false) {
    const [old, rewritten] = [await olds.next(), await news.next()];
    if (isFirst && old.value?.member !== undefined) await visitFiles?.(oldFile, newFile);
    if (old.done && rewritten.done) break;
    if (old.done || rewritten.done) {
      const [fewer, more] = (old.done ? [oldPath, newPath] : [newPath, oldPath]).map(printable);
      throw new InputError(`${fewer} has fewer code objects than ${more}, so one is not a rewrite of the other`);
    }
    if (member !== undefined && old.value.member !== member && rewritten.value.member !== member) continue;
    isFound = true;
    try {
      await visit(old.value, rewritten.value);
    } catch (error) {
      reportFailure(error, placeName(rewritten.value));
    }
  }
  if (!isFound) throw new InputError(`${printable(oldPath)} has no member ${printable(member!)}`);
}

export function readSource(old: FoundObject): CodeObject {
  try {
    return readCodeObject(old.bytes);
  } catch (error) {
    throw about(`its source ${placeName(old)}`, error);
  }
}

function readNamed(path: string): Uint8Array {
  try {
    return readInput(path);
  } catch (error) {
    throw about(path, error);
  }
}

/** With two files in play, an error must say which one it is about. */
async function* naming(path: string, bytes: Uint8Array): AsyncGenerator<FoundObject, void> {
  try {
    yield* objectsIn(path, bytes);
  } catch (error) {
    throw about(path, error);
  }
}

function about(name: string, error: unknown): unknown {
  const isNamed = !(error instanceof InputError) || error.message.includes(` ${printable(name)}: `);
  return isNamed ? error : new InputError(`${printable(name)}: ${error.message}`);
}
