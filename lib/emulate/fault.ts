/**
 * Why a wave stopped short.
 *
 * @module
 */

import { hex } from "../support/text.ts";

export type FaultKind =
  | "step-budget"
  | "deadlock"
  /** Execution left the code, or entered an instruction in the middle. */
  | "bad-jump"
  /** An undecodable word, padding, or an operand or descriptor that the ISA forbids. */
  | "illegal-instruction"
  /** A legal instruction whose effect the emulator does not know. */
  | "unmodelled"
  | "register-range"
  | "stray-access"
  /** A register was used or overwritten before the wait for its load. */
  | "outstanding-load"
  /** Two instructions are too close for any stepping. */
  | "hazard"
  | "trap"
  | "erratum";

export interface Fault {
  readonly kind: FaultKind;
  /** Set if the kind is `erratum`: the name of the pass that answers it. */
  readonly erratum?: string;
  readonly reason: string;
  /** The instruction's address in the object; for a `bad-jump`, that of the jump. */
  readonly address: number;
  /** The instruction's mnemonic, if it has one. */
  readonly instruction?: string;
  readonly workgroup: readonly number[];
  /** The wave's number in its workgroup. */
  readonly wave: number;
}

/** Thrown inside an instruction. The wave catches it, and adds where it happened. */
export class Stop extends Error {
  override readonly name: string = "Stop";

  constructor(readonly kind: FaultKind, reason: string, readonly erratum?: string) {
    super(reason);
  }
}

/** One line: `stray-access at 0x1640 (MNEMONIC) in wave 1 of workgroup 2,0,0: ...`. */
export function describeFault(fault: Fault): string {
  const what = fault.erratum ? `erratum ${fault.erratum}` : fault.kind;
  const where = hex(fault.address) + (fault.instruction ? ` (${fault.instruction})` : "");
  return `${what} at ${where} in wave ${fault.wave} of workgroup ${fault.workgroup.join()}: ${fault.reason}`;
}
