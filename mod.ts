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

export * from "./lib/toolkit/toolkit.ts";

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
} from "./lib/recipe/pass_types.ts";
export type { RecipeSpec, SelectorSpec } from "./lib/recipe/schema.ts";
export type { Refusal, RefusalCode } from "./lib/support/refusal.ts";
export type { Finding, SiteRecord, Warning } from "./lib/rewrite/result.ts";
export type { ScanResult } from "./lib/rewrite/scan.ts";
export type { ExecOptions, ExecResult } from "./lib/toolkit/execution.ts";
export type { Block, GpuFunction, GpuObject, Kernel, Liveness, ObjectSource } from "./lib/toolkit/objects.ts";
export type { KernelOutline, RaiseFailure, RaiseOptions, RaiseResult } from "./lib/toolkit/raising.ts";
export type { RewriteOptions, RewriteResult } from "./lib/toolkit/rewriting.ts";
export type { Verdict, VerifyOptions, Violation } from "./lib/toolkit/verifying.ts";
