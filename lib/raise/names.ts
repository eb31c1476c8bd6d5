/**
 * Names and bytes from a file, as text in IR.
 *
 * @module
 */

import { Unraisable } from "./failure.ts";

const ESCAPED = Array.from(
  { length: 256 },
  (_, byte) =>
    byte >= 0x20 && byte < 0x7f && byte !== 0x22 && byte !== 0x5c
      ? String.fromCharCode(byte)
      : `\\${byte.toString(16).toUpperCase().padStart(2, "0")}`,
);

export function quoteBytes(bytes: Uint8Array): string {
  return `"${Array.from(bytes, (byte) => ESCAPED[byte]).join("")}"`;
}

/** `@name`, quoted if it must be. Refuses a name that means something else to LLVM or its linker even in quotes. */
export function globalName(name: string): string {
  if (name === "") throw new Unraisable("bad-input", "the name is empty");
  if (
    name.includes("\0") || name.includes("@") || name[0] === "\x01" || name.startsWith("llvm.") || name.startsWith(".L")
  ) {
    throw new Unraisable("bad-input", `LLVM cannot give a symbol the name ${name}`);
  }
  return /^[A-Za-z_][\w.]*$/.test(name) ? `@${name}` : `@${quoteBytes(new TextEncoder().encode(name))}`;
}
