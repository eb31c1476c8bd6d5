/**
 * Guards for tests that need optional tools, by the names of their Debian packages.
 *
 * @module
 */

import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

const runs = (program: string) => spawnSync(program, ["--version"]).status === 0;

const PROBES = {
  "llvm-22": () => runs("llvm-mc-22"),
  "llvm-22-dev": () => existsSync("/usr/lib/llvm-22/lib/libLLVMAMDGPUDesc.a"),
  "clang-22": () => runs("clang-22"),
  "clang-tools-22": () => runs("clang-offload-bundler-22"),
  "lld-22": () => runs("ld.lld-22"),
  "libclc-22": () => existsSync("/usr/lib/clc/amdgcn-amd-amdhsa.bc"),
  binutils: () => runs("ld") && runs("strip"),
  "libamd-comgr-dev": () => existsSync("/usr/include/amd_comgr.h"),
  "bash-completion": () => existsSync("/usr/share/bash-completion/bash_completion"),
  fish: () => runs("fish"),
  python3: () => runs("python3"),
  "python3-pip": () => spawnSync("python3", ["-m", "pip", "--version"]).status === 0,
  zip: () => runs("zip"),
  unzip: () => spawnSync("unzip", ["-v"]).status === 0,
  procps: () => runs("ps"),
  "libhsa-runtime-dev": () => runs("cc") && existsSync("/usr/include/hsa/hsa.h"),
};

export type Package = keyof typeof PROBES;

const installed = new Map<Package, boolean>();

function isInstalled(name: Package): boolean {
  if (!installed.has(name)) installed.set(name, PROBES[name]());
  return installed.get(name)!;
}

/** Gives a `Deno.test` whose tests are skipped if a package is missing, or fail if `HOTSWAP_REQUIRE_LLVM` is 1. */
export function testWith(...packages: Package[]) {
  return (name: string, fn: (t: Deno.TestContext) => void | Promise<void>): void => {
    const missing = packages.filter((each) => !isInstalled(each)).join(", ");
    if (missing === "") Deno.test(name, fn);
    else if (Deno.env.get("HOTSWAP_REQUIRE_LLVM") === "1") {
      Deno.test(name, () => {
        throw new Error(`HOTSWAP_REQUIRE_LLVM is 1, but this test needs ${missing}`);
      });
    } else Deno.test({ name: `${name} (skipped: needs ${missing})`, ignore: true, fn });
  };
}
