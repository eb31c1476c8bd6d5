import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { gzipSync, zstdCompressSync } from "node:zlib";
import { readElfTables } from "../../lib/object/elf.ts";
import { open, rewrite, rewriteFiles, verify } from "../../mod.ts";
import { assertSameBytes, fixture, GFX1250, integer, join, makeKpack, unbundle } from "../container/support.ts";
import {
  assertExit,
  names,
  putFiles,
  read,
  rewritten,
  snapshot,
  UNDECODABLE,
  withErrata,
} from "../scripts/batch_support.ts";
import { hotswap } from "../support/cli.ts";
import { TOOLCHAIN } from "../support/llvm.ts";
import { archiveTest, filesIn, makeAr, pack, packageOf, RECORD, run, staleRows } from "./support.ts";

const SOURCE = withErrata();
const WINDOWS_PROGRAM = join("MZ", new Uint8Array(58), integer(4, 64), "PE", [0, 0]);

function assertTrueRecord(at, wheel) {
  putFiles(`${at}/unpacked`, filesIn(read(wheel)));
  assert.deepEqual(staleRows(`${at}/unpacked/${RECORD}`), []);
}

archiveTest("every command reads a wheel", async (at) => {
  const [source, output] = [`${at}/in.whl`, `${at}/out.whl`];
  putFiles(at, { "in.whl": pack("zip", packageOf({ "pkg/k.co": SOURCE })) });
  assertExit(await hotswap("rewrite", source, "-o", output), 0);
  const commands = [
    [["scan", source], 1, /in\.whl\(pkg\/k\.co\): 2 sites/],
    [["check", output], 0, /1 object|pkg\/k\.co/],
    [["find", "s_clause", source], 0, /s_clause 0x1/],
    [["inspect", source], 0, /in\.whl\(pkg\/k\.co\): amdgcn/],
    [["disasm", source], 0, /ds_load_2addr_b32/],
    [["explain", source], 0, /ds-2addr/],
    [["diff", source, output], 0, /ds_load_b32/],
    [["verify", source, output], 0, /pkg\/k\.co/],
    [["raise", source], 0, /amdgpu_kernel void @k/],
  ];
  for (const [args, status, expected] of commands) {
    assert.match(assertExit(await hotswap(...args), status).stdout, expected);
  }
  assertSameBytes((await hotswap("extract", output, "-o", "-")).bytes, await rewritten(SOURCE));
  assertSameBytes((await open(source)).bytes, SOURCE);
  const { bytes } = await rewrite(read(source));
  assertSameBytes(bytes, read(output));
  assert.equal((await verify(source, bytes)).isSound, true);
});

archiveTest("every command that writes code writes a wheel", async (at) => {
  const [source, output] = [`${at}/in.whl`, `${at}/out.whl`];
  putFiles(at, { "in.whl": pack("zip", packageOf({ "pkg/l.a": makeAr({ bundle: fixture("first.hipfb") }) })) });
  putFiles(at, { listing: (await hotswap("disasm", source)).stdout.replace(/^.*s_endpgm/m, "s_nop 0\n$&") });
  const commands = [["check", source, "--fix", "--all"], ["patch", source, `${at}/listing`], ["profile", source]];
  for (const args of [...commands, ["transpile", source, "--to", "gfx1201"]]) {
    assertExit(await hotswap(...args, "-o", output), 0);
    assert.notDeepEqual(read(output), read(source));
    assertTrueRecord(at, output);
  }
  const bundle = run(["ar", "p", `${at}/unpacked/pkg/l.a`, "bundle"]);
  assert.equal((await open(unbundle(at, bundle, GFX1250.replace("1250", "1201")))).processor, "gfx1201");

  putFiles(at, { "in.whl": pack("zip", { "k.co": SOURCE }) });
  assertExit(await hotswap("transpile", source, "--to", "gfx1201", "--dry-run"), 1, /no place for a second/);
}, ...TOOLCHAIN);

archiveTest("an archive without GPU code is status 0, named or in a folder", async (at) => {
  const wheel = pack("zip", packageOf({ "pkg/launcher.exe": WINDOWS_PROGRAM, "pkg/l.a": makeAr({ a: "text" }) }));
  const files = {
    "a.whl": wheel,
    "b.a": makeAr({}),
    "c.tgz": join(gzipSync(pack("tar", { wheel }))),
    "d.gz": join(gzipSync("")),
  };
  putFiles(`${at}/in`, files);
  const paths = Object.keys(files).map((name) => `${at}/in/${name}`);
  for (const [n, inputs] of [[`${at}/in`], paths].entries()) {
    assertExit(await hotswap("rewrite", ...inputs, "--out-dir", `${at}/${n}`), 0);
    assert.deepEqual(snapshot(`${at}/${n}`), snapshot(`${at}/in`));
    for (const command of ["scan", "check", "inspect"]) assertExit(await hotswap(command, ...inputs), 0);
  }
  for (const path of paths) {
    for (const args of [["verify", path, path], ["diff", path, path], ["disasm", path], ["extract", path, "--list"]]) {
      assertExit(await hotswap(...args), 0, /no GPU code/);
    }
    assert.equal((await rewrite(read(path))).status, "unchanged");
  }
});

archiveTest("what may hide code in an archive is status 1 and named, until it is excluded", async (at) => {
  const hidden = {
    "an object after a header": join("KERNELS", SOURCE),
    "an object in a Windows program": join(WINDOWS_PROGRAM, SOURCE),
    "another compression": zstdCompressSync(SOURCE),
    "another method of ZIP": pack("zip-bzip2", { "k.co": SOURCE }),
    "a damaged archive": pack("zip", { "k.co": SOURCE }).subarray(0, 200),
    "a damaged library": fixture("libboth.so").subarray(0, 9000),
    "an object after a ZIP file": join(pack("zip", { a: "" }), SOURCE),
  };
  for (const [what, bytes] of Object.entries(hidden)) {
    putFiles(at, { in: pack("zip", { "k.co": SOURCE, "data/odd": bytes }) });
    const args = ["rewrite", `${at}/in`, "-o", `${at}/out`, "--json"];
    assertExit(await hotswap(...args), 1, /not rewritten.*data\/odd/);
    assertSameBytes(filesIn(read(`${at}/out`))["k.co"], await rewritten(SOURCE), what);
    const { json } = assertExit(await hotswap(...args, "--exclude", "data"), 0);
    assert.deepEqual(json.map(({ status }) => status), ["rewritten", "excluded"]);
  }
});

archiveTest("a damaged archive is an error if named, and in a folder is copied and reported", async (at) => {
  const zip = pack("zip-stored", { "k.co": SOURCE }), tar = pack("tar", { "k.co": SOURCE });
  const central = Buffer.from(zip).indexOf("PK\x01\x02"), deflated = pack("zip", { "k.co": SOURCE });
  const view = new DataView(deflated.buffer);
  for (const at of [22, Buffer.from(deflated).indexOf("PK\x01\x02") + 24]) view.setUint32(at, 2 ** 31, true);
  const damaged = [
    [zip.with(300, zip[300] ^ 1), /k\.co: Cannot read the ZIP entry/],
    [zip.subarray(0, central), /Cannot read the ZIP file/],
    [deflated, /may expand to at most/],
    [tar.subarray(0, 1024), /Cannot read the tar archive/],
    [join(gzipSync(tar)).subarray(0, -4), /gzip file: it is cut short/],
    [join(gzipSync("text"), SOURCE), /gzip file/],
    [makeAr({ "k.co": SOURCE }).subarray(0, -9), /static library: the member at 0x8 is cut short/],
  ];
  for (const [bytes, reason] of damaged) {
    putFiles(at, { "in/file": bytes });
    assertExit(await hotswap("rewrite", `${at}/in/file`, "-o", `${at}/file`), 2, reason);
    assertExit(await hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/out`), 1, reason);
    assert.deepEqual(names(at), ["in", "out"]);
    assertSameBytes(read(`${at}/out/file`), bytes);
  }
});

archiveTest("a wheel whose code was split off is not fit without that code", async (at) => {
  const library = fixture("libboth.so");
  const { offset } = readElfTables(library).sections.find(({ name }) => name === ".hipFatBinSegment");
  for (const wrapper of [0, 24]) library.set(join("HIPK"), offset + wrapper);
  putFiles(at, { "host.whl": pack("zip", { "lib.so": library }) });
  const obstacles = async () => (await rewriteFiles(at, { dryRun: true })).fitness.obstacles.map(({ kind }) => kind);
  assert.deepEqual(await obstacles(), ["split-off"]);
  putFiles(at, { "device.whl": pack("zip", { "a.kpack": makeKpack([["lib.so", "gfx1250", SOURCE]], "none") }) });
  assert.deepEqual(await obstacles(), []);
});

archiveTest("one refused object keeps its archive as it was", async (at) => {
  putFiles(at, { in: pack("zip", { "a.co": SOURCE, "b.co": UNDECODABLE }) });
  const before = snapshot(at);
  const { json } = assertExit(await hotswap("rewrite", `${at}/in`, "--in-place", "--json"), 1);
  assert.deepEqual(json.map(({ member, status }) => [member, status]), [["a.co", "withheld"], ["b.co", "refused"]]);
  assert.deepEqual(snapshot(at), before);
});

archiveTest("no member's name writes outside the output, or reaches the terminal", async (at) => {
  const hostile = [
    "../up.co",
    "a/../../../up.co",
    `${at}/absolute.co`,
    "..\\up.co",
    "link/in.co",
    "a/..",
    "\x1b[2J\n.co",
  ];
  const files = hostile.map((name) => [name, SOURCE]);
  for (const source of [pack("zip", files), pack("tar", [["link", { link: at }], ...files])]) {
    putFiles(at, { in: source });
    const { json } = assertExit(await hotswap("extract", `${at}/in`, "--out-dir", `${at}/a/b/out`, "--json"), 0);
    assert.equal(new Set(json.map(({ output }) => output)).size, hostile.length);
    assert.deepEqual(Object.keys(snapshot(at)).filter((name) => !name.startsWith("a/b/out")), ["a", "a/b", "in"]);
    const { stdout, stderr } = assertExit(await hotswap("rewrite", `${at}/in`, "--in-place"), 0);
    assert.doesNotMatch(stdout + stderr, /[^\P{Cc}\n]/u);
    assert.deepEqual(Object.keys(filesIn(read(`${at}/in`))), Object.keys(filesIn(source)));
  }
});
