/**
 * Builds the hook and the stand-in runtime under AddressSanitizer, once.
 *
 * @module
 */

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { HOOK_COMPILER_ARGUMENTS } from "../../lib/hook/sources.ts";
import { repositoryPath, spawn } from "../support/cli.ts";

const CHECKED = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-Wall", "-Wextra", "-Werror"];
const NEEDS = "needs gcc, g++ and libhsa-runtime-dev";

function hasTools() {
  const input = "#include <hsa/hsa.h>\n#include <sanitizer/asan_interface.h>\n";
  return ["c", "c++"].every((language) =>
    spawnSync("cc", ["-x", language, "-fsyntax-only", "-"], { input }).status === 0
  );
}

let isPossible;
let built;

function compile(folder, args) {
  const { status, stderr } = spawnSync("cc", args, { cwd: repositoryPath(folder), encoding: "utf8" });
  assert.equal(status, 0, stderr);
}

function build() {
  const folder = Deno.makeTempDirSync({ prefix: "hotswap-test-" });
  addEventListener("unload", () => Deno.removeSync(folder, { recursive: true }));
  const [hook, standIn, standInGpu] = ["hook.so", "stand_in", "stand_in_gpu"].map((name) => `${folder}/${name}`);
  compile("lib/hook", [...HOOK_COMPILER_ARGUMENTS, ...CHECKED, "-O0", "-o", hook]);
  for (const name of ["stand_in", "stand_in_gpu"]) {
    const rest = [...CHECKED, "-fno-exceptions", "-pthread", "-ldl", "-o", `${folder}/${name}`];
    compile("tests/hook", [`${name}.c`, "table.cpp", ...rest]);
  }
  // A program without the sanitizer can load only this one.
  const plainHook = `${folder}/a hook: plain.so`;
  compile("lib/hook", [...HOOK_COMPILER_ARGUMENTS, "-O0", "-o", plainHook]);
  return { hook, plainHook, standIn, standInGpu };
}

/** Without the tools the test is skipped, or fails if `HOTSWAP_REQUIRE_LLVM` is 1. */
export function hookTest(name, fn) {
  isPossible ??= hasTools();
  if (isPossible) Deno.test(name, () => fn(built ??= build()));
  else if (Deno.env.get("HOTSWAP_REQUIRE_LLVM") === "1") Deno.test(name, () => assert.fail(`This test ${NEEDS}`));
  else Deno.test({ name: `${name} (skipped: ${NEEDS})`, ignore: true, fn });
}

let denoDir;

/** Deno's own cache must not follow XDG_CACHE_HOME, or each test would download the libraries. */
export async function denoFolder() {
  return denoDir ??= JSON.parse((await spawn([Deno.execPath(), "info", "--json"])).stdout).denoDir;
}
