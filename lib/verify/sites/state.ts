/**
 * Symbolic values for the registers of one site, enough to recognise a save and its restore.
 *
 * A value is a register's number (what that register held on entry), a fresh number (something computed), or
 * `ALL_ONES`. It may be wrapped once, in one of `WRAPPERS`.
 *
 * @module
 */

import { EXEC_HI, EXEC_LO } from "../../isa/registers.ts";
import { entryOf } from "../../support/cached.ts";
import { FIRST_VGPR } from "../passes.ts";
import { VGPR_SPACE } from "../program/banks.ts";

export const REGISTERS = FIRST_VGPR + VGPR_SPACE;
export const ALL_ONES = REGISTERS;
/** Non-zero exactly if the wrapped value of SCC is set. */
export const TRUTH_OF = 1 << 29;
/** The wrapped value, with its low half perhaps cleared. */
export const MASKED = 1 << 30;
/** The wrapped value with every bit flipped. */
export const INVERTED = 1 << 28;
/** The wrapped value in the lanes that one reload has reached, and something else in the others. */
export const HALF_RELOADED = 1 << 27;
export const WRAPPERS = TRUTH_OF | MASKED | INVERTED | HALF_RELOADED;

/** What a site does with a register, as bits. */
export const Usage = {
  Listed: 1,
  SourceReads: 2,
  SourceWrites: 4,
  /** Its value on entry is used, not just saved. */
  Used: 8,
  /** The same, by the built-in pass that replaces the instruction. */
  UsedByReplacement: 16,
  WrittenByReplacement: 32,
  /** Added code wrote it for its own purposes. */
  Scratch: 64,
  /** The descriptor word or M0 that a multicast fix masks. */
  Guard: 128,
  /** It holds the result of a load or a WMMA of this site. */
  Result: 256,
  /** A load into it is outstanding, under this counter. */
  AwaitsKm: 512,
  AwaitsLoad: 1024,
  AwaitsDs: 2048,
  /** An added write to it may leave some of its old value: it is partial, or may be skipped. */
  WeaklyWritten: 4096,
} as const;
export const AWAITS = Usage.AwaitsKm | Usage.AwaitsLoad | Usage.AwaitsDs;

const ENTRY_VALUES = new Int32Array(REGISTERS).map((_, register) => register);

export class SiteState {
  readonly values: Int32Array = ENTRY_VALUES.slice();
  /** What the code after the site is entitled to find. */
  readonly expected: Int32Array = ENTRY_VALUES.slice();
  readonly usage: Uint16Array = new Uint16Array(REGISTERS);
  /** The first added instruction that names the register, and the first that writes it as scratch. */
  readonly firstUse: Uint32Array = new Uint32Array(REGISTERS);
  readonly firstWrite: Uint32Array = new Uint32Array(REGISTERS);
  /** For a VGPR, the value of EXEC under which it was written: `ALL_ONES` for any lane, 0 for none. */
  readonly dirtyLanes: Int32Array = new Int32Array(REGISTERS);
  /** The registers whose usage is not 0. */
  readonly listed: Uint16Array = new Uint16Array(REGISTERS);
  listedCount = 0;
  /** Scalars parked in lanes, by the wave size times the register plus the lane. */
  readonly lanes: Map<number, number> = new Map();
  /** The values that a pass meant to put in a register, which then stand for that register. */
  readonly #redefined = new Map<number, number>();
  /** By the values of its two halves, the one value that stands for a mask of 64 lanes. */
  readonly #masks = new Map<string, number>();
  #fresh = 0;

  constructor(readonly execHalves: number) {}

  reset(): void {
    for (let index = 0; index < this.listedCount; index++) {
      const register = this.listed[index];
      this.values[register] = this.expected[register] = register;
      this.usage[register] =
        this.firstUse[register] =
        this.firstWrite[register] =
        this.dirtyLanes[register] =
          0;
    }
    this.listedCount = 0;
    this.#fresh = ALL_ONES;
    if (this.lanes.size > 0) this.lanes.clear();
    if (this.#masks.size > 0) this.#masks.clear();
    if (this.#redefined.size > 0) this.#redefined.clear();
  }

  mark(register: number, usage: number): void {
    if (this.usage[register] === 0) this.listed[this.listedCount++] = register;
    this.usage[register] |= usage | Usage.Listed;
  }

  /** Notes that `value` is used, if it is what some register held on entry. */
  use(value: number, usage: number): void {
    const plain = value & ~WRAPPERS;
    const register = plain < REGISTERS ? plain : this.#redefined.get(plain);
    if (register !== undefined) this.mark(register, usage);
  }

  /** Gives `register` a new value, which counts as its value on entry does. */
  redefine(register: number): number {
    this.#redefined.set(this.values[register] = this.fresh(), register);
    return this.values[register];
  }

  /** A new value, a use of which is a use of `value`. */
  copyOf(value: number): number {
    const plain = value & ~WRAPPERS;
    const [copy, register] = [this.fresh(), plain < REGISTERS ? plain : this.#redefined.get(plain)];
    if (register !== undefined) this.#redefined.set(copy, register);
    return copy;
  }

  fresh(): number {
    return ++this.#fresh;
  }

  /** One value for the active lanes. */
  get exec(): number {
    const low = this.values[EXEC_LO];
    if (this.execHalves === 1) return low;
    const high = this.values[EXEC_HI];
    if (low === ALL_ONES && high === ALL_ONES) return ALL_ONES;
    // Masks that are each other's inverse get values that are.
    const inverted = low & INVERTED;
    return entryOf(this.#masks, `${low ^ inverted} ${high ^ inverted}`, () => this.fresh()) | inverted;
  }

  /**
   * The state with its fresh values numbered in the order in which they occur, so that it does not depend on how many
   * were made. The two functions name further values, and say whether one has occurred.
   */
  describe(): [state: unknown[], nameOf: (value: number) => string, isNamed: (value: number) => boolean] {
    const names = new Map<number, string>();
    const halves = new Map(Array.from(this.#masks, ([key, mask]) => [mask, key.split(" ").map(Number)]));
    const nameOf = (value: number): string => {
      const plain = value & ~WRAPPERS;
      if (plain <= ALL_ONES) return `${value}`;
      const name = halves.get(plain)?.map(nameOf).join(":") ??
        entryOf(names, plain, () => `#${names.size}=${this.#redefined.get(plain)}`);
      return `(${name})${value & WRAPPERS}`;
    };
    const registers = Array.from(this.listed.slice(0, this.listedCount).sort(), (register) => [
      [register, this.usage[register], this.firstUse[register], this.firstWrite[register]],
      [this.values[register], this.expected[register], this.dirtyLanes[register]].map(nameOf),
    ]);
    const lanes = [...this.lanes].sort(([a], [b]) => a - b).map(([place, value]) => [place, nameOf(value)]);
    return [[registers, lanes], nameOf, (value) => names.has(value & ~WRAPPERS)];
  }

  /** Whether a register says which lanes are active. */
  isExec(register: number): boolean {
    return register >= EXEC_LO && register < EXEC_LO + this.execHalves;
  }

  /** Takes some `Usage` from every register, such as the outstanding loads under one counter. */
  settle(awaits: number): void {
    for (let index = 0; index < this.listedCount; index++) this.usage[this.listed[index]] &= ~awaits;
  }
}
