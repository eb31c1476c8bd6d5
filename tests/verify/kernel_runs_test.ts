import assert from "node:assert/strict";
import { describeNote, verifyByExecution } from "../../lib/verify/execute/execute.ts";
import { pair } from "./pairs.ts";

const STORE = `s_mov_b64 s[4:5], 0
  v_mov_b32 v1, 0
  v_mov_b32 v2, s2
  global_store_b32 v1, v2, s[4:5]
  s_endpgm`;

function run(listing, { declares = [], kernel, ...options } = {}) {
  const { source, rewritten } = pair(listing, { kernel: { maxWorkgroupSize: 32, vgprCount: 16, ...kernel } });
  return verifyByExecution(source, rewritten, { declaredChanges: new Map([["user", declares]]), ...options });
}

/** The status, and all that is said about the kernel. */
function kernelOutcome({ status, failures, notRun }) {
  return `${status}: ${[...failures, ...notRun].filter(({ subject }) => subject === "kernel").map(describeNote)}`;
}

const countTo = (limit, added) =>
  `s_mov_b32 s2, 0
  s_mov_b32 s3, ${limit}
  loop:
  +user ${added}
  s_add_co_u32 s2, s2, 1
  s_cmp_lt_u32 s2, s3
  s_cbranch_scc1 loop
  ${STORE}`;

Deno.test("a declared change excuses other results, but no hang", () => {
  const outcome = (limit, added, options) =>
    kernelOutcome(run(countTo(limit, added), { declares: ["s2", "s3"], ...options }));
  assert.match(outcome(4, "s_mov_b32 s3, 5"), /^passed: .*user may change results.*holds 0x5, not 0x4/);
  assert.match(outcome(4, "s_mov_b32 s2, 0"), /^failed: .*the source ends; the rewrite hangs/);
  assert.match(outcome(1e6, "s_mov_b32 s2, 0", { stepBudget: 500 }), /^failed: .*has not ended.*the rewrite hangs/);
});

Deno.test("a longer loop is no hang, and one that outlasts the budget is no pass", () => {
  const longer = (stepBudget) => kernelOutcome(run(countTo(4, "s_mov_b32 s3, 3000"), { declares: ["s3"], stepBudget }));
  assert.match(longer(20_000), /^passed: .*holds 0xbb8, not 0x4/);
  assert.match(longer(2000), /^incomplete: .*may be a hang/);
});

Deno.test("a loop whose only progress is in memory is no hang", () => {
  const listing = `s_mov_b32 s3, 1
    v_mov_b32 v1, 0
    ds_store_b32 v1, v1
    loop:
    +user s_mov_b32 s3, 99
    ds_load_b32 v2, v1
    s_wait_dscnt 0
    v_add_nc_u32 v2, 1, v2
    ds_store_b32 v1, v2
    v_cmp_gt_u32 vcc_lo, s3, v2
    v_mov_b32 v2, 0
    s_cbranch_vccnz loop
    ${STORE}`;
  assert.match(kernelOutcome(run(listing, { declares: ["s3"], kernel: { ldsBytes: 4 } })), /^passed: .*LDS at 0x0/);
});

Deno.test("a rewrite may run any number of instructions for each of its source's", () => {
  assert.equal(kernelOutcome(run(countTo(50, `s_nop 0${"\n+user s_nop 0".repeat(1000)}`))), "passed: ");
});

Deno.test("a pass may add a barrier", () => {
  const listing = countTo(4, "s_barrier_signal -1\n+user s_barrier_wait -1");
  assert.equal(kernelOutcome(run(listing, { kernel: { maxWorkgroupSize: 64 } })), "passed: ");
});

Deno.test("a declared change excuses no new fault, deadlock or jump to itself", () => {
  const guarded = (code) =>
    `s_mov_b32 s2, 0
    +user s_mov_b32 s2, 1
    s_cmp_eq_u32 s2, 0
    s_cbranch_scc1 fine
    self:
    ${code}
    fine:
    ${STORE}`;
  for (
    const [code, ending] of [["s_trap 2", "stops with trap"], ["s_barrier_wait -1", "deadlocks"], [
      "s_branch self",
      "hangs",
    ]]
  ) {
    const verdict = run(guarded(code), { declares: ["s2"], kernel: { maxWorkgroupSize: 64 } });
    assert.match(kernelOutcome(verdict), new RegExp(`^failed: kernel k: the source ends; the rewrite ${ending}`));
  }
});

Deno.test("a declared change excuses nothing in a run that never met it", () => {
  const listing = `s_mov_b32 s2, 0
    +other s_mov_b32 s2, 1
    s_cmp_eq_u32 0, 0
    s_cbranch_scc1 fine
    +user s_mov_b32 s9, 1
    s_nop 0
    fine:
    ${STORE}`;
  assert.match(kernelOutcome(run(listing, { declares: ["s9"] })), /^failed: kernel k: memory at/);
});

Deno.test("one NaN passes for another only in a run that met the pass that makes them", () => {
  const listing = (condition) =>
    `s_mov_b32 s2, -1
    +other s_mov_b32 s2, -2
    s_cmp_eq_u32 0, ${condition}
    s_cbranch_scc1 fine
    +fp8-e5m3 s_nop 0
    s_nop 0
    fine:
    ${STORE}`;
  assert.match(kernelOutcome(run(listing(0))), /kernel k: memory at 0x0 holds 0xfffffffe/);
  assert.doesNotMatch(kernelOutcome(run(listing(1))), /kernel k/);
});

Deno.test("added instructions do not show in the clock", () => {
  const { status, kernels } = run(`+user s_nop 0\ns_get_shader_cycles_u64 s[2:3]\n${STORE}`);
  assert.deepEqual([status, kernels.executed], ["passed", 1]);
});

Deno.test("a kernel counts as compared only if it stores results, though its LDS is compared too", () => {
  const listing = (added) => `v_mov_b32 v1, 0\n+user ${added}\ns_nop 0\nds_store_b32 v1, v1\ns_endpgm`;
  const verdict = run(listing("s_nop 0"), { kernel: { ldsBytes: 64 } });
  assert.deepEqual([verdict.kernels.executed, verdict.wordsCompared, verdict.ldsWordsCompared > 0], [0, 0, true]);
  assert.match(kernelOutcome(verdict), /^passed: kernel k: it ends without a store/);
  assert.match(kernelOutcome(run(listing("v_mov_b32 v1, 4"), { kernel: { ldsBytes: 64 } })), /^failed: .*LDS at 0x0/);
});

Deno.test("results that leave by a tensor copy are compared, even after a multicast load", () => {
  const words = { 12: 1, 13: 0, 14: 0, 15: 0x80000000, 24: 2 << 16, 25: 8 << 16, 26: 0, 27: 8 << 16, 28: 0 };
  const copy = (mask, added) =>
    `${Object.entries(words).map(([sgpr, value]) => `s_mov_b32 s${sgpr}, ${value}`).join("\n")}
    s_or_b32 s24, s24, ${mask}
    tensor_load_to_lds s[12:15], s[24:31]
    s_wait_tensorcnt 0
    +user ${added}
    s_nop 0
    s_mov_b32 s14, 0x1000
    tensor_store_from_lds s[12:15], s[24:31]
    s_endpgm`;
  for (const mask of [0, 3]) {
    const options = { kernel: { ldsBytes: 64 } };
    assert.equal(run(copy(mask, "s_nop 0"), options).kernels.executed, 1);
    assert.match(kernelOutcome(run(copy(mask, "s_mov_b32 s13, 4"), options)), /^failed: kernel k: memory at 0x1000/);
  }
});

const TAKES_ARGUMENTS = { descriptor: { kernargBytes: 16 } };

/**
 * The kernel stores the word that lies `distance` bytes past its first instruction, plus what `index` puts in s12. Its
 * second argument is in s6. The rewrite moves the code, and leaves the address as it was.
 */
function readAt(distance, index, options) {
  const listing = (belowData) =>
    `start:
    s_load_b128 s[4:7], s[0:1], 0
    s_wait_kmcnt 0
    s_get_pc_i64 s[8:9]
    here:
    s_add_nc_u64 s[8:9], s[8:9], lit64({data - here - ${belowData}})
    ${index}
    s_load_b32 s2, s[8:9], s12
    s_wait_kmcnt 0
    v_mov_b32 v1, 0
    v_mov_b32 v2, s2
    global_store_b32 v1, v2, s[4:5]
    s_endpgm`;
  const { data, start } = pair(listing(0), { kernel: TAKES_ARGUMENTS }).oldLabels;
  return kernelOutcome(run(listing(data - start - distance), { kernel: TAKES_ARGUMENTS, ...options }));
}

const launchWith = (value) => ({ groups: 1, groupSize: 1, args: [new Uint32Array(1), { type: "u64", value }] });

Deno.test("a kernel that reads its code as data finds what the rewrite left there", () => {
  for (const index of ["s_mov_b32 s12, 4", "s_and_b32 s12, s6, 12"]) {
    assert.match(readAt(0, index), /^failed: kernel k: the load at 0x\w{4} .* reads code as data.*holds 0xbf9f0000/);
    assert.match(readAt(0, index, { launch: launchWith(4) }), /^failed: kernel k: memory at 0x\w+ holds 0xbf9f0000/);
  }
});

Deno.test("an invented index that runs from data into code is neither a failure nor a comparison", () => {
  const overrun = "s_cmp_gt_u32 s6, 1\ns_cselect_b32 s12, 64, 0";
  assert.match(readAt(-64, overrun), /^passed: kernel k: the load at 0x\w{4} .* runs past its data into the code/);
  assert.equal(readAt(-64, overrun, { launch: launchWith(1) }), "passed: ");
  assert.match(readAt(-64, overrun, { launch: launchWith(2) }), /^failed: /);
});

Deno.test("a given launch is compared in every workgroup", () => {
  const listing = `s_load_b64 s[4:5], s[0:1], 0
    s_wait_kmcnt 0
    v_mov_b32 v1, 7
    s_cmp_eq_u32 ttmp9, 2
    s_cbranch_scc0 store
    +user v_mov_b32 v1, 8
    s_nop 0
    store:
    global_store_b8 v0, v1, s[4:5]
    s_endpgm`;
  const outcome = (groups) =>
    kernelOutcome(
      run(listing, {
        kernel: TAKES_ARGUMENTS,
        declares: ["v1"],
        launch: { groups, groupSize: 1, args: [new Uint8Array(1)] },
      }),
    );
  assert.equal(outcome(2), "passed: ");
  assert.match(outcome(3), /^incomplete: kernel k: user may change.*memory at 0x\w+ holds 0x8, not 0x7/);
});
