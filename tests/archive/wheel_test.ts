/** pip and the linkers judge wheels and static libraries of real HIP code. */

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { openAll } from "../../mod.ts";
import { assertSameBytes, fixturePath, GFX1250, mustRun, unbundle } from "../container/support.ts";
import { assertExit, putFiles, read, rewritten } from "../scripts/batch_support.ts";
import { hotswap } from "../support/cli.ts";
import { TOOLCHAIN } from "../support/llvm.ts";
import { archiveTest, pack, packageOf, RECORD, run, staleRows } from "./support.ts";

const WHEEL = "pkg-1.0-py3-none-any.whl";

/** Two host objects, with a plain bundle and a compressed one. */
function compileHip(at) {
  const hip = ["-x", "hip", "-nogpuinc", "-nogpulib", "--offload-arch=gfx1250", "-O2", "-fPIC", "-c"];
  const objects = [`${at}/first.o`, `${at}/a_name_too_long_for_the_header.o`];
  mustRun("clang", [...hip, fixturePath("first.hip"), "-o", objects[0]]);
  mustRun("clang", [...hip, "--offload-compress", fixturePath("second.hip"), "-o", objects[1]]);
  return objects;
}

function buildRuntime(at) {
  mustRun("clang", ["-shared", "-fPIC", fixturePath("stand_in_runtime.c"), "-o", `${at}/libruntime.so`]);
  return `${at}/libruntime.so`;
}

/** The stand-in runtime's output must have the rewrite of each gfx1250 object in `source`. */
async function assertRegistersRewrites(at, output, source) {
  const registered = String(output).trim().split("\n").map((line) => unbundle(at, Buffer.from(line, "hex"), GFX1250));
  const objects = (await Array.fromAsync(openAll(source))).filter(({ processor }) => processor === "gfx1250");
  assert.deepEqual([registered.length, objects.length], [2, 2]);
  for (const [n, { bytes }] of objects.entries()) {
    assert.notDeepEqual(registered[n], bytes);
    assertSameBytes(registered[n], await rewritten(bytes));
  }
}

archiveTest(
  "a rewritten wheel installs, has a true RECORD, and hands the runtime the new bundles",
  async (at) => {
    mustRun("clang", ["-shared", ...compileHip(at), "-o", `${at}/lib.so`]);
    const source = read(`${at}/lib.so`);
    putFiles(at, { [`in/${WHEEL}`]: pack("zip", packageOf({ 'pkg/lib "a,b".so': source })) });
    assertExit(await hotswap("rewrite", `${at}/in/${WHEEL}`, "--out-dir", `${at}/out`), 0);
    assertExit(await hotswap("verify", `${at}/in/${WHEEL}`, `${at}/out/${WHEEL}`), 0);

    // pip checks no hash in a wheel's RECORD, so it is checked both as shipped and as installed.
    run(["unzip", "-q", `${at}/out/${WHEEL}`, "-d", `${at}/unpacked`]);
    const pip = ["python3", "-m", "pip", "--isolated", "--disable-pip-version-check"];
    run([...pip, "install", "--no-index", "--no-cache-dir", "--target", `${at}/site`, `${at}/out/${WHEEL}`]);
    for (const folder of ["unpacked", "site"]) assert.deepEqual(staleRows(`${at}/${folder}/${RECORD}`), []);

    const library = `${at}/site/pkg/lib "a,b".so`;
    const load = "import ctypes, sys; [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in sys.argv[1:]]";
    await assertRegistersRewrites(at, run(["python3", "-c", load, buildRuntime(at), library]), source);

    Deno.writeFileSync(library, source);
    assert.deepEqual(staleRows(`${at}/site/${RECORD}`), ['pkg/lib "a,b".so']);
  },
  "python3-pip",
  "unzip",
  ...TOOLCHAIN,
);

archiveTest("a rewritten static library links, and its program hands the runtime the new bundles", async (at) => {
  const objects = [...compileHip(at), `${at}/plain.o`];
  putFiles(at, {
    "plain.c": "int plain(void) { return 0; }",
    "main.c":
      "extern char first, second; int plain(void); char *used[] = {&first, &second}; int main() { return plain(); }",
  });
  for (const name of ["plain", "main"]) mustRun("clang", ["-fPIC", "-c", `${at}/${name}.c`, "-o", `${at}/${name}.o`]);
  const runtime = buildRuntime(at);
  const makers = {
    gnu: [["ar", "rcs"], {}, ["bfd", "lld"]],
    wide: [["llvm-ar-22", "rcs"], { SYM64_THRESHOLD: "0" }, ["bfd", "lld"]],
    bsd: [["llvm-ar-22", "--format=bsd", "rcs"], {}, ["lld"]],
  };
  for (const [name, [maker, env, linkers]] of Object.entries(makers)) {
    const [source, output] = [`${at}/${name}.a`, `${at}/${name}-a0.a`];
    run([...maker, source, ...objects], { env: { ...Deno.env.toObject(), ...env } });
    assertExit(await hotswap("rewrite", source, "-o", output), 0);
    assertExit(await hotswap("verify", source, output, "--no-execute"), 0);
    assert.ok(read(output).length > read(source).length, "the members must move, for the index to be tested");
    const indexOf = (path) => mustRun("llvm-nm", ["--print-armap", path]).split("\n\n")[0];
    assert.equal(indexOf(output), indexOf(source));
    for (const linker of linkers) {
      mustRun("clang", [`-fuse-ld=${linker}`, `${at}/main.o`, output, runtime, "-o", `${at}/program`]);
      await assertRegistersRewrites(at, run([`${at}/program`]), source);
    }
  }
}, ...TOOLCHAIN);
