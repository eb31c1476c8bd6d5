/**
 * The opcodes that the verifier treats by name, and what their immediates mean. A rule that found no opcode would never
 * fire, so the verifier stops wherever its lists and the instruction tables do not fit each other.
 *
 * @module
 */

import { LITERAL32, LITERAL64 } from "../../isa/registers.ts";
import { Flow, type Isa, Trait } from "../../isa/types.ts";
import { InputError, InternalError } from "../../support/errors.ts";

export const Op = {
  Other: 0,
  SetBanks: 1,
  SetRegister: 2,
  SetRegisterImmediate: 3,
  /** From here to `WaitOther`, an instruction changes nothing but time. */
  Nop: 4,
  VectorNop: 5,
  Delay: 6,
  WaitAlu: 7,
  WaitIdle: 8,
  WaitKm: 9,
  WaitX: 10,
  WaitLoad: 11,
  WaitDs: 12,
  WaitLoadDs: 13,
  WaitOther: 14,
  Clause: 15,
  GetPc: 16,
  PrefetchCode: 17,
  PrefetchCodeHere: 18,
  PrefetchDataHere: 19,
  PrefetchData: 20,
  /** From here to `SubtractHigh`, the steps of address arithmetic. */
  Add64: 21,
  Subtract64: 22,
  AddLow: 23,
  SubtractLow: 24,
  AddHigh: 25,
  SubtractHigh: 26,
  AddSigned: 27,
  SubtractSigned: 28,
  Absolute: 29,
  Compare: 30,
  Move32: 31,
  Move64: 32,
  MoveShort: 33,
  SignExtend: 34,
  Select: 35,
  And: 36,
  PackHigh: 37,
  ReadLane: 38,
  WriteLane: 39,
  ScratchLoad: 40,
  ScratchStore: 41,
  SetFloatMode: 42,
  BarrierSignal: 43,
  Version: 44,
  SaveExec: 45,
} as const;

const WIDTHS = ["b32", "b64", "b96", "b128"];

const NAMES: Readonly<Record<Exclude<keyof typeof Op, "Other">, readonly string[]>> = {
  SetBanks: ["s_set_vgpr_msb"],
  SetRegister: ["s_setreg_b32"],
  SetRegisterImmediate: ["s_setreg_imm32_b32"],
  Nop: ["s_nop"],
  VectorNop: ["v_nop"],
  Delay: ["s_delay_alu"],
  WaitAlu: ["s_wait_alu"],
  WaitIdle: ["s_wait_idle"],
  WaitKm: ["s_wait_kmcnt"],
  WaitX: ["s_wait_xcnt"],
  WaitLoad: ["s_wait_loadcnt"],
  WaitDs: ["s_wait_dscnt"],
  WaitLoadDs: ["s_wait_loadcnt_dscnt"],
  WaitOther: ["s_wait_storecnt", "s_wait_storecnt_dscnt", "s_wait_asynccnt", "s_wait_tensorcnt"],
  Clause: ["s_clause"],
  GetPc: ["s_get_pc_i64"],
  PrefetchCode: ["s_prefetch_inst"],
  PrefetchCodeHere: ["s_prefetch_inst_pc_rel"],
  PrefetchDataHere: ["s_prefetch_data_pc_rel"],
  PrefetchData: ["s_prefetch_data", "s_buffer_prefetch_data"],
  Add64: ["s_add_nc_u64"],
  Subtract64: ["s_sub_nc_u64"],
  AddLow: ["s_add_co_u32"],
  SubtractLow: ["s_sub_co_u32"],
  AddHigh: ["s_add_co_ci_u32"],
  SubtractHigh: ["s_sub_co_ci_u32"],
  AddSigned: ["s_add_co_i32"],
  SubtractSigned: ["s_sub_co_i32"],
  Absolute: ["s_abs_i32"],
  Compare: ["eq", "lg", "gt", "ge", "lt", "le"].flatMap((test) => [`s_cmp_${test}_i32`, `s_cmp_${test}_u32`]),
  Move32: ["s_mov_b32"],
  Move64: ["s_mov_b64"],
  MoveShort: ["s_movk_i32"],
  SignExtend: ["s_sext_i32_i16"],
  Select: ["s_cselect_b32"],
  And: ["s_and_b32"],
  PackHigh: ["s_pack_hh_b32_b16"],
  ReadLane: ["v_readlane_b32"],
  WriteLane: ["v_writelane_b32"],
  ScratchLoad: WIDTHS.map((width) => `scratch_load_${width}`),
  ScratchStore: WIDTHS.map((width) => `scratch_store_${width}`),
  SetFloatMode: ["s_round_mode", "s_denorm_mode"],
  BarrierSignal: ["s_barrier_signal", "s_barrier_signal_isfirst"],
  Version: ["s_version"],
  SaveExec: ["and", "or", "xor", "and_not1"].map((operation) => `s_${operation}_saveexec_b32`),
};

const PROCESSORS = ["gfx1250", "gfx1250-strict"];
/** The ways of reading the PC that the walk follows by their flow. */
const PC_FLOWS: readonly number[] = [
  Flow.Branch,
  Flow.ConditionalBranch,
  Flow.Call,
  Flow.IndirectCall,
  Flow.RelativeJump,
];
const PC_OPS: readonly number[] = [Op.GetPc, Op.PrefetchCodeHere, Op.PrefetchDataHere];
/** The input formats for which the spacing after a matrix instruction is known. */
const MATRIX_INPUTS = /_(f32|f16|bf16|fp8|bf8|f8f6f4|f4|iu4|iu8)$/;

export function hasRules(processor: string | undefined): boolean {
  return PROCESSORS.some((known) => known === processor);
}

export function requireRules(processor: string): void {
  if (hasRules(processor)) return;
  throw new InputError(
    `Cannot verify code for ${processor}: the verifier has rules only for ${PROCESSORS.join(" and ")}`,
  );
}

/** A table by opcode id, built once per instruction set. Throws `InternalError` for a name that the set lacks. */
export function tableByName(entries: () => Iterable<[number, readonly string[]]>): (isa: Isa) => Uint8Array {
  const tables = new WeakMap<Isa, Uint8Array>();
  return (isa) => {
    let table = tables.get(isa);
    if (table !== undefined) return table;
    table = new Uint8Array(isa.opcodeCount);
    for (const [value, names] of entries()) {
      for (const name of names) {
        const ids = isa.idsNamed(name);
        if (ids.length === 0) {
          throw new InternalError(`The verifier has a rule for ${name}, which ${isa.processor} lacks`);
        }
        for (const id of ids) table[id] = value;
      }
    }
    tables.set(isa, table);
    return table;
  };
}

const namedOps = tableByName(() => Object.entries(NAMES).map(([key, names]) => [Op[key as keyof typeof Op], names]));
const covered = new WeakSet<Isa>();

/** `Op` by opcode id. Throws `InternalError` if an opcode that needs a rule of its own has none. */
export function opsOf(isa: Isa): Uint8Array {
  const ops = namedOps(isa);
  if (covered.has(isa)) return ops;
  const { traits, flow } = isa;
  for (let id = 1; id < isa.opcodeCount; id++) {
    const lacksRule = traits[id] & Trait.ReadsPc
      ? !PC_FLOWS.includes(flow[id]) && !PC_OPS.includes(ops[id])
      : traits[id] & Trait.Matrix && !MATRIX_INPUTS.test(isa.name(id));
    if (lacksRule) throw new InternalError(`The verifier has no rule for ${isa.name(id)} of ${isa.processor}`);
  }
  covered.add(isa);
  return ops;
}

export const CODE_END = 0xbf9f0000;
export const SCALAR_NOP = 0xbf800000;

/** Fields of `s_wait_alu`, which waits for those that are zero. */
export const AluCounter = { VaVdst: 0xf000, VaSdst: 0x0e00, VaSsrc: 0x0100, VaVcc: 0x0002, SaSdst: 0x0001 } as const;

export function onlyTakesTime(op: number): boolean {
  return op >= Op.Nop && op <= Op.WaitOther;
}

/** Whether this instruction waits until the counter of `wait`, one of `WaitKm` to `WaitDs`, is zero. */
export function drainsCounter(op: number, word: number, wait: number): boolean {
  if (op === wait) return (word & 0xffff) === 0;
  if (op === Op.WaitLoadDs) return wait === Op.WaitLoad ? (word & 0x3f00) === 0 : wait === Op.WaitDs && !(word & 0x3f);
  return op === Op.WaitIdle;
}

export function drainsAlu(op: number, word: number, counters: number): boolean {
  return op === Op.WaitIdle || (op === Op.WaitAlu && (word & counters) === 0);
}

/** Whether this is an `s_setreg*` of any part of MODE. */
export function writesMode(op: number, word: number): boolean {
  return (op === Op.SetRegister || op === Op.SetRegisterImmediate) && (word & 0x3f) === 1;
}

/** The destination of a SOP1, SOP2 or SOPK instruction. */
export function scalarResult(word: number): number {
  return word >>> 16 & 0x7f;
}

/** The operand code of source 0 or 1 of a SOP1, SOP2 or SOPC instruction. */
export function scalarSource(word: number, index: number): number {
  return word >>> 8 * index & 0xff;
}

/** The integer that a scalar source stands for, if it is one. A 32-bit literal is unsigned. */
export function integerSource(words: Uint32Array, at: number, index: number): number | undefined {
  const code = scalarSource(words[at], index);
  if (code === LITERAL32) return words[at + 1];
  if (code === LITERAL64) return words[at + 1] + (words[at + 2] | 0) * 2 ** 32;
  return inlineValue(code);
}

export function inlineValue(code: number): number | undefined {
  return code < 128 || code > 208 ? undefined : code <= 192 ? code - 128 : 192 - code;
}

/** How many bytes a short branch or call goes from its own address. */
export function branchBytes(word: number): number {
  return 4 + 4 * (word << 16 >> 16);
}

/** How many bytes `s_add_pc_i64` goes from its own address; undefined if a register decides. */
export function relativeJumpBytes(words: Uint32Array, at: number, length: number): number | undefined {
  const operand = integerSource(words, at, 0);
  return operand === undefined ? undefined : 4 * length + (length === 2 ? operand | 0 : operand);
}

/** The signed immediate offset of a scalar memory instruction. */
export function scalarMemoryOffset(words: Uint32Array, at: number): number {
  return words[at + 1] << 8 >> 8;
}

/** The signed immediate offset of a flat, global or scratch instruction. */
export function vectorMemoryOffset(words: Uint32Array, at: number): number {
  return words[at + 2] >> 8;
}
