/**
 * The role of each operation of the CDNA processors.
 *
 * @module
 */

import type { RoleNames } from "../family.ts";
import { COMMON_ROLES } from "../roles.ts";

export const ROLES: RoleNames = {
  ...COMMON_ROLES,
  GetPc: /^s_getpc_b64$/,
  AddLow: /^s_add_u32$/,
  SubtractLow: /^s_sub_u32$/,
  AddHigh: /^s_addc_u32$/,
  SubtractHigh: /^s_subb_u32$/,
  AddSigned: /^s_add_i32$/,
  SubtractSigned: /^s_sub_i32$/,
  AddShort: /^s_addk_i32$/,
  SaveExec: /^s_\w+_saveexec_b64$/,
  VectorMove: /^v_(mov_b(32|64)|accvgpr_(read|write|mov)_b32)$/,
  VectorAdd: /^v_add_([iu]32|co_u32)$/,
  VectorSubtract: /^v_sub_([iu]32|co_u32)$/,
  StackLoad: /^scratch_load_dword(x[234])?$/,
  StackStore: /^scratch_store_dword(x[234])?$/,
  WaitOther: /^s_waitcnt$/,
  BarrierWait: /^s_barrier$/,
  MatrixPrefix: /^v_mfma_ld_scale_b32$/,
  GprIndexOn: /^s_set_gpr_idx_on$/,
  GprIndexOff: /^s_set_gpr_idx_off$/,
  GprIndexChange: /^s_set_gpr_idx_(idx|mode)$/,
  SetVectorSkip: /^s_setvskip$/,
};
