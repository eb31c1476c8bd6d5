import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { readCodeObject } from "../../lib/object/read.ts";
import { costOfRewrite } from "../../lib/rewrite/cost.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { verifyRewrite } from "../../lib/verify/verify.ts";
import { parseCases, planOf } from "../support/cases.ts";
import { repositoryPath } from "../support/cli.ts";
import { programWithEdits } from "../support/edits.ts";
import { llvm, llvmTest } from "../support/llvm.ts";
import { buildProgram } from "../support/program.ts";
import { CHOICES, randomProgram } from "../support/random_program.ts";

/** One load that becomes two before the loop, and two in it. */
const LOOP = buildProgram(`
  ds_load_2addr_b32 v[2:3], v1 offset1:1
again:
  ds_load_2addr_b32 v[4:5], v1 offset1:1
  ds_load_2addr_b32 v[6:7], v1 offset1:1
  s_wait_dscnt 0x0
  s_cbranch_scc1 again
  s_endpgm`);

llvmTest(
  "the cost has the instructions that LLVM lists, in all and between a loop's label and its branch",
  async () => {
    const { bytes, cost } = await rewriteObject(LOOP);
    const [old, now] = [LOOP, bytes].map((object) => {
      const lines = [...llvm("llvm-objdump", ["-d", "-"], object).stdout.matchAll(/^\t(\w+).*\/\/ (\w+): (\w+)/gm)]
        .filter(([, name]) => name !== "s_code_end");
      const [, , branch, word] = lines.find(([, name]) => name === "s_cbranch_scc1");
      const end = parseInt(branch, 16);
      const start = end + 4 + 4 * (parseInt(word, 16) << 16 >> 16);
      const addresses = lines.map(([, , address]) => parseInt(address, 16));
      return { all: lines.length, inLoops: addresses.filter((at) => at >= start && at <= end).length };
    });
    assert.ok(now.all - old.all > now.inLoops - old.inLoops && now.inLoops > old.inLoops);
    assert.deepEqual(cost.instructions, { old: old.all, new: now.all });
    assert.deepEqual(cost.loopInstructions, { old: old.inLoops, new: now.inLoops });
  },
);

Deno.test("a trampoline costs its two branches, and those of a loop count as in it", async () => {
  const source = buildProgram(`
    ds_load_2addr_b32 v[2:3], v1 offset1:1
    s_wait_dscnt 0x0
  again:
    s_mov_b32 s0, 1
    ds_load_2addr_b32 v[4:5], v1 offset1:1
    s_wait_dscnt 0x0
    s_cbranch_scc1 again
    s_endpgm`);
  const { cost: moved } = await rewriteObject(source);
  const { cost: routed } = await rewriteObject(source, planOf({ placement: "trampoline" }));
  assert.equal(routed.instructions.new - moved.instructions.new, 4);
  assert.equal(routed.loopInstructions.new - moved.loopInstructions.new, 2);
});

Deno.test("in every text case, the cost is what the verifier and a fresh decoding count, and a refusal has a place", async () => {
  const folder = repositoryPath("fixtures/cases");
  const seen = { costs: 0, refusals: 0 };
  for (const file of readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".case"))) {
    for (const { name, settings, input } of parseCases(Deno.readTextFileSync(`${folder}/${file}`))) {
      const machine = settings.processor && { processor: settings.processor, waveSize: 64 };
      const { source, pass } = /^\s*[<=>]/m.test(input)
        ? programWithEdits(input, { changes: settings.changes?.split(/,\s*/) }, {}, machine)
        : { source: buildProgram(input, {}, machine) };
      const { bytes, cost, refusals } = await rewriteObject(source, planOf(settings, pass));
      for (const { kernel, address, instruction } of refusals) assert.ok(kernel && address && instruction, name);
      seen.refusals += refusals.length;
      if (bytes === undefined || bytes === source) continue;
      assert.deepEqual(cost, costOfRewrite(readCodeObject(source), readCodeObject(bytes)), name);
      assert.equal(cost.instructions.new, verifyRewrite(source, bytes, { mayRemain: () => true }).instructions, name);
      seen.costs++;
    }
  }
  assert.ok(seen.costs > 100 && seen.refusals > 10, JSON.stringify(seen));
});

Deno.test("in random programs with far jumps and islands, the cost is what a fresh decoding counts", async () => {
  const placements = new Set();
  for (let seed = 0; seed < Number(Deno.env.get("HOTSWAP_PROGRAMS") ?? 20); seed++) {
    const source = randomProgram(seed);
    const { bytes, cost, sites } = await rewriteObject(source, uniformPlan(undefined, CHOICES[seed % CHOICES.length]));
    if (bytes === undefined) continue;
    assert.deepEqual(cost, costOfRewrite(readCodeObject(source), readCodeObject(bytes)), `seed ${seed}`);
    for (const { placement } of sites) placements.add(placement);
  }
  for (const placement of ["relocated", "set-pc", "islands"]) assert.ok(placements.has(placement), placement);
});
