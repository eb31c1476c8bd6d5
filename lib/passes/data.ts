/**
 * What a pass needs to keep data while a kernel runs: buffers in the object, numbered sites, reserved registers, and a
 * way to run its own code anywhere without disturbing the wave.
 *
 * @module
 */

import type { Code } from "../isa/types.ts";
import type { Instruction } from "./instruction.ts";

export interface BufferShape {
  /** The bytes at its start, which belong to no site. Like the next, a multiple of 4, and 0 by default. */
  readonly bytes?: number;
  /** The bytes that it gains for each site that it numbers. */
  readonly bytesPerSite?: number;
}

/** Memory in the object, which is zero when the object is loaded and keeps its contents from launch to launch. */
export interface PassBuffer {
  readonly name: string;
  /** 0 for the first instruction that it is asked about, then 1, and so on. The object records which is which. */
  numberOf(site: Instruction): number;
  /** Where the site's own bytes start. It numbers the site too. */
  offsetOf(site: Instruction): number;
}

export interface RegisterRange {
  /** A scalar register number, or a VGPR out of 1024. */
  readonly first: number;
  readonly count: number;
  /** As an instruction names them, so without a bank: `s4`, `v[8:15]`. */
  readonly name: string;
}

/** Registers that only their pass uses, from the launch of a wave to its end. They hold anything at first. */
export interface Reserved extends RegisterRange {
  readonly kind: "reserved";
}

/** What the code of a probe may use. It may also change SCC. */
export interface Scratch {
  /** One range for each that the probe asked for. */
  readonly sgprs: readonly RegisterRange[];
  readonly vgprs: RegisterRange | undefined;
  /** The SGPRs that hold the wave's own EXEC, if the probe asked for other `lanes`. */
  readonly savedExec: RegisterRange | undefined;
  /** The banks in which the code runs, for `VectorCode`. */
  readonly bankMode: number;
  /** Code that puts an address within a buffer into a pair of SGPRs: by default, the first of `sgprs`. */
  addressOf(buffer: PassBuffer, offset?: number, pair?: number): Code;
}

/**
 * Code beside an instruction, around which the engine saves and restores SCC, EXEC and the VGPR banks, even where the
 * banks are not known. Scratch registers do not keep their values from `before` to `after`.
 *
 * An access at a constant offset from `addressOf` needs no declaration; a vector one must add a VGPR that the same code
 * has set to 0. For any other store, list `memory` under the pass's `changes`. The verifier then does not check where
 * it goes, and it never checks the values that a pass stores.
 */
export interface Probe {
  /** The sizes of the aligned ranges of scratch SGPRs that it needs: `[2, 1]` is a pair and one more. */
  readonly sgprs?: readonly number[];
  /** How many consecutive scratch VGPRs it needs. Every operand is then in their bank. */
  readonly vgprs?: number;
  /** The bank that every operand is in, such as that of reserved VGPRs. */
  readonly bank?: number;
  /** The lanes that are on: by default the wave's `active` ones. Under the other two, it runs even if none is active. */
  readonly lanes?: "active" | "first" | "all";
  before?(scratch: Scratch): Code;
  after?(scratch: Scratch): Code;
}

/** A wave's addition to a 64-bit counter. The clock is the shader's, so only differences mean anything. */
export interface Addition {
  readonly buffer: PassBuffer;
  /** A multiple of 8. */
  readonly offset: number;
  /** A whole number below 2^32, which is 1 by default, or something that the wave reads. */
  readonly amount?: number | "active-lanes" | "clock" | "minus-clock";
}

export interface Additions {
  readonly before?: readonly Addition[];
  readonly after?: readonly Addition[];
}
