/** `hotswap raise` and `hotswap transpile`. */

import assert from "node:assert/strict";
import { hotswap, inTemporaryFolder, repositoryPath, spawn } from "../support/cli.ts";
import { kernelCase, runCase } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { program, transpilerTest } from "./support.ts";

const fixture = (name) => repositoryPath(`fixtures/kernels/${name}`);
const LAUNCH = fixture("launch.O2.co");
const namesIn = (folder) => [...Deno.readDirSync(folder)].map(({ name }) => name);

Deno.test("raise writes the kernels that are named, to a file or to standard output", () =>
  inTemporaryFolder(async (folder) => {
    const args = ["raise", LAUNCH, "--kernel", "saxpy", "--kernel", "halves"];
    assert.equal((await hotswap(...args, "-o", `${folder}/k.ll`)).code, 0);
    const ir = Deno.readTextFileSync(`${folder}/k.ll`);
    assert.deepEqual(ir.match(/(?<=amdgpu_kernel void @)\w+/g), ["saxpy", "halves"]);
    assert.equal((await hotswap(...args)).stdout, ir);
    assert.equal((await hotswap(...args, "--json")).json[0].ir, ir);
  }));

Deno.test("raise notes a kernel that it ties to gfx1250, and refuses it for another target", () =>
  inTemporaryFolder(async (folder) => {
    const args = ["raise", fixture("cluster.co"), "--kernel", "cluster_exchange"];
    assert.match(
      (await hotswap(...args)).stderr,
      /note: raised for gfx1250 only: cluster_exchange at 0x\w+: s_barrier/,
    );
    const { code, json: [{ ok, failures }] } = await hotswap(
      ...args,
      "--to",
      "gfx942",
      "--json",
      "-o",
      `${folder}/k.ll`,
    );
    assert.deepEqual([code, ok, failures[0].reason, failures[0].format], [1, false, "unsupported-on-target", "SOP1"]);
    assert.deepEqual(namesIn(folder), []);
  }));

Deno.test("raise --coverage ranks the reasons, and passes over files that are no code", () =>
  inTemporaryFolder(async (folder) => {
    for (const name of ["cluster.co", "tile.co", "tile.cl"]) {
      Deno.copyFileSync(fixture(name), `${folder}/${name}`);
    }
    const jumps = ["a", "b"].map((name) => `.kernel ${name}\ns_set_pc_i64 s[0:1]`);
    Deno.writeFileSync(`${folder}/jumps.co`, program([...jumps, ".kernel c\ns_endpgm"].join("\n")));
    const [{ kernels, raised, blockers }] =
      (await hotswap("raise", "--coverage", folder, "--to", "gfx942", "--json")).json;
    assert.deepEqual([kernels, raised], [6, 3]);
    assert.deepEqual(blockers.map(({ reason, kernels }) => [reason, kernels]), [["indirect-control-flow", 2], [
      "unsupported-on-target",
      1,
    ]]);
    assert.match(
      (await hotswap("raise", "--coverage", folder)).stdout,
      /^4 of 6 kernels raised.*, but 1 of those for gfx1250 only\n\nNot raised:\n.*\n +2 +indirect/,
    );
  }));

Deno.test("bad usage is one line and status 2, and writes nothing", () =>
  inTemporaryFolder(async (folder) => {
    const copy = `${folder}/in.co`, out = `${folder}/out`;
    Deno.copyFileSync(LAUNCH, copy);
    const mistakes = [
      [["raise"], /Name the file/],
      [["raise", copy, "-o", copy], /overwrite the input/],
      [["raise", copy, "--kernel", "absent", "-o", out], /no kernel is named absent/],
      [["raise", copy, "--wave-size", "64"], /needs --to/],
      [["raise", copy, "--to", "gfx942", "--wave-size", "32"], /gfx942 has no wave32/],
      [["raise", "--coverage", folder, "--to", "gfx942", "--wave-size", "32"], /gfx942 has no wave32/],
      [["raise", fixture("tile.cl"), "-o", out], /tile\.cl|ELF/],
      [["raise", "--coverage", `${folder}/absent`], /absent/],
      [
        ["transpile", copy, "--to", "gfx900", "-o", out],
        /unsupported processor "gfx900"; the transpiler works on gfx1250, /,
      ],
      [["transpile", copy, "--to", "gfx942", "-o", out, "--llvm", folder], /no opt in .*apt install llvm-22 lld-22/],
    ];
    for (const [args, expected] of mistakes) {
      const { code, stderr } = await hotswap(...args);
      assert.equal(code, 2, args.join(" "));
      assert.match(stderr, expected);
      assert.equal(stderr.trimEnd().split("\n").length, 1, stderr);
    }
    assert.deepEqual(namesIn(folder), ["in.co"]);
    assert.deepEqual(Deno.readFileSync(copy), Deno.readFileSync(LAUNCH));
  }));

Deno.test("transpile says so when LLVM is too old, or fails", () =>
  inTemporaryFolder(async (folder) => {
    const install = (version) => {
      const script =
        `#!/bin/sh\n[ "$1" = --version ] && echo "LLVM version ${version}.1" && exit\necho "error: no luck" >&2\nexit 1`;
      for (const tool of ["opt", "llc", "ld.lld"]) Deno.writeTextFileSync(`${folder}/${tool}`, script, { mode: 0o755 });
    };
    const run = () => hotswap("transpile", LAUNCH, "--to", "gfx942", "-o", `${folder}/out.co`, "--llvm", folder);
    install(19);
    assert.match((await run()).stderr, /opt is from LLVM 19\. Install LLVM 22/);
    install(22);
    const { code, stderr } = await run();
    assert.equal(code, 1);
    assert.match(stderr, /lowering-failed: .* error: no luck\n/);
    assert.ok(!namesIn(folder).includes("out.co"));
  }));

transpilerTest("transpile writes an object that the same launch runs", () =>
  inTemporaryFolder(async (folder) => {
    const output = `${folder}/a b;$(c).co`;
    const args = [LAUNCH, "--to", "gfx1201", "--wave-size", "64", "--kernel", "halves", "-o", output, "--json"];
    const { code, json } = await hotswap("transpile", ...args);
    assert.deepEqual([code, json[0].kernels], [0, ["halves"]]);
    assert.equal(runCase(Deno.readFileSync(output), kernelCase("halves")).failure, undefined);
  }));

// `deno test --doc` passes over it, since it needs LLVM.
transpilerTest("the example in the documentation of transpile() runs", async () => {
  const [, example] = /```ts ignore\n([^]*?)```/.exec(
    Deno.readTextFileSync(repositoryPath("lib/toolkit/transpiling.ts")),
  );
  const stdin = example.replace(/^ \*/gm, "");
  const { code, stderr } = await spawn([Deno.execPath(), "run", "--allow-all", "-"], {
    stdin,
    cwd: repositoryPath(""),
  });
  assert.equal(code, 0, stderr);
});
