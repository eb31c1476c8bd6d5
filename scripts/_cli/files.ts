/**
 * A command's outputs.
 *
 * @module
 */

import { InputError } from "../../lib/toolkit/errors.ts";
import {
  type Channels,
  type Content,
  exists,
  PIPE,
  readInput,
  realPath,
  updateRecords,
  writeOutput,
} from "../../lib/toolkit/files.ts";
import { printable } from "../../lib/toolkit/text.ts";
import { note, warn } from "./failure.ts";
import { write } from "./output.ts";

export const CHANNELS: Channels = { onWarning: warn, stdout: write };

/** For an option that names an output, so that the command knows when standard output is taken. */
export function outputName(path: string): string {
  return path === "/dev/stdout" || path === "/dev/fd/1" ? PIPE : path;
}

/** `sources` are the files that it is made from. */
export function save(path: string, content: Content, sources: readonly string[]): void {
  writeOutput(path, content, { ...CHANNELS, sources });
}

/** Saves a rewrite of `source`. */
export async function saveCode(path: string, bytes: Uint8Array, source: string): Promise<void> {
  const old = isSameFile(path, source) ? readInput(source) : undefined;
  writeOutput(path, bytes, { ...CHANNELS, sources: [source], isProgram: isProgram(source) });
  for (const record of await updateRecords(path, { old, onWarning: warn })) {
    note("It now has the new file's hash", record);
  }
}

/** Whether an input is executable, so that its rewrite must be too. */
function isProgram(path: string): boolean {
  const info = path === PIPE ? undefined : Deno.statSync(path);
  return info?.isFile === true && (info.mode! & 0o100) !== 0;
}

/** `--profile` is easily taken to ask for the profiled object, which a profile must then not replace. */
export function requireRoomForProfile(path: string): void {
  if (path === PIPE || !exists(path) || !Deno.statSync(path).isFile) return;
  if (/^\s*(\{|$)/.test(new TextDecoder().decode(readInput(path).subarray(0, 64)))) return;
  throw new InputError(`--profile names the file to write, and would replace ${printable(path)}, which is no profile`);
}

export function isSameFile(a: string, b: string): boolean {
  return a !== PIPE && b !== PIPE && exists(a) && exists(b) && realPath(a) === realPath(b);
}
