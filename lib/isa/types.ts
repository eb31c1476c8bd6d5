/**
 * What the instruction tables say about a processor. An instruction is an opcode id and a position in an array of
 * words; nothing here allocates per instruction.
 *
 * @module
 */

import type { BankSlot, Registers } from "./registers.ts";
import type { Role } from "./roles.ts";

/** Straight-line instructions: assembly text, one encoded word or several, or a list of these. */
export type Code = string | number | Uint32Array | readonly Code[];

/** The encodings of AMD's ISA guides. DPP and SDWA forms keep the format that they extend. */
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
  | "VIMAGE"
  | "FLAT"
  | "GLOBAL"
  | "SCRATCH"
  | "MUBUF"
  | "MTBUF";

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
  /** `s_rfe_i64`, and GFX9's fork and join: leaves for code that we cannot see. */
  Leave: 9,
  /** `s_code_end` and `v_illegal`: padding that faults when executed. */
  Fault: 10,
} as const;
export type Flow = typeof Flow[keyof typeof Flow];

/** Facts about an opcode, as bits. */
export const Trait = {
  /** Every SOP format, so branches and waits too. */
  Salu: 1 << 0,
  /** Every vector ALU instruction: `v_nop`, VOPD and matrix instructions too. */
  Valu: 1 << 1,
  Smem: 1 << 2,
  /** Buffer, flat, global, scratch and cluster instructions; not LDS or tensor ones. */
  Vmem: 1 << 3,
  Lds: 1 << 4,
  Tensor: 1 << 5,
  /** WMMA, SWMMAC, MFMA and SMFMAC, with or without a scale prefix. */
  Matrix: 1 << 6,
  Loads: 1 << 7,
  Stores: 1 << 8,
  /** The result depends on the instruction's own address: branches, calls, get-pc, `*_pc_rel`. */
  ReadsPc: 1 << 9,
  /** Its SGPR or SCC result arrives later, under KMCNT or LGKMCNT. */
  LateScalarWrite: 1 << 10,
  /** `s_movrel*`: M0 selects an SGPR. */
  IndexedSgpr: 1 << 11,
  /** `v_movrel*`, `v_swaprel*` and block loads and stores: M0 selects VGPRs. */
  IndexedVgpr: 1 << 12,
  /** Reads VGPRs of other lanes, which may be inactive ones: DPP, permutes, lane reads, matrix instructions. */
  CrossLane: 1 << 13,
  /** May write EXEC without naming it: `v_cmpx*`, `s_*_saveexec_*`, `s_*_wrexec_*`. */
  WritesExec: 1 << 14,
  Transcendental: 1 << 15,
  /** It copies, selects or compares its sources, and makes no new value of them. In a VOPD, true of the first half. */
  NoArithmetic: 1 << 16,
  /** It reaches private memory alone. */
  Private: 1 << 17,
  /** Its address is more than the sum of its operands: a descriptor gives it, or the lane's number goes into it. */
  ImplicitAddress: 1 << 18,
  /** It moves data between memory and the place in LDS that M0 gives. No register holds the data. */
  LdsDma: 1 << 19,
  /** An SDWA form, which selects bytes or halves of its operands. Like a DPP form, it keeps its operation's role. */
  Sdwa: 1 << 20,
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

/**
 * How an operand is encoded. `operandCode` in `fields.ts` turns the first four into one nine-bit source code.
 *
 * - `vector`: a VGPR number.
 * - `scalar`: a scalar register's code.
 * - `source`: a source code, so a register, an inline constant or a literal.
 * - `vcc`: VCC, written in the text but in no field. It has the name that the operand has in the `_e64` form.
 * - `literal`: the constant that always follows the instruction, as in FMAMK.
 * - `immediate`: a number in a field, as `simm16`.
 */
export type OperandKind = "vector" | "scalar" | "source" | "vcc" | "literal" | "immediate";

/**
 * What an operand holds, which decides what its constants mean. `i16` and `i32` say nothing about the sign. A 32-bit
 * literal is sign-extended in an `i64`, zero-extended in a `u64`, and the high half of an `f64`. `v2*` are packed
 * pairs, `mask` has a bit per lane, and `bits` is anything else: addresses, memory data, descriptors, matrices. A
 * matrix's C operand has the type of its elements.
 */
export type DataType =
  | "i16"
  | "i32"
  | "i64"
  | "u64"
  | "f16"
  | "bf16"
  | "f32"
  | "f64"
  | "v2i16"
  | "v2f16"
  | "v2bf16"
  | "v2i32"
  | "v2f32"
  | "mask"
  | "bits";

/**
 * How another field, which starts at `Operand.sizedBy`, decides an operand's width or access. `operandWords` and
 * `operandAccess` in `fields.ts` apply the rule.
 */
export const Sizing = {
  Fixed: 0,
  /** A flat or global address: two VGPRs if `saddr` is null, else one. */
  Saddr: 1,
  /** A scratch address: one VGPR if `sve` is set, else absent. */
  Sve: 2,
  /** A buffer address: one VGPR for each of `idxen` and `offen`. */
  BufferAddress: 3,
  /** A flat or global atomic's result: absent unless the return bit is set, which is bit 0 of `th`, `glc` or `sc0`. */
  Returned: 4,
  /** A buffer or scalar atomic's data: always read, and written only if the return bit is set. */
  ReturnedInPlace: 5,
  /** A buffer load's result: one more VGPR if `tfe` is set. */
  Tfe: 6,
  /** By `matrix_a_fmt`. */
  MatrixA: 7,
  /** By `matrix_b_fmt`. */
  MatrixB: 8,
  /** A `saddr` that is absent, and written `off`, if its field is all ones. */
  UnlessOff: 9,
  /** A global address: two VGPRs if such a `saddr` is off, else one. */
  WiderIfOff: 10,
  /** A scratch address: one VGPR if such a `saddr` is off, else absent. */
  OnlyIfOff: 11,
  /** An MFMA's input, by the format in `cbsz` or `blgp`. */
  MfmaFormat: 12,
  /** An SDWA result: read and partly written if `dst_unused` preserves what `dst_sel` leaves, else only written. */
  SdwaResult: 13,
} as const;
export type Sizing = typeof Sizing[keyof typeof Sizing];

/** What may legally stand in an operand, as bits. The decoder does not check them. */
export const Accepts = {
  Vgpr: 1 << 0,
  /** Numbered SGPRs, VCC and trap temporaries. */
  Sgpr: 1 << 1,
  Null: 1 << 2,
  M0: 1 << 3,
  Exec: 1 << 4,
  Inline: 1 << 5,
  Literal: 1 << 6,
  /** With `Vgpr` or `Agpr`: a tuple may start at an odd register. */
  OddTuple: 1 << 7,
  Agpr: 1 << 8,
} as const;

/** How an immediate operand is written. `small` is decimal up to 64, and hexadecimal above. */
export type ImmediateSyntax =
  | "small"
  | "hex"
  | "signed-hex"
  | "branch"
  | "optional"
  | "hwreg"
  | "sendmsg"
  | "delay"
  | "depctr"
  | "waitcnt"
  | "version"
  | "gpr_idx";

/**
 * One comma-separated operand. An accumulator is not listed twice: FMAC's `vdst` is `Read | Write`. The members from
 * `half` on are positions of single bits, for `readBit`, and are absent where the operand has no such bit.
 */
export interface Operand {
  /** LLVM's name. In a VOPD: `vdstX`, `src0X`, `vsrc1X`, `vsrc2X`, `immX`, and the same with `Y`. */
  readonly name: string;
  /** It has no bits in a `vcc` operand, and the literal's first word in a `literal` one. */
  readonly field: Field;
  readonly kind: OperandKind;
  readonly type: DataType;
  /** Its width in registers, where 16 bits count as 1. Unless `sizing` is `Fixed`, the usual or the widest width. */
  readonly words: number;
  readonly sizing: Sizing;
  readonly sizedBy?: number;
  /** `Access` bits: the most that any instruction has. See `operandAccess`. */
  readonly access: number;
  /** `Accumulator` only if it is always an AGPR. See `operandSlot`. */
  readonly slot: BankSlot;
  /** `Accepts` bits. */
  readonly accepts: number;
  /** In a VOPD, the half that it belongs to. */
  readonly component?: "X" | "Y";
  readonly syntax?: ImmediateSyntax;
  /** In a packed operand: an inline float fills both halves. */
  readonly splat?: true;
  /** In a true16 operand, selects `.h`: bit 7 of the register number, or an `op_sel` bit. See `operandHalf`. */
  readonly half?: number;
  /** Makes its vector register an AGPR. Several operands may share the bit. See `isAgpr`. */
  readonly acc?: number;
  /** In an SDWA form: its field holds a scalar's code. Otherwise a source is a VGPR, and a comparison's result VCC. */
  readonly isScalar?: number;
  /** `-x`, or its `neg_lo` element. */
  readonly neg?: number;
  /** `|x|`. */
  readonly abs?: number;
  /** `sext(x)`. */
  readonly sext?: number;
  /** Its `neg_hi` element; on a matrix's C operand that means the absolute value. */
  readonly negHigh?: number;
  /** Its `op_sel` element. */
  readonly opSel?: number;
  /** Its `op_sel_hi` element. */
  readonly opSelHigh?: number;
}

/**
 * A field that is written after the operands, such as `offset:16`, `clamp` or `op_sel:[0,1]`. One without
 * bits, such as `lds`, belongs to the row and is always written.
 */
export interface Modifier extends Field {
  /** In a list such as `op_sel`, the bit of each element, or -1 for one that is always 0. */
  readonly elements?: readonly number[];
  /** Its value, or each element's, when the text leaves it out. 0 if absent. */
  readonly preset?: number;
  /** In a list: the printer does not leave it out at its preset. */
  readonly isAlwaysWritten?: true;
  /** For `th`, whose values are named differently in each. */
  readonly policy?: "load" | "store" | "atomic";
}

/** Scalar registers that an instruction uses without a field for them. */
export interface ImplicitUse {
  /** As in a register set: `VCC_LO`, `SCC`, `M0`, `EXEC_LO`. */
  readonly first: number;
  readonly count: number;
  /** `Access` bits. */
  readonly access: number;
}

/** One row of the tables: an operation in one encoding. */
export interface Opcode {
  /** Its index in the tables. Never 0, and below 65536. Not stable between releases. */
  readonly id: number;
  /** As LLVM prints it: `v_add_f32_e64`; for a VOPD, `v_dual_mul_f32 :: v_dual_add_f32`. */
  readonly mnemonic: string;
  /** The mnemonic without `_e32`, `_e64`, `_dpp` and `_sdwa`, shared by all encodings of the operation. */
  readonly name: string;
  readonly format: Format;
  /** The value of the opcode field. In a scaled WMMA, that of the body; in a VOPD, both fields as one. */
  readonly code: number;
  readonly flow: Flow;
  readonly traits: number;
  readonly role: Role;
  /** The fields of the operands and the modifiers, and `sve` in a scratch instruction. */
  readonly fields: readonly Field[];
  /** In assembly order. */
  readonly operands: readonly Operand[];
  /** In assembly order. */
  readonly modifiers: readonly Modifier[];
  /** EXEC is listed for all that it masks, and for a few that ignore it. MODE and the wait counters are not listed. */
  readonly implicit: readonly ImplicitUse[];
  readonly dpp: "none" | "dpp8" | "dpp16";
  /** The X and Y operations of a VOPD or VOPD3: `["v_dual_mul_f32", "v_dual_add_f32"]`. */
  readonly components?: readonly [string, string];
  readonly componentRoles?: readonly Role[];
  /** Its length without a literal, which starts at `at + words`. */
  readonly words: number;
  /** Its words with every field 0, and the unused bits as LLVM writes them. */
  readonly template: readonly number[];
}

/** A mnemonic without the suffix that names its encoding. */
export function withoutSuffix(mnemonic: string): string {
  return mnemonic.replace(/(_e32|_e64)?(_dpp|_sdwa)?$/, "");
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

/** Packs one VGPR or AGPR operand for `Isa.vectorEffects`. `first` is the register within its bank, or its a-number. */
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

/** The nine bits of an instruction's first word that tell its format. */
export function topOf(word: number): number {
  return word >>> 23;
}

/** One processor's instruction set, in one wave size. */
export interface Isa {
  readonly processor: string;
  /** Processors of one generation share their encodings and their assembly syntax. */
  readonly generation: 9 | 12;
  readonly waveSize: 32 | 64;
  /** One more than the highest opcode id. */
  readonly opcodeCount: number;
  /** `Opcode.flow` by id, for hot loops. */
  readonly flow: Uint8Array;
  /** `Opcode.traits` by id, for hot loops. */
  readonly traits: Uint32Array;
  /** `Opcode.role` by id, for hot loops. */
  readonly roles: Uint8Array;
  /** By `topOf` a first word: the fewest words, without a literal, of an instruction that starts so. */
  readonly leastWords: Uint8Array;
  readonly registers: Registers;

  opcode(id: number): Opcode;
  /**
   * The id of the row with this mnemonic. Throws `InternalError` unless there is exactly one, except that on GFX9 it gives
   * the plainest of several: a load into registers and not into LDS, a scalar access with only an immediate offset.
   */
  id(mnemonic: string): number;
  /** The ids of all encodings of an operation, the shortest first. Empty if there is none. */
  idsNamed(name: string): readonly number[];
  /** `Opcode.name`, without building the row. */
  name(id: number): string;

  /**
   * Identifies the instruction at `words[at]` by its opcode fields alone, as `id | length << 16`. Gives `UNDECODABLE`
   * if no row matches, if it names a literal that its encoding cannot carry, or if it would run past `end`.
   */
  decode(words: Uint32Array, at: number, end: number): number;
  /** If a first word is of a kind that the processor has and the tables leave out, that kind, in the plural. */
  leftOut(word: number): string | undefined;
  /**
   * Overwrites `out` with the scalar registers used, implicit ones too. See `ScalarEffect`. Code that asks about many
   * instructions gets this, and the next, from an `EncodingTable`.
   */
  scalarEffects(id: number, words: Uint32Array, at: number, out: Int32Array): void;
  /** Writes one `vectorEffect` per VGPR or AGPR operand to `out`, in assembly order, and gives their number. */
  vectorEffects(id: number, words: Uint32Array, at: number, out: Int32Array): number;
}
