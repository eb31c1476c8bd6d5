/**
 * The simplest globs, matched without exponential backtracking, and the ranges of the others.
 *
 * @module
 */

import { InputError } from "./errors.ts";
import { printable } from "./text.ts";

const LONGEST_RANGE = 10_000;

/** `*` and `?` as in a shell. */
export function fitsGlob(glob: string, name: string): boolean {
  let [at, from, star, resume] = [0, 0, -1, 0];
  while (from < name.length) {
    if (glob[at] === "*") [star, resume] = [++at, from];
    else if (glob[at] === "?" || glob[at] === name[from]) [at, from] = [at + 1, from + 1];
    else if (star < 0) return false;
    else [at, from] = [star, ++resume];
  }
  return /^\**$/.test(glob.slice(at));
}

/**
 * For picomatch, which would take `{16..32}` for `[16-32]`. Gives a regular expression for what a shell makes of
 * `{FROM..TO}` or `{FROM..TO..STEP}`.
 *
 * @throws {InputError} If that is no range, or a very long one.
 */
export function expandRange(...parts: unknown[]): string {
  const range = parts.filter((part) => typeof part === "string").join("..");
  if (/^(?:[a-z]\.\.[a-z]|[A-Z]\.\.[A-Z])$/.test(range)) return `[${range.split("..").sort().join("-")}]`;
  const [, from, to, step = "1"] = /^(\d{1,15})\.\.(\d{1,15})(?:\.\.([1-9]\d*))?$/.exec(range) ?? [];
  const distance = Number(to) - Number(from);
  const length = Math.floor(Math.abs(distance) / Number(step)) + 1;
  if (!(length <= LONGEST_RANGE)) {
    throw new InputError(
      `{${printable(range)}} must be a range of letters or of at most ${LONGEST_RANGE} numbers, such as {16..32}`,
    );
  }
  const width = [from, to].some((end) => /^0\d/.test(end)) ? Math.max(from.length, to.length) : 0;
  const numbers = Array.from({ length }, (_, n) => Number(from) + Math.sign(distance) * n * Number(step));
  return `(?:${numbers.map((number) => String(number).padStart(width, "0")).join("|")})`;
}
