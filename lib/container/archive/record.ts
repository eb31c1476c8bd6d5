/**
 * RECORD, in which a wheel or an installed Python package lists its files. It is CSV, with a path, a hash and a size in
 * each row. The paths start from the folder that holds the `.dist-info` folder.
 *
 * A row is renewed only if it was true. Otherwise the file was changed by something else, which the row must still show.
 *
 * @module
 */

import { Buffer } from "node:buffer";
import { type ByteSource, wholeOf } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import { hashOf, sha256 } from "../../support/hash.ts";
import { MOST_MEMBERS } from "../members.ts";

const LARGEST_RECORD = 64 * 2 ** 20;

const FIELD = String.raw`((?:"[^"]*")+|[^,\r\n]*)`;
const ROW = new RegExp(String.raw`${FIELD}(?:,${FIELD})?(?:,${FIELD})?([^\r\n]*[\r\n]*)`, "g");

/** What is known of a file that is gone. */
export interface Fingerprint {
  readonly length: number;
  /** In hexadecimal, by algorithm. */
  readonly hashes: ReadonlyMap<string, string | undefined>;
}

export interface Change {
  readonly old: ByteSource | Fingerprint;
  readonly now: ByteSource;
}

export interface UpdatedRecord {
  readonly bytes: Uint8Array;
  /** The paths of the rows that changed, and of those that fit neither the old contents nor the new. */
  readonly renewed: readonly string[];
  readonly doubted: readonly string[];
}

export function isRecordPath(path: string): boolean {
  return path.endsWith(".dist-info/RECORD");
}

/** The order in which to update them, since a package lists the RECORD of each package that it carries inside. */
export function deepestFirst(a: string, b: string): number {
  return b.split("/").length - a.split("/").length;
}

export function pathsInRecord(record: ByteSource): string[] {
  return Array.from(rowsOf(record), ([, path]) => textOf(path));
}

export function algorithmsInRecord(record: ByteSource): Set<string> {
  return new Set(Array.from(rowsOf(record), ([, , hash = ""]) => textOf(hash).split("=")[0]));
}

/** Each row of a file that changed gets its new hash and size, if it had one. All else stays. */
export async function updatedRecord(
  record: ByteSource,
  changeOf: (path: string) => Change | undefined,
): Promise<UpdatedRecord> {
  const rows: string[] = [], renewed: string[] = [], doubted: string[] = [];
  for (const [row, field, hashField = "", sizeField = "", rest] of rowsOf(record)) {
    const [path, hash, size] = [field, hashField, sizeField].map(textOf);
    const change = (hash || size) && path ? changeOf(path) : undefined;
    rows.push(row);
    if (change === undefined) continue;
    if (!await describes(hash, size, change.old)) {
      if (!await describes(hash, size, change.now)) doubted.push(path);
      continue;
    }
    const digest = Buffer.from(await sha256(change.now), "hex").toString("base64url");
    const now = `${field},${hash ? `sha256=${digest}` : hashField},${size ? change.now.length : sizeField}${rest}`;
    if (now !== row) renewed.push(path);
    rows[rows.length - 1] = now;
  }
  return { bytes: new Uint8Array(Buffer.from(rows.join(""), "latin1")), renewed, doubted };
}

/** An empty field says nothing. Some tools pad the digest, or write it in hexadecimal. */
async function describes(hash: string, size: string, file: Change["old"]): Promise<boolean> {
  if (size !== "" && Number(size) !== file.length) return false;
  if (hash === "") return true;
  const [algorithm, digest = ""] = hash.split("=");
  const actual = "subarray" in file ? await hashOf(algorithm, file) : file.hashes.get(algorithm);
  return actual === digest || actual === Buffer.from(digest, "base64").toString("hex");
}

/** With one character for each byte, so that the rows that stay keep theirs. */
function* rowsOf(record: ByteSource): Generator<RegExpMatchArray> {
  if (record.length > LARGEST_RECORD) throw new InputError(`Cannot read a RECORD of more than ${LARGEST_RECORD} bytes`);
  let count = 0;
  for (const row of Buffer.from(wholeOf(record)).toString("latin1").matchAll(ROW)) {
    if (++count > MOST_MEMBERS) throw new InputError(`Cannot read a RECORD of more than ${MOST_MEMBERS} rows`);
    yield row;
  }
}

function textOf(field: string): string {
  const unquoted = field.startsWith('"') ? field.slice(1, -1).replaceAll('""', '"') : field;
  return Buffer.from(unquoted, "latin1").toString();
}
