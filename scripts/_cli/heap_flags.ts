/**
 * How Deno is told to run the command. `bin/hotswap` has a copy.
 *
 * @module
 */

/** By default V8 lets garbage take as much room as a rewrite's own data. Lower values than these cost time. */
export const HEAP_FLAGS = "--v8-flags=--max-semi-space-size=16,--heap-growing-percent=30";
