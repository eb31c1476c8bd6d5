/** What makes a run over many small files quick must not change its results. */

import assert from "node:assert/strict";
import { inOrder } from "../../lib/batch/in_order.ts";
import { boundsFor } from "../../lib/batch/pool.ts";
import { EVERY_OBJECT } from "../../lib/batch/scope.ts";
import { survey } from "../../lib/batch/survey.ts";
import { listInputs } from "../../lib/batch/walk.ts";
import { describeGrowth } from "../../lib/report/cost.ts";
import { sha256 as ownSha256 } from "../../lib/support/hash.ts";
import { spawnHotswap } from "../support/cli.ts";
import { assertExit, putFiles, sha256, testIn, withErrata } from "./batch_support.ts";

Deno.test("many small inputs are read ahead, and few large ones", async () => {
  const mostAtOnce = async (size) => {
    let running = 0, most = 0;
    const run = async () => {
      most = Math.max(most, ++running);
      await new Promise((resolve) => setTimeout(resolve));
      running--;
    };
    await inOrder(Array(size < 1e6 ? 200 : 20).fill({ size }), boundsFor(2), run, () => {});
    return most;
  };
  assert.deepEqual([await mostAtOnce(4e4), await mostAtOnce(5e6), await mostAtOnce(3e8)], [128, 16, 1]);
});

testIn("a file that has grown since it was listed is read whole", { "k.co": "short" }, async (at) => {
  const { items: [item] } = await listInputs([at]);
  putFiles(at, { "k.co": withErrata() });
  assert.deepEqual((await survey(item, EVERY_OBJECT)).bytes, withErrata());
});

Deno.test("hashes are the same before and after a run has hashed much", async () => {
  for (const bytes of [withErrata(), new Uint8Array(9 << 20), withErrata(), new Uint8Array()]) {
    assert.equal(await ownSha256(bytes), sha256(bytes));
  }
});

Deno.test("growth is written with separators", () => {
  for (const count of [0, 999, 1000, 123456, 1234567]) {
    assert.equal(describeGrowth({ old: 0, new: count }, "byte"), `+${count.toLocaleString("en-US")} bytes`);
  }
});

testIn("a worker that stops fails only the stretch that it had begun", {
  ...Object.fromEntries(Array.from({ length: 40 }, (_, n) => [`in/${n}.co`, withErrata(n)])),
  "recipe.ts": `
    if (globalThis.name) await new Promise(() => setTimeout(() => { throw new Error("gone"); }));
    export default { version: 1, extends: "gfx1250-b0-to-a0" };`,
}, async (at) => {
  const args = ["rewrite", `${at}/in`, "--dry-run", "--json", "--recipe", `${at}/recipe.ts`, "--jobs", "5"];
  const { json } = assertExit(await spawnHotswap(args), 3, /A worker stopped/);
  assert.equal(json.length, 40);
  assert.deepEqual(new Set(json.map(({ status }) => status)), new Set(["error", "rewritten"]));
});
