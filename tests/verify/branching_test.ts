/** The verifier on edits that branch: outputs that are damaged, and passes that are wrong on just one path. */

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { assemble } from "../../lib/isa/assemble.ts";
import { gfx1250 } from "../../lib/isa/gfx12/gfx1250.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { describeViolation, verifyRewrite } from "../../lib/verify/verify.ts";
import { programWithEdits } from "../support/edits.ts";
import { Mutant } from "./subject.ts";

async function rewritten(text, changes, { machine, execute, placement = "relocate" } = {}) {
  const { source, pass } = programWithEdits(text, { changes }, {}, machine);
  const plan = { ...uniformPlan([pass], { placement }), targetsA0: false };
  return { source, ...await rewriteObject(source, plan, { execute }) };
}

function faults(source, output, changes) {
  const options = { declaredChanges: new Map([["edit", changes]]), mayRemain: () => true };
  return verifyRewrite(source, output, options).violations.map(describeViolation).join("\n");
}

const further = (words) => (text) => text.replace(/\d+$/, (offset) => (Number(offset) + words) & 0xffff);
const drop = (pattern, choose) => (mutant) => mutant.edit(pattern, () => "s_nop 0", choose);
const claiming = (change) => (mutant) => {
  change(mutant.provenance);
  return mutant.remap(() => {});
};

const SKIP = `
< s_cbranch_execz skip
< s_sleep 1
< s_sleep 2
< skip:
  v_mov_b32 v1, 0
  s_endpgm`;
const EXIT = `
< s_cbranch_scc0 far
  s_sleep 1
  s_sleep 2
far:
  s_sleep 3
  s_endpgm`;
const SAVED_SCC = `
  s_cmp_eq_u32 s2, 0
< s_cselect_b32 $s, 1, 0
< s_cmp_eq_u32 s3, 0
< s_cbranch_scc0 skip
< s_sleep 1
< skip:
< s_cmp_lg_u32 $s, 0
  s_sleep 2
  s_cselect_b32 s4, 1, 2
  s_endpgm`;
const SPILL = `
  .kernel k vgprs=128 workgroup=1024
< v_mov_b32 $v, 0
< s_cbranch_scc0 end
  s_sleep 1
end:
  v_movrels_b32 v0, v1
  s_endpgm`;
const pastWait = (first, wait, second) => `${first}\n< s_cbranch_scc0 past\n${wait}\npast:\n${second}\ns_endpgm`;
const pastSwitch = (lead) =>
  pastWait(
    ".kernel k vgprs=512 workgroup=256\ns_set_vgpr_msb 0x40",
    `${lead}\ns_set_vgpr_msb 0x4000`,
    "v_mov_b32 v2, 0",
  );

const DAMAGE = [
  [
    "a local branch that lands late",
    SKIP,
    (m) => m.edit(/s_cbranch/, further(-1)),
    /wrong-target.*not where its label/,
  ],
  ["a way out that lands early", EXIT, (m) => m.edit(/s_cbranch/, further(-1)), /wrong-target.*the source goes on at/],
  ["a branch that is lost", EXIT, drop(/s_cbranch/), /added 1 of the branches in this site, which has 0/],
  [
    "a branch of which nothing is said",
    SKIP,
    claiming((p) => delete p.branching),
    /cannot be part of this replacement/,
  ],
  ["a skip that became a jump", SKIP, (m) => m.edit(/s_cbranch/, () => "s_branch 2"), /nothing leads to this s_sleep/],
  [
    "a way out into the middle of an instruction",
    "s_nop 0\n> s_cbranch_scc0 far\n> s_endpgm\ns_nop 1\nfar:\ns_mov_b32 s2, lit(0xbf800000)\ns_endpgm",
    (m) => claiming((p) => p.branching[0].branches[0].to += 4)(m.edit(/s_cbranch/, further(1))),
    /no instruction of the source is known to start/,
  ],
  [
    "a skip past the restore of SCC, even if it is claimed",
    SAVED_SCC,
    (m) => claiming((p) => p.branching[0].branches[0].by++)(m.edit(/s_cbranch/, further(1))),
    /clobber.*changes scc, and s_cselect_b32/,
  ],
  ["a way out that does not reload a spill", SPILL, drop(/scratch_load/), /does not reload it/],
  ["a way past a switch of banks", pastSwitch(""), drop(/edit s_set_vgpr_msb/), /ends in bank mode 0x40, not 0x0/],
  ["a way out in other banks", pastSwitch("s_nop 0"), drop(/edit s_set_vgpr_msb/), /leads to .* mode 0x40, not 0x0/],
  [
    "a way past the wait for a load",
    pastWait("global_load_b32 v1, v[2:3], off", "s_wait_loadcnt 0", "v_mov_b32 v2, v1"),
    drop(/hazards s_wait_loadcnt/),
    /hazard.*load-result/,
  ],
  [
    "a way past the wait before a barrier",
    pastWait("ds_store_b32 v0, v1", "s_wait_dscnt 0", "s_barrier_signal -1"),
    drop(/hazards s_wait_dscnt/),
    /hazard.*s_barrier_signal/,
  ],
  [
    "a skipped load on which a wait counts",
    `global_load_b32 v1, v[2:3], off\n< s_cbranch_execz skip\nglobal_load_b32 v4, v[2:3], off offset:4\n> skip:
      s_wait_loadcnt 1\nv_mov_b32 v5, v1\ns_endpgm`,
    drop(/hazards s_wait_loadcnt/),
    /hazard.*load-result/,
  ],
  [
    "a removed jump after which a load is used",
    `s_cbranch_scc0 use\nglobal_load_b32 v1, v[2:3], off\ns_branch end\n=\nuse:\nv_mov_b32 v2, v1\nend:\ns_endpgm`,
    drop(/hazards s_wait_loadcnt/),
    /hazard.*load-result/,
  ],
  [
    "a way back to the use of a load",
    `top:\nv_mov_b32 v4, v1\nglobal_load_b32 v1, v[2:3], off\n> s_cbranch_scc0 top\ns_endpgm`,
    drop(/hazards s_wait_loadcnt/),
    /hazard.*load-result/,
  ],
  [
    "a way into a clause",
    pastWait("s_nop 1", "s_clause 1\nglobal_load_b32 v1, v[2:3], off", "global_load_b32 v4, v[2:3], off offset:4"),
    (m) => m.edit(/hints s_nop/, () => "s_clause 1"),
    /broken-clause.*an added branch leads into/,
  ],
];

for (const [name, text, damage, expected] of DAMAGE) {
  Deno.test(`verifyRewrite() rejects ${name}`, async () => {
    const { source, bytes, refusals } = await rewritten(text, ["flow"]);
    assert.deepEqual(refusals, []);
    assert.equal(faults(source, bytes, ["flow"]), "");
    assert.match(faults(source, damage(new Mutant(bytes)).bytes, ["flow"]), expected);
  });
}

const UNDECLARED = [
  ["a way out", EXIT, /this leads to the code for/],
  ["an added end", "< s_cbranch_scc0 on\n< s_endpgm\n< on:\ns_nop 0\ns_endpgm", /this ends the program/],
  ["a removed branch", "s_cbranch_scc0 end\n=\ns_nop 0\nend:\ns_endpgm", /does not end in its s_cbranch_scc0/],
  ["a flipped branch", "s_cbranch_scc0 end\n= s_cbranch_scc1 end\ns_nop 0\nend:\ns_endpgm", /does not end in its/],
  [
    "a skipped branch",
    "< s_cbranch_vccz on\ns_cbranch_scc0 end\n> on:\ns_nop 0\nend:\ns_endpgm",
    /does not end in its/,
  ],
  ["an endless loop", "s_nop 0\n> stay:\n> s_branch stay\ns_endpgm", /never comes to its end/],
];

for (const [name, text, expected] of UNDECLARED) {
  Deno.test(`verifyRewrite() rejects ${name} that no pass declares`, async () => {
    const { source, bytes } = await rewritten(text, ["flow"]);
    assert.match(faults(source, bytes, []), expected);
  });
}

for (const [lead, expected] of [["", /skips or repeats s_set_gpr_idx_off/], ["s_nop 0", /is not as it is here/]]) {
  Deno.test(`verifyRewrite() rejects a way past "${lead}" and the end of GPR indexing, if undeclared`, async () => {
    const text = pastWait("s_set_gpr_idx_on s2, gpr_idx(SRC0)", `${lead}\ns_set_gpr_idx_off`, "v_mov_b32 v1, v2");
    const machine = { processor: "gfx942", waveSize: 64 };
    const { source, bytes } = await rewritten(text, ["flow", "mode"], { machine });
    assert.match(faults(source, bytes, ["flow"]), expected);
  });
}

Deno.test("verifyRewrite() rejects a way on from the release of the VGPRs", async () => {
  const text = "s_cbranch_scc0 more\ns_sleep 77\ns_endpgm\n=\nmore:\nv_mov_b32 v1, 0\ns_endpgm";
  const { source, bytes } = await rewritten(text, ["flow"]);
  const [marker, release] = ["s_sleep 77", "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)"]
    .map((line) => Buffer.from(assemble(gfx1250(), line).buffer));
  for (const file of [source, bytes]) file.set(release, Buffer.from(file).indexOf(marker));
  assert.match(faults(source, bytes, ["flow"]), /released-vgprs/);
});

/** s2 to s4 and EXEC are read afterwards, and SCC is not. */
const beforeReads = (code) =>
  `${code.trim().replaceAll(/^\s*/gm, "< ")}\ns_nop 0\ns_add_co_u32 s2, s2, s3\nv_mov_b32 v1, s4\ns_endpgm`;
const skips = (count) =>
  Array.from({ length: count }, (_, n) => `s_cbranch_scc0 l${n}\ns_mov_b32 s${20 + n}, 0\nl${n}:`).join("\n");

const PASSES = [
  ["a write on the path that falls through", "s_cbranch_scc0 on\ns_mov_b32 s2, 0\non:", /clobber.*changes s2/],
  [
    "a write on the path that branches",
    "s_cbranch_scc0 other\ns_branch on\nother:\ns_mov_b32 s3, 0\non:",
    /clobber.*changes s3/,
  ],
  [
    "a save that is lost on the third trip round a loop",
    `s_mov_b32 s10, s2\ns_mov_b32 s11, s2\ns_mov_b32 s12, s2
      top:\ns_mov_b32 s10, s11\ns_mov_b32 s11, s12\ns_mov_b32 s12, 0\ns_cbranch_scc0 top\ns_mov_b32 s2, s10`,
    /clobber.*changes s2/,
  ],
  [
    "a save that outlasts a loop",
    "s_mov_b32 s10, s2\ntop:\ns_mul_i32 s2, s2, 3\ns_cbranch_scc0 top\ns_mov_b32 s2, s10",
  ],
  [
    "EXEC that one path leaves changed",
    "s_and_saveexec_b32 s10, 5\ns_cbranch_execz on\ns_mov_b32 exec_lo, s10\non:",
    /clobber.*changes exec/,
  ],
  [
    "a load that one path does not wait for",
    "s_load_b32 s10, s[0:1], 0\ns_cbranch_scc0 on\ns_wait_kmcnt 0\non:",
    /may still be outstanding/,
  ],
  ["an undeclared store on one path", "s_cbranch_scc0 on\nds_store_b32 v0, v0\non:", /writes memory/],
  [
    "many skips that leave one state",
    Array.from({ length: 200 }, (_, n) => `s_cbranch_scc0 l${n}\ns_sleep 1\nl${n}:`).join("\n"),
  ],
  ["too many paths", skips(24), /too many paths to check/],
];

for (const [name, code, expected] of PASSES) {
  Deno.test(`rewriteObject() ${expected ? "refuses" : "takes"} a pass with ${name}`, async () => {
    const { refusals } = await rewritten(`.kernel k sgprs=64\n${beforeReads(code)}`, []);
    if (expected === undefined) return assert.deepEqual(refusals, []);
    assert.equal(refusals[0]?.code, "failed-verification");
    assert.match(refusals[0].reason, expected);
  });
}

Deno.test("execution runs a site along the path that its state picks, and finds a wrong value there", async () => {
  const doubling = (even, odd) => `
    .kernel k sgprs=16
    s_lshl_b32 s2, s3, 1
  = s_bitcmp1_b32 s3, 0
  = s_cbranch_scc1 odd
  = ${even}
  = s_branch end
  = odd:
  = ${odd}
  = end:
    v_mov_b32 v1, s2
    s_endpgm`;
  const run = async (...arms) => (await rewritten(doubling(...arms), [], { execute: true })).refusals;
  const [copy, right, wrong] = ["s_lshl_b32 s2, s3, 1", "s_mul_i32 s2, s3, 2", "s_mul_i32 s2, s3, 3"];
  assert.deepEqual(await run(copy, right), []);
  for (const arms of [[copy, wrong], [wrong, copy]]) {
    assert.match((await run(...arms))[0].reason, /s2 is 0x\w+, not 0x/);
  }
});
