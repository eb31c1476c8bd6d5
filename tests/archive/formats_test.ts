/** Python's libraries, and the system's tools, make the archives and judge what comes out. */

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { gunzipSync, gzipSync } from "node:zlib";
import { openAnyContainer } from "../../lib/container/container.ts";
import { joined, partOf } from "../../lib/support/bytes.ts";
import { Random } from "../../lib/support/random.ts";
import { Spool } from "../../lib/support/system/spool.ts";
import { assertSameBytes, GFX1250, join, makeBundle, makeKpack } from "../container/support.ts";
import { assertExit, GFX942_OBJECT, putFiles, read, rewritten, withErrata } from "../scripts/batch_support.ts";
import { hotswap, spawnHotswap } from "../support/cli.ts";
import { archiveTest, filesIn, makeAr, pack, run, unpack } from "./support.ts";

const SOURCE = withErrata();
const TEXT = Array.from({ length: 3000 }, (_, n) => n * n).join();
const LONG_NAME = `${"deep/".repeat(30)}é.co`;

const filesWith = (object) => ({
  // In ZIP64, its record in the directory is as long as the end records, which can mislead a reader.
  "before.txt": TEXT,
  [LONG_NAME]: object,
  "lib/bundle": makeBundle([[GFX1250, object]]),
  "lib/other.co": GFX942_OBJECT,
  "empty": "",
  "after.txt": TEXT,
});

async function rewrite(at, bytes) {
  putFiles(at, { in: bytes });
  assertExit(await hotswap("rewrite", `${at}/in`, "-o", `${at}/out`), 0);
  assertExit(await hotswap("scan", `${at}/in`), 1);
  assertExit(await hotswap("scan", `${at}/out`), 0);
  assertExit(await hotswap("verify", `${at}/in`, `${at}/out`, "--no-execute"), 0);
  return read(`${at}/out`);
}

async function assertOnlyCodeChanged(source, output) {
  const [old, now] = [unpack(source), unpack(output)];
  const expected = filesWith(await rewritten(SOURCE));
  assert.deepEqual(
    now.map(({ name, attributes }) => [name, attributes]),
    old.map(({ name, attributes }) => [name, attributes]),
  );
  now.forEach(({ name, contents, stored }, n) => {
    assertSameBytes(contents, join(expected[name] ?? ""), name);
    assert.equal(stored !== old[n].stored, [LONG_NAME, "lib/bundle"].includes(name), name);
  });
}

for (const form of ["zip", "zip-stored", "zip-piped", "zip64", "tar", "tar-pax", "tar.gz"]) {
  archiveTest(`in a ${form} file only the code changes`, async (at) => {
    const source = form === "tar.gz" ? join(gzipSync(pack("tar", filesWith(SOURCE)))) : pack(form, filesWith(SOURCE));
    await assertOnlyCodeChanged(source, await rewrite(at, source));
    run(form.startsWith("zip") ? ["unzip", "-t", `${at}/out`] : ["tar", "-tf", `${at}/out`]);
  }, "unzip");
}

archiveTest("so it is in what zip, tar and gzip make", async (at) => {
  putFiles(`${at}/tree`, filesWith(SOURCE));
  for (
    const script of ["zip -qr -fz ../made.zip . && cat ../made.zip", "zip -qr - . | cat", "tar -cz --format=posix *"]
  ) {
    const source = join(run(["sh", "-c", script], { cwd: `${at}/tree` }));
    const [old, now] = [filesIn(source), filesIn(await rewrite(at, source))];
    const changed = Object.keys(old).filter((name) => old[name].length !== now[name].length);
    assert.equal(changed.length, 2, script);
    assertSameBytes(now["lib/bundle"], filesWith(await rewritten(SOURCE))["lib/bundle"]);
  }
}, "zip");

archiveTest("a ZIP file keeps the data between its entries", async (at) => {
  const source = pack("zip-gaps", { "dead 1": TEXT, "k.co": SOURCE, "dead 2": TEXT, text: TEXT, "dead 3": TEXT });
  const output = await rewrite(at, source);
  assert.deepEqual(filesIn(output), { "k.co": await rewritten(SOURCE), text: join(TEXT) });
  assert.equal(new TextDecoder().decode(output).match(/dead \d/g).length, 3);
});

archiveTest("uncompressed ZIP entries keep their alignment", async (at) => {
  const files = { "first": "first text", "a.co": SOURCE, "b.co": withErrata(1), "weights": TEXT, "last": "last text" };
  const output = await rewrite(at, pack("zip-aligned", files));
  assert.notEqual(((await rewritten(SOURCE)).length - SOURCE.length) % 64, 0);
  for (const { name, contents } of unpack(output)) assert.equal(Buffer.from(output).indexOf(contents) % 64, 0, name);
  run(["unzip", "-t", `${at}/out`]);
}, "unzip");

archiveTest("a gzip file may have several streams, and keeps its name", async (at) => {
  putFiles(at, { "k.co": SOURCE.subarray(0, 100) });
  const source = join(run(["gzip", "-c", `${at}/k.co`]), gzipSync(SOURCE.subarray(100)), new Uint8Array(9));
  const output = await rewrite(at, source);
  assertSameBytes(gunzipSync(output), await rewritten(SOURCE));
  assertSameBytes(output.subarray(0, 15), source.subarray(0, 15));
});

archiveTest("archives nest, and their members' paths say how", async (at) => {
  const library = makeAr({ odd: "x", "a.kpack": makeKpack([["a", "gfx1250", SOURCE]], "none"), "k.co": SOURCE });
  const source = pack("zip", {
    "d/in.tgz": gzipSync(pack("tar", { "w.whl": pack("zip-stored", { "l.a": library }) })),
  });
  const output = await rewrite(at, source);
  const { json } = await hotswap("extract", `${at}/out`, "--list", "--json");
  assert.deepEqual(json.map(({ member }) => member), [
    "d/in.tgz/w.whl/l.a/a.kpack/a/gfx1250",
    "d/in.tgz/w.whl/l.a/k.co",
  ]);
  putFiles(at, { "l.a": filesIn(filesIn(filesIn(output)["d/in.tgz"])["w.whl"])["l.a"] });
  assertSameBytes(run(["ar", "p", `${at}/l.a`, "k.co"]), await rewritten(SOURCE));
}, "binutils");

archiveTest("eight archives may nest, and a ninth is named as not opened", async (at) => {
  const nested = (depth) => depth === 0 ? SOURCE : makeAr({ [depth]: nested(depth - 1) });
  await rewrite(at, nested(8));
  putFiles(at, { in: nested(9) });
  assertExit(await hotswap("scan", `${at}/in`), 1, /nested more than 8 deep.*9\/8\/7\/6\/5\/4\/3\/2$/m);
});

archiveTest("every entry of a name that repeats is rewritten", async (at) => {
  const output = await rewrite(at, pack("tar", [["k.co", SOURCE], ["k.co", withErrata(1)]]));
  assert.deepEqual(unpack(output).map(({ contents }) => contents), [
    await rewritten(SOURCE),
    await rewritten(withErrata(1)),
  ]);
});

archiveTest("an archive goes through a pipe, with code or without", async (at) => {
  for (const source of [pack("zip", filesWith(SOURCE)), pack("zip", { TEXT })]) {
    putFiles(at, { in: source });
    assertExit(await hotswap("rewrite", `${at}/in`, "-o", `${at}/out`), 0);
    assertSameBytes(
      assertExit(await spawnHotswap(["rewrite", "-", "-o", "-"], { stdin: source }), 0).bytes,
      read(`${at}/out`),
    );
  }
});

archiveTest("a large archive, which is read by range and unpacked to disk, is rewritten in place", async (at) => {
  const big = join(makeBundle([[GFX1250, SOURCE]]), new Uint8Array(34 << 20));
  putFiles(at, { "tree/big": big, "tree/padding": new Uint8Array(16 << 20), "tree/k.co": SOURCE });
  run(["sh", "-c", "gzip -1 big && tar -cf ../in big.gz padding k.co && cp ../in ../out"], { cwd: `${at}/tree` });
  assertExit(await hotswap("rewrite", `${at}/out`, "--in-place"), 0);
  assertExit(await hotswap("verify", `${at}/in`, `${at}/out`, "--no-execute"), 0);
  assertSameBytes(run(["tar", "-xOf", `${at}/out`, "k.co"]), await rewritten(SOURCE));
  assertSameBytes(
    gunzipSync(run(["tar", "-xOf", `${at}/out`, "big.gz"])),
    makeBundle([[GFX1250, await rewritten(SOURCE)]]),
  );
});

archiveTest("an archive is opened without being read whole", async () => {
  const bytes = makeAr({ padding: new Uint8Array(40 << 20), "k.co": SOURCE });
  let longest = 0;
  const subarray = (start, end) => {
    longest = Math.max(longest, Math.min(end, bytes.length) - start);
    return bytes.subarray(start, end);
  };
  const archive = await openAnyContainer({ length: bytes.length, subarray });
  const { bytes: output } = await archive.rebuild(new Map([["k.co", GFX942_OBJECT]]));
  assert.equal(output.length, bytes.length - SOURCE.length + GFX942_OBJECT.length);
  assert.ok(longest < 17 << 20, String(longest));
});

Deno.test("joined() and a spool give any range of what they hold", async () => {
  const random = new Random(1), spool = new Spool();
  const parts = [0, 5, 0, 0, 33 << 20, 1, 700, 0].map((size, n) => new Uint8Array(size).fill(n).fill(9, 0, 1));
  const whole = join(...parts);
  const collected = await spool.collect((write) => parts.forEach((part) => write(part)));
  for (const source of [collected, joined(parts.map((part) => spool.add(part)))]) {
    assert.equal(source.length, whole.length);
    for (let n = 0; n < 200; n++) {
      const start = random.pick([0, whole.length - 720]) + random.below(random.pick([8, 730])),
        end = start + random.below(30);
      assertSameBytes(partOf(source, start).subarray(0, end - start), whole.subarray(start, end));
    }
  }
});
