/**
 * comgr's contract, on this engine.
 *
 * @module
 */

import type { ComgrRequest, ComgrResult } from "../comgr/contract.ts";

export { COMGR_OPTIONS_SIZE, ComgrFlag } from "../comgr/contract.ts";
export type { ComgrRequest, ComgrResult };

/** As `amd_comgr_hotswap_rewrite_with_options`, but where that would hand back an unpatched object, this gives `ERROR`. */
export async function comgrRewrite(request: ComgrRequest): Promise<ComgrResult> {
  return await (await import("../comgr/comgr.ts")).comgrRewrite(request);
}
