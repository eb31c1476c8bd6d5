/**
 * What added code leaves to be shown about the program around it. A register is a scalar's own number, or `FIRST_VGPR`
 * plus a physical VGPR's.
 *
 * @module
 */

import { scalarName } from "../../isa/registers.ts";
import { vgprName } from "./banks.ts";
import { FIRST_VGPR } from "../passes.ts";
import { Rows } from "./rows.ts";

export const Resource = {
  Sgprs: 0,
  Vgprs: 1,
  /** The end of the private memory that a spill uses. */
  SpillEnd: 2,
  /** How far below `SPILL_LIMIT` it starts, so that here too the largest value matters. */
  SpillDepth: 3,
} as const;
export const SPILL_LIMIT = 1 << 24;

export class Obligations {
  /** Register, the write, the first instruction that must not see it, and 1 if inactive lanes may have changed. */
  readonly clobbers: Rows = new Rows(4);
  /** Register, and its first use by added code: nothing may still be working on it there. */
  readonly borrows: Rows = new Rows(2);
  /** `Resource`, the instruction that needs it, and how much. */
  readonly needs: Rows = new Rows(3);
  /** The store of each word that is spilled to the stack, and its offset from the stack pointer. */
  readonly stackSpills: Rows = new Rows(2);
  /** The registers that users' passes mean to change. */
  readonly declared: Set<number> = new Set();
  /** By instruction, the registers that its site only saves and puts back. */
  readonly preserved: Map<number, readonly number[]> = new Map();
  /** Where added code changes EXEC (true), and where the same site gives it that value back (false). */
  readonly execDetours: Map<number, boolean> = new Map();
  /** The `v_readlane_b32`s that read only what their own site has parked. */
  readonly unparks: Set<number> = new Set();
  /** Scalar registers that carry something between added code and the rest, though the source may not name them. */
  readonly shared: Int32Array = new Int32Array(4);
}

export function registerName(register: number): string {
  return register < FIRST_VGPR ? scalarName(register) : vgprName(register - FIRST_VGPR);
}

/** Whether the register set that starts at `sets[set]` holds `register`. */
export function includes(sets: Int32Array, set: number, register: number): boolean {
  return (sets[set + (register >> 5)] & 1 << register) !== 0;
}
