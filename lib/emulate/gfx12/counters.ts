/**
 * GFX12's wait counters.
 *
 * @module
 */

import type { CounterRule } from "../counters.ts";

export const STORE_COUNTER = 3;

export const MOST_OUTSTANDING = 63;

export const COUNTERS: readonly CounterRule[] = [
  { wait: "s_wait_loadcnt", limit: MOST_OUTSTANDING, vectors: "any-order" },
  { wait: "s_wait_dscnt", limit: MOST_OUTSTANDING, vectors: "in-order" },
  { wait: "s_wait_kmcnt 0", limit: MOST_OUTSTANDING, scalars: true },
  { wait: "s_wait_storecnt", limit: MOST_OUTSTANDING },
];
