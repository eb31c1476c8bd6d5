import assert from "node:assert/strict";
import { DEFAULT_PASSES } from "../../lib/passes/list.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { resultOf } from "../support/crowded.ts";
import { CHOICES, randomProgram } from "../support/random_program.ts";

const PROGRAMS = Number(Deno.env.get("HOTSWAP_PROGRAMS") ?? 40);
const FIRST_SEED = Number(Deno.env.get("HOTSWAP_SEED") ?? 0);

Deno.test("random programs store the same on A0 after a rewrite as on B0 before it", async () => {
  const seen = {};
  const count = (key) => seen[key] = (seen[key] ?? 0) + 1;
  for (let seed = FIRST_SEED; seed < FIRST_SEED + PROGRAMS; seed++) {
    const source = randomProgram(seed);
    const expected = resultOf(source, "b0");
    for (const choices of CHOICES) {
      try {
        const plan = uniformPlan(DEFAULT_PASSES, choices);
        const { bytes, sites, refusals } = await rewriteObject(source, plan);
        if (bytes === undefined) {
          // Only set-pc has no way out when no pair is dead.
          assert.deepEqual([choices.farJump, ...new Set(refusals.map(({ code }) => code))], [
            "set-pc",
            "no-scratch-sgpr",
          ]);
          count("refused");
          continue;
        }
        assert.deepEqual(resultOf(bytes, "a0"), expected);
        assert.ok((await rewriteObject(bytes, plan)).bytes === bytes, "a second rewrite changes nothing");
        count("rewritten");
        for (const { placement } of sites) count(placement);
      } catch (cause) {
        throw new Error(`Seed ${seed} under ${JSON.stringify(choices)}`, { cause });
      }
    }
  }
  if (Deno.env.has("HOTSWAP_PROGRAMS")) console.log(seen);
  for (const placement of ["relocated", "padding", "near-pool", "set-pc", "gateway", "islands"]) {
    assert.ok(seen[placement] > 0, `some site is placed by ${placement}`);
  }
});
