/**
 * The options and the result of comparing a kernel with its port to another processor.
 *
 * @module
 */

import type { ExecutionOptions } from "../execute/types.ts";

export type PortOptions = Pick<ExecutionOptions, "seed" | "stepBudget" | "launch">;

export interface KernelComparison {
  readonly kernel: string;
  /** `same`: in one launch or more, both ended and stored the same results, and in none did they differ. */
  readonly status: "same" | "different" | "not-compared";
  /** Why it is not `same`; or, if it is, why some launch was not compared. */
  readonly reason?: string;
  /** Whether the launch was the user's. */
  readonly isGiven: boolean;
  /** The launches whose results were compared, and the words of global memory in those results. */
  readonly launches: number;
  readonly words: number;
  /** Of the words, those that agree only as two NaNs, or as two approximations. */
  readonly inexactWords: number;
}
