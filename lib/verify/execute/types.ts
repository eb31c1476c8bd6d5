/**
 * The options and the result of verification by execution.
 *
 * @module
 */

import type { Stepping } from "../../emulate/wave.ts";
import { hex, printable } from "../../text.ts";
import type { VerifyOptions } from "../verify.ts";

export interface ExecutionOptions extends Pick<VerifyOptions, "declaredChanges"> {
  /** Default: 1. */
  readonly seed?: number;
  /** The random states from which each site and route is run. Default: 3. */
  readonly states?: number;
  /** The instructions that one run of a source kernel may take, over all its waves. Default: 100,000. */
  readonly stepBudget?: number;
  /** What the rewritten kernels run on; `a0` makes every erratum that they meet a failure. Default: `b0`. */
  readonly stepping?: Stepping;
}

/** Something that failed, or that could not be run. */
export interface ExecutionNote {
  /** `object` if the two files do not correspond well enough to find their sites. */
  readonly subject: "site" | "route" | "kernel" | "object";
  readonly kernel: string | undefined;
  /** In the new object. */
  readonly address: number | undefined;
  readonly oldAddress: number | undefined;
  readonly reason: string;
}

export interface Tally {
  readonly total: number;
  /** Those that were run and compared, whatever the outcome. A kernel counts if it ran to its end. */
  readonly executed: number;
}

export interface ExecutionVerdict {
  /** `incomplete`: nothing differed, but a site or a route could not be run. Unfinished kernels do not count here. */
  readonly status: "passed" | "incomplete" | "failed";
  /** At most 100. */
  readonly failures: readonly ExecutionNote[];
  /** Every site, route and kernel that is not counted as executed, and why. */
  readonly notRun: readonly ExecutionNote[];
  readonly sites: Tally;
  /** Jumps to and from trampolines, islands, and filler. */
  readonly routes: Tally;
  readonly kernels: Tally;
  /** Over all kernel runs, finished or not: the instructions of the source, and the words that it stored. */
  readonly kernelInstructions: number;
  readonly wordsCompared: number;
}

/** One line, safe for a terminal. */
export function describeNote({ subject, kernel, address, oldAddress, reason }: ExecutionNote): string {
  const home = kernel === undefined ? "" : subject === "kernel" ? ` ${kernel}` : ` in ${kernel}`;
  const place = address === undefined ? "" : ` at ${hex(address)}`;
  const source = oldAddress === undefined || oldAddress === address ? "" : ` (source ${hex(oldAddress)})`;
  return printable(`${subject}${home}${place}${source}: ${reason}`);
}

/** How one comparison came out. */
export type Outcome =
  | { readonly kind: "same" }
  | { readonly kind: "different" | "not-run"; readonly reason: string };
