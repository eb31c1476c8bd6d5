/**
 * The production kernels whose answers are known.
 *
 * @module
 */

import { CDNA_ATTENTION } from "./cdna_attention.ts";
import { CDNA_GEMM } from "./cdna_gemm.ts";
import { F4GEMM } from "./f4gemm.ts";
import { FMHA_FWD } from "./fmha_fwd.ts";
import { MXFP8FP4GEMM } from "./mxfp8fp4gemm.ts";
import { PA_DECODE } from "./pa_decode.ts";
import type { ProductionKernel } from "./problem.ts";
import { TOPK_SOFTMAX } from "./topk_softmax.ts";

export const PRODUCTION_KERNELS: readonly ProductionKernel[] = [...F4GEMM, ...MXFP8FP4GEMM, ...FMHA_FWD, ...PA_DECODE];

export const CDNA_KERNELS: readonly ProductionKernel[] = [...CDNA_GEMM, ...CDNA_ATTENTION, ...TOPK_SOFTMAX];
