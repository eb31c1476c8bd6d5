import assert from "node:assert/strict";
import { describeViolation, verifyRewrite } from "../../lib/verify/verify.ts";
import { rewrite } from "../../mod.ts";
import { buildProgram } from "../support/program.ts";
import { accepts, pair, rejects, violationsOf } from "./pairs.ts";
import { Mutant } from "./subject.ts";

const LOAD = "global_load_b32 v1, v0, s[0:1]";
const OTHER_LOAD = "global_load_b32 v2, v0, s[0:1]";
const USE = "v_mov_b32 v3, v1";
const COPY = "global_load_async_to_lds_b32 v4, v0, s[0:1]";
const WMMA = "v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[32:39], 0";
const EXPERT = "s_setreg_imm32_b32 hwreg(26, 0, 2), 2";
const DECLARED = ["v1", "v2", "v3", "v9", "v16", "s4", "s5", "scc", "exec", "memory", "mode"];

const program = (listing) => `v_nop\n${listing}\ns_endpgm`;
const good = (listing, options) => accepts(program(listing), { declares: DECLARED, ...options });
const bad = (listing, rule, options) =>
  rejects(program(listing), new RegExp(`^hazard.*\\(${rule}\\)`), { declares: DECLARED, ...options });
const deleted = (text) => `- ${text}\n+user s_nop 0`;

Deno.test("a hazard names its rule, both instructions and what is missing", () => {
  const listing = program(`first:\n${LOAD}\n${OTHER_LOAD}\nsecond:\n+user ${USE}`);
  const { first, second } = pair(listing).labels;
  const [violation, ...others] = violationsOf(listing, { declares: DECLARED });
  assert.deepEqual(others, []);
  assert.deepEqual(
    [violation.kind, violation.rule, violation.firstAddress, violation.address],
    ["hazard", "load-result", first, second],
  );
  assert.match(
    describeViolation(violation),
    /v_mov_b32 at \w+ uses .* global_load_b32 at \w+; it lacks s_wait_loadcnt 1$/,
  );
});

Deno.test("added code may be neither end of a shortfall, though the source's own may stay", () => {
  good(`${LOAD}\n+user s_nop 0\n${USE}`);
  bad(`${LOAD}\n+user ${USE}\n${USE}`, "load-result");
  bad(`${LOAD}\n- ${USE}\n+user v_add_nc_u32 v3, 0, v1`, "load-result");
  bad(`+user ${LOAD}\n${USE}`, "load-result");
  bad(`+user v_rcp_f32 v1, v0\n${USE}`, "transcendental-(gap|nop)");
  good(`+user v_rcp_f32 v1, v0\n+user v_nop\n${USE}`);
  bad("s_wait_alu 0\n> far s[8:9]\ns_getreg_b32 s0, hwreg(2)", "status-read");
  good("s_wait_alu 0\n> s_branch 0\ns_getreg_b32 s0, hwreg(2)");
  // Both marks are as long, and the source has that shortfall.
  good("v_nop\n+user s_mov_b32 s4, 0\ns_getreg_b32 s0, hwreg(2)");
});

Deno.test("the source's code may not fall short anew, or by more", () => {
  bad(`${LOAD}\n${deleted("s_wait_loadcnt 0")}\n${USE}`, "load-result");
  bad(`${LOAD}\n${OTHER_LOAD}\n- s_wait_loadcnt 1\n+user s_wait_loadcnt 2\n${USE}`, "load-result");
  good(`${LOAD}\n${OTHER_LOAD}\n- s_wait_loadcnt 0\n+user s_wait_loadcnt 1\n${USE}`);
  bad(`${LOAD}\n${deleted(OTHER_LOAD)}\ns_wait_loadcnt 1\n${USE}`, "load-result");
  bad(`${LOAD}\n${deleted(OTHER_LOAD)}\n${USE}`, "load-result");
  bad(`v_rcp_f32 v1, v0\n${deleted("v_nop")}\n${USE}`, "transcendental-(gap|nop)");
  good(`${LOAD}\n${deleted("s_wait_loadcnt 0")}\ns_wait_loadcnt 0\n${USE}`);
});

Deno.test("a full counter retires its oldest load", () => {
  const others = (count) => "global_inv\n".repeat(count);
  good(`${LOAD}\n${others(63)}+user ${USE}`);
  bad(`${LOAD}\n${others(62)}+user ${USE}`, "load-result");
});

Deno.test("an erratum that may remain may not get worse", () => {
  const options = { mayRemain: () => true };
  good(`${WMMA}\nv_nop\n+user s_nop 0\nv_mov_b32 v3, v8`, options);
  bad(`${WMMA}\n${deleted("v_nop")}\nv_mov_b32 v3, v8`, "wmma-gap", options);
  // With no lane left, the moves may be skipped.
  const moves = "v_mov_b32 v40, 0\n".repeat(4);
  bad(`${WMMA}\n+user s_mov_b32 exec_lo, s0\n${moves}v_mov_b32 v3, v8`, "wmma-gap", options);
  const listing = program(`${WMMA}\nsecond:\nv_mov_b32 v3, v8`);
  const { second } = pair(listing).oldLabels;
  accepts(listing, { mayRemain: (erratum, at) => erratum === "wmma-hazard" && at === second });
  rejects(listing, /^erratum.*wmma-hazard/, { mayRemain: (_, at) => at !== second });
});

Deno.test("marks go round loops, over joins, into calls and out of them", () => {
  bad(`top:\n+user ${USE}\n${LOAD}\ns_cbranch_scc0 top`, "load-result");
  bad(`${LOAD}\ns_cbranch_scc0 on\ns_wait_loadcnt 0\non:\n+user ${USE}`, "load-result");
  bad(`${LOAD}\ns_cbranch_scc0 on\n${OTHER_LOAD}\non:\ns_wait_loadcnt 1\n+user ${USE}`, "load-result");
  const back = "s_set_pc_i64 s[30:31]";
  const calling = (before, after, body) =>
    `${before}\ns_call_i64 s[30:31], f\n${after}\ns_endpgm\n.function f\ns_wait_idle\n${body}\n${back}`;
  bad(calling("", `+user ${USE}`, LOAD), "load-result");
  good(calling(LOAD, `+user ${USE}`, ""));
  bad(calling("v_rcp_f32 v1, v0", "", `+user ${USE}`), "transcendental-(gap|nop)");
  bad(calling("", "", `+user ${LOAD}`), "result-at-return");
  bad(`s_endpgm\n.function f\n+user s_mov_b32 s4, 0\ns_wait_idle\n${back}`, "scalar-result");
});

Deno.test("a replay ends at a jump that is taken, and when its access completes", () => {
  const overwrite = "+user s_mov_b32 s4, 0";
  const store = "global_store_b32 v0, v1, s[4:5]";
  bad(`${store}\ns_cbranch_scc0 on\n${overwrite}\ns_nop 0\non:`, "replay-(copy-)?source");
  good(`${store}\ns_cbranch_scc0 on\ns_endpgm\non:\n${overwrite}`);
  good(`${store}\ns_wait_storecnt 0\n${overwrite}`);
  bad(`${store}\ns_wait_loadcnt 0\n${overwrite}`, "replay-(copy-)?source");
  // Each path ends it by another counter.
  const load = "global_load_b32 v1, v0, s[4:5]";
  good(
    `s_cbranch_scc0 a\n${load}\ns_wait_loadcnt 0\na:\ns_cbranch_scc0 b\n${store}\ns_wait_storecnt 0\nb:\n${overwrite}`,
  );
});

Deno.test("registers are told apart by bank, and an unknown bank is any", () => {
  const declares = ["v3"];
  good(`${LOAD}\ns_set_vgpr_msb 1\n+user ${USE}`, { declares });
  bad(`${LOAD}\ns_cbranch_scc0 on\ns_set_vgpr_msb 1\non:\n+user ${USE}`, "load-result", { declares });
  bad(`s_set_vgpr_msb 0xc0\n${LOAD}\ns_set_vgpr_msb 3\n+user ${USE}`, "load-result", { declares });
});

Deno.test("a rule about addresses guards removals only", () => {
  const read = "ds_load_b32 v5, v6";
  good(`+user ${COPY}\n${read}`);
  good(`${COPY}\n+user ds_store_b32 v6, v6`);
  const rule = "(copy-to-lds|memory-order)";
  bad(`${COPY}\n${deleted("s_wait_asynccnt 0")}\n${read}`, rule);
  bad(`${COPY}\n${deleted(COPY)}\ns_wait_asynccnt 1\n${read}`, rule);
  good(`${COPY}\n${deleted("s_wait_asynccnt 0")}\ns_wait_asynccnt 0\n${read}`);
  good(`${COPY}\n- s_wait_asynccnt 1\n+user s_wait_asynccnt 0\n${read}`);
});

Deno.test("a double-buffered loop may not lose its waits, unless the pass declares that", () => {
  // The source reads LDS with a copy in flight too, and as long a one.
  const load = "s_pack_hh_b32_b16 s24, 0, s24\ns_wait_alu depctr_sa_sdst(0)\ntensor_load_to_lds s[12:15], s[24:31]";
  const loop = (wait) => `${load}\ntop:\n${load}\n${wait}\nds_store_b32 v5, v6\ns_cbranch_scc0 top`;
  const lost = loop(deleted("s_wait_tensorcnt 1"));
  good(loop("s_wait_tensorcnt 1\n+user s_nop 0"));
  const rules = violationsOf(program(lost), { mayRemain: () => true }).map(({ rule }) => rule);
  assert.ok(rules.includes("copy-to-lds"), rules.join());
  good(lost, { declares: ["waits"] });
});

Deno.test("changes: [waits] takes the source's waits and ticks as done, and no more", () => {
  const options = { declares: ["waits", "v3"] };
  good(`${LOAD}\n${deleted("s_wait_loadcnt 0")}\n${USE}`, options);
  good(`${LOAD}\n${deleted(OTHER_LOAD)}\ns_wait_loadcnt 1\n${USE}`, options);
  bad(`${LOAD}\n${deleted("s_wait_loadcnt 1")}\n+user ${USE}`, "load-result", options);
  const wider = "global_load_b32 v2, v0, s[0:1] offset:4";
  bad(`${LOAD}\n- ${OTHER_LOAD}\n+user ${wider}\ns_wait_loadcnt 2\n+user ${USE}`, "load-result", options);
});

for (const waveSize of [32, 64]) {
  const machine = { processor: "gfx1201", waveSize };
  Deno.test(`gfx1201 wave${waveSize}: an added VALU's read of an SGPR binds the source's scalar code`, () => {
    const rest = (wait) => `s_mov_b32 s4, 1\n${wait}\ns_mov_b32 s0, s4`;
    bad(`+user v_mov_b32 v9, s5\n${rest("")}`, "sgpr-reread", machine);
    good(`+user v_mov_b32 v9, s5\n${rest("+hazards s_wait_alu depctr_sa_sdst(0)")}`, machine);
    good(`+user v_mov_b32 v9, s6\n${rest("")}`, machine);
    good(`v_mov_b32 v8, s4\n+user v_mov_b32 v9, s5\n${rest("")}`, machine);
  });

  Deno.test(`gfx1201 wave${waveSize}: what a deleted instruction did for later code must be made up`, () => {
    const permute = "v_permlane16_b32 v1, v2, s0, s1";
    bad(`v_cmpx_eq_u32 0, v0\n${deleted("v_mov_b32 v9, 0")}\n${permute}`, "cmpx-permlane", machine);
    bad(`${LOAD}\n${deleted("global_inv")}\ns_wait_loadcnt 1\n${USE}`, "load-result", machine);
    good(deleted("global_inv"), machine);
  });
}

/** The rule, the source's code before and after the site, and what a pass adds there. */
const MENDED = [
  ["load-result", `${LOAD}\n${OTHER_LOAD}`, USE, ""],
  ["load-result", "", LOAD, USE],
  ["lds-result", "ds_load_b32 v1, v0", USE, ""],
  ["scalar-result", "s_load_b32 s4, s[0:1], 0", "s_mov_b32 s5, s4", ""],
  ["replay-source", "global_store_b32 v0, v3, s[0:1]", USE, ""],
  ["transcendental-gap", "", "v_rcp_f32 v1, v0", USE],
  ["wmma-gap", WMMA, "v_mov_b32 v3, v8", ""],
  ["wmma-gap", WMMA, "v_mov_b32 v16, 0", ""],
  ["expert-valu-result", `${EXPERT}\nv_mov_b32 v7, 0`, "ds_store_b32 v7, v7", ""],
  ["expert-memory-source", `${EXPERT}\nds_store_b32 v3, v3`, USE, ""],
  ["status-read", "s_mov_b32 s0, 0", "s_getreg_b32 s4, hwreg(2)", ""],
  ["cmpx-permlane", "v_cmpx_eq_u32 0, v0", "v_permlane16_b32 v1, v2, s0, s1", ""],
  ["perm-follower", "", "v_perm_pk16_b4_u4 v[2:3], v2, v3, v[4:5]", "s_mov_b32 s0, 0"],
  [
    "tensor-count",
    ".repeat 11, tensor_store_from_lds s[12:15], s[24:31]",
    "tensor_store_from_lds s[12:15], s[24:31]",
    "",
  ],
];

/** A counted wait lets one more be in flight. Anything else becomes a hint, which does nothing. */
const weakened = (text) =>
  /cnt 0x/.test(text) ? text.replace(/0x\w+$/, (count) => String(Number(count) + 1)) : "s_delay_alu 0";

for (const [rule, before, added, after] of MENDED) {
  Deno.test(`verifyRewrite() misses none of the engine's mends for ${rule} at ${added}`, async () => {
    const source = buildProgram(`v_nop\n${before}\ns_sleep 1\n${after}\ns_endpgm`, { vgprCount: 64 });
    const p = { match: "s_sleep", after: added, changes: DECLARED };
    const recipe = { version: 1, passes: "p", define: { p } };
    const { bytes, refusals } = await rewrite(source, { recipe });
    assert.deepEqual(refusals, []);
    const options = { declaredChanges: new Map([["p", DECLARED]]), mayRemain: () => true };
    const mends = new Mutant(bytes).instructions().filter(({ text }) => text.startsWith("hazards "));
    const broken = mends.flatMap((_, n) =>
      [weakened, () => "s_delay_alu 0"].map((damage) => {
        const mutant = new Mutant(bytes).edit(/^hazards /, damage, (all) => [all[n]]);
        return verifyRewrite(source, mutant.bytes, options).violations.map(({ rule }) => rule);
      })
    );
    assert.ok(
      broken.every((rules) => rules.length > 0) && broken.flat().includes(rule),
      JSON.stringify([mends, broken]),
    );
  });
}

/** Code that a far jump may not part, or that it or a correction must wait in. */
const TOUCHY = [
  "s_wait_alu 0\ns_getreg_b32 s4, hwreg(2)",
  "s_wait_idle\ns_nop 0\ns_getreg_b32 s4, hwreg(33)",
  "s_wait_alu depctr_vm_vsrc(0)\nds_atomic_async_barrier_arrive_b64 v1\ns_wait_alu depctr_vm_vsrc(0)",
  "v_perm_pk16_b4_u4 v[2:3], v2, v3, v[4:5]\nv_nop",
];

Deno.test("the engine's far jumps break no rule, wherever their windows end", async () => {
  const recipe = { version: 1, passes: "p", define: { p: { match: "s_sleep", before: "s_nop 1" } } };
  const moves = (count) => "s_mov_b32 s0, 0\n".repeat(count);
  for (const code of TOUCHY) {
    for (let gap = 0; gap < 6; gap++) {
      for (
        const text of [`s_sleep 1\n${moves(gap)}${code}\n${moves(8)}`, `${moves(8)}${code}\n${moves(gap)}s_sleep 1\n`]
      ) {
        const source = buildProgram(`.bss 1000000\n${text}s_endpgm`);
        const { refusals } = await rewrite(source, { recipe, placement: "trampoline", farJump: "set-pc" });
        assert.deepEqual(refusals.map(({ reason }) => reason), [], text);
      }
    }
  }
});

Deno.test("the correction of a get-pc may share its shortfall, and have no other", async () => {
  const source = buildProgram(`s_endpgm
    .function f
    s_get_pc_i64 s[2:3]
    s_add_nc_u64 s[2:3], s[2:3], 64
    s_load_b32 s0, s[2:3], 0
    ds_load_2addr_b32 v[2:3], v1 offset1:1
    s_set_pc_i64 s[30:31]`);
  const { status, refusals } = await rewrite(source, { placement: "relocate" });
  assert.deepEqual([status, refusals], ["rewritten", []]);
  const corrected = (wait) =>
    `s_load_b32 s2, s[0:1], 0\n${wait}\ns_get_pc_i64 s[2:3]\n> s_add_nc_u64 s[2:3], s[2:3], 4\ns_nop 0`;
  good(corrected(""));
  bad(corrected(deleted("s_wait_kmcnt 0")), "scalar-result");
});
