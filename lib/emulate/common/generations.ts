/**
 * Where the same vector encoding does not mean the same on GFX9 and on GFX12.
 *
 * @module
 */

import type { Isa } from "../../isa/types.ts";
import type { Instruction } from "../instruction.ts";
import { type FloatType, flushesResults } from "../mode.ts";

/** Bits of GFX9's MODE. */
export const DX10_CLAMP = 1 << 8;
export const IEEE_MODE = 1 << 9;

export interface Generation {
  /** Whether a 16-bit result that `op_sel` cannot place sets the high half of its VGPR to 0. */
  readonly clearsHighHalf: boolean;
  /** Whether a packed pair of 32-bit values may be a pair of scalar registers. Otherwise the first serves for both. */
  readonly readsScalarPairs: boolean;
  obeysOmod(mode: number, type: FloatType): boolean;
  /** Whether `clamp` makes 0 of a NaN. */
  clampsNan(mode: number): boolean;
  /** The value of `Control.Selector`. */
  selectorOf(instruction: Instruction): number;
  /** For a DPP control that the other generation lacks: the lane that a lane reads, or -1. */
  dppSource(control: number, lane: number): number | undefined;
}

const WAVE_MOVES: Readonly<Record<number, (lane: number) => number>> = {
  0x130: (lane) => lane < 63 ? lane + 1 : -1,
  0x134: (lane) => lane + 1 & 63,
  0x138: (lane) => lane - 1,
  0x13c: (lane) => lane - 1 & 63,
  0x142: (lane) => (lane & 48) - 1,
  0x143: (lane) => (lane & 32) - 1,
};

const GENERATIONS: Readonly<Record<Isa["generation"], Generation>> = {
  9: {
    clearsHighHalf: true,
    readsScalarPairs: true,
    obeysOmod: (mode, type) => (mode & IEEE_MODE) === 0 && flushesResults(mode, type),
    clampsNan: (mode) => (mode & DX10_CLAMP) !== 0,
    selectorOf: (instruction) =>
      instruction.opcode.name.startsWith("v_bitop3") ? instruction.field("bitop3") : instruction.field("op_sel") >> 2,
    dppSource: (control, lane) => WAVE_MOVES[control]?.(lane),
  },
  12: {
    clearsHighHalf: false,
    readsScalarPairs: false,
    obeysOmod: () => true,
    clampsNan: () => true,
    selectorOf: (instruction) =>
      instruction.field("bitop3") | instruction.field("byte_sel") | instruction.field("neg_lo"),
    dppSource: (control, lane) => control >> 4 === 0x16 ? lane ^ control & 15 : undefined,
  },
};

export function generationOf({ isa }: Instruction): Generation {
  return GENERATIONS[isa.generation];
}
