/**
 * How the program knows itself.
 *
 * @module
 */

export const VERSION = "0.1.0";

/** The name of a thread that rewrites objects for the main one. */
export const WORKER_NAME = "hotswap-worker";
