/**
 * Builds the objects in `fixtures/kernels/` from their sources, with clang 22 and libclc. The same tools give the same
 * bytes. Arguments, if any, name the sources to build.
 *
 * @module
 */

import { fileURLToPath } from "node:url";

export const KERNEL_FOLDER: string = fileURLToPath(new URL("../../fixtures/kernels/", import.meta.url));

export const LIBCLC: readonly string[] = [
  "-Xclang",
  "-mlink-builtin-bitcode",
  "-Xclang",
  "/usr/lib/clc/amdgcn-amd-amdhsa.bc",
];

/** Clang's flags, by the name that they give to an object. */
const VARIANTS = {
  O0: ["-O0"],
  O1: ["-O1"],
  O2: ["-O2"],
  O3: ["-O3"],
  Os: ["-Os"],
  debug: ["-O2", "-g", "-fdebug-compilation-dir=."],
  stripped: ["-O2", "-Xlinker", "--strip-all"],
  v4: ["-O2", "-mcode-object-version=4"],
  v5: ["-O2", "-mcode-object-version=5"],
  preload: ["-O2", "-mllvm", "-amdgpu-kernarg-preload-count=8"],
  true16: ["-O2", "-Xclang", "-target-feature", "-Xclang", "+real-true16"],
} as const;
export type Variant = keyof typeof VARIANTS;

interface Source {
  readonly variants: readonly Variant[];
  readonly flags?: readonly string[];
}

export const SOURCES: Readonly<Record<string, Source>> = {
  "tile.cl": { variants: ["O2"], flags: LIBCLC },
  "launch.cl": { variants: ["O2", "O0", "Os", "v4", "v5", "preload"] },
  "integer.cl": { variants: ["O2", "O0", "O1", "true16"] },
  "control.cl": { variants: ["O2", "O0", "O1", "O3", "Os"] },
  "lds.cl": { variants: ["O2", "O0", "O1", "O3", "Os", "stripped"] },
  "float.cl": { variants: ["O2", "O0", "true16"], flags: ["-cl-fp32-correctly-rounded-divide-sqrt"] },
  "libm.cl": { variants: ["O2"], flags: LIBCLC },
  "private.cl": { variants: ["O2", "O0", "Os"] },
  "calls.hip": { variants: ["O2", "O0", "debug", "stripped"] },
  "stack.hip": { variants: ["O2", "O0"] },
  "indirect.hip": { variants: ["O2", "O0", "stripped"] },
  "data.hip": { variants: ["O2", "O0", "debug"] },
  "atomics.hip": { variants: ["O2", "O1"] },
  "lanes.hip": { variants: ["O2", "O0"] },
  "small_floats.hip": { variants: ["O2", "true16"] },
  "buffers.hip": { variants: ["O2"] },
  "e5m3.hip": { variants: ["O2"] },
  "matrix.hip": { variants: ["O2", "O1"] },
  "matrix_k128.hip": { variants: ["O2", "Os"] },
  "matrix_k128_f16.hip": { variants: ["O2"] },
  "tiled.hip": { variants: ["O2"] },
  "copies.hip": { variants: ["O2"] },
  "cluster.hip": { variants: ["O2"] },
  "multicast.hip": { variants: ["O2"] },
  "many_registers.hip": { variants: ["O2"] },
  "long_branch.cl": { variants: ["O2"] },
  // Tests build these for CDNA.
  "cdna.hip": { variants: [] },
  "mfma.hip": { variants: [] },
  // And this for gfx1201.
  "rdna4_matrix.hip": { variants: [] },
};

/** `lds.cl` at `O2` is `lds.O2.co`. A source with one variant leaves it out: `tile.co`. */
export function objectName(source: string, variant: Variant): string {
  const stem = source.replace(/\.\w+$/, "");
  return SOURCES[source].variants.length === 1 ? `${stem}.co` : `${stem}.${variant}.co`;
}

export interface Target {
  readonly processor: string;
  readonly waveSize: 32 | 64;
  /** Whether to compile for expert scheduling. */
  readonly isExpert?: boolean;
}

/** Compiles and links one source into the file `output`. */
export async function buildKernels(source: string, variant: Variant, target: Target, output: string): Promise<void> {
  const language = source.endsWith(".hip")
    // The unit id is otherwise a hash of the source's absolute path.
    ? ["-x", "hip", "-nogpuinc", "--offload-device-only", "--no-gpu-bundle-output", "-fuse-cuid=none"]
    : ["-x", "cl", "-cl-std=CL2.0", "-cl-uniform-work-group-size", "--target=amdgcn-amd-amdhsa"];
  const args = [
    ...language,
    source.endsWith(".hip") ? `--offload-arch=${target.processor}` : `-mcpu=${target.processor}`,
    ...target.waveSize === 64 ? ["-mwavefrontsize64"] : [],
    ...target.isExpert ? ["-mllvm", "-amdgpu-expert-scheduling-mode"] : [],
    // Clang leaves an unused, callable copy of each OpenCL kernel. One variant keeps it, as real objects do.
    ...source.endsWith(".cl") && variant !== "O1" ? ["-mllvm", "-amdgpu-internalize-symbols"] : [],
    "-nogpulib",
    "-ffp-contract=off",
    "-w",
    ...VARIANTS[variant].map((flag) => flag === "-Xlinker" && source.endsWith(".hip") ? "-Xoffload-linker" : flag),
    ...SOURCES[source].flags ?? [],
    source,
    "-o",
    output,
  ];
  const { success, stderr } = await new Deno.Command("clang-22", { args, cwd: KERNEL_FOLDER }).output();
  if (!success) throw new Error(`Cannot build ${source} (${variant}):\n${new TextDecoder().decode(stderr)}`);
}

async function main(sources: readonly string[]): Promise<void> {
  for (const source of sources) {
    if (!Object.hasOwn(SOURCES, source)) throw new Error(`No fixture source is named ${source}`);
    await Promise.all(SOURCES[source].variants.map(async (variant) => {
      const name = objectName(source, variant);
      await buildKernels(source, variant, { processor: "gfx1250", waveSize: 32 }, name);
      await Deno.chmod(KERNEL_FOLDER + name, 0o644);
      console.log(name);
    }));
  }
}

if (import.meta.main) {
  try {
    await main(Deno.args.length > 0 ? Deno.args : Object.keys(SOURCES));
  } catch (error) {
    console.error(error instanceof Error ? error.message : error);
    Deno.exit(1);
  }
}
