/**
 * Opens files so that a named pipe with nobody at its other end is an error, where `open` would wait for ever.
 *
 * The runtime cannot ask for a non-blocking open. But opening a pipe for both reading and writing never blocks, and
 * while it is open so, neither does opening one end.
 *
 * @module
 */

import { InputError } from "../errors.ts";
import { printable } from "../text.ts";

/** How long the other end may take to appear. Once it has, it may be as slow as it likes. */
const PATIENCE_SECONDS = 3;
const POLL_MILLISECONDS = 10;

export type OpenFile = Pick<Deno.FsFile, "readSync" | "writeSync" | "close">;

/** These are open already, so they do not block. The runtime's sandbox allows no look at them. */
const INHERITED = /^\/(dev\/(std|fd\/)|proc\/self\/fd\/)/;

/** The file must exist. Its size is 0 if that is unknown. */
export function openExisting(path: string, action: "read" | "write"): { file: OpenFile; size: number } {
  const info = INHERITED.test(path) ? undefined : Deno.statSync(path);
  if (info?.isFifo) return { file: openPipe(path, action), size: 0 };
  return { file: Deno.openSync(path, action === "read" ? { read: true } : { write: true }), size: info?.size ?? 0 };
}

function openPipe(path: string, action: "read" | "write"): OpenFile {
  const bothEnds = Deno.openSync(path, { read: true, write: true });
  const end = Deno.openSync(path, { [action]: true });
  bothEnds.close();
  const deadline = Date.now() + 1000 * PATIENCE_SECONDS;
  let isConnected = false;
  const wait = (): void => {
    if (Date.now() > deadline) {
      const silence = `nothing ${action === "read" ? "wrote to" : "read from"} it in ${PATIENCE_SECONDS} s`;
      throw new InputError(`Cannot ${action} ${printable(path)}: it is a pipe, and ${silence}`);
    }
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, POLL_MILLISECONDS);
  };
  return {
    close: () => end.close(),
    readSync(buffer) {
      for (;; wait()) {
        const count = end.readSync(buffer);
        isConnected ||= count !== null;
        if (isConnected) return count;
      }
    },
    writeSync(bytes) {
      for (;; wait()) {
        try {
          const count = end.writeSync(bytes);
          isConnected = true;
          return count;
        } catch (error) {
          if (isConnected || !(error instanceof Deno.errors.BrokenPipe)) throw error;
        }
      }
    },
  };
}
