/** That every rewrite obeys the table of hazards. */

import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { runKernel } from "../../lib/emulate/run.ts";
import { check, fix, hazardRules, rewrite } from "../../mod.ts";
import { listing } from "../support/cases.ts";
import { repositoryPath } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";

const LOAD = "global_load_b32 v1, v0, s[0:1]";
const USE = "v_mov_b32_e32 v2, v1";
const TENSOR = "tensor_load_to_lds s[4:7], s[8:15]";
const BARRIER = ["s_barrier_signal -1", "s_barrier_wait -1"];

async function rewriteWith(pass, lines, settings = { to: "gfx1250-b0" }) {
  const source = buildProgram(["v_nop", ...lines.flat(), "s_endpgm"].join("\n"), { vgprCount: 512 });
  const result = await rewrite(source, { recipe: { version: 1, passes: "p", define: { p: pass }, ...settings } });
  const code = result.bytes && listing(result.bytes).split("\n").map((line) => line.trim()).slice(2, -1);
  return { ...result, code };
}

Deno.test("added code is waited for and padded at both seams", async () => {
  const pass = { match: "s_sleep 1", replace: "v_exp_f32 v1, v1", changes: "v1" };
  assert.deepEqual((await rewriteWith(pass, [LOAD, "s_sleep 1", USE])).code, [
    LOAD,
    "s_wait_loadcnt 0x0",
    "v_exp_f32_e32 v1, v1",
    "v_nop",
    USE,
  ]);
});

Deno.test("a pass that turns expert scheduling on answers for the source's code after it", async () => {
  const pass = {
    match: "s_sleep 1",
    replace: "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2",
    changes: "mode",
  };
  const { code } = await rewriteWith(pass, ["s_sleep 1", USE, "ds_store_b32 v0, v2"]);
  assert.deepEqual(code.slice(1), [USE, "s_wait_alu depctr_va_vdst(0)", "ds_store_b32 v0, v2"]);
});

Deno.test("a gap or a count that a deleted instruction filled is made good", async () => {
  const filler = "v_mov_b32 v5, 0";
  const gap = await rewriteWith({ match: filler, replace: [] }, ["v_exp_f32 v1, v0", filler, USE]);
  assert.deepEqual(gap.code.slice(1), ["s_nop 0", "v_nop", USE]);
  const younger = "global_load_b32 v5, v0, s[0:1]";
  const count = await rewriteWith({ match: younger, replace: [] }, [LOAD, younger, "s_wait_loadcnt 1", USE]);
  assert.deepEqual(count.code.slice(-2), ["s_wait_loadcnt 0x0", USE]);
  const store = "ds_store_b32 v0, v1";
  const other = "ds_load_b32 v5, v0";
  const order = await rewriteWith({ match: other, replace: [] }, [store, other, "s_wait_dscnt 1", BARRIER]);
  assert.deepEqual(order.code.slice(-3, -1), ["s_wait_dscnt 0x0", BARRIER[0]]);
});

Deno.test("a pass that removes or weakens a needed wait is refused, with the load and its use", async () => {
  for (const replace of [[], "s_wait_loadcnt 1"]) {
    const { refusals } = await rewriteWith({ match: "s_wait_loadcnt 0", replace }, [LOAD, "s_wait_loadcnt 0", USE]);
    assert.deepEqual(refusals.map(({ code, pass, instruction }) => [code, pass, instruction]), [
      ["lost-wait", "p", "s_wait_loadcnt 0x0"],
    ]);
    assert.match(refusals[0].reason, /v_mov_b32_e32 v2, v1 at 0x\w+ needs after global_load_b32 v1/);
  }
});

Deno.test("a wait that nothing needs may go, and one may be weakened as far as its uses allow", async () => {
  const pass = { match: "s_wait_loadcnt 0", replace: "s_wait_loadcnt 1" };
  const { code } = await rewriteWith(pass, [LOAD, "global_load_b32 v5, v0, s[0:1]", "s_wait_loadcnt 0", USE]);
  assert.deepEqual(code.slice(2), ["s_wait_loadcnt 0x1", USE]);
  assert.equal((await rewriteWith({ ...pass, replace: [] }, ["s_wait_loadcnt 0", USE])).status, "rewritten");
});

Deno.test("the waits of a double-buffered loop are needed, though a copy is always in flight", async () => {
  const loop = [
    TENSOR,
    "top:",
    TENSOR,
    "s_wait_tensorcnt 1",
    BARRIER,
    "ds_load_b32 v1, v0",
    "s_wait_dscnt 0",
    "s_cbranch_scc1 top",
  ];
  for (const replace of [[], "s_wait_tensorcnt 2"]) {
    for (const settings of [{ to: "gfx1250-b0" }, { extends: "gfx1250-b0-to-a0" }]) {
      const { refusals } = await rewriteWith({ match: "s_wait_tensorcnt 1", replace }, loop, settings);
      assert.deepEqual(refusals.map(({ code }) => code), ["lost-wait"]);
    }
  }
  assert.deepEqual(
    (await rewriteWith({ match: "s_wait_tensorcnt 1", replace: "s_wait_tensorcnt 0" }, loop)).refusals,
    [],
  );
});

Deno.test("a pass that declares a change to waits may remove one, and the summary names the rule", async () => {
  const pass = { match: "s_wait_loadcnt 0", replace: [], changes: "waits" };
  const { code, notices } = await rewriteWith(pass, [LOAD, "s_wait_loadcnt 0", USE]);
  assert.deepEqual(code, [LOAD, "s_nop 0", USE]);
  assert.match(notices.join(), /breaks the rule load-result/);
});

Deno.test("the source's own shortfall stays, and is named", async () => {
  const pass = { match: "s_sleep 1", after: "s_nop 1" };
  const { code, notices } = await rewriteWith(pass, [LOAD, "s_sleep 1", USE]);
  assert.deepEqual(code, [LOAD, "s_sleep 1", "s_nop 1", USE]);
  assert.match(notices.join(), /breaks the rule load-result/);
  assert.deepEqual((await rewriteWith(pass, [LOAD, "s_sleep 1"])).notices, []);
});

Deno.test("a mend does not part a fix from its instruction", async () => {
  const pass = { match: "s_sleep 1", replace: "s_load_b32 s4, s[0:1], 0", changes: "s4" };
  const write = "s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 0, 2), s4";
  const { code } = await rewriteWith(pass, ["s_sleep 1", "v_nop", "v_nop", write]);
  assert.deepEqual(code.slice(1, 2).concat(code.slice(-1)), ["s_wait_kmcnt 0x0", write]);
});

Deno.test("a mend never goes before the instruction that it waits for, on either stepping", async () => {
  const expert = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2";
  const permute = "v_perm_pk16_b4_u4 v[2:3], v1, v1, v[4:5]";
  const source = buildProgram([expert, permute, "ds_load_b32 v1, v3", "s_endpgm"].join("\n"));
  for (const stepping of ["a0", "b0"]) {
    const { bytes } = await fix(source, { stepping });
    assert.match(listing(bytes), /v_perm_pk16.*depctr_va_vdst.*ds_load_b32/s, stepping);
    assert.deepEqual((await check(bytes, { stepping })).findings, [], stepping);
  }
});

Deno.test("a user's pass may have a rule mended", async () => {
  const { code } = await rewriteWith({ mends: ["load-result"], plan: () => [] }, [LOAD, USE]);
  assert.deepEqual(code, [LOAD, "s_wait_loadcnt 0x0", USE]);
  await assert.rejects(rewriteWith({ mends: ["load-results"], plan: () => [] }, []), /did you mean "?load-result/);
});

/** What a kernel leaves in v2 of bank 1, where it first puts 7. */
function storedBy(bytes) {
  const out = new Uint32Array(1);
  const { fault } = runKernel(readCodeObject(bytes), { groups: 1, groupSize: 1, args: [out], stepping: "a0" });
  assert.equal(fault, undefined);
  return out[0];
}

function storing(...lines) {
  const start = [
    "s_load_b64 s[2:3], s[0:1], 0",
    "s_wait_kmcnt 0",
    "s_mov_b32 s4, 1",
    "s_set_vgpr_msb 0x40",
    "v_mov_b32 v2, 7",
  ];
  const end = ["s_set_vgpr_msb 0x4004", "global_store_b32 v0, v2, s[2:3]", "s_endpgm"];
  const args = [{ offset: 0, size: 8, valueKind: "global_buffer" }];
  return buildProgram([...start, ...lines, ...end].join("\n"), { vgprCount: 512, kernargBytes: 8, args });
}

Deno.test("a write to MODE that a pass adds leaves the banks as they were", async () => {
  for (
    const write of [
      "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 23, 1), 1",
      "s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 23, 1), s4",
    ]
  ) {
    for (const side of ["before", "replace", "after"]) {
      const define = { p: { match: "s_sleep 1", [side]: write, changes: "mode" } };
      const recipe = { version: 1, extends: "gfx1250-b0-to-a0", passes: "p", define };
      const { bytes } = await rewrite(storing("s_sleep 1", "v_mov_b32 v2, 9"), { recipe });
      assert.equal(storedBy(bytes), 9, `${side} ${write}`);
    }
  }
});

Deno.test("a bank switch that the source loses takes effect", async () => {
  const source = storing(
    "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 23, 1), 1",
    "s_set_vgpr_msb 0x40",
    "v_mov_b32 v2, 9",
  );
  assert.equal(storedBy((await rewrite(source)).bytes), 9);
});

Deno.test("the mends for a null prefetch and for too many tensor copies run", async () => {
  const copies = [".repeat 12, tensor_store_from_lds s[8:11], s[12:19]"];
  const zeros = Array.from({ length: 12 }, (_, n) => `s_mov_b32 s${8 + n}, 0`);
  const { bytes, siteCounts } = await rewrite(storing(...zeros, ...copies));
  assert.deepEqual([storedBy(bytes), siteCounts["tensor-count"]], [7, 1]);
  const prefetching = await rewrite(buildProgram("global_prefetch_b8 v[0:1], off scope:SCOPE_SE\nv_nop\ns_endpgm"));
  assert.equal(
    runKernel(readCodeObject(prefetching.bytes), { groups: 1, groupSize: 1, stepping: "a0" }).fault,
    undefined,
  );
});

Deno.test("every finding that does not depend on addresses can be mended, in compiled code", async () => {
  const skip = hazardRules().filter(({ certainty }) => certainty === "addresses").map(({ name }) => name);
  for (const name of ["launch.O2", "calls.O0", "atomics.O2", "copies", "matrix.O2", "float.true16"]) {
    const source = Deno.readFileSync(repositoryPath(`fixtures/kernels/${name}.co`));
    const left = async (bytes) => (await check(bytes, { all: true, skip })).findings;
    assert.notDeepEqual(await left(source), [], name);
    assert.deepEqual(await left((await fix(source, { all: true })).bytes), [], name);
  }
});

const FILLER = ".repeat 8, s_mov_b32 s9, 0";
const STATUS = "s_getreg_b32 s4, hwreg(HW_REG_WAVE_STATUS)";
const SOURCES_READ = "s_wait_alu depctr_vm_vsrc(0)";

Deno.test("a far jump at either end of a block parts no wait from the instruction that needs it", async () => {
  const arrival = "ds_atomic_async_barrier_arrive_b64 v1";
  const programs = [
    [FILLER, "s_sleep 1", "s_wait_alu 0", "s_branch on", "s_endpgm", "on:", STATUS, FILLER],
    [FILLER, "s_wait_alu 0", "s_branch on", "s_endpgm", "on:", STATUS, "s_sleep 1", FILLER],
    [STATUS, "s_sleep 1", FILLER],
    ["v_nop", FILLER, arrival, "s_branch on", "s_endpgm", "on:", "s_sleep 1", SOURCES_READ, FILLER],
  ];
  for (const lines of programs) {
    const source = buildProgram([".bss 300000", ...lines, "s_endpgm"].join("\n"));
    const plan = (sites) =>
      sites.flatMap((site) => [site.previous ?? site, site, site.next.next])
        .filter(({ name }) => name !== "s_endpgm").map((site) => ({ kind: "edit", site, before: "s_nop 1" }));
    const define = { p: { matches: ({ name }) => name === "s_sleep", plan } };
    const recipe = { version: 1, to: "gfx1250-b0", passes: "p", define };
    const { bytes, refusals, sites } = await rewrite(source, { recipe, placement: "trampoline", farJump: "set-pc" });
    assert.deepEqual(refusals, [], lines.join("; "));
    assert.ok(sites.some(({ placement }) => placement === "set-pc"));
    assert.deepEqual((await check(bytes)).findings, []);
  }
});

Deno.test("one pass's declaration does not excuse another that removes a wait at the same site", async () => {
  const source = buildProgram(["v_nop", LOAD, "s_wait_loadcnt 0", USE, "s_endpgm"].join("\n"));
  const outcome = async (define) => {
    const recipe = { version: 1, to: "gfx1250-b0", passes: Object.keys(define), define };
    return (await rewrite(source, { recipe })).refusals.map(({ code, pass }) => `${code} ${pass}`);
  };
  const pads = { match: "s_wait_loadcnt 0", before: "s_nop 1" };
  const drops = { match: "s_wait_loadcnt 0", replace: [] };
  assert.deepEqual(await outcome({ pads: { ...pads, changes: "waits" }, drops }), ["lost-wait drops"]);
  assert.deepEqual(await outcome({ pads, drops }), ["lost-wait drops"]);
  assert.deepEqual(await outcome({ pads, drops: { ...drops, changes: "waits" } }), []);
});

Deno.test("on A0, a VALU after a write to EXEC fills no slot of a WMMA's gap", async () => {
  const wmma = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]";
  const lines = ["v_nop", wmma, "s_mov_b32 exec_lo, s6", "v_mov_b32 v30, 0", USE, "s_endpgm"];
  const { bytes } = await rewrite(buildProgram(lines.join("\n"), { vgprCount: 64 }));
  assert.match(listing(bytes), /v30, 0\s+\.repeat 4, v_nop\s+v_mov_b32_e32 v2, v1/);
});

Deno.test("a pass cannot add an instruction that misreads the wave's last VGPR", async () => {
  for (
    const [rule, machine, code] of [
      ["shift-last-vgpr", { processor: "gfx90a", waveSize: 64 }, (v) => `v_lshlrev_b64 v[2:3], v${v}, v[2:3]`],
      ["dual-last-vgpr", undefined, (v) => `v_dual_add_f64 v[2:3], v[4:5], v[8:9] :: v_dual_mov_b32 v9, v${v}`],
    ]
  ) {
    const source = buildProgram("v_nop\ns_sleep 1\ns_endpgm", { vgprCount: 16 }, machine);
    const adding = (vgpr) => {
      const define = { p: { match: "s_sleep 1", replace: code(vgpr), changes: ["v2", "v3", "v9"] } };
      const to = machine ? { processor: machine.processor } : { to: "gfx1250-b0" };
      return rewrite(source, { recipe: { version: 1, passes: "p", define, ...to } });
    };
    assert.equal((await adding(11)).status, "rewritten", rule);
    assert.match((await adding(15)).refusals[0].reason, new RegExp(rule));
  }
});
