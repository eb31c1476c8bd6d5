/**
 * The wait counters that every family's list starts with.
 *
 * @module
 */

/** For vector loads from memory, for LDS, and for scalar results. */
export const Counter = { Load: 0, Lds: 1, Scalar: 2 } as const;
