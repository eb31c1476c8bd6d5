import assert from "node:assert/strict";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { InputError } from "../../lib/support/errors.ts";
import { describeNote, verifyByExecution } from "../../lib/verify/execute/execute.ts";
import { verifyRewrite } from "../../lib/verify/verify.ts";
import { pair } from "./pairs.ts";
import { Mutant, REWRITES, SOURCE } from "./subject.ts";

function run(listing, options = {}) {
  const { source, rewritten } = pair(listing, options);
  return verifyByExecution(source, rewritten, {
    declaredChanges: new Map([["user", options.declares ?? []]]),
    ...options,
  });
}

function assertFails({ status, failures }, pattern) {
  const lines = failures.map(describeNote);
  assert.equal(status, "failed");
  assert.ok(lines.some((line) => pattern.test(line)), lines.join("\n"));
}

for (const [placement, bytes] of Object.entries(REWRITES)) {
  Deno.test(`verifyByExecution() runs and passes every site, route and kernel under ${placement}`, () => {
    const { status, notRun, sites, routes, kernels, wordsCompared } = verifyByExecution(SOURCE, bytes, {
      stepping: "a0",
    });
    assert.deepEqual([status, notRun, sites, kernels], ["passed", [], { total: 9, executed: 9 }, {
      total: 1,
      executed: 1,
    }]);
    assert.equal(routes.executed, routes.total);
    assert.ok(wordsCompared > 0 && (placement === "relocate" || routes.total >= 6));
  });
}

for (const name of ["calls.O2", "indirect.O2", "data.O2", "e5m3", "cluster", "matrix_k128_f16", "multicast"]) {
  Deno.test(`verifyByExecution() passes the rewrites of the compiled ${name}`, async () => {
    const source = Deno.readFileSync(new URL(`../../fixtures/kernels/${name}.co`, import.meta.url));
    for (const placement of ["auto", "trampoline"]) {
      const { bytes } = await rewriteObject(source, uniformPlan(undefined, { placement }));
      const { status, failures, sites } = verifyByExecution(source, bytes, { stepping: "a0", stepBudget: 5000 });
      assert.deepEqual([failures.map(describeNote), status, sites.executed > 0], [[], "passed", true]);
    }
  });
}

const swap = (from, to) => (text) => text.replace(from, to);

for (
  const [damage, mutate, reason] of [
    ["a wrong offset", (m) => m.edit(/^ds-2addr ds_load_b32 v3/, swap("offset:8", "offset:12")), /^site .*of v3 is/],
    [
      "a store to a wrong offset",
      (m) => m.edit(/^ds-2addr ds_store/, swap("offset:12", "offset:8")),
      /^site .*lds memory/,
    ],
    [
      "halves that took each other's rows",
      (m) =>
        m.edit(
          /^wmma-m-split/,
          (text) => text.replace(/v\[(32:39|40:47)\]/, (a) => a === "v[32:39]" ? "v[40:47]" : "v[32:39]"),
          (all) => all,
        ),
      /^site .*of v(1[6-9]|2\d|3[01]) is/,
    ],
    [
      "a negated accumulator",
      (m) => m.edit(/^wmma-m-split/, (text) => `${text} neg_lo:[0,0,1]`, (all) => all.slice(1)),
      /^site .*of v24 is/,
    ],
  ]
) {
  Deno.test(`verifyByExecution() fails on ${damage}, which the static check cannot see`, () => {
    for (const bytes of Object.values(REWRITES)) {
      const damaged = mutate(new Mutant(bytes)).bytes;
      assert.deepEqual(verifyRewrite(SOURCE, damaged).violations, []);
      assertFails(verifyByExecution(SOURCE, damaged), reason);
    }
  });
}

Deno.test("verifyByExecution() fails where each half of a store takes the other's bank", () => {
  const listing = `s_set_vgpr_msb 0x10
    - ds_store_2addr_b32 v1, v2, v2 offset1:1
    +ds-2addr ds_store_b32 v1, v2 offset:4
    +ds-2addr s_wait_xcnt 0
    +ds-2addr s_set_vgpr_msb 0x1014
    +ds-2addr ds_store_b32 v1, v2
    +ds-2addr s_wait_xcnt 0
    +ds-2addr s_set_vgpr_msb 0x1410
    +ds-2addr s_wait_dscnt 0
    s_endpgm`;
  const { source, rewritten } = pair(listing);
  assert.deepEqual(verifyRewrite(source, rewritten).violations, []);
  assertFails(run(listing), /^site in k .*lds memory/);
});

Deno.test("verifyByExecution() fails on a live pair, both at its route and in the kernel, which then hangs", () => {
  const verdict = run(`s_mov_b64 s[6:7], 3
    s_mov_b32 s8, 0
    > far s[6:7]
    loop:
    s_add_co_u32 s8, s8, 1
    s_cmp_lg_u32 s8, s6
    s_cbranch_scc1 loop
    s_endpgm`);
  assertFails(verdict, /^route in k .*s6 is 0x\w+, not/);
  assertFails(verdict, /^kernel k: the source ends; the rewrite has not ended/);
});

Deno.test("verifyByExecution() compares a kernel's stores even where the budget cuts it short", () => {
  const endless = (site) =>
    `s_mov_b64 s[4:5], 0
    v_mov_b32 v1, 1
    loop:
    ${site}
    global_store_b32 v0, v1, s[4:5]
    s_cmp_eq_u32 0, 0
    s_cbranch_scc1 loop`;
  const { status, kernels, notRun } = run(endless("+user s_nop 0"), { stepBudget: 500 });
  assert.deepEqual([status, kernels], ["passed", { total: 1, executed: 0 }]);
  assert.match(describeNote(notRun[0]), /^kernel k: it has not ended after \d+ instructions; stores agree so far/);
  assertFails(run(endless("+user v_mov_b32 v1, 2"), { stepBudget: 500 }), /^kernel k: memory at 0x\w+ holds/);
});

Deno.test("verifyByExecution() compares tensor copies by their descriptor, the mask aside", () => {
  const load = (line) => `+tensor-multicast ${line}\ntensor_load_to_lds s[12:15], s[24:31]\ns_endpgm`;
  assert.equal(run(load("s_pack_hh_b32_b16 s24, 0, s24")).status, "passed");
  assertFails(run(load("s_mov_b32 s24, 0")), /^site .*another descriptor/);
});

Deno.test("verifyByExecution() makes WMMA sums exact, so that a split along K passes", () => {
  const split = (second) =>
    `- v_wmma_f32_16x16x128_fp8_bf8 v[0:7], v[16:31], v[32:47], v[0:7]
    +user v_wmma_f32_16x16x64_fp8_bf8 v[0:7], v[24:31], v[40:47], v[0:7]
    +user v_wmma_f32_16x16x64_fp8_bf8 v[0:7], ${second}, v[0:7]
    ds_store_b128 v9, v[0:3]
    s_endpgm`;
  assert.equal(run(split("v[16:23], v[32:39]")).status, "passed");
  assertFails(run(split("v[16:23], v[40:47]")), /^site .*of v0 is/);
});

Deno.test("verifyByExecution() tries partial EXEC, and lets a pass change what it declares", () => {
  const wholeWave = `- v_mov_b32 v1, 0
    +user s_or_saveexec_b32 s9, -1
    +user v_mov_b32 v1, 0
    +user s_mov_b32 exec_lo, s9
    v_readlane_b32 s0, v1, 3
    s_endpgm`;
  assertFails(run(wholeWave), /^site .*of v1 is/);
  const counter = "+user s_mov_b32 s4, 1\ns_nop 0\ns_mov_b32 s0, s4\ns_endpgm";
  assertFails(run(counter), /^site .*s4 is 0x1/);
  assert.equal(run(counter, { declares: ["s4"] }).status, "passed");
});

Deno.test("verifyByExecution() never counts a site that it could not run as passed", () => {
  const { status, sites, notRun } = run("+user s_nop 0\ns_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_DOORBELL)\ns_endpgm");
  assert.deepEqual([status, sites], ["incomplete", { total: 1, executed: 0 }]);
  assert.match(describeNote(notRun[0]), /^site in k .*the source stops: unmodelled/);
});

Deno.test("verifyByExecution() fails if control flow does not correspond, or an erratum is met on A0", () => {
  assertFails(run("s_branch 0 => s_branch 1\ns_nop 0\ns_endpgm"), /^object in k .*no site was run/);
  assertFails(run("s_clause 0\ns_endpgm", { stepping: "a0" }), /^kernel k: .*erratum clause/);
  assert.throws(() => run("s_endpgm", { states: 0 }), InputError);
});
