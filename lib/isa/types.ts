/**
 * What the instruction tables say about a processor. An instruction is an opcode id and a position in an array of
 * words; nothing here allocates per instruction.
 *
 * @module
 */

import type { BankSlot } from "./registers.ts";

/** The encodings of AMD's ISA guides. DPP forms keep the format that they extend. */
export type Format =
  | "SOP1"
  | "SOP2"
  | "SOPC"
  | "SOPK"
  | "SOPP"
  | "SMEM"
  | "VOP1"
  | "VOP2"
  | "VOPC"
  | "VOP3"
  | "VOP3P"
  | "VOP3PX2"
  | "VOPD"
  | "VOPD3"
  | "DS"
  | "VFLAT"
  | "VGLOBAL"
  | "VSCRATCH"
  | "VBUFFER"
  | "VIMAGE";

/** Where execution goes after an instruction. */
export const Flow = {
  Next: 0,
  /** `s_branch`. */
  Branch: 1,
  /** `s_cbranch_*`. */
  ConditionalBranch: 2,
  /** `s_call_i64`. */
  Call: 3,
  /** `s_swap_pc_i64`. */
  IndirectCall: 4,
  /** `s_set_pc_i64`: a return, a tail call or a long branch. */
  IndirectJump: 5,
  /** `s_add_pc_i64`. */
  RelativeJump: 6,
  /** `s_endpgm` and its kin: nothing is read afterwards. */
  End: 7,
  /** `s_trap`: a handler may read anything, and may come back. */
  Trap: 8,
  /** `s_rfe_i64`: leaves for code that we cannot see. */
  Leave: 9,
  /** `s_code_end` and `v_illegal`: padding that faults when executed. */
  Fault: 10,
} as const;
export type Flow = typeof Flow[keyof typeof Flow];

/** Facts about an opcode, as bits. */
export const Trait = {
  Salu: 1 << 0,
  /** Every vector ALU instruction: `v_nop`, VOPD and matrix instructions too. */
  Valu: 1 << 1,
  Smem: 1 << 2,
  /** Buffer, flat, global, scratch and cluster instructions; not LDS or tensor ones. */
  Vmem: 1 << 3,
  Lds: 1 << 4,
  Tensor: 1 << 5,
  /** WMMA and SWMMAC, with or without a scale prefix. */
  Matrix: 1 << 6,
  Loads: 1 << 7,
  Stores: 1 << 8,
  /** The result depends on the instruction's own address: branches, calls, get-pc, `*_pc_rel`. */
  ReadsPc: 1 << 9,
  /** Its SGPR or SCC result arrives later, under KMCNT. */
  LateScalarWrite: 1 << 10,
  /** `s_movrel*`: M0 selects an SGPR. */
  IndexedSgpr: 1 << 11,
  /** `v_movrel*`, `v_swaprel*` and block loads and stores: M0 selects VGPRs. */
  IndexedVgpr: 1 << 12,
  /** Reads VGPRs of other lanes, which may be inactive ones: DPP, permutes, lane reads, matrix instructions. */
  CrossLane: 1 << 13,
  /** May write EXEC without naming it: `v_cmpx*`, `s_*_saveexec_*`, `s_*_wrexec_*`. */
  WritesExec: 1 << 14,
} as const;

/** How an operand is used, as bits. */
export const Access = {
  Read: 1,
  Write: 2,
  /** With `Write`: some bits of the old value may survive in an active lane, so the write kills nothing. */
  Partial: 4,
} as const;

/** A run of bits, counted from bit 0 of the instruction's first word. */
export interface BitRange {
  readonly shift: number;
  readonly width: number;
}

/** A named part of an instruction: a register, an immediate or a modifier. */
export interface Field {
  /** LLVM's operand name (`vdst`, `src0`, `addr`, `data1`, `offset`, `simm16`, `clamp`), or the ISA guide's. */
  readonly name: string;
  /** Lowest bits of the value first. Most fields have one range. */
  readonly bits: readonly BitRange[];
}

/** One row of the tables: an operation in one encoding. */
export interface Opcode {
  /** Its index in the tables. Never 0, and below 65536. Not stable between releases. */
  readonly id: number;
  /** As LLVM prints it: `v_add_f32_e64`. */
  readonly mnemonic: string;
  /** The mnemonic without `_e32`, `_e64` and `_dpp`, shared by all encodings of the operation. */
  readonly name: string;
  readonly format: Format;
  /** The value of the opcode field. In a scaled WMMA, that of the body. */
  readonly code: number;
  readonly flow: Flow;
  readonly traits: number;
  readonly fields: readonly Field[];
}

/** `Isa.decode` gives this when the opcode fields match no row. */
export const UNDECODABLE = 0;

/** The opcode id in a result of `Isa.decode`. */
export function decodedId(decoded: number): number {
  return decoded & 0xffff;
}

/** The length in words, literals included, in a result of `Isa.decode`. */
export function decodedWords(decoded: number): number {
  return decoded >>> 16;
}

/** Where `Isa.scalarEffects` puts its three sets, each of four words. */
export const ScalarEffect = {
  /** The old value may be used. A conditional or partial write that only keeps old bits is no read. */
  Reads: 0,
  /** The value may change. */
  Writes: 4,
  /** The old value is certainly gone. */
  Kills: 8,
  Length: 12,
} as const;

/** The most entries that `Isa.vectorEffects` writes. */
export const MAX_VECTOR_EFFECTS = 12;

/** Packs one VGPR operand for `Isa.vectorEffects`. `first` is the register within its bank. */
export function vectorEffect(first: number, count: number, slot: BankSlot, access: number): number {
  return first | count << 8 | slot << 16 | access << 20;
}

export function effectFirst(effect: number): number {
  return effect & 0xff;
}

export function effectCount(effect: number): number {
  return effect >> 8 & 0xff;
}

export function effectSlot(effect: number): BankSlot {
  return (effect >> 16 & 7) as BankSlot;
}

export function effectAccess(effect: number): number {
  return effect >> 20;
}

/** One processor's instruction set, in one wave size. */
export interface Isa {
  readonly processor: string;
  readonly waveSize: 32 | 64;
  /** One more than the highest opcode id. */
  readonly opcodeCount: number;
  /** `Opcode.flow` by id, for hot loops. */
  readonly flow: Uint8Array;
  /** `Opcode.traits` by id, for hot loops. */
  readonly traits: Uint32Array;

  opcode(id: number): Opcode;
  /** The id of the row with this mnemonic. Throws `InternalError` unless there is exactly one. */
  id(mnemonic: string): number;

  /**
   * Identifies the instruction at `words[at]` by its opcode fields alone, as `id | length << 16`. Gives `UNDECODABLE`
   * if no row matches, or if the instruction would run past `end`.
   */
  decode(words: Uint32Array, at: number, end: number): number;
  /** Overwrites `out` with the scalar registers used, implicit ones too. See `ScalarEffect`. */
  scalarEffects(id: number, words: Uint32Array, at: number, out: Int32Array): void;
  /** Writes one `vectorEffect` per VGPR operand to `out`, in assembly order, and gives their number. */
  vectorEffects(id: number, words: Uint32Array, at: number, out: Int32Array): number;
}
