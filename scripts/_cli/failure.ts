/**
 * Turns whatever was thrown into one line and an exit status. Throw `InputError` for bad usage too.
 *
 * @module
 */

import { describeError, type Failure } from "../../lib/toolkit/errors.ts";
import { printable } from "../../lib/toolkit/text.ts";
import { message } from "./output.ts";
import { Exit, raiseStatus } from "./status.ts";

/** Prints the failure, and raises the exit status. `subject` is the file that it is about. */
export function reportFailure(error: unknown, subject?: string): Failure {
  const failure = describeError(error);
  raiseStatus(Exit[failure.severity]);
  complain(failure.message, subject);
  return failure;
}

/** `hotswap: SUBJECT: TEXT` on standard error. The subject is left out if the text names it. */
export function complain(text: string, subject?: string): void {
  const name = subject === undefined ? undefined : printable(subject);
  message(`hotswap: ${name === undefined || text.includes(` ${name}: `) ? "" : `${name}: `}${text}`);
}

export function warn(text: string, subject?: string): void {
  complain(`warning: ${printable(text)}`, subject);
}

export function note(text: string, subject?: string): void {
  complain(`note: ${printable(text)}`, subject);
}
