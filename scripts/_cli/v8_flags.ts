/**
 * How Deno is told to run the command. `bin/hotswap` has a copy.
 *
 * @module
 */

/** By default V8 lets garbage take as much room as a rewrite's own data. Lower values than these cost time. */
const HEAP = "--max-semi-space-size=8,--heap-growing-percent=30";

/** Without it, a heap that small is collected whole several times a second. */
const ROOM_FOR_SMALL_HEAPS = "--initial-old-space-size=48";

/** Deno's code cache holds only the functions that are compiled as a module loads. */
const CACHE_ALL_FUNCTIONS = "--no-lazy";

/** With the default, the slowest compiler is never idle, and takes a core from the work, mostly for lukewarm code. */
const OPTIMISE_LATER = "--invocation-count-for-turbofan=30000";

/** For `deno run`. */
export const RUN_FLAGS = `--v8-flags=${HEAP},${ROOM_FOR_SMALL_HEAPS},${CACHE_ALL_FUNCTIONS},${OPTIMISE_LATER}`;

/** For the binary, whose runtime may have neither a code cache nor a quicker compiler to use meanwhile. */
export const BINARY_FLAGS = `--v8-flags=${HEAP}`;
