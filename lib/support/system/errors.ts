/**
 * Errors from the operating system, in words.
 *
 * @module
 */

import { InputError } from "../errors.ts";
import { printable, systemReason } from "../text.ts";

/** Whether the system or the runtime's sandbox turned a call down, which is no bug of ours. */
export function isSystemError(error: unknown): error is Error {
  return error instanceof Error &&
    (/\(os error \d+\)/.test(error.message) || Object.hasOwn(Deno.errors, error.name));
}

/** Runs a call on a file. If the system turns it down, throws `InputError`: `Cannot ACTION PATH: reason`. */
export function onFile<T>(action: string, path: string, call: () => T): T {
  try {
    return call();
  } catch (error) {
    if (!isSystemError(error)) throw error;
    throw new InputError(`Cannot ${action} ${printable(path)}: ${systemReason(error)}`);
  }
}
