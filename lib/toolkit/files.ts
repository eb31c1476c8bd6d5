/**
 * Reads inputs and writes outputs as the commands do. Every failure is an `InputError` that names the file.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { accessFor, type Channels, type Content, writeOutput as write } from "../support/system/files.ts";
import { statIfAny } from "../support/system/read.ts";
import { checkOptions } from "./options.ts";

export type { Channels, Content } from "../support/system/files.ts";
export { requireWritable } from "../support/system/files.ts";
export { realPath } from "../support/system/paths.ts";
export { PIPE, readInput } from "../support/system/read.ts";
export { type Child, type ChildStatus, spawn, type SpawnOptions } from "../support/system/spawn.ts";
export { type Stream, writeAll } from "../support/system/streams.ts";

/** Follows symbolic links. False for a file that is out of reach. */
export function exists(path: string): boolean {
  return statIfAny(path) !== undefined;
}

export interface OutputOptions extends Channels {
  /** The files that it is made from. Nobody may read it who may not read them all. Without this, only its owner may. */
  readonly sources?: readonly string[];
  /** Whether a new file is to be executable. */
  readonly isProgram?: boolean;
}

/** Writes a file whole or not at all, also through a symbolic link; or writes to a device, a pipe or `-`. */
export function writeOutput(path: string, content: Content, options: OutputOptions = {}): void {
  checkOptions(options, ["sources", "isProgram", "onWarning", "stdout"]);
  const { sources, isProgram, onWarning, stdout } = options;
  write(path, content, { access: sources && accessFor(sources, path, onWarning), isProgram, onWarning, stdout });
}

export interface RecordOptions extends Pick<Channels, "onWarning"> {
  /** What the file held before it was replaced in place. Without this, no RECORD is written. */
  readonly old?: Uint8Array;
}

/**
 * If a file that was just written belongs to an installed Python package, gives the package's RECORD its hash and size,
 * provided that it had those of `old`. Warns of a row that stays false. Gives the paths of the RECORDs that changed.
 * `rewriteFiles` and its like do this themselves.
 */
export async function updateRecords(path: string, options: RecordOptions = {}): Promise<string[]> {
  checkOptions(options, ["old", "onWarning"]);
  const { old, onWarning } = options, { updateRecordsOf } = await import("../batch/records.ts");
  const updates = await updateRecordsOf([{ path, old: old ?? path }], { output: old ? "in-place" : "file", onWarning });
  for (const { path, failure } of updates) if (failure) throw new InputError(`${printable(path)}: ${failure.message}`);
  return updates.map(({ path }) => path);
}
