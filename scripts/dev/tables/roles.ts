/**
 * The role of each operation of the GFX12 processors.
 *
 * @module
 */

import { Role } from "../../../lib/isa/roles.ts";

const NAMES: Readonly<Record<Exclude<keyof typeof Role, "None">, RegExp>> = {
  GetPc: /^s_get_?pc_/,
  PrefetchCode: /^s_prefetch_inst$/,
  PrefetchCodeHere: /^s_prefetch_inst_pc_rel$/,
  PrefetchDataHere: /^s_prefetch_data_pc_rel$/,
  PrefetchData: /^s_(buffer_)?prefetch_data$/,
  Add64: /^s_add_nc_u64$/,
  Subtract64: /^s_sub_nc_u64$/,
  AddLow: /^s_add_co_u32$/,
  SubtractLow: /^s_sub_co_u32$/,
  AddHigh: /^s_add_co_ci_u32$/,
  SubtractHigh: /^s_sub_co_ci_u32$/,
  AddSigned: /^s_add_co_i32$/,
  SubtractSigned: /^s_sub_co_i32$/,
  AddShort: /^s_addk_co_i32$/,
  Absolute: /^s_abs_i32$/,
  SignExtend: /^s_sext_i32_i16$/,
  Xor: /^s_xor_b(32|64)$/,
  ShiftRight64: /^(s_lshr|v_lshrrev)_b64$/,
  CompareGreater: /^s_cmp_gt_i32$/,
  CompareGreaterOrEqual: /^s_cmp_ge_i32$/,
  CompareLess: /^s_cmp_lt_i32$/,
  CompareLessOrEqual: /^s_cmp_le_i32$/,
  Move32: /^s_mov_b32$/,
  Move64: /^s_mov_b64$/,
  MoveShort: /^s_movk_i32$/,
  Select: /^s_(cselect_b(32|64)|cmov_b(32|64)|cmovk_i32)$/,
  SaveExec: /^s_\w+_saveexec_b(32|64)$/,
  VectorMove: /^v_mov_b(32|64)$/,
  VectorSelect: /^v_cndmask_b32$/,
  VectorSwap: /^v_swap_b32$/,
  VectorAdd: /^v_add_(nc_[iu](32|64)|co_u32)$/,
  VectorSubtract: /^v_sub_(nc_[iu](32|64)|co_u32)$/,
  ReadLane: /^v_readlane_b32$/,
  ReadFirstLane: /^v_readfirstlane_b32$/,
  WriteLane: /^v_writelane_b32$/,
  StackLoad: /^scratch_load_b(32|64|96|128)$/,
  StackStore: /^scratch_store_b(32|64|96|128)$/,
  BranchIfScc: /^s_cbranch_scc1$/,
  BranchIfNotScc: /^s_cbranch_scc0$/,
  BranchIfExec: /^s_cbranch_execnz$/,
  Nop: /^s_nop$/,
  VectorNop: /^v_nop$/,
  Delay: /^s_delay_alu$/,
  Clause: /^s_clause$/,
  WaitAlu: /^s_wait_alu$/,
  WaitIdle: /^s_wait_idle$/,
  WaitScalarMemory: /^s_wait_kmcnt$/,
  WaitReplay: /^s_wait_xcnt$/,
  WaitLoad: /^s_wait_loadcnt$/,
  WaitLds: /^s_wait_dscnt$/,
  WaitLoadAndLds: /^s_wait_loadcnt_dscnt$/,
  WaitOther: /^s_wait(cnt|_\w+cnt)$/,
  SetBanks: /^s_set_vgpr_msb$/,
  GetRegister: /^s_getreg_b32$/,
  SetRegister: /^s_setreg_b32$/,
  SetRegisterImmediate: /^s_setreg_imm32_b32$/,
  SendMessage: /^s_sendmsg$/,
  AllocateVgprs: /^s_alloc_vgpr$/,
  MatrixPrefix: /^v_wmma_ld_scale/,
};

/** The first that matches. */
export function roleOf(name: string): Role {
  const found = Object.entries(NAMES).find(([, names]) => names.test(name));
  return found === undefined ? Role.None : Role[found[0] as keyof typeof Role];
}
