/**
 * Where each byte of rewritten code came from. An address that no span covers holds what it held in the source.
 *
 * @module
 */

import { release } from "../support/release.ts";
import { lastAtOrBelow } from "../support/search.ts";

export const SpanKind = {
  /** Source instructions from `oldAddress` on. Each keeps its length; only PC-relative fields may differ. */
  Copy: 0,
  /**
   * What a pass made of the source instruction at `oldAddress`. The spans of one site are adjacent; if the instruction
   * itself was kept, a copy of it is among them.
   */
  Added: 1,
  /**
   * Layout's own code, on the way to the source instruction at `oldAddress`: branches, far jumps and their waits,
   * executed `s_nop` filler, and the add that corrects the result of a moved `s_get_pc_i64`.
   */
  Route: 2,
  /** `s_code_end` where code used to be, or between new code. Never executed. */
  Fill: 3,
} as const;
export type SpanKind = typeof SpanKind[keyof typeof SpanKind];

const COLUMNS = 4;

/** Spans that do not overlap, in order of their new address. */
export class AddressMap {
  count = 0;
  #rows: Uint32Array;

  constructor(capacity: number = 64) {
    this.#rows = new Uint32Array(Math.max(capacity, 1) * COLUMNS);
  }

  newAddress(span: number): number {
    return this.#rows[span * COLUMNS];
  }

  /** In bytes. */
  size(span: number): number {
    return this.#rows[span * COLUMNS + 1];
  }

  oldAddress(span: number): number {
    return this.#rows[span * COLUMNS + 2];
  }

  kind(span: number): SpanKind {
    return (this.#rows[span * COLUMNS + 3] & 3) as SpanKind;
  }

  /** For an added span, the index of its pass in `Provenance.passes`. */
  pass(span: number): number {
    return this.#rows[span * COLUMNS + 3] >>> 2;
  }

  /** Appends a span, or lengthens the last one if this continues it. */
  add(newAddress: number, size: number, oldAddress: number, kind: SpanKind, pass: number = 0): void {
    const tag = kind | pass << 2;
    let row = this.count * COLUMNS;
    let rows = this.#rows;
    if (row > 0 && rows[row - 1] === tag && rows[row - 4] + rows[row - 3] === newAddress) {
      if (oldAddress === rows[row - 2] + (kind === SpanKind.Copy ? rows[row - 3] : 0)) {
        rows[row - 3] += size;
        return;
      }
    }
    if (row === rows.length) {
      rows = new Uint32Array(row * 2);
      rows.set(this.#rows);
      release(this.#rows);
      this.#rows = rows;
    }
    rows[row++] = newAddress;
    rows[row++] = size;
    rows[row++] = oldAddress;
    rows[row] = tag;
    this.count++;
  }

  /** Nothing may use it afterwards. */
  release(): void {
    release(this.#rows);
  }

  /** Appends all of `other`, whose spans lie above these. */
  addAll(other: AddressMap): void {
    for (let span = 0; span < other.count; span++) this.addSpanOf(other, span);
  }

  addSpanOf(other: AddressMap, span: number): void {
    this.add(other.newAddress(span), other.size(span), other.oldAddress(span), other.kind(span), other.pass(span));
  }

  /** The span that covers a new address, or -1. */
  find(newAddress: number): number {
    const span = lastAtOrBelow(this.count, (n) => this.newAddress(n), newAddress);
    return span >= 0 && newAddress < this.newAddress(span) + this.size(span) ? span : -1;
  }
}
