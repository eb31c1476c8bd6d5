import assert from "node:assert/strict";
import { gzipSync, zstdCompressSync } from "node:zlib";
import { HOTSWAP, hotswap, repositoryPath, spawn } from "../support/cli.ts";
import {
  assertExit,
  CLEAN,
  GFX942_OBJECT,
  inFolderWith,
  names,
  putFiles,
  read,
  rewritten,
  SETTLE_RECIPE,
  sha256,
  snapshot,
  testIn,
  toolTest,
  UNDECODABLE,
  withErrata,
  withFault,
  ZIP,
} from "./batch_support.ts";

const SOURCE = withErrata();
const MANY = Object.fromEntries(Array.from({ length: 40 }, (_, n) => [`in/d${n % 3}/k${n + 10}.co`, withErrata(n)]));

testIn("a folder becomes a usable tree", {
  "in/lib/k.hsaco": SOURCE,
  "in/lib/clean.co": CLEAN,
  "in/lib/other.co": GFX942_OBJECT,
  "in/lib/current": { link: "k.hsaco" },
  "in/lib64": { link: "lib" },
  "in/dangling": { link: "/nowhere/at/all" },
  "in/bin/tool": "#!/bin/sh\n",
  "in/.hidden": "",
  "in/doc/changes.gz": new Uint8Array(gzipSync("Nothing but text.\n")),
}, async (at) => {
  Deno.mkdirSync(`${at}/in/empty`, { mode: 0o700 });
  Deno.chmodSync(`${at}/in/bin/tool`, 0o755);
  Deno.chmodSync(`${at}/in/lib/k.hsaco`, 0o440);
  const before = snapshot(`${at}/in`);
  const expected = { ...before, "lib/k.hsaco": `440 ${sha256(await rewritten(SOURCE))}` };
  for (const _ of ["fresh", "over its own output"]) {
    const { stdout } = assertExit(await hotswap("rewrite", `${at}/in/`, "--out-dir", `${at}/out`), 0, /^$/);
    assert.match(
      stdout,
      /^In 9 files: 1 object rewritten, 1 object unchanged, 1 object copied\n\nSites by pass:\n {2}clause +1 +site in 1 object/m,
    );
    assert.deepEqual(snapshot(`${at}/out`), expected);
  }
  assert.deepEqual(snapshot(`${at}/in`), before);
  assertExit(await hotswap("scan", `${at}/out`), 0);
  assertExit(await hotswap("rewrite", `${at}/in`, "--in-place"), 0);
  assert.deepEqual(snapshot(`${at}/in`), expected);
});

testIn(
  "no link leads silently to code that was not rewritten",
  { "in/a/k.co": SOURCE, "far.co": SOURCE },
  async (at) => {
    putFiles(at, {
      "in/absolute": { link: `${at}/in/a/k.co` },
      "in/a/roundabout": { link: "../../in/a/k.co" },
      "in/outside": { link: `${at}/far.co` },
    });
    assertExit(
      await hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/out`),
      1,
      /outside: not rewritten.*out of the folder/,
    );
    const targets = ["absolute", "a/roundabout", "outside"].map((name) => Deno.readLinkSync(`${at}/out/${name}`));
    assert.deepEqual(targets, ["a/k.co", "k.co", `${at}/far.co`]);
  },
);

testIn("a link in the output folder is not written through", {
  "in/a/k.co": SOURCE,
  "out/a": { link: "../in/a" },
}, async (at) => {
  assertExit(await hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/out`), 2, /it is a link/);
  assert.deepEqual(read(`${at}/in/a/k.co`), SOURCE);
});

testIn("a refused file is left out and listed", { "in/bad.co": UNDECODABLE, "in/good.co": SOURCE }, async (at) => {
  const { stdout } = assertExit(await hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/out`), 1);
  assert.match(
    stdout,
    /Refusals by cause:\n {2}undecodable-word +1 +place in 1 object\n\nLeft out:\n {2}\S+bad\.co\n\n/,
  );
  assert.deepEqual(names(`${at}/out`), ["good.co"]);
  putFiles(at, { "out/bad.co": "older" });
  assert.match((await hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/out`)).stdout, /an older \S+ is still there/);
});

testIn("whatever may hide gfx1250 code is named and is exit 1, unless it is excluded", {
  "in/py/torch.whl": ZIP,
  "in/packed.zst": new Uint8Array(zstdCompressSync(SOURCE)),
  "in/unlinked.o": SOURCE.with(16, 1),
  "in/libstray.so": new Uint8Array([...read(repositoryPath("fixtures/containers/libboth.so")), ...SOURCE]),
  "in/skip/k.co": UNDECODABLE,
}, async (at) => {
  const patterns = { "torch.whl": "*.whl", "packed.zst": "packed.*", "unlinked.o": "**/*.o", "libstray.so": "lib*" };
  for (const command of [["scan"], ["rewrite", "--out-dir", `${at}/out`]]) {
    const run = (excluded) =>
      hotswap(...command, `${at}/in`, ...["skip/", ...excluded].flatMap((p) => ["--exclude", p]));
    for (const [name, pattern] of Object.entries(patterns)) {
      const result = await run(Object.values(patterns).filter((other) => other !== pattern));
      assertExit(result, 1, new RegExp(`${name}: not (opened|rewritten)`));
    }
    assertExit(await run(Object.values(patterns)), 0, /^$/);
  }
  assert.deepEqual(snapshot(`${at}/out`), snapshot(`${at}/in`));
});

testIn("a named pipe in a folder is passed over, not read", { "in/k.co": SOURCE }, async (at) => {
  assertExit(await spawn(["mkfifo", `${at}/in/pipe`]), 0);
  assertExit(await hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/out`), 0, /pipe: note: .*passed over/);
  assert.deepEqual(names(`${at}/out`), ["k.co"]);
});

testIn("identical objects are rewritten once, unless the recipe tells them apart", {
  "in/a.co": SOURCE,
  "in/b.co": SOURCE,
  "in/c.co": SOURCE,
  "r.yaml": '{version: 1, extends: gfx1250-b0-to-a0, rules: [{kernels: {file: "**/b.co"}, skip: [ds-2addr]}]}',
}, async (at) => {
  const run = (...args) => hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/out`, ...args);
  assert.match((await run()).stdout, /2 from identical objects/);
  const once = snapshot(`${at}/out`);
  assert.doesNotMatch((await run("--no-dedup")).stdout, /identical/);
  assert.deepEqual(snapshot(`${at}/out`), once);
  const result = assertExit(await run("--recipe", `${at}/r.yaml`, "--json"), 0, /1 from identical objects/);
  assert.deepEqual(result.json.map(({ status }) => status), ["rewritten", "partial", "rewritten"]);
});

testIn("files, reports and messages do not depend on --jobs", {
  ...MANY,
  "in/bad.co": UNDECODABLE,
  "in/broken.co": SOURCE.subarray(0, 900),
  "in/d2/rare.co": withErrata(0, "rare"),
  "in/d2/twin.co": withErrata(0),
  "in/libboth.so": read(repositoryPath("fixtures/containers/libboth.so")),
}, async (at) => {
  const outcomes = [];
  // With five jobs, workers do every object.
  for (const jobs of ["1", "2", "5"]) {
    const { code, stdout, stderr } = await hotswap(
      ...["rewrite", `${at}/in`, "--out-dir", `${at}/out`, "--report", `${at}/r.json`, "--jobs", jobs],
    );
    outcomes.push([code, stdout, stderr, snapshot(`${at}/out`), Deno.readTextFileSync(`${at}/r.json`)]);
    Deno.removeSync(`${at}/out`, { recursive: true });
  }
  assert.match(outcomes[0][1], /44 objects rewritten, 1 object refused, 1 object copied, 1 input failed/);
  assert.deepEqual(outcomes[1], outcomes[0]);
  assert.deepEqual(outcomes[2], outcomes[0]);
});

testIn("a rule matches nothing only if it does so in every thread", {
  "in/a.co": SOURCE,
  "in/twin.co": SOURCE,
  "in/rare.co": withErrata(0, "rare"),
  "r.yaml": `version: 1
extends: gfx1250-b0-to-a0
rules:
  - { kernels: { name: rare }, placement: trampoline }
  - { kernels: { name: absent }, placement: trampoline }`,
}, async (at) => {
  const result = await hotswap("rewrite", `${at}/in`, "--dry-run", "--recipe", `${at}/r.yaml`, "--jobs", "5");
  assertExit(result, 0, /^hotswap: warning: \S+r\.yaml:5.*matches nothing\n$/);
});

for (const place of ["--out-dir", "--in-place"]) {
  testIn(`a killed run resumes, with ${place}`, { ...MANY, "r.yaml": SETTLE_RECIPE }, async (at) => {
    const out = place === "--in-place" ? `${at}/in` : `${at}/out`;
    const args = ["rewrite", `${at}/in`, "--recipe", `${at}/r.yaml`];
    const again = [...args, ...place === "--in-place" ? [place] : [place, out]];
    assertExit(await hotswap(...args, "--out-dir", `${at}/whole`), 0);
    assertExit(await withFault("kill", "k35.co", again), 137);
    const whole = snapshot(`${at}/whole`);
    const done = Object.entries(snapshot(out)).filter(([name, state]) => name.endsWith(".co") && whole[name] === state);
    assert.ok(done.length > 0 && done.length < 40);
    assert.match(
      assertExit(await hotswap(...again), 0).stdout,
      new RegExp(`40 objects rewritten\n.* ${done.length} from the int`),
    );
    assert.deepEqual(snapshot(out), whole);
  });
}

testIn("resuming trusts no output whose input, contents or plan has changed", MANY, async (at) => {
  const args = ["rewrite", `${at}/in`, "--out-dir", `${at}/out`];
  assertExit(await withFault("full", "k35.co", args), 2);
  putFiles(at, { "in/d0/k10.co": withErrata(63), "out/d0/k13.co": "damaged" });
  assert.match((await withFault("full", "k35.co", args)).stdout, /37 from the interrupted run/);
  assert.deepEqual(read(`${at}/out/d0/k10.co`), await rewritten(withErrata(63)));
  assert.deepEqual(read(`${at}/out/d0/k13.co`), await rewritten(withErrata(3)));
  assert.doesNotMatch(assertExit(await hotswap(...args, "--placement", "trampoline"), 0).stdout, /interrupted/);
  assert.deepEqual(names(`${at}/out`), ["d0", "d1", "d2"]);
});

const RESUMED = { "in/a.co": withErrata(1), "in/b.co": withErrata(2), "r.yaml": SETTLE_RECIPE };

/** Leaves `a.co` rewritten and `b.co` not. Gives the options, and the bytes of `a.co`. */
async function interruptInPlace(at) {
  const options = ["--in-place", "--recipe", `${at}/r.yaml`];
  assertExit(await withFault("full", "b.co", ["rewrite", `${at}/in`, ...options]), 2);
  const once = read(`${at}/in/a.co`);
  assert.notDeepEqual(once, withErrata(1));
  return [options, once];
}

for (const [change, folder, more] of [["--json", "in", ["--json"]], ["the folder spelled otherwise", "./in/", []]]) {
  testIn(`resuming in place with ${change} runs no pass twice`, RESUMED, async (at) => {
    const [options, once] = await interruptInPlace(at);
    assertExit(await hotswap("rewrite", `${at}/${folder}`, ...options, ...more), 0);
    assert.deepEqual([read(`${at}/in/a.co`), names(`${at}/in`)], [once, ["a.co", "b.co"]]);
  });
}

testIn("resuming in place with other settings names each file whose original is gone", RESUMED, async (at) => {
  const [options, once] = await interruptInPlace(at);
  const args = ["rewrite", `${at}/in`, ...options, "--placement", "trampoline"];
  for (let run = 0; run < 2; run++) {
    assertExit(await hotswap(...args), 2, /a\.co: An interrupted run replaced it under other settings/);
    assert.deepEqual(read(`${at}/in/a.co`), once);
  }
  putFiles(at, { "in/a.co": withErrata(1) });
  assertExit(await hotswap(...args), 0);
  assert.deepEqual(names(`${at}/in`), ["a.co", "b.co"]);
});

for (const folder of ["a", "in"]) {
  const files = { [`${folder}/k.co`]: SOURCE, [`${folder}/link`]: { link: `../${folder}/k.co` } };
  testIn(`a link that goes out of the folder ${folder} and back leads to the new code`, files, async (at) => {
    assertExit(await hotswap("rewrite", `${at}/${folder}`, "--out-dir", `${at}/out`), 0);
    assert.deepEqual(read(`${at}/out/link`), await rewritten(SOURCE));
  });
}

testIn("no output replaces the recipe", RESUMED, async (at) => {
  const args = ["rewrite", `${at}/in/a.co`, "--recipe", `${at}/r.yaml`];
  for (const output of [["-o"], ["--dry-run", "--report"]]) {
    assertExit(await hotswap(...args, ...output, `${at}/r.yaml`), 2, /would overwrite the recipe/);
    assert.equal(Deno.readTextFileSync(`${at}/r.yaml`), SETTLE_RECIPE);
  }
});

const quoted = (words) => words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");

toolTest(
  "parallel",
  "shards under GNU parallel give the tree and the report of a single run",
  inFolderWith({ ...MANY, "in/link": { link: "d0" }, "in/d0.txt": "text", "in/d0-x.co": SOURCE }, async (at) => {
    const args = ["rewrite", `${at}/in`, "--out-dir", `${at}/out`];
    const job = `${quoted([...HOTSWAP, ...args])} --shard {}/3 --report ${at}/{}.json`;
    assertExit(await spawn(["parallel", "-j3", job, ":::", "1", "2", "3"]), 0);
    const sharded = snapshot(`${at}/out`);
    Deno.removeSync(`${at}/out`, { recursive: true });
    assertExit(await hotswap(...args, "--report", `${at}/whole.json`), 0);
    assert.deepEqual(sharded, snapshot(`${at}/out`));
    const merge = (...shards) => hotswap("report", "merge", ...shards.map((n) => `${at}/${n}.json`));
    assert.equal(assertExit(await merge(3, 1, 2), 0).stdout, Deno.readTextFileSync(`${at}/whole.json`));
    assertExit(await merge(1, 3), 1, /lacks 1 shard of 3: 2/);
    assertExit(await merge(1, 2, 2, 3), 2, /2\/3 is there twice/);
  }),
);

toolTest(
  "script",
  "a terminal gets a progress bar, which is gone before the summary",
  inFolderWith(MANY, async (at) => {
    const line = quoted([...HOTSWAP, "rewrite", `${at}/in`, "--dry-run"]);
    const { stdout } = assertExit(await spawn(["script", "-qec", line, "/dev/null"]), 0);
    assert.match(stdout, /\[\.{24}\] 0% {2}0 of 40 files/);
    assert.ok(stdout.includes("\r\x1b[KWould be fit to deploy on A0: 40 objects"), stdout);
  }),
);
