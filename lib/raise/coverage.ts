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
  /** The failures' detail. A number in which they differ is given as a range. */
  readonly detail: string;
  /** How many kernels it is the first to stop. */
  readonly kernels: number;
  readonly example: RaiseFailure;
}

const NUMBER = /\b(0x[\da-f]+|\d+)\b/;

/** The words of a detail are at even indices, and its numbers at odd ones. */
function partsOf({ detail }: RaiseFailure): string[] {
  return detail.split(NUMBER);
}

function causeOf(failure: RaiseFailure): string {
  return [failure.reason, failure.mnemonic, ...partsOf(failure).filter((_, n) => n % 2 === 0)].join(" ");
}

function sharedDetail(group: readonly RaiseFailure[]): string {
  const all = group.map(partsOf);
  return all[0].map((part, n) => {
    const values = [...new Set(all.map((parts) => parts[n]))].sort((a, b) => Number(a) - Number(b));
    return values.length === 1 ? part : `${values[0]} to ${values.at(-1)}`;
  }).join("");
}

/** Groups failures that differ only in their place and their numbers, the most frequent first. */
export function rankBlockers(failures: readonly RaiseFailure[]): Blocker[] {
  return [...Map.groupBy(failures, causeOf)]
    .sort(([key, group], [otherKey, other]) => other.length - group.length || (key < otherKey ? -1 : 1))
    .map(([, group]) => ({
      reason: group[0].reason,
      mnemonic: group[0].mnemonic,
      detail: sharedDetail(group),
      kernels: group.length,
      example: group[0],
    }));
}
