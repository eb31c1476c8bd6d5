/**
 * Operands with their banks applied, and registers by name.
 *
 * @module
 */

import { constantOf } from "../isa/constants.ts";
import { isAgpr, operandAccess, operandCode, operandWords, readField } from "../isa/fields.ts";
import {
  BANK_SIZE,
  EXEC_LO,
  FIRST_VGPR_OPERAND,
  INLINE_ZERO,
  NO_REGISTER,
  scalarName,
  SGPR_LIMIT,
  TTMP0,
  UPPER_PAIRS,
  VCC_LO,
  VGPR_LIMIT,
} from "../isa/registers.ts";
import { Accepts, Access, type Isa, type Opcode, type Operand } from "../isa/types.ts";
import { InputError } from "../support/errors.ts";
import { bankOf } from "./banks.ts";

/** `special` is `null`, or a value that the hardware supplies, such as `src_scc`. */
export type OperandKind = "vgpr" | "agpr" | "scalar" | "constant" | "special";

/** Consecutive VGPRs, out of 1024. Where `isPhysical` is false their bank is unknown, and `first` is within it. */
export interface VgprRange {
  readonly first: number;
  readonly count: number;
  readonly isPhysical: boolean;
}

/** One operand of an instruction. */
export interface InstructionOperand extends VgprRange {
  /** LLVM's name: `vdst`, `sdst`, `src0`, `addr`, `simm16`. */
  readonly name: string;
  readonly kind: OperandKind;
  /**
   * The number of its first register, or -1. Scalars have 0 to 105 for SGPRs, 106 for VCC, 125 for M0, 126 for EXEC. a0
   * is 256, unless the kernel also reaches it as a lower VGPR.
   */
  readonly first: number;
  /** Its width in 32-bit words. */
  readonly count: number;
  /** Each register that it names, or may name if the bank is unknown: `v300`, `a7`, `s4`, `vcc_lo`. */
  readonly registers: readonly string[];
  /** The unsigned bits of a constant, before `neg`, `abs` and `op_sel`. */
  readonly value: bigint | undefined;
  /** As a source field would hold it: scalar registers, then constants from 128, then a bank's VGPRs from 256. */
  readonly code: number;
  readonly isRead: boolean;
  readonly isWritten: boolean;
  /** Whether an SGPR may stand in its place. */
  readonly acceptsSgpr: boolean;
}

class DecodedOperand implements InstructionOperand {
  readonly name: string;
  readonly kind: OperandKind;
  readonly first: number = NO_REGISTER;
  readonly count: number;
  readonly isPhysical: boolean = true;
  readonly value: bigint | undefined;
  readonly code: number;
  readonly isRead: boolean;
  readonly isWritten: boolean;
  readonly acceptsSgpr: boolean;
  readonly #isa: Isa;

  constructor(
    isa: Isa,
    opcode: Opcode,
    operand: Operand,
    words: Uint32Array,
    at: number,
    mode: number,
    agprBase: number,
  ) {
    this.#isa = isa;
    const access = operandAccess(operand, words, at);
    const code = this.code = operandCode(operand, words, at);
    this.name = operand.name;
    this.count = operandWords(operand, words, at);
    this.isRead = (access & Access.Read) !== 0;
    this.isWritten = (access & Access.Write) !== 0;
    this.acceptsSgpr = (operand.accepts & Accepts.Sgpr) !== 0;
    if (operand.kind === "immediate") {
      this.kind = "constant";
      this.value = BigInt(readField(operand.field, words, at));
    } else if (operand.kind === "literal" || (code >= INLINE_ZERO && code < FIRST_VGPR_OPERAND)) {
      this.value = constantOf(opcode, operand, words, at);
      this.kind = this.value === undefined ? "special" : "constant";
    } else if (code >= FIRST_VGPR_OPERAND && isAgpr(operand, words, at)) {
      this.kind = "agpr";
      this.first = agprBase + code - FIRST_VGPR_OPERAND;
    } else if (code >= FIRST_VGPR_OPERAND) {
      const bank = bankOf(mode, operand.slot);
      this.kind = "vgpr";
      this.first = (bank ?? 0) * BANK_SIZE + code - FIRST_VGPR_OPERAND;
      this.isPhysical = bank !== undefined;
    } else {
      this.first = isa.registers.scalarOf(code);
      this.kind = this.first === NO_REGISTER ? "special" : "scalar";
    }
  }

  get registers(): string[] {
    if (this.first === NO_REGISTER) return [];
    const numbers = Array.from({ length: this.count }, (_, n) => this.first + n);
    if (this.kind === "scalar") return numbers.map((number) => this.#isa.registers.nameOf(number));
    if (this.kind === "agpr") return numbers.map((_, n) => `a${this.code - FIRST_VGPR_OPERAND + n}`);
    const banks = Array.from({ length: this.isPhysical ? 1 : VGPR_LIMIT / BANK_SIZE }, (_, bank) => bank);
    return banks.flatMap((bank) => numbers.map((number) => `v${bank * BANK_SIZE + number}`));
  }
}

/** By name, in assembly order. One that is switched off, such as an atomic's result, is left out. */
export function decodeOperands(
  isa: Isa,
  opcode: Opcode,
  words: Uint32Array,
  at: number,
  mode: number,
  agprBase: number,
): Record<string, InstructionOperand> {
  const operands: Record<string, InstructionOperand> = {};
  for (const operand of opcode.operands) {
    const decoded = new DecodedOperand(isa, opcode, operand, words, at, mode, agprBase);
    if (decoded.count > 0) operands[operand.name] = decoded;
  }
  return operands;
}

/** Whether two ranges share a register in some choice of the unknown banks. */
export function rangesMayOverlap(a: VgprRange, b: VgprRange): boolean {
  if (a.isPhysical && b.isPhysical) return a.first < b.first + b.count && b.first < a.first + a.count;
  return (b.first - a.first & BANK_SIZE - 1) < a.count || (a.first - b.first & BANK_SIZE - 1) < b.count;
}

export interface NamedRegisters extends VgprRange {
  readonly isVector: boolean;
  /** If so, `first` counts from a0. */
  readonly isAgpr?: boolean;
}

const SCALAR_LIMIT = 128;
const TRAP_TEMPORARIES = 16;
const FILES: Readonly<Record<string, { readonly start: number; readonly size: number }>> = {
  s: { start: 0, size: SGPR_LIMIT },
  ttmp: { start: TTMP0, size: TRAP_TEMPORARIES },
  v: { start: 0, size: VGPR_LIMIT },
  a: { start: 0, size: BANK_SIZE },
};

function scalars(first: number, count: number): NamedRegisters {
  return { isVector: false, first, count, isPhysical: true };
}

const named = new Map<string | number, NamedRegisters>([["vcc", scalars(VCC_LO, 2)], ["exec", scalars(EXEC_LO, 2)]]);
for (let number = 0; number < SCALAR_LIMIT; number++) {
  named.set(number, scalars(number, 1)).set(scalarName(number), scalars(number, 1));
}
for (const [first, pair] of UPPER_PAIRS) {
  named.set(pair, scalars(first, 2)).set(`${pair}_lo`, scalars(first, 1)).set(`${pair}_hi`, scalars(first + 1, 1));
}

function parseRegisters(name: string): NamedRegisters {
  const [, file, first, last = first] = /^(s|v|a|ttmp)(?=\d+$|\[\d+:\d+\]$)\[?(\d+):?(\d+)?/.exec(name) ?? [];
  const count = Number(last) - Number(first) + 1;
  if (file === undefined || count < 1 || Number(last) >= FILES[file].size) {
    throw new InputError(
      `Unknown register "${name}"; expected a name such as s4, s[4:5], v300, a7, vcc, exec, scc or m0`,
    );
  }
  const isAgpr = file === "a";
  return {
    isVector: file === "v" || isAgpr,
    isAgpr,
    first: FILES[file].start + Number(first),
    count,
    isPhysical: true,
  };
}

/** The registers that a name such as `s4`, `v[300:301]` or `vcc` stands for, or a scalar register's number. */
export function registersNamed(name: string | number): NamedRegisters {
  let registers = named.get(name);
  if (registers === undefined) named.set(name, registers = parseRegisters(`${name}`));
  return registers;
}
