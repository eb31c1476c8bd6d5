/**
 * What the verifier can find wrong with a rewrite.
 *
 * @module
 */

import { demangle } from "../support/demangle.ts";
import { hex, printable } from "../support/text.ts";

/** What a violation says, apart from where it is. */
export type Fault =
  /** The address map does not fit the two files. */
  | { readonly kind: "bad-map" }
  | { readonly kind: "undecodable" }
  /** Code that no pass replaced is not what it was. */
  | { readonly kind: "changed-code" }
  /** A branch, a route or the next instruction is not the code that the source runs there. */
  | { readonly kind: "wrong-target" }
  /** A route holds something other than jumps, waits and filler, or never ends. */
  | { readonly kind: "bad-route" }
  /** A replacement drops or invents a read, a result, a wait or a memory access. */
  | { readonly kind: "bad-replacement" }
  | { readonly kind: "broken-clause" }
  /**
   * A wait or a gap is missing that the source did not miss. The violation's address is that of the second instruction.
   * The first has none if it is outside the object.
   */
  | { readonly kind: "hazard"; readonly rule: string; readonly firstAddress: number | undefined }
  /** New code ends without the padding that instruction fetch runs on into. */
  | { readonly kind: "missing-padding" }
  /** `path` leads from the added write to the instruction that can see it. */
  | { readonly kind: "clobber"; readonly register: string; readonly path: readonly number[] }
  /** `path` leads from the access that may be outstanding to the added one. */
  | { readonly kind: "busy-register"; readonly register: string; readonly path: readonly number[] }
  /** A VGPR is used after the wave gave them up, and a pass added the use or the release. */
  | { readonly kind: "released-vgprs" }
  | { readonly kind: "bank-mode" }
  /** Added vector code runs under GPR indexing or VSKIP, or the source's code runs without it. */
  | { readonly kind: "vector-mode" }
  /** An address made from the PC, or a prefetch, does not reach what it reached. */
  | { readonly kind: "stale-address" }
  | { readonly kind: "stale-symbol" }
  | { readonly kind: "stale-relocation" }
  | { readonly kind: "stale-debug-data" }
  | { readonly kind: "bad-descriptor" }
  | { readonly kind: "bad-metadata" }
  /** A kernel does not declare the registers or the private memory that added code uses. */
  | { readonly kind: "missing-resource" }
  | { readonly kind: "changed-data" }
  /** A pass's buffer is not new memory of its own, or an added address or access leads outside it. */
  | { readonly kind: "bad-buffer" }
  /** The source uses a register that a pass has reserved. */
  | { readonly kind: "bad-reservation" }
  /** `erratum` is the name of the pass that fixes it. */
  | { readonly kind: "erratum"; readonly erratum: string };

/** Reports a trigger at a position of the new code, unless it may remain. False if it may. */
export type ReportErratum = (erratum: string, at: number, message: string) => boolean;

export type Violation = Fault & {
  /** The kernel or device function; undefined outside code. */
  readonly kernel: string | undefined;
  /** In the new object. */
  readonly address: number | undefined;
  /** In the old object. */
  readonly oldAddress: number | undefined;
  readonly message: string;
};

const PATH_ENDS = 6;

/** One line, safe for a terminal. */
export function describeViolation(violation: Violation): string {
  const { kind, kernel, address, oldAddress, message } = violation;
  let line: string = kind;
  if (kernel !== undefined) line += ` in ${demangle(kernel)}`;
  if (address !== undefined) line += ` at ${hex(address)}`;
  if (oldAddress !== undefined && oldAddress !== address) line += ` (source ${hex(oldAddress)})`;
  line += `: ${message}`;
  if ("path" in violation) {
    const steps = violation.path.map(hex);
    if (steps.length > 2 * PATH_ENDS + 1) steps.splice(PATH_ENDS, steps.length - 2 * PATH_ENDS, "...");
    line += `; path ${steps.join(" -> ")}`;
  }
  return printable(line);
}
