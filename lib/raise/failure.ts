/**
 * Why a kernel cannot be raised. Reasons are stable; `docs/refusals.md` explains each.
 *
 * @module
 */

import { demangle } from "../support/demangle.ts";
import { hex, printable } from "../support/text.ts";

export type RaiseReason =
  | "bad-input"
  | "unsupported-opcode"
  | "unsupported-instruction-form"
  | "unsupported-on-target"
  | "unsupported-floating-point-mode"
  | "unsupported-entry-sgpr-source"
  | "unsupported-source-cluster-dims"
  | "unsupported-launch"
  | "unsupported-barrier"
  | "unsupported-data-reference"
  | "user-sgpr-layout-mismatch"
  | "undecodable-instruction"
  | "kernel-boundary-violation"
  | "unterminated-kernel-extent"
  | "unknown-bank-mode"
  | "indirect-control-flow"
  | "cross-wave-spin"
  | "lowering-failed"
  | "output-mismatch"
  | "output-hazard"
  | "different-results"
  | "launch-not-compared"
  | "unopened-code";

export interface RaiseFailure {
  readonly reason: RaiseReason;
  readonly detail: string;
  readonly kernel?: string;
  /** Of the instruction, as `disasm` shows it. */
  readonly address?: number;
  /** Of the instruction, in bytes from the kernel's entry. It is negative in a function that lies before the kernel. */
  readonly offset?: number;
  readonly mnemonic?: string;
  /** The whole instruction, in LLVM's syntax. */
  readonly instruction?: string;
  /** Its encoding: `SOP1`, `VOP3`... */
  readonly format?: string;
  readonly source?: string;
  readonly target?: string;
}

const REBUILD = "Build the kernel from its source for the target, or leave it out with --kernel.";
const OURS = "This is a fault in hotswap or LLVM: report it, and leave the kernel out with --kernel.";
const MALFORMED = "Check that the object is whole; hotswap disasm shows the code.";

/** Where there is more to say than `REBUILD`. */
const ADVICE: Partial<Record<RaiseReason, string>> = {
  "bad-input": "Check the input and the options; hotswap inspect lists an object's kernels.",
  "unsupported-on-target": "Choose a target that has this, or leave the kernel out with --kernel.",
  "user-sgpr-layout-mismatch": MALFORMED,
  "undecodable-instruction": MALFORMED,
  "kernel-boundary-violation": MALFORMED,
  "unterminated-kernel-extent": MALFORMED,
  "lowering-failed": "Try a newer LLVM with --llvm; hotswap raise gives the IR that it failed on.",
  "output-hazard": OURS,
  "different-results": `${OURS} If the kernel is not meant for invented arguments, give its launch.`,
  "launch-not-compared": "Give a launch on which it ends and stores fixed results, or a larger --step-budget.",
  "unopened-code": "Transpile that code before it is packed, or take one object out with --member.",
};

/** What the user can try. */
export function adviceFor({ reason }: RaiseFailure): string {
  return ADVICE[reason] ?? REBUILD;
}

/** `gemm at 0x1c00: s_clause 0x1`, as much of it as is known. Empty for a failure of the whole object. */
export function describePlace({ kernel, address, instruction }: RaiseFailure): string {
  const place = [kernel && demangle(kernel), address !== undefined && `at ${hex(address)}`].filter(Boolean).join(" ");
  return printable([place, instruction].filter(Boolean).join(": "));
}

/** One line: `gemm at 0x1c00: s_clause 0x1: reason: detail`. */
export function describeFailure(failure: RaiseFailure): string {
  return [describePlace(failure), failure.reason, printable(failure.detail)].filter(Boolean).join(": ");
}

/** Stands for the instruction in a value or a refusal that no instruction caused. */
export const NO_SITE = -1;

/** Unwinds the raising of one kernel. `raiseToIR` turns it into a `RaiseFailure`, so it never reaches a caller. */
export class Unraisable extends Error {
  /** @param site The instruction's index in the program. */
  constructor(readonly reason: RaiseReason, detail: string, readonly site: number = NO_SITE) {
    super(detail);
  }
}
