/**
 * What each atomic does to a cell, in any memory.
 *
 * @module
 */

import { maxNumber, minNumber, sumToOdd } from "../arithmetic.ts";
import { BF16, F16, F32, type FloatFormat } from "../formats.ts";
import { type FloatType, flush, flushesInputs, flushesResults } from "../mode.ts";
import { firstNan, nanResult } from "../nans.ts";

/** From the unsigned bits of the cell and of the data, to the cell's new bits. `second` is a comparand or a mask. */
export type Update = (old: bigint, data: bigint, second: bigint, mode: number) => bigint;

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

const double = new Float64Array(1);
const doubleBits = new BigUint64Array(double.buffer);

/** A float type, as the bits in a cell. */
interface Codec {
  readonly smallestNormal: number;
  decode(bits: bigint): number;
  encode(value: number): bigint;
}

function narrowCodec(format: FloatFormat): Codec {
  return {
    smallestNormal: format.smallestNormal,
    decode: (bits) => format.decode(Number(bits)),
    encode: (value) => BigInt(format.encode(value)),
  };
}

export const CODECS: Readonly<Record<FloatType, Codec>> = {
  f16: narrowCodec(F16),
  bf16: narrowCodec(BF16),
  f32: narrowCodec(F32),
  f64: {
    smallestNormal: 2 ** -1022,
    decode(bits) {
      doubleBits[0] = bits;
      return double[0];
    },
    encode(value) {
      double[0] = value;
      return doubleBits[0];
    },
  },
};

/**
 * Float atomics round to nearest even, and pass on the first NaN. Only DS instructions flush denormals as MODE says,
 * and of those not the f64 sum.
 */
function floatUpdate(operation: string, type: FloatType, isDs: boolean): Update | undefined {
  const sum = type === "f64" ? (a: number, b: number) => a + b : sumToOdd;
  const combine = { add: sum, pk_add: sum, min_num: minNumber, max_num: maxNumber }[operation];
  if (!combine) return undefined;
  const { smallestNormal, decode, encode } = CODECS[type];
  const isSum = combine === sum, obeysMode = isDs && !(isSum && type === "f64");
  const modeType = type === "bf16" ? "f16" : type;
  const update: Update = (old, data, _, mode) => {
    const smallestInput = obeysMode && flushesInputs(mode, modeType) ? smallestNormal : 0;
    const smallestResult = obeysMode && isSum && flushesResults(mode, modeType) ? smallestNormal : 0;
    const [a, b] = [old, data].map((bits) => flush(decode(bits), smallestInput)), result = combine(a, b);
    return Number.isNaN(result) ? nanResult(firstNan, type, [old, data]) : encode(flush(result, smallestResult));
  };
  if (operation !== "pk_add") return update;
  return (old, data, _, mode) =>
    update(old & 0xffffn, data & 0xffffn, 0n, mode) | update(old >> 16n, data >> 16n, 0n, mode) << 16n;
}

/** `name` is the end of a mnemonic, such as `min_i32` or `pk_add_f16`. */
export function atomicNamed(name: string, isDs: boolean = false): Atomic | undefined {
  const [, operation, type] = /^(.*)_([a-z]+\d\d)$/.exec(name) ?? [];
  if (!operation) return undefined;
  const words = type.endsWith("64") ? 2 : 1;
  const update = type.includes("f") ? floatUpdate(operation, type as FloatType, isDs) : INTEGER_UPDATES[operation];
  if (!update || !type.startsWith("i")) return update && { words, update };
  const signed = (bits: bigint) => BigInt.asIntN(32 * words, bits);
  return { words, update: (old, data, second, mode) => update(signed(old), signed(data), second, mode) };
}
