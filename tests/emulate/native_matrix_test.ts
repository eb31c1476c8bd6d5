/** Matrix kernels that clang builds for each target, against plain arithmetic. */

import assert from "node:assert/strict";
import { buildKernels } from "../../scripts/dev/build_fixtures.ts";
import { kernelCase, runCase } from "../../scripts/dev/kernel_cases/catalogue.ts";
import { rdna4MatrixCases } from "../../scripts/dev/kernel_cases/matrix.ts";
import { testWith } from "../support/tools.ts";

async function assertPass(cases, target) {
  const path = await Deno.makeTempFile();
  try {
    await buildKernels(cases[0].source, "O2", target, path);
    for (const testCase of cases) assert.equal(runCase(await Deno.readFile(path), testCase).failure, undefined);
  } finally {
    await Deno.remove(path);
  }
}

const clangTest = testWith("clang-22", "lld-22");

for (const waveSize of [32, 64]) {
  clangTest(
    `runKernel() multiplies and transposes on gfx1201 in waves of ${waveSize}`,
    () => assertPass(rdna4MatrixCases(waveSize), { processor: "gfx1201", waveSize }),
  );
}

for (const [processor, waveSize] of [["gfx1201", 32], ["gfx942", 64], ["gfx950", 64]]) {
  clangTest(
    `runKernel() runs a GEMM and attention built for ${processor}`,
    () => assertPass(["tiled_gemm", "attention"].map(kernelCase), { processor, waveSize }),
  );
}
