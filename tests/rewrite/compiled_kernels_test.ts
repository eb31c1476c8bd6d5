import assert from "node:assert/strict";
import { basename } from "node:path";
import { readCodeObject } from "../../lib/object/read.ts";
import { DEFAULT_PASSES } from "../../lib/passes/list.ts";
import { uniformPlan } from "../../lib/rewrite/plan.ts";
import { rewriteObject } from "../../lib/rewrite/rewrite.ts";
import { scanObject } from "../../lib/rewrite/scan.ts";
import { casesIn, KERNEL_OBJECTS, runCase } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { llvm, llvmTest } from "../support/llvm.ts";

const CHOICES = ["auto", "relocate"].map((placement) => ({ placement })).concat(
  ["auto", "islands", "set-pc"].map((farJump) => ({ placement: "trampoline", farJump })),
).flatMap((choices) => ["dead-pair", "watermark-only"].map((sgprPolicy) => ({ ...choices, sgprPolicy })));

/** Most choices give the same code for a small object, and each distinct output is run once. */
async function distinctRewrites(source) {
  const outputs = new Map();
  for (const choices of CHOICES) {
    const plan = { ...uniformPlan(DEFAULT_PASSES, choices), description: "" };
    const { bytes, refusals } = await rewriteObject(source, plan);
    // Only this policy may lack a register, as some kernels use them all.
    if (choices.sgprPolicy === "watermark-only" && refusals[0]?.code === "no-scratch-sgpr") continue;
    assert.deepEqual(refusals, [], JSON.stringify(choices));
    outputs.set(bytes.toBase64(), { bytes, plan });
  }
  return [...outputs.values()];
}

for (const path of KERNEL_OBJECTS) {
  Deno.test(`${basename(path)} gives the expected results on A0 under every placement and policy`, async () => {
    for (const { bytes, plan } of await distinctRewrites(Deno.readFileSync(path))) {
      const { sites, refusals } = scanObject(readCodeObject(bytes));
      assert.deepEqual([...sites, ...refusals], []);
      assert.ok((await rewriteObject(bytes, plan)).bytes === bytes, "a second rewrite changes nothing");
      for (const testCase of casesIn(path)) {
        assert.equal(runCase(bytes, testCase, { stepping: "a0" }).failure, undefined);
      }
    }
  });
}

llvmTest("LLVM reads every rewritten fixture without a warning, and shows the new code", async () => {
  const folder = Deno.makeTempDirSync();
  try {
    const outputs = [];
    for (const path of KERNEL_OBJECTS) {
      for (const placement of ["auto", "trampoline"]) {
        const { bytes } = await rewriteObject(Deno.readFileSync(path), uniformPlan(DEFAULT_PASSES, { placement }));
        outputs.push(`${folder}/${placement}.${basename(path)}`);
        Deno.writeFileSync(outputs.at(-1), bytes);
      }
    }
    const { code, stderr } = llvm("llvm-readelf", ["--all", ...outputs]);
    assert.deepEqual([code, stderr], [0, ""]);
    const { stdout } = llvm("llvm-objdump", ["-d", `${folder}/auto.tile.co`]);
    assert.match(stdout, /section \.text\.hotswap:\s+\w+ <\w+>:[^]*ds_load_b32/);
    assert.doesNotMatch(stdout, /_2addr_|s_clause/);
  } finally {
    Deno.removeSync(folder, { recursive: true });
  }
});

Deno.test("debug data does not keep code from moving, and is kept", async () => {
  const source = Deno.readFileSync(KERNEL_OBJECTS.find((path) => path.endsWith("data.debug.co")));
  const debugSections = (bytes) =>
    readCodeObject(bytes).sections.map(({ name }) => name).filter((name) => /debug/.test(name));
  for (const placement of ["relocate", "trampoline"]) {
    const { bytes, notices } = await rewriteObject(source, uniformPlan(DEFAULT_PASSES, { placement }));
    assert.deepEqual([debugSections(bytes), notices], [debugSections(source), []]);
  }
});
