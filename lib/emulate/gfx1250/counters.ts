/**
 * The wait counters that gfx1250 adds to GFX12's.
 *
 * @module
 */

import type { CounterRule } from "../counters.ts";
import { COUNTERS, MOST_OUTSTANDING } from "../gfx12/counters.ts";

/** One counter in hardware. Its loads keep their order, and so do its stores, but they may pass each other. */
export const ASYNC_LOADS = COUNTERS.length;
export const ASYNC_STORES = ASYNC_LOADS + 1;
export const TENSOR_COUNTER = ASYNC_STORES + 1;

export const ALL_COUNTERS: readonly CounterRule[] = [
  ...COUNTERS,
  { wait: "s_wait_asynccnt", limit: MOST_OUTSTANDING },
  { wait: "s_wait_asynccnt", limit: MOST_OUTSTANDING },
  { wait: "s_wait_tensorcnt", limit: MOST_OUTSTANDING },
];
