/**
 * Every value of the public API. A script is handed this module.
 *
 * @module
 */

export { InputError, InternalError } from "../support/errors.ts";
export { exec } from "./execution.ts";
export { liveness } from "./objects.ts";
export { open, openAll } from "./open.ts";
export { defineRecipe, eachSite, refuse } from "./passes.ts";
export { raiseToIR } from "./raising.ts";
export { rewrite, scan } from "./rewriting.ts";
export { verify } from "./verifying.ts";
