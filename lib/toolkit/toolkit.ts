/**
 * The public API, which is all that these files export. A script is handed its values.
 *
 * @module
 */

export * from "./bisecting.ts";
export * from "./cache.ts";
export * from "./checking.ts";
export * from "./comgr.ts";
export * from "./comparing.ts";
export * from "./debugging.ts";
export * from "./entry.ts";
export * from "./errors.ts";
export * from "./execution.ts";
export * from "./extracting.ts";
export * from "./files.ts";
export * from "./finding.ts";
export * from "./inspecting.ts";
export * from "./launching.ts";
export * from "./names.ts";
export * from "./open.ts";
export * from "./passes.ts";
export * from "./patching.ts";
export * from "./plans.ts";
export * from "./profiling.ts";
export * from "./raising.ts";
export * from "./recipe_tools.ts";
export * from "./reports.ts";
export * from "./rewriting.ts";
export * from "./running.ts";
export * from "./searching.ts";
export * from "./text.ts";
export * from "./transpiling.ts";
export * from "./trees.ts";
export * from "./verifying.ts";
