import assert from "node:assert/strict";
import { hotswap, inTemporaryFolder, repositoryPath } from "../support/cli.ts";

const [SOURCE, RELOCATED, TRAMPOLINE, RECIPE, REPORT] = "source.co relocated.co trampoline.co recipe.yaml report.json"
  .split(" ").map((name) => repositoryPath(`fixtures/released/0.1/${name}`));

async function succeed(...args) {
  const result = await hotswap(...args);
  assert.equal(result.code, 0, result.stdout + result.stderr);
  return result;
}

const FIXES = [[0x1600, "mode-write"], [0x162c, "clause"], [0x167c, "ds-2addr"]];
const REWRITES = [
  ["relocated", RELOCATED, [], FIXES, "0x318c"],
  ["trampoline", TRAMPOLINE, ["--recipe", RECIPE], FIXES.toSpliced(2, 0, [0x1678, "settle"]), "0x3128"],
];

for (const [placement, path, options, sites, secondLoad] of REWRITES) {
  Deno.test(`verify, diff and explain read the ${placement} rewrite of release 0.1`, async () => {
    const [verdict] = (await succeed("verify", SOURCE, path, ...options, "--execute", "--json")).json;
    assert.deepEqual([verdict.status, verdict.execution.sites.executed], ["passed", sites.length]);
    const [{ changes }] = (await succeed("diff", SOURCE, path, "--json")).json;
    assert.deepEqual(changes.flatMap(({ sites }) => sites).map(({ address, passes }) => [address, ...passes]), sites);
    const { stdout } = await succeed("explain", path, "--at", secondLoad);
    assert.match(stdout, /ds-2addr.* 0x167c: ds_load_2addr_b32/);
  });
}

Deno.test("verify asks for --own-callers if release 0.1 gave an exposed function more registers", async () => {
  const files = ["source", "rewritten"].map((name) => repositoryPath(`fixtures/released/0.1/exposed.${name}.co`));
  const { code, stdout } = await hotswap("verify", ...files, "--no-execute");
  assert.equal(code, 1);
  assert.match(stdout, /changes v10, .*say so with --own-callers/);
  await succeed("verify", ...files, "--own-callers");
});

Deno.test("report merge, compare and html read the report of release 0.1", () =>
  inTemporaryFolder(async (folder) => {
    const stored = JSON.parse(Deno.readTextFileSync(REPORT));
    assert.partialDeepStrictEqual(
      JSON.parse((await succeed("report", "merge", REPORT)).stdout).entries,
      stored.entries,
    );
    assert.deepEqual((await succeed("report", "compare", REPORT, REPORT, "--json")).json, []);
    await succeed("rewrite", SOURCE, "--dry-run", "--report", `${folder}/now.json`);
    const { json } = await succeed("report", "compare", REPORT, `${folder}/now.json`, "--allow-changes", "--json");
    assert.deepEqual(json.map(({ name, change }) => [name, change]), [["source.co", "changed"]]);
    const { stdout } = await succeed("report", "html", REPORT);
    for (const part of ["tile", "settle", "<svg"]) assert.ok(stdout.includes(part), part);
  }));

Deno.test("the recipe of release 0.1 is valid, passes its test, and means the same", async () => {
  await succeed("recipe", "check", RECIPE, SOURCE, "--strict");
  assert.match((await succeed("recipe", "test", RECIPE)).stdout, /^ok +a barrier gets its copy/);
  const [{ siteCounts, kernels }] = (await succeed("rewrite", SOURCE, "--dry-run", "--recipe", RECIPE, "--json")).json;
  assert.deepEqual(
    [siteCounts.settle, kernels[0].placement, kernels[0].sgprPolicy],
    [1, "trampoline", "watermark-only"],
  );
});
