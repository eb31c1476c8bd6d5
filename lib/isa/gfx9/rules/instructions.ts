/**
 * The kinds of CDNA instruction that the rules speak of, and the clock of wait states.
 *
 * @module
 */

import { Role } from "../../roles.ts";
import type { Case, Clock, Places, Subject, Track } from "../../rules/types.ts";
import { Trait } from "../../types.ts";

export const GUIDES = "the ISA guides, 4.5";
export const RECOGNISER = "LLVM's GCNHazardRecognizer";
export const WAIT_INSERTER = "LLVM's SIInsertWaitcnts";

/** Whose rules hold. gfx9-4-generic has those of both its members. */
export interface Chips {
  readonly gfx90a: boolean;
  readonly gfx942: boolean;
  readonly gfx950: boolean;
}

export const HardwareRegister = { Mode: 1, TrapStatus: 3, Last: 24 } as const;

export const isValu = (it: Subject): boolean => it.is(Trait.Valu);
export const isMatrix = (it: Subject): boolean => it.is(Trait.Matrix);
export const isPlainValu = (it: Subject): boolean => isValu(it) && !isMatrix(it);
export const isVmem = (it: Subject): boolean => it.is(Trait.Vmem);
export const isLds = (it: Subject): boolean => it.is(Trait.Lds);
export const isFlat = ({ opcode }: Subject): boolean => opcode.format === "FLAT";
export const isBuffer = ({ opcode }: Subject): boolean => opcode.format === "MUBUF" || opcode.format === "MTBUF";
export const isVectorMemory = (it: Subject): boolean => it.is(Trait.Vmem | Trait.Lds);
export const isGlobalWaveSync = ({ name }: Subject): boolean => name.startsWith("ds_gws_");
export const isCopyToLds = (it: Subject): boolean => it.is(Trait.LdsDma) && it.name.includes("_load_");
export const isCopyFromLds = (it: Subject): boolean => it.is(Trait.LdsDma) && !isCopyToLds(it);

const LONGEST_NOP = 16;

/** Every instruction is one wait state, and `s_nop` as many as it says. */
export const WAIT_STATES: Clock = {
  name: "wait states",
  ticks: (it) => it.role === Role.Nop ? it.field("simm16") % LONGEST_NOP + 1 : 1,
};

export function nops(states: number): string {
  return states > LONGEST_NOP ? `s_nop ${LONGEST_NOP - 1}\n${nops(states - LONGEST_NOP)}` : `s_nop ${states - 1}`;
}

export function padded(...cases: readonly Case[]): Case[] {
  return cases.map((each) => ({ ...each, mend: nops }));
}

/** Registers that are pending for some wait states. */
export function busy(name: string, length: Track["length"], marks: (it: Subject) => Places): Track {
  return { name, clock: WAIT_STATES, kind: "registers", marks, length };
}

/** The same for the wave. */
export function recent(name: string, length: number, marks: (it: Subject) => boolean): Track {
  return { name, clock: WAIT_STATES, kind: "wave", marks, length };
}
