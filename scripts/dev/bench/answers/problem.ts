/**
 * A launch of a production kernel together with its right answers. It names no code, so it can judge any object that
 * should compute the same.
 *
 * @module
 */

import type { Argument } from "../../../../lib/emulate/arguments.ts";

export interface Output {
  /** The buffer among the launch's arguments. Its elements are bf16 or f32. */
  readonly buffer: Uint16Array | Float32Array;
  readonly expected: Float64Array;
  /** How far each element may be from its expected value. Without it, they must be equal. */
  readonly tolerance?: Float64Array;
}

export interface Problem {
  readonly launch: {
    readonly groups: readonly number[];
    readonly groupSize: number;
    readonly clusterSize?: readonly number[];
    readonly args: readonly Argument[];
  };
  readonly outputs: readonly Output[];
}

/** A mistake that a pass could make: `bits` flipped in one word of an instruction that it added or changed. */
export interface Damage {
  readonly mnemonic: RegExp;
  readonly word: number;
  readonly bits: number;
}

export interface ProductionKernel {
  /** The name of its object in AITER's `hsa/gfx1250`. */
  readonly file: string;
  readonly shape: string;
  readonly damage: Damage;
  build(): Problem;
}

/** Four waves, in every one of these kernels. */
export const GROUP_SIZE = 128;

export function u32s(...values: number[]): Argument[] {
  return values.map((value) => ({ type: "u32", value }));
}
