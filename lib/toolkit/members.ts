/**
 * The one object that a function works on.
 *
 * @module
 */

import { identify, isContainer } from "../container/identify.ts";
import { isSameBytes } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { findObject, findPairs } from "./finding.ts";
import { contentsOf, type FileSource, type ReadFile, readPair, readSource } from "./sources.ts";

/** An object that has already been taken out of its container stays as it is. */
export async function objectIn(
  source: FileSource,
  member: string | undefined,
  processors?: readonly string[],
): Promise<ReadFile> {
  const file = readSource(source);
  return file.member === undefined ? await findObject(file, { member, processors }) : file;
}

/** Of two containers, the one pair of objects that differ, unless `member` names one. */
export async function pairIn(
  old: FileSource,
  rewritten: FileSource,
  member: string | undefined,
): Promise<readonly [ReadFile, ReadFile]> {
  const files = readPair(old, rewritten);
  if (member === undefined && files.every((file) => isContainer(identify(contentsOf(file)).kind))) {
    const changed = [];
    for await (const pair of findPairs(...files)) if (!isSameBytes(pair[0].bytes, pair[1].bytes)) changed.push(pair);
    if (changed.length === 1) return changed[0];
    if (changed.length > 1) {
      const names = changed.slice(0, 8).map(([{ member }]) => member).join(", ");
      throw new InputError(printable(`${changed.length} objects were changed. Choose a member from: ${names}`));
    }
  }
  return [await objectIn(files[0], member), await objectIn(files[1], member)];
}
