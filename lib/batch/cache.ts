/**
 * Results that outlive the process. An entry is one file, named by its key: a line with a checksum, a line of JSON, and
 * the object. It appears by renaming, and is checked whenever it is read.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { sha256 } from "../support/hash.ts";
import { cacheFolder, environment } from "../support/system/environment.ts";
import { onFile } from "../support/system/errors.ts";
import { describeError, type Warn } from "../support/system/failure.ts";
import { isTemporaryName, makeFolder, removeIfAny, writeAtomically } from "../support/system/files.ts";
import { statIfAny } from "../support/system/read.ts";
import { printable } from "../support/text.ts";
import { lock } from "./lock.ts";
import type { ObjectResult } from "./object_job.ts";

const DEFAULT_LIMIT = 4 * 2 ** 30;
/** A temporary or lock file this old belongs to no living process. */
const DEBRIS_MILLISECONDS = 3600_000;
const ENTRY_NAME = /^[0-9a-f]{64}$/;
const LOCK_NAME = /^[0-9a-f]{64}\.lock$/;
const CHECKSUM_LENGTH = 64;
const NEWLINE = 10;

interface StoredFile {
  readonly path: string;
  readonly isEntry: boolean;
  readonly size: number;
  readonly lastUse: number;
}

interface CacheSettings {
  readonly folder?: string;
  readonly limit?: number;
  readonly onWarning?: Warn;
}

export class Cache {
  readonly folder: string;
  /** In bytes. */
  readonly limit: number;
  readonly #warn: Warn | undefined;
  #isUsable: boolean | undefined;
  #bytesSinceTrim = 0;

  /** Touches no file yet. */
  constructor({ folder = cacheFolder(), limit = limitFromEnvironment(), onWarning }: CacheSettings = {}) {
    this.#warn = onWarning;
    this.folder = folder;
    this.limit = limit;
  }

  /** The stored result, or else `make`'s, which it stores. A cache that fails costs a warning, never the result. */
  async obtain(key: string, sourceSize: number, make: () => Promise<ObjectResult>): Promise<ObjectResult> {
    this.#isUsable ??= this.#prepare();
    if (!this.#isUsable) return make();
    const path = `${this.folder}/${key}`;
    const early = await readEntry(path, key, this.#warn);
    if (early !== undefined) return early;
    const release = await lock(`${path}.lock`, sourceSize).catch((error) => this.#giveUp(error));
    try {
      const late = await readEntry(path, key, this.#warn);
      if (late !== undefined) return late;
      const result = await make();
      await this.#store(path, key, result).catch((error) => this.#giveUp(error));
      return result;
    } finally {
      release?.();
    }
  }

  /** Call it at the end of a run. */
  close(): void {
    if (this.#bytesSinceTrim > 0) this.#trim();
  }

  stats(): { entries: number; bytes: number } {
    const files = this.#files();
    return { entries: files.filter(({ isEntry }) => isEntry).length, bytes: totalSize(files) };
  }

  /** Removes only files with the names that the cache gives. */
  clear(): void {
    for (const { path } of this.#files()) {
      if (!removeIfAny(path) && statIfAny(path) !== undefined) onFile("remove", path, () => Deno.removeSync(path));
    }
  }

  #prepare(): boolean {
    try {
      makeFolder(this.folder, 0o700);
      const { uid, mode } = Deno.statSync(this.folder);
      if (uid !== Deno.uid()) throw new InputError(`${printable(this.folder)} belongs to another user`);
      if (mode !== null && mode & 0o022) throw new InputError(`Other users can write to ${printable(this.folder)}`);
      if (mode !== null && mode & 0o077) Deno.chmodSync(this.folder, 0o700);
      return true;
    } catch (error) {
      return this.#giveUp(error) ?? false;
    }
  }

  #giveUp(error: unknown): undefined {
    if (this.#isUsable !== false) this.#warn?.(`the cache is not used: ${describeError(error).message}`);
    this.#isUsable = false;
  }

  async #store(path: string, key: string, { record, bytes = new Uint8Array() }: ObjectResult): Promise<void> {
    const json = new TextEncoder().encode(JSON.stringify(record));
    const size = CHECKSUM_LENGTH + json.length + bytes.length + 2;
    if (size > this.limit || !this.#isUsable) return;
    writeAtomically(path, [await checksum(key, json, bytes), "\n", json, "\n", bytes], { mode: 0o600 });
    // Listing the folder after every entry would make a large run quadratic.
    if ((this.#bytesSinceTrim += size) > this.limit / 16) this.#trim();
  }

  /** Drops debris, then the entries that were used longest ago. */
  #trim(): void {
    this.#bytesSinceTrim = 0;
    const files = this.#files().sort((a, b) => a.lastUse - b.lastUse);
    let excess = totalSize(files) - this.limit;
    const debris = files.filter(({ isEntry, lastUse }) => !isEntry && Date.now() - lastUse > DEBRIS_MILLISECONDS);
    for (const { path, size, isEntry } of [...debris, ...files.filter(({ isEntry }) => isEntry)]) {
      if (isEntry && excess <= 0) break;
      removeIfAny(path);
      excess -= size;
    }
  }

  #files(): StoredFile[] {
    if (statIfAny(this.folder) === undefined) return [];
    return onFile("read", this.folder, () => [...Deno.readDirSync(this.folder)]).flatMap(({ name }) => {
      const isEntry = ENTRY_NAME.test(name);
      const path = `${this.folder}/${name}`;
      const info = isEntry || LOCK_NAME.test(name) || isTemporaryName(name) ? statIfAny(path) : undefined;
      return info === undefined ? [] : [{ path, isEntry, size: info.size, lastUse: info.mtime?.getTime() ?? 0 }];
    });
  }
}

/** Undefined if the entry is missing or damaged. */
async function readEntry(path: string, key: string, warn?: Warn): Promise<ObjectResult | undefined> {
  let stored: Uint8Array;
  try {
    stored = Deno.readFileSync(path);
  } catch {
    return undefined;
  }
  const end = stored.indexOf(NEWLINE, CHECKSUM_LENGTH + 1);
  const json = stored.subarray(CHECKSUM_LENGTH + 1, end);
  const bytes = stored.subarray(end + 1);
  const decoder = new TextDecoder();
  if (end < 0 || decoder.decode(stored.subarray(0, CHECKSUM_LENGTH + 1)) !== `${await checksum(key, json, bytes)}\n`) {
    if (removeIfAny(path)) warn?.(`the cache entry ${printable(path)} was damaged, and is made again`);
    return undefined;
  }
  try {
    Deno.utimeSync(path, new Date(), new Date());
  } catch {
    // Another process has dropped it meanwhile, or the folder is read-only.
  }
  return { record: JSON.parse(decoder.decode(json)), bytes: bytes.length > 0 ? bytes : undefined };
}

/** It covers the key, so that an entry under the wrong name counts as damaged. */
async function checksum(key: string, json: Uint8Array, bytes: Uint8Array): Promise<string> {
  return sha256([key, ...await Promise.all([sha256(json), sha256(bytes)])].join());
}

function totalSize(files: readonly StoredFile[]): number {
  return files.reduce((sum, { size }) => sum + size, 0);
}

function limitFromEnvironment(): number {
  const text = environment("HOTSWAP_CACHE_SIZE");
  if (text === undefined) return DEFAULT_LIMIT;
  const [, number, unit] = /^(\d+(?:\.\d+)?) ?(?:([KMGT])i?)?B?$/i.exec(text) ?? [];
  if (number !== undefined) return Math.floor(Number(number) * 1024 ** " KMGT".indexOf(unit?.toUpperCase() ?? " "));
  throw new InputError(`HOTSWAP_CACHE_SIZE is "${printable(text)}", but must be a size such as 500M or 4G`);
}
