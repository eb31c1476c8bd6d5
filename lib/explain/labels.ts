/**
 * Names for addresses and objects, as an assembler takes them.
 *
 * @module
 */

import { printable } from "../support/text.ts";

/** By address, the names of the kernels and functions that start there. */
export type Symbols = ReadonlyMap<number, readonly string[]>;

const PLAIN_NAME = /^[A-Za-z_.$][\w.$]*$/;

export function quoted(text: string): string {
  return `"${printable(text.replace(/["\\]/g, "\\$&"))}"`;
}

export function symbolText(name: string): string {
  return PLAIN_NAME.test(name) ? name : quoted(name);
}

/** A directive and not a comment, so that it outlives an editor or a filter that drops those. */
export function identityLine(hash: string, member?: string): string {
  return `.ident ${quoted(`sha256:${hash}${member === undefined ? "" : ` ${member}`}`)}`;
}

/** A symbol, or a local label that spells the address. */
export function labelAt(symbols: Symbols, address: number): string {
  const name = symbols.get(address)?.[0];
  return name === undefined ? `.L${address.toString(16)}` : symbolText(name);
}
