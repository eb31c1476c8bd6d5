/**
 * AITER's `mxfp8fp4gemm`: fp8 by fp4 or fp8, with an E8M0 scale for 32 elements.
 *
 * @module
 */

import {
  e8m0Scales,
  type Factor,
  fp4Elements,
  fp8Elements,
  product,
  sizeArguments,
  tiled,
  WRONG_SCALE_LANES,
} from "./gemm.ts";
import { seeded } from "./numbers.ts";
import { GROUP_SIZE, type Problem, type ProductionKernel, u32s } from "./problem.ts";

interface Variant {
  readonly typeOfB: "fp4" | "fp8";
  /** A workgroup's rows and columns of D. */
  readonly tile: readonly [number, number];
  /** Workgroups along the columns, and along the rows. */
  readonly clusterSize: readonly [number, number];
}

const VARIANTS: readonly Variant[] = [
  { typeOfB: "fp4", tile: [64, 512], clusterSize: [4, 1] },
  { typeOfB: "fp8", tile: [64, 512], clusterSize: [4, 1] },
  { typeOfB: "fp4", tile: [256, 256], clusterSize: [4, 4] },
  { typeOfB: "fp8", tile: [256, 256], clusterSize: [4, 4] },
];

/** The host always starts this many, as one row of clusters. */
const WORKGROUPS = 256;
const K = 1024;
const BATCHES = 1;

/** M, N and K for one cluster's tiles. */
function sizesOf({ tile, clusterSize }: Variant): number[] {
  return [tile[0] * clusterSize[1], tile[1] * clusterSize[0], K];
}

function build(variant: Variant): Problem {
  const draw = seeded(8), [m, n, k] = sizesOf(variant), { typeOfB, clusterSize } = variant;
  const a: Factor = { elements: fp8Elements(draw, m, k), scales: e8m0Scales(draw, m, k / 32) };
  const b: Factor = {
    elements: (typeOfB === "fp4" ? fp4Elements : fp8Elements)(draw, n, k),
    scales: e8m0Scales(draw, n, k / 32),
  };
  const output = product(a, b);
  const args = [
    output.buffer,
    tiled(a.elements, 2, 128),
    tiled(b.elements, 16, 16),
    ...[a, b].map(({ scales }) => tiled(scales, 32, 4)),
    ...sizeArguments(a, b),
    ...u32s(BATCHES),
  ];
  const groups = [WORKGROUPS / clusterSize[1], clusterSize[1]];
  return { launch: { groups, clusterSize, groupSize: GROUP_SIZE, args }, outputs: [output] };
}

export const MXFP8FP4GEMM: readonly ProductionKernel[] = VARIANTS.map((variant) => ({
  file: `f8gemm_bf16_mxfp8${variant.typeOfB}_ABpreShuffle_${variant.tile.join("x")}_${
    variant.clusterSize.join("x")
  }_ps.co`,
  shape: sizesOf(variant).join(" x "),
  damage: WRONG_SCALE_LANES,
  build: () => build(variant),
}));
