/**
 * A launch of a production kernel together with its right answers. It names no code, so it can judge any object that
 * should compute the same.
 *
 * @module
 */

import type { Argument } from "../../../../lib/emulate/arguments.ts";

export interface Output {
  /** The buffer among the launch's arguments. Its elements are bf16, f32 or integers. */
  readonly buffer: Uint16Array | Float32Array | Int32Array;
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
    readonly argumentSpacing?: number;
  };
  readonly outputs: readonly Output[];
}

/** A mistake that a pass could make: `bits` flipped in one word of an instruction. */
export interface Damage {
  readonly mnemonic: RegExp;
  readonly word: number;
  readonly bits: number;
}

export interface ProductionKernel {
  /** The end of its object's path in AITER's `hsa`. */
  readonly file: string;
  readonly shape: string;
  readonly damage: Damage;
  build(): Problem;
}

/** The host of a CDNA kernel pads every argument to 16 bytes. */
export function paddedLaunch(
  groups: readonly number[],
  groupSize: number,
  args: readonly Argument[],
): Problem["launch"] {
  return { groups, groupSize, args, argumentSpacing: 16 };
}

/** Makes an MFMA take B from the first 32 lanes alone. */
export const WRONG_B_LANES: Damage = { mnemonic: /^v_mfma/, word: 1, bits: 1 << 29 };

export const NULL_POINTER: Argument = { type: "u64", value: 0 };

export function f32s(...values: number[]): Argument[] {
  return values.map((value) => ({ type: "f32", value }));
}

/** Four waves, in every kernel for gfx1250. */
export const GROUP_SIZE = 128;

export function u32s(...values: number[]): Argument[] {
  return values.map((value) => ({ type: "u32", value }));
}
