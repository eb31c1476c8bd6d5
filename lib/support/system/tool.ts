/**
 * Runs the system's file tools, for what the runtime cannot reach: ACLs, extended attributes, and names that are not
 * UTF-8.
 *
 * @module
 */

import { InputError } from "../errors.ts";
import { printable } from "../text.ts";
import { environment } from "./environment.ts";
import { onFile } from "./errors.ts";

/** Text, or the bytes of a name that is not UTF-8. */
export type Word = string | Uint8Array;

export interface ToolResult {
  readonly output: Uint8Array;
  /** Undefined if it succeeded, and had no warning. */
  readonly complaint: string | undefined;
}

/** The runtime passes only text to a program, so bytes travel as octal escapes, which this script undoes. */
const UNESCAPE = 'for word; do word=$(printf "${word}x"); set -- "$@" "${word%x}"; shift; done; exec "$@"';

/** @throws {InputError} If it cannot be started. */
export function tryTool(...words: Word[]): ToolResult {
  const [program, ...args] = words.every((word) => typeof word === "string")
    ? words
    : ["sh", "-c", UNESCAPE, "sh", ...words.map(escaped)];
  const env = { PATH: `/usr/bin:/bin:${environment("PATH") ?? "/bin"}`, LC_ALL: "C" };
  const command = new Deno.Command(program, { args, env, stdin: "inherit" });
  const { code, stdout, stderr } = onFile("run", program, () => command.outputSync());
  const [complaint] = new TextDecoder().decode(stderr).split("\n");
  return { output: stdout, complaint: complaint || (code === 0 ? undefined : `${program} failed`) };
}

/** Gives its output. `action` completes "Cannot ...", for the `InputError` that any complaint becomes. */
export function runTool(action: string, ...words: Word[]): Uint8Array {
  const { output, complaint } = tryTool(...words);
  if (complaint !== undefined) throw new InputError(printable(`Cannot ${action}: ${complaint}`));
  return output;
}

export function bytesOf(word: Word): Uint8Array {
  return typeof word === "string" ? new TextEncoder().encode(word) : word;
}

function escaped(word: Word): string {
  return Array.from(bytesOf(word), (byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");
}
