/**
 * File names that are not UTF-8. The runtime cannot name such a file, and Deno 1 does not even list it, so `find` lists
 * them and a symbolic link with a plain name stands in for each.
 *
 * @module
 */

import { isSameBytes } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { resolve } from "../support/system/paths.ts";
import { onFile } from "../support/system/errors.ts";
import { bytesOf, runTool, tryTool } from "../support/system/tool.ts";

export interface RawEntry {
  /** As `find` has it: `f`, `d`, `l`, or another letter for a special file. */
  readonly type: string;
  /** Its path inside the folder. */
  readonly name: Uint8Array;
}

const SLASH = 0x2f;
let aliasFolder: string | undefined;
let aliasCount = 0;

/** Whether a folder whose listing has this name may hold one that is not UTF-8. Deno 2 lists those garbled. */
export function suggestsRawNames(name: string): boolean {
  return Deno.version.deno.startsWith("1.") || name.includes("\ufffd");
}

/** Everything below `folder` whose path inside it is not UTF-8. */
export function findRawEntries(folder: string): RawEntry[] {
  // A folder that cannot be read is a complaint too, but the walk reports that.
  const { output, complaint } = tryTool("find", "-H", resolve(folder), "-path", "*[! -~]*", "-printf", "%y%P\\0");
  const entries: RawEntry[] = [];
  for (let start = 0, end; (end = output.indexOf(0, start)) >= 0; start = end + 1) {
    const name = output.subarray(start + 1, end);
    if (!isUtf8(name)) entries.push({ type: String.fromCharCode(output[start]), name });
  }
  if (complaint !== undefined && !complaint.endsWith("Permission denied")) {
    throw new InputError(printable(`Cannot list the names in ${folder}: ${complaint}`));
  }
  return entries;
}

function isUtf8(bytes: Uint8Array): boolean {
  return isSameBytes(bytesOf(new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes)), bytes);
}

/** For people and reports. In a part of the path that is not UTF-8, bytes beyond ASCII are `\xff`. */
export function shownName(name: Uint8Array): string {
  const slash = name.lastIndexOf(SLASH);
  if (isUtf8(name)) return new TextDecoder().decode(name);
  if (slash >= 0) return `${shownName(name.subarray(0, slash))}/${shownName(name.subarray(slash + 1))}`;
  return Array.from(name, (byte) => byte < 0x80 ? String.fromCharCode(byte) : `\\x${byte.toString(16)}`).join("");
}

/** Absolute. */
export function rawPath(folder: string, name: Uint8Array): Uint8Array {
  return new Uint8Array([...bytesOf(resolve(folder)), SLASH, ...name]);
}

export function rawFolderOf(path: Uint8Array): Uint8Array {
  return path.subarray(0, path.lastIndexOf(SLASH));
}

/** A plain path that leads to the absolute `path` until the process ends. */
export function aliasOf(path: Uint8Array): string {
  if (aliasFolder === undefined) {
    const folder = onFile("create", "a temporary folder", () => Deno.makeTempDirSync({ prefix: "hotswap-names-" }));
    addEventListener("unload", () => Deno.removeSync(folder, { recursive: true }));
    aliasFolder = folder;
  }
  const alias = `${aliasFolder}/${aliasCount++}`;
  runTool(`reach ${shownName(path)}`, "ln", "-s", path, alias);
  return alias;
}
