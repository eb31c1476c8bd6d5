/**
 * Compares two archives. They must have the same entries, with the same names and attributes. An entry keeps its stored
 * bytes, unless it holds code that changed, or is a symbol index or a RECORD that must follow such a change.
 *
 * @module
 */

import { posix } from "node:path";
import { type Directory, type Entry, entryFinder, inEntry, Unpacker } from "../../container/archive/entries.ts";
import { readArchive } from "../../container/archive/read.ts";
import { identify, isContainer } from "../../container/identify.ts";
import type { ArchiveKind } from "../../container/types.ts";
import { quoted } from "../../object/elf.ts";
import { type ByteSource, isSameContents, wholeOf } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import { printable } from "../../support/text.ts";
import { compareMember, type Comparison, UnreadableOutput } from "./members.ts";
import { compareRecords, type Digest, digestOf, isRecord } from "./record.ts";
import { compareSymbolIndexes } from "./symbol_index.ts";

/** What an archive has from those around it. */
export interface Nesting {
  readonly depth: number;
  readonly old: Unpacker;
  readonly now: Unpacker;
}

type CompareFiles = (old: ByteSource, now: ByteSource, comparison: Comparison, nesting: Nesting) => Promise<void>;

export async function compareArchives(
  files: { readonly old: ByteSource; readonly now: ByteSource; readonly kind: ArchiveKind },
  comparison: Comparison,
  compareFiles: CompareFiles,
  nesting: Nesting = { depth: 0, old: new Unpacker(files.old.length), now: new Unpacker(files.now.length) },
): Promise<void> {
  const old = await readArchive(files.old, files.kind, nesting.old, nesting.depth);
  const now = await fromOutput(() => readArchive(files.now, files.kind, nesting.now, nesting.depth));
  if (!haveSameEntries(old, now, comparison)) return;
  const [hasRecord, find] = [old.entries.some(isRecord), entryFinder(old.entries)];
  /** Of the entries that changed, by number. */
  const digests = new Map<number, Digest>();
  // A RECORD may list those that lie deeper.
  const rank = (n: number): number => isRecord(old.entries[n]) ? 1 / old.entries[n].name.split("/").length : 0;
  for (const n of [...old.entries.keys()].sort((a, b) => rank(a) - rank(b))) {
    const [before, after] = [old.entries[n], now.entries[n]];
    const isKept = before.summary === after.summary &&
      isSameContents(before.unpadded?.() ?? before.stored, after.unpadded?.() ?? after.stored);
    const mustFollow = before.kind === "index" || isRecord(before) && digests.size > 0;
    if (isKept && !mustFollow) continue;
    const own = comparisonFor(before, n, comparison);
    if (before.kind === "other" || before.obstacle !== undefined) {
      own.differ("It changed, or must have, though it is no file that can be read");
      continue;
    }
    const drops = [nesting.old.spool.mark(), nesting.now.spool.mark()];
    try {
      const [was, is] = [await before.contents(nesting.old), await fromOutput(() => after.contents(nesting.now))];
      const isSame = isSameContents(was, is), { kind } = identify(was);
      if (isSame && !isKept) own.differ("It has the same contents, but is stored in another way");
      if (before.kind === "index") compareSymbolIndexes(was, is, old.entries, now.entries, own.differ);
      else if (isRecord(before)) {
        const digestFor = (path: string): Digest | undefined =>
          digests.get(find(posix.join(before.name, "../..", path)) ?? -1);
        for (const difference of await compareRecords(was, is, digestFor)) own.differ(difference);
      } else if (isSame) continue;
      else if (isContainer(kind)) await compareFiles(was, is, own, { ...nesting, depth: nesting.depth + 1 });
      else if (kind === "code-object") compareMember("It", wholeOf(was), wholeOf(is), own);
      else own.differ("It changed, though it holds no code");
      if (hasRecord && !isSame) digests.set(n, await digestOf(was, is, () => before.contents(nesting.old)));
      for (const group of own.additions?.keys() ?? []) own.differ(`Nothing was added to ${quoted(group)}`);
    } catch (error) {
      if (!(error instanceof UnreadableOutput)) throw inEntry(before, error);
      own.differ(`The new file cannot be read. ${error.message}`);
    } finally {
      for (const drop of drops) drop();
    }
  }
}

function haveSameEntries(old: Directory, now: Directory, { differ }: Comparison): boolean {
  const isLooseKept = old.loose.length === now.loose.length &&
    old.loose.every((part, n) => isSameContents(part, now.loose[n]));
  if (!isLooseKept) differ("The archive's data outside its entries changed");
  const other = old.entries.findIndex(({ name }, n) => name !== now.entries[n]?.name);
  if (old.entries.length !== now.entries.length) {
    differ(`The archive had ${old.entries.length} entries, and has ${now.entries.length}`);
  } else if (other >= 0) {
    differ(`Entry ${other} was ${quoted(old.entries[other].name)}, and is ${quoted(now.entries[other].name)}`);
  } else {
    const changed = old.entries.filter(({ attributes }, n) => attributes !== now.entries[n].attributes);
    for (const { name } of changed) differ(`${printable(name)}: Its mode, time, owner or another attribute changed`);
    return true;
  }
  return false;
}

/** It names the entry in what it reports, and takes over the entry's additions. */
function comparisonFor({ name }: Entry, number: number, { codecs, additions, differ }: Comparison): Comparison {
  const own = additions && new Map<string, Uint8Array>();
  for (const [group, bytes] of additions ?? []) {
    if (!group.startsWith(`${number}/`)) continue;
    own!.set(group.slice(`${number}/`.length), bytes);
    additions!.delete(group);
  }
  return {
    codecs,
    additions: own,
    differ: (message) => differ(name === "" ? message : `${printable(name)}: ${message}`),
  };
}

async function fromOutput<T>(read: () => T | Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    throw error instanceof InputError ? new UnreadableOutput(error.message) : error;
  }
}
