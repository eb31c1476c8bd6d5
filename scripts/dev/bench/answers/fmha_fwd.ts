/**
 * AITER's `fmha_fwd_bf16`: forward attention in bf16 on gfx1250.
 *
 * @module
 */

import type { Argument } from "../../../../lib/emulate/arguments.ts";
import { ATTENTION_SHAPE, forwardAttention, HEADS, KEYS, QUERIES } from "./forward_attention.ts";
import { GROUP_SIZE, type Problem, type ProductionKernel, u32s } from "./problem.ts";

const QUERY_TILE = 128;

/** The host always sets three switches. One gives a workgroup two tiles of queries, and one puts heads along X. */
const SWITCHES = 7;
const WANTS_LOG_SUM = 1;

function build(headSize: number, isCausal: boolean): Problem {
  // Only the kernels for heads of 64 read the sinks.
  const sinks = Float32Array.of(6.25, 7.5);
  const { buffers, scale, outputs } = forwardAttention(headSize, isCausal, headSize === 64 ? sinks : undefined);
  // In bytes: from one token to the next, one head to the next, and one batch to the next.
  const headBytes = 2 * headSize, tokenBytes = HEADS * headBytes, batchBytes = QUERIES * tokenBytes;
  const keyStrides = [headBytes, headBytes, KEYS * headBytes];
  const args: Argument[] = [
    ...buffers,
    { type: "f32", value: scale },
    ...u32s(QUERIES, tokenBytes, QUERY_TILE * tokenBytes, headBytes, batchBytes),
    ...u32s(HEADS, ...keyStrides),
    ...u32s(SWITCHES, WANTS_LOG_SUM, KEYS, HEADS),
    ...u32s(...keyStrides),
    ...u32s(tokenBytes, headBytes, batchBytes, 4 * QUERIES),
    sinks,
  ];
  return {
    launch: { groups: [HEADS, Math.ceil(QUERIES / (2 * QUERY_TILE)), 1], groupSize: GROUP_SIZE, args },
    outputs,
  };
}

export const FMHA_FWD: readonly ProductionKernel[] = [64, 128].flatMap((headSize) =>
  [false, true].map((isCausal) => ({
    file: `fmha_bf16_pertokenBf16_hd${headSize}_128x256${isCausal ? "_mask" : ""}.co`,
    shape: ATTENTION_SHAPE,
    // Clears the upper half of a descriptor's word, along with the multicast mask in its lower half.
    damage: { mnemonic: /^s_pack_hh/, word: 0, bits: 1 << 23 },
    build: () => build(headSize, isCausal),
  }))
);
