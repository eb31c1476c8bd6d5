/**
 * Starts another program, without a shell.
 *
 * @module
 */

import { InputError } from "../errors.ts";
import { printable, systemReason } from "../text.ts";
import { isSystemError } from "./errors.ts";

type Stream = "piped" | "inherit" | "null";

/** As `Deno.Command` takes them. They are spelt out, so that `tsc` needs none of Deno's types. */
export interface SpawnOptions {
  readonly cwd?: string;
  readonly env?: Record<string, string>;
  readonly stdin?: Stream;
  readonly stdout?: Stream;
  readonly stderr?: Stream;
  readonly detached?: boolean;
}

export interface ChildStatus {
  readonly success: boolean;
  readonly code: number;
  readonly signal: string | null;
}

export interface ChildOutput extends ChildStatus {
  readonly stdout: Uint8Array;
  readonly stderr: Uint8Array;
}

export interface Child {
  readonly pid: number;
  readonly status: Promise<ChildStatus>;
  readonly stdout: ReadableStream<Uint8Array<ArrayBuffer>>;
  readonly stderr: ReadableStream<Uint8Array<ArrayBuffer>>;
  kill(signal?: string | number): void;
  output(): Promise<ChildOutput>;
}

/** @throws {InputError} If it cannot be started. */
export function spawn([program, ...args]: readonly string[], options: SpawnOptions): Child {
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
