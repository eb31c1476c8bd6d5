/**
 * GFX12's wait counters.
 *
 * @module
 */

import type { CounterRule } from "../counters.ts";

export const Counter = { Load: 0, Lds: 1, Store: 2, Scalar: 3 } as const;

export const MOST_OUTSTANDING = 63;

export const COUNTERS: readonly CounterRule[] = [
  { wait: "s_wait_loadcnt", limit: MOST_OUTSTANDING, vectors: "any-order" },
  { wait: "s_wait_dscnt", limit: MOST_OUTSTANDING, vectors: "in-order" },
  { wait: "s_wait_storecnt", limit: MOST_OUTSTANDING },
  { wait: "s_wait_kmcnt", limit: MOST_OUTSTANDING, scalars: true },
];
