/**
 * One wave's clocks, and the marks on its tracks. `isa/rules/types.ts` defines the terms. A wait only moves its clock,
 * and each mark is compared with that when an instruction meets it.
 *
 * @module
 */

import type { Clock, Track } from "../../isa/rules/types.ts";
import type { Instruction } from "../instruction.ts";

/** A register's place on a track is its number if it is scalar, and else this much more. */
export const FIRST_VECTOR_PLACE = 128;

export class ClockState {
  now: number = 0;
  /** Marks up to this `position` have been waited for. */
  waited: number = -1;
  /** Marks up to this `serial` are retired, whatever their length. */
  drained: number = -1;
  /** The mark that ends last. */
  longest: LiveMark | undefined = undefined;

  constructor(readonly clock: Clock) {}
}

export class LiveMark {
  constructor(
    readonly clock: ClockState,
    /** Undefined for a mark that the launch made. */
    readonly instruction: Instruction | undefined,
    /** Counts the wave's instructions. */
    readonly serial: number,
    /** The tick of the counted instruction with which it retires. */
    readonly position: number,
    readonly end: number,
    readonly tag: number,
    readonly companions: readonly LiveMark[] | undefined,
  ) {}

  /** Whether it has more than `slack` ticks to go. */
  isPending(slack: number): boolean {
    const { clock, companions } = this;
    if (this.end - slack <= clock.now || this.serial <= clock.drained || this.position <= clock.waited) return false;
    return companions === undefined || companions.every((companion) => companion.isPending(0));
  }

  withoutTag(): LiveMark {
    return new LiveMark(this.clock, this.instruction, this.serial, this.position, this.end, 0, this.companions);
  }
}

export class TrackState {
  /** By place. A track of the wave has one place, and one that counts lists its newest marks. */
  readonly marks: (LiveMark | undefined)[];
  readonly hasRegisters: boolean;
  #end = 0;
  #serial = -1;
  #position = -1;

  constructor(readonly track: Track, readonly clock: ClockState, vgprCount: number) {
    this.hasRegisters = track.kind === "registers";
    this.marks = new Array(this.hasRegisters ? FIRST_VECTOR_PLACE + vgprCount : 1).fill(undefined);
  }

  /** A quick test. If it is false, some mark may be pending. */
  get isIdle(): boolean {
    const { clock } = this;
    return this.#end <= clock.now || this.#serial <= clock.drained || this.#position <= clock.waited;
  }

  /** On a track of the wave, any place stands for the wave. */
  isPendingAt(place: number): boolean {
    return this.marks[this.hasRegisters ? place : 0]?.isPending(0) === true;
  }

  /** Must come before the mark is put anywhere. */
  admit(mark: LiveMark): void {
    this.#end = Math.max(this.#end, mark.end);
    this.#position = Math.max(this.#position, mark.position);
    this.#serial = mark.serial;
    const { longest } = this.clock;
    if (!longest || longest.end <= mark.end || !longest.isPending(0)) this.clock.longest = mark;
  }

  put(place: number, mark: LiveMark): void {
    const old = this.marks[place];
    if (old !== undefined && (old.end > mark.end || old.tag !== mark.tag) && old.isPending(0)) {
      const longer = old.end > mark.end ? old : mark;
      this.marks[place] = old.tag === mark.tag ? longer : longer.withoutTag();
    } else this.marks[place] = mark;
  }

  /** For a track that counts up to `most`. */
  append(mark: LiveMark, most: number): void {
    if (this.marks.push(mark) > most) this.marks.shift();
  }
}
