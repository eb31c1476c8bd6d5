/**
 * Names for addresses, as an assembler takes them.
 *
 * @module
 */

import { printable } from "../support/text.ts";

/** By address, the names of the kernels and functions that start there. */
export type Symbols = ReadonlyMap<number, readonly string[]>;

const PLAIN_NAME = /^[A-Za-z_.$][\w.$]*$/;

export function symbolText(name: string): string {
  return PLAIN_NAME.test(name) ? name : `"${printable(name.replace(/["\\]/g, "\\$&"))}"`;
}

/** A symbol, or a local label that spells the address. */
export function labelAt(symbols: Symbols, address: number): string {
  const name = symbols.get(address)?.[0];
  return name === undefined ? `.L${address.toString(16)}` : symbolText(name);
}
