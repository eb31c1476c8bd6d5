/**
 * The roles of the operations that all families name alike.
 *
 * @module
 */

import type { RoleNames } from "./family.ts";

export const COMMON_ROLES: RoleNames = {
  Absolute: /^s_abs_i32$/,
  SignExtend: /^s_sext_i32_i16$/,
  Xor: /^s_xor_b(32|64)$/,
  ShiftRight64: /^(s_lshr|v_lshrrev)_b64$/,
  CompareGreater: /^s_cmp_gt_i32$/,
  CompareGreaterOrEqual: /^s_cmp_ge_i32$/,
  CompareLess: /^s_cmp_lt_i32$/,
  CompareLessOrEqual: /^s_cmp_le_i32$/,
  CompareEqual: /^s_cmp_eq_[iu]32$/,
  CompareNotEqual: /^s_cmp_lg_[iu]32$/,
  CompareAbove: /^s_cmp_gt_u32$/,
  CompareAboveOrEqual: /^s_cmp_ge_u32$/,
  CompareBelow: /^s_cmp_lt_u32$/,
  CompareBelowOrEqual: /^s_cmp_le_u32$/,
  And: /^s_and_b(32|64)$/,
  PackHigh: /^s_pack_hh_b32_b16$/,
  Move32: /^s_mov_b32$/,
  Move64: /^s_mov_b64$/,
  MoveShort: /^s_movk_i32$/,
  Select: /^s_(cselect_b(32|64)|cmov_b(32|64)|cmovk_i32)$/,
  VectorSelect: /^v_cndmask_b32$/,
  VectorSwap: /^v_swap_b32$/,
  ReadLane: /^v_readlane_b32$/,
  ReadFirstLane: /^v_readfirstlane_b32$/,
  WriteLane: /^v_writelane_b32$/,
  BranchIfScc: /^s_cbranch_scc1$/,
  BranchIfNotScc: /^s_cbranch_scc0$/,
  BranchIfExec: /^s_cbranch_execnz$/,
  Nop: /^s_nop$/,
  VectorNop: /^v_nop$/,
  GetRegister: /^s_getreg_b32$/,
  SetRegister: /^s_setreg_b32$/,
  SetRegisterImmediate: /^s_setreg_imm32_b32$/,
  SendMessage: /^s_sendmsg$/,
};
