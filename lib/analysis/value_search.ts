/**
 * What the searches for the origins and the uses of a value share: a worklist that passes through calls.
 *
 * A search enters a callee once for each place and value. The callee's *frame* remembers what came out at the other
 * end, and hands that to every call that asks, so one caller's values never leak into another.
 *
 * @module
 */

import { type DataFlow, dataFlow, isScalarPlace, mayTouch } from "../isa/data_flow.ts";
import { entryOf } from "../support/cached.ts";
import { agprBase } from "./agprs.ts";
import { bankModes, bankOf } from "./banks.ts";
import { BlockEffect, blockEffects } from "./block_effects.ts";
import type { Program } from "./program.ts";
import { hasRegister } from "./scalar_set.ts";
import { modesOn } from "./vector_modes.ts";

/** The point at which a search leaves a callee. */
const OUTSIDE = -1;

/** Some lanes of a place, and what is known of their value. */
export interface Held<Value> {
  readonly place: number;
  readonly lanes: number;
  readonly value: Value;
}

export interface Step<Value> extends Held<Value> {
  readonly block: number;
  /** The point just before this instruction, which may be the block's end. */
  readonly index: number;
  /** Undefined in the function where the search began, and in its callers. */
  readonly frame: Frame<Value> | undefined;
}

export class Frame<Value> {
  /** By value, place and point, the lanes that have been followed. */
  readonly #seen = new Map<Value, Map<number, Map<number, number>>>();
  readonly #results: Held<Value>[] = [];
  readonly #callers: ((result: Held<Value>) => void)[] = [];

  /** Notes the lanes as seen at a point, and gives those that are new there. */
  unseenLanes(point: number, { place, lanes, value }: Held<Value>): number {
    const byPoint = entryOf(entryOf(this.#seen, value, () => new Map()), place, () => new Map<number, number>());
    const seen = byPoint.get(point) ?? 0;
    byPoint.set(point, seen | lanes);
    return lanes & ~seen;
  }

  /** `resume` gets every result, past and future. */
  join(resume: (result: Held<Value>) => void): void {
    this.#callers.push(resume);
    for (const result of this.#results) resume(result);
  }

  leave(result: Held<Value>): void {
    if (this.unseenLanes(OUTSIDE, result) === 0) return;
    this.#results.push(result);
    for (const resume of this.#callers) resume(result);
  }
}

/** Equal values must be identical. */
export class Worklist<Value> {
  readonly #pending: Step<Value>[] = [];
  readonly #outermost = new Frame<Value>();
  readonly #leftCallees = new Frame<Value>();
  readonly #frames = new Map<Value, Map<string, Frame<Value>>>();

  add(frame: Frame<Value> | undefined, block: number, index: number, held: Held<Value>): void {
    // Adding the block tells the end of one from the start of the next.
    const lanes = (frame ?? this.#outermost).unseenLanes(index + block, held);
    if (lanes !== 0) this.#pending.push({ frame, block, index, place: held.place, lanes, value: held.value });
  }

  next(): Step<Value> | undefined {
    return this.#pending.pop();
  }

  /** Whether the search has yet to go on with this from a callee to all its callers. Thousands may share a callee. */
  isNewFrom(callee: number, held: Held<Value>): boolean {
    return this.#leftCallees.unseenLanes(callee, held) !== 0;
  }

  /** The frame for all lanes of a place. `start` is called with it if it is new. */
  call(callee: number, { place, value }: Held<Value>, start: (frame: Frame<Value>) => void): Frame<Value> {
    const frames = entryOf(this.#frames, value, () => new Map());
    const key = `${callee} ${place}`;
    if (!frames.has(key)) start(entryOf(frames, key, () => new Frame()));
    return frames.get(key)!;
  }
}

/** False if no instruction of the block names the place. */
export function blockMayTouch(program: Program, block: number, place: number): boolean {
  return !isScalarPlace(place) || hasRegister(blockEffects(program, block), place, BlockEffect.Named);
}

/** Undefined if the instruction does not name the place. */
export function flowThrough(program: Program, index: number, place: number): DataFlow | undefined {
  const { table, encodings, at, space } = program;
  return mayTouch(table, encodings[index], space.words, at[index], place) ? flowAt(program, index) : undefined;
}

export function flowAt(program: Program, index: number): DataFlow {
  const { isa, ids, at, space } = program;
  const flow = dataFlow(
    isa,
    ids[index],
    space.words,
    at[index],
    (slot) => bankOf(bankModes(program)[index], slot) ?? 0,
    agprBase(program, program.blockOf(index)),
  );
  if (modesOn(program, index) === 0) return flow;
  // Its write may not happen, or may go to another register.
  return { ...flow, writes: flow.writes.map(({ place, source }) => ({ place, source, kills: 0 })) };
}
