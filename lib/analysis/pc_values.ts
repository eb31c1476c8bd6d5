/**
 * What is known of values made from a get-pc, and where they are held.
 *
 * @module
 */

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

export function vgprOfPlace(place: number): number {
  return place - FIRST_LANE >> LANE_BITS;
}

/** The values held at one point of the program. */
export class Holdings {
  readonly values = new Map<number, Value>();
  /** The scalar registers that hold one, so that most instructions are dismissed by a mask. */
  readonly #scalars = [0, 0, 0, 0];
  /** Lanes whose VGPR has not been written since: a read of the whole VGPR takes their value along. */
  exposedLanes: readonly number[] = [];
  /** The join of each place at this point, made once so that loops settle. */
  #joins: Map<number, Mixed> | undefined;

  set(place: number, value: Value | undefined): void {
    if (value === undefined) this.values.delete(place);
    else this.values.set(place, value);
    if (place >= FIRST_LANE) {
      if (value === undefined) this.cover(place);
    } else if (value === undefined) {
      this.#scalars[place >> 5] &= ~(1 << (place & 31));
    } else {
      this.#scalars[place >> 5] |= 1 << (place & 31);
    }
  }

  /** Says whether the lane was not exposed before. */
  expose(place: number): boolean {
    if (this.exposedLanes.includes(place)) return false;
    this.exposedLanes = [...this.exposedLanes, place];
    return true;
  }

  cover(place: number): void {
    this.exposedLanes = this.exposedLanes.filter((other) => other !== place);
  }

  /** Whether a register set, at `base` in `sets`, has one that holds a value. */
  meets(sets: Int32Array, base: number): boolean {
    const held = this.#scalars;
    return (sets[base] & held[0] | sets[base + 1] & held[1] | sets[base + 2] & held[2] | sets[base + 3] & held[3]) !==
      0;
  }

  holdsLanes(): boolean {
    for (const place of this.values.keys()) if (place >= FIRST_LANE) return true;
    return false;
  }

  copy(): Holdings {
    const copy = new Holdings();
    for (const [place, value] of this.values) copy.set(place, value);
    copy.exposedLanes = this.exposedLanes;
    return copy;
  }

  dropConstants(): void {
    for (const [place, value] of this.values) if (value.kind === "constant") this.set(place, undefined);
  }

  /** Takes in what another path holds, and says whether anything changed. */
  join(other: Holdings): boolean {
    let changed = false;
    for (const place of this.values.keys()) changed = this.#joinPlace(place, other.values.get(place)) || changed;
    for (const [place, value] of other.values) {
      if (!this.values.has(place)) changed = this.#joinPlace(place, value) || changed;
    }
    for (const place of other.exposedLanes) changed = this.expose(place) || changed;
    return changed;
  }

  #joinPlace(place: number, theirs: Value | undefined): boolean {
    const ours = this.values.get(place);
    if (isSame(ours, theirs)) return false;
    if (!isTraced(ours) && !isTraced(theirs)) {
      this.set(place, undefined);
      return ours !== undefined;
    }
    this.#joins ??= new Map();
    const existing = this.#joins.get(place);
    const mixed = existing ?? { kind: "mixed", isComputed: false, inputs: [] };
    this.#joins.set(place, mixed);
    addInput(mixed, ours);
    addInput(mixed, theirs);
    this.set(place, mixed);
    // Uses point at the join itself, so a further input needs no second look at the code that follows.
    return existing === undefined;
  }
}
