/**
 * Measures transpiled kernels against what clang builds from their sources for the same target.
 *
 * @module
 */

import { describeRaiseFailure } from "../../../lib/raise/raise.ts";
import { findLlvm } from "../../../lib/transpile/llvm.ts";
import { transpile } from "../../../lib/transpile/transpile.ts";
import { buildKernels, type Target } from "../build_fixtures.ts";
import { casesWithout, type KernelCase, kernelCase, runCase } from "../kernel_cases/catalogue.ts";

export const NATIVE_TARGETS: readonly Target[] = [
  { processor: "gfx942", waveSize: 64 },
  { processor: "gfx950", waveSize: 64 },
  { processor: "gfx1201", waveSize: 32 },
];

/** The fixture kernels that build for every target, by whether they have matrix instructions. */
export const NATIVE_CASES: Readonly<Record<string, readonly KernelCase[]>> = {
  matrix: ["tiled_gemm", "attention"].map(kernelCase),
  other: casesWithout("gfx1250-only", "ocp-fp8", "indirect-call", "large"),
};

async function buildNatively(source: string, target: Target): Promise<Uint8Array> {
  const path = await Deno.makeTempFile({ prefix: "hotswap-bench-" });
  try {
    await buildKernels(source, "O2", target, path);
    return await Deno.readFile(path);
  } finally {
    await Deno.remove(path);
  }
}

function instructionsOf(bytes: Uint8Array, testCase: KernelCase): number {
  const { failure, instructions } = runCase(bytes, testCase);
  if (failure) throw new Error(`Cannot measure a wrong kernel: ${failure}`);
  return instructions;
}

/** For each kernel, the instructions that its transpiled form executes, over those of its native build. */
export async function ratiosToNative(cases: readonly KernelCase[], target: Target): Promise<Record<string, number>> {
  const llvm = await findLlvm(), ratios: Record<string, number> = {};
  for (const [source, own] of Map.groupBy(cases, (each) => each.source)) {
    const options = { to: target.processor, kernels: own.map(({ kernel }) => kernel), execute: false };
    const [native, result] = await Promise.all([
      buildNatively(source, target),
      transpile(Deno.readFileSync(own[0].objects[0]), options, llvm),
    ]);
    if (!result.ok) throw new Error(describeRaiseFailure(result.failures[0]));
    for (const each of own) ratios[each.kernel] = instructionsOf(result.bytes, each) / instructionsOf(native, each);
  }
  return ratios;
}
