/**
 * The registers that an instruction reads and writes.
 *
 * In doubt, a register counts as read and not as killed, so a partial write also reads its register. The effects leave
 * out GPR indexing and VSKIP; the instructions that switch those modes have roles.
 *
 * @module
 */

import { operandAccess, operandCode, operandSlot, operandWords } from "./fields.ts";
import {
  EXEC_LO,
  FIRST_VGPR_OPERAND,
  INLINE_ZERO,
  M0,
  NO_REGISTER,
  type Registers,
  SCC,
  SRC_EXECZ,
  SRC_SCC,
  SRC_VCCZ,
  TTMP0,
  VCC_LO,
} from "./registers.ts";
import { Role } from "./roles.ts";
import { Accepts, Access, type Isa, type Opcode, type Operand, ScalarEffect, Trait, vectorEffect } from "./types.ts";

const { Reads, Writes, Kills } = ScalarEffect;
const HARDWARE_REGISTER_MASK = 63;
const TTMP_COUNT = 16;

function add(out: Int32Array, set: number, first: number, count: number = 1): void {
  for (let register = first; register < first + count; register++) out[set + (register >> 5)] |= 1 << register;
}

export function scalarEffects(isa: Isa, opcode: Opcode, words: Uint32Array, at: number, out: Int32Array): void {
  out.fill(0, 0, ScalarEffect.Length);
  for (const { first, count, access } of opcode.implicit) {
    if (access & Access.Read) add(out, Reads, first, count);
    if (access & Access.Write) add(out, Writes, first, count);
    if (access & Access.Write && !(access & Access.Partial)) add(out, Kills, first, count);
  }
  if (opcode.role === Role.GetRegister) {
    for (const register of isa.registers.mirrors[words[at] & HARDWARE_REGISTER_MASK] ?? []) add(out, Reads, register);
  }
  for (const operand of opcode.operands) {
    if (operand.kind !== "scalar" && operand.kind !== "source") continue;
    if (operandWords(operand, words, at) === 0) continue;
    const code = operandCode(operand, words, at);
    if (isIndexed(opcode, operand)) addIndexed(isa, operand, code, out);
    else if (code < INLINE_ZERO) addTuple(isa, operand, code, operandAccess(operand, words, at), out);
    else if (operand.access & Access.Read) addCondition(isa, code, out);
  }
}

/** False only if `scalarEffects` gives nothing but the opcode's implicit uses, and so the same for any such words. */
export function namesScalars({ role, traits, operands }: Opcode, words: Uint32Array, at: number): boolean {
  if (role === Role.GetRegister || traits & Trait.IndexedSgpr) return true;
  for (let n = 0; n < operands.length; n++) {
    const operand = operands[n];
    if (operand.kind !== "scalar" && operand.kind !== "source") continue;
    const code = operandCode(operand, words, at);
    if (code < INLINE_ZERO || code === SRC_SCC || code === SRC_VCCZ || code === SRC_EXECZ) return true;
  }
  return false;
}

/** `s_movrels` adds M0 to its source's number, `s_movreld` to its result's, and `s_movrelsd` to both. */
function isIndexed({ traits, name }: Opcode, operand: Operand): boolean {
  return (traits & Trait.IndexedSgpr) !== 0 && (operand.name === "sdst" ? /^s_movrels?d/ : /^s_movrels/).test(name);
}

/** M0 may select any register in the base's region, and s0 stands in for one outside it. */
function addIndexed({ registers }: Isa, { access }: Operand, code: number, out: Int32Array): void {
  if (code >= FIRST_VGPR_OPERAND) return;
  const set = access & Access.Write ? Writes : Reads;
  const base = registers.scalarOf(code);
  add(out, set, 0, base !== NO_REGISTER && base < TTMP0 ? TTMP0 : TTMP0 + TTMP_COUNT);
  if (base !== NO_REGISTER) add(out, set, base);
}

function addCondition({ waveSize }: Isa, code: number, out: Int32Array): void {
  if (code === SRC_SCC) add(out, Reads, SCC);
  else if (code === SRC_VCCZ || code === SRC_EXECZ) {
    add(out, Reads, code === SRC_VCCZ ? VCC_LO : EXEC_LO, waveSize / 32);
  }
}

/** The SGPRs run on into VCC, unless other pairs lie between them. */
function regionEnd({ sgprCount }: Registers, first: number): number {
  return first < sgprCount && sgprCount < VCC_LO ? sgprCount : TTMP0;
}

/** A misaligned tuple, or one that leaves its region, is unpredictable: it may touch either reading, and kills nothing. */
function addTuple(
  { registers }: Isa,
  { words: count, accepts }: Operand,
  code: number,
  access: number,
  out: Int32Array,
): void {
  const first = registers.scalarOf(code);
  if (first === NO_REGISTER) return;
  const aligned = code - code % (count > 2 ? 4 : count);
  // The hardware drops some operands' writes to M0 and EXEC.
  const isInRegion = first >= M0
    ? first + count <= (first === M0 ? EXEC_LO : INLINE_ZERO) && accepts & Accepts.Exec
    : first + count <= regionEnd(registers, first);
  const kills = aligned === code && isInRegion && !(access & Access.Partial);
  for (let member = aligned; member < code + count; member++) {
    const register = registers.scalarOf(member);
    if (register === NO_REGISTER) continue;
    if (access & Access.Read) add(out, Reads, register);
    if (!(access & Access.Write)) continue;
    add(out, Writes, register);
    if (kills) add(out, Kills, register);
    // Outside a trap handler a write to a trap temporary is dropped, and SCC then keeps its value.
    if (register >= TTMP0 && register < TTMP0 + TTMP_COUNT) out[Kills + (SCC >> 5)] &= ~(1 << SCC);
  }
}

export function vectorEffects({ operands }: Opcode, words: Uint32Array, at: number, out: Int32Array): number {
  let found = 0;
  for (const operand of operands) {
    if (operand.kind !== "vector" && operand.kind !== "source") continue;
    const first = operandCode(operand, words, at) - FIRST_VGPR_OPERAND;
    const count = first < 0 ? 0 : operandWords(operand, words, at);
    if (count === 0) continue;
    out[found++] = vectorEffect(first, count, operandSlot(operand, words, at), operandAccess(operand, words, at));
  }
  return found;
}
