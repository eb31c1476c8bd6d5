/**
 * The wait counters. Every memory instruction takes effect at once; these record which results the program has not yet
 * waited for, and so may not touch.
 *
 * @module
 */

/** One of a family's counters. Elsewhere a counter is its index in their list, where those of VGPRs come first. */
export interface CounterRule {
  /** The instruction that waits for it, for messages. */
  readonly wait: string;
  /** Issue stalls until an instruction completes, rather than let the counter pass this. */
  readonly limit: number;
  /** Set if VGPRs are written under it. Where that happens in order, one result may follow another with no wait. */
  readonly vectors?: "in-order" | "any-order";
  /** Whether scalar results arrive under it. They do so in any order, so only a wait for all of them proves anything. */
  readonly scalars?: true;
}

/** Which 16-bit halves of a VGPR an access touches, as bits. */
export const Halves = { Low: 1, High: 2, Both: 3 } as const;

export const NO_COUNTER = -1;

export class Counters {
  readonly #issued: Int32Array;
  readonly #completed: Int32Array;
  readonly #vectorCounters: number;
  /** For each VGPR, counter of VGPRs and half: how many instructions must complete before it is written. */
  readonly #tickets: Int32Array;
  /** 1 for each scalar register, by number, that awaits a result. */
  readonly lateScalars: Uint8Array = new Uint8Array(128);
  /** False if no VGPR can be awaiting a load. */
  hasLateVectors: boolean = false;

  constructor(readonly rules: readonly CounterRule[], vgprCount: number) {
    this.#issued = new Int32Array(rules.length);
    this.#completed = new Int32Array(rules.length);
    this.#vectorCounters = rules.findLastIndex((rule) => rule.vectors) + 1;
    this.#tickets = new Int32Array(2 * this.#vectorCounters * vgprCount);
  }

  /** The counter's value, supposing that nothing completes until it is waited for. */
  outstanding(counter: number): number {
    return this.#issued[counter] - this.#completed[counter];
  }

  issued(counter: number): number {
    return this.#issued[counter];
  }

  completed(counter: number): number {
    return this.#completed[counter];
  }

  issue(counter: number): void {
    this.#issued[counter]++;
    if (this.outstanding(counter) > this.rules[counter].limit) this.#completed[counter]++;
  }

  wait(counter: number, allowed: number): void {
    this.#completed[counter] = Math.max(this.#completed[counter], this.#issued[counter] - allowed);
    if (allowed === 0 && this.rules[counter].scalars) this.lateScalars.fill(0);
    for (let other = 0; other < this.#vectorCounters; other++) if (this.outstanding(other) > 0) return;
    this.hasLateVectors = false;
  }

  waitForAll(): void {
    this.rules.forEach((_, counter) => this.wait(counter, 0));
  }

  /** Records that the instruction last issued under `counter` writes this VGPR. */
  expect(vgpr: number, halves: number, counter: number): void {
    const at = 2 * (vgpr * this.#vectorCounters + counter);
    if (halves & Halves.Low) this.#tickets[at] = this.#issued[counter];
    if (halves & Halves.High) this.#tickets[at + 1] = this.#issued[counter];
    this.hasLateVectors = true;
  }

  /** The counter that must be waited for before a VGPR is touched; `own` is that of a load which would overwrite it. */
  awaited(vgpr: number, halves: number, own: number): CounterRule | undefined {
    for (let counter = 0; counter < this.#vectorCounters; counter++) {
      const at = 2 * (vgpr * this.#vectorCounters + counter), completed = this.#completed[counter];
      const isLate = (halves & Halves.Low) !== 0 && this.#tickets[at] > completed ||
        (halves & Halves.High) !== 0 && this.#tickets[at + 1] > completed;
      if (isLate && (counter !== own || this.rules[counter].vectors !== "in-order")) return this.rules[counter];
    }
  }
}
