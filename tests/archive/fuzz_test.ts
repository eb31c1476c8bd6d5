import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { gzipSync } from "node:zlib";
import { GFX1250, join, makeBundle } from "../container/support.ts";
import { fuzz } from "../object/mutate.ts";
import { assertExit, names, putFiles, read, withErrata } from "../scripts/batch_support.ts";
import { hotswap } from "../support/cli.ts";
import { archiveTest, pack, packageOf, run } from "./support.ts";

const SOURCE = withErrata();

/** Mends the checksums of a tar archive's headers, so that damage gets past them. */
function withTarChecksums(bytes) {
  const buffer = Buffer.from(bytes);
  for (let at = 0; at + 512 <= buffer.length; at += 512) {
    if (buffer.toString("latin1", at + 257, at + 262) !== "ustar") continue;
    const sum = buffer.fill(" ", at + 148, at + 156).subarray(at, at + 512).reduce((a, b) => a + b);
    buffer.write(`${sum.toString(8).padStart(6, "0")}\0`, at + 148);
  }
  return join(buffer);
}

archiveTest("a tar entry whose size is no number is bad input", async (at) => {
  const bytes = pack("tar", { "k.co": SOURCE, other: "text" });
  bytes[124] = 0xe9;
  putFiles(at, { in: withTarChecksums(bytes) });
  assertExit(await hotswap("rewrite", `${at}/in`, "-o", `${at}/out`), 2, /no valid size/);
});

archiveTest("no damaged archive gives a stack trace, exit 3 or a partial output", async (at) => {
  const files = packageOf({ "pkg/k.co": SOURCE, dead: "" });
  const long = "a_name_too_long_for_the_header.co";
  putFiles(at, { [`parts/${long}`]: SOURCE, "parts/bundle": makeBundle([[GFX1250, SOURCE]], 8) });
  const libraries = ["gnu", "bsd"].map((format) => {
    run(["llvm-ar-22", `--format=${format}`, "rcs", format, long, "bundle"], { cwd: `${at}/parts` });
    return read(`${at}/parts/${format}`);
  });
  Deno.removeSync(`${at}/parts`, { recursive: true });
  const seeds = [
    ...["zip", "zip-stored", "zip-piped", "zip64", "zip-gaps"].map((form) => pack(form, files)),
    ...["tar", "tar-pax"].map((form) => pack(form, { [long.repeat(4)]: SOURCE, link: { hard: "pkg/k.co" }, ...files })),
    ...libraries,
    join(gzipSync(SOURCE, { level: 0 })),
    pack("tar", { "w.whl": pack("zip", files), "k.gz": gzipSync(SOURCE), "l.a": libraries[0] }),
  ];
  const statuses = [0, 0, 0];
  await fuzz(seeds, 400, async (bytes) => {
    putFiles(at, { in: withTarChecksums(bytes) });
    const { code, json, stderr } = await hotswap("rewrite", `${at}/in`, "-o", `${at}/out`, "--json");
    assert.ok(code <= 2, stderr);
    assert.doesNotMatch(stderr, /^\s+at .*:\d+:\d+\)?$|[^\P{Cc}\n]/mu);
    statuses[code]++;
    const isWritten = json.every(({ output }) => output !== undefined);
    assert.deepEqual(names(at), isWritten ? ["in", "out"] : ["in"]);
    assert.ok(isWritten ? code < 2 : code > 0);
    if (code === 0) assertExit(await hotswap("scan", `${at}/out`), 0);
    if (isWritten) Deno.removeSync(`${at}/out`);
  });
  assert.ok(statuses[0] > 40 && statuses[2] > 40, String(statuses));
}, "llvm-22");
