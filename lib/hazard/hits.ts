/**
 * Finds the pending marks that an instruction meets.
 *
 * @module
 */

import { BANK_SIZE } from "../isa/registers.ts";
import { ALL_PLACES, type Check } from "../isa/rules/timing.ts";
import { CHANGES, NO_PRODUCER, Note, NOTES, rank, TAG_SHIFT, WAVE } from "./marks.ts";
import { lowestOf } from "./operands.ts";
import { NOT_PENDING, type Scoreboard } from "./scoreboard.ts";
import type { LiveCheck, LiveTrack, Probe, Step } from "./steps.ts";

/** An instruction meets a pending mark. */
export interface Hit {
  readonly check: LiveCheck;
  /** The track's number times `PLACES`, plus the place; -1 if the instruction is wrong by itself. */
  readonly cell: number;
  /** The ticks that the mark has yet to go. */
  readonly missing: number;
  readonly producer: number;
  /** The `Note`s of that mark, and the `CHANGES` of all others that the check meets. */
  readonly notes: number;
}

const NO_PLACE = -1;

export class HitFinder {
  /** The tracks on which `mayHit` found a mark for an operand. */
  #met = 0;
  /** By case, the producer of the mark on the wave that it is to meet no more. */
  readonly #muted = new Map<Check["case"], number>();
  /** Of the marks that the check in hand has met so far: the worst one's place and notes, and the changes of all. */
  #worstPlace = NO_PLACE;
  #worstRank = 0;
  #worstNotes = 0;
  #changes = 0;

  constructor(private readonly board: Scoreboard) {}

  startBlock(): void {
    if (this.#muted.size > 0) this.#muted.clear();
  }

  /** A quick test. If it fails, `hits` would find none. */
  mayHit(step: Step): boolean {
    const { board } = this;
    let tracks = 0;
    if (step.checked & board.cells.present) {
      const { cells: { marked }, operands: { named, anyBank, firsts, ends } } = board;
      tracks = step.checkedOperands & named & anyBank ? step.checked : marked[WAVE] & step.checked;
      for (let rest = step.checkedOperands & named; rest !== 0; rest &= rest - 1) {
        const operand = lowestOf(rest);
        let all = 0;
        for (let place = firsts[operand], end = ends[operand]; place < end; place++) all |= marked[place];
        tracks |= all & step.checkedByOperand[operand];
      }
      tracks &= board.cells.present;
    }
    this.#met = tracks === 0 ? 0 : this.#tracksMet(step, tracks);
    for (let probe = step.wideProbes; probe !== undefined; probe = probe.next) {
      if (this.#mayHitWide(probe.track, probe.slack)) return true;
    }
    return this.#met !== 0 || step.isFaulty;
  }

  /** For each check that fails, the mark that matters most. Ask `mayHit` first. */
  hits(step: Step): Hit[] {
    const hits: Hit[] = [];
    for (let check = step.checks; check !== undefined; check = check.next) {
      const { track } = check;
      if (track === undefined) hits.push({ check, cell: -1, missing: 1, producer: NO_PRODUCER, notes: 0 });
      else if (check.operands === ALL_PLACES ? this.#isToHitWide(check, track) : this.#met & track.bit) {
        const hit = this.#worstHit(check, track);
        if (hit !== undefined) hits.push(hit);
      }
    }
    return hits;
  }

  /** Until the block ends, the case of a hit on the wave meets that mark no more. */
  mute({ check, producer }: Hit): void {
    if (check.track?.bit === 0) this.#muted.set(check.case, producer);
  }

  /** Of some tracks whose cells are in use at the operands' places, those that have a mark to meet there. */
  #tracksMet(step: Step, tracks: number): number {
    let met = 0;
    for (let probe = step.probes; probe !== undefined; probe = probe.next) {
      if (tracks & probe.track.bit && this.#meets(probe)) met |= probe.track.bit;
    }
    return met;
  }

  #meets(probe: Probe): boolean {
    const { board } = this;
    const { named, anyBank, firsts, ends } = board.operands;
    if (probe.operands & named & anyBank) return true;
    if (board.cells.marked[WAVE] & probe.track.bit && board.meets(probe, WAVE, WAVE + 1)) return true;
    for (let rest = probe.operands & named; rest !== 0; rest &= rest - 1) {
      if (board.meets(probe, firsts[lowestOf(rest)], ends[lowestOf(rest)])) return true;
    }
    return false;
  }

  #mayHitWide(track: LiveTrack, slack: number): boolean {
    const { board } = this;
    if (track.bit !== 0) return (board.cells.present & track.bit) !== 0 && track.clock.isBusy;
    return board.isPending(track, WAVE) && board.remaining(track, WAVE) > slack;
  }

  #isToHitWide(check: LiveCheck, track: LiveTrack): boolean {
    return this.#mayHitWide(track, check.slack) &&
      (track.bit !== 0 || this.#muted.get(check.case) !== this.board.producer(track, WAVE));
  }

  #worstHit(check: LiveCheck, track: LiveTrack): Hit | undefined {
    const { board } = this;
    this.#worstPlace = NO_PLACE;
    this.#changes = 0;
    if (track.bit === 0) this.#weigh(check, track, WAVE, WAVE, 0);
    else if (check.operands !== ALL_PLACES) this.#weighOperands(check, track);
    else this.#weighAll(check, track);
    const place = this.#worstPlace;
    if (place === NO_PLACE) return undefined;
    return {
      check,
      cell: track.firstCell + place,
      missing: board.remaining(track, place) - check.slack,
      producer: board.producer(track, place),
      notes: this.#worstNotes | this.#changes,
    };
  }

  /** In the order of the places, since that of the runs depends on what was analysed before. */
  #weighAll(check: LiveCheck, track: LiveTrack): void {
    const { marked } = this.board.cells;
    for (let place = 0; place <= WAVE; place++) {
      if (marked[place] & track.bit) this.#weigh(check, track, place, place, 0);
    }
  }

  #weighOperands(check: LiveCheck, track: LiveTrack): void {
    const { operands, cells } = this.board;
    const { marked } = cells;
    const mayBeAnywhere = (marked[WAVE] & track.bit) !== 0;
    for (let rest = check.operands & operands.named; rest !== 0; rest &= rest - 1) {
      const operand = lowestOf(rest);
      const isKnown = (operands.anyBank >> operand & 1) === 0;
      for (let bank = 0; bank < operands.banksEnd(operand); bank += BANK_SIZE) {
        for (let place = bank + operands.firsts[operand]; place < bank + operands.ends[operand]; place++) {
          if (mayBeAnywhere) this.#weigh(check, track, WAVE, place, 0);
          if ((marked[place] & track.bit) === 0) continue;
          const doubt = isKnown || operands.surelyName(check.operands, place) ? 0 : Note.AnyBank;
          this.#weigh(check, track, place, place, doubt);
          if (isKnown && check.isUniform) place = cells.endOf(track, cells.startOf(track, place)) - 1;
        }
      }
    }
  }

  /** Takes the mark at a place into account, if the check meets it. */
  #weigh(check: LiveCheck, track: LiveTrack, place: number, operandPlace: number, doubt: number): void {
    const { board } = this;
    let notes = board.noteOf(track, place);
    if (notes === NOT_PENDING || (check.except !== 0 && notes >> TAG_SHIFT === check.except)) return;
    const missing = board.remaining(track, place) - check.slack;
    if (missing <= 0) return;
    for (let n = 0; n < check.also.length; n++) {
      const note = board.noteOn(check.also[n], operandPlace);
      if (note === NOT_PENDING) return;
      notes |= note & (CHANGES | Note.Doubtful);
    }
    if (check.certainIf !== undefined && !board.isPending(check.certainIf, WAVE)) notes |= Note.Doubtful;
    notes = notes & NOTES | doubt;
    this.#changes |= notes & CHANGES;
    if (this.#worstPlace !== NO_PLACE && rank(notes, missing) <= this.#worstRank) return;
    this.#worstPlace = place;
    this.#worstRank = rank(notes, missing);
    this.#worstNotes = notes;
  }
}
