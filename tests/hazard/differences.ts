/**
 * Where the tables of hazards differ from LLVM 22 on purpose. Each entry has an `example` that must show it, on every
 * machine that `on` accepts. A difference may also occur on those that `alsoOn` accepts.
 *
 * @module
 */

import { Trait } from "../../lib/isa/types.ts";
import { isCdna } from "../../scripts/dev/hazards/machines.ts";

const gfx1250 = ({ processor }) => processor === "gfx1250";
const gfx1201 = ({ processor }) => processor === "gfx1201";
const gfx12 = (machine) => !isCdna(machine);
const expert = ({ isExpert }) => isExpert === true;
const cdna3AndLater = (machine) => isCdna(machine) && machine.processor !== "gfx90a";
const only = (name) => ({ processor }) => processor === name;

const WMMA = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[24:31]";
const LOAD = "global_load_b32 v1, v[2:3], off";
const ASYNC_LOAD = "global_load_async_to_lds_b32 v1, v[2:3], off";

/** Rules that LLVM 22's passes do not have at all. The comparison runs without them. */
export const EXTRA_RULES = [
  { rule: "first-valu", on: gfx1250, reason: "newer LLVM's entry prologue", example: ["v_mov_b32 v0, 0"] },
  {
    rule: "null-prefetch",
    on: gfx1250,
    reason: "a fault of one version of that prologue",
    example: ["global_prefetch_b8 v[0:1], off"],
  },
  {
    rule: "half-write",
    on: gfx1250,
    reason: "newer LLVM has it",
    example: ["v_exp_f16 v0.l, v1.l", "v_add_f16 v0.h, v2.l, v2.l"],
  },
  {
    rule: "perm-follower",
    on: gfx1250,
    reason: "newer LLVM has it",
    example: ["v_perm_pk16_b4_u4 v[0:1], v2, v3, v[4:5]", "s_mov_b32 s0, 0"],
  },
  { rule: "wmma-addend", on: gfx1250, reason: "newer LLVM has it", example: [WMMA, "v_mov_b32 v24, 0"] },
  {
    rule: "wmma-margin",
    on: gfx1250,
    reason: "comgr asks for it on A0",
    example: ["v_swmmac_i32_16x16x128_iu8 v[0:7], v[8:15], v[16:31], v[32:33]", "v_mov_b32 v40, v8"],
  },
  {
    rule: "tensor-descriptor",
    on: gfx1250,
    reason: "AMD's kernel generator waits",
    example: ["s_mov_b32 s0, 0", "tensor_load_to_lds s[0:3], s[4:11]"],
  },
  {
    rule: "replay-atomic",
    on: gfx1250,
    reason: "LLVM adds this wait in its memory legalizer, which needs the IR",
    example: [LOAD, "global_atomic_add_u32 v[2:3], v4, off"],
  },
  { rule: "replay-idle", on: gfx1250, reason: "only the guide has it", example: [LOAD, "s_sleep 0x8000"] },
  {
    rule: "replay-copy-source",
    on: gfx1250,
    reason: "LLVM 22 takes an asynchronous load for a VALU",
    example: [ASYNC_LOAD, "v_mov_b32 v1, 0"],
  },
  {
    rule: "scratch-base-read",
    on: gfx1250,
    reason: "only the guide has it",
    example: ["s_mov_b32 s0, 0", "s_getreg_b32 s1, hwreg(20)"],
  },
  {
    rule: "state-read",
    on: gfx1201,
    reason: "only the guides have it",
    example: ["s_setprio 1", "s_getreg_b32 s1, hwreg(4)"],
  },
  {
    rule: "expert-valu-source",
    on: expert,
    reason: "newer LLVM has it (llvm/llvm-project#201619)",
    example: ["v_mov_b32 v0, v1", LOAD],
  },
  {
    rule: "expert-wmma-source",
    on: expert,
    reason: "newer LLVM has it (llvm/llvm-project#201619)",
    example: [WMMA, "ds_load_b32 v8, v40"],
  },
  {
    rule: "system-store",
    on: gfx1201,
    reason: "LLVM adds this wait in its memory legalizer",
    example: [LOAD, "global_store_b32 v[2:3], v4, off scope:SCOPE_SYS"],
  },
  {
    rule: "release-nop",
    on: gfx1201,
    reason: "LLVM puts the s_nop before its own message, and does not look for another",
    example: ["s_mov_b32 s0, 0", "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)"],
  },
  {
    rule: "store-data-offset",
    on: cdna3AndLater,
    reason: "newer LLVM has it (llvm/llvm-project#197267)",
    example: ["buffer_store_dwordx4 v[0:3], off, s[0:3], s4", "v_mov_b32 v0, 0"],
  },
  {
    rule: "store-data-load",
    on: isCdna,
    reason: "only the guides have it",
    example: ["global_store_dwordx4 v[4:5], v[0:3], off", "ds_read_b32 v0, v8"],
  },
  {
    rule: "fp8-pair-gap",
    on: cdna3AndLater,
    reason: "only the guides have it",
    example: ["v_cvt_pk_fp8_f32 v0, v1, v2", "v_cvt_pk_fp8_f32 v0, v3, v4 op_sel:[0,0,1]"],
  },
  {
    rule: "mfma-mixed",
    on: cdna3AndLater,
    reason: "the guides forward C only between MFMAs of equal passes",
    example: [
      "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[0:3]",
      "v_mfma_f32_4x4x4_16b_f16 a[0:3], v[0:1], v[2:3], a[0:3]",
    ],
  },
];

const named = (pattern) => ({ opcode }) => pattern.test(opcode.name);
const has = (traits) => ({ opcode }) => (opcode.traits & traits) !== 0;
const either = (test) => ({ earlier, at }) => [...earlier, at].some(test);
const isAsyncLoad = named(/_async_(to|from)_lds/);
const isHalf = named(/_d16|_store_b(8|16)$/);
const countOf = (instructions, test) => instructions.filter(test).length;

/**
 * `more` and `less` are the parts of the padding that may be stronger, and weaker, than LLVM's when `where` holds. It
 * gets the probe's `first` instruction, the one `at` which the two differ, all `earlier` ones, and our `rules`.
 */
export const DIFFERENCES = [
  {
    reason: "LLVM's passes set the rounding mode that some instructions expect, which is no hazard",
    on: isCdna,
    alsoOn: () => true,
    less: ["s_setreg_imm32_b32", "s_nop"],
    where: ({ llvm }) => "s_setreg_imm32_b32" in llvm,
    example: ["v_fract_f16 v0, v1", "s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s0", "v_fract_f16 v0, v1"],
  },
  {
    reason: "any VALU parts a comparison from a permute, and ours names no register",
    on: gfx12,
    more: ["v_cmp_eq_u32_e64"],
    less: ["v_mov_b32_e32"],
    where: ({ rules, llvm }) => rules.includes("cmpx-permlane") && llvm.v_mov_b32_e32 === 1,
    example: ["v_cmpx_eq_u32 v0, v1", "v_permlane16_b32 v2, v3, s0, s0"],
  },
  {
    reason: "a memory instruction may use one half of a VGPR while a load writes the other (llvm/llvm-project#194477)",
    on: gfx12,
    less: ["loadcnt", "dscnt", "xcnt", "vm_vsrc"],
    where: ({ first, at }) => isHalf(first) && isHalf(at),
    example: ["ds_load_u16_d16 v1, v0", "ds_load_u16_d16_hi v1, v0"],
  },
  {
    reason: "s_movreld writes a register, of which LLVM's description says nothing",
    on: gfx1250,
    alsoOn: () => true,
    more: ["xcnt", "sa_sdst", "va_sdst", "s_nop", "expcnt"],
    where: either(named(/^s_movreld/)),
    example: ["global_load_b32 v1, v0, s[0:1]", "s_movreld_b32 s0, 0"],
  },
  {
    reason: "a transcendental is a VALU that must keep clear of a WMMA, as in the guide and newer LLVM",
    on: gfx1250,
    more: ["v_nop"],
    where: ({ at, rules }) => rules.includes("wmma-gap") && has(Trait.Transcendental)(at),
    example: [WMMA, "v_exp_f32 v40, v0"],
  },
  {
    reason: "a scale is a source of a WMMA like its factors, though LLVM does not look at it",
    on: gfx1250,
    more: ["v_nop"],
    where: ({ at, rules }) => rules.includes("wmma-gap") && named(/_scale/)(at),
    example: [WMMA, "v_wmma_scale_f32_16x16x128_f8f6f4 v[40:47], v[48:63], v[64:79], v[40:47], v0, v1"],
  },
  {
    reason: "LLVM 22 overlooks a VOPD after a WMMA (llvm/llvm-project#183573), and after a transcendental",
    on: gfx1250,
    more: ["v_nop"],
    where: ({ at }) => at.opcode.components !== undefined,
    example: [WMMA, "v_dual_mov_b32 v8, 0 :: v_dual_mov_b32 v41, 0"],
  },
  {
    reason: "the f32 WMMA runs on the VALU, and LLVM takes it for neither a VALU nor a WMMA",
    on: gfx1250,
    more: ["v_nop"],
    where: ({ at, rules }) => rules.includes("wmma-gap") && named(/x4_f32$/)(at),
    example: [WMMA, "v_wmma_f32_16x16x4_f32 v[40:47], v[0:1], v[48:49], v[40:47]"],
  },
  {
    reason: "on A0 these run as an f8f6f4 WMMA with 8-bit factors, which takes longer",
    on: gfx1250,
    more: ["v_nop"],
    where: ({ first, rules }) => rules.includes("wmma-gap") && named(/^v_wmma.*x128_(fp|bf)8/)(first),
    example: ["v_wmma_f32_16x16x128_fp8_fp8 v[0:7], v[8:23], v[24:39], v[0:7]", "v_mov_b32 v40, v0"],
  },
  {
    reason: "we keep track of whole VGPRs around a transcendental, and LLVM of halves",
    on: gfx1250,
    more: ["v_nop"],
    where: ({ first, at, rules }) =>
      rules.includes("transcendental-gap") && [first, at].every(({ text }) => /\.[lh]\b/.test(text)),
    example: ["v_exp_f16 v0.l, v1.l", "v_add_f16 v2.l, v0.h, v0.h"],
  },
  {
    reason: "LLVM takes the part of a register that a write leaves alone for a source",
    on: gfx1250,
    less: ["v_nop"],
    where: ({ first, at }) =>
      has(Trait.Transcendental)(first) &&
      [first, at].some(({ opcode }) =>
        opcode.dpp !== "none" || /^v_(cvt_(sr|pk)_|fma_mix|permlane|writelane)/.test(opcode.name)
      ),
    example: ["v_exp_f32 v0, v1", "v_mov_b32_dpp v0, v2 row_shl:1"],
  },
  {
    reason: "LLVM 22 takes copies to and from LDS for VALUs (llvm/llvm-project#203292)",
    on: gfx1250,
    more: ["va_vdst", "vm_vsrc", "v_nop"],
    less: ["v_nop", "va_vdst"],
    where: either((each) => isAsyncLoad(each) || has(Trait.Tensor)(each)),
    example: ["v_exp_f32 v1, v0", ASYNC_LOAD],
  },
  {
    reason: "no memory instruction reads SCC, though LLVM waits as if one did while a barrier is writing it",
    on: gfx1250,
    less: ["xcnt"],
    where: ({ first, ours }) => named(/^s_barrier_(leave|signal_isfirst)/)(first) && "kmcnt" in ours,
    example: ["s_barrier_signal_isfirst -1", "global_store_b32 v[2:3], v0, off", "s_cmp_eq_u32 s0, 0"],
  },
  {
    reason: "tensor_stop reads no register",
    on: gfx1250,
    less: ["xcnt"],
    where: either(named(/^tensor_stop/)),
    example: ["tensor_stop", "s_mov_b32 exec_lo, 0"],
  },
  {
    reason: "A0 needs two v_nop before any write to MODE, and LLVM pads only one of bit 0",
    on: gfx1250,
    more: ["v_nop"],
    where: ({ rules }) => rules.includes("mode-write"),
    example: ["s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 0, 4), s0"],
  },
  {
    reason: "an asynchronous arrival has nothing to wait for unless a memory instruction came before",
    on: gfx1250,
    less: ["vm_vsrc"],
    where: ({ at, earlier }) => named(/async_barrier_arrive/)(at) && !earlier.some(has(Trait.Vmem | Trait.Lds)),
    example: ["ds_atomic_async_barrier_arrive_b64 v0"],
  },
  {
    reason: "a scalar load starts only when earlier vector accesses can no longer be replayed",
    on: gfx1250,
    less: ["xcnt"],
    where: ({ at, earlier }) => has(Trait.Smem)(at) && earlier.some(has(Trait.Vmem)),
    example: ["global_load_b32 v1, v0, s[0:1]", "s_load_b32 s0, s[2:3], 0x0"],
  },
  {
    reason: "an access that has completed has done with its sources, whatever else is in flight",
    on: gfx1250,
    less: ["xcnt", "vm_vsrc"],
    where: ({ ours, earlier }) =>
      "loadcnt" in ours || "dscnt" in ours || earlier.some(named(/^s_wait_(load|store|ds)cnt/)),
    example: ["global_load_b32 v2, v[2:3], off", "global_store_b32 v[4:5], v4, off", "v_mov_b32 v2, 0"],
  },
  {
    reason: "each kind of memory instruction reads its sources in order, so a partial wait holds when kinds mix",
    on: expert,
    less: ["vm_vsrc"],
    where: ({ ours, earlier }) =>
      "vm_vsrc" in ours &&
      new Set(earlier.filter(has(Trait.Vmem | Trait.Lds)).map(({ opcode }) => opcode.format)).size > 1,
    example: ["ds_store_b32 v0, v1", "ds_store_b32 v4, v5", LOAD.replace("v1", "v6"), "v_mov_b32 v0, 0"],
  },
  {
    reason: "LLVM 22 lets a wait on one counter vouch for the sources of instructions on another; newer LLVM does not",
    on: expert,
    more: ["vm_vsrc"],
    where: ({ earlier }) => earlier.some(named(/^s_wait_(load|store|ds)cnt/)),
    example: ["ds_store_b32 v0, v1", "s_wait_loadcnt 0", "v_mov_b32 v1, 0"],
  },
  {
    reason: "some operations on f64 are not in LLVM's list for the double-precision pipeline",
    on: expert,
    more: ["va_vdst"],
    where: ({ first, llvm }) => named(/_f64/)(first) && "va_vdst" in llvm,
    example: ["v_fmac_f64 v[0:1], v[2:3], v[4:5]", "v_mov_b32 v6, 0", "ds_store_b32 v7, v0"],
  },
  {
    reason: "each pipeline finishes its VALUs in order, so a partial wait holds when pipelines mix",
    on: expert,
    less: ["va_vdst"],
    where: ({ ours, earlier }) =>
      "va_vdst" in ours &&
      earlier.some((each) => has(Trait.Transcendental | Trait.Matrix)(each) || named(/_f64|^v_dot/)(each)),
    example: ["v_exp_f32 v2, v3", "v_mov_b32 v0, 0", "v_mov_b32 v1, 0", "ds_store_b32 v0, v0"],
  },
  {
    reason: "issue stalls at a full counter, so the oldest instruction is done",
    on: expert,
    alsoOn: () => true,
    less: ["vm_vsrc", "va_vdst", "lgkmcnt"],
    where: ({ llvm, earlier }) =>
      ("vm_vsrc" in llvm && countOf(earlier, has(Trait.Vmem | Trait.Lds)) > 7) || llvm.va_vdst === 14 ||
      llvm.lgkmcnt === 14,
    example: ["ds_store_b32 v0, v1", ...Array(7).fill("ds_store_b32 v4, v5"), "v_mov_b32 v0, 0"],
  },
  {
    reason: "loads of one kind return in order, whatever else shares their counter",
    on: isCdna,
    less: ["lgkmcnt", "vmcnt"],
    where: ({ llvm, earlier }) =>
      ("lgkmcnt" in llvm && countOf(earlier, has(Trait.Lds)) > 1 && earlier.some(has(Trait.Smem))) ||
      (countOf(earlier, has(Trait.Vmem | Trait.Lds)) > 2 && earlier.some(({ opcode }) => opcode.format === "FLAT")),
    example: ["ds_read_b32 v1, v0", "ds_read_b32 v2, v0", "s_load_dword s0, s[2:3], 0x0", "v_mov_b32 v3, v1"],
  },
  {
    reason: "LLVM flushes the scalar cache after atomics and coherent stores too, which do not stay in it",
    on: isCdna,
    less: ["s_dcache_wb", "s_nop"],
    where: ({ at, earlier }) => named(/^s_endpgm/)(at) && earlier.some(named(/^s_.*(store|atomic)/)),
    example: ["s_atomic_add s0, s[2:3], 0x0"],
  },
  {
    reason: "LLVM also puts an s_nop between a global wave sync and s_endpgm, beside the wait that parts them",
    on: isCdna,
    less: ["s_nop"],
    where: ({ at, earlier }) => named(/^s_endpgm/)(at) && named(/^ds_gws/)(earlier.at(-1)),
    example: ["ds_gws_sema_v gds"],
  },
  {
    reason: "LLVM refreshes VCCZ in any block that does not write VCC, and we follow the paths",
    on: isCdna,
    less: ["s_mov_b64"],
    where: ({ at, earlier }) =>
      named(/^s_cbranch_vcc/)(at) &&
      !earlier.some(({ text }) => /^(?!\w*(store|atomic|cmp_|cmpk|bitcmp|cmov))s_\w+ vcc_(lo|hi)/.test(text)),
    example: ["s_cbranch_vccz 0"],
  },
  {
    reason: "only a VALU's result needs wait states before DPP; LLVM counts a load's, after its wait, too",
    on: isCdna,
    less: ["s_nop"],
    where: ({ at, earlier }) =>
      at.opcode.dpp !== "none" &&
      earlier.filter((each) => !named(/^s_waitcnt/)(each)).slice(-1).some(has(Trait.Vmem | Trait.Lds)),
    example: ["ds_read_b32 v1, v0", "v_mov_b32_dpp v2, v1 row_shl:1"],
  },
  {
    reason: "the wait before a cache is invalidated depends on addresses: it is our rule memory-order",
    on: only("gfx90a"),
    less: ["vmcnt"],
    where: ({ at }) => named(/^buffer_wbinvl1/)(at),
    example: ["global_load_dword v1, v[2:3], off", "buffer_wbinvl1_vol"],
  },
  {
    reason: "the guides ask for three wait states after a dot product before an MFMA too",
    on: cdna3AndLater,
    alsoOn: isCdna,
    more: ["s_nop"],
    where: ({ at, earlier }) => earlier.slice(-3).some(named(/^v_dot/)) && has(Trait.Matrix)(at),
    example: ["v_dot4_i32_i8 v0, v1, v2, v3", "v_mfma_f32_4x4x1_16b_f32 a[0:3], v0, v1, 0"],
  },
  {
    reason: "LLVM forgets that the DPP form of a dot product is one",
    on: isCdna,
    more: ["s_nop"],
    where: ({ first, rules }) => rules.includes("dot-gap") && first.opcode.dpp !== "none",
    example: ["v_dot4c_i32_i8_dpp v0, v1, v2 row_shl:1", "v_mov_b32 v3, v0"],
  },
  {
    reason: "LLVM takes op_sel_hi of a packed operation for a write to the high half",
    on: cdna3AndLater,
    less: ["s_nop"],
    where: ({ first }) => first.opcode.format === "VOP3P" && !has(Trait.Matrix)(first),
    example: ["v_pk_add_f16 v0, v1, v2", "v_mov_b32 v3, v0"],
  },
  {
    reason: "these read the register that they write, of which LLVM's description says nothing",
    on: cdna3AndLater,
    alsoOn: isCdna,
    more: ["s_nop"],
    where: ({ at }) => named(/^v_pk_fmac|load_format_d16/)(at) || at.text.includes("UNUSED_PRESERVE"),
    example: ["v_mfma_f64_4x4x4_4b_f64 v[0:1], v[2:3], v[4:5], 0", "buffer_load_format_d16_x v0, off, s[0:3], 0"],
  },
  {
    reason: "LLVM 22 takes a load to LDS for a VALU",
    on: cdna3AndLater,
    less: ["s_nop"],
    where: ({ at, earlier }) => has(Trait.LdsDma)(at) && earlier.slice(-2).some(has(Trait.Valu)),
    example: ["v_rcp_f32 v0, v2", "global_load_lds_dword v[0:1], off"],
  },
  {
    reason: "LLVM looks only a few instructions back into a soft clause",
    on: (machine) => isCdna(machine) && machine.xnack !== "off",
    alsoOn: () => true,
    more: ["s_nop"],
    where: ({ rules, earlier }) => rules.includes("xnack-clause") && earlier.length > 5,
    example: [
      ...Array.from({ length: 21 }, (_, n) => `s_load_dword s${10 + n}, s[${n ? "2:3" : "0:1"}], 0x0`),
      "s_load_dword s0, s[2:3], 0x0",
    ],
  },
  {
    reason: "only the guides have the gap between a write to VSKIP and a vector instruction",
    on: isCdna,
    more: ["s_nop"],
    where: ({ at, rules }) => rules.includes("setreg-gap") && !has(Trait.Salu)(at),
    example: ["s_setreg_b32 hwreg(HW_REG_MODE), s0", "v_mov_b32 v0, 0"],
  },
];

export function explains({ on, alsoOn = on, more = [], less = [], where }, found) {
  const isPart = found.more.some((key) => more.includes(key)) || found.less.some((key) => less.includes(key));
  return isPart && alsoOn(found.machine) && where(found);
}

/** What is left of a disagreement without the listed differences, if anything. */
export function unexplained(found) {
  const listed = DIFFERENCES.filter((difference) => explains(difference, found));
  const [more, less] = ["more", "less"].map((way) =>
    found[way].filter((key) => !listed.some((difference) => difference[way]?.includes(key)))
  );
  return more.length + less.length > 0 ? { ...found, more, less } : undefined;
}
