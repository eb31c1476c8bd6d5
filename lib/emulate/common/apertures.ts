/**
 * The sources that give the base and the limit of the flat addresses of LDS and of scratch memory.
 *
 * @module
 */

import { LDS_APERTURE, SCRATCH_APERTURE } from "../memory.ts";
import { fixed } from "../operands.ts";
import type { ScalarReader } from "../wave.ts";

/** The source codes of the bases. Each limit has the next. */
const SHARED_BASE = 235;
const PRIVATE_BASE = 237;

function edgeOf(code: number, base: number, aperture: number): ScalarReader | undefined {
  return code === base || code === base + 1 ? fixed(code === base ? 0 : -1, aperture) : undefined;
}

export function ldsApertureSource(code: number): ScalarReader | undefined {
  return edgeOf(code, SHARED_BASE, LDS_APERTURE);
}

export function apertureSource(code: number): ScalarReader | undefined {
  return ldsApertureSource(code) ?? edgeOf(code, PRIVATE_BASE, SCRATCH_APERTURE);
}
