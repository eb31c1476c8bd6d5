/**
 * The options and the result of verification by execution.
 *
 * @module
 */

import type { RunOptions } from "../../emulate/run.ts";
import type { Stepping } from "../../emulate/wave.ts";
import { demangle } from "../../support/demangle.ts";
import { counted, hex, printable } from "../../support/text.ts";
import type { VerifyOptions } from "../verify.ts";

export const INVENTED_STEP_BUDGET = 100_000;

/** A launch with real arguments. `kernel` may be left out if the object has only one. Buffers are never written. */
export type GivenLaunch = Pick<
  RunOptions,
  "kernel" | "groups" | "groupSize" | "clusterSize" | "args" | "dynamicLds" | "stackBytes"
>;

export interface ExecutionOptions extends Pick<VerifyOptions, "declaredChanges"> {
  /** Default: 1. */
  readonly seed?: number;
  /** The random states from which each site and route is run. Default: 3. */
  readonly states?: number;
  /**
   * The instructions that one launch of a source kernel may take, over all its waves. Default: 100,000, and for
   * `launch` 100 million.
   */
  readonly stepBudget?: number;
  /** For one kernel, in place of invented launches. */
  readonly launch?: GivenLaunch;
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

export interface NotRun extends ExecutionNote {
  /** Whether it makes the verdict incomplete. */
  readonly isRequired: boolean;
}

export interface Tally {
  readonly total: number;
  /** Those that were run and compared, whatever the outcome. A kernel counts if it ended and stored results. */
  readonly executed: number;
}

export interface ExecutionVerdict {
  /**
   * `incomplete`: nothing differed, but a site, a route or the given launch could not be compared, or a rewritten
   * kernel could not be run as far as its source. A kernel that invented launches get no results from does not count.
   */
  readonly status: "passed" | "incomplete" | "failed";
  /** At most 100. */
  readonly failures: readonly ExecutionNote[];
  /** Every site, route and kernel that is not counted as executed, and why. */
  readonly notRun: readonly NotRun[];
  /** How to get the kernels of `notRun` compared; undefined if it has none. */
  readonly advice: string | undefined;
  readonly sites: Tally;
  /** Jumps to and from trampolines, islands, and filler. */
  readonly routes: Tally;
  readonly kernels: Tally;
  /** Over all kernel runs, finished or not: the instructions of the source, and the words that it stored. */
  readonly kernelInstructions: number;
  readonly wordsCompared: number;
  readonly ldsWordsCompared: number;
}

/** One line, safe for a terminal. */
export function describeNote({ subject, kernel, address, oldAddress, reason }: ExecutionNote): string {
  const home = kernel === undefined ? "" : subject === "kernel" ? ` ${demangle(kernel)}` : ` in ${demangle(kernel)}`;
  const place = address === undefined ? "" : ` at ${hex(address)}`;
  const source = oldAddress === undefined || oldAddress === address ? "" : ` (source ${hex(oldAddress)})`;
  return printable(`${subject}${home}${place}${source}: ${reason}`);
}

/** Undefined if the results of every kernel were compared. */
export function describeUncompared({ kernels: { total, executed } }: ExecutionVerdict): string | undefined {
  return executed < total
    ? `the results of ${total - executed} of ${counted(total, "kernel")} were not compared`
    : undefined;
}

/** How one comparison came out. `not-run` makes the verdict incomplete, and `not-compared` is only reported. */
export type Outcome =
  | { readonly kind: "same" }
  | { readonly kind: "different" | "not-run" | "not-compared"; readonly reason: string };
