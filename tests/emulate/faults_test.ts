import assert from "node:assert/strict";
import { describeFault } from "../../lib/emulate/fault.ts";
import { runKernel } from "../../lib/emulate/run.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { assembleProgram, buildProgram } from "../support/program.ts";
import { faultOf } from "./support.ts";

function launch(text, options = {}, kernel = {}) {
  return runKernel(readCodeObject(buildProgram(text, kernel)), { groups: 1, groupSize: 64, ...options });
}

const LOAD = "global_load_b32 v2, v1, s[0:1]\n";
const LDS_LOAD = "ds_load_b32 v2, v1\n";

/** The kind of fault, what its reason must say, the code, and a repair as a text and its replacement. */
const FAULTS = [
  [
    "outstanding-load",
    /v2 is read before the s_wait_loadcnt/,
    `${LOAD}s_wait_dscnt 0\nv_mov_b32 v3, v2`,
    "dscnt",
    "loadcnt",
  ],
  ["outstanding-load", /v2 is overwritten/, `${LOAD}s_nop 0\nv_mov_b32 v2, 0`, "s_nop", "s_wait_loadcnt"],
  ["outstanding-load", /v2 is overwritten/, `${LOAD}s_nop 0\n${LOAD}`, "s_nop", "s_wait_loadcnt"],
  [
    "outstanding-load",
    /s_wait_dscnt/,
    `${LDS_LOAD}ds_load_b32 v3, v1\ns_wait_dscnt 2\nv_mov_b32 v4, v2`,
    "cnt 2",
    "cnt 1",
  ],
  ["outstanding-load", /v2 is read/, "ds_load_u16_d16_hi v2, v1\nv_mov_b16 v3.l, v2.h", "v2.h", "v2.l"],
  ["outstanding-load", /v2 is read/, `${LDS_LOAD}.repeat 62, ds_nop\nv_mov_b32 v3, v2`, "62", "63"],
  [
    "outstanding-load",
    /s4 is read/,
    "s_load_b32 s4, s[0:1], 0\ns_load_b32 s5, s[0:1], 0\ns_wait_kmcnt 1\ns_mov_b32 s6, s4",
    "cnt 1",
    "cnt 0",
  ],
  [
    "outstanding-load",
    /s4 is overwritten/,
    "s_load_b32 s4, s[0:1], 0\ns_nop 0\ns_mov_b32 s4, 0",
    "s_nop 0",
    "s_wait_idle",
  ],
  ["register-range", /v32 is read, but the wave has 32/, "v_add_f64 v[2:3], v[32:33], v[2:3]", "32:33", "30:31"],
  ["register-range", /v257 is overwritten/, "s_set_vgpr_msb 0x40\nv_mov_b32 v1, 0", "0x40", "0x01"],
  ["register-range", /v41 is read/, "s_mov_b32 m0, 40\nv_movrels_b32 v1, v1", "40", "4"],
  ["register-range", /s204/, "s_mov_b32 m0, 200\ns_movrels_b32 s1, s4", "200", "20"],
  [
    "stray-access",
    /reads 4 bytes at global address 0xffd/,
    "global_load_b32 v2, v1, s[0:1] offset:4093",
    "4093",
    "4092",
  ],
  ["stray-access", /scratch address 0x100/, "scratch_store_b32 off, v1, off offset:256", "256", "252"],
  ["stray-access", /misaligned/, "ds_add_u64 v1, v[2:3] offset:4", "offset:4", "offset:8"],
  ["bad-jump", /inside an instruction/, "s_cbranch_scc0 1\ns_mov_b32 s0, 0xbf800001", "scc0 1", "scc0 2"],
  ["bad-jump", /outside the code/, "s_set_pc_i64 s[0:1]", "s_set", "s_get"],
  ["illegal-instruction", /padding/, "s_code_end", "s_code_end", "s_nop 0"],
  ["trap", /trap 2/, "s_trap 2", "trap", "nop"],
  ["unmodelled", /does not model s_alloc_vgpr/, "s_alloc_vgpr 32", "s_alloc_vgpr", "s_nop"],
  ["unmodelled", /nothing receives message 0x9/, "s_sendmsg 9", "9", "sendmsg(MSG_INTERRUPT)"],
  ["hazard", /bank switch/, "s_setreg_b32 hwreg(1, 0, 2), s0\ns_set_vgpr_msb 1", "\n", "\ns_nop 0\n"],
];

Deno.test("Wave reports each kind of fault, and runs the repaired code", () => {
  for (const [kind, reason, broken, from, to] of FAULTS) {
    const fault = faultOf(broken, { vgprCount: 32 });
    assert.equal(fault?.kind, kind, broken);
    assert.match(fault.reason, reason);
    assert.equal(faultOf(broken.replace(from, to), { vgprCount: 32 }), undefined, broken);
  }
});

Deno.test("Wave lets one LDS load follow another into a register", () => {
  assert.equal(faultOf(LDS_LOAD + LDS_LOAD), undefined);
});

Deno.test("Wave jumps over data that would swallow the next instruction", () => {
  assert.equal(faultOf("s_branch over\n.long 0xbe8000ff\nover:\ns_nop 0"), undefined);
});

Deno.test("runKernel() stops an endless loop at its budget", () => {
  const { instructions, fault } = launch("again:\ns_branch again", { stepBudget: 1234 });
  assert.deepEqual([instructions, fault.kind], [1234, "step-budget"]);
  assert.deepEqual(launch("s_nop 0\ns_endpgm", { stepBudget: 4 }), { instructions: 4, fault: undefined, hazards: [] });
});

const FIRST_WAVE_SKIPS = "s_bitcmp0_b32 ttmp8, 25\ns_cbranch_scc1 skip\n";

Deno.test("runKernel() finds a deadlock, and says where", () => {
  const { bytes, labels } = assembleProgram(
    `${FIRST_WAVE_SKIPS}s_barrier_signal -1\nskip:\ns_barrier_wait -1\ns_endpgm`,
  );
  const { fault } = runKernel(readCodeObject(bytes), { groups: 1, groupSize: 64 });
  const where = `0x${labels.skip.toString(16)} (s_barrier_wait) in wave 0 of workgroup 0,0,0`;
  assert.equal(
    describeFault(fault),
    `deadlock at ${where}: 2 waves left, and each waits for a barrier that nothing can complete`,
  );
});

Deno.test("runKernel() drops an ended wave from its barrier", () => {
  assert.equal(launch(`${FIRST_WAVE_SKIPS}s_barrier_signal -1\ns_barrier_wait -1\nskip:\ns_endpgm`).fault, undefined);
});

Deno.test("runKernel() elects one wave with isfirst, whose answer comes late", () => {
  const text =
    "s_barrier_signal_isfirst -1\ns_wait_kmcnt 0\ns_cbranch_scc0 done\ns_nop 0\ndone:\ns_barrier_wait -1\ns_endpgm";
  assert.deepEqual(launch(text, { groupSize: 128 }), { instructions: 4 * 5 + 1, fault: undefined, hazards: [] });
  assert.match(launch(text.replace("s_wait_kmcnt", "s_nop")).fault.reason, /scc is read/);
});

Deno.test("runKernel() refuses a store to the object's own code", () => {
  const { fault } = launch("s_get_pc_i64 s[0:1]\nv_mov_b32 v1, 0\nglobal_store_b32 v1, v1, s[0:1]\ns_endpgm");
  assert.deepEqual([fault.kind, fault.instruction], ["stray-access", "global_store_b32"]);
});

Deno.test("runKernel() loads code across a 4 GiB boundary, so that a lost carry shows", () => {
  const jump = (carry) =>
    `s_get_pc_i64 s[0:1]\nhere:\ns_add_co_u32 s0, s0, lit({lo far - here})\n${carry}\ns_set_pc_i64 s[0:1]
    .repeat 1000, s_nop 0\nfar:\ns_endpgm`;
  assert.equal(launch(jump("s_add_co_ci_u32 s1, s1, 0")).fault, undefined);
  assert.equal(launch(jump("s_nop 0")).fault.kind, "bad-jump");
});
