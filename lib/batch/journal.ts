/**
 * Lets an interrupted run resume. A line is added just before each file is written, and counts later only if that file
 * has the hash that the line gives. A run that ends removes its journal.
 *
 * @module
 */

import type { Entry } from "../report/format.ts";
import { sha256 } from "../support/hash.ts";
import { onFile } from "../support/system/errors.ts";
import { isTemporaryName, PROCESS_TOKEN, removeIfAny } from "../support/system/files.ts";
import { readInput, statIfAny } from "../support/system/read.ts";
import { writeAll } from "../support/system/streams.ts";
import { tryLock } from "./lock.ts";
import { JOURNAL_PREFIX } from "./walk.ts";

const utf8 = new TextEncoder();

export interface FinishedFile {
  /** The real one, since the next run may spell its inputs otherwise. */
  readonly path: string;
  readonly sourceHash: string;
  readonly outputHash: string;
  readonly build: string;
  /** Of the plan for each of its objects. */
  readonly keys: string;
  /** How much its entries say. */
  readonly detail: string;
  readonly entries: readonly Entry[];
}

export class Journal {
  readonly #finished = new Map<string, FinishedFile>();
  /** Of the processes that were interrupted. */
  readonly #tokens: string[] = [];
  #file: Deno.FsFile | undefined;

  private constructor(readonly path: string) {}

  /** `run` tells this run from others that use the same folder. Undefined if the same run is going on elsewhere. */
  static async open(folder: string, run: unknown): Promise<Journal | undefined> {
    const journal = new Journal(`${folder}/${JOURNAL_PREFIX}${(await sha256(JSON.stringify(run))).slice(0, 16)}`);
    const existing = statIfAny(journal.path);
    if (existing?.isFile === false) return undefined;
    try {
      journal.#file = Deno.openSync(journal.path, { append: true, create: true, mode: 0o600 });
      if (!tryLock(journal.#file)) return void journal.close(true);
      if (existing !== undefined) journal.#load();
      journal.#append({ token: PROCESS_TOKEN });
    } catch {
      // The run can do without; if the folder is at fault, the first output will say so.
      journal.close(existing !== undefined);
    }
    return journal;
  }

  /** Whether an interrupted run has finished any file. */
  get isResumed(): boolean {
    return this.#finished.size > 0;
  }

  find(path: string): FinishedFile | undefined {
    return this.#finished.get(path);
  }

  add(file: FinishedFile): void {
    onFile("write", this.path, () => this.#append(file));
  }

  /** Removes the files that interrupted processes were writing in these folders. */
  sweep(folders: () => Iterable<string>): void {
    if (this.#tokens.length === 0) return;
    for (const folder of [...folders()].filter(statIfAny)) {
      for (const { name } of onFile("read", folder, () => [...Deno.readDirSync(folder)])) {
        if (isTemporaryName(name) && this.#tokens.some((token) => name.includes(token))) {
          removeIfAny(`${folder}/${name}`);
        }
      }
    }
  }

  close(isStillNeeded: boolean): void {
    this.#file?.close();
    this.#file = undefined;
    if (!isStillNeeded) removeIfAny(this.path);
  }

  /** The line break comes first, to end a line that a kill cut short. */
  #append(line: unknown): void {
    if (this.#file !== undefined) writeAll(this.#file, utf8.encode(`\n${JSON.stringify(line)}`));
  }

  #load(): void {
    const bytes = readInput(this.path);
    for (let start = 0, end; start < bytes.length; start = end + 1) {
      end = bytes.indexOf(10, start);
      if (end < 0) end = bytes.length;
      try {
        const line = JSON.parse(new TextDecoder().decode(bytes.subarray(start, end)));
        if (typeof line.token === "string") this.#tokens.push(line.token);
        else if (Array.isArray(line.entries)) this.#finished.set(line.path, line);
      } catch {
        // Its file was never written.
      }
    }
  }
}
