/**
 * Puts whatever was thrown into words.
 *
 * @module
 */

import { InputError } from "../errors.ts";
import { printable, systemReason } from "../text.ts";
import { environment } from "./environment.ts";
import { isSystemError } from "./errors.ts";

export interface Failure {
  /** `badInput` covers bad usage, and a file that cannot be read or written. */
  readonly severity: "badInput" | "bug";
  /** Fit for a terminal. Only bad input may take several lines, as a recipe with several mistakes does. */
  readonly message: string;
}

/** Takes what the user should know and that stops nothing. `subject` is the file that it is about. */
export type Warn = (message: string, subject?: string) => void;

/** A failure that another thread has put into words. */
export class DescribedFailure extends Error {
  constructor(readonly failure: Failure) {
    super(failure.message);
  }
}

/** Says whose fault an error is, and what it is, without a stack trace. */
export function describeError(error: unknown): Failure {
  if (error instanceof DescribedFailure) return error.failure;
  if (error instanceof InputError) {
    return { severity: "badInput", message: error.message.split("\n").map(printable).join("\n") };
  }
  if (isSystemError(error)) return { severity: "badInput", message: systemReason(error) };
  if (error instanceof RangeError && /allocation failed/i.test(error.message)) {
    return { severity: "badInput", message: "There is not enough memory" };
  }
  const text = printable(error instanceof Error ? error.message : String(error));
  const trace = error instanceof Error && environment("HOTSWAP_DEBUG") === "1" ? `\n${error.stack}` : "";
  return { severity: "bug", message: `Internal error, which is a bug in hotswap: ${text}${trace}` };
}
