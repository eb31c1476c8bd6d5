/** `transpile` with an LLVM that miscompiles or fails, and with several jobs. */

import assert from "node:assert/strict";
import { exists, transpile } from "../../mod.ts";
import { kernelCase, runCase } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { kernels, program, transpilerTest } from "../raise/support.ts";
import { hotswap, inTemporaryFolder, repositoryPath } from "../support/cli.ts";
import { llvm } from "../support/llvm.ts";

const LAUNCH = repositoryPath("fixtures/kernels/launch.O2.co");

/** Puts LLVM's tools in the folder, with an `opt` that first runs `line` on its input, `$ir`. */
function installLlvm(folder, line) {
  for (const tool of ["opt", "llc", "ld.lld"]) {
    const before = tool === "opt" ? `for ir; do case $ir in *.ll) ${line};; esac; done\n` : "";
    Deno.writeTextFileSync(`${folder}/${tool}`, `#!/bin/sh\n${before}exec ${tool}-22 "$@"`, { mode: 0o755 });
  }
}

transpilerTest("a miscompiled kernel is refused, in either wave size", () =>
  inTemporaryFolder(async (folder) => {
    installLlvm(folder, `sed -i 's/llvm.fma(float [^,]*,/llvm.fma(float 2.0,/' "$ir"`);
    const output = `${folder}/out.co`;
    const run = (...args) => hotswap("transpile", LAUNCH, "--kernel", "saxpy", "-o", output, "--llvm", folder, ...args);
    for (const to of ["gfx1201", "gfx942"]) {
      const { code, stderr } = await run("--to", to);
      assert.deepEqual([code, exists(output)], [1, false]);
      assert.match(stderr, /\n {2}saxpy\n {4}different-results: on invented arguments, memory at 0x\w+ holds/);
    }
    const { code, stdout } = await run("--to", "gfx1201", "--no-execute");
    assert.equal(code, 0);
    assert.match(stdout, /no values were compared/);
    assert.notEqual(runCase(Deno.readFileSync(output), kernelCase("saxpy")).failure, undefined);
  }));

transpilerTest("a failure of LLVM names its kernel", () =>
  inTemporaryFolder(async (folder) => {
    installLlvm(folder, `if grep -q @halves "$ir"; then echo "error: no luck" >&2; exit 1; fi`);
    const { failures } = await transpile(LAUNCH, { to: "gfx1201", kernels: ["saxpy", "halves"], llvm: folder });
    assert.deepEqual(failures.map(({ reason, kernel }) => [reason, kernel]), [["lowering-failed", "halves"]]);
  }));

transpilerTest("a given launch must be compared", () =>
  inTemporaryFolder(async (folder) => {
    const data = `${folder}/x.bin`;
    Deno.writeFileSync(data, new Uint8Array(new Float32Array(100).fill(3).buffer));
    const run = (count, ...rest) => {
      const launch = ["--groups", "2", "--group-size", "64", "--arg", `inout:${data}`, `in:${data}`, "f32:2", count];
      return hotswap("transpile", LAUNCH, "--to", "gfx950", "--dry-run", "--kernel", "saxpy", ...rest, ...launch);
    };
    assert.match((await run("u32:100")).stdout, /1 of 1 kernel compared; 100 stored words agree\n/);
    const empty = await run("u32:0"), absent = await run("u32:100", "--launch", "halves");
    assert.deepEqual([empty.code, absent.code], [1, 2]);
    assert.match(empty.stderr, /launch-not-compared: it ends without a store/);
    assert.match(absent.stderr, /Nothing was launched: no kernel named halves/);
  }));

transpilerTest(
  "kernels that are lowered apart make one object, whatever the jobs",
  () =>
    inTemporaryFolder(async (folder) => {
      const source = repositoryPath("fixtures/kernels/lds.O2.co"), lowered = new Set();
      const onProgress = (progress) => lowered.add(progress.lowered);
      const two = await transpile(source, { to: "gfx1201", jobs: 2, onProgress });
      assert.ok(lowered.size > 2 && lowered.has(two.kernels.length), "the kernels are done in several parts");
      assert.deepEqual(two.comparisons.map(({ status }) => status), two.kernels.map(() => "same"));
      assert.deepEqual((await transpile(source, { to: "gfx1201", jobs: 1, execute: false })).bytes, two.bytes);
      Deno.writeFileSync(`${folder}/out.co`, two.bytes);
      const { stdout } = llvm("llvm-readelf", ["--notes", `${folder}/out.co`]);
      assert.equal(stdout.match(/NT_AMDGPU_METADATA/g).length, 1);
      assert.deepEqual(stdout.match(/(?<=\.symbol: +)\w+/g), two.kernels);
    }),
);

transpilerTest(
  "the first line says if a kernel was not compared, and so does a quiet run",
  () =>
    inTemporaryFolder(async (folder) => {
      const source = `${folder}/k.co`, lacking = "the results of 1 of 2 kernels were not compared";
      Deno.writeFileSync(source, program(kernels({ stores: "v_mov_b32 v3, v2", idle: "s_endpgm" })));
      const run = (...args) => hotswap("transpile", source, "--to", "gfx1201", "--dry-run", ...args);
      const [loud, quiet, whole] = [await run(), await run("-q"), await run("-q", "--kernel", "stores")];
      assert.equal(loud.stdout.split("\n")[0], `${source}: made 2 kernels for gfx1201, but ${lacking}`);
      assert.deepEqual([quiet.code, quiet.stdout, quiet.stderr.includes(lacking), whole.stderr], [0, "", true, ""]);
    }),
);
