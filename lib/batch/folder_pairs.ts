/**
 * Pairs what a folder holds with what its rewrite holds, by the paths inside them.
 *
 * @module
 */

import { isSameBytes, isSameContents } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { isInside, realPath, resolve } from "../support/system/paths.ts";
import { readByRange, readInput, statIfAny } from "../support/system/read.ts";
import type { Word } from "../support/system/tool.ts";
import { counted, printable } from "../support/text.ts";
import { compareRecords, digestOf } from "../verify/containers/record.ts";
import { textInCopy, textOf } from "./links.ts";
import { type Item, listInputs } from "./walk.ts";

/** One of the two is undefined if only the other folder has that path. */
export interface ItemPair {
  readonly old: Item | undefined;
  readonly now: Item | undefined;
}

/** Devices, sockets and named pipes are left out, as a rewrite leaves them out. */
export async function pairFolders(old: string, now: string, excludes: readonly string[]): Promise<ItemPair[]> {
  const [olds, news] = [await itemsByName(old, excludes), await itemsByName(now, excludes)];
  return [...new Set([...olds.keys(), ...news.keys()])].map((name) => ({ old: olds.get(name), now: news.get(name) }));
}

async function itemsByName(folder: string, excludes: readonly string[]): Promise<Map<string, Item>> {
  const { roots, items } = await listInputs([folder], excludes);
  if (roots.length === 0) throw items[0].error ?? new InputError(`${printable(folder)} is no folder`);
  // Names that are not UTF-8 may look alike, and no name has a NUL.
  const keyOf = ({ name, rawName }: Item): string => rawName === undefined ? name : `\0${rawName.join()}`;
  return new Map(items.filter(({ kind }) => kind !== "special").map((item) => [keyOf(item), item]));
}

export function isSameFile(old: Item, now: Item): boolean {
  return isSameContents(readByRange(old.source), readByRange(now.source));
}

/** Why the new RECORD of a Python package is not the old one with the hashes of what changed. Undefined if it is. */
export async function faultOfRecord(old: Item, now: Item): Promise<string | undefined> {
  const root = realPath(now.root!);
  const [first, ...others] = await compareRecords(readInput(old.source), readInput(now.source), (name) => {
    const [before, after] = [old, now].map(({ path }) => realPath(resolve(path, "../..", name)));
    if (!isInside(after, root) || !statIfAny(before)?.isFile || !statIfAny(after)?.isFile) return undefined;
    const [was, is] = [readByRange(before), readByRange(after)];
    return isSameContents(was, is) ? undefined : digestOf(was, is, () => was);
  });
  return others.length === 0 ? first : `${first} (and ${counted(others.length, "more wrong row")})`;
}

/** Whether the new link says what the old one says, or what a rewrite into another folder makes of that. */
export function isSameLink(old: Item, now: Item): boolean {
  const bytesOf = (text: Word): Uint8Array => typeof text === "string" ? new TextEncoder().encode(text) : text;
  const text = bytesOf(textOf(now));
  return isSameBytes(text, bytesOf(textOf(old))) || isSameBytes(text, bytesOf(textInCopy(old).text));
}
