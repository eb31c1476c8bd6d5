/**
 * What is known of values made from a get-pc, and where they are held.
 *
 * @module
 */

import { entryOf } from "../support/cached.ts";

/** One half of `pc + delta`, where `pc` is the result of the get-pc at word `source`. */
export interface Half {
  readonly kind: "low" | "high";
  readonly source: number;
  readonly delta: number;
}

/** An integer built near a get-pc, which may become its delta. */
export interface Constant {
  readonly kind: "constant";
  readonly value: number;
}

/** SCC after the first add of a carry chain. */
export interface Carry {
  readonly kind: "carry";
  readonly from: Half;
  /** Negative for a subtraction. */
  readonly addend: number;
  readonly subtracts: boolean;
}

/** Any of `inputs`, or something unrelated. If `isComputed`, the result of arithmetic on them that we cannot follow. */
export interface Mixed {
  readonly kind: "mixed";
  readonly isComputed: boolean;
  readonly inputs: Traced[];
}

export type Traced = Half | Mixed;
export type Value = Traced | Constant | Carry;

export function isTraced(value: Value | undefined): value is Traced {
  return value !== undefined && value.kind !== "constant" && value.kind !== "carry";
}

function isSame(a: Value | undefined, b: Value | undefined): boolean {
  if (a === b) return true;
  if (a === undefined || b === undefined || a.kind !== b.kind) return false;
  if (a.kind === "low" || a.kind === "high") return a.source === (b as Half).source && a.delta === (b as Half).delta;
  if (a.kind === "constant") return a.value === (b as Constant).value;
  return a.kind === "carry" && isSame(a.from, (b as Carry).from) && a.addend === (b as Carry).addend;
}

/** Adds an input, and says whether it was new. */
export function addInput(mixed: Mixed, value: Value | undefined): boolean {
  if (!isTraced(value) || value === mixed || mixed.inputs.some((input) => isSame(input, value))) return false;
  mixed.inputs.push(value);
  return true;
}

const FIRST_LANE = 128;
const LANE_BITS = 6;

/** The place of one lane of a VGPR. Scalar registers are the places below 128. */
export function lanePlace(vgpr: number, lane: number): number {
  return FIRST_LANE + (vgpr << LANE_BITS) + lane;
}

function vgprOfPlace(place: number): number {
  return place - FIRST_LANE >> LANE_BITS;
}

/** What is parked in one VGPR. It never changes, so the many points that have the same share it. */
export interface Parked {
  /** By place. */
  readonly values: ReadonlyMap<number, Traced>;
  /** The places that were filled after the VGPR was last written: a read of the whole VGPR takes their values along. */
  readonly exposed: readonly number[];
}

const NOTHING_PARKED: Parked = { values: new Map(), exposed: [] };

const NO_VGPRS: ReadonlyMap<number, Parked> = new Map();
const NO_KEYS: readonly number[] = [];

/** The values held at one point of the program. */
export class Holdings {
  /** By scalar register. */
  readonly values = new Map<number, Value>();
  /** The scalar registers that hold one, so that most instructions are dismissed by a mask. */
  readonly #scalars = [0, 0, 0, 0];
  /** By VGPR. Copies share it, so a change replaces it. */
  parked: ReadonlyMap<number, Parked> = NO_VGPRS;
  /** Its keys. */
  parkedVgprs: readonly number[] = NO_KEYS;
  /** The join of each place at this point, made once so that loops settle. */
  #joins: Map<number, Mixed> | undefined;

  get isEmpty(): boolean {
    return this.values.size === 0 && this.parked.size === 0;
  }

  set(register: number, value: Value | undefined): void {
    if (value === undefined) {
      this.values.delete(register);
      this.#scalars[register >> 5] &= ~(1 << (register & 31));
    } else {
      this.values.set(register, value);
      this.#scalars[register >> 5] |= 1 << (register & 31);
    }
  }

  inLane(place: number): Traced | undefined {
    return this.#parkedIn(vgprOfPlace(place)).values.get(place);
  }

  isExposed(place: number): boolean {
    return this.#parkedIn(vgprOfPlace(place)).exposed.includes(place);
  }

  setLane(place: number, value: Traced | undefined, isExposed: boolean = value !== undefined): void {
    if (value === undefined && this.inLane(place) === undefined) return;
    const old = this.#parkedIn(vgprOfPlace(place));
    const values = new Map(old.values);
    if (value === undefined) values.delete(place);
    else values.set(place, value);
    const others = old.exposed.filter((other) => other !== place);
    this.#park(vgprOfPlace(place), { values, exposed: isExposed ? [...others, place] : others });
  }

  /** The whole VGPR is written. */
  cover(vgpr: number): void {
    this.#park(vgpr, { values: this.#parkedIn(vgpr).values, exposed: [] });
  }

  /** Whether a register set, at `base` in `sets`, has one that holds a value. */
  meets(sets: Int32Array, base: number): boolean {
    const held = this.#scalars;
    return (sets[base] & held[0] | sets[base + 1] & held[1] | sets[base + 2] & held[2] | sets[base + 3] & held[3]) !==
      0;
  }

  copy(): Holdings {
    const copy = new Holdings();
    for (const [register, value] of this.values) copy.set(register, value);
    copy.parked = this.parked;
    copy.parkedVgprs = this.parkedVgprs;
    return copy;
  }

  dropConstants(): void {
    for (const [register, value] of this.values) if (value.kind === "constant") this.set(register, undefined);
  }

  /** Takes in what another path holds, and says whether anything changed. */
  join(other: Holdings): boolean {
    let changed = false;
    const registers = [...this.values.keys()];
    for (const register of other.values.keys()) if (!this.values.has(register)) registers.push(register);
    for (const register of registers) {
      const ours = this.values.get(register);
      const joined = this.#joined(register, ours, other.values.get(register));
      this.set(register, joined);
      changed ||= joined !== ours;
    }
    if (this.parked === other.parked) return changed;
    for (const vgpr of new Set([...this.parked.keys(), ...other.parked.keys()])) {
      changed = this.#joinLanes(vgpr, other.#parkedIn(vgpr)) || changed;
    }
    return changed;
  }

  #joinLanes(vgpr: number, theirs: Parked): boolean {
    const ours = this.#parkedIn(vgpr);
    if (ours === theirs) return false;
    const values = new Map<number, Traced>();
    for (const place of new Set([...ours.values.keys(), ...theirs.values.keys()])) {
      values.set(place, this.#joined(place, ours.values.get(place), theirs.values.get(place)) as Traced);
    }
    const exposed = [...new Set([...ours.exposed, ...theirs.exposed])];
    const changed = exposed.length > ours.exposed.length ||
      [...values].some(([place, value]) => value !== ours.values.get(place));
    if (changed) this.#park(vgpr, { values, exposed });
    return changed;
  }

  /** Uses point at a join itself, so a further input needs no second look at the code that follows. */
  #joined(place: number, ours: Value | undefined, theirs: Value | undefined): Value | undefined {
    if (isSame(ours, theirs)) return ours;
    if (!isTraced(ours) && !isTraced(theirs)) return undefined;
    const mixed = entryOf(
      this.#joins ??= new Map(),
      place,
      (): Mixed => ({ kind: "mixed", isComputed: false, inputs: [] }),
    );
    addInput(mixed, ours);
    addInput(mixed, theirs);
    return mixed;
  }

  #parkedIn(vgpr: number): Parked {
    return this.parked.get(vgpr) ?? NOTHING_PARKED;
  }

  #park(vgpr: number, lanes: Parked): void {
    const parked = new Map(this.parked);
    if (lanes.values.size === 0) parked.delete(vgpr);
    else parked.set(vgpr, lanes);
    this.parked = parked;
    this.parkedVgprs = [...parked.keys()];
  }
}
