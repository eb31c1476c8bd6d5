/**
 * Room for data that may be too large for memory.
 *
 * @module
 */

import { type ByteSource, joined, wholeOf } from "../bytes.ts";
import { onFile } from "./errors.ts";
import { writeAll } from "./streams.ts";

const MOST_IN_MEMORY = 32 * 2 ** 20;

/** A spool's file is closed, and so gone, once nothing refers to the spool or to what it holds. */
const OPEN_FILES = new FinalizationRegistry<Deno.FsFile>((file) => file.close());

/** A piece must not change afterwards. */
export type Sink = (piece: Uint8Array) => void;

/** Holds its first megabytes in memory, and the rest in a temporary file that has no name, so no kill can leave it. */
export class Spool {
  #room = MOST_IN_MEMORY;
  #file: Deno.FsFile | undefined;
  #end = 0;

  /** `bytes` must not change afterwards. */
  add(bytes: Uint8Array): ByteSource {
    if (bytes.length > this.#room) return this.#tailFrom(this.#append(bytes));
    this.#room -= bytes.length;
    return bytes;
  }

  /** All that `produce` writes. Nothing else may be added meanwhile. */
  async collect(produce: (write: Sink) => void | Promise<void>): Promise<ByteSource> {
    const start = this.#end, held: Uint8Array[] = [];
    let size = 0;
    await produce((piece) => {
      size += piece.length;
      held.push(piece);
      if (size > this.#room) { for (const each of held.splice(0)) this.#append(each); }
    });
    return size > this.#room ? this.#tailFrom(start) : this.add(wholeOf(joined(held)));
  }

  /** Gives a function that drops all that is added from now on. */
  mark(): () => void {
    const [room, end] = [this.#room, this.#end];
    return () => [this.#room, this.#end] = [room, end];
  }

  /** Gives the offset. */
  #append(bytes: Uint8Array): number {
    const start = this.#end;
    this.#at(start, (file) => writeAll(file, bytes));
    this.#end += bytes.length;
    return start;
  }

  #tailFrom(offset: number): ByteSource {
    const length = this.#end - offset;
    const subarray = (start: number, end: number): Uint8Array => {
      const bytes = new Uint8Array(Math.max(Math.min(end, length) - start, 0));
      for (let done = 0; done < bytes.length;) {
        done += this.#at(offset + start + done, (file) => file.readSync(bytes.subarray(done, done + 2 ** 30))!);
      }
      return bytes;
    };
    return { length, subarray };
  }

  #at<T>(offset: number, use: (file: Deno.FsFile) => T): T {
    return onFile("keep unpacked data in", "the temporary folder, which TMPDIR names", () => {
      if (this.#file === undefined) {
        const path = Deno.makeTempFileSync({ prefix: "hotswap-" });
        this.#file = Deno.openSync(path, { read: true, write: true });
        Deno.removeSync(path);
        OPEN_FILES.register(this, this.#file);
      }
      this.#file.seekSync(offset, Deno.SeekMode.Start);
      return use(this.#file);
    });
  }
}
