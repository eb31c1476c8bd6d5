/**
 * Where the walk stands in the new code, and which old instruction is due there.
 *
 * @module
 */

import { NO_ENCODING } from "../../isa/encodings.ts";
import { Flow } from "../../isa/types.ts";
import { hex } from "../../support/text.ts";
import { type Listing, Mark, SourceMark } from "../program/listing.ts";
import { relativeJumpBytes } from "../program/operands.ts";
import type { Fault } from "../violation.ts";

/** How many relative jumps in a row one route may stand for. */
const MAX_SKIPPED_JUMPS = 64;

export class Cursor {
  /** The next new word, its piece, the old instruction that is due, and the last instruction run. */
  at = 0;
  piece = 0;
  oldAt = 0;
  from = 0;
  /** The position of each old relative jump that only a route stands for. */
  readonly skippedJumps: Set<number> = new Set();
  readonly #landings: number[] = [];

  constructor(readonly listing: Listing) {}

  /** Records the instruction at the cursor and steps over it. Gives its id, or 0 if it is not one. */
  list(mark: number): number {
    const listing = this.listing;
    const at = this.at;
    const encoding = listing.encodings.find(listing.code.words, at, listing.pieces.end(this.piece));
    if (encoding === NO_ENCODING) {
      this.fail({ kind: "undecodable" }, at, `${hex(listing.code.words[at])} does not start a whole instruction`);
      return 0;
    }
    const length = listing.table.lengths[encoding];
    listing.marks[at] |= mark | length;
    listing.encodingAt[at] = encoding;
    listing.instructions++;
    this.from = at;
    this.at += length;
    return listing.table.ids[encoding];
  }

  land(at: number): void {
    const { marks } = this.listing;
    if (!(marks[at] & Mark.Join)) this.#landings.push(at);
    marks[at] |= Mark.Join;
  }

  /** Two readings of the same words can only begin where a jump lands. */
  checkLandings(): void {
    for (const at of this.#landings) {
      for (let back = 1; back < Mark.Length && back < at && this.listing.has(at); back++) {
        if (this.listing.next(at - back) <= at) continue;
        this.fail({ kind: "wrong-target" }, at, "a jump lands inside an instruction");
      }
    }
  }

  /** Whether the cursor is at code for the instruction that is due. */
  isDue(): boolean {
    const { pieces, old } = this.listing;
    const claimed = pieces.origin(this.piece, this.at);
    if (claimed === this.oldAt) return true;
    const due = this.due(claimed, this.oldAt);
    if (due !== 0) {
      this.oldAt = due;
      return true;
    }
    if (this.oldAt === old.extentOf(this.oldAt).end || this.isPadding(this.at, this.oldAt)) return false;
    const found = claimed === 0 ? "fill" : `code for ${hex(old.address(claimed))}`;
    const message = `this leads to ${found} at ${this.place(this.at)}; ` +
      `the source goes on at ${hex(old.address(this.oldAt))}`;
    return this.fail({ kind: "wrong-target" }, this.from, message);
  }

  /** Both programs fault here; or the new one does, and the old one runs through padding and off its code. */
  isPadding(at: number, oldAt: number): boolean {
    const { old, code, rules: { fill, padding } } = this.listing;
    if (code.words[at] !== fill || oldAt === 0) return false;
    return old.words[oldAt] === fill ||
      old.words.subarray(oldAt, old.extentOf(oldAt).end).every((word) => padding.includes(word));
  }

  /** `claimed`, if it is `oldAt` or where a relative jump leads from there; else 0. */
  due(claimed: number, oldAt: number): number {
    const { sourceMarks } = this.listing;
    for (let hops = 0; oldAt !== claimed; hops++) {
      const target = this.relativeTarget(oldAt);
      if (target === 0 || hops === MAX_SKIPPED_JUMPS) return 0;
      this.skippedJumps.add(oldAt);
      sourceMarks[oldAt = target] |= SourceMark.Target | SourceMark.SharedTarget;
    }
    return claimed;
  }

  /** Where the old instruction leads if it is a relative jump by a constant; else 0. */
  relativeTarget(oldAt: number): number {
    const { old, isa } = this.listing;
    if (isa.flow[this.listing.sourceId(oldAt)] !== Flow.RelativeJump) return 0;
    const bytes = relativeJumpBytes(old.words, oldAt, this.listing.sourceLength(oldAt));
    return bytes === undefined ? 0 : old.position(old.address(oldAt) + bytes);
  }

  place(at: number): string {
    return hex(this.listing.code.address(at));
  }

  fail(fault: Fault, at: number, message: string): false {
    const { findings, pieces } = this.listing;
    findings.inCode(fault, at, at === 0 ? this.oldAt : pieces.originOf(at), message);
    return false;
  }
}
