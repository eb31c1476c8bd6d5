/**
 * What the errata's refusals advise.
 *
 * @module
 */

/** For a site that only its author can change. */
export const REBUILD = "Rebuild the kernel for A0, or change this instruction in its source.";
