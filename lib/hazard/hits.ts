/**
 * Finds the pending marks that an instruction meets.
 *
 * @module
 */

import { ALL_PLACES } from "../isa/rules/timing.ts";
import { NO_USE, useBit, useCount } from "../isa/rules/uses.ts";
import { CHANGES, type Hit, NO_PRODUCER, Note, NOTES, PLACES, rank, TAG_SHIFT, WAVE } from "./marks.ts";
import { NOT_PENDING, type Scoreboard } from "./scoreboard.ts";
import type { LiveCheck, LiveTrack, Step } from "./steps.ts";

export class HitFinder {
  /** The tracks that `mayHit` found a pending mark on. */
  #met = 0;
  /** By case, the producer of the mark on the wave that it is to meet no more. */
  readonly #muted = new Map<LiveCheck["case"], number>();

  constructor(private readonly board: Scoreboard) {}

  startBlock(): void {
    if (this.#muted.size > 0) this.#muted.clear();
  }

  /** A quick test. If it fails, `hits` would find none, other than what has been muted. */
  mayHit({ checked, checkedByOperand, wideChecks }: Step): boolean {
    const present = this.board.present;
    let met = 0;
    if (checked & present) {
      const { uses, start } = this.board.operands;
      const marked = this.board.marked;
      if (marked[WAVE] & checked & present) met |= this.board.refresh(WAVE, checked);
      for (let n = start, use; (use = uses[n]) !== NO_USE; n++) {
        const tracks = checkedByOperand[useBit(use)] & present;
        if (tracks === 0) continue;
        const first = this.board.operands.firstPlace(use);
        if (first < 0) met |= tracks;
        for (let place = first, end = first < 0 ? first : first + useCount(use); place < end; place++) {
          if (marked[place] & tracks & ~met) met |= this.board.refresh(place, tracks & ~met);
        }
      }
    }
    this.#met = met;
    for (let n = 0; n < wideChecks.length; n++) if (this.#mayHitWide(wideChecks[n])) return true;
    return met !== 0;
  }

  /** For each check that fails, the mark that matters most. Ask `mayHit` first. */
  hits({ checks }: Step): Hit[] {
    const hits: Hit[] = [];
    for (let n = 0; n < checks.length; n++) {
      const check = checks[n];
      const { track } = check;
      if (check.operands === ALL_PLACES ? !this.#mayHitWide(check) : !(this.#met & track!.bit)) continue;
      const hit = track === undefined
        ? { check, cell: -1, missing: 1, producer: NO_PRODUCER, notes: 0 }
        : this.#worstHit(check, track);
      if (hit !== undefined) hits.push(hit);
    }
    return hits;
  }

  /** Until the block ends, the case of a hit on the wave meets that mark no more. */
  mute({ check, producer }: Hit): void {
    if (check.track?.bit === 0) this.#muted.set(check.case, producer);
  }

  #mayHitWide(check: LiveCheck): boolean {
    const { track } = check;
    if (track === undefined) return true;
    if (track.bit !== 0) return (this.board.present & track.bit) !== 0;
    return this.board.isPending(track, WAVE) && this.board.remaining(track, WAVE) > check.slack &&
      this.#muted.get(check.case) !== this.board.producer(track, WAVE);
  }

  #worstHit(check: LiveCheck, track: LiveTrack): Hit | undefined {
    const places = track.bit === 0
      ? [WAVE]
      : check.operands === ALL_PLACES
      ? this.board.places
      : this.board.operands.placesOf(check.operands);
    const mayBeAnywhere = check.operands !== ALL_PLACES && (this.board.marked[WAVE] & track.bit) !== 0;
    const certain = this.board.operands.bankMode > 0xff && track.bit !== 0 && check.operands !== ALL_PLACES
      ? this.board.operands.placesOf(check.operands, 0)
      : undefined;
    let worst: Hit | undefined;
    let changes = 0;
    for (let n = 0; n < places.length; n++) {
      for (let round = mayBeAnywhere ? 0 : 1; round < 2; round++) {
        const doubt = round === 0 || certain === undefined || certain.includes(places[n]) ? 0 : Note.AnyBank;
        const hit = this.#hitAt(check, track, round === 0 ? WAVE : places[n], places[n], doubt);
        if (hit === undefined) continue;
        changes |= hit.notes & CHANGES;
        if (worst === undefined || rank(hit.notes, hit.missing) > rank(worst.notes, worst.missing)) worst = hit;
      }
    }
    return worst === undefined || changes === 0 ? worst : { ...worst, notes: worst.notes | changes };
  }

  #hitAt(check: LiveCheck, track: LiveTrack, place: number, operandPlace: number, doubt: number): Hit | undefined {
    let notes = this.board.noteOf(track, place);
    if (notes === NOT_PENDING || (check.except !== 0 && notes >> TAG_SHIFT === check.except)) return undefined;
    const missing = this.board.remaining(track, place) - check.slack;
    if (missing <= 0) return undefined;
    for (let n = 0; n < check.also.length; n++) {
      const note = this.board.noteOn(check.also[n], operandPlace);
      if (note === NOT_PENDING) return undefined;
      notes |= note & (CHANGES | Note.Doubtful);
    }
    if (check.certainIf !== undefined && !this.board.isPending(check.certainIf, WAVE)) notes |= Note.Doubtful;
    const cell = track.number * PLACES + place;
    return { check, cell, missing, producer: this.board.producer(track, place), notes: notes & NOTES | doubt };
  }
}
