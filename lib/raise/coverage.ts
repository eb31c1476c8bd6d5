/**
 * Ranks what keeps kernels from being raised.
 *
 * @module
 */

import type { RaiseFailure, RaiseReason } from "./failure.ts";

export interface Blocker {
  readonly reason: RaiseReason;
  /** The instruction at fault, if there is one. */
  readonly mnemonic?: string;
  /** How many kernels it is the first to stop. */
  readonly kernels: number;
  readonly example: RaiseFailure;
}

/** Groups failures by reason and mnemonic, the most frequent first. */
export function rankBlockers(failures: readonly RaiseFailure[]): Blocker[] {
  return [...Map.groupBy(failures, ({ reason, mnemonic = "" }) => `${reason} ${mnemonic}`)]
    .sort(([key, group], [otherKey, other]) => other.length - group.length || (key < otherKey ? -1 : 1))
    .map(([, group]) => ({
      reason: group[0].reason,
      mnemonic: group[0].mnemonic,
      kernels: group.length,
      example: group[0],
    }));
}
