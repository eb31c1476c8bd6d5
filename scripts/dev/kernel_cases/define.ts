/**
 * How a case of the kernel catalogue is written, and the seeded inputs that it draws.
 *
 * @module
 */

import type { ScalarArgument } from "../../../lib/emulate/arguments.ts";
import { Random } from "../../../lib/support/random.ts";
import { KERNEL_FOLDER, objectName, SOURCES } from "../build_fixtures.ts";

/**
 * - `gfx1250-only`: its source does not build, or means something else, on gfx1201.
 * - `ocp-fp8`: it converts the fp8 formats that gfx90a and gfx942 lack.
 * - `approximate`: compared within a tolerance.
 * - `dynamic-stack`: recursion or `alloca`. `call`: direct calls at every optimisation level.
 */
export type Tag =
  | "matrix"
  | "tensor"
  | "cluster"
  | "call"
  | "indirect-call"
  | "dynamic-stack"
  | "atomic"
  | "lanes"
  | "data"
  | "approximate"
  | "large"
  | "ocp-fp8"
  | "gfx1250-only";

export type Elements =
  | Int8Array
  | Uint8Array
  | Int16Array
  | Uint16Array
  | Int32Array
  | Uint32Array
  | BigInt64Array
  | BigUint64Array
  | Float16Array
  | Float32Array
  | Float64Array;

export interface KernelCase {
  /** The kernel's name, which is unique in the catalogue. */
  readonly kernel: string;
  /** The file in `fixtures/kernels/` that defines it. */
  readonly source: string;
  /** Paths of every checked-in object that has it, the one built with `-O2` first. */
  readonly objects: readonly string[];
  readonly groups: readonly number[];
  readonly groupSize: readonly number[];
  readonly dynamicLds?: number;
  readonly tags: readonly Tag[];
  /** The error allowed in a float result, as a fraction of `max(1, |expected|)`. Without it, every bit must match. */
  readonly tolerance?: number;
  /** Fresh arguments, the same for the same seed. */
  args(seed?: number): (Elements | ScalarArgument)[];
  /** What `args(seed)` must hold after the launch, by plain arithmetic. */
  expected(seed?: number): (Elements | ScalarArgument)[];
}

interface Launch {
  readonly groups?: readonly number[];
  readonly groupSize?: readonly number[];
  readonly dynamicLds?: number;
  readonly tags?: readonly Tag[];
  readonly tolerance?: number;
}

type Plain<T> = { [K in keyof T]: T[K] extends { readonly value: infer V } ? V : T[K] };

/** Work-items in the default launch: two workgroups of 64. */
export const ITEMS = 128;

/** Gives the function that defines the cases of one source. `reference` does to the arguments what the kernel must. */
export function casesOf(source: string, ...sourceTags: Tag[]) {
  const objects = SOURCES[source].variants.map((variant) => KERNEL_FOLDER + objectName(source, variant));
  return <const Args extends readonly (Elements | ScalarArgument)[]>(
    kernel: string,
    launch: Launch,
    draw: (random: Random) => Args,
    reference: (...args: Plain<Args>) => void,
  ): KernelCase => {
    const args = (seed = 1) => [...draw(new Random(seed))];
    const expected = (seed = 1) => {
      const results = args(seed);
      reference(...results.map((arg) => ArrayBuffer.isView(arg) ? arg : arg.value) as unknown as Plain<Args>);
      return results;
    };
    const tags: Tag[] = [...sourceTags, ...launch.tags ?? [], ...launch.tolerance ? ["approximate" as const] : []];
    return { kernel, source, objects, groups: [2], groupSize: [64], ...launch, tags, args, expected };
  };
}

export const u32 = (value: number) => ({ type: "u32", value } as const);
export const f32 = (value: number) => ({ type: "f32", value: Math.fround(value) } as const);

export function times(count: number, body: (index: number) => void): void {
  for (let index = 0; index < count; index++) body(index);
}
