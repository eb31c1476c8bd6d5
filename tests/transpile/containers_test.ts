/** `transpile` on bundles, host libraries, kpack archives and trees. LLVM's tools judge what it writes. */

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { spawnSync } from "node:child_process";
import { zstdDecompressSync } from "node:zlib";
import { decode } from "@msgpack/msgpack";
import { openContainer } from "../../lib/container/container.ts";
import { compareContainers } from "../../lib/verify/container.ts";
import { exec, exists, open, transpile } from "../../mod.ts";
import * as samples from "../container/support.ts";
import { hotswap, inTemporaryFolder } from "../support/cli.ts";
import { llvmTest } from "../support/llvm.ts";
import { buildProgram } from "../support/program.ts";

const { assertSameBytes, fixture, fixturePath, GFX1250, GFX942, HOST, makeBundle, makeKpack, mustRun, unbundle } =
  samples;
const GFX1201 = GFX1250.replace("1250", "1201");
const FIRST = (await open(fixturePath("first.hipfb"))).bytes;
const TOO_LARGE = buildProgram("s_endpgm", { ldsBytes: 200_000 });

/** The fixtures' kernels store one number. */
function resultOf(object) {
  const out = new Int32Array(1);
  exec(object, { groups: 1, groupSize: 1, args: [out] });
  return out[0];
}

llvmTest("a bundle gets the target's member, and keeps the others", () =>
  inTemporaryFolder(async (folder) => {
    for (const name of ["first.hipfb", "first.ccob"]) {
      const { code, stdout } = await hotswap("transpile", fixturePath(name), "--to", "gfx1201", "-o", `${folder}/out`);
      assert.equal(code, 0);
      assert.match(stdout, /--gfx1250\): added 1 kernel for gfx1201\n.*\n {2}executed: 1 of 1 kernel compared/);
      const [old, now] = [fixture(name), Deno.readFileSync(`${folder}/out`)];
      assertSameBytes(now.subarray(0, 8), old.subarray(0, 8));
      for (const id of [GFX1250, GFX942]) assertSameBytes(unbundle(folder, now, id), unbundle(folder, old, id));
      const added = unbundle(folder, now, GFX1201);
      assert.match(mustRun("llvm-readelf", ["-h", `${folder}/entry`]), /gfx1201/);
      assert.equal(resultOf(added), 1);
    }
  }));

llvmTest(
  "a host library hands the runtime code for the target in each bundle",
  () =>
    inTemporaryFolder(async (folder) => {
      const output = `${folder}/libboth.so`, args = ["--to", "gfx942", "--json", "-o"];
      const { code, json } = await hotswap("transpile", fixturePath("libboth.so"), ...args, output);
      assert.deepEqual([code, json.map(({ status, ok }) => [status, ok])], [0, [["added", true], ["present", true]]]);
      // The library is linked without the C library's static part.
      Deno.writeTextFileSync(
        `${folder}/main.c`,
        "int atexit(void (*f)(void)) { return 0; } int main(void) { return 0; }",
      );
      mustRun("clang", ["-rdynamic", `${folder}/main.c`, fixturePath("stand_in_runtime.c"), "-o", `${folder}/loader`]);
      const { stdout } = spawnSync(`${folder}/loader`, [], { env: { LD_PRELOAD: output }, encoding: "utf8" });
      const bundles = stdout.trim().split("\n").map((line) => Buffer.from(line, "hex"));
      assert.deepEqual(bundles.map((bundle) => resultOf(unbundle(folder, bundle, GFX942))), [1, 2]);
      assert.match(mustRun("llvm-objdump", ["--offloading", output]), /Extracting.*\.0\.hipv4.*gfx942/);

      const again = await hotswap("transpile", output, ...args, `${folder}/again.so`);
      assert.deepEqual(again.json.map(({ status }) => status), ["present", "present"]);
      assertSameBytes(Deno.readFileSync(`${folder}/again.so`), Deno.readFileSync(output));
    }),
);

llvmTest("a kpack archive gets an entry for each binary, and lists the architecture", async () => {
  for (const scheme of ["none", "zstd-per-kernel"]) {
    const share = (toc) => toc.toc["b.so#0"] = toc.toc["a.so#0"];
    const source = makeKpack([["a.so#0", "gfx1250", FIRST], ["c.so#0", "gfx90a", FIRST.subarray(64)]], scheme, share);
    const { bytes, kernels, notices } = await transpile(source, { to: "gfx950" });
    const buffer = Buffer.from(bytes), toc = decode(bytes.subarray(Number(buffer.readBigUInt64LE(8))));
    assert.deepEqual([kernels, toc.gfx_arches], [["first"], ["gfx1250", "gfx90a", "gfx950"]]);
    assert.deepEqual(Object.values(toc.toc).map((binary) => binary.gfx950?.ordinal), [2, undefined, 2]);
    assert.match(notices.join("\n"), /gets none for gfx950, in 1 binary\n.*gfx950 in its name/);
    let start = toc.zstd_offset + 4;
    if (scheme !== "none") { for (const _ of [0, 1]) start += 4 + buffer.readUInt32LE(start); }
    const object = scheme === "none"
      ? bytes.slice(toc.blobs[2].offset, toc.blobs[2].offset + toc.blobs[2].size)
      : new Uint8Array(zstdDecompressSync(bytes.subarray(start + 4, toc.zstd_offset + toc.zstd_size)));
    assert.deepEqual([object.length, resultOf(object)], [toc.toc["a.so#0"].gfx950.original_size, 1]);
  }
});

llvmTest("of two gfx1250 members one is transpiled, and filed without features", async () => {
  const source = makeBundle([[`${GFX1250}:xnack+`, FIRST], [`${GFX1250}:xnack-`, FIRST]]);
  const { members } = await openContainer((await transpile(source, { to: "gfx1201" })).bytes);
  assert.deepEqual(members.slice(2).map(({ target }) => target), [GFX1201]);
});

llvmTest("a bundle that holds only a variable gets its member too", () =>
  inTemporaryFolder(async (folder) => {
    Deno.writeTextFileSync(`${folder}/v.hip`, "__attribute__((device)) int counter = 7;");
    const hip = ["-x", "hip", "-nogpuinc", "-nogpulib", "--offload-arch=gfx1250", "--offload-device-only"];
    mustRun("clang", [...hip, `${folder}/v.hip`, "-o", `${folder}/v.hipfb`]);
    unbundle(folder, (await transpile(`${folder}/v.hipfb`, { to: "gfx942" })).bytes, GFX942);
    assert.match(mustRun("llvm-readelf", ["--dyn-syms", `${folder}/entry`]), / 4 OBJECT .* counter\n/);
  }));

llvmTest(
  "a tree is copied with its permissions, less the files that are refused",
  () =>
    inTemporaryFolder(async (folder) => {
      const [from, to] = [`${folder}/in`, `${folder}/out`];
      const files = {
        "bare.co": FIRST,
        "lib.hipfb": fixture("first.hipfb"),
        "mixed.hipfb": samples.join(makeBundle([[GFX1250, FIRST]], 1), makeBundle([[GFX1250, TOO_LARGE]], 1)),
        "notes.txt": new Uint8Array(3),
      };
      Deno.mkdirSync(from);
      for (const [name, bytes] of Object.entries(files)) Deno.writeFileSync(`${from}/${name}`, bytes, { mode: 0o600 });
      Deno.symlinkSync("lib.hipfb", `${from}/link`);
      const run = (...args) => hotswap("transpile", from, "--to", "gfx1201", "--json", ...args);
      const { code, json } = await run("--out-dir", to);
      assert.deepEqual([code, json.map(({ status }) => status)], [1, ["transpiled", "added", "withheld", "refused"]]);
      assert.deepEqual([...Deno.readDirSync(to)].map(({ name }) => name).sort(), [
        "bare.co",
        "lib.hipfb",
        "link",
        "notes.txt",
      ]);
      assert.deepEqual([Deno.statSync(`${to}/lib.hipfb`).mode & 0o777, Deno.readLinkSync(`${to}/link`)], [
        0o600,
        "lib.hipfb",
      ]);

      assert.equal((await run("--in-place")).code, 2);
      assertSameBytes(Deno.readFileSync(`${from}/lib.hipfb`), Deno.readFileSync(`${to}/lib.hipfb`));
      for (const name of ["bare.co", "mixed.hipfb"]) assertSameBytes(Deno.readFileSync(`${from}/${name}`), files[name]);
    }),
);

llvmTest(
  "a container gives a bare object only for --member, and nothing if it cannot take a member",
  () =>
    inTemporaryFolder(async (folder) => {
      const [input, output] = [`${folder}/in`, `${folder}/out`];
      const run = (bytes, ...args) => {
        Deno.writeFileSync(input, bytes);
        return hotswap("transpile", input, "--to", "gfx1201", "-o", output, ...args);
      };
      const mistakes = [
        [/needs all its kernels/, fixture("first.hipfb"), "--kernel", "first"],
        [/has no gfx1250 code/, makeBundle([[GFX942, samples.noisyObject(4, "gfx942")]])],
        [/outgrow the 4096 bytes/, makeBundle([[HOST.padEnd(3970, "x"), new Uint8Array()], [GFX1250, FIRST]])],
        [/beside the entry/, makeBundle([[GFX1201, new Uint8Array()], [GFX1250, FIRST]])],
      ];
      for (const [expected, ...args] of mistakes) {
        const { code, stderr } = await run(...args);
        assert.match(stderr, expected);
        assert.deepEqual([code, exists(output)], [2, false]);
      }
      assert.match((await run(fixture("first.hipfb"), "--member", GFX1250)).stdout, /as a bare object/);
      assert.equal(resultOf(Deno.readFileSync(output)), 1);
    }),
);

Deno.test("compareContainers() rejects an addition that is missing, misfiled or damaged, and any other change", async () => {
  const [port, other] = [8, 9].map((words) => samples.noisyObject(words, "gfx1201"));
  const formats = {
    "0": (entries) => makeBundle(entries.map(([name, bytes]) => [GFX1250.replace("gfx1250", name), bytes])),
    "a.so": (entries) => makeKpack(entries.map((entry) => ["a.so", ...entry]), "none"),
  };
  for (const [group, make] of Object.entries(formats)) {
    const old = ["gfx1250", FIRST];
    const differences = async (...entries) =>
      (await compareContainers(make([old]), make(entries), new Map([[group, port]]))).length;
    assert.equal(await differences(old, ["gfx1201", port]), 0);
    assert.ok(await differences(old));
    assert.ok(await differences(old, ["gfx1200", port]));
    assert.ok(await differences(old, ["gfx1201", other]));
    assert.ok(await differences(["gfx1250", TOO_LARGE], ["gfx1201", port]));
  }
});
