/**
 * AITER's `topksoftmax`: the softmax of each token's scores, and the experts with the largest shares, in order.
 *
 * @module
 */

import { seeded } from "./numbers.ts";
import { paddedLaunch, type Problem, type ProductionKernel, u32s } from "./problem.ts";

const TOKENS = 50;
const TOKENS_IN_GROUP = 4;
const FOUR_WAVES = 256;

/** Relative. The exponential's argument, up to about 12 in size, is rounded to f32, and so is each step of the sum. */
const WEIGHT_ERROR = 2 ** -19;

/** With `renormalizes`, the chosen weights sum to 1. */
function build(experts: number, chosen: number, renormalizes: boolean): Problem {
  const draw = seeded(21), scores = new Float32Array(TOKENS * experts);
  const [indices, weights] = [0, 1].map(() => new Float64Array(TOKENS * chosen));
  for (let token = 0; token < TOKENS; token++) {
    // No two of a token's scores are equal.
    const row = Array.from({ length: experts }, (_, expert) => (draw(64) + expert / experts) / 8 - 4);
    const best = [...row.keys()].sort((a, b) => row[b] - row[a]).slice(0, chosen);
    const total = (renormalizes ? best.map((expert) => row[expert]) : row).reduce((sum, x) => sum + Math.exp(x), 0);
    scores.set(row, token * experts);
    indices.set(best, token * chosen);
    weights.set(best.map((expert) => Math.exp(row[expert]) / total), token * chosen);
  }
  const outputs = [
    { buffer: new Int32Array(indices.length), expected: indices },
    { buffer: new Float32Array(weights.length), expected: weights, tolerance: weights.map((x) => x * WEIGHT_ERROR) },
  ];
  const args = [
    ...outputs.map(({ buffer }) => buffer),
    scores,
    ...u32s(TOKENS, experts, chosen, +renormalizes, 4 * chosen),
  ];
  return { launch: paddedLaunch([Math.ceil(TOKENS / TOKENS_IN_GROUP)], FOUR_WAVES, args), outputs };
}

export const TOPK_SOFTMAX: readonly ProductionKernel[] = ([[128, 4, false], [256, 8, true]] as const).map((
  [experts, chosen, renormalizes],
) => ({
  file: `gfx942/topksoftmax/topksoftmax_${TOKENS_IN_GROUP}x${experts}x${chosen}.co`,
  shape: `${TOKENS} tokens, ${chosen} of ${experts}`,
  // Makes a logarithm of it.
  damage: { mnemonic: /^v_exp/, word: 0, bits: 1 << 9 },
  build: () => build(experts, chosen, renormalizes),
}));
