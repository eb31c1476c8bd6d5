/** What the engine and the verifier see to, whatever a user's pass writes. */

import assert from "node:assert/strict";
import { open, rewrite, verify } from "../../mod.ts";
import { GFX1250, GFX942, kernel, MACHINES, outcomeOf, recipeOf, run } from "./sequence_support.ts";

const outcome = (machine, pass, body, results) => outcomeOf(machine, pass, body, results, { execute: false });
const rewriteWith = (machine, p, source) => rewrite(source, { recipe: recipeOf(machine, { p }) });

Deno.test("one instruction's replacement may not leave out a result that is read", async () => {
  const times = { match: "s_lshl_b32 $d, $a, 1", replace: "s_mul_i32 $d, $a, 2" };
  const [shift, select] = ["s_lshl_b32 s4, 0, 1", "s_cselect_b32 s5, 1, 2"];
  const dropped = { match: "v_not_b32", replace: [] };
  for (const machine of MACHINES) {
    assert.equal(await outcome(machine, times, [select, shift], ["s4", "s5"]), 1);
    assert.match(await outcome(machine, times, [shift, select], ["s5"]), /s_lshl_b32 writes scc.*s_cselect_b32/i);
    assert.equal(await outcome(machine, dropped, ["v_not_b32 v3, v1"]), 1);
    assert.match(await outcome(machine, dropped, ["v_not_b32 v4, v1"]), /v_not_b32 writes v4/);
  }
  const firstHalf = { match: "v_dual_mov_b32 $d, $a, ...", replace: "v_mov_b32 $d, $a" };
  assert.match(await outcome(GFX1250, firstHalf, ["v_dual_mov_b32 v3, v1 :: v_dual_mov_b32 v4, v2"]), /writes v4/);
  const sometimes = { match: "v_not_b32 $d, $a", replace: ["s_cbranch_scc1 out", "v_xor_b32 $d, -1, $a", "out:"] };
  assert.match(await outcome(GFX942, sometimes, ["v_not_b32 v4, v1"]), /writes v4/);
});

Deno.test("a pass may declare that it leaves results out, and verify holds it to that", async () => {
  const source = kernel(GFX942, ["v_not_b32 v4, v1"], ["v4"]);
  const dropped = { match: "v_not_b32", replace: [] };
  for (const changes of ["results", "v4"]) {
    const { bytes } = await rewriteWith(GFX942, { ...dropped, changes }, source);
    assert.notDeepEqual(run(GFX942, bytes), run(GFX942, source));
    const isSoundUnder = async (p) =>
      (await verify(source, bytes, { recipe: recipeOf(GFX942, { p }), execute: false })).isSound;
    assert.deepEqual([await isSoundUnder({ ...dropped, changes }), await isSoundUnder(dropped)], [true, false]);
  }
});

Deno.test("a new clause covers memory accesses of one kind", async () => {
  const [load, wide, store] = [
    "global_load_b32 v4, v21, s[2:3]",
    "global_load_b64 v[6:7], v21, s[2:3] offset:8",
    "global_store_b32 v21, v1, s[2:3] offset:32",
  ];
  const pass = { match: "global_load_b32", before: "s_clause 1" };
  for (const machine of MACHINES.slice(0, 2)) {
    assert.equal(await outcome(machine, pass, [store, load, wide, "s_wait_loadcnt 0"]), 1);
    for (const other of [store, "v_not_b32 v6, v1", "s_load_b32 s4, s[0:1], 0"]) {
      assert.match(
        await outcome(machine, pass, [store, load, other, "s_wait_loadcnt 0"]),
        new RegExp(`new clause covers ${other.split(" ")[0]}`),
      );
    }
    const arithmetic = { match: "v_not_b32", before: "s_clause 0" };
    assert.match(await outcome(machine, arithmetic, ["v_not_b32 v4, v1"]), /new clause covers v_not_b32/);
  }
});

async function switchesAfter(pass, body) {
  const { bytes, refusals } = await rewriteWith(GFX1250, pass, kernel(GFX1250, ["s_sleep 9", ...body], []));
  assert.deepEqual(refusals, []);
  const code = [...(await open(bytes)).kernels[0].instructions()];
  return code.slice(code.findIndex(({ name }) => name === "s_sleep")).filter(({ name }) => name === "s_set_vgpr_msb")
    .map((each) => each.word(0) & 0xffff);
}

Deno.test("a switch of the banks states those before it, wherever a pass puts it", async () => {
  const body = ["s_set_vgpr_msb 0x0001", "s_sleep 1", "s_set_vgpr_msb 0x0100"];
  const detour = { match: "s_sleep 1", before: ["s_set_vgpr_msb 4", "s_set_vgpr_msb 1"] };
  assert.deepEqual(await switchesAfter(detour, body), [0x0001, 0x0104, 0x0401, 0x0100]);
  const lasting = { match: "s_sleep 1", after: "s_set_vgpr_msb 4", changes: "mode" };
  assert.deepEqual(await switchesAfter(lasting, body), [0x0001, 0x0104, 0x0400]);
  const misstated = ["s_set_vgpr_msb 0x0001", "s_sleep 1", "s_set_vgpr_msb 0"];
  assert.deepEqual(await switchesAfter({ match: "s_sleep 1", after: "s_nop 0" }, misstated), [0x0001, 0]);
});

Deno.test("a script's replacement may not read an operand from another position's bank", async () => {
  const fuse = {
    matches: ({ name }) => /^v_(mul_u32|add_nc)/.test(name),
    plan: ([first, site]) => [
      { kind: "edit", site, absorbs: [first], dead: ["v3"], replace: "v_mad_u32_u24 v4, v1, v2, v5" },
    ],
  };
  const widen = {
    matches: ({ name }) => name === "v_add_nc_u32",
    plan: ([site]) => [{ kind: "edit", site, replace: "v_add3_u32 v4, v3, 0, v5" }],
  };
  for (const p of [fuse, widen]) {
    const reasonsIn = async (mode) => {
      const body = ["v_mul_u32_u24 v3, v1, v2", "v_add_u32 v4, v3, v5"];
      const source = kernel(GFX1250, [`s_set_vgpr_msb ${mode}`, ...body, `s_set_vgpr_msb ${mode << 8}`], ["v4"]);
      const recipe = { ...recipeOf(GFX1250, {}), passes: "p", define: { p } };
      return (await rewrite(source, { recipe })).refusals.map(({ reason }) => reason).join();
    };
    assert.equal(await reasonsIn(0), "");
    assert.match(await reasonsIn(0x10), /reads v261, where the source read v5 in another bank/);
  }
});
