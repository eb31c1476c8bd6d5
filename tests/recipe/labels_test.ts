import assert from "node:assert/strict";
import { rewrite, testRecipe } from "../../mod.ts";
import { FUSE, GFX1250, GFX942, kernel, MACHINES, nameOf, outcomeOf, recipeOf, run } from "./sequence_support.ts";
import { mistakeIn, onePass, plansOf } from "./support.ts";

/** Adds by counting, in a loop that it skips for 0. */
const COUNT = {
  match: "s_mul_i32 $d, $a, $b",
  where: { scc: "dead" },
  scratch: { sum: "sgpr", left: "sgpr" },
  replace: [
    "s_mov_b32 $sum, 0",
    "s_and_b32 $left, $b, -1",
    "s_cbranch_scc0 done",
    "again: s_add_u32 $sum, $sum, $a",
    "s_sub_u32 $left, $left, 1",
    "s_cmp_lg_u32 $left, 0",
    "s_cbranch_scc1 again",
    "done:",
    "s_mov_b32 $d, $sum",
  ],
};

for (const machine of MACHINES) {
  Deno.test(`new code may branch to its own labels, at each of its sites (${nameOf(machine)})`, async () => {
    const products = ["s_mul_i32 s8, s4, 5", "s_mul_i32 s9, s5, 0", "s_mul_i32 s4, s4, 3"];
    const guarded = { match: "v_not_b32", before: "s_cbranch_execz skip", after: "skip:" };
    const fused = { ...FUSE, replace: ["s_cbranch_execz skip", FUSE.replace, "skip:"] };
    const vector = ["v_not_b32 v4, v1", "s_mov_bN EXEC, 0", "v_not_b32 v4, v2"];
    for (const placement of ["relocate", "trampoline"]) {
      assert.equal(await outcomeOf(machine, COUNT, products, ["s4", "s8", "s9"], { placement }), 3);
      assert.equal(await outcomeOf(machine, guarded, vector, ["v4"], { placement }), 2);
      const pair = ["v_mul_u32_u24 v3, v1, v2", "v_add_u32 v4, v3, v5"];
      assert.equal(await outcomeOf(machine, fused, pair, ["v4"], { placement }), 2);
    }
  });
}

Deno.test("a loop that counts wrongly fails by execution", async () => {
  const wrong = { ...COUNT, replace: COUNT.replace.with(0, "s_mov_b32 $sum, 1") };
  assert.match(await outcomeOf(GFX942, wrong, ["s_mul_i32 s8, s4, 5"], ["s8"]), /^failed-verification: site .* s8 is/);
});

Deno.test("a later pass may branch within a gap, but not round the write that made a register dead", async () => {
  const body = ["v_mul_u32_u24 v3, v1, v2", "v_not_b32 v6, v1", "v_add_u32 v4, v3, v5", "v_bfrev_b32 v3, v1"];
  const reasons = async (match) => {
    const recipe = recipeOf(GFX942, { fuse: FUSE, guard: { match, before: "s_cbranch_execz idle", after: "idle:" } });
    const { refusals } = await rewrite(kernel(GFX942, body, ["v3", "v4", "v6"]), { recipe });
    return refusals.map(({ reason }) => reason).join();
  };
  assert.equal(await reasons("v_not_b32"), "");
  assert.match(await reasons("v_bfrev_b32"), /the pass calls v3 dead, and v_mov_b32 at \w+ can see it/);
});

Deno.test("both ways to a label have the same banks", async () => {
  const pass = {
    match: "v_sub_u32 $d, $a, $b",
    replace: [
      "s_cbranch_scc1 other",
      "v_subrev_nc_u32 $d, $b, $a",
      "s_branch end",
      "other:",
      "v_sub_nc_u32_e64 $d, $a, $b",
      "end:",
    ],
  };
  for (const test of ["s_cmp_eq_u32 0, 0", "s_cmp_eq_u32 0, 1"]) {
    const body = [test, "s_set_vgpr_msb 1", "v_sub_u32 v4, v1, v2", "v_not_b32 v5, v3", "s_set_vgpr_msb 0x100"];
    assert.equal(await outcomeOf(GFX1250, pass, body, ["v4", "v5"]), 1);
  }
});

Deno.test("a pass that declares flow may branch to the target that it captures, or end the wave", async () => {
  const body = [
    "s_cbranch_scc0 out",
    "v_mov_b32 v4, 1",
    "out:",
    "s_cmp_eq_u32 0, 1",
    "s_cbranch_scc0 end",
    "v_mov_b32 v5, 1",
    "end:",
  ];
  const turned = {
    match: "s_cbranch_scc0 $to",
    replace: ["s_cbranch_scc1 on", "s_branch $to", "on:"],
    changes: "flow",
  };
  assert.equal(await outcomeOf(GFX942, turned, body, ["v4", "v5"], { execute: false }), 2);
  const ending = recipeOf(GFX942, { stop: { match: "v_not_b32", before: "s_endpgm", changes: "flow" } });
  const { bytes } = await rewrite(kernel(GFX942, ["v_not_b32 v4, v1"], ["v4"]), { recipe: ending });
  assert.ok(run(GFX942, bytes).every((word) => word === 0));
});

Deno.test("a label may be a list item, as YAML reads it, and a recipe's test sees the branch's offset", async () => {
  const plans = await plansOf(`
version: 1
processor: gfx942
passes: guard
define:
  guard:
    match: v_not_b32
    before: s_cbranch_execz skip
    after:
      - skip:
      - next: s_sleep 1
tests:
  - name: guarded
    before: v_not_b32 v1, v2
    after: ["s_cbranch_execz _", "v_not_b32 v1, v2", s_sleep 1]
`);
  assert.deepEqual((await testRecipe(plans)).map(({ passed }) => passed), [true]);
});

Deno.test("a mistake in labels and branches is named before any object is read", async () => {
  for (
    const [pass, expected] of [
      [{ before: ["s_branch skp", "skip:"] }, /the label skp is not defined; did you mean skip/],
      [{ before: "x:", after: "x:" }, /the label x is defined twice/],
      [{ before: "s_cbranch_scc0 1" }, /must name a label/],
      [{ before: "s_endpgm" }, /must list flow under changes/],
      [{ before: "s_trap 2", changes: "flow" }, /cannot call, return, trap or read the PC/],
      [{ match: "s_cbranch_scc0 $to", replace: "s_branch $to" }, /must list flow under changes/],
      [
        { match: undefined, sequence: ["s_nop", "s_nop"], before: "s_branch x", after: "x:" },
        /x is not defined in before/,
      ],
    ]
  ) assert.match(await mistakeIn(onePass({ match: "s_sleep", ...pass })), expected);
});
