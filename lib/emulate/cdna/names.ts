/**
 * The names under which `common/` knows CDNA's operations, which are those of GFX12.
 *
 * @module
 */

import type { Semantics } from "../semantics.ts";

const SIZES: Readonly<Record<string, string>> = {
  ubyte: "u8",
  sbyte: "i8",
  byte: "b8",
  ushort: "u16",
  sshort: "i16",
  short: "b16",
  dword: "b32",
};

const RENAMED: Readonly<Record<string, string>> = {
  s_addc_u32: "s_add_co_ci_u32",
  s_subb_u32: "s_sub_co_ci_u32",
  s_flbit_i32: "s_cls_i32",
  s_flbit_i32_i64: "s_cls_i32_i64",
  s_flbit_i32_b32: "s_clz_i32_u32",
  s_flbit_i32_b64: "s_clz_i32_u64",
  s_endpgm_ordered_ps_done: "s_endpgm",
  v_addc_co_u32: "v_add_co_ci_u32",
  v_subb_co_u32: "v_sub_co_ci_u32",
  v_subbrev_co_u32: "v_subrev_co_ci_u32",
  v_mad_u64_u32: "v_mad_co_u64_u32",
  v_mad_i64_i32: "v_mad_co_i64_i32",
  v_ffbh_u32: "v_clz_i32_u32",
  v_ffbh_i32: "v_cls_i32",
  v_ffbl_b32: "v_ctz_i32_b32",
  v_cvt_flr_i32_f32: "v_cvt_floor_i32_f32",
  v_cvt_rpi_i32_f32: "v_cvt_nearest_i32_f32",
  v_mul_legacy_f32: "v_mul_dx9_zero_f32",
};

/** The first that matches applies. */
const PATTERNS: readonly (readonly [RegExp, string])[] = [
  [/^s_(addk?|sub)_(?=[iu]32)/, "s_$1_co_"],
  [/^s_(and|or)n1/, "s_$1_not0"],
  [/^s_(and|or)n2/, "s_$1_not1"],
  [/^s_ff1/, "s_ctz"],
  [/^v_subrev_u/, "v_subrev_nc_u"],
  [/^v_accvgpr_.*/, "v_mov_b32"],
  [/^v_cvt_pk(norm|rtz)/, "v_cvt_pk_$1"],
  // A legacy form of 16 bits differs only in having no `op_sel`.
  [/(?<=^v_(exp|log))_legacy|_legacy(?=_.16)/, ""],
  [/^ds_read2(st64)?/, "ds_load_2addr$1"],
  [/^ds_write2(st64)?/, "ds_store_2addr$1"],
  [/^ds_wrxchg2(st64)?/, "ds_storexchg_2addr$1"],
  [/^ds_read/, "ds_load"],
  [/^ds_write/, "ds_store"],
  [/^ds_wrxchg/, "ds_storexchg"],
];

function commonName(name: string): string {
  const rule = PATTERNS.find(([pattern]) => pattern.test(name));
  return (RENAMED[name] ?? (rule ? name.replace(...rule) : name)).replace("st64", "_stride64")
    .replace(/_([us]?byte|[us]?short|dword)(?:x(\d+))?(?=_d16|$)/, (_, size: string, count?: string) => {
      return count ? `_b${32 * +count}` : `_${SIZES[size]}`;
    });
}

export function underCommonNames(semantics: Semantics): Semantics {
  return (opcode) => semantics({ ...opcode, name: commonName(opcode.name) });
}
