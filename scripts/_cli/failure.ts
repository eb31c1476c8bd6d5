/**
 * Turns whatever was thrown into one line and an exit status. Throw `InputError` for bad usage too.
 *
 * @module
 */

import { InputError } from "../../lib/support/errors.ts";
import { printable, systemReason } from "../../lib/support/text.ts";
import { message } from "./output.ts";
import { Exit, type ExitStatus, raiseStatus } from "./status.ts";
import { isSystemError } from "../../lib/support/system/errors.ts";

export interface Failure {
  readonly status: ExitStatus;
  /** Fit for a terminal. Only bad input may take several lines, as a recipe with several mistakes does. */
  readonly message: string;
}

/** A failure that another thread has put into words. */
export class DescribedFailure extends Error {
  constructor(readonly failure: Failure) {
    super(failure.message);
  }
}

export function describeFailure(error: unknown): Failure {
  if (error instanceof DescribedFailure) return error.failure;
  if (error instanceof InputError) {
    return { status: Exit.badInput, message: error.message.split("\n").map(printable).join("\n") };
  }
  if (isSystemError(error)) return { status: Exit.badInput, message: systemReason(error) };
  if (error instanceof RangeError && /allocation failed/i.test(error.message)) {
    return { status: Exit.badInput, message: "There is not enough memory" };
  }
  const text = printable(error instanceof Error ? error.message : String(error));
  const trace = error instanceof Error && environment("HOTSWAP_DEBUG") === "1" ? `\n${error.stack}` : "";
  return { status: Exit.bug, message: `Internal error, which is a bug in hotswap: ${text}${trace}` };
}

/** Prints the failure, and raises the exit status. `subject` is the file that it is about. */
export function reportFailure(error: unknown, subject?: string): Failure {
  const failure = describeFailure(error);
  raiseStatus(failure.status);
  complain(failure.message, subject);
  return failure;
}

/** `hotswap: SUBJECT: TEXT` on standard error. The subject is left out if the text names it. */
export function complain(text: string, subject?: string): void {
  const name = subject === undefined ? undefined : printable(subject);
  message(`hotswap: ${name === undefined || text.includes(` ${name}: `) ? "" : `${name}: `}${text}`);
}

/** An environment variable; undefined if it is empty, or the sandbox hides it. */
export function environment(name: string): string | undefined {
  try {
    return Deno.env.get(name) || undefined;
  } catch {
    return undefined;
  }
}
