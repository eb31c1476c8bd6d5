import assert from "node:assert/strict";
import { hotswap, repositoryPath, spawn, spawnHotswap } from "../support/cli.ts";
import { assertExit, putFiles, testIn, UNDECODABLE } from "./batch_support.ts";
import { LOOP, unwaited } from "./hazard_support.ts";

const runOf = async (...args) => JSON.parse((await hotswap("check", ...args, "--sarif", "-")).stdout).runs[0];

testIn("a SARIF result has its rule, its cause and its path", { "lib/a b.co": LOOP.bytes }, async (cwd) => {
  assertExit(await spawnHotswap(["check", "lib", "--sarif", "log"], { cwd }), 1);
  const { version, runs: [{ tool, invocations, results: [result] }] } = JSON.parse(Deno.readTextFileSync(`${cwd}/log`));
  const addressOf = ({ physicalLocation }) => physicalLocation.address.absoluteAddress;
  const { use, load, jump } = LOOP.labels;
  assert.deepEqual([version, invocations[0].executionSuccessful, result.level], ["2.1.0", true, "error"]);
  assert.deepEqual([result.ruleId, tool.driver.rules[result.ruleIndex].id], ["load-result", "load-result"]);
  assert.equal(result.locations[0].physicalLocation.artifactLocation.uri, "lib/a%20b.co");
  assert.deepEqual([...result.locations, ...result.relatedLocations].map(addressOf), [use, load]);
  const steps = result.codeFlows[0].threadFlows[0].locations;
  assert.deepEqual(steps.map(({ location }) => addressOf(location)), [load, jump, use]);
  assert.ok(result.message.text.includes("s\\[0:1\\]"));
});

testIn("fingerprints differ within a log, and survive a rebuild", { "k.co": unwaited(3) }, async (at) => {
  const prints = async () => (await runOf(at)).results.map((each) => each.partialFingerprints["hotswapKind/v1"]);
  const before = await prints();
  assert.equal(new Set(before).size, 3);
  putFiles(at, { "k.co": unwaited(3, { first: 30, padding: 7 }) });
  assert.deepEqual(await prints(), before);
});

testIn("a log says what was not checked", { "odd.co": UNDECODABLE }, async (at) => {
  const { results, invocations: [invocation] } = await runOf(at, `${at}/missing`);
  assert.deepEqual([results, invocation.executionSuccessful, invocation.toolExecutionNotifications.length], [
    [],
    false,
    2,
  ]);
});

Deno.test("line tables put a finding in its source file", async () => {
  const args = [repositoryPath("fixtures/kernels/calls.debug.co"), "--rule", "first-valu"];
  const [{ source: { file, line, column } }] = (await hotswap("check", ...args, "--json")).json[0].findings;
  assert.equal(file, "calls.hip");
  assert.ok((await hotswap("check", ...args)).stdout.includes(`\n${file}:${line}:${column}: warning: `));
  assert.deepEqual((await runOf(...args)).results[0].locations[0].physicalLocation, {
    artifactLocation: { uri: file },
    region: { startLine: line, startColumn: column },
  });
});

testIn("a file's name that is not UTF-8 is given by its bytes", { "k.co": LOOP.bytes }, async (cwd) => {
  assertExit(await spawn(["bash", "-ec", String.raw`mkdir lib; mv k.co lib/$'k\xff.co'`], { cwd }), 0);
  const { stdout } = assertExit(await spawnHotswap(["check", "lib", "--sarif", "-"], { cwd }), 1);
  const [{ locations: [{ physicalLocation }] }] = JSON.parse(stdout).runs[0].results;
  assert.equal(physicalLocation.artifactLocation.uri, "lib/k%FF.co");
});
