/**
 * AITER's `f4gemm`: fp4 by fp4. MXFP4 has an E8M0 scale for 32 elements; NVFP4 has an E4M3 scale for 16, and an f32
 * for each matrix.
 *
 * @module
 */

import type { Argument } from "../../../../lib/emulate/arguments.ts";
import {
  e4m3Scales,
  e8m0Scales,
  type Factor,
  fp4Elements,
  product,
  sizeArguments,
  tiled,
  WRONG_SCALE_LANES,
} from "./gemm.ts";
import { seeded } from "./numbers.ts";
import { GROUP_SIZE, type Problem, type ProductionKernel, u32s } from "./problem.ts";

interface Variant {
  readonly format: "mxfp4" | "nvfp4";
  /** M, N and K. A cluster computes 1024 by 1024 answers at a time. */
  readonly sizes: readonly [number, number, number];
  /** Along each side of the grid. The host starts 4, but the kernel takes any power of two. */
  readonly clusters: number;
}

const VARIANTS: readonly Variant[] = [
  { format: "mxfp4", sizes: [1024, 1024, 1280], clusters: 4 },
  { format: "nvfp4", sizes: [1024, 1024, 1280], clusters: 4 },
  // With this K, a workgroup's second, third and fourth tiles each start in code of their own.
  { format: "mxfp4", sizes: [2048, 2048, 1280], clusters: 1 },
  // With this one, the next tile's loads overwrite the LDS from which the last tile's answers were just stored.
  { format: "mxfp4", sizes: [1024, 2048, 256], clusters: 1 },
];

const CLUSTER_SIZE = [4, 4];

function build({ format, sizes: [m, n, k], clusters }: Variant): Problem {
  const draw = seeded(4), isNv = format === "nvfp4", blockSize = isNv ? 16 : 32;
  const [a, b] = [m, n].map((rows): Factor => ({
    elements: fp4Elements(draw, rows, k),
    scales: (isNv ? e4m3Scales : e8m0Scales)(draw, rows, k / blockSize),
  }));
  const matrixScales = isNv ? [4, 0.125] : [];
  const output = product(a, b, matrixScales.reduce((all, scale) => all * scale, 1));
  const args = [
    output.buffer,
    ...[a, b].map(({ elements }) => tiled(elements, 16, 16)),
    ...[a, b].map(({ scales }) => tiled(scales, 32, 128 / blockSize)),
    ...sizeArguments(a, b),
    ...matrixScales.map((value): Argument => ({ type: "f32", value })),
    ...u32s(Math.log2(clusters), Math.log2(clusters)),
  ];
  const groups = CLUSTER_SIZE.map((size) => size * clusters);
  return { launch: { groups, clusterSize: CLUSTER_SIZE, groupSize: GROUP_SIZE, args }, outputs: [output] };
}

export const F4GEMM: readonly ProductionKernel[] = VARIANTS.map((variant) => ({
  file: `f4gemm_bf16_${variant.format}_ABpreShuffle_256x256_4x4_ps.co`,
  shape: variant.sizes.join(" x "),
  damage: WRONG_SCALE_LANES,
  build: () => build(variant),
}));
