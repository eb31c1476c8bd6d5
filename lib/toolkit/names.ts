/**
 * Kernels' names, for people and from them.
 *
 * @module
 */

export { demangle } from "../support/demangle.ts";
export { namesMatching } from "../support/kernel_names.ts";
