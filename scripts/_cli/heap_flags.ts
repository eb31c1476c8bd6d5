/**
 * How Deno is told to run the command. `bin/hotswap` has a copy.
 *
 * @module
 */

/** By default V8 lets garbage take as much room as a rewrite's own data, which gains no time. */
export const HEAP_FLAGS = "--v8-flags=--max-semi-space-size=4,--heap-growing-percent=20";
