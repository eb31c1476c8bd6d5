/**
 * Compares the RECORD of a Python package before and after. The row of a file that changed must have its new hash and
 * size, where it had any and they were true. Every other row must stay.
 *
 * @module
 */

import { Buffer } from "node:buffer";
import { quoted } from "../../object/elf.ts";
import { type ByteSource, wholeOf } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import { hashOf } from "../../support/hash.ts";

const LARGEST_RECORD = 64 * 2 ** 20;
const MOST_LINE_BREAKS = 2 ** 21;

/** Of a file that changed. */
export interface Digest {
  /** The new ones, as RECORD spells them. */
  readonly hash: string;
  readonly size: string;
  readonly oldSize: number;
  /** In hexadecimal. */
  oldHash(algorithm: string): Promise<string | undefined>;
}

export function isRecord({ kind, name }: { readonly kind: string; readonly name: string }): boolean {
  return kind === "file" && name.endsWith(".dist-info/RECORD");
}

/** It keeps neither file. `readOld` gives the old one again, for a row with an unusual kind of hash. */
export async function digestOf(
  old: ByteSource,
  now: ByteSource,
  readOld: () => ByteSource | Promise<ByteSource>,
): Promise<Digest> {
  const [before, after] = [await hashOf("sha256", old), await hashOf("sha256", now)];
  return {
    hash: `sha256=${Buffer.from(after!, "hex").toString("base64url")}`,
    size: String(now.length),
    oldSize: old.length,
    oldHash: async (algorithm) => algorithm === "sha256" ? before : await hashOf(algorithm, await readOld()),
  };
}

/** Gives the differences. `digestFor` takes a row's path, and gives nothing for a file that is as it was. */
export async function compareRecords(
  old: ByteSource,
  now: ByteSource,
  digestFor: (path: string) => Digest | undefined | Promise<Digest | undefined>,
): Promise<string[]> {
  const [before, after] = [rowsOf(old), rowsOf(now)];
  if (before.length !== after.length) return [`It had ${before.length} rows, and has ${after.length}`];
  const differences: string[] = [];
  for (const [n, row] of before.entries()) {
    const change = await digestFor(row[0]);
    const digest = change !== undefined && await wasTrue(row, change) ? change : undefined;
    const expected = row.map((field, column) => field && ([field, digest?.hash, digest?.size][column] ?? field));
    if (JSON.stringify(expected) === JSON.stringify(after[n])) continue;
    differences.push(
      `The row of ${quoted(row[0])} ${
        digest
          ? "does not have the file's new hash and size"
          : change
          ? "changed, though it did not fit the old file"
          : "changed"
      }`,
    );
  }
  return differences;
}

async function wasTrue([, hash = "", size = ""]: readonly string[], { oldSize, oldHash }: Digest): Promise<boolean> {
  const [algorithm, value] = hash.split("=");
  const actual = hash === "" ? undefined : await oldHash(algorithm);
  const spellings = actual === undefined ? [] : [actual, Buffer.from(actual, "hex").toString("base64url")];
  const isSameHash = hash === "" || spellings.includes(value?.replaceAll("+", "-").replaceAll("/", "_"));
  return isSameHash && (size === "" || Number(size) === oldSize);
}

function rowsOf(record: ByteSource): string[][] {
  const tooLarge = new InputError("Cannot read the RECORD: it is too large");
  if (record.length > LARGEST_RECORD) throw tooLarge;
  const text = new TextDecoder().decode(wholeOf(record));
  const rows = [[""]];
  let isQuoted = false;
  for (let at = 0; at < text.length; at++) {
    if (rows.length > MOST_LINE_BREAKS) throw tooLarge;
    const row = rows.at(-1)!, character = text[at];
    if (isQuoted && text.startsWith('""', at)) row[row.length - 1] += text[at++];
    else if (character === '"' && (isQuoted || row.at(-1) === "")) isQuoted = !isQuoted;
    else if (!isQuoted && character === ",") row.push("");
    else if (!isQuoted && "\r\n".includes(character)) rows.push([""]);
    else row[row.length - 1] += character;
  }
  return rows;
}
