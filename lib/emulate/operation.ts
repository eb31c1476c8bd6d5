/**
 * A vector operation as a function of one lane's values. The encoding, the modifiers and the rounding are applied
 * around it, so one definition serves the plain, packed, dual-issue and DPP forms.
 *
 * @module
 */

import { Rounding } from "./arithmetic.ts";
import type { FloatType } from "./mode.ts";
import type { NanRule } from "./nans.ts";

/**
 * `b` types are raw bits, whose top bit `neg` and `abs` act on. An `i` or `u` result is exact, so that `clamp` can
 * saturate it. A `mask` has one bit for each lane.
 */
export type ValueType = FloatType | `${"b" | "i" | "u"}${16 | 32 | 64}` | "mask";

/**
 * Sources that are no operand: the lane's number, its bit of VCC, the old result, the `Control` bits, and a bit for each
 * earlier source that is a signalling NaN, if MODE heeds those.
 */
export type ImplicitType = "lane" | "vcc" | "old" | "control" | "signalling";

export const Control = {
  /** The truth table, the byte selector or the `neg_lo` bits, whichever the instruction has. */
  Selector: 0xff,
  Clamp: 1 << 8,
  Fp16Overflow: 1 << 9,
  FlushesF16Results: 1 << 10,
  ClampsNan: 1 << 11,
} as const;

type SourceType = ValueType | ImplicitType;
type Value<T> = T extends "b64" | "i64" | "u64" ? bigint : number;
type Values<Types extends readonly SourceType[]> = { [K in keyof Types]: Value<Types[K]> };

export type Compute = (...values: (number | bigint)[]) => number | bigint | boolean;

export interface Operation {
  readonly result: ValueType;
  /** At most four, in the order of the operands. One more than the operands is the accumulator. */
  readonly sources: readonly SourceType[];
  readonly compute: Compute;
  /** The lane's bit of a second, scalar result. */
  readonly carry?: Compute;
  /** By `Rounding`: what takes its place where MODE rounds its result in a direction. */
  readonly directed?: Readonly<Record<number, Operation>>;
  /** Without it, every NaN result has the same bits. The sources must have the result's type. */
  readonly nan?: NanRule;
}

export class Operations {
  readonly byName: Map<string, Operation> = new Map();

  /** `names` are separated by spaces, and leave out the prefix that all vector mnemonics have. */
  define<Result extends ValueType, const Sources extends readonly SourceType[]>(
    names: string,
    result: Result,
    sources: Sources,
    compute: (...values: Values<Sources>) => Result extends "mask" ? boolean : Value<Result>,
    carry?: (...values: Values<Sources>) => boolean,
  ): void {
    const operation = { result, sources, compute, carry } as unknown as Operation;
    for (const name of names.split(" ")) this.byName.set(name, operation);
  }

  defineNan(names: string, nan: NanRule): void {
    for (const name of names.split(" ")) this.byName.set(name, { ...this.byName.get(name)!, nan });
  }

  /** For operations, already defined, where rounding `compute`'s result in a direction would not be right. */
  defineDirected(names: string, computeFor: (rounding: number) => (...values: number[]) => number): void {
    const first = this.byName.get(names.split(" ")[0])!;
    const directed = Object.fromEntries(
      [Rounding.Up, Rounding.Down, Rounding.TowardZero].map((rounding) => [
        rounding,
        { ...first, compute: computeFor(rounding) as Compute },
      ]),
    );
    const operation = { ...first, directed };
    for (const name of names.split(" ")) this.byName.set(name, operation);
  }
}
