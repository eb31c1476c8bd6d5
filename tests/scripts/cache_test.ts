import { fingerprint } from "../../lib/batch/build_id.ts";
import { Cache } from "../../lib/batch/cache.ts";
import { lockByMarker } from "../../lib/batch/lock.ts";
import { hotswap, spawnHotswap } from "../support/cli.ts";
import { buildProgram } from "../support/program.ts";
import {
  assertExit,
  names,
  putFiles,
  read,
  rewritten,
  SETTLE_RECIPE,
  testIn,
  UNDECODABLE,
  withErrata,
  withFault,
} from "./batch_support.ts";
import assert from "node:assert/strict";

const SOURCE = withErrata();
const ONE = { "in.co": SOURCE };
const ARGS = ["rewrite", "in.co", "-o", "-", "--cache"];
const inside = (at, env = {}) => ({ cwd: at, env: { XDG_CACHE_HOME: `${at}/xdg`, DENO_DIR, ...env } });
const isHit = (result) => /1 from the cache/.test(result.stderr);

/** Deno's own cache would move with XDG_CACHE_HOME. */
const DENO_DIR = JSON.parse(
  new TextDecoder().decode(new Deno.Command(Deno.execPath(), { args: ["info", "--json"] }).outputSync().stdout),
).denoDir;

testIn("eight processes that ask for one object cause one rewrite", ONE, async (at) => {
  const results = await Promise.all(Array.from({ length: 8 }, () => spawnHotswap(ARGS, inside(at))));
  for (const result of results) assert.deepEqual(assertExit(result, 0).bytes, await rewritten(SOURCE));
  assert.equal(results.filter(isHit).length, 7);
  const [entry, ...others] = names(`${at}/xdg/hotswap`);
  assert.deepEqual(others, []);
  assert.equal(Deno.statSync(`${at}/xdg/hotswap`).mode & 0o777, 0o700);

  putFiles(at, { "xdg/hotswap/notes.txt": "not the cache's" });
  const { json } = await spawnHotswap(["cache", "stats", "--json"], inside(at, { HOTSWAP_CACHE_SIZE: "1.5M" }));
  const bytes = read(`${at}/xdg/hotswap/${entry}`).length;
  assert.deepEqual(json, [{ folder: `${at}/xdg/hotswap`, entries: 1, bytes, limit: 1572864 }]);
  assert.match((await spawnHotswap(["cache", "clear"], inside(at))).stdout, /Removed 1 entry/);
  assert.deepEqual(names(`${at}/xdg/hotswap`), ["notes.txt"]);
});

testIn(
  "other bytes, another option, or another source of a pass misses",
  { ...ONE, "r.yaml": SETTLE_RECIPE },
  async (at) => {
    const hits = async (...args) =>
      isHit(assertExit(await spawnHotswap([...ARGS, "--recipe", "r.yaml", ...args], inside(at)), 0));
    assert.deepEqual([await hits(), await hits(), await hits("--placement", "trampoline")], [false, true, false]);
    putFiles(at, { "r.yaml": SETTLE_RECIPE.replace("s_nop 0", "s_nop 1") });
    assert.equal(await hits(), false);
    putFiles(at, { "in.co": withErrata(1) });
    assert.equal(await hits(), false);
  },
);

testIn("neither the cache nor a journal stands in for a script, which may read anything", {
  "in/a.co": SOURCE,
  "in/b.co": withErrata(1),
  "r.ts": `import { eachSite } from "hotswap";
    const plan = eachSite((site) => ({ kind: "edit", site, before: Deno.readTextFileSync("code.s") }));
    const define = { pad: { matches: ({ name }) => name === "s_endpgm", plan } };
    export default { version: 1, extends: "gfx1250-b0-to-a0", passes: "pad", define };`,
}, async (at) => {
  const args = ["rewrite", "in", "--out-dir", "out", "--recipe", "r.ts", "--cache"];
  putFiles(at, { "code.s": "s_sleep 1" });
  assertExit(await withFault("full", "b.co", args, inside(at)), 2);
  putFiles(at, { "code.s": "s_sleep 2" });
  assertExit(await spawnHotswap(args, inside(at)), 0, /cache is not used/);
  assert.deepEqual((await hotswap("disasm", `${at}/out/a.co`)).stdout.match(/s_sleep \d/g), ["s_sleep 2"]);
});

testIn("a result that a skip allowed is served to no run that forbids it", {
  ...ONE,
  "r.yaml": "{version: 1, passes: clause}",
}, async (at) => {
  const run = (...args) => spawnHotswap([...ARGS, "--recipe", "r.yaml", ...args], inside(at));
  assertExit(await run("--skip", "ds-2addr"), 0);
  for (const args of [[], ["--skip", "ds-2addr", "--require-a0"]]) {
    assert.equal(assertExit(await run(...args), 1, /erratum-left/).bytes.length, 0);
  }
});

testIn("another build misses, as a source tree and as a bundle", {
  "lib/passes/a.ts": "1",
  "scripts/b.ts": "1",
  "deno.lock": "1",
  "bundle.js": "1",
}, async (at) => {
  const tree = `file://${at}/lib/batch/build_id.ts`;
  for (const name of ["lib/passes/a.ts", "scripts/b.ts", "deno.lock", "lib/new.json", "bundle.js"]) {
    const url = name === "bundle.js" ? `file://${at}/bundle.js` : tree;
    const before = await fingerprint(url);
    assert.equal(await fingerprint(url), before);
    putFiles(at, { [name]: "2" });
    assert.notEqual(await fingerprint(url), before, name);
  }
});

testIn("a kill in mid-write leaves no entry, and its lock holds nobody up", ONE, async (at) => {
  assertExit(await withFault("kill", "/xdg/hotswap/", ARGS, inside(at)), 137);
  assert.deepEqual(names(`${at}/xdg/hotswap`).map((name) => name.split(".").at(-1)), ["hotswap-tmp", "lock"]);
  const result = assertExit(await spawnHotswap(ARGS, inside(at)), 0);
  assert.equal(isHit(result), false);
  assert.deepEqual(result.bytes, await rewritten(SOURCE));
});

testIn("a cache on a full disk costs a warning, not the result", ONE, async (at) => {
  const result = assertExit(
    await withFault("full", "/xdg/hotswap/", ARGS, inside(at)),
    0,
    /cache is not used.*no space/,
  );
  assert.deepEqual(result.bytes, await rewritten(SOURCE));
  assert.deepEqual(names(`${at}/xdg/hotswap`), []);
});

testIn("a refusal is remembered as a refusal", { "in.co": UNDECODABLE }, async (at) => {
  const first = assertExit(await spawnHotswap(ARGS, inside(at)), 1);
  const second = assertExit(await spawnHotswap(ARGS, inside(at)), 1);
  assert.ok(isHit(second) && second.stderr.startsWith(first.stderr));
  assert.equal(second.bytes.length, 0);
});

const keyOf = (n) => n.toString(16).padStart(64, "0");
const RESULT = { record: { status: "rewritten" }, bytes: new Uint8Array(1000).fill(7) };

let messages = "";
const cacheIn = (folder, limit) => new Cache({ folder, limit, onWarning: (text) => messages += text });

/** Whether the cache had to make the result. Sets `messages`. */
async function misses(cache, key) {
  let isMade = false;
  messages = "";
  const result = await cache.obtain(key, 0, () => {
    isMade = true;
    return Promise.resolve(RESULT);
  });
  assert.deepEqual(result, RESULT);
  return isMade;
}

testIn("a damaged entry is noticed and made again", {}, async (at) => {
  const cache = cacheIn(at, 1e6);
  await misses(cache, keyOf(1));
  await misses(cache, keyOf(2));
  const whole = read(`${at}/${keyOf(1)}`);
  const flipped = [0, 64, 70, whole.indexOf(10, 65), whole.length - 1].map((n) => whole.with(n, whole[n] ^ 1));
  for (const damaged of [...flipped, whole.subarray(0, -1), new Uint8Array(), read(`${at}/${keyOf(2)}`)]) {
    putFiles(at, { [keyOf(1)]: damaged });
    assert.equal(await misses(cache, keyOf(1)), true);
    assert.match(messages, /was damaged/);
    assert.equal(await misses(cache, keyOf(1)), false);
  }
});

testIn("the cache keeps to its limit by dropping what was used longest ago, and old debris", {
  ".old.hotswap-tmp": "x",
}, async (at) => {
  Deno.utimeSync(`${at}/.old.hotswap-tmp`, 1, 1);
  const cache = cacheIn(at, 3500);
  for (const n of [1, 2, 3]) {
    await misses(cache, keyOf(n));
    Deno.utimeSync(`${at}/${keyOf(n)}`, n, n);
  }
  assert.equal(await misses(cache, keyOf(1)), false);
  await misses(cache, keyOf(4));
  cache.close();
  assert.deepEqual(names(at), [1, 3, 4].map(keyOf));
  await misses(cacheIn(at, 500), keyOf(5));
  assert.deepEqual(names(at), [1, 3, 4].map(keyOf));
});

testIn("a folder that others can write to is not trusted", {}, async (at) => {
  await misses(cacheIn(at, 1e6), keyOf(1));
  Deno.chmodSync(at, 0o755);
  assert.equal(await misses(cacheIn(at, 1e6), keyOf(1)), false);
  assert.equal(Deno.statSync(at).mode & 0o777, 0o700);
  Deno.chmodSync(at, 0o777);
  assert.equal(await misses(cacheIn(at, 1e6), keyOf(1)), true);
  assert.match(messages, /Other users can write/);
});

testIn("a marker lock admits one holder at a time, and a stale one is taken over", { lock: "" }, async (at) => {
  Deno.utimeSync(`${at}/lock`, 1, 1);
  const events = [];
  await Promise.all([1, 2, 3].map(async () => {
    const release = await lockByMarker(`${at}/lock`, 600_000);
    events.push("in");
    await new Promise((resolve) => setTimeout(resolve, 30));
    events.push("out");
    release();
  }));
  assert.equal(events.join(" "), "in out in out in out");
  assert.deepEqual(names(at), []);
});

const HANGS = {
  "in.co": buildProgram(
    "s_mov_b32 s2, 0\ntop:\ns_sleep 1\ns_add_co_u32 s2, s2, 1\ns_cmp_lt_u32 s2, 4\ns_cbranch_scc1 top\ns_endpgm",
  ),
  "hang.yaml": `version: 1\nto: gfx1250-b0\npasses: reset
define: { reset: { match: s_sleep $n, after: "s_mov_b32 s2, 0", changes: [s2] } }`,
};

testIn("rewrite --execute refuses an output that hangs, even if the cache has it", HANGS, async (at) => {
  const args = [...ARGS, "--recipe", "hang.yaml"];
  assertExit(await spawnHotswap(args, inside(at)), 0);
  const { stderr, bytes } = assertExit(await spawnHotswap([...args, "--execute"], inside(at)), 1);
  assert.match(stderr, /failed-verification/);
  assert.equal(bytes.length, 0);
});
