import assert from "node:assert/strict";
import { rewrite, scan } from "../../mod.ts";
import { buildProgram } from "../support/program.ts";

const SOURCE = buildProgram(`
  .kernel a
  s_clause 0x1
  s_endpgm
  .kernel b
  s_clause 0x1
  s_load_b32 s2, s[0:1], 0x0
  s_load_b32 s3, s[0:1], 0x4
  s_wait_kmcnt 0x0
  ds_load_2addr_b32 v[2:3], v1 offset1:1
  s_wait_dscnt 0x0
  s_endpgm`);

const places = (findings) => findings.map(({ kernel, pass }) => `${kernel} ${pass}`);
const run = (recipe, options) => rewrite(SOURCE, { recipe: { version: 1, ...recipe }, ...options });

Deno.test("an erratum whose pass is neither selected nor skipped refuses the object, with advice", async () => {
  for (
    const [recipe, expected] of [
      [{ placement: "trampoline" }, ["a clause", "b clause", "b ds-2addr"]],
      [{ passes: "clause" }, ["b ds-2addr"]],
      [{ skip: "clause" }, ["b ds-2addr"]],
      [{ passes: "ds-2addr", rules: [{ kernels: "a", skip: "clause" }] }, ["b clause"]],
      [{ passes: "ds-2addr", rules: [{ at: "b+0", skip: "clause" }] }, ["a clause"]],
      [{ rules: [{ kernels: "b", skip: "all" }] }, ["a clause"]],
    ]
  ) {
    const { status, bytes, refusals } = await run(recipe);
    assert.deepEqual([status, bytes, places(refusals)], ["refused", undefined, expected]);
    assert.equal(refusals[0].code, "erratum-left");
    assert.match(refusals[0].advice, /extends: gfx1250-b0-to-a0.*to: gfx1250-b0/);
  }
});

Deno.test("an erratum that the user skips, by name or with all, gives a partial result", async () => {
  for (
    const [recipe, options] of [
      [{ extends: "gfx1250-b0-to-a0", skip: "ds-2addr" }],
      [{ passes: "clause" }, { skip: ["ds-2addr"] }],
      [{ extends: "gfx1250-b0-to-a0" }, { skip: ["all"], passes: ["clause"] }],
    ]
  ) {
    const { status, bytes, remaining } = await run(recipe, options);
    assert.deepEqual([status, places(remaining), places(scan(bytes).sites)], ["partial", ["b ds-2addr"], [
      "b ds-2addr",
    ]]);
  }
});

Deno.test("a recipe for B0 needs no fix, but B0 code is not renamed as if it were A0's", async () => {
  assert.equal((await run({ to: "gfx1250-b0" })).status, "unchanged");
  const { refusals } = await rewrite(SOURCE, { from: "gfx1250-a0", to: "gfx1250-strict" });
  assert.deepEqual([refusals.length, refusals[0].advice], [3, 'Leave out "from".']);
});
