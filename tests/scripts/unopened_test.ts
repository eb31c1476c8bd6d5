import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { deflateSync, gzipSync } from "node:zlib";
import { buildObject } from "../../lib/object/build.ts";
import { GFX1250, makeBundle } from "../container/support.ts";
import { hotswap, spawn } from "../support/cli.ts";
import { llvmTest } from "../support/llvm.ts";
import {
  assertExit,
  GFX942_OBJECT,
  inFolderWith,
  putFiles,
  read,
  rewritten,
  testIn,
  UNDECODABLE,
  withErrata,
  withFault,
} from "./batch_support.ts";

const SOURCE = withErrata();
const GENERIC = SOURCE.with(48, 0x5b);
const SPIRV = "hip-spirv64-amd-amdhsa--amdgcnspirv";
const SPIRV_CODE = Uint8Array.of(0x03, 0x02, 0x23, 0x07);
const after = (text, bytes) => new Uint8Array([...new TextEncoder().encode(text), ...bytes]);

const HIDDEN = {
  "an object after a header": after("KERNELS", SOURCE),
  "generic code after a header": after("KERNELS", GENERIC),
  "a compressed object after a header": after("KERNELS", deflateSync(SOURCE)),
  "an object in another processor's member": makeBundle([["hipv4-amdgcn-amd-amdhsa--gfx942", after("x", SOURCE)]]),
  "gfx1250 bitcode in a bundle": makeBundle([[GFX1250, after("BC", [0xc0, 0xde])]]),
  "SPIR-V alone in a bundle": makeBundle([[SPIRV, SPIRV_CODE]]),
};

for (const [what, bytes] of Object.entries(HIDDEN)) {
  testIn(`${what} is exit 1, named or in a folder`, { "in/file": bytes }, async (at) => {
    for (const input of [`${at}/in`, `${at}/in/file`]) {
      assertExit(await hotswap("scan", input), 1, /not opened/);
      assertExit(await hotswap("rewrite", input, "--out-dir", `${at}/out`), 1, /not rewritten/);
    }
    assert.deepEqual(read(`${at}/out/file`), bytes);
    assertExit(await hotswap("scan", `${at}/in`, "--exclude", "file"), 0);
  });
}

testIn("what cannot run on A0 unpatched is exit 0, but text does not hide what follows it", {
  "in/other": after("KERNELS", GFX942_OBJECT),
  "in/generic.co": SOURCE.with(48, 0x59),
  "in/manual.pdf.gz": new Uint8Array(gzipSync("%PDF\0\0binary")),
  "in/both": makeBundle([[SPIRV, SPIRV_CODE], [GFX1250, SOURCE]]),
  "text/a.gz": new Uint8Array(gzipSync(after(Array.from({ length: 9999 }, (_, n) => n * n).join(), SOURCE))),
}, async (at) => {
  assertExit(await hotswap("rewrite", `${at}/in`, "--dry-run"), 0, /^$/);
  assertExit(await hotswap("scan", `${at}/text`), 1, /gzip/);
});

testIn("code for gfx12-5-generic is mended like any that may run on A0, and keeps its name", {
  "in/k.co": GENERIC,
  "in/bundle": makeBundle([["hipv4-amdgcn-amd-amdhsa--gfx12-5-generic", GENERIC]]),
}, async (at) => {
  assertExit(await hotswap("scan", `${at}/in`), 1);
  assertExit(await hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/out`, "--to", "gfx1250-strict"), 0);
  assertExit(await hotswap("scan", `${at}/out`), 0);
  assert.equal(read(`${at}/out/k.co`)[48], 0x5b);
  for (const name of ["k.co", "bundle"]) {
    assertExit(await hotswap("verify", `${at}/in/${name}`, `${at}/out/${name}`), 0);
  }
});

testIn("generic code that may run on a recipe's processor is not copied in silence", {
  "in/k.co": buildObject({ processor: "gfx9-4-generic", code: [0xbf810000], kernels: [{ name: "k" }] }),
  "one.yaml": "version: 1\nprocessor: gfx942\npasses: p\ndefine: { p: { match: s_endpgm, before: s_nop 0 } }",
  "both.yaml": "version: 1\nextends: one.yaml\nprocessor: [gfx942, gfx9-4-generic]",
}, async (at) => {
  const rewriteBy = (name) =>
    hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/${name}`, "--recipe", `${at}/${name}.yaml`);
  assertExit(await rewriteBy("one"), 1, /may run on gfx942, and the recipe is not for it/);
  assertExit(await rewriteBy("both"), 0);
  assert.notDeepEqual(read(`${at}/both/k.co`), read(`${at}/in/k.co`));
});

testIn("a link out of the folder is exit 1 if it leads to code for A0, however far away", {
  "code/deep/k.co": SOURCE,
  "hop/on": { link: "../code" },
  "harmless/other.co": GFX942_OBJECT,
  "harmless/notes": "text",
  "harmless/loop": { link: "." },
  "in/k": { link: "../code/deep/k.co" },
  "in/folder": { link: "../code" },
  "in/twice": { link: "../hop" },
  "in/fine": { link: "../harmless" },
  "in/device": { link: "/dev/null" },
}, async (at) => {
  for (const args of [["scan"], ["rewrite", "--dry-run"], ["rewrite", "--in-place"]]) {
    const { json } = assertExit(await hotswap(...args, `${at}/in`, "--json"), 1);
    assert.deepEqual(
      json.map(({ path, status }) => [path, status]),
      ["folder", "k", "twice"].map((name) => [`${at}/in/${name}`, "unopened"]),
    );
    assertExit(await hotswap(...args, `${at}/in`, "--exclude", "{k,folder,twice}"), 0, /^$/);
  }
  const both = ["rewrite", `${at}/in`, `${at}/code`, "--exclude", "twice"];
  assertExit(await hotswap(...both, "--out-dir", `${at}/out`), 1);
  assertExit(await hotswap(...both, "--in-place"), 0);
});

testIn("names that are not UTF-8 are copied, and their code is rewritten", { "k.co": SOURCE }, async (at) => {
  const shell = async (script) => assertExit(await spawn(["bash", "-ec", script], { cwd: at }), 0).stdout;
  await shell(String.raw`mkdir -p in/$'d\xe9'/$'\xff\n'; cd in; echo one > $'\xfe'; echo two > $'\xff'; echo three > é
    cp ../k.co $'d\xe9/k.co'; chmod 640 $'d\xe9/k.co'; chmod 750 $'d\xe9'; ln -s $'\xff' link; ln -s é $'l\xff'`);
  assert.match(assertExit(await hotswap("scan", `${at}/in`), 1).stdout, /in\/d\\xe9\/k\.co: 2 sites/);
  putFiles(at, { "expected.co": await rewritten(SOURCE) });
  for (const _ of ["fresh", "over its own output"]) {
    assertExit(await hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/out`), 0, /^$/);
    const list = (folder) => shell(`find ${folder} -printf '%P %y %m %l\\0' | sort -z | od -c`);
    assert.equal(await list("out"), await list("in"));
    await shell(String.raw`cmp expected.co out/$'d\xe9/k.co'; diff -r -x k.co in out`);
  }
  assertExit(await hotswap("rewrite", `${at}/in`, "--in-place"), 2, /not UTF-8/);
});

llvmTest(
  "a code object's debug file is copied",
  inFolderWith({ "in/k.co": SOURCE }, async (at) => {
    execFileSync("llvm-objcopy-22", ["--only-keep-debug", `${at}/in/k.co`, `${at}/in/k.debug`]);
    const { stdout } = assertExit(await hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/out`), 0, /^$/);
    assert.match(stdout, /1 object rewritten, 1 object copied/);
    assert.deepEqual(read(`${at}/out/k.debug`), read(`${at}/in/k.debug`));
    for (const path of ["out", "out/k.debug"]) assertExit(await hotswap("scan", `${at}/${path}`), 0);
  }),
);

testIn("an object counts as rewritten only if its file is written", {
  "in/bundle": makeBundle([[GFX1250, SOURCE], [`${GFX1250}:xnack+`, UNDECODABLE]]),
  "in/full.co": SOURCE,
}, async (at) => {
  const result = await withFault("full", "full.co", ["rewrite", `${at}/in`, "--out-dir", `${at}/out`, "--json"]);
  assertExit(result, 2, /2 files: 1 object refused, 2 objects withheld, 1 input failed\n/);
  assert.doesNotMatch(result.stderr, /Sites by pass/);
  assert.deepEqual(result.json.map(({ status }) => status), ["withheld", "refused", "withheld", "error"]);
});
