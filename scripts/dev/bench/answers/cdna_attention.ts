/**
 * AITER's `fmha_v3_fwd`: forward attention in bf16 on gfx942 and gfx950, with heads of 128.
 *
 * @module
 */

import { ATTENTION_SHAPE, forwardAttention, HEADS, KEYS, QUERIES } from "./forward_attention.ts";
import {
  f32s,
  NULL_POINTER,
  paddedLaunch,
  type Problem,
  type ProductionKernel,
  u32s,
  WRONG_B_LANES,
} from "./problem.ts";

const HEAD_SIZE = 128;
const QUERY_TILE = 256;
const WANTS_LOG_SUM = 1;

function build(isCausal: boolean): Problem {
  const { buffers, scale, outputs } = forwardAttention(HEAD_SIZE, isCausal);
  // In bytes: from one token to the next, one head to the next, and one batch to the next.
  const headBytes = 2 * HEAD_SIZE, tokenBytes = HEADS * headBytes, batchBytes = QUERIES * tokenBytes;
  const keyStrides = [headBytes, headBytes, KEYS * headBytes];
  // The host's choice of switches, for a number of heads that is no multiple of 8.
  const switches = isCausal ? 3 : 5;
  const args = [
    ...buffers,
    ...f32s(scale),
    ...u32s(QUERIES, tokenBytes, QUERY_TILE * tokenBytes, headBytes, batchBytes, HEADS, ...keyStrides),
    ...u32s(switches, WANTS_LOG_SUM, KEYS, HEAD_SIZE, HEAD_SIZE, HEADS),
    ...u32s(...keyStrides, tokenBytes, headBytes, batchBytes),
    // The pointers and strides that stay 0 are for sequences of several lengths, and for fp8.
    ...Array(2).fill(NULL_POINTER),
    ...u32s(4 * QUERIES),
    ...Array(5).fill(NULL_POINTER),
    ...u32s(0, 0, 0, 0, 0, 0),
  ];
  // With a mask, a workgroup takes a tile from each end.
  const tiles = Math.ceil(QUERIES / QUERY_TILE / (isCausal ? 2 : 1));
  return { launch: paddedLaunch([tiles, HEADS, 1], 512, args), outputs };
}

export const CDNA_ATTENTION: readonly ProductionKernel[] = [
  "gfx942/fmha_v3_fwd/MI300/fwd_hd128_bf16_rtne.co",
  "gfx942/fmha_v3_fwd/MI300/fwd_hd128_bf16_causal_rtne.co",
  "gfx950/fmha_v3_fwd/fwd_hd128_bf16.co",
].map((file) => ({ file, shape: ATTENTION_SHAPE, damage: WRONG_B_LANES, build: () => build(file.includes("causal")) }));
