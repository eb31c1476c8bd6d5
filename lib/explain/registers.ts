/**
 * The general registers that instructions use, in one numbering: scalar registers by their number, then physical VGPRs,
 * then AGPRs.
 *
 * @module
 */

import { physicalVgpr } from "../analysis/banks.ts";
import { registersOf } from "../analysis/scalar_set.ts";
import type { EncodingTable } from "../isa/encodings.ts";
import { scalarName, SCC, SGPR_LIMIT, tupleName, VCC_HI, VCC_LO, VGPR_LIMIT } from "../isa/registers.ts";
import { Access, effectAccess, effectCount, ScalarEffect } from "../isa/types.ts";

export const FIRST_VGPR = 128;
export const FIRST_AGPR = FIRST_VGPR + VGPR_LIMIT;

export interface RegisterUses {
  readonly reads: readonly number[];
  readonly writes: readonly number[];
  /** The writes that leave nothing of the old value. */
  readonly kills: readonly number[];
}

/** A VGPR whose bank is unknown is left out. */
export function registerUses(table: EncodingTable, encoding: number, bankMode: number): RegisterUses {
  const scalars = (set: number): number[] => registersOf(table.scalarSets, table.scalarStarts[encoding] + set);
  const [reads, writes, kills] = [ScalarEffect.Reads, ScalarEffect.Writes, ScalarEffect.Kills].map(scalars);
  for (const effect of vectorEffectsOf(table, encoding)) {
    const first = physicalVgpr(effect, bankMode, VGPR_LIMIT);
    const access = effectAccess(effect);
    for (let n = 0; first !== undefined && n < effectCount(effect); n++) {
      if (access & Access.Read) reads.push(FIRST_VGPR + first + n);
      if (access & Access.Write) writes.push(FIRST_VGPR + first + n);
      if ((access & (Access.Write | Access.Partial)) === Access.Write) kills.push(FIRST_VGPR + first + n);
    }
  }
  return { reads, writes, kills };
}

export function vectorEffectsOf({ vectorEffects, vectorStarts }: EncodingTable, encoding: number): Int32Array {
  return vectorEffects.subarray(vectorStarts[encoding], vectorStarts[encoding + 1]);
}

/** A register and, in code where a0 is the VGPR `agprBase` too, its other name. */
export function namesOf(register: number, agprBase: number | undefined): number[] {
  if (agprBase === undefined || register < FIRST_VGPR + agprBase) return [register];
  const distance = VGPR_LIMIT - agprBase;
  return [register, register >= FIRST_AGPR ? register - distance : register + distance];
}

/** Whether added code could borrow it: an SGPR, a half of VCC or a vector register. */
export function isGeneral(register: number): boolean {
  return register <= VCC_HI || register >= FIRST_VGPR;
}

/** `s4`, `s[4:5]`, `vcc`, `v[256:263]`. */
export function registerName(first: number, count: number = 1): string {
  if (first >= FIRST_AGPR) return tupleName("a", first - FIRST_AGPR, count);
  return first >= FIRST_VGPR ? tupleName("v", first - FIRST_VGPR, count) : scalarName(first, count);
}

/** Names each run of consecutive registers. */
export function registerNames(registers: Iterable<number>): string[] {
  const runs: { first: number; count: number }[] = [];
  for (const register of [...new Set(registers)].sort((a, b) => a - b)) {
    const last = runs.at(-1);
    if (last !== undefined && last.first + last.count === register && register !== SGPR_LIMIT) last.count++;
    else runs.push({ first: register, count: 1 });
  }
  return runs.map(({ first, count }) => registerName(first, count));
}

const SPECIAL: Readonly<Record<string, number[]>> = {
  vcc: [VCC_LO, VCC_HI],
  vcc_lo: [VCC_LO],
  vcc_hi: [VCC_HI],
  scc: [SCC],
};

/** The reverse of `registerName`. */
export function registersNamed(name: string): number[] {
  const [, file, first, last = first] = /^([sva])\[?(\d+)(?::(\d+)\])?$/.exec(name) ?? [];
  if (file === undefined) return SPECIAL[name] ?? [];
  const base = Number(first) + (file === "a" ? FIRST_AGPR : file === "v" ? FIRST_VGPR : 0);
  return Array.from({ length: Number(last) - Number(first) + 1 }, (_, n) => base + n);
}
