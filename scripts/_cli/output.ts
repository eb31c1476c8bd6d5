/**
 * Results go to standard output, buffered; messages go to standard error at once. Nothing here escapes text, so pass
 * names from files through `printable`.
 *
 * @module
 */

import { describeError, InputError } from "../../lib/toolkit/errors.ts";
import { type Stream, writeAll } from "../../lib/toolkit/files.ts";
import { printableJson } from "../../lib/toolkit/text.ts";

const BUFFER_LENGTH = 1 << 16;
const encoder = new TextEncoder();

let streams: { readonly stdout: Stream; readonly stderr: Stream } = Deno;
let pending = "";
let isClosed = false;
let statusLine = "";

/** Sends all output elsewhere, so that a command can run inside a test. */
export function redirect(to: typeof streams): void {
  streams = to;
  isClosed = false;
}

/** One line of results. */
export function print(line: string = ""): void {
  write(`${line}\n`);
}

export function printJson(value: unknown): void {
  print(printableJson(JSON.stringify(value)));
}

/** Results, as they are. */
export function write(content: string | Uint8Array): void {
  if (typeof content === "string") {
    pending += content;
    if (pending.length >= BUFFER_LENGTH) flush();
  } else {
    flush();
    send(content);
  }
}

/** Call it before a long wait, or before another program writes to the same stream. */
export function flush(): void {
  if (pending === "") return;
  const bytes = encoder.encode(pending);
  pending = "";
  send(bytes);
}

/** Whether the reader has left, as `head` does. Results are dropped from then on, so a long listing may as well stop. */
export function isOutputClosed(): boolean {
  return isClosed;
}

/** One line on standard error, after the results so far. */
export function message(line: string): void {
  flush();
  sendMessage(statusLine === "" ? `${line}\n` : `\r\x1b[K${line}\n${statusLine}`);
}

/** Keeps a line below all others on a terminal. An empty one removes it. */
export function showStatusLine(line: string): void {
  flush();
  if (line !== statusLine) sendMessage(`\r\x1b[K${line}`);
  statusLine = line;
}

function send(bytes: Uint8Array): void {
  if (isClosed) return;
  if (statusLine !== "") sendMessage("\r\x1b[K");
  try {
    writeAll(streams.stdout, bytes);
  } catch (error) {
    isClosed = true;
    if (!(error instanceof Deno.errors.BrokenPipe)) {
      throw new InputError(`Cannot write to standard output: ${describeError(error).message}`);
    }
  }
  if (statusLine !== "") sendMessage(statusLine);
}

function sendMessage(text: string): void {
  try {
    writeAll(streams.stderr, encoder.encode(text));
  } catch {
    // There is nowhere left to say so.
  }
}
