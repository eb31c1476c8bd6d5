/**
 * What is known on one path from a get-pc: which registers and VGPR lanes hold part of an address, or a
 * constant that may be added to one.
 *
 * @module
 */

import { NO_REGISTER, SCC } from "../../isa/registers.ts";
import { includes, upperHalf } from "../program/operands.ts";

/** Places below this are scalar registers. From here on, the lanes of each physical VGPR, with room for any wave size. */
export const FIRST_LANE = 128;
const LANE_BITS = 6;

export function lanePlace(vgpr: number, lane: number): number {
  return FIRST_LANE + (vgpr << LANE_BITS) + lane;
}

export function vgprOfPlace(place: number): number {
  return place - FIRST_LANE >> LANE_BITS;
}

/** A constant operand that went into an address. */
export interface Term {
  readonly at: number;
  /** Which source of the instruction. */
  readonly index: number;
  readonly part: "whole" | "low" | "high";
  readonly sign: number;
  readonly next: Term | undefined;
}

export interface Pointer {
  /** Unique within a trace. */
  readonly id: number;
  /** Its value in the old object. */
  readonly address: number;
  readonly terms: Term | undefined;
  /** Nothing has been added to the PC yet. */
  readonly isRaw: boolean;
  isUsed: boolean;
}

export type Value =
  /** `since` is the first instruction that went into it. */
  | { readonly kind: "constant"; readonly value: number; readonly since: number }
  /** `sum` is a low half whose carry is still to be added; `computed` comes from an address in some unknown way. */
  | { readonly kind: "low" | "high" | "sum" | "computed"; readonly pointer: Pointer }
  | { readonly kind: "carry" | "borrow"; readonly pointer: Pointer; readonly from: Pointer };

/** Instructions that run one after another, and the jump that led to them. */
export interface Stretch {
  readonly from: number;
  readonly to: number;
  readonly before: Stretch | undefined;
}

export class Path {
  hasStarted = false;
  /** How many places hold something other than a constant, and how many of those are lanes. */
  pointers = 0;
  lanes = 0;
  /** Bounds on the VGPRs whose lanes hold anything. */
  lowestVgpr = Infinity;
  highestVgpr = -1;
  /** Every address held has been put to use. A bare PC never counts as spent. */
  isSpent = false;
  stepsSinceUse = 0;
  readonly #values = new Map<number, Value>();
  readonly #held = new Int32Array(4);
  #signature: string | undefined;

  constructor(
    public at: number,
    private readonly from: number,
    public mode: number,
    private readonly before?: Stretch,
  ) {}

  /** The value of a scalar register. */
  get(register: number): Value | undefined {
    return register !== NO_REGISTER && register < FIRST_LANE && includes(this.#held, 0, register)
      ? this.#values.get(register)
      : undefined;
  }

  getLane(place: number): Value | undefined {
    return this.#values.get(place);
  }

  /** The address in the pair that starts at `register`. */
  pair(register: number): Pointer | undefined {
    const low = this.get(register);
    const high = this.get(upperHalf(register));
    return low?.kind === "low" && high?.kind === "high" && low.pointer === high.pointer ? low.pointer : undefined;
  }

  /** Always true, so that it can end a chain of conditions. */
  set(place: number, value: Value | undefined): true {
    const old = place < FIRST_LANE ? this.get(place) : this.#values.get(place);
    if (old === value) return true;
    if (value === undefined) this.#values.delete(place);
    else this.#values.set(place, value);
    const gained = value !== undefined && value.kind !== "constant" ? 1 : 0;
    const lost = old !== undefined && old.kind !== "constant" ? 1 : 0;
    this.pointers += gained - lost;
    if (place >= FIRST_LANE) {
      this.lanes += gained - lost;
      this.lowestVgpr = Math.min(this.lowestVgpr, vgprOfPlace(place));
      this.highestVgpr = Math.max(this.highestVgpr, vgprOfPlace(place));
    } else if (value === undefined) this.#held[place >> 5] &= ~(1 << place);
    else this.#held[place >> 5] |= 1 << place;
    if (gained || lost) {
      this.#signature = undefined;
      this.noteUse();
    }
    return true;
  }

  setPair(register: number, pointer: Pointer | undefined): void {
    if (register === NO_REGISTER || register + 1 >= SCC) return;
    this.set(register, pointer && { kind: "low", pointer });
    this.set(register + 1, pointer && { kind: "high", pointer });
  }

  /** The carry of `partial` has been added, which makes it the low half of `whole`. */
  completeSum(partial: Pointer, whole: Pointer): void {
    for (const [place, value] of this.#values) {
      if (value.kind === "sum" && value.pointer === partial) this.set(place, { kind: "low", pointer: whole });
    }
  }

  noteUse(): void {
    this.isSpent = true;
    for (const value of this.#values.values()) {
      if (value.kind !== "constant" && (value.pointer.isRaw || !value.pointer.isUsed)) this.isSpent = false;
    }
  }

  get holdsScalars(): boolean {
    return this.#values.size > this.lanes;
  }

  entries(): IterableIterator<[number, Value]> {
    return this.#values.entries();
  }

  /** Whether the register set at `effects[set]` has a member that holds anything. */
  meets(effects: Int32Array, set: number): boolean {
    const held = this.#held;
    return (effects[set] & held[0] | effects[set + 1] & held[1] | effects[set + 2] & held[2] |
      effects[set + 3] & held[3]) !== 0;
  }

  forgetConstants(): void {
    if (this.#values.size === this.pointers) return;
    for (const [place, value] of this.#values) if (value.kind === "constant") this.set(place, undefined);
  }

  /** Equal for two paths that hold the same things in the same places. */
  signature(): string {
    if (this.#signature !== undefined && this.#values.size === this.pointers) return this.#signature;
    const parts = Array.from(
      this.#values,
      ([place, value]) => `${place}${value.kind}${value.kind === "constant" ? value.value : value.pointer.id}`,
    );
    const signature = parts.sort().join();
    if (this.#values.size === this.pointers) this.#signature = signature;
    return signature;
  }

  route(): Stretch {
    return { from: this.from, to: this.at, before: this.before };
  }

  /** The same knowledge, after a jump from here to `to`. */
  fork(to: number): Path {
    const path = new Path(to, to, this.mode, this.route());
    for (const [place, value] of this.#values) path.set(place, value);
    path.hasStarted = true;
    path.stepsSinceUse = this.stepsSinceUse;
    path.#signature = this.#signature;
    return path;
  }
}
