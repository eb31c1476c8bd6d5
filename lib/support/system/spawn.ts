/**
 * Starts another program, without a shell.
 *
 * @module
 */

import { InputError } from "../errors.ts";
import { printable, systemReason } from "../text.ts";
import { isSystemError } from "./errors.ts";

/** @throws {InputError} If it cannot be started. */
export function spawn([program, ...args]: readonly string[], options: Deno.CommandOptions): Deno.ChildProcess {
  if (program === "") throw new InputError("Cannot run a program whose name is empty");
  try {
    return new Deno.Command(program, { ...options, args }).spawn();
  } catch (error) {
    if (!isSystemError(error)) throw error;
    const reason = error instanceof Deno.errors.NotFound ? "no such program" : systemReason(error);
    throw new InputError(
      `Cannot run ${printable(program)}: ${reason.replace(/^failed to spawn '.*': /, "").toLowerCase()}`,
    );
  }
}
