/**
 * The one object that a function works on.
 *
 * @module
 */

import { findObject } from "./finding.ts";
import { type FileSource, type ReadFile, readSource } from "./sources.ts";

/** An object that has already been taken out of its container stays as it is. */
export async function objectIn(source: FileSource, member: string | undefined): Promise<ReadFile> {
  const file = readSource(source);
  return file.member === undefined ? await findObject(file, { member }) : file;
}
