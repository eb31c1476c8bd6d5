/**
 * Listings for `pair`, in which a user's pass adds, deletes and replaces instructions with no thought for hazards.
 *
 * @module
 */

const GFX12 = (v, s, n) => [
  `global_load_b32 v${v()}, v${v()}, s[${s(2)}]`,
  `global_store_b32 v${v()}, v${v()}, s[${s(2)}]`,
  `ds_load_b32 v${v()}, v${v()}`,
  `ds_store_b32 v${v()}, v${v()}`,
  `s_load_b32 s${s()}, s[${s(2)}], 0`,
  `s_load_b64 s[${s(2)}], s[${s(2)}], 0`,
  `s_wait_${["loadcnt", "dscnt", "kmcnt", "storecnt"][n(4)]} ${n(2)}`,
  `s_wait_alu depctr_${["va_vdst", "sa_sdst", "vm_vsrc"][n(3)]}(0)`,
  `s_setreg_imm32_b32 hwreg(26, 0, 2), ${2 * n(2)}`,
  `v_cmp_eq_u32 s${s()}, v${v()}, v${v()}`,
  `v_cmpx_eq_u32 0, v${v()}`,
  `v_permlane16_b32 v${v()}, v${v()}, s0, s1`,
  `s_getreg_b32 s${s()}, hwreg(2)`,
];

const COMMON = (v, s, n) => [
  `s_mov_b32 s${s()}, ${n(100)}`,
  `s_mov_b32 s${s()}, s${s()}`,
  `v_mov_b32 v${v()}, s${s()}`,
  `v_mov_b32 v${v()}, v${v()}`,
  `v_rcp_f32 v${v()}, v${v()}`,
  `v_readfirstlane_b32 s${s()}, v${v()}`,
  "v_nop",
  `s_nop ${n(3)}`,
];

const CDNA = (v, s, n) => [
  `global_load_dword v${v()}, v${v()}, s[${s(2)}]`,
  `global_store_dwordx4 v${v()}, v[0:3], s[${s(2)}]`,
  `ds_read_b32 v${v()}, v${v()}`,
  `ds_write_b32 v${v()}, v${v()}`,
  `s_load_dword s${s()}, s[${s(2)}], 0`,
  `s_load_dwordx2 s[${s(2)}], s[${s(2)}], 0`,
  `s_waitcnt ${["vmcnt", "lgkmcnt"][n(2)]}(${n(2)})`,
  `v_mfma_f32_16x16x4_f32 ${["v[4:7]", "a[0:3]"][n(2)]}, v${v()}, v${v()}, 0`,
  `v_accvgpr_read_b32 v${v()}, a${n(4)}`,
  `v_accvgpr_write_b32 a${n(6)}, v${v()}`,
  `v_mov_b32 v${8 * v()}, 0`,
  `v_mov_b32_dpp v${v()}, v${v()} quad_perm:[1,0,3,2]`,
  `s_mov_b32 m0, s${s()}`,
  "s_barrier",
  n(4) ? "s_set_gpr_idx_off" : "s_set_gpr_idx_on s0, gpr_idx(DST)",
  n(4) ? "s_setvskip 0, 0" : "s_setvskip s0, 0",
];

const GFX1250 = (v, s, n) => [
  ...GFX12(v, s, n),
  "v_wmma_f32_16x16x32_f16 v[8:15], v[0:7], v[32:39], 0",
  "v_wmma_f32_16x16x32_f16 v[0:7], v[16:23], v[32:39], v[8:15]",
  `s_set_vgpr_msb ${[0, 0, 1, 0x41][n(4)]}`,
  "s_wait_xcnt 0",
  "tensor_store_from_lds s[4:7], s[8:15]",
  "s_setreg_imm32_b32 hwreg(1, 25, 1), 1",
];

const FAMILIES = [
  { machine: { processor: "gfx1250", waveSize: 32 }, own: GFX1250, call: "s_call_i64", back: "s_set_pc_i64" },
  { machine: { processor: "gfx1201", waveSize: 32 }, own: GFX12, call: "s_call_b64", back: "s_setpc_b64" },
  { machine: { processor: "gfx942", waveSize: 64 }, own: CDNA, call: "s_call_b64", back: "s_setpc_b64" },
];

/** `n(count)` gives a random number below `count`. */
export function randomListing(n) {
  const { machine, own, call, back } = FAMILIES[n(FAMILIES.length)];
  const v = () => n(10);
  const s = (count = 1) => count === 1 ? n(12) : [0, 2, 4, 6, 8, 10].map((first) => `${first}:${first + 1}`)[n(6)];
  const pick = (pool) => pool[n(pool.length)];
  const any = () => pick([...COMMON(v, s, n), ...own(v, s, n)]);
  // The fewer kinds of change, the more the verifier leaves out.
  const added = [any, () => pick(COMMON(v, s, n)), () => `s_mov_b32 s${n(14)}, 0x1234`][n(3)];
  const [replaces, calls, rarity] = [n(3) === 0, n(4) === 0, 4 + n(20)];
  const body = (length, name) => {
    const lines = Array.from({ length }, () => {
      const line = n(12) === 0 ? `s_cbranch_scc0 ${name}${n(2)}` : any();
      if (n(rarity) !== 0) return line;
      return replaces && !line.includes("branch") && n(2)
        ? `- ${line}\n+user ${added()}`
        : `s_nop 0\n+user ${added()}\n${line}`;
    });
    for (const label of [0, 1]) lines.splice(n(length), 0, `${name}${label}:\n${any()}`);
    return lines.join("\n");
  };
  const listing = calls
    ? `${body(8, "a")}\n${call} s[30:31], f\n${body(8, "b")}\ns_endpgm\n.function f\n${body(8, "c")}\n${back} s[30:31]`
    : `${body(10 + n(30), "a")}\ns_endpgm`;
  return { listing, machine };
}
