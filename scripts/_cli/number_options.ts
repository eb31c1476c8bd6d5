/**
 * Parsers for options that take numbers: decimal, or hexadecimal after `0x`.
 *
 * @module
 */

import { InvalidArgumentError } from "@commander-js/extra-typings";

const UNSIGNED = /^(0x[0-9a-f]+|\d+)$/i;

/** Undefined unless the whole text is an integer. */
export function integerIn(text: string): bigint | undefined {
  const digits = text.replace(/^-/, "");
  return UNSIGNED.test(digits) ? (digits === text ? 1n : -1n) * BigInt(digits) : undefined;
}

export function parseAddress(text: string): bigint {
  const value = integerIn(text);
  if (value === undefined || value < 0n || value >= 2n ** 64n) {
    throw new InvalidArgumentError("It must be a 64-bit address, such as 0x7f3a00001a40.");
  }
  return value;
}

export function parseCount(text: string, least: number = 0): number {
  const value = Number(integerIn(text));
  if (!Number.isSafeInteger(value) || value < least) {
    throw new InvalidArgumentError(`It must be a whole number, at least ${least}.`);
  }
  return value;
}

export function parsePositive(text: string): number {
  return parseCount(text, 1);
}

export function parseSeconds(text: string): number {
  // A timer holds 31 bits of milliseconds.
  if (!(Number(text) > 0 && Number(text) <= 2e6)) {
    throw new InvalidArgumentError("It must be from 0 to 2000000 seconds.");
  }
  return Number(text);
}

/** `X`, `X,Y` or `X,Y,Z`. */
export function parseDimensions(text: string): number[] {
  const sizes = text.split(",").map((part) => Number(integerIn(part.trim())));
  if (sizes.length > 3 || !sizes.every((size) => Number.isSafeInteger(size) && size > 0)) {
    throw new InvalidArgumentError("It must be X, X,Y or X,Y,Z, each a positive whole number.");
  }
  return sizes;
}
