/**
 * AITER's GEMMs for CDNA: `bf16gemm`, and gfx950's `f4gemm`, which has an E8M0 scale for each 32 elements. M is no whole
 * number of tiles.
 *
 * @module
 */

import { e8m0Scales, exactProduct, type Factor, fp4Elements, type Matrix, product, scaled, tiled } from "./gemm.ts";
import { seeded, truncateToBf16 } from "./numbers.ts";
import {
  f32s,
  NULL_POINTER,
  paddedLaunch,
  type Problem,
  type ProductionKernel,
  u32s,
  WRONG_B_LANES,
} from "./problem.ts";

const [M, N, K] = [100, 256, 1280];
const FOUR_WAVES = 256;
const ALPHA_AND_BETA = f32s(1, 0);

function factors(): Factor[] {
  const draw = seeded(9);
  return [M, N].map((rows) => ({ elements: fp4Elements(draw, rows, K), scales: e8m0Scales(draw, rows, K / 32) }));
}

/**
 * Its elements are the scaled values of fp4, which bf16 holds exactly. The sums stay in f32.
 * Workgroups that each take a part of K meet at a semaphore, and add their sums atomically.
 */
function bf16Gemm(parts: number): Problem {
  const [a, b] = factors(), buffer = new Float32Array(M * N), expected = exactProduct(a, b);
  const [left, right] = [a, b].map((factor) => truncateToBf16(Float32Array.from(scaled(factor))));
  const [GIVES_BF16, ADDS_BIAS] = [0, 0], semaphores = parts > 1 ? new Uint32Array(1024) : NULL_POINTER;
  const args = [
    ...[buffer, NULL_POINTER, left, right],
    ...ALPHA_AND_BETA,
    ...u32s(4 * N, 0, 4 * N, 0, 2 * K, 0, 2 * K, 0, M, N, K, parts, GIVES_BF16),
    ...[NULL_POINTER, ...u32s(ADDS_BIAS), semaphores],
  ];
  return {
    launch: paddedLaunch([N / 64, Math.ceil(M / 64), parts], FOUR_WAVES, args),
    outputs: [{ buffer, expected }],
  };
}

/** Tiles of 32 rows by 8 scales, in which a lane's word has those of two rows 16 apart, and two columns 4 apart. */
function shuffledScales({ rows, codes }: Matrix): Uint8Array {
  const columns = codes.length / rows, result = new Uint8Array(Math.ceil(rows / 256) * 256 * columns);
  codes.forEach((code, at) => {
    const row = Math.floor(at / columns), column = at % columns, tile = (row >> 5) * columns / 8 + (column >> 3);
    result[256 * tile + 4 * (16 * (column & 3) + (row & 15)) + 2 * (column >> 2 & 1) + (row >> 4 & 1)] = code;
  });
  return result;
}

function fp4Gemm(): Problem {
  const [a, b] = factors(), output = product(a, b), LOG_OF_PARTS = 0;
  const args = [
    ...[output.buffer, NULL_POINTER, a.elements.codes, tiled(b.elements, 16, 16)],
    ...ALPHA_AND_BETA,
    ...u32s(0, 0, N, 0, K, 0, K, 0, M, N, K),
    ...[a, b].map(({ scales }) => shuffledScales(scales)),
    ...u32s(K / 32, 0, K / 32, 0, LOG_OF_PARTS),
  ];
  return { launch: paddedLaunch([N / 128, Math.ceil(M / 64), 1], FOUR_WAVES, args), outputs: [output] };
}

const shape = `${M} x ${N} x ${K}`;

export const CDNA_GEMM: readonly ProductionKernel[] = [
  ...([["pf3_splitk", 1], ["splitk_clean", 2]] as const).map(([ending, parts]) => ({
    file: `gfx942/bf16gemm/bf16gemm_fp32bf16_tn_64x64_${ending}.co`,
    shape,
    damage: WRONG_B_LANES,
    build: () => bf16Gemm(parts),
  })),
  {
    file: "gfx950/f4gemm/f4gemm_bf16_per1x32Fp4_BpreShuffle_64x128.co",
    shape,
    // Selects another byte of A's scales.
    damage: { mnemonic: /^v_mfma_scale/, word: 0, bits: 1 << 11 },
    build: fp4Gemm,
  },
];
