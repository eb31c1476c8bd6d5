/** New branches in programs that have calls, long branches, addresses, vector modes and debug data. */

import assert from "node:assert/strict";
import { DEFAULT_PASSES } from "../../lib/passes/list.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { withFiles } from "../explain/support.ts";
import { repositoryPath } from "../support/cli.ts";
import { resultOf } from "../support/crowded.ts";
import { addSkips, flipBranches } from "../support/detours.ts";
import { programWithEdits } from "../support/edits.ts";
import { randomCdnaProgram } from "../support/random_cdna_program.ts";
import { CHOICES, randomProgram } from "../support/random_program.ts";

const PROGRAMS = Number(Deno.env.get("HOTSWAP_PROGRAMS") ?? 15);
const FIRST_SEED = Number(Deno.env.get("HOTSWAP_SEED") ?? 0);
const ORDERS = [[flipBranches, addSkips, ...DEFAULT_PASSES], [...DEFAULT_PASSES, addSkips, flipBranches]];

const plain = (machine) => (seed) => ({
  source: randomProgram(seed, machine),
  choices: CHOICES[seed % CHOICES.length],
});
const FAMILIES = [
  ["gfx1250", plain(undefined), "a0"],
  ["gfx1201", plain({ processor: "gfx1201", waveSize: 64 })],
  ["CDNA", randomCdnaProgram],
];

for (const [family, programOf, stepping] of FAMILIES) {
  Deno.test(`random programs for ${family} store the same with their branches flipped and skips added`, async () => {
    let flipped = 0;
    for (let seed = FIRST_SEED; seed < FIRST_SEED + PROGRAMS; seed++) {
      const { source, choices } = programOf(seed);
      const { bytes, refusals, siteCounts } = await rewriteObject(source, uniformPlan(ORDERS[seed % 2], choices));
      // Only set-pc has no way out when no pair is dead.
      const isExcused = ({ code }) => choices.farJump === "set-pc" && ["no-scratch-sgpr", "no-route"].includes(code);
      assert.deepEqual(refusals.filter((refusal) => !isExcused(refusal)), [], `seed ${seed}`);
      if (bytes !== undefined) assert.deepEqual(resultOf(bytes, stepping), resultOf(source), `seed ${seed}`);
      flipped += siteCounts.flip ?? 0;
    }
    assert.ok(flipped > PROGRAMS);
  });
}

for (const placement of ["relocate", "trampoline"]) {
  Deno.test(`new branches keep debug data true and pass execution under ${placement}`, async () => {
    const source = Deno.readFileSync(repositoryPath("fixtures/kernels/calls.debug.co"));
    const { refusals, siteCounts } = await rewriteObject(source, uniformPlan(ORDERS[0], { placement }), {
      execute: true,
    });
    assert.deepEqual(refusals, []);
    assert.ok(siteCounts.flip > 0 && siteCounts.skip > 0);
  });
}

Deno.test("diff shows all of a trampoline that branches, and each way out once", async () => {
  const { source, pass } = programWithEdits(
    `
  < s_cbranch_scc0 other
  < s_cbranch_vccz end
  < s_branch done
  < other:
  < s_cbranch_execz end
    s_sleep 7
  > done:
    s_sleep 1
  end:
    s_endpgm`,
    { changes: ["flow"] },
  );
  const { bytes } = await rewriteObject(source, uniformPlan([pass], { placement: "trampoline" }));
  const { stdout } = await withFiles({ "old.co": source, "new.co": bytes }, "diff", "@old.co", "@new.co");
  const rows = Array.from(stdout.matchAll(/^ {2}(.) +0x\w+ {2}(\w+)/gm), ([, mark, name]) => `${mark}${name}`);
  assert.deepEqual(rows, [
    ...[">s_branch", "+s_cbranch_scc0", "+s_cbranch_vccz", "+s_branch", "+s_cbranch_execz", " s_sleep"],
    ...[">s_branch", ">s_branch"],
  ]);
});
