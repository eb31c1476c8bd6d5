/**
 * What added code leaves to be shown about the program around it. A register is a scalar's own number, or `FIRST_VGPR`
 * plus a physical VGPR's.
 *
 * @module
 */

import type { Isa } from "../../isa/types.ts";
import { FIRST_VGPR } from "../passes.ts";
import { vgprName } from "./banks.ts";
import { Rows } from "./rows.ts";

export const Resource = {
  Sgprs: 0,
  Vgprs: 1,
  /** The end of the private memory that a spill uses. */
  SpillEnd: 2,
  /** How far below `SPILL_LIMIT` it starts, so that here too the largest value matters. */
  SpillDepth: 3,
  /** 1 if it uses VCC. */
  Vcc: 4,
} as const;
export const SPILL_LIMIT = 1 << 24;

/** `Onward` is the first instruction that must not see the write. `IsExposed` if inactive lanes may have changed. */
export const Clobber = { Register: 0, Write: 1, Onward: 2, IsExposed: 3 } as const;
/** Nothing may still be working on the register where added code first uses it. */
export const Borrow = { Register: 0, At: 1 } as const;
export const Need = { Resource: 0, At: 1, Amount: 2 } as const;
/** The store of a word that is spilled to the stack, and its offset from the stack pointer. */
export const StackSpill = { At: 0, Offset: 1 } as const;

export class Obligations {
  readonly clobbers: Rows = new Rows(Clobber);
  readonly borrows: Rows = new Rows(Borrow);
  readonly needs: Rows = new Rows(Need);
  readonly stackSpills: Rows = new Rows(StackSpill);
  /** The registers that users' passes mean to change. */
  readonly declared: Set<number> = new Set();
  /** By instruction, the registers whose old value its site neither uses nor surely ends, as when it saves them. */
  readonly preserved: Map<number, readonly number[]> = new Map();
  /** Where added code changes EXEC (true), and where the same site gives it that value back (false). */
  readonly execDetours: Map<number, boolean> = new Map();
  /** The lane reads that read only what their own site has parked. */
  readonly unparks: Set<number> = new Set();
  /** Scalar registers that carry something between added code and the rest, though the source may not name them. */
  readonly shared: Int32Array = new Int32Array(4);
}

export function registerName(isa: Isa, register: number): string {
  return register < FIRST_VGPR ? isa.registers.nameOf(register) : vgprName(isa, register - FIRST_VGPR);
}
