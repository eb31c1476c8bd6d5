/**
 * The starter recipe, and the assembly that the schema of recipes shows.
 *
 * @module
 */

import type { Examples } from "../target.ts";

const STARTER_RECIPE = `# Check it with "hotswap recipe check", and use it with "hotswap rewrite --recipe".
version: 1
extends: gfx1250-b0-to-a0 # every fix for A0; without it, a recipe starts with no passes

# placement: auto # or relocate, trampoline
# sgpr-policy: dead-pair # or watermark-only

define: # passes of your own
  settle:
    match: s_sleep $n
    unless-followed-by: s_nop 0
    after: s_nop 0

rules: # in order; a later rule overrides an earlier one
  - kernels: { name: "*" } # try "gemm_*", or { sgpr-count: ">=104" }
    passes: [settle] # adds; "skip" removes

tests: # for "hotswap recipe test"
  - name: a sleep settles
    before: s_sleep 2
    after: [s_sleep 2, s_nop 0]
`;

export const EXAMPLES: Examples = { recipe: STARTER_RECIPE, pattern: "s_sleep $n" };
