/**
 * Why a kernel cannot be raised. Reasons are stable; `docs/transpiler.md` explains each.
 *
 * @module
 */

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
  | "output-mismatch";

export interface RaiseFailure {
  readonly reason: RaiseReason;
  readonly detail: string;
  readonly kernel?: string;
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

/** One line: `reason: mnemonic [format] @offset=0x1c in kernel 'k' (gfx1250 -> gfx942) :: detail`. */
export function describeFailure(failure: RaiseFailure): string {
  const { reason, mnemonic, format, offset, kernel, source, target, detail } = failure;
  return printable(
    [
      `${reason}:`,
      mnemonic,
      format && `[${format}]`,
      offset !== undefined && `@offset=${hex(offset)}`,
      kernel !== undefined && `in kernel '${kernel}'`,
      source && target && `(${source} -> ${target})`,
      `:: ${detail}`,
    ].filter(Boolean).join(" "),
  );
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
