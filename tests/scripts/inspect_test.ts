import assert from "node:assert/strict";
import { buildObject } from "../../lib/object/build.ts";
import { hotswap, repositoryPath } from "../support/cli.ts";
import { llvm, llvmTest } from "../support/llvm.ts";
import { assembleProgram } from "../support/program.ts";
import {
  assertExit,
  CLEAN,
  GFX942_OBJECT,
  rewritten,
  sha256,
  testIn,
  UNDECODABLE,
  withErrata,
} from "./batch_support.ts";

llvmTest("inspect agrees with llvm-readelf", async () => {
  const path = repositoryPath("fixtures/kernels/lds.O2.co");
  const [{ kernels }] = assertExit(await hotswap("inspect", path, "--json"), 0).json;
  const notes = llvm("llvm-readelf", ["--notes", path]).stdout;
  const keys = { sgprCount: "sgpr_count", vgprCount: "vgpr_count", ldsBytes: "group_segment_fixed_size" };
  for (const [ours, theirs] of Object.entries(keys)) {
    const values = Array.from(notes.matchAll(new RegExp(`\\.${theirs}: +(\\d+)`, "g")), (match) => Number(match[1]));
    assert.deepEqual(kernels.map((kernel) => kernel[ours]), values);
  }
  const symbols = llvm("llvm-readelf", ["--dyn-symbols", path]).stdout;
  for (const { name, address, size } of kernels) {
    assert.match(symbols, new RegExp(`0${address.toString(16)} +${size} FUNC .* ${name}$`, "m"));
  }
});

testIn("inspect takes any processor, sizes kernels that declare none, and shows provenance", {
  "a.co": GFX942_OBJECT,
  "b.co": buildObject({ code: 640, kernels: [{ name: "first" }, { name: "second", offset: 512 }] }),
  "c.co": await rewritten(withErrata()),
  "notes.txt": "passed over",
}, async (at) => {
  const [other, unsized, done] = assertExit(await hotswap("inspect", at, "--json"), 0).json;
  assert.equal(other.processor, "gfx942");
  assert.deepEqual(unsized.kernels.map(({ size }) => size), [512, 128]);
  assert.equal(done.provenance.sourceHash, sha256(withErrata()));
  assert.match(
    (await hotswap("inspect", `${at}/a.co`, "--no-code")).stdout,
    /--gfx942, code object version 6\n.*1 kernel\n.* other\n$/s,
  );
});

const { bytes, labels } = assembleProgram("s_nop 0\nsite:\ns_clause 0x1\ns_endpgm");

testIn("scan is exit 1 for sites and for code that it cannot follow", {
  "a.co": CLEAN,
  "b.co": bytes,
  "c.co": UNDECODABLE,
}, async (at) => {
  assert.equal(assertExit(await hotswap("scan", `${at}/a.co`), 0).stdout, `${at}/a.co: clean\n`);
  assert.equal(
    assertExit(await hotswap("scan", `${at}/b.co`), 1).stdout,
    `${at}/b.co: 1 site (clause 1)\n  clause  k at 0x${labels.site.toString(16)}: s_clause 0x1\n`,
  );
  assertExit(await hotswap("scan", `${at}/c.co`), 1, /cannot be followed.*undecodable-word/s);
  const { json } = assertExit(await hotswap("scan", `${at}/missing`, at, "--json"), 2);
  assert.deepEqual(json.map(({ status }) => status), ["error", "clean", "errata", "incomplete"]);
});

testIn("passes lists names that --skip accepts", { "in.co": CLEAN }, async (at) => {
  const { json } = assertExit(await hotswap("passes", "--json"), 0);
  assert.equal(json.find(({ name }) => name === "clause").role, "erratum");
  assertExit(await hotswap("rewrite", `${at}/in.co`, "--dry-run", "--skip", json.map(({ name }) => name).join()), 0);
});
