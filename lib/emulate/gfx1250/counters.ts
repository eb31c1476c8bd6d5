/**
 * The wait counters that gfx1250 adds to GFX12's.
 *
 * @module
 */

import type { CounterRule } from "../counters.ts";
import { COUNTERS, MOST_OUTSTANDING } from "../gfx12/counters.ts";

export const ASYNC_COUNTER = COUNTERS.length;
export const TENSOR_COUNTER = ASYNC_COUNTER + 1;

export const ALL_COUNTERS: readonly CounterRule[] = [
  ...COUNTERS,
  { wait: "s_wait_asynccnt", limit: MOST_OUTSTANDING },
  { wait: "s_wait_tensorcnt", limit: MOST_OUTSTANDING },
];
