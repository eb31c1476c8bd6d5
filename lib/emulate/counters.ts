/**
 * The wait counters. Every memory instruction takes effect at once; these record which results the program has not yet
 * waited for, and so may not touch.
 *
 * @module
 */

export const Counter = { Load: 0, Lds: 1, Store: 2, Scalar: 3, Async: 4, Tensor: 5 } as const;
export type Counter = typeof Counter[keyof typeof Counter];

/** The two counters under which VGPRs are written. */
export type VectorCounter = typeof Counter.Load | typeof Counter.Lds;

/** Which 16-bit halves of a VGPR an access touches, as bits. */
export const Halves = { Low: 1, High: 2, Both: 3 } as const;

/** Issue stalls until an instruction completes, rather than let a counter pass this. */
const MOST_OUTSTANDING = 63;

export class Counters {
  readonly #issued = new Int32Array(6);
  readonly #completed = new Int32Array(6);
  /** For each VGPR, half and `VectorCounter`: how many instructions must complete before it is written. */
  readonly #tickets: Int32Array;
  /** 1 for each scalar register, by operand code, that awaits a result. SCC has its place in register sets. */
  readonly lateScalars: Uint8Array = new Uint8Array(128);
  /** False if no VGPR can be awaiting a load. */
  hasLateVectors: boolean = false;

  constructor(vgprCount: number) {
    this.#tickets = new Int32Array(4 * vgprCount);
  }

  /** The counter's value, supposing that nothing completes until it is waited for. */
  outstanding(counter: Counter): number {
    return this.#issued[counter] - this.#completed[counter];
  }

  issue(counter: Counter): void {
    this.#issued[counter]++;
    if (this.outstanding(counter) > MOST_OUTSTANDING) this.#completed[counter]++;
  }

  wait(counter: Counter, allowed: number): void {
    this.#completed[counter] = Math.max(this.#completed[counter], this.#issued[counter] - allowed);
    // Scalar results return in any order, so only a wait for all of them proves anything.
    if (counter === Counter.Scalar && allowed === 0) this.lateScalars.fill(0);
    if (this.outstanding(Counter.Load) + this.outstanding(Counter.Lds) === 0) this.hasLateVectors = false;
  }

  waitForAll(): void {
    for (const counter of Object.values(Counter)) this.wait(counter, 0);
  }

  /** Records that the instruction last issued under `counter` writes this VGPR. */
  expect(vgpr: number, halves: number, counter: VectorCounter): void {
    if (halves & Halves.Low) this.#tickets[4 * vgpr + counter] = this.#issued[counter];
    if (halves & Halves.High) this.#tickets[4 * vgpr + 2 + counter] = this.#issued[counter];
    this.hasLateVectors = true;
  }

  awaits(vgpr: number, halves: number, counter: VectorCounter): boolean {
    const completed = this.#completed[counter];
    return (halves & Halves.Low) !== 0 && this.#tickets[4 * vgpr + counter] > completed ||
      (halves & Halves.High) !== 0 && this.#tickets[4 * vgpr + 2 + counter] > completed;
  }
}
