/**
 * What the toolkit throws.
 *
 * @module
 */

export { InputError, InternalError } from "../support/errors.ts";
export { describeError, type Failure, type Warn } from "../support/system/failure.ts";
