/** Packagers strip what they ship, and LLVM's tools then renumber sections without correcting `.dynsym`. */

import assert from "node:assert/strict";
import { check, profile, rewrite } from "../../mod.ts";
import { assertWorks, grown, threeKernels } from "../support/holes.ts";
import { llvmTest } from "../support/llvm.ts";
import { assembled, assembly, objcopy } from "./debug_support.ts";
import { load, parseElf } from "./loader_model.ts";

const WAYS = [["--strip-all"], ["--strip-all-gnu"], ["--strip-debug"], ["--strip-unneeded"], ["-R", ".comment"]];

/** Each dynamic symbol, with the name of its section. */
function homesIn(bytes) {
  const { symbolsOf, section } = parseElf(bytes);
  return Object.fromEntries(symbolsOf(section(".dynsym")).map(({ name, section }) => [name, section?.name]));
}

async function assertSurvives(bytes, ways = WAYS) {
  const whole = load(bytes);
  const { address } = whole.section(".dynsym");
  for (const way of ways) {
    const stripped = objcopy(bytes, ...way);
    assert.deepEqual(homesIn(stripped), homesIn(bytes), way.join(" "));
    const { memory, metadata } = load(stripped);
    assert.deepEqual([memory.subarray(address), metadata], [whole.memory.subarray(address), whole.metadata]);
    assert.deepEqual((await check(stripped)).findings, (await check(bytes)).findings);
  }
}

llvmTest("a moved kernel and a variable after a hole keep their sections when the output is stripped", async () => {
  const variable = ".globl v\n.type v,@object\nv:\n.long 5\n.size v, 4\n.fill 128";
  const text = assembly({ filler: 700 }).replace(".globl k", "s_endpgm\n.globl k").replace(".fill 128", variable);
  const { bytes } = await rewrite(assembled(text), { placement: "relocate" });
  const { k, v } = homesIn(bytes);
  assert.deepEqual([k, v], [".text.hotswap", ".text.part2"]);
  await assertSurvives(bytes);
});

llvmTest("an output of several rewrites survives stripping, and then runs and is rewritten again", async () => {
  const twice = await grown(await grown(threeKernels().bytes, "v_xor_b32"), "v_or_b32");
  await assertSurvives((await profile(twice)).bytes, WAYS.slice(0, 1));
  const stripped = objcopy(twice, "--strip-all");
  assertWorks(stripped);
  assertWorks(await grown(stripped, "v_mov_b32"));
});

llvmTest("an output whose note has outgrown its place survives stripping", async () => {
  const { bytes: source } = threeKernels();
  const recipe = {
    version: 1,
    passes: ["high"],
    define: { high: { match: "v_xor_b32", before: "v_mov_b32 v200, 0", changes: ["v200"] } },
  };
  const { bytes } = await rewrite(source, { recipe, placement: "relocate" });
  assert.equal(parseElf(bytes).section(".note").flags, 0);
  await assertSurvives(bytes, WAYS.slice(0, 2));
});
