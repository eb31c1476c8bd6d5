/**
 * Wraps a few instructions as a code object with one kernel, so that a recipe's tests go through the real rewrite.
 *
 * @module
 */

import { BankSlot } from "../isa/registers.ts";
import {
  decodedId,
  decodedWords,
  effectCount,
  effectFirst,
  effectSlot,
  MAX_VECTOR_EFFECTS,
  UNDECODABLE,
} from "../isa/types.ts";
import { buildObject } from "../object/build.ts";
import { alignUp } from "../object/elf.ts";
import { ACCUM_GRANULE } from "../object/processor.ts";
import type { Target } from "../target/target.ts";

export interface SampleKernel {
  readonly name: string;
  readonly sgprCount: number;
  readonly vgprCount: number;
  readonly code: Uint32Array;
}

/** One more than the highest that the code names. */
function agprsIn({ isa }: Target, code: Uint32Array): number {
  const effects = new Int32Array(MAX_VECTOR_EFFECTS);
  let end = 0;
  for (
    let at = 0, decoded;
    (decoded = isa.decode(code, at, code.length)) !== UNDECODABLE;
    at += decodedWords(decoded)
  ) {
    for (const effect of effects.subarray(0, isa.vectorEffects(decodedId(decoded), code, at, effects))) {
      if (effectSlot(effect) === BankSlot.Accumulator) end = Math.max(end, effectFirst(effect) + effectCount(effect));
    }
  }
  return end;
}

/** The kernel gets the AGPRs that its code names, besides its VGPRs. */
export function sampleObject(kernel: SampleKernel, target: Target): Uint8Array {
  const { name, sgprCount, vgprCount, code } = kernel;
  const { processor, isa: { waveSize }, emit: { end, fill } } = target;
  const text = new Uint32Array((alignUp(code.byteLength, end.alignment) + end.bytes) / 4).fill(fill);
  text.set(code);
  const agprs = agprsIn(target, code);
  const accumOffset = agprs === 0 ? undefined : alignUp(vgprCount, ACCUM_GRANULE);
  const counts = { sgprCount, vgprCount: (accumOffset ?? vgprCount) + agprs, accumOffset };
  const kernels = [{ name, size: code.byteLength, ...counts, maxWorkgroupSize: waveSize }];
  return buildObject({ processor, waveSize, code: text, kernels });
}
