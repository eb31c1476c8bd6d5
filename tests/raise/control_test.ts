/** Calls through pointers, barriers of every kind, clocks and messages. */

import assert from "node:assert/strict";
import { runKernel } from "../../lib/emulate/run.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { raiseToIR } from "../../lib/raise/raise.ts";
import {
  assertSameEverywhere,
  BARRIER,
  EXECUTED,
  failureOf,
  GFX1250,
  GFX942,
  inPairs,
  kernels,
  loweredFromPortableIr,
  outputOf,
  program,
  STORE_V3,
  transpiled,
  transpilerTest,
  WAVE32,
} from "./support.ts";

let labels = 0;
const addressOf = (name, first = 10) => {
  const pair = `s[${first}:${first + 1}]`, pc = `pc${labels++}`;
  return `s_get_pc_i64 ${pair}\n${pc}:\ns_add_nc_u64 ${pair}, ${pair}, lit64({${name} - ${pc}})`;
};
const IS_ODD_WAVE = "v_readfirstlane_b32 s8, v0\ns_bitcmp1_b32 s8, 5";
const CALL = "v_mov_b32 v3, v2\ns_swap_pc_i64 s[30:31], s[10:11]";
const FUNCTIONS = `
  .function f
    v_mad_u32 v3, v3, 3, 7
    s_set_pc_i64 s[30:31]
  .function g
    v_mad_u32 v3, v3, 5, 1
    s_set_pc_i64 s[30:31]`;

transpilerTest("calls go through spilled, selected and tabled addresses", async () => {
  const select = () =>
    `${addressOf("f")}\n${addressOf("g", 12)}\n${IS_ODD_WAVE}\ns_cselect_b64 s[10:11], s[10:11], s[12:13]`;
  const bodies = {
    spilled: `${addressOf("h")}
      v_mov_b64 v[4:5], s[10:11]
      scratch_store_b64 off, v[4:5], off
      scratch_load_b64 v[6:7], off, off
      s_wait_loadcnt 0
      v_readfirstlane_b32 s10, v6
      v_readfirstlane_b32 s11, v7
      ${CALL}`,
    selected: `${select()}\n${CALL}`,
    tabled: `${addressOf("data")}
      ${IS_ODD_WAVE}
      s_cselect_b32 s8, 8, 0
      s_load_b64 s[10:11], s[10:11], s8
      s_wait_kmcnt 0
      ${CALL}`,
    tail: `${select()}\nv_mov_b32 v3, v2\ns_call_i64 s[30:31], jumps`,
  };
  await assertSameEverywhere(program(`.data 16\n.pointer 0, f\n.pointer 8, g
    ${kernels(bodies, "scratch=16")}
    ${FUNCTIONS}
    .function h
      v_not_b32 v3, v3
      s_set_pc_i64 s[30:31]
    .function jumps
      s_set_pc_i64 s[10:11]`));
});

transpilerTest("a call through a pointer that is not to one of the object's functions traps", async () => {
  const body = `s_load_b64 s[10:11], s[6:7], 0\ns_wait_kmcnt 0\n${CALL}`;
  const source = program(`.data 8\n.pointer 0, f\n${kernels({ k: body })}\n${FUNCTIONS}`);
  const output = await transpiled(source, WAVE32), input = new Uint32Array(2048);
  input[0] = readCodeObject(source).symbols.find(({ name }) => name === "f").address;
  assert.throws(() => outputOf(output, { input }), /trap/);
});

transpilerTest("a function's address from another copy of the object is not taken for this one's", async () => {
  const gives = `${
    addressOf("f")
  }\nv_mov_b64 v[4:5], s[10:11]\nglobal_store_b64 v1, v[4:5], s[4:5] scale_offset\ns_endpgm`;
  const takes = `s_load_b64 s[10:11], s[6:7], 0\ns_wait_kmcnt 0\n${CALL}`;
  const source = program(`.data 8\n.pointer 0, f\n${kernels({ gives, takes })}\n${FUNCTIONS}`);
  await inPairs([GFX1250, GFX942], async (target) => {
    const object = readCodeObject(await transpiled(source, target)), address = new Uint32Array(256);
    const faultOf = (kernel, base, args) => runKernel(object, { kernel, base, groups: 1, groupSize: 32, args }).fault;
    assert.equal(faultOf("gives", 2 ** 40, [address, new Uint32Array(256)]), undefined);
    assert.equal(faultOf("takes", 2 ** 40, [new Uint32Array(256), address]), undefined);
    assert.equal(faultOf("takes", 2 ** 41, [new Uint32Array(256), address])?.kind, "trap");
  });
});

const returning = (before) =>
  program(`${kernels({ k: "v_mov_b32 v3, v2\ns_call_i64 s[30:31], f\nv_not_b32 v3, v3" }, "scratch=16")}
    .function f
      ${before}
      s_set_pc_i64 s[30:31]`);

Deno.test("a return to an address that was computed or read from shared memory is refused", () => {
  for (
    const before of [
      "s_add_nc_u64 s[30:31], s[30:31], 4",
      "s_load_b64 s[30:31], s[6:7], 0\ns_wait_kmcnt 0",
      "s_bitcmp1_b32 ttmp9, 0\ns_cselect_b32 s30, s30, s4",
      "v_add_nc_u32 v4, s30, v2\nv_readfirstlane_b32 s30, v4",
      "s_mov_b32 s30, 64",
    ]
  ) assert.match(failureOf(returning(before)).reason, /indirect-control-flow|kernel-boundary-violation/, before);
});

transpilerTest("a return address may be spilled, and traps if it comes back changed", async () => {
  const spill = (change) =>
    `v_writelane_b32 v4, s30, 0
    scratch_store_b32 off, v4, off
    ${change}
    scratch_load_b32 v5, off, off
    s_wait_loadcnt 0
    v_readlane_b32 s30, v5, 0`;
  await assertSameEverywhere(returning(spill("")), { targets: [WAVE32] });
  const output = await transpiled(returning(spill("scratch_store_b32 off, v2, off")), WAVE32);
  assert.throws(() => outputOf(output), /trap/);
});

transpilerTest("a cluster of a fixed shape keeps its ids and its multicast loads on every target", async () => {
  const body = `
    s_getreg_b32 s8, hwreg(28, 21, 4)
    s_getreg_b32 s9, hwreg(28, 6, 4)
    s_cmp_lg_u32 s9, 0
    s_add_co_ci_u32 s8, s8, s8
    ${["ttmp6", "ttmp7", "ttmp9"].map((id) => `s_mul_i32 s8, s8, 1021\ns_add_co_u32 s8, s8, ${id}`).join("\n")}
    s_mov_b32 m0, 0xfff
    cluster_load_b32 v3, v0, s[6:7] scale_offset
    s_wait_loadcnt 0
    s_mul_hi_u32 s9, s8, 0x9e3779b1
    s_and_b32 s9, s9, 0x7ff
    v_mov_b32 v4, s9
    v_add_nc_u32 v3, s8, v3
    global_atomic_add_u32 v4, v3, s[4:5] scale_offset scope:SCOPE_DEV
    s_endpgm`;
  const bytes = program(kernels({ k: body }), { clusterDims: [2, 3, 2], descriptor: { rsrc2: 7 << 7 | 2 << 1 } });
  await assertSameEverywhere(bytes, { groups: [4, 6, 4] });
});

Deno.test("a kernel that may wait for another workgroup of its cluster is for gfx1250 alone", () => {
  const body = `again:
    global_load_b32 v3, v1, s[4:5] scope:SCOPE_DEV
    s_wait_loadcnt 0
    ${BARRIER}
    v_cmp_eq_u32 vcc_lo, 0, v3
    s_cbranch_vccnz again`;
  const [alone, clustered] = [{}, { clusterDims: [2, 1, 1] }].map((spec) => program(kernels({ k: body }), spec));
  assert.deepEqual([raiseToIR(alone, WAVE32).ok, raiseToIR(clustered, GFX1250).ok], [true, true]);
  assert.match(failureOf(clustered, WAVE32).detail, /another workgroup of its cluster/);
});

transpilerTest("named barriers are kept on gfx1250", async () => {
  const exchange = (signal) => `
    s_mov_b32 m0, 0x20005
    s_barrier_init m0
    ${BARRIER}
    s_barrier_join 5
    v_lshlrev_b32 v4, 2, v0
    ds_store_b32 v4, v2
    s_wait_dscnt 0
    ${signal}
    s_barrier_wait 1
    v_xor_b32 v4, 128, v4
    ds_load_b32 v3, v4
    ${BARRIER}
    s_get_barrier_state s8, 5
    s_wait_kmcnt 0
    ${BARRIER}
    s_barrier_leave
    s_wait_kmcnt 0
    v_add_nc_u32 v3, s8, v3`;
  const bodies = { constant: exchange("s_barrier_signal 5"), in_m0: exchange("s_barrier_signal m0") };
  const bytes = program(kernels(bodies, "lds=512"), { descriptor: { rsrc3: 2 << 14 } });
  await assertSameEverywhere(bytes, { targets: [GFX1250] });
});

transpilerTest("one wave is told that it came first, on each wave32 target", async () => {
  const body = `
    s_cmp_eq_u32 0, 0
    s_barrier_signal_isfirst -1
    s_barrier_wait -1
    s_wait_kmcnt 0
    s_cselect_b32 s8, 1, 0
    v_mov_b32 v4, s8
    v_mov_b32 v5, 4000
    global_atomic_add_u32 v5, v4, s[4:5]
    v_mov_b32 v3, v2`;
  await assertSameEverywhere(program(kernels({ k: body })), { targets: [GFX1250, WAVE32] });
});

transpilerTest("both clocks advance", async () => {
  const waitFor = (name, read) => `
    ${read("s[8:9]")}
    s_wait_kmcnt 0
  ${name}:
    s_sleep_var s8
    ${read("s[10:11]")}
    s_wait_kmcnt 0
    s_sub_co_u32 s10, s10, s8
    s_cmp_lt_u32 s10, 100
    s_cbranch_scc1 ${name}
    v_mov_b32 v3, v2`;
  await assertSameEverywhere(program(kernels({
    time: waitFor("time_passes", (pair) => `s_sendmsg_rtn_b64 ${pair}, sendmsg(MSG_RTN_GET_REALTIME)`),
    cycles: waitFor("cycles_pass", (pair) => `s_get_shader_cycles_u64 ${pair}`),
  })));
});

transpilerTest("each source wave sends its own interrupt", async () => {
  const M0 = 125,
    source = program(kernels({
      k: "v_readfirstlane_b32 s8, v0\ns_mov_b32 m0, s8\ns_sendmsg sendmsg(MSG_INTERRUPT)\nv_mov_b32 v3, v2",
    }));
  await inPairs(EXECUTED, async (target) => {
    const sent = [], args = [new Uint32Array(256), new Uint32Array(256)];
    const trace = (wave, { opcode, words }) => {
      if (opcode.name === "s_sendmsg" && (words[0] & 15) === 1) sent.push(wave.sgprs[M0]);
    };
    runKernel(readCodeObject(await transpiled(source, target)), { groups: 1, groupSize: 96, args, trace });
    assert.deepEqual(sent.sort((a, b) => a - b), [0, 32, 64]);
  });
});

const range = (length, line) => Array.from({ length }, (_, n) => line(n)).join("\n");
/** For 16 groups of eight VGPRs in each of three banks. */
const eachSum = (banks, line) =>
  range(3, (bank) => `s_set_vgpr_msb ${banks * bank}\n${range(16, (n) => line(32 + 8 * n, 16 * bank + n))}`);

transpilerTest("an instruction before a barrier keeps its VGPR banks", async () => {
  const product = (first) =>
    `v_wmma_i32_16x16x64_iu8 v[${first}:${first + 7}], v[8:15], v[16:23], v[${first}:${first + 7}]`;
  const body = `
    ${range(16, (n) => `v_alignbit_b32 v${8 + n}, v2, v2, ${n}`)}
    ${eachSum(0x40, (first, sum) => range(8, (n) => `v_mov_b32 v${first + n}, ${8 * sum + n}`))}
    v_readfirstlane_b32 s8, v0
    s_and_b32 s8, s8, 1
  again:
    ${eachSum(0x50, (first) => `${product(first)}\ns_barrier_signal -1\ns_barrier_wait -1`)}
    s_sub_co_u32 s8, s8, 1
    s_cbranch_scc0 again
    .repeat 8, v_nop
    ${eachSum(0x10, (first) => range(8, (n) => `v_mad_u32 v2, v2, 31, v${first + n}`))}
    s_set_vgpr_msb 0
    v_mov_b32 v3, v2`;
  const bytes = program(kernels({ k: body }, "vgprs=768 workgroup=64"));
  assert.equal(raiseToIR(bytes, GFX1250).ir.match(/ = phi <8 x i32> /g).length, 48, "each sum should have one phi");
  await assertSameEverywhere(bytes, { targets: [GFX1250] });
});

transpilerTest("it keeps them in IR for no target in particular too", async () => {
  const products = (first) => range(8, (n) => `v_mul_lo_u32 v${first + n}, v${first + n}, v${first + (n + 1) % 8}`);
  const body = `
    ${eachSum(0x40, (first, sum) => range(8, (n) => `v_mad_u32 v${first + n}, v2, ${8 * sum + n}, v1`))}
    s_and_b32 s8, ttmp9, 1
  again:
    ${eachSum(0x45, (first) => `${products(first)}\ns_barrier_signal -1\ns_barrier_wait -1`)}
    s_sub_co_u32 s8, s8, 1
    s_cbranch_scc0 again
    ${eachSum(0x10, (first) => range(8, (n) => `v_mad_u32 v2, v2, 31, v${first + n}`))}
    s_set_vgpr_msb 0
    v_mov_b32 v3, v2`;
  const bytes = program(kernels({ k: body }, "vgprs=768 workgroup=64"));
  await assertSameEverywhere(bytes, { targets: [GFX1250], build: loweredFromPortableIr });
});

transpilerTest("a load stays before the barrier, though only a later block uses it", async () => {
  const body = `
    v_lshlrev_b32 v4, 2, v0
    ds_store_b32 v4, v2
    ${BARRIER}
    v_xor_b32 v5, 0x180, v4
    ds_load_b32 v3, v5
    ${BARRIER}
    v_readfirstlane_b32 s8, v0
    s_bitcmp1_b32 s8, 6
    s_cbranch_scc1 overwrite
    ${STORE_V3}
  overwrite:
    ds_store_b32 v4, v1
    s_endpgm`;
  const reversed = body.replace("s_cbranch_scc1", "s_cbranch_scc0").replaceAll("overwrite", "other");
  await assertSameEverywhere(program(kernels({ body, reversed }, "lds=512")), { groupSizes: [128] });
});
