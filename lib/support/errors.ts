/**
 * The two ways in which the engine throws. A refusal is not one of them: it is a value.
 *
 * @module
 */

/** The input is not what it claims to be. The message is one line that names the cause. */
export class InputError extends Error {
  override readonly name: string = "InputError";
}

/** hotswap broke one of its own invariants, so its output cannot be trusted. */
export class InternalError extends Error {
  override readonly name: string = "InternalError";
}
