/**
 * Collects a run's entries and writes its report. They wait in a file without a name, so that they take no memory and
 * a kill leaves nothing behind.
 *
 * @module
 */

import { type Entry, type ReportHeader, reportText } from "../report/format.ts";
import { InputError } from "../support/errors.ts";
import { onFile } from "../support/system/errors.ts";
import { accessFor, type Channels, writeOutput } from "../support/system/files.ts";
import { folderOf } from "../support/system/paths.ts";
import { PIPE, statIfAny } from "../support/system/read.ts";
import { writeAll } from "../support/system/streams.ts";
import { printable } from "../support/text.ts";

export class ReportFile {
  readonly #spool: Deno.FsFile;
  readonly #lengths: number[] = [];

  /** Fails at once if the report could not be written, not after the work. */
  constructor(private readonly path: string, private readonly channels: Channels) {
    const existing = path === PIPE ? undefined : statIfAny(path);
    if (existing?.isDirectory) throw new InputError(`Cannot write ${printable(path)}: it is a folder`);
    const dir = path === PIPE || existing?.isFile === false ? undefined : folderOf(path);
    this.#spool = onFile("write", path, () => {
      const name = Deno.makeTempFileSync({ dir, prefix: ".", suffix: ".hotswap-tmp" });
      const file = Deno.openSync(name, { read: true, write: true });
      Deno.removeSync(name);
      return file;
    });
  }

  add(entry: Entry): void {
    const bytes = new TextEncoder().encode(JSON.stringify(entry));
    onFile("write", this.path, () => writeAll(this.#spool, bytes));
    this.#lengths.push(bytes.length);
  }

  /** `sources` are the files and folders that it tells of. */
  write(header: ReportHeader, sources: readonly string[]): void {
    const access = accessFor(sources, this.path, this.channels.onWarning);
    writeOutput(this.path, reportText(header, this.#entries()), { ...this.channels, access });
  }

  close(): void {
    this.#spool.close();
  }

  *#entries(): Generator<string> {
    this.#spool.seekSync(0, Deno.SeekMode.Start);
    for (const length of this.#lengths) {
      const bytes = new Uint8Array(length);
      for (let done = 0; done < length;) done += this.#spool.readSync(bytes.subarray(done)) ?? length;
      yield new TextDecoder().decode(bytes);
    }
  }
}
