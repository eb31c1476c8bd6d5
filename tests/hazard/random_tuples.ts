/**
 * Programs whose tuples of registers overlap in every way, across branches, loops and calls.
 *
 * @module
 */

const gfx12 = (v, s, n) => [
  `global_load_b128 ${v(4)}, ${v(2)}, off`,
  `global_load_b64 ${v(2)}, ${v(1)}, ${s(2)}`,
  `global_load_d16_hi_b16 ${v(1)}, ${v(1)}, ${s(2)}`,
  `global_store_b128 ${v(2)}, ${v(4)}, off`,
  `ds_load_b128 ${v(4)}, ${v(1)}`,
  `ds_store_b64 ${v(1)}, ${v(2)}`,
  `s_load_b128 ${s(4)}, ${s(2)}, 0`,
  `s_wait_${["loadcnt", "dscnt", "kmcnt", "storecnt"][n(4)]} ${n(3)}`,
  `s_wait_alu depctr_${["va_vdst", "vm_vsrc", "sa_sdst"][n(3)]}(${n(2)})`,
  `s_setreg_imm32_b32 hwreg(26, 0, 2), ${n(5) ? 2 : 0}`,
  `v_cmpx_eq_u32 0, ${v(1)}`,
  `v_movrels_b32 ${v(1)}, ${v(1)}`,
];

const gfx1250 = (v, s, n) => [
  ...gfx12(v, s, n),
  `v_wmma_f32_16x16x32_f16 ${v(8)}, ${v(8)}, ${v(8)}, ${v(8)}`,
  `v_wmma_f32_16x16x64_fp8_fp8 ${v(8)}, ${v(8)}, ${v(8)}, 0`,
  `v_pk_add_f32 ${v(2)}, ${v(2)}, ${v(2)}`,
  `s_set_vgpr_msb ${[0, 0, 0, 1, 0x41][n(5)]}`,
  `s_wait_xcnt ${n(2)}`,
  "s_setreg_imm32_b32 hwreg(1, 25, 1), 1",
  // Enough of these outlast the operands of WMMAs and transcendentals.
  Array(13).fill("v_mov_b32 v40, 0").join("\n"),
  `v_rcp_f32 ${v(1)}, ${v(1)}\n${Array(13).fill("v_mov_b32 v40, 0").join("\n")}`,
  "tensor_load_to_lds s[4:7], s[8:15]",
];

const cdna = (v, s, n) => [
  `global_load_dwordx4 ${v(4)}, ${v(2)}, off`,
  `global_store_dwordx4 ${v(1)}, ${v(4)}, ${s(2)}`,
  `ds_read_b64 ${v(2)}, ${v(1)}`,
  `ds_read_b128 ${v(4)}, ${v(1)}`,
  `s_load_dwordx4 ${s(4)}, ${s(2)}, 0`,
  `s_waitcnt ${["vmcnt", "lgkmcnt"][n(2)]}(${n(3)})`,
  `v_mfma_f32_16x16x16_f16 ${v(4)}, ${v(2)}, ${v(2)}, ${v(4)}`,
  `v_mfma_f32_32x32x8_f16 ${v(16)}, ${v(2)}, ${v(2)}, 0`,
  `v_mfma_f64_16x16x4_f64 ${v(8)}, ${v(2)}, ${v(2)}, 0`,
  `v_pk_add_f32 ${v(2)}, ${v(2)}, ${v(2)}`,
  `v_cmp_eq_u32 ${s(2)}, ${v(1)}, ${v(1)}`,
  n(4) ? "s_setvskip 0, 0" : "s_setvskip s0, 0",
];

const common = (v, s) => [
  `v_mov_b32 ${v(1)}, ${s(1)}`,
  `v_rcp_f32 ${v(1)}, ${v(1)}`,
  `v_readfirstlane_b32 ${s(1)}, ${v(1)}`,
  `s_mov_b64 ${s(2)}, ${s(2)}`,
  "v_nop",
];

const FAMILIES = [
  { machine: { processor: "gfx1250", waveSize: 32 }, own: gfx1250, call: "s_call_i64", back: "s_set_pc_i64" },
  { machine: { processor: "gfx1201", waveSize: 32 }, own: gfx12, call: "s_call_b64", back: "s_setpc_b64" },
  { machine: { processor: "gfx942", waveSize: 64 }, own: cdna, call: "s_call_b64", back: "s_setpc_b64" },
];

/** `n(count)` gives a random number below `count`. */
export function randomTuples(n) {
  const { machine, own, call, back } = FAMILIES[n(FAMILIES.length)];
  const tuple = (file, first, count) => count === 1 ? `${file}${first}` : `${file}[${first}:${first + count - 1}]`;
  const v = (count) => tuple("v", count === 1 ? n(24) : 2 * n(10), count);
  const s = (count) => tuple("s", count * n(12 / count), count);
  const any = () => {
    const pool = [...common(v, s), ...own(v, s, n)];
    return pool[n(pool.length)];
  };
  const body = (length, name) => {
    const lines = Array.from({ length }, () => n(7) === 0 ? `s_cbranch_scc0 ${name}${n(3)}` : any());
    for (const label of [0, 1, 2]) lines.splice(n(length), 0, `${name}${label}:\n${any()}`);
    return lines.join("\n");
  };
  const calls = `${call} s[30:31], f`;
  const text = n(3) > 0
    ? `${body(10 + n(40), "a")}\ns_endpgm`
    : `${body(9, "a")}\n${calls}\n${body(9, "b")}\n${calls}\n${any()}\ns_endpgm\n.function f\n${
      body(6, "c")
    }\n${back} s[30:31]`;
  return { text, machine };
}
