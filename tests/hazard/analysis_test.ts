/** How the analysis follows marks through the control flow. What each rule asks for is LLVM's to judge. */

import assert from "node:assert/strict";
import { decodeObject } from "../../lib/analysis/decode.ts";
import { findHazards } from "../../lib/hazard/check.ts";
import { jumpTiming } from "../../lib/hazard/jumps.ts";
import { timingsFor } from "../../lib/isa/rules/tables.ts";
import { Timings } from "../../lib/isa/rules/timing.ts";
import { readCodeObject } from "../../lib/object/read.ts";
import { assembleProgram } from "../support/program.ts";

const load = (vgpr) => `global_load_b32 v${vgpr}, v0, s[0:1]`;
const use = (vgpr) => `v_mov_b32 v30, v${vgpr}`;
const CALL = "s_call_i64 s[30:31], f";
const RETURN = "s_set_pc_i64 s[30:31]";
const REPLAYS = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1";
const schedule = (mode) => `s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), ${mode}`;

function check(lines, choice) {
  const { bytes, labels } = assembleProgram(lines.flat().join("\n"), { vgprCount: 1024 });
  return { findings: findHazards(decodeObject(readCodeObject(bytes)), choice), labels };
}

function mends(...lines) {
  return check([...lines, "s_endpgm"]).findings.map(({ severity, rule, mend }) =>
    `${severity} ${rule}: ${mend.before}`
  );
}

Deno.test("the mend is the weakest wait that every path allows", () => {
  const younger = [load(2), "s_cbranch_scc1 join", load(3), "join:"];
  assert.deepEqual(mends(load(1), ...younger, use(1)), ["error load-result: s_wait_loadcnt 1"]);
  assert.deepEqual(mends(load(1), ...younger, "s_wait_loadcnt 2", use(1)), ["error load-result: s_wait_loadcnt 1"]);
  assert.deepEqual(mends(load(1), ...younger, "s_wait_loadcnt 1", use(1)), []);
});

Deno.test("one missing wait is one finding, and one wait serves all the operands", () => {
  const later = ["s_cbranch_scc1 on", use(1), "on:", use(2)];
  assert.deepEqual(mends(load(1), load(2), load(3), "v_add_f32 v30, v1, v2", ...later), [
    "error load-result: s_wait_loadcnt 1",
  ]);
});

Deno.test("on gfx1201, only the last write to VCC must be waited for", () => {
  const errors = (...lines) => {
    const read = "v_cndmask_b32 v0, v1, v2, vcc_lo";
    const text = [read, ...lines, read, "s_endpgm"].join("\n");
    const { bytes } = assembleProgram(text, {}, { processor: "gfx1201", waveSize: 32 });
    return findHazards(decodeObject(readCodeObject(bytes))).map(({ mend }) => mend.before);
  };
  const [scalar, vector] = ["s_mov_b32 vcc_lo, 1", "v_cmp_eq_u32 vcc_lo, 0, v1"];
  const [afterScalar, afterVector] = ["s_wait_alu depctr_sa_sdst(0)", "s_wait_alu depctr_va_vcc(0)"];
  assert.deepEqual(errors(scalar, vector), [afterVector]);
  assert.deepEqual(errors(scalar, vector, afterVector), []);
  assert.deepEqual(errors(vector, scalar), [afterScalar]);
  assert.deepEqual(errors(vector, scalar, afterScalar), []);
});

Deno.test("a full counter retires its oldest load", () => {
  const younger = (count) => Array.from({ length: count }, (_, n) => load(40 + n));
  assert.deepEqual(mends(load(1), younger(62), use(1)), ["error load-result: s_wait_loadcnt 62"]);
  assert.deepEqual(mends(load(1), younger(63), use(1)), []);
});

Deno.test("scalar loads return in any order", () => {
  const loads = ["s_load_b32 s4, s[0:1], 0", "s_load_b32 s5, s[0:1], 4"];
  assert.deepEqual(mends(loads, "s_wait_kmcnt 1", "s_mov_b32 s6, s4"), ["error scalar-result: s_wait_kmcnt 0"]);
});

Deno.test("a finding gives the path round a loop, with each jump that is taken", () => {
  const { findings: [finding, ...others], labels } = check([
    ["top:", use(1), "cause:", load(1), "skip:", "s_cbranch_scc1 back", "s_wait_loadcnt 0"],
    ["back:", "s_cbranch_vccz top", "s_endpgm"],
  ]);
  assert.deepEqual(others, []);
  assert.deepEqual(finding.path, [labels.cause, labels.skip, labels.back, labels.top]);
  assert.deepEqual([finding.register, finding.cause.instruction, finding.kernel], ["v1", load(1), "k"]);
});

Deno.test("marks go into a callee and come back, but only to the call that had them", () => {
  const callee = (...body) => ["s_endpgm", ".function f", ...body, RETURN];
  assert.deepEqual(mends(load(1), CALL, callee(use(1))), ["error load-result: s_wait_loadcnt 0"]);
  assert.deepEqual(mends(CALL, use(1), callee(load(1))), ["error load-result: s_wait_loadcnt 0"]);
  assert.deepEqual(mends(load(1), CALL, use(1), callee(load(2))), ["error load-result: s_wait_loadcnt 1"]);
  assert.deepEqual(mends(load(1), CALL, use(1), callee("s_wait_loadcnt 0")), []);
  assert.deepEqual(mends(CALL, use(1), load(1), CALL, callee("s_nop 0")), []);
});

Deno.test("what an unknown caller may have left, and a gap across a call, are listed only on request", () => {
  const lines = ["v_exp_f32 v1, v0", CALL, "s_endpgm", ".function f", use(1), RETURN];
  assert.deepEqual(check(lines).findings, []);
  const all = check(lines, { all: true }).findings.filter(({ certainty }) => certainty === "doubtful");
  assert.deepEqual(all.map(({ rule, severity }) => `${severity} ${rule}`).slice(0, 3), [
    "warning load-result",
    "warning lds-result",
    "warning transcendental-gap",
  ]);
});

Deno.test("registers are told apart by their banks", () => {
  assert.deepEqual(mends("s_set_vgpr_msb 0x40", load(1), use(1)), []);
  const { findings } = check(["s_set_vgpr_msb 0x41", load(1), use(1), "s_endpgm"]);
  assert.deepEqual(findings.map(({ register }) => register), ["v257"]);
});

Deno.test("a bank that is not known makes a warning, and only of the operands in that position", () => {
  const either = (mode) => ["s_cbranch_scc1 join", `s_set_vgpr_msb ${mode}`, "join:", load(1), use(1)];
  assert.deepEqual(mends(...either(0x10)), ["error load-result: s_wait_loadcnt 0"]);
  for (const mode of [0x01, 0x40, 0x41]) {
    assert.deepEqual(mends(...either(mode)), ["warning load-result: s_wait_loadcnt 0"]);
  }
});

Deno.test("a memory instruction may use the half of a register that a load does not write", () => {
  const low = "global_load_d16_b16 v1, v0, s[0:1]";
  assert.deepEqual(mends(low, "global_load_d16_hi_b16 v1, v0, s[0:1]"), []);
  assert.equal(mends(low, low).length, 1);
  assert.equal(mends(low, "global_load_d16_hi_b16 v1, v0, s[0:1]", "global_store_b16 v0, v1, s[0:1]").length, 1);
});

Deno.test("expert scheduling holds from the write of its mode until the next", () => {
  const pair = ["v_mov_b32 v1, 0", "ds_store_b32 v0, v1"];
  assert.deepEqual(mends(pair, schedule(2)), []);
  assert.deepEqual(mends(schedule(2), pair), ["error expert-valu-result: s_wait_alu depctr_va_vdst(0)"]);
  assert.deepEqual(mends(schedule(2), schedule(0), pair), []);
  assert.equal(mends(schedule(2), "s_cbranch_scc1 on", schedule(0), "on:", pair).length, 1);
});

Deno.test("under expert scheduling, a WMMA is done once a plain VALU that could have used its result is", () => {
  const after = (count, ...wait) =>
    mends(
      schedule(2),
      "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], 0",
      `.repeat ${count}, v_mov_b32 v40, 0`,
      wait,
      "ds_store_b32 v41, v1",
    );
  assert.deepEqual([after(23).length, after(24).length], [1, 0]);
  assert.deepEqual(
    [after(10, "s_wait_alu depctr_va_vdst(2)").length, after(11, "s_wait_alu depctr_va_vdst(2)").length],
    [1, 0],
  );
});

Deno.test("a source can be replayed until its access, or a later one, is done, or a jump is taken", () => {
  const [store, overwrite] = ["global_store_b32 v0, v1, s[0:1]", "v_mov_b32 v1, 0"];
  assert.deepEqual(mends(REPLAYS, store, load(2), overwrite), ["error replay-source: s_wait_xcnt 1"]);
  assert.equal(mends(REPLAYS, load(2), store, "s_wait_loadcnt 0", overwrite).length, 1);
  assert.deepEqual(mends(REPLAYS, store, load(2), "s_wait_loadcnt 0", overwrite), []);
  assert.deepEqual(mends(REPLAYS, store, "s_branch on", "on:", overwrite), []);
  const arms = ["s_cbranch_scc1 other", store, "s_wait_storecnt 0", "s_branch on", "other:"];
  assert.deepEqual(mends(REPLAYS, arms, "global_load_b32 v2, v1, s[0:1]", "s_wait_loadcnt 0", "on:", overwrite), []);
});

Deno.test("a warning is given once for its cause, and hides no error", () => {
  const lines = ["global_load_async_to_lds_b32 v1, v0, s[0:1]", "ds_load_b32 v2, v1", "ds_load_b32 v3, v1", use(2)];
  assert.deepEqual(mends(lines), ["warning copy-to-lds: s_wait_asynccnt 0", "error lds-result: s_wait_dscnt 1"]);
});

Deno.test("a WMMA's gap is that of the object's stepping, unless one is asked for", () => {
  const lines = ["v_wmma_f32_16x16x64_fp8_fp8 v[0:7], v[8:15], v[16:23], 0", "v_nop", use(1), "s_endpgm"];
  const count = (head, stepping) => check([head, lines], { stepping }).findings.length;
  assert.deepEqual([count(".kernel k"), count(".kernel k revision=A0"), count(".kernel k", "a0")], [0, 1, 1]);
});

Deno.test("what the table of one stepping says of an instruction is never taken for another's", () => {
  const { program } = decodeObject(readCodeObject(assembleProgram("s_endpgm").bytes));
  const timings = new Timings(timingsFor(program.isa, "b0").table);
  const jump = jumpTiming(program.target, timings);
  assert.equal(timings.all[jump.id], jump);
});
