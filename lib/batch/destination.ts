/**
 * Where a run's files go. Here are the simple cases: to one file, and nowhere.
 *
 * @module
 */

import type { ByteSource } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { accessFor, type Channels, writeOutput } from "../support/system/files.ts";
import { PIPE, readInput, statIfAny } from "../support/system/read.ts";
import { printable } from "../support/text.ts";
import type { Item, Listing } from "./walk.ts";

/** What the user should know about a file that was written, if anything. */
type Notice = string | undefined | void;

export interface Destination {
  /** Where a journal can be kept; undefined if there would be nothing to resume. */
  readonly journalFolder?: string;
  /** Whether the outputs replace the inputs. */
  readonly isInPlace?: true;
  /** Undefined if nothing is written. */
  pathFor(item: Item): string | undefined;
  /** Makes what must exist before the first file is written. */
  open?(): void | Promise<void>;
  /**
   * `stamp` is the input's from before it was read.
   *
   * @throws {InputChanged} If writing would undo what happened to the input since.
   */
  write(item: Item, bytes: ByteSource, stamp: string | undefined): Notice | Promise<Notice>;
  /** Passes on a file or link as it is. `bytes` are the file's, if they were read. */
  keep(item: Item, bytes?: ByteSource): Notice;
  close?(): void;
}

export class InputChanged extends InputError {
  constructor() {
    super("Another program keeps changing it, so it is not replaced");
  }
}

/** Differs once a file has been written to or replaced. */
export function stampOf(path: string): string | undefined {
  const info = path === PIPE ? undefined : statIfAny(path);
  return info && [info.dev, info.ino, info.size, info.mtime?.getTime()].join();
}

export const NOWHERE: Destination = { pathFor: () => undefined, write() {}, keep() {} };

export function toFile(path: string, { roots, items }: Listing, channels: Channels): Destination {
  if (roots.length > 0 || items.length > 1) {
    throw new InputError(
      `An output file takes a single file: for ${roots.length > 0 ? "a folder" : "several"}, give an output folder`,
    );
  }
  if (path !== PIPE && (path.endsWith("/") || statIfAny(path)?.isDirectory)) {
    throw new InputError(`${printable(path)} is a folder: give it as the output folder, or name a file`);
  }
  const write = (item: Item, bytes: ByteSource): void => {
    const isProgram = item.path !== PIPE && statIfAny(item.path)?.isFile && (item.mode! & 0o100) !== 0;
    writeOutput(path, bytes, { ...channels, access: accessFor([item.path], path, channels.onWarning), isProgram });
  };
  return { pathFor: () => path, write, keep: (item, bytes) => write(item, bytes ?? readInput(item.path)) };
}
