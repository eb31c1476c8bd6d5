/**
 * The role of each operation of the GFX12 processors.
 *
 * @module
 */

import type { RoleNames } from "../family.ts";
import { COMMON_ROLES } from "../roles.ts";

export const ROLES: RoleNames = {
  ...COMMON_ROLES,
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
  SaveExec: /^s_\w+_saveexec_b(32|64)$/,
  VectorMove: /^v_mov_b(32|64)$/,
  VectorAdd: /^v_add_(nc_[iu](32|64)|co_u32)$/,
  VectorSubtract: /^v_sub_(nc_[iu](32|64)|co_u32)$/,
  StackLoad: /^scratch_load_b(32|64|96|128)$/,
  StackStore: /^scratch_store_b(32|64|96|128)$/,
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
  AllocateVgprs: /^s_alloc_vgpr$/,
  MatrixPrefix: /^v_wmma_ld_scale/,
  SetFloatMode: /^s_(round|denorm)_mode$/,
  BarrierSignal: /^s_barrier_signal(_isfirst)?$/,
  BarrierWait: /^s_barrier_wait$/,
  Version: /^s_version$/,
};
