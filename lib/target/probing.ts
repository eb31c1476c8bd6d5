/**
 * The code with which the engine runs a pass's probe, and keeps its counters.
 *
 * @module
 */

import type { Code } from "../isa/types.ts";

export interface Bracket {
  readonly setup: Code;
  readonly cleanup: Code;
}

export type Amount = number | "active-lanes" | "clock" | "minus-clock";

/** What additions to counters work in. The first range of SGPRs is the pair that holds the address. */
export interface CounterNeeds {
  readonly sgprs: readonly number[];
  readonly vgprs?: number;
  readonly lanes?: "first";
}

/** The first register of each thing that `CounterNeeds` asked for. */
export interface CounterRegisters {
  readonly sgprs: readonly number[];
  readonly vgpr: number | undefined;
  readonly savedExec: number | undefined;
}

/** The little that `Probing` reads of an instruction. */
export interface Opening {
  readonly name: string;
  word(n: number): number;
}

export interface Probing {
  /** The PC plus `amount`. The amount is one literal word, of an addition that follows the get-pc. It may change SCC. */
  address(pair: number, amount: number): Code;
  keepScc(sgpr: number): Bracket;
  /** Changes EXEC, and keeps it meanwhile from `saved` on. */
  setLanes(lanes: "first" | "all", saved: number): Bracket;
  /** Goes to a mode from banks that are not known, and keeps those in an SGPR meanwhile. */
  keepBanks?(sgpr: number, mode: number): Bracket;
  /** Keeps live SGPRs in the lanes of a VGPR. */
  parkSgprs(sgprs: readonly number[], vgpr: number): Bracket;
  counterNeeds(amounts: readonly Amount[]): CounterNeeds;
  /** Adds to the 64 bits at a small offset from the address, atomically and once for the wave. It may change SCC. */
  addToCounter(amount: Amount, offset: number, registers: CounterRegisters): Code;
  /** Whether, near a kernel's entry, it must come before any added vector instruction. */
  opensKernel?(instruction: Opening): boolean;
}
