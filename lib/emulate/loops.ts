/**
 * The loops over lanes. One that all operations shared would call each through a pointer, and box every number, so
 * each operation gets a copy that the engine can inline it into. Their text comes from this file alone.
 *
 * @module
 */

import { f32FromBits, f32ToBits } from "./arithmetic.ts";
import type { Compute, Operation } from "./operation.ts";

type Values = Float64Array | BigInt64Array | BigUint64Array | Int32Array;

export type Loop = (lanes: readonly number[], out: Values, a: Values, b?: Values, c?: Values, d?: Values) => void;

export interface Loops {
  /** From staged values to a staged result. */
  readonly staged: Loop;
  readonly carry: Loop | undefined;
  /** From registers' bits to a register's bits, with no modifiers. Only if every value is one word. */
  readonly direct: Loop | undefined;
}

/** How a loop gets a value of each one-word type from its bits. */
const FROM_BITS: Readonly<Record<string, (bits: string) => string>> = {
  b32: (bits) => bits,
  i32: (bits) => bits,
  u32: (bits) => `${bits} >>> 0`,
  f32: (bits) => `f32FromBits(${bits})`,
};

let serial = 0;

function compileLoop(compute: Compute, expression: string): Loop {
  const body = `for (let i = 0; i < lanes.length; i++) { const lane = lanes[i]; out[lane] = ${expression}; }`;
  // The serial number keeps the engine from giving equal texts one compiled copy.
  const text = `return function loop${serial++}(lanes, out, a, b, c, d) { ${body} }`;
  return new Function("compute", "f32FromBits", "f32ToBits", text)(compute, f32FromBits, f32ToBits);
}

function compileLoops({ compute, carry, nan, sources, result }: Operation): Loops {
  const values = sources.map((_, index) => `${"abcd"[index]}[lane]`);
  const call = `compute(${values.join()})`, test = `${call} ? 1 : 0`;
  const isDirect = !carry && !nan && [result, ...sources].every((type) => type in FROM_BITS);
  const onBits = isDirect && `compute(${values.map((bits, index) => FROM_BITS[sources[index]](bits)).join()})`;
  return {
    staged: compileLoop(compute, result === "mask" ? test : call),
    carry: carry && compileLoop(carry, test),
    direct: onBits ? compileLoop(compute, result === "f32" ? `f32ToBits(${onBits})` : onBits) : undefined,
  };
}

const compiled = new WeakMap<Operation, Loops>();

export function loopsOf(operation: Operation): Loops {
  if (!compiled.has(operation)) compiled.set(operation, compileLoops(operation));
  return compiled.get(operation)!;
}
