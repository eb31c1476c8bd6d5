import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { HOTSWAP, hotswap, spawn } from "../support/cli.ts";
import {
  assertExit,
  inFolderWith,
  names,
  putFiles,
  read,
  rewritten,
  rootTest,
  testIn,
  toolTest,
  withErrata,
  withFault,
} from "./batch_support.ts";

const SOURCE = withErrata();
const run = (program, ...args) => execFileSync(program, args, { encoding: "utf8" });

const sleeping = (count) =>
  `{version: 1, extends: gfx1250-b0-to-a0, passes: sleep-${count},
    define: {sleep-${count}: {match: s_endpgm, before: s_sleep ${count}}}}`;

async function sleepsIn(path) {
  return (await hotswap("disasm", path)).stdout.match(/s_sleep \d+/g)?.sort();
}

testIn("a run that is given again adds no pass twice", {
  "in/a.co": SOURCE,
  "in/b.co": SOURCE.subarray(0, 900),
  "r.yaml": sleeping(1),
}, async (at) => {
  const args = ["rewrite", `${at}/in`, "--in-place", "--recipe", `${at}/r.yaml`];
  assertExit(await hotswap(...args), 2);
  putFiles(at, { "in/b.co": SOURCE });
  assert.match(assertExit(await hotswap(...args), 0).stdout, /1 object rewritten, 1 object unchanged/);
  for (const name of ["a.co", "b.co"]) assert.deepEqual(await sleepsIn(`${at}/in/${name}`), ["s_sleep 1"]);
});

for (const [other, expected] of [[2, ["s_sleep 1", "s_sleep 2"]], [1, ["s_sleep 1"]]]) {
  const files = { "in/k.co": SOURCE, "in/l.co": withErrata(1), "1.yaml": sleeping(1), "2.yaml": sleeping(2) };
  testIn(`a run that is overtaken by one with recipe ${other} loses no pass, and repeats none`, files, async (at) => {
    const args = (n) => ["rewrite", `${at}/in`, "--in-place", "--recipe", `${at}/${n}.yaml`];
    const env = { OVERTAKER: JSON.stringify([...HOTSWAP, ...args(other)]) };
    assertExit(await withFault("overtake", "k.co", args(1), { env }), 0);
    for (const name of ["k.co", "l.co"]) assert.deepEqual(await sleepsIn(`${at}/in/${name}`), expected);
    assert.deepEqual(names(`${at}/in`), ["k.co", "l.co"]);
  });
}

testIn("a rerun removes what a killed run left", { "k.co": SOURCE, ".other.1-x.hotswap-tmp": "" }, async (at) => {
  for (const place of [["--in-place"], ["-o", `${at}/k.co`]]) {
    putFiles(at, { "k.co": SOURCE });
    assertExit(await withFault("kill", "k.co", ["rewrite", `${at}/k.co`, ...place]), 137);
    assert.ok(names(at).length > 2);
    assertExit(await hotswap("rewrite", `${at}/k.co`, ...place), 0);
    assert.deepEqual([names(at), read(`${at}/k.co`)], [[".other.1-x.hotswap-tmp", "k.co"], await rewritten(SOURCE)]);
  }
});

testIn("hard links that keep the old code are named", { "in/a.co": SOURCE }, async (at) => {
  for (const name of ["in/b.co", "in/c.co", "far.co"]) Deno.linkSync(`${at}/in/a.co`, `${at}/${name}`);
  const result = await hotswap("rewrite", `${at}/in`, "--in-place", "--exclude", "c.co", "-q");
  assertExit(result, 0, /a\.co: note: The old code stays under 2 other hard links: \S+in\/c\.co, find /);
  assert.deepEqual([read(`${at}/in/b.co`), read(`${at}/in/c.co`)], [await rewritten(SOURCE), SOURCE]);
  putFiles(at, { "all/a.co": SOURCE });
  Deno.linkSync(`${at}/all/a.co`, `${at}/all/b.co`);
  assertExit(await hotswap("rewrite", `${at}/all`, "--in-place"), 0, /^$/);
});

toolTest(
  "setfacl",
  "a file keeps its ACL, and gains none from its folder",
  inFolderWith({ "a.co": SOURCE, "b.co": SOURCE }, async (at) => {
    run("setfacl", "--set", "u::r,u:1234:rw,g::-,o::-", `${at}/a.co`);
    run("setfacl", "-m", "d:u:99:rw", at);
    const before = run("getfacl", "-p", `${at}/a.co`, `${at}/b.co`);
    assert.match(assertExit(await hotswap("rewrite", at, "--in-place"), 0).stdout, /2 objects rewritten/);
    assert.equal(run("getfacl", "-p", `${at}/a.co`, `${at}/b.co`), before);
  }),
);

rootTest(
  "a file keeps its owner, set-ID bits and capabilities, or stays as it is",
  inFolderWith({ "k.co": SOURCE }, async (at) => {
    const path = `${at}/k.co`;
    Deno.chownSync(path, 1234, 4321);
    Deno.chmodSync(path, 0o6755);
    run("setcap", "cap_net_raw=p", path);
    const attributes = () => run("stat", "-c", "%a %u %g", path) + run("getcap", path);
    const before = attributes();
    for (const [right, cause] of [["chown", /Cannot keep its owner/], ["setfcap", /Cannot keep its ACL.*capabilit/]]) {
      assertExit(
        await spawn(["setpriv", `--bounding-set=-${right}`, ...HOTSWAP, "rewrite", path, "--in-place"]),
        2,
        cause,
      );
      assert.deepEqual([names(at), read(path), attributes()], [["k.co"], SOURCE, before]);
    }
    assertExit(await hotswap("rewrite", path, "--in-place"), 0);
    assert.deepEqual([read(path), attributes()], [await rewritten(SOURCE), before]);
  }),
);
