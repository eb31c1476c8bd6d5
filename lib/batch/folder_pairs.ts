/**
 * Pairs what a folder holds with what its rewrite holds, by the paths inside them.
 *
 * @module
 */

import { isSameBytes } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { readByRange } from "../support/system/read.ts";
import type { Word } from "../support/system/tool.ts";
import { printable } from "../support/text.ts";
import { textInCopy, textOf } from "./links.ts";
import { type Item, listInputs } from "./walk.ts";

const PIECE_SIZE = 2 ** 20;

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
  const [before, after] = [old, now].map(({ source }) => readByRange(source));
  if (before.length !== after.length) return false;
  for (let at = 0; at < before.length; at += PIECE_SIZE) {
    if (!isSameBytes(before.subarray(at, at + PIECE_SIZE), after.subarray(at, at + PIECE_SIZE))) return false;
  }
  return true;
}

/** Whether the new link says what the old one says, or what a rewrite into another folder makes of that. */
export function isSameLink(old: Item, now: Item): boolean {
  const bytesOf = (text: Word): Uint8Array => typeof text === "string" ? new TextEncoder().encode(text) : text;
  const text = bytesOf(textOf(now));
  return isSameBytes(text, bytesOf(textOf(old))) || isSameBytes(text, bytesOf(textInCopy(old).text));
}
