/**
 * A clock of a table of hazards, with the time that it shows in the block in hand.
 *
 * A mark has a deadline on its track's clock, so a tick or a wait is one addition, however many marks it ages.
 *
 * @module
 */

import type { Clock } from "../isa/rules/types.ts";

export const NO_DOUBT = -1;

export class LiveClock {
  /** 0 unless it is a counter whose instructions return in order. */
  readonly capacity: number = 0;
  /** The set of its tracks of registers. */
  tracks: number = 0;
  now: number = 0;
  /** The deadline up to which marks have expired or been retired. */
  floor: number = 0;
  /** The latest deadline of any mark. */
  latest: number = 0;
  /** The marks of instructions before this one are doubtful. */
  doubtBefore: number = NO_DOUBT;

  constructor(readonly clock: Clock) {
    this.capacity = clock.capacity ?? 0;
  }

  /** Whether it may have a pending mark. */
  get isBusy(): boolean {
    return this.latest > this.floor;
  }

  reset(): void {
    this.now = this.floor = this.latest = 0;
    this.doubtBefore = NO_DOUBT;
  }

  tick(amount: number): void {
    const now = this.now += amount;
    if (now > this.floor) this.floor = now;
  }

  wait(count: number): void {
    if (this.capacity === 0) this.now = Math.max(this.now, this.latest);
    this.floor = Math.max(this.floor, this.now + this.capacity - count);
  }
}
