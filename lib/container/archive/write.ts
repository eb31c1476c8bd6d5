/**
 * Builds an archive again around new contents, and keeps true what it says about them.
 *
 * @module
 */

import { posix } from "node:path";
import { type ByteSource } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import { WAS_FALSE } from "../../support/notices.ts";
import { listOf, printable } from "../../support/text.ts";
import type { ArchiveKind } from "../types.ts";
import type { ArEntry } from "./ar.ts";
import { type Changes, type Directory, entryFinder, inEntry, type Unpacker } from "./entries.ts";
import { type Change, deepestFirst, isRecordPath, updatedRecord } from "./record.ts";
import type { TarEntry } from "./tar.ts";
import { writeAr } from "./write_ar.ts";
import { writeGzip } from "./write_gzip.ts";
import type { ZipDirectory } from "./zip.ts";

/** Entries that vouch for the others in a way that hotswap cannot renew. */
const SEALS: readonly (readonly [name: RegExp, reason: string])[] = [
  [/^META-INF\/[^/]+\.SF$|^\.signature\.p7s$/i, "is its signature. Rewrite it before it is signed"],
  [
    /^oci-layout$|^[0-9a-f]{64}\/layer\.tar$/,
    "shows it to be a container image, whose layers go by their hashes. Rewrite the files in a step of its build",
  ],
  [/^[^/]+\.dist-info\/RECORD\.(jws|p7s)$/, "is its signature. Remove that, rewrite, and sign again"],
  [
    /^(info\/paths\.json|debian-binary|checksums\.yaml\.gz)$/,
    "shows it to be a conda, Debian or Ruby package, which has its files' hashes. Rewrite them before they are packed",
  ],
];

/**
 * The result refers to `source` and to `changes`.
 *
 * @throws {InputError} If the archive is signed, or cannot take the new contents.
 */
export async function writeArchive(
  source: ByteSource,
  kind: ArchiveKind,
  directory: Directory,
  changes: ReadonlyMap<number, Change>,
  unpacker: Unpacker,
  notify: (notice: string) => void,
): Promise<ByteSource> {
  for (const { name } of directory.entries) {
    const [, reason] = SEALS.find(([pattern]) => pattern.test(name)) ?? [];
    if (reason !== undefined) throw new InputError(`Cannot change the archive: ${printable(name)} ${reason}`);
  }
  const all = await withRecords(directory, changes, unpacker, notify);
  switch (kind) {
    case "zip":
      return await (await import("./write_zip.ts")).writeZip(directory as ZipDirectory, all, unpacker.spool);
    case "tar":
      return (await import("./write_tar.ts")).writeTar(directory as Directory<TarEntry>, all);
    case "ar":
      return writeAr(source, directory as Directory<ArEntry>, all);
    case "gzip":
      return await writeGzip(source, all.get(0)!, unpacker.spool);
  }
}

/** Adds each RECORD that lists a changed file. */
async function withRecords(
  { entries }: Directory,
  changes: ReadonlyMap<number, Change>,
  unpacker: Unpacker,
  notify: (notice: string) => void,
): Promise<Changes> {
  const all = new Map(changes);
  const find = entryFinder(entries);
  const records = [...entries.entries()].filter(([, { name, kind }]) => kind === "file" && isRecordPath(name));
  for (const [n, entry] of records.sort(([, a], [, b]) => deepestFirst(a.name, b.name))) {
    try {
      if (entry.obstacle !== undefined) throw new InputError(`Cannot update this file, which is ${entry.obstacle}`);
      const old = await entry.contents(unpacker);
      const { bytes, renewed, doubted } = await updatedRecord(
        old,
        (path) => all.get(find(posix.join(entry.name, "../..", path)) ?? -1),
      );
      if (doubted.length > 0) notify(`${printable(entry.name)}: ${WAS_FALSE}${listOf(doubted)}`);
      if (renewed.length > 0) all.set(n, { old, now: bytes });
    } catch (error) {
      throw inEntry(entry, error);
    }
  }
  return new Map([...all].map(([n, { now }]) => [n, now]));
}
