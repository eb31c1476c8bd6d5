import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import {
  compressBundle,
  fixture,
  GFX1250,
  GFX942,
  HOST,
  makeBundle,
  makeKpack,
  unbundle,
} from "../container/support.ts";
import { hotswap } from "../support/cli.ts";
import { llvmTest } from "../support/llvm.ts";
import {
  assertExit,
  GFX942_OBJECT,
  inFolderWith,
  names,
  putFiles,
  read,
  rewritten,
  sha256,
  snapshot,
  testIn,
  UNDECODABLE,
  withErrata,
} from "./batch_support.ts";

const SOURCE = withErrata();
const bundleOf = (object) => makeBundle([[HOST, new Uint8Array()], [GFX1250, object], [GFX942, GFX942_OBJECT]]);
const kpackOf = (...objects) =>
  makeKpack(objects.map((bytes, n) => [`lib.so#${n}`, "gfx1250", bytes]), "zstd-per-kernel");

const CONTAINERS = {
  bundle: bundleOf(SOURCE),
  "zlib bundle": compressBundle(bundleOf(SOURCE), 2, "zlib"),
  "zstd bundle": compressBundle(bundleOf(SOURCE), 3, "zstd"),
  "kpack archive": kpackOf(SOURCE, withErrata(1)),
  "host library": fixture("libboth.so"),
};

for (const [kind, bytes] of Object.entries(CONTAINERS)) {
  testIn(`every command takes a ${kind}, and rewrite keeps its form`, { in: bytes }, async (at) => {
    assertExit(await hotswap("scan", `${at}/in`), 1);
    const entries = assertExit(await hotswap("rewrite", `${at}/in`, "-o", `${at}/out`, "--json"), 0).json;
    assertExit(await hotswap("scan", `${at}/out`), 0);
    assert.deepEqual(read(`${at}/out`).subarray(0, 8), bytes.subarray(0, 8));
    const inspected = assertExit(await hotswap("inspect", `${at}/out`, "--json"), 0).json;
    assert.deepEqual(inspected.map(({ member }) => member), entries.map(({ member }) => member));
    for (const name of ["in", "out"]) {
      assertExit(await hotswap("extract", `${at}/${name}`, "--out-dir", `${at}/${name}.d`), 0);
    }
    for (const { member, processor, status } of entries) {
      const old = read(`${at}/in.d/${member}`);
      assert.equal(status, processor === "gfx1250" ? "rewritten" : "copied");
      assert.deepEqual(read(`${at}/out.d/${member}`), processor === "gfx1250" ? await rewritten(old) : old);
    }
  });
}

llvmTest(
  "LLVM's bundler finds the rewritten object in what rewrite wrote",
  inFolderWith({ in: CONTAINERS["zstd bundle"] }, async (at) => {
    const { bytes } = assertExit(await hotswap("rewrite", `${at}/in`, "-o", "-"), 0);
    assert.equal(sha256(unbundle(at, bytes, GFX1250)), sha256(await rewritten(SOURCE)));
  }),
);

testIn("one member that is refused or broken keeps the whole container from being written", {}, async (at) => {
  for (const [member, code] of [[UNDECODABLE, 1], [SOURCE.subarray(0, 900), 2], [SOURCE.subarray(1), 2]]) {
    putFiles(at, { in: kpackOf(SOURCE, member) });
    assertExit(await hotswap("rewrite", `${at}/in`, "-o", `${at}/out`), code, /in\(lib\.so#1\/gfx1250\): /);
    assert.deepEqual(names(at), ["in"]);
  }
});

testIn(
  "a bundle that fails its hash is bad input to every command",
  { good: CONTAINERS["zlib bundle"] },
  async (at) => {
    const bytes = CONTAINERS["zlib bundle"];
    putFiles(at, { in: bytes.with(16, bytes[16] ^ 1) });
    for (
      const args of [
        ["rewrite", "-o", `${at}/out`],
        ["extract", "--out-dir", `${at}/out`],
        ["scan"],
        ["inspect"],
        ["disasm"],
        ["explain"],
        ["verify", `${at}/good`],
        ["diff", `${at}/good`],
      ]
    ) assertExit(await hotswap(args[0], `${at}/in`, ...args.slice(1)), 2, /do not match its hash/);
    assert.deepEqual(names(at), ["good", "in"]);
  },
);

testIn("identical members are rewritten once", { in: kpackOf(SOURCE, SOURCE, SOURCE) }, async (at) => {
  assert.match((await hotswap("rewrite", `${at}/in`, "--dry-run")).stdout, /2 from identical objects/);
});

testIn("a container inside a container is named", { in: bundleOf(CONTAINERS["zlib bundle"]) }, async (at) => {
  assertExit(await hotswap("rewrite", `${at}/in`, "--dry-run"), 1, /no container inside another/);
});

testIn("--to gfx1250-strict renames the member", { in: CONTAINERS.bundle }, async (at) => {
  assertExit(await hotswap("rewrite", `${at}/in`, "--in-place", "--to", "gfx1250-strict"), 0);
  const { json } = await hotswap("inspect", `${at}/in`, "--json");
  assert.deepEqual([json[0].member, json[0].processor], [`${GFX1250}-strict`, "gfx1250-strict"]);
});

testIn("extract chooses members, and lists without writing", { in: CONTAINERS.bundle, bare: SOURCE }, async (at) => {
  const extract = (...args) => hotswap("extract", `${at}/in`, ...args);
  assert.deepEqual((await extract("--processor", "gfx942", "-o", "-")).bytes, GFX942_OBJECT);
  assert.deepEqual((await extract("--member", GFX1250, "-o", "-")).bytes, SOURCE);
  assert.deepEqual((await extract("--list", "--json")).json.map(({ size }) => size), [
    SOURCE.length,
    GFX942_OBJECT.length,
  ]);
  assertExit(await extract("-o", `${at}/out`), 2, /2 fit/);
  assertExit(await extract("--list", "--processor", "gfx90a"), 2, /No member/);
  assertExit(await extract("--member", GFX942, "-o", `${at}/in`), 2, /overwrite/);
  assertExit(await hotswap("extract", `${at}/bare`, "--list"), 2, /it is a code object/);
  assert.deepEqual(names(at), ["bare", "in"]);
});

testIn("no name in a container writes outside the output folder", { "a/b/out/link": { link: "../.." } }, async (at) => {
  const binaries = ["../../escape", `${at}/absolute`, "link/escape", ".."];
  putFiles(at, { in: makeKpack(binaries.map((binary) => [binary, "gfx1250", SOURCE]), "none") });
  const outside = () => Object.keys(snapshot(at)).filter((name) => !name.startsWith("a/b/out/"));
  const before = outside();
  const result = await hotswap("extract", `${at}/in`, "--out-dir", `${at}/a/b/out`, "--json");
  assert.equal(assertExit(result, 2, /link leads out/).json.length, 3);
  assert.deepEqual(outside(), before);
});

testIn(
  "verify fails a container that was changed outside its code objects",
  { "in.hipfb": CONTAINERS.bundle },
  async (at) => {
    assertExit(await hotswap("rewrite", `${at}/in.hipfb`, "-o", `${at}/out.hipfb`), 0);
    assertExit(await hotswap("verify", `${at}/in.hipfb`, `${at}/out.hipfb`), 0);
    const bytes = Deno.readFileSync(`${at}/out.hipfb`);
    bytes[Buffer.from(bytes).indexOf("host-")] ^= 1;
    Deno.writeFileSync(`${at}/out.hipfb`, bytes);
    const { code, json } = await hotswap("verify", `${at}/in.hipfb`, `${at}/out.hipfb`, "--json");
    assert.deepEqual([code, json[0].status, json[0].differences.length > 0], [1, "failed", true]);
  },
);
