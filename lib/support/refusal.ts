/**
 * Refusals: why hotswap will not write an object. Codes are stable; `docs/refusals.md` explains each.
 *
 * @module
 */

export type RefusalCode =
  | "undecodable-word"
  | "bad-control-flow"
  | "unknown-bank-mode"
  | "wrong-bank"
  | "malformed-instruction"
  | "no-lowering"
  | "operand-overlap"
  | "operand-out-of-range"
  | "scc-live"
  | "no-scratch-sgpr"
  | "no-scratch-vgpr"
  | "unsupported-edit"
  | "lost-wait"
  | "function-pinned"
  | "no-route"
  | "growth-limit"
  | "pass-refused"
  | "erratum-left"
  | "already-applied"
  | "failed-verification";

/** A place in the input. */
export interface Location {
  /** Only in a list that joins those of a container's members. */
  readonly member?: string;
  /** The kernel or device function that holds the instruction. */
  readonly kernel: string;
  readonly address: number;
  /** In LLVM's syntax. */
  readonly instruction: string;
}

export interface Refusal extends Location {
  readonly code: RefusalCode;
  /** The pass whose site this is; undefined if the code could not be analysed at all. */
  readonly pass: string | undefined;
  readonly reason: string;
  /** What the user can try. */
  readonly advice: string;
}
