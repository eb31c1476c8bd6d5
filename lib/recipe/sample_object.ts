/**
 * Wraps a few instructions as a code object with one kernel, so that a recipe's tests go through the real rewrite.
 *
 * @module
 */

import { buildObject } from "../object/build.ts";
import { alignUp } from "../object/elf.ts";
import type { Target } from "../target/target.ts";

export interface SampleKernel {
  readonly name: string;
  readonly sgprCount: number;
  readonly vgprCount: number;
  readonly code: Uint32Array;
}

export function sampleObject(kernel: SampleKernel, target: Target): Uint8Array {
  const { name, sgprCount, vgprCount, code } = kernel;
  const { processor, isa: { waveSize }, emit: { end, fill } } = target;
  const text = new Uint32Array((alignUp(code.byteLength, end.alignment) + end.bytes) / 4).fill(fill);
  text.set(code);
  const kernels = [{ name, size: code.byteLength, sgprCount, vgprCount, maxWorkgroupSize: waveSize }];
  return buildObject({ processor, waveSize, code: text, kernels });
}
