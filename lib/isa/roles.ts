/**
 * What an operation does, where more than its traits matter. Code asks for a role, and so need not know what each
 * processor calls the instruction. The tables give every opcode one.
 *
 * @module
 */

export const Role = {
  None: 0,

  GetPc: 1,
  /** Through a register pair. */
  PrefetchCode: 2,
  /** At an offset from the instruction itself. */
  PrefetchCodeHere: 3,
  PrefetchDataHere: 4,
  PrefetchData: 5,

  /** Scalar arithmetic. The 64-bit forms leave SCC alone; a carry chain is a `Low` and then a `High`. */
  Add64: 6,
  Subtract64: 7,
  AddLow: 8,
  SubtractLow: 9,
  AddHigh: 10,
  SubtractHigh: 11,
  AddSigned: 12,
  SubtractSigned: 13,
  /** Of a 16-bit immediate, to the result register. */
  AddShort: 14,
  Absolute: 15,
  /** From 16 bits, as the high half of a PC needs. */
  SignExtend: 16,
  Xor: 17,
  /** Scalar or vector. */
  ShiftRight64: 18,

  /** Signed scalar comparisons. */
  CompareGreater: 19,
  CompareGreaterOrEqual: 20,
  CompareLess: 21,
  CompareLessOrEqual: 22,

  Move32: 23,
  Move64: 24,
  MoveShort: 25,
  /** Selects or moves by SCC. */
  Select: 26,
  /** Combines a mask with EXEC, and gives the old EXEC. */
  SaveExec: 27,

  VectorMove: 28,
  VectorSelect: 29,
  VectorSwap: 30,
  VectorAdd: 31,
  VectorSubtract: 32,
  ReadLane: 33,
  ReadFirstLane: 34,
  WriteLane: 35,

  /** Of whole words of private memory. */
  StackLoad: 36,
  StackStore: 37,

  BranchIfScc: 38,
  BranchIfNotScc: 39,
  BranchIfExec: 40,

  Nop: 41,
  VectorNop: 42,
  Delay: 43,
  Clause: 44,
  WaitAlu: 45,
  WaitIdle: 46,
  WaitScalarMemory: 47,
  /** Until no memory instruction can be replayed. */
  WaitReplay: 48,
  WaitLoad: 49,
  WaitLds: 50,
  WaitLoadAndLds: 51,
  WaitOther: 52,

  SetBanks: 53,
  GetRegister: 54,
  SetRegister: 55,
  SetRegisterImmediate: 56,
  SendMessage: 57,
  AllocateVgprs: 58,
  /** The scales of a matrix instruction, with none after them. */
  MatrixPrefix: 59,

  /** Scalar comparisons of 32 bits. `Above` and `Below` are unsigned. */
  CompareEqual: 60,
  CompareNotEqual: 61,
  CompareAbove: 62,
  CompareAboveOrEqual: 63,
  CompareBelow: 64,
  CompareBelowOrEqual: 65,
  And: 66,
  /** Joins the high halves of its two sources. */
  PackHigh: 67,
  SetFloatMode: 68,
  BarrierSignal: 69,
  /** Where a processor has no separate signal, this is the whole barrier. */
  BarrierWait: 70,
  Version: 71,

  /** From `On` to `Off`, an index in M0 is added to the VGPR numbers of VALU instructions. */
  GprIndexOn: 72,
  GprIndexOff: 73,
  /** Changes the index, or the operands that it applies to. */
  GprIndexChange: 74,
  /** Decides by a bit of its source whether vector instructions are skipped from here on. */
  SetVectorSkip: 75,
} as const;
export type Role = typeof Role[keyof typeof Role];

/** By opcode id, 1 if it has one of these roles. */
export function opcodesWith({ roles }: { readonly roles: Uint8Array }, wanted: readonly number[]): Uint8Array {
  const isWanted = new Uint8Array(roles.length);
  for (const role of wanted) {
    for (let id = roles.indexOf(role); id >= 0; id = roles.indexOf(role, id + 1)) isWanted[id] = 1;
  }
  return isWanted;
}
