/**
 * Compares the RECORD of a Python package before and after. The row of a file that changed must have its new hash and
 * size, where it had any, and every other row must stay.
 *
 * @module
 */

import { Buffer } from "node:buffer";
import { quoted } from "../../object/elf.ts";
import { type ByteSource, wholeOf } from "../../support/bytes.ts";
import { sha256 } from "../../support/hash.ts";

/** As RECORD spells them. */
export interface Digest {
  readonly hash: string;
  readonly size: string;
}

export function isRecord({ kind, name }: { readonly kind: string; readonly name: string }): boolean {
  return kind === "file" && name.endsWith(".dist-info/RECORD");
}

export async function digestOf(contents: ByteSource): Promise<Digest> {
  const hash = Buffer.from(await sha256(contents), "hex").toString("base64url");
  return { hash: `sha256=${hash}`, size: String(contents.length) };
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
    const digest = await digestFor(row[0]);
    const expected = row.map((field, column) => field && ([field, digest?.hash, digest?.size][column] ?? field));
    if (JSON.stringify(expected) === JSON.stringify(after[n])) continue;
    differences.push(
      `The row of ${quoted(row[0])} ${digest ? "does not have the file's new hash and size" : "changed"}`,
    );
  }
  return differences;
}

function rowsOf(record: ByteSource): string[][] {
  const text = new TextDecoder().decode(wholeOf(record));
  const rows = [[""]];
  let isQuoted = false;
  for (let at = 0; at < text.length; at++) {
    const row = rows.at(-1)!, character = text[at];
    if (isQuoted && text.startsWith('""', at)) row[row.length - 1] += text[at++];
    else if (character === '"' && (isQuoted || row.at(-1) === "")) isQuoted = !isQuoted;
    else if (!isQuoted && character === ",") row.push("");
    else if (!isQuoted && "\r\n".includes(character)) rows.push([""]);
    else row[row.length - 1] += character;
  }
  return rows;
}
