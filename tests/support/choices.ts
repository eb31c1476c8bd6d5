/** Rewrites the kernel catalogue under every placement and SGPR policy, and runs it. */

import assert from "node:assert/strict";
import { rewrite } from "../../mod.ts";
import { buildKernels } from "../../scripts/dev/build_fixtures.ts";
import { runCase } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { inTemporaryFolder } from "./cli.ts";

const CHOICES = ["auto", "relocate"].map((placement) => ({ placement })).concat(
  ["auto", "islands", "set-pc"].map((farJump) => ({ placement: "trampoline", farJump })),
).flatMap((choices) => ["dead-pair", "watermark-only"].map((sgprPolicy) => ({ ...choices, sgprPolicy })));

const compile = (source, variant, machine) =>
  inTemporaryFolder(async (folder) => {
    await buildKernels(source, variant, machine, `${folder}/object`);
    return await Deno.readFile(`${folder}/object`);
  });

/** `audit` is given each source, its last output and its name. */
export async function runUnderEveryChoice(catalogue, machine, recipe, audit) {
  const placements = new Set();
  for (const [name, cases] of Map.groupBy(catalogue, ({ source }) => source)) {
    const source = await compile(name, "O2", machine);
    // Most choices give the same code for a small object.
    const layouts = new Map();
    for (const choices of CHOICES) {
      const { status, bytes, sites, refusals } = await rewrite(source, { recipe, ...choices });
      // Only this policy may lack a register, as some kernels use them all.
      if (choices.sgprPolicy === "watermark-only" && refusals[0]?.code === "no-scratch-sgpr") continue;
      assert.deepEqual([status, refusals], ["rewritten", []], `${name} under ${JSON.stringify(choices)}`);
      layouts.set(JSON.stringify(sites), bytes);
      for (const { placement } of sites) placements.add(placement);
    }
    for (const bytes of layouts.values()) {
      for (const testCase of cases) assert.equal(runCase(bytes, testCase).failure, undefined);
    }
    await audit(source, [...layouts.values()].at(-1), name);
  }
  assert.ok(["relocated", "near-pool"].every((placement) => placements.has(placement)));
}
