/**
 * The registers that each operand of an encoding names, for matching with the operands in a `Timing`.
 *
 * @module
 */

import { withRoom } from "../../support/arrays.ts";
import { cached } from "../../support/cached.ts";
import type { EncodingTable } from "../encodings.ts";
import { operandCode, operandSlot, operandWords } from "../fields.ts";
import {
  BankSlot,
  EXEC_LO,
  FIRST_VGPR_OPERAND,
  NO_REGISTER,
  SCC,
  SRC_EXECZ,
  SRC_SCC,
  SRC_VCCZ,
  VCC_LO,
} from "../registers.ts";
import type { Isa, Opcode } from "../types.ts";

const SCALAR_LIMIT = 128;

/** The bit that stands for the `n`th operand, implicit ones last, where it is in that register file. */
export function operandBit(n: number, isVector: boolean): number {
  return 2 * n + Number(isVector);
}

/** A use is one packed number: its first register, within its bank if it is a VGPR. */
export const useFirst = (use: number): number => use & 0xff;
export const useCount = (use: number): number => use >> 8 & 0xff;
export const useSlot = (use: number): BankSlot => (use >> 16 & 7) as BankSlot;
export const useBit = (use: number): number => use >> 20;
export const isVectorUse = (use: number): boolean => (useBit(use) & 1) === 1;

/** Ends the uses of an encoding. */
export const NO_USE = 0;

function pack(first: number, count: number, slot: BankSlot, bit: number): number {
  return first | count << 8 | slot << 16 | bit << 20;
}

export function listUses(isa: Isa, { operands, implicit }: Opcode, words: Uint32Array, at: number): number[] {
  const uses: number[] = [];
  const addScalars = (n: number, first: number, count: number): void => {
    uses.push(pack(first, Math.min(count, SCALAR_LIMIT - first), BankSlot.None, operandBit(n, false)));
  };
  for (let n = 0; n < operands.length; n++) {
    const operand = operands[n];
    const count = operand.kind === "immediate" || operand.kind === "literal" ? 0 : operandWords(operand, words, at);
    if (count === 0) continue;
    const code = operandCode(operand, words, at);
    const scalar = isa.registers.scalarOf(code);
    if (code >= FIRST_VGPR_OPERAND) {
      uses.push(pack(code - FIRST_VGPR_OPERAND, count, operandSlot(operand, words, at), operandBit(n, true)));
    } else if (scalar !== NO_REGISTER) addScalars(n, scalar, count);
    else if (code === SRC_SCC) addScalars(n, SCC, 1);
    else if (code === SRC_VCCZ || code === SRC_EXECZ) {
      addScalars(n, code === SRC_VCCZ ? VCC_LO : EXEC_LO, isa.waveSize / 32);
    }
  }
  for (let n = 0; n < implicit.length; n++) addScalars(operands.length + n, implicit[n].first, implicit[n].count);
  return uses;
}

/** The columns are replaced as they grow, so a loop that calls `learn` must not hold on to them. */
export class Uses {
  /** By encoding, where its uses start in `uses`; 0 until it is learnt. */
  starts: Uint32Array = new Uint32Array(0);
  uses: Int32Array = new Int32Array(1);
  #end = 1;

  constructor(readonly table: EncodingTable) {}

  /** Gives the start. */
  learn(encoding: number, words: Uint32Array, at: number): number {
    if (encoding < this.starts.length && this.starts[encoding] !== 0) return this.starts[encoding];
    const { isa, ids } = this.table;
    const found = listUses(isa, isa.opcode(ids[encoding]), words, at);
    const start = (this.starts = withRoom(this.starts, encoding + 1))[encoding] = this.#end;
    const uses = this.uses = withRoom(this.uses, this.#end += found.length + 1);
    for (let n = 0; n < found.length; n++) uses[start + n] = found[n];
    return start;
  }
}

export const usesOf: (table: EncodingTable) => Uses = cached((table) => new Uses(table));
