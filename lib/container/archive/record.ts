/**
 * RECORD, in which a wheel or an installed Python package lists its files. It is CSV, with a path, a hash and a size in
 * each row. The paths start from the folder that holds the `.dist-info` folder.
 *
 * @module
 */

import { Buffer } from "node:buffer";
import { type ByteSource, wholeOf } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import { sha256 } from "../../support/hash.ts";

const LARGEST_RECORD = 256 * 2 ** 20;

const FIELD = String.raw`((?:"[^"]*")+|[^,\r\n]*)`;
const ROW = new RegExp(String.raw`${FIELD}(?:,${FIELD})?(?:,${FIELD})?([^\r\n]*[\r\n]*)`, "g");

export function isRecordPath(path: string): boolean {
  return path.endsWith(".dist-info/RECORD");
}

/** The order in which to update them, since a package lists the RECORD of each package that it carries inside. */
export function deepestFirst(a: string, b: string): number {
  return b.split("/").length - a.split("/").length;
}

/** Each row of a file for which there are new contents gets their hash and size, if it had one. All else stays. */
export async function updatedRecord(
  record: ByteSource,
  contentsOf: (path: string) => ByteSource | undefined,
): Promise<Uint8Array> {
  const rows: string[] = [];
  for (const [row, path, hash = "", size = "", rest] of rowsOf(record)) {
    const [hasHash, hasSize] = [hash, size].map((field) => field !== "" && field !== '""');
    const contents = (hasHash || hasSize) && path !== "" ? contentsOf(pathOf(path)) : undefined;
    if (contents === undefined) rows.push(row);
    else {
      const digest = Buffer.from(await sha256(contents), "hex").toString("base64url");
      rows.push(`${path},${hasHash ? `sha256=${digest}` : hash},${hasSize ? contents.length : size}${rest}`);
    }
  }
  return new Uint8Array(Buffer.from(rows.join(""), "latin1"));
}

/** With one character for each byte, so that the rows that stay keep theirs. */
function rowsOf(record: ByteSource): RegExpMatchArray[] {
  if (record.length > LARGEST_RECORD) throw new InputError(`Cannot read a RECORD of more than ${LARGEST_RECORD} bytes`);
  return [...Buffer.from(wholeOf(record)).toString("latin1").matchAll(ROW)];
}

function pathOf(field: string): string {
  const unquoted = field.startsWith('"') ? field.slice(1, -1).replaceAll('""', '"') : field;
  return Buffer.from(unquoted, "latin1").toString();
}
