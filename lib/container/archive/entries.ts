/**
 * What the readers of all archive formats give, and the limits that they share.
 *
 * @module
 */

import { posix } from "node:path";
import type { ByteSource } from "../../support/bytes.ts";
import { InputError } from "../../support/errors.ts";
import { type Sink, Spool } from "../../support/system/spool.ts";
import { printable } from "../../support/text.ts";
import { MOST_MEMBERS } from "../members.ts";

/** Archives inside one another, the outermost included. A `.tar.gz` is two. */
export const DEEPEST = 8;

/** All of a file, at every depth together, may expand to `FREE_EXPANSION` and `EXPANSION_RATIO` times its size. */
const FREE_EXPANSION = 2 ** 30;
const EXPANSION_RATIO = 100;

/** As many as Linux follows. */
const MOST_LINKS = 40;

export interface Entry {
  /** As `normalName()` gives it, and so not safe as a path. Empty for the contents of a gzip file. */
  readonly name: string;
  /** `index` is the symbol index of a static library. `other` has no contents of its own, such as a folder or link. */
  readonly kind: "file" | "index" | "other";
  /** Of a link: the name that it leads to. */
  readonly target?: string;
  /** Why a file's contents cannot be read. It completes "It is ...". */
  readonly obstacle?: string;
  /** Its full name, mode, owner, times and all else that stays when its contents change, in some form. */
  readonly attributes: string;
  /** What the archive says of its contents outside `stored`, in some form. */
  readonly summary?: string;
  /** Where `stored` starts. */
  readonly offset: number;
  /** Its part of the archive: headers, data and padding. */
  readonly stored: ByteSource;
  /** `stored` without the padding that aligns its data, in a format where that depends on where it lies. */
  unpadded?(): ByteSource;
  /** @throws {InputError} If they are damaged, or beyond the limit. */
  contents(unpacker: Unpacker): ByteSource | Promise<ByteSource>;
}

export interface Directory<Each extends Entry = Entry> {
  readonly entries: readonly Each[];
  /** The parts that belong to no entry and say nothing about any. */
  readonly loose: readonly ByteSource[];
}

/** New contents, by the entry's number. */
export type Changes = ReadonlyMap<number, ByteSource>;

/** Holds what is unpacked from one file, and keeps it within the limits. */
export class Unpacker {
  readonly spool: Spool = new Spool();
  readonly #budget: number;
  #expanded = 0;
  #entries = 0;

  constructor(private readonly fileSize: number) {
    this.#budget = FREE_EXPANSION + EXPANSION_RATIO * fileSize;
  }

  countEntry(): void {
    if (++this.#entries > MOST_MEMBERS) throw new InputError(`The file has more than ${MOST_MEMBERS} members`);
  }

  /** All that `produce` writes. `declared` is the size that the archive gives, if it gives one. */
  expand(declared: number | undefined, produce: (write: Sink) => void | Promise<void>): Promise<ByteSource> {
    this.#requireRoom(declared ?? 0);
    return this.spool.collect((write) =>
      produce((piece) => {
        this.#requireRoom(piece.length);
        this.#expanded += piece.length;
        write(piece);
      })
    );
  }

  #requireRoom(size: number): void {
    if (this.#expanded + size <= this.#budget) return;
    throw new InputError(
      `Cannot unpack it: an archive of ${this.fileSize} bytes may expand to at most ${this.#budget}`,
    );
  }
}

/** Without `.` and doubled slashes. */
export function normalName(name: string): string {
  return posix.normalize(name);
}

/** Finds the number of the entry that a name stands for once all is unpacked: the last of that name, through links. */
export function entryFinder(entries: readonly Entry[]): (name: string) => number | undefined {
  const numbers = new Map(entries.map(({ name }, n) => [name, n]));
  return (name) => {
    let n = numbers.get(name);
    for (let left = MOST_LINKS; left > 0 && n !== undefined && entries[n].target !== undefined; left--) {
      n = numbers.get(entries[n].target!);
    }
    return n;
  };
}

/** Makes an `InputError` say which entry it is about. */
export function inEntry({ name }: Pick<Entry, "name">, error: unknown): unknown {
  return error instanceof InputError && name !== "" ? new InputError(`${printable(name)}: ${error.message}`) : error;
}

/** Runs a library's reader, whose errors all mean bad input. `what` completes "Cannot read". */
export async function reading<T>(what: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof InputError) throw error;
    const reason = printable(error instanceof Error ? error.message : String(error));
    throw new InputError(`Cannot read ${what}, which is damaged or cut short: ${reason}`);
  }
}
