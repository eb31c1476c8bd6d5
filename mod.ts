/**
 * hotswap rewrites compiled AMD GPU code without its source. Programs import this module. A script for `hotswap run` is
 * handed the same functions, as a `Toolkit`.
 *
 * ```ts
 * import { open, rewrite, verify } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const object = await open("fixtures/kernels/lds.O2.co");
 * const { bytes, refusals } = await rewrite(object);
 * assert.deepEqual(refusals, []);
 * assert.ok((await verify(object, bytes!)).isSound);
 * ```
 *
 * @module
 */

import * as toolkit from "./lib/toolkit/toolkit.ts";

export * from "./lib/toolkit/toolkit.ts";

// If this module is bundled into another program, a worker that started there would run that program.
const url = /\/mod\.[tj]s$/.test(import.meta.url) && import.meta.url !== Deno.mainModule ? import.meta.url : undefined;
toolkit.registerHost({ url, toolkit: () => Promise.resolve(toolkit) });

/** What `hotswap run` gives a script: every function of this module. */
export type Toolkit = typeof import("./lib/toolkit/toolkit.ts");

export type {
  Code,
  Edit,
  Instruction,
  Loan,
  Objection,
  Opcode,
  Outcome,
  Pass,
  PassContext,
  Remark,
} from "./lib/toolkit/passes.ts";
export type { RecipeSpec, SelectorSpec } from "./lib/recipe/schema.ts";
