/** The compiled fixtures, raised, lowered, linked and run against the results that their catalogue expects. */

import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { finishObject } from "../../lib/raise/finish.ts";
import { profileFor } from "../../lib/raise/profile.ts";
import { describeRaiseFailure, raiseToIR } from "../../lib/raise/raise.ts";
import { lower } from "../../lib/transpile/llvm.ts";
import { casesIn, KERNEL_OBJECTS, kernelCase, runCase } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { llvm } from "../support/llvm.ts";
import {
  EXECUTED,
  GFX1250,
  inPairs,
  IS_THOROUGH,
  llvmTools,
  loweredFromPortableIr,
  nameOf,
  SIBLINGS,
  transpiled,
  transpilerTest,
  WAVE32,
  WAVE64,
} from "./support.ts";

const TARGETS = [...EXECUTED, ...SIBLINGS];
const fileOf = (path) => path.split("/").pop();
const needsGfx1250 = ({ kernel }) => kernel === "cluster_exchange";
/** IR for no target in particular cannot have it. */
const isPinned = (each) => needsGfx1250(each) || (each.tags.includes("matrix") && each.kernel !== "transposing_load");
const OBJECTS = KERNEL_OBJECTS.filter((path) => casesIn(path).length > 0);

async function check(path, cases, target, build = transpiled) {
  const source = Deno.readFileSync(path), kernels = cases.map(({ kernel }) => kernel);
  const label = `${fileOf(path)} for ${nameOf(target)}`;
  const bytes = await build(source, { ...target, kernels }).catch((error) => assert.fail(`${label}: ${error.message}`));
  const [before, after] = [source, bytes].map((each) => readCodeObject(each));
  assert.equal(after.processor, target.to);
  const launchOf = (object, name) => {
    const { arguments: args, descriptor: { ldsBytes }, maxWorkgroupSize } = object.kernels.find((each) =>
      each.name === name
    );
    return { args, ldsBytes, maxWorkgroupSize };
  };
  for (const testCase of cases) {
    assert.deepEqual(launchOf(after, testCase.kernel), launchOf(before, testCase.kernel), label);
    const { failure, args } = runCase(bytes, testCase, { stepBudget: 20_000_000 });
    assert.equal(failure, undefined, `${label}: ${failure}`);
    // The catalogue allows approximate functions some error, but they must still be the original's.
    // Inexact matrix products are rounded in more steps.
    if (testCase.tolerance && !testCase.tags.includes("matrix")) {
      assert.deepEqual(args, runCase(source, testCase).args, `${label}: ${testCase.kernel}`);
    }
  }
}

transpilerTest("every fixture kernel raises to IR that LLVM verifies", () => {
  for (const path of OBJECTS) {
    const cases = casesIn(path),
      result = raiseToIR(Deno.readFileSync(path), { kernels: cases.map(({ kernel }) => kernel) });
    assert.ok(result.ok, result.failures?.map(describeRaiseFailure).join("\n"));
    const pinned = cases.filter(isPinned).map(({ kernel }) => kernel);
    assert.deepEqual(result.pinned.map(({ kernel }) => kernel).sort(), pinned.sort(), fileOf(path));
    const { code, stderr } = llvm("opt", ["-passes=verify", "-disable-output"], result.ir);
    assert.equal(code, 0, `${fileOf(path)}: ${stderr}`);
  }
});

/** Each source's main build goes to four targets and one of their siblings; other builds take turns. */
function targetsFor(path, turn) {
  if (IS_THOROUGH) return TARGETS;
  const file = fileOf(path), [{ objects, tags }] = casesIn(path);
  // LLVM takes a quarter of a minute over its one block of 15,000 instructions.
  if (file === "long_branch.co" || /\.(debug|stripped|O3)\./.test(file)) return [];
  if (file === "lds.O0.co" || file === "launch.O0.co") return [WAVE64];
  if (objects[0] !== path || tags.includes("large")) return [EXECUTED[turn % EXECUTED.length]];
  return [...EXECUTED, SIBLINGS[turn % SIBLINGS.length]];
}

transpilerTest("transpiled fixtures are drop-ins, and compute what their sources do", async () => {
  const jobs = OBJECTS.flatMap((path, turn) =>
    targetsFor(path, turn).map((target) => ({
      path,
      target,
      cases: casesIn(path).filter((each) => target === GFX1250 || !needsGfx1250(each)),
    }))
  ).filter(({ cases }) => cases.length > 0);
  assert.ok(new Set(jobs.flatMap(({ cases }) => cases)).size >= 30);
  await inPairs(jobs, ({ path, cases, target }) => check(path, cases, target));
});

transpilerTest("IR raised for no target in particular is right on each, in either wave size", async () => {
  const paths = IS_THOROUGH
    ? OBJECTS.filter((path) => fileOf(path) !== "long_branch.co")
    : ["halves", "shuffle_sum", "cluster_load"].map((kernel) => kernelCase(kernel).objects[0]);
  const targets = IS_THOROUGH ? TARGETS : [GFX1250, WAVE32, WAVE64, { to: "gfx942" }];
  const jobs = paths.flatMap((path) =>
    targets.map((target) => ({ path, target, cases: casesIn(path).filter((each) => !isPinned(each)) }))
  ).filter(({ cases }) => cases.length > 0);
  await inPairs(jobs, ({ path, cases, target }) => check(path, cases, target, loweredFromPortableIr));
});

transpilerTest("the comparison with the catalogue notices IR that is wrong", async () => {
  const testCase = kernelCase("saxpy");
  const build = async (source, { to, kernels }) => {
    const ir = raiseToIR(source, { to, kernels }).ir.replace(/icmp ugt/, "icmp ult"), profile = profileFor(to);
    return finishObject(readCodeObject(source), await lower(ir, profile, await llvmTools()), kernels, profile).bytes;
  };
  await assert.rejects(check(testCase.objects[0], [testCase], GFX1250, build), /saxpy: /);
});
