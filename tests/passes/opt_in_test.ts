import assert from "node:assert/strict";
import { entryPrologue } from "../../lib/passes/gfx1250/entry_prologue.ts";
import { tensorMaskB0 } from "../../lib/passes/gfx1250/tensor_mask_b0.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { listing } from "../support/cases.ts";
import { buildProgram } from "../support/program.ts";
import { assertSameState, kernelAround, PLACEMENTS, planWith, rewritten, runs, SETTINGS } from "./harness.ts";

const forB0 = (pass, choices) => ({ ...uniformPlan([pass], choices), targetsA0: false });

async function rewrittenOnce(source, plan) {
  const { bytes } = await rewritten(source, plan);
  assert.equal((await rewriteObject(bytes, plan)).status, "unchanged");
  return bytes;
}

const TENSOR_LOAD = "tensor_load_to_lds s[12:15], s[24:31]";
const IN_CLUSTER = { launch: { groups: 2, clusterSize: 2 } };

for (const placement of PLACEMENTS) {
  for (const [name, setting] of Object.entries(SETTINGS)) {
    Deno.test(`tensor-mask-b0 clears the mask only outside a cluster, with ${name} (${placement})`, async () => {
      const source = kernelAround({ code: TENSOR_LOAD }, { deadSgprs: [44, 46], ...setting });
      const bytes = await rewrittenOnce(source, forB0(tensorMaskB0, { placement }));
      const [original, alone] = [source, bytes].map((each) => runs(each, "b0"));
      assertSameState(alone.out, original.out);
      const [descriptor] = original.tensors;
      assert.notEqual(descriptor[4] & 0xffff, 0);
      assert.deepEqual(alone.tensors, [descriptor.with(4, descriptor[4] & ~0xffff)]);
      const clustered = runs(bytes, "b0", IN_CLUSTER);
      assertSameState(clustered.out, original.out);
      assert.deepEqual(clustered.tensors, [descriptor, descriptor]);
    });
  }
}

Deno.test("tensor-mask-b0 reads the cluster ID unless the metadata rules clusters out", async () => {
  for (const [dims, asks] of [["000", false], ["111", false], ["211", true], ["011", true]]) {
    const source = buildProgram(`${TENSOR_LOAD}\ns_endpgm`, {
      clusterDims: [...dims].map(Number),
      arguments: [{}, {}],
    });
    const names = [];
    const trace = (_, { opcode }) => names.push(opcode.name);
    const launch = { trace, groups: 2, clusterSize: dims === "211" ? 2 : 1 };
    const { tensors } = runs(await rewrittenOnce(source, forB0(tensorMaskB0)), "b0", { launch });
    assert.equal(names.includes("s_getreg_b32"), asks, dims);
    assert.equal((tensors[0][4] & 0xffff) !== 0, dims === "211", dims);
  }
});

const FAR = ".function filler\n.repeat 11400, v_fma_f32 v1, v2, v3, 0x12345\ns_endpgm";
const CHOICES = [
  { placement: "relocate" },
  { placement: "trampoline", farJump: "set-pc" },
  { placement: "trampoline", farJump: "islands" },
];

for (const choices of CHOICES) {
  Deno.test(`entry-prologue runs first, and is found again (${Object.values(choices).join(", ")})`, async () => {
    const source = kernelAround({ code: "s_nop 0", rest: FAR }, SETTINGS["registers to spare"]);
    const bytes = await rewrittenOnce(source, forB0(entryPrologue, choices));
    const names = [];
    const { out } = runs(bytes, "b0", { launch: { trace: (_, { opcode }) => names.push(opcode.name) } });
    assert.deepEqual(names.filter((name) => !name.startsWith("s_")).slice(0, 2), ["v_nop", "global_prefetch_b8"]);
    assertSameState(out, runs(source, "b0").out);
  });
}

Deno.test("entry-prologue keeps s64 where code loops back to the entry", async () => {
  const source = buildProgram(
    `s_add_co_u32 s64, s64, 1
     s_bitcmp1_b32 s64, 3
     s_cselect_b32 s4, 1, 0
     s_bitcmp1_b32 s64, 2
     s_cselect_b32 s5, s4, 0
     s_cmp_eq_u32 s5, 0
     s_cbranch_scc1 k
     s_load_b64 s[2:3], s[0:1], 8
     v_dual_mov_b32 v0, 0 :: v_dual_mov_b32 v1, s64
     s_wait_kmcnt 0
     global_store_b32 v0, v1, s[2:3]
     s_endpgm`,
    { sgprCount: 66, arguments: [{}, {}] },
  );
  const { out } = runs(await rewrittenOnce(source, forB0(entryPrologue)), "b0", { launch: { stepBudget: 1000 } });
  assert.equal(out[0] & 12, 12);
  assertSameState(out, runs(source, "b0").out);
});

Deno.test("tensor-mask-b0 reads the cluster ID in a function that another object may call", async () => {
  for (const [scope, asks] of [["", false], ["global", true]]) {
    const text = `s_call_i64 s[32:33], f\ns_endpgm\n.function f ${scope}\n${TENSOR_LOAD}
      s_mov_b64 s[4:5], 0\ns_set_pc_i64 s[32:33]`;
    const bytes = await rewrittenOnce(buildProgram(text, { clusterDims: [1, 1, 1] }), forB0(tensorMaskB0));
    assert.equal(listing(bytes).includes("s_getreg_b32"), asks, scope);
  }
});

Deno.test("tensor-mask-b0 leaves the mask's register alone where another group has it too", async () => {
  const source = kernelAround({ code: "tensor_load_to_lds s[24:27], s[24:31]" }, SETTINGS["registers to spare"]);
  const bytes = await rewrittenOnce(source, forB0(tensorMaskB0));
  const [descriptor] = runs(source, "b0").tensors;
  assert.deepEqual(runs(bytes, "b0").tensors, [descriptor.with(4, descriptor[4] & ~0xffff)]);
  assert.deepEqual(runs(bytes, "b0", IN_CLUSTER).tensors, [descriptor, descriptor]);
});

const REPLAY = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1";
const OPENINGS = {
  "first": REPLAY,
  "after other settings": `s_version 0x4009\ns_setreg_imm32_b32 hwreg(26, 0, 2), 2\n${REPLAY}`,
  "after s64 is in use": `s_mov_b32 s64, 5\ns_load_b32 s8, s[0:1], 0\n${REPLAY}`,
  "before a bank switch": `${REPLAY}\ns_set_vgpr_msb 0\ns_set_vgpr_msb 0`,
};

for (const [where, opening] of Object.entries(OPENINGS)) {
  Deno.test(`entry-prologue follows a write of the replay mode that stands ${where}`, async () => {
    const source = buildProgram(
      `${opening}
       s_load_b64 s[2:3], s[0:1], 8
       v_dual_mov_b32 v0, 0 :: v_dual_mov_b32 v1, ${opening.includes("s64") ? "s64" : 5}
       s_wait_idle
       global_store_b32 v0, v1, s[2:3]
       s_endpgm`,
      { sgprCount: 66, arguments: [{}, {}] },
    );
    for (const placement of PLACEMENTS) {
      const withoutPrologue = (await rewritten(source, planWith({}, placement))).bytes;
      for (const input of [source, withoutPrologue]) {
        const bytes = await rewrittenOnce(input, planWith({ optIn: ["entry-prologue"] }, placement));
        const names = [];
        const { out } = runs(bytes, "a0", { launch: { trace: (_, { opcode }) => names.push(opcode.name) } });
        const write = names.lastIndexOf("s_setreg_imm32_b32");
        assert.deepEqual(names.slice(write - 2, write), ["v_nop", "v_nop"]);
        const first = names.findIndex((name) => name.startsWith("global_"));
        assert.ok(first > write && /prefetch|wb/.test(names[first]), names.join());
        assert.equal(out[0], 5);
      }
    }
  });
}
