/** Waves that wait for each other in loops. In a wave64 two of them share one program counter, and must take turns. */

import assert from "node:assert/strict";
import { raiseToIR } from "../../lib/raise/raise.ts";
import {
  assertSameEverywhere,
  BARRIER,
  program,
  PROLOGUE,
  STORE_V3,
  transpilerTest,
  WAVE32,
  WAVE64,
} from "./support.ts";

const READ = "ds_load_b32 v3, v4\ns_wait_dscnt 0";
const IS_EARLY = "v_cmp_ne_u32 vcc_lo, s10, v3";

/** Loops of one trip each, round the body. */
const nested = (depth, body) =>
  depth === 0 ? body : `
    s_mov_b32 s${20 + depth}, 0
  level${depth}@:
    ${nested(depth - 1, body)}
    s_sub_co_u32 s${20 + depth}, s${20 + depth}, 1
    s_cbranch_scc0 level${depth}@`;

/** Each ends once the word at v4 is s10, and leaves that in v3. Labels end in `@`, to be made unique. */
const WAITS = {
  plain: `again@:\n${READ}\n${IS_EARLY}\ns_cbranch_vccnz again@`,
  counted: `
    s_mov_b32 s11, 0
  again@:
    ${READ}
    s_add_co_u32 s11, s11, 1
    s_cbranch_scc1 done@
    ${IS_EARLY}
    s_cbranch_vccnz again@
  done@:`,
  atomic: `
    v_mov_b32 v6, s10
  again@:
    ds_cmpstore_rtn_b32 v3, v4, v6, v6
    s_wait_dscnt 0
    ${IS_EARLY}
    s_cbranch_vccnz again@`,
  retrying: `
    v_mov_b32 v3, 0
  again@:
    ds_cmpstore_rtn_b32 v3, v4, v3, v3
    s_wait_dscnt 0
    ${IS_EARLY}
    s_cbranch_vccnz again@`,
  by_a_branch: `
    s_mov_b32 s11, 0
  again@:
    ${READ}
    ${IS_EARLY}
    s_cbranch_vccnz test@
    s_mov_b32 s11, 1
  test@:
    s_cmp_eq_u32 s11, 0
    s_cbranch_scc1 again@`,
  through_scratch: `
  again@:
    ${READ}
    scratch_store_b32 off, v3, off
    s_wait_storecnt 0
    scratch_load_b32 v3, off, off
    s_wait_loadcnt 0
    ${IS_EARLY}
    s_cbranch_vccnz again@`,
  at_a_spilled_address: `
    scratch_store_b32 off, v4, off
  again@:
    scratch_load_b32 v6, off, off
    s_wait_loadcnt 0
    ds_load_b32 v3, v6
    s_wait_dscnt 0
    scratch_store_b32 off, v3, off offset:4
    ${IS_EARLY}
    s_cbranch_vccnz again@`,
  sweeping: `
  again@:
    s_mov_b32 s11, 0
  next@:
    v_mov_b32 v6, s11
    ds_load_b32 v3, v6
    s_wait_dscnt 0
    s_sub_co_u32 s11, s11, 4
    s_cbranch_scc0 next@
    ${IS_EARLY}
    s_cbranch_vccnz again@`,
  deeply_nested: `again@:\n${nested(10, READ)}\n${IS_EARLY}\ns_cbranch_vccnz again@`,
  with_two_entries: `
    v_mov_b32 v3, -1
    s_bitcmp1_b32 s10, 1
    s_cbranch_scc1 test@
  again@:
    ${READ}
  test@:
    ${IS_EARLY}
    s_cbranch_vccnz again@`,
  past_a_barrier: `
  again@:
    s_cmp_eq_u32 s10, 99
    s_cbranch_scc0 skip@
    ${BARRIER}
  skip@:
    ${READ}
    ${IS_EARLY}
    s_cbranch_vccnz again@`,
};

/** The waves pass a count round twice, so whichever half of a wave64 runs first has to wait for the other. */
const relay = (name, wait) => {
  const turn = (label) => `
    ${wait.replaceAll("@", `_${name}_${label}`)}
    v_mad_u32 v7, v7, 17, v3
    v_add_nc_u32 v3, 1, v3
    ds_store_b32 v4, v3
    s_wait_dscnt 0
    s_add_co_u32 s10, s10, 4`;
  return `.kernel ${name} lds=4
    ${PROLOGUE}
    v_mov_b32 v4, 0
    v_mov_b32 v7, v2
    ds_store_b32 v4, v4
    ${BARRIER}
    v_readfirstlane_b32 s10, v0
    s_lshr_b32 s10, s10, 5
    ${turn("first")}
    ${turn("second")}
    ${BARRIER}
    ${READ}
    v_add_nc_u32 v3, v3, v7
    ${STORE_V3}`;
};

transpilerTest("waves that wait for each other in loops all get their turn", async () => {
  const text = Object.entries(WAITS).map(([name, wait]) => relay(name, wait)).join("\n");
  await assertSameEverywhere(program(text, { scratchBytes: 16 }), { groupSizes: [128] });
});

const store = (offset, value) => `v_mov_b32 v6, ${value}\nds_store_b32 v4, v6 offset:${offset}\ns_wait_dscnt 0`;
const IS_SET = "s_wait_dscnt 0\nv_cmp_ne_u32 vcc_lo, 0, v3";

/** One lane of each of two waves runs these. s10 is 0 in one wave and 1 in the other. */
const CONTESTS = {
  looking_under_a_lock: `
    s_cmp_eq_u32 s10, 0
    s_cbranch_scc1 lock@
  late@:
    ds_load_b32 v3, v4 offset:8
    ${IS_SET}
    s_cbranch_vccz late@
  lock@:
    v_mov_b32 v6, 1
    ds_storexchg_rtn_b32 v3, v4, v6
    ${IS_SET}
    s_cbranch_vccnz lock@
    ${store(8, 1)}
    v_mov_b32 v6, s10
    ds_add_u32 v4, v6 offset:4
    ds_load_b32 v3, v4 offset:4
    ${IS_SET}
    s_cbranch_vccnz done@
    ${store(0, 0)}
    s_branch lock@
  done@:
    ${store(0, 0)}`,
  retaking_at_once: `
    s_cmp_eq_u32 s10, 0
    s_cbranch_scc1 hold@
  late@:
    ${READ}
    ${IS_SET}
    s_cbranch_vccz late@
  watch@:
    ${READ}
    ${IS_SET}
    s_cbranch_vccnz watch@
    ${store(4, 1)}
    s_branch done@
  hold@:
    ${store(0, 0)}
    s_nop 0
    ${store(0, 1)}
    ds_load_b32 v3, v4 offset:4
    ${IS_SET}
    s_cbranch_vccz hold@
  done@:`,
  backing_off: `
    v_lshlrev_b32 v4, 2, s10
    v_xor_b32 v5, 4, v4
  again@:
    ${store(0, 1)}
    ds_load_b32 v3, v5
    ${IS_SET}
    s_cbranch_vccz done@
    ${store(0, 0)}
    s_branch again@
  done@:
    ${store(0, 0)}`,
  with_a_scalar_poll: `
    s_mov_b32 s12, 0
  again@:
    s_load_b32 s11, s[4:5], 0x1000 scope:SCOPE_DEV
    s_wait_kmcnt 0
    s_cmp_eq_u32 s11, 0
    s_cbranch_scc0 done@
    s_cmp_eq_u32 s10, 0
    s_cbranch_scc1 again@
    s_add_co_u32 s12, s12, 1
    s_cmp_eq_u32 s12, 5
    s_cbranch_scc0 again@
    v_mov_b32 v6, 1
    global_store_b32 v4, v6, s[4:5] offset:0x1000 scope:SCOPE_DEV
    s_wait_storecnt 0
    s_branch again@
  done@:`,
};

const contest = (name, body, flip) =>
  `.kernel ${name}${flip} lds=12
  ${PROLOGUE}
  v_mov_b32 v4, 0
  ${[0, 4, 8].map((offset) => store(offset, 0)).join("\n")}
  ${BARRIER}
  v_readfirstlane_b32 s10, v0
  s_lshr_b32 s10, s10, 5
  s_xor_b32 s10, s10, ${flip}
  s_mov_b32 exec_lo, 1
  ${body.replaceAll("@", `_${name}${flip}`)}
  v_mov_b32 v3, v2
  ${STORE_V3}`;

transpilerTest("neither half of a wave64 can starve the other", async () => {
  const text = Object.entries(CONTESTS).flatMap(([name, body]) => [0, 1].map((flip) => contest(name, body, flip)));
  await assertSameEverywhere(program(text.join("\n")), { targets: [WAVE64], groups: 1 });
});

const loop = (body) =>
  program(
    `${PROLOGUE}
    v_readfirstlane_b32 s9, v0
    v_mov_b32 v4, 0
  again:
    ${body}
    s_sub_co_u32 s9, s9, 1
    s_cbranch_scc0 again
  done:
    ${STORE_V3}`,
    { ldsBytes: 512 },
  );

Deno.test("the halves take turns only in a loop that a read can end", () => {
  const takesTurns = (body) => /^ {2}switch /m.test(raiseToIR(loop(body), WAVE64).ir);
  const adds = `${READ}\nv_add_nc_u32 v4, v3, v4`;
  assert.equal(takesTurns(adds), false);
  assert.equal(takesTurns(`${adds}\n${IS_EARLY}\ns_cbranch_vccz done`), true);
});

Deno.test("a load that can end its loop is volatile, wherever it looks", () => {
  const isVolatile = (body) =>
    raiseToIR(loop(`${body}\n${IS_EARLY}\ns_cbranch_vccz done`), WAVE32).ir.includes("volatile");
  assert.equal(isVolatile(READ), true);
  assert.equal(isVolatile(`${READ}\nv_add_nc_u32 v4, 4, v4`), true);
  assert.equal(raiseToIR(loop(`${READ}\nv_add_nc_u32 v4, v3, v4`), WAVE32).ir.includes("volatile"), false);
});

transpilerTest("a read after a signal is no wait if every way back to it passes the barrier", async () => {
  const bytes = loop(`
    ds_store_b32 v4, v4
    s_bitcmp1_b32 s6, 0
    s_cbranch_scc1 skip
    s_barrier_signal -1
    s_bitcmp1_b32 s6, 1
    s_cbranch_scc1 late
    ${READ}
  late:
    s_barrier_wait -1
  skip:
    v_add_nc_u32 v3, 7, v3
    v_cmp_eq_u32 vcc_lo, 7, v3
    s_cbranch_vccnz done`);
  await assertSameEverywhere(bytes, { targets: [WAVE32, WAVE64] });
});

Deno.test("a loop that rereads an argument waits for nothing", () => {
  const bytes = program(`
    s_barrier_signal -1
  again:
    s_load_b32 s8, s[0:1], 0
    s_wait_kmcnt 0
    s_add_co_u32 s9, s9, 1
    s_cmp_lt_u32 s9, s8
    s_cbranch_scc1 again
    s_barrier_wait -1
    s_endpgm`);
  assert.ok(raiseToIR(bytes, WAVE64).ok);
});

transpilerTest("taking turns does not make a kernel use the entry values that it ignores", async () => {
  const bytes = loop(`
    ds_store_b32 v4, v4
    s_bitcmp1_b32 s9, 0
    s_cbranch_scc1 skip
    ${READ}
    v_cmp_ne_u32 vcc_lo, 0, v3
    s_cbranch_vccnz done
  skip:
    s_bfe_u32 s11, ttmp8, 0x50019
    v_add_nc_u32 v3, s11, v2`);
  await assertSameEverywhere(bytes, { targets: [WAVE64] });
});
