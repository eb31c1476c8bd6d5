/**
 * What each atomic does to a cell, in any memory.
 *
 * @module
 */

import { f32FromBits, f32ToBits, maxNumber, minNumber, packHalves, sumToOdd } from "../arithmetic.ts";
import { BF16, F16 } from "../formats.ts";

/** From the unsigned bits of the cell and of the data, to the cell's new bits. `second` is a comparand or a mask. */
export type Update = (old: bigint, data: bigint, second: bigint) => bigint;

export interface Atomic {
  readonly words: 1 | 2;
  readonly update: Update;
}

/** The width of the pending count in an LDS barrier. */
const PENDING_BITS = 29n;

/** An arrival borrows from the phase when the pending count runs out, and the count is then reloaded. */
function arriveAtBarrier(cell: bigint, arrivals: bigint): bigint {
  const state = BigInt.asUintN(32, cell - arrivals), isComplete = (state >> PENDING_BITS - 1n & 1n) === 1n;
  return cell >> 32n << 32n | (isComplete ? state >> PENDING_BITS << PENDING_BITS | cell >> 32n & 0xffffn : state);
}

export const ARRIVE_ONCE: Atomic = { words: 2, update: (cell) => arriveAtBarrier(cell, 1n) };

const exchange: Update = (_, data) => data;
const exchangeIfEqual: Update = (old, data, expected) => old === expected ? data : old;

const INTEGER_UPDATES: Readonly<Record<string, Update>> = {
  swap: exchange,
  storexchg: exchange,
  cmpswap: exchangeIfEqual,
  cmpstore: exchangeIfEqual,
  add: (old, data) => old + data,
  sub: (old, data) => old - data,
  rsub: (old, data) => data - old,
  sub_clamp: (old, data) => old < data ? 0n : old - data,
  cond_sub: (old, data) => old < data ? old : old - data,
  inc: (old, limit) => old >= limit ? 0n : old + 1n,
  dec: (old, limit) => old === 0n || old > limit ? limit : old - 1n,
  min: (old, data) => data < old ? data : old,
  max: (old, data) => data > old ? data : old,
  and: (old, data) => old & data,
  or: (old, data) => old | data,
  xor: (old, data) => old ^ data,
  mskor: (old, mask, data) => old & ~mask | data,
  barrier_arrive: arriveAtBarrier,
  condxchg32: (old, data) =>
    [0n, 32n].reduce(
      (cell, shift) => data >> shift + 31n & 1n ? cell & ~(0xffffffffn << shift) | data & 0x7fffffffn << shift : cell,
      old,
    ),
};

const doubles = new Float64Array(2);
const doubleBits = new BigUint64Array(doubles.buffer);

/** Float atomics round to nearest even and keep denormals, whatever MODE says. */
function floatUpdate(operation: string, type: string): Update | undefined {
  const sum = type === "f64" ? (a: number, b: number) => a + b : sumToOdd;
  const combine = { add: sum, pk_add: sum, min_num: minNumber, max_num: maxNumber }[operation];
  if (!combine) return undefined;
  if (type === "f32") {
    return (old, data) => BigInt(f32ToBits(combine(f32FromBits(Number(old)), f32FromBits(Number(data)))));
  }
  if (type === "f64") {
    return (old, data) => {
      doubleBits.set([old, data]);
      doubles[0] = combine(doubles[0], doubles[1]);
      return Number.isNaN(doubles[0]) ? 0x7ff8n << 48n : doubleBits[0];
    };
  }
  const format = type === "f16" ? F16 : BF16;
  const half = (old: bigint, data: bigint) =>
    format.encode(combine(format.decode(Number(old)), format.decode(Number(data))));
  return (old, data) => BigInt(packHalves(half(old, data), half(old >> 16n, data >> 16n)));
}

/** `name` is the end of a mnemonic, such as `min_i32` or `pk_add_f16`. */
export function atomicNamed(name: string): Atomic | undefined {
  const [, operation, type] = /^(.*)_([a-z]+\d\d)$/.exec(name) ?? [];
  if (!operation) return undefined;
  const words = type.endsWith("64") ? 2 : 1;
  const update = type.includes("f") ? floatUpdate(operation, type) : INTEGER_UPDATES[operation];
  if (!update || !type.startsWith("i")) return update && { words, update };
  return { words, update: (old, data) => update(BigInt.asIntN(32 * words, old), BigInt.asIntN(32 * words, data), 0n) };
}
