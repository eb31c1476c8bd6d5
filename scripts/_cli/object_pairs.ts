/**
 * Pairs the code objects of a file with those of its rewrite. A rewrite keeps a container's members in order, though
 * it may rename them.
 *
 * @module
 */

import { InputError } from "../../lib/errors.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import type { CodeObject } from "../../lib/object/types.ts";
import { printable } from "../../lib/text.ts";
import { reportFailure } from "./failure.ts";
import { PIPE } from "./files.ts";
import { type FoundObject, objectsIn, placeName } from "./objects.ts";

/** `member` keeps one pair, by either's path. One pair's failure is reported, and does not stop the others. */
export async function forEachPair(
  oldPath: string,
  newPath: string,
  member: string | undefined,
  visit: (old: FoundObject, rewritten: FoundObject) => Promise<void>,
): Promise<void> {
  if (oldPath === PIPE && newPath === PIPE) throw new InputError("Only one of the two files can be standard input");
  const [olds, news] = [naming(oldPath), naming(newPath)];
  let isFound = member === undefined;
  while (true) {
    const [old, rewritten] = [await olds.next(), await news.next()];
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

/** With two files in play, an error must say which one it is about. */
async function* naming(path: string): AsyncGenerator<FoundObject, void> {
  try {
    yield* objectsIn(path);
  } catch (error) {
    throw about(path, error);
  }
}

function about(name: string, error: unknown): unknown {
  const isNamed = !(error instanceof InputError) || error.message.includes(` ${printable(name)}: `);
  return isNamed ? error : new InputError(`${printable(name)}: ${error.message}`);
}
