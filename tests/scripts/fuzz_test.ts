import assert from "node:assert/strict";
import { readCodeObject } from "../../lib/object/read.ts";
import { compressBundle, fixture, GFX1250, makeBundle, makeKpack } from "../container/support.ts";
import { fuzz } from "../object/mutate.ts";
import { hotswap, repositoryPath } from "../support/cli.ts";
import { assertExit, names, putFiles, read, testIn, withErrata } from "./batch_support.ts";

const kernel = (name) => read(repositoryPath(`fixtures/kernels/${name}.co`));

function assertOrderly({ code, stdout, stderr }) {
  assert.ok(code <= 2, stderr);
  assert.doesNotMatch(stdout + stderr, /^\s+at .*:\d+:\d+\)?$|[^\P{Cc}\n]/mu);
  if (code === 2) assert.match(stderr, /^hotswap: /m);
}

/** Takes one input through the commands, and counts rewrite's exit status. */
async function check(at, bytes, statuses) {
  putFiles(at, { in: bytes });
  const result = await hotswap("rewrite", `${at}/in`, "-o", `${at}/out`, "--json");
  assertOrderly(result);
  statuses[result.code]++;
  const isWritten = result.json.every(({ output }) => output !== undefined);
  assert.deepEqual(names(at), isWritten ? ["in", "out"] : ["in"]);
  if (result.code === 0) assertExit(await hotswap("scan", `${at}/out`), 0);
  if (isWritten) Deno.removeSync(`${at}/out`);
  for (const args of [["scan"], ["check", "--all"], ["inspect"], ["extract", "--list"]]) {
    assertOrderly(await hotswap(...args, `${at}/in`));
  }
}

testIn("no damaged file gives a stack trace, exit 3 or a partial output", {}, async (at) => {
  const bundle = makeBundle([[GFX1250, withErrata()]], 8);
  const seeds = [withErrata(), kernel("tile"), kernel("indirect.O2"), bundle, compressBundle(bundle, 3, "zstd")];
  seeds.push(makeKpack([["a", "gfx1250", withErrata()]], "none"), fixture("libboth.so"));
  const statuses = [0, 0, 0];
  await fuzz(seeds, 140, (bytes) => check(at, bytes, statuses));
  assert.ok(statuses[0] > 10 && statuses[2] > 10, String(statuses));
});

testIn("nor does damaged code in a sound file", {}, async (at) => {
  const objects = ["tile", "calls.O2", "indirect.O2", "multicast", "matrix_k128.O2", "cluster", "e5m3"].map(kernel);
  const statuses = [0, 0, 0];
  const codeOf = (bytes) => readCodeObject(bytes).codeSections[0];
  const seeds = objects.map((bytes) => bytes.slice(codeOf(bytes).offset, codeOf(bytes).offset + codeOf(bytes).size));
  let run = 0;
  await fuzz(seeds, 350, (code) => {
    const bytes = objects[run++ % objects.length].slice();
    bytes.set(code, codeOf(bytes).offset);
    return check(at, bytes, statuses);
  });
  assert.ok(statuses[0] > 10 && statuses[1] > 10, String(statuses));
});

testIn("nor does a damaged report", { "in.co": kernel("multicast") }, async (at) => {
  assertExit(await hotswap("rewrite", `${at}/in.co`, "--dry-run", "--report", `${at}/good.json`), 0);
  const statuses = new Set();
  await fuzz([read(`${at}/good.json`)], 100, async (bytes) => {
    putFiles(at, { "bad.json": bytes });
    for (const args of [["html"], ["merge"], ["compare", `${at}/good.json`]]) {
      const result = await hotswap("report", ...args, `${at}/bad.json`);
      assertOrderly(result);
      statuses.add(result.code);
    }
  });
  assert.ok(statuses.has(0) && statuses.has(2));
});
