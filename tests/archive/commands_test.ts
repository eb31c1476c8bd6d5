import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { gzipSync, zstdCompressSync } from "node:zlib";
import { encode } from "@msgpack/msgpack";
import { readElfTables } from "../../lib/object/elf.ts";
import { open, rewrite, rewriteFiles, verify, verifyFolders } from "../../mod.ts";
import {
  assertSameBytes,
  fixture,
  fixturePath,
  GFX1250,
  integer,
  join,
  makeKpack,
  unbundle,
} from "../container/support.ts";
import {
  assertExit,
  GFX942_OBJECT,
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
const LZMA = "import lzma, sys; sys.stdout.buffer.write(lzma.compress(sys.stdin.buffer.read(), lzma.FORMAT_ALONE))";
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

archiveTest("nor is it fit with only another library's code", async (at) => {
  const library = fixture("libboth.so");
  const { offset } = readElfTables(library).sections.find(({ name }) => name === ".hipFatBinSegment");
  for (const wrapper of [0, 24]) library.set(join("HIPK"), offset + wrapper);
  putFiles(at, {
    "in/renamed.so": library,
    ref: encode({ kpack_search_paths: ["a.kpack"], kernel_name: "lib/a b.so" }),
  });
  run(["objcopy", "--add-section", `.rocm_kpack_ref=${at}/ref`, `${at}/in/renamed.so`]);
  for (const [binary, expected] of [["lib/other.so#0", ["split-off"]], ["lib/a b.so#0", []]]) {
    putFiles(at, { "in/device.whl": pack("zip", { "a.kpack": makeKpack([[binary, "gfx1250", SOURCE]], "none") }) });
    const run = await rewriteFiles(`${at}/in`, { outDir: `${at}/out` });
    for (const { fitness } of [run, await verifyFolders(`${at}/in`, `${at}/out`, { execute: false })]) {
      assert.deepEqual(fitness.obstacles.map(({ kind }) => kind), expected);
    }
  }
}, "binutils");

archiveTest(
  "a static library of GPU bitcode keeps its tree from being fit, if it is for the recipe",
  async (at) => {
    putFiles(at, { "in/k.co": SOURCE });
    for (const driver of ["--offload-new-driver", "--no-offload-new-driver"]) {
      for (
        const [processor, status, verdict] of [["gfx1250", 1, /^NOT known.*GPU bitcode for gfx1250/ms], [
          "gfx942",
          0,
          /^Fit/,
        ]]
      ) {
        const options = [`--offload-arch=${processor}`, "-nogpulib", "-nogpuinc", "-fgpu-rdc", driver];
        run(["clang-22", "-x", "hip", ...options, "-c", fixturePath("first.hip"), "-o", `${at}/rdc.o`]);
        run(["ar", "rcs", `${at}/in/rdc.a`, `${at}/rdc.o`]);
        assert.match(
          assertExit(await hotswap("rewrite", `${at}/in`, "--out-dir", `${at}/out`), status).stdout,
          verdict,
        );
        assert.match(
          assertExit(await hotswap("verify", `${at}/in`, `${at}/out`, "--no-execute"), status).stdout,
          verdict,
        );
      }
    }
  },
  "clang-22",
  "binutils",
);

archiveTest("code in a ZIP file that follows something else, or in a rarer compression, is not missed", async (at) => {
  const [zip, script] = [pack("zip", { "k.co": SOURCE }), "#!/usr/bin/python3\n"];
  const hidden = {
    "a zipapp": join(script, zip),
    "one with bzip2": join(script, pack("zip-bzip2", { "k.co": SOURCE })),
    "a program that unpacks itself": join(fixture("libboth.so"), zip),
    "two ZIP files in one": join(zip, pack("zip", { text: "text" })),
    "LZMA": run(["python3", "-c", LZMA], { input: SOURCE }),
  };
  const obstacles = async (bytes) => {
    putFiles(at, { "k.co": SOURCE, file: join(bytes) });
    return (await rewriteFiles(at, { dryRun: true })).fitness.obstacles.map(({ kind }) => kind);
  };
  for (const [what, bytes] of Object.entries(hidden)) assert.deepEqual(await obstacles(bytes), ["unopened"], what);
  assert.deepEqual(await obstacles(join(script, pack("zip", { "__main__.py": "print()" }))), []);
});

archiveTest("the files in an archive share one bound on what they expand to", async (at) => {
  const bomb = zstdCompressSync(join(GFX942_OBJECT, new Uint8Array(64 << 20)));
  putFiles(at, { in: pack("zip", Array.from({ length: 20 }, (_, n) => [`${n}`, join("data", bomb)])) });
  assertExit(await hotswap("scan", `${at}/in`), 2, /The files in an archive of \d+ bytes may expand to at most/);
});

archiveTest("bisect hands its test a whole wheel, and names the member", async (at) => {
  putFiles(at, {
    "in.whl": pack("zip", packageOf({ "pkg/a.co": withErrata(1), "pkg/b.co": SOURCE })),
    "bad.yaml":
      "version: 1\nextends: gfx1250-b0-to-a0\npasses: mark\ndefine: { mark: { match: s_endpgm, before: s_nop 66 } }",
  });
  const test = 'unzip -tq "$1" && ! unzip -p "$1" pkg/b.co | od -An -v -tx4 | grep -q bf800042';
  const args = [`${at}/in.whl`, "--bad", `${at}/bad.yaml`, "--json", "--", "sh", "-c", test, "sh", "{}"];
  const [{ sites }] = assertExit(await hotswap("bisect", ...args), 0).json;
  assert.deepEqual(sites.map(({ member, pass }) => [member, pass]), [["pkg/b.co", "mark"]]);
}, "unzip");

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
