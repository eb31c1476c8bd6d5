/**
 * For the commands that take two files or two folders.
 *
 * @module
 */

import { InputError } from "../../lib/toolkit/errors.ts";
import { exists, PIPE } from "../../lib/toolkit/files.ts";
import { printable } from "../../lib/toolkit/text.ts";

/** @throws {InputError} If only one of the two is. */
export function areFolders(old: string, now: string): boolean {
  const [first, second] = [old, now].map((path) => path !== PIPE && exists(path) && Deno.statSync(path).isDirectory);
  if (first === second) return first;
  const other = first ? now : old;
  const isMissing = other !== PIPE && !exists(other);
  throw new InputError(isMissing ? `There is no folder ${printable(other)}` : "Give two files or two folders");
}
