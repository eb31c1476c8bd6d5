/**
 * Follows one wave through its processor's table of hazards. There is one path, and the VGPR banks are known, so it is
 * exact. What the table calls doubtful counts as retired.
 *
 * @module
 */

import { WHILE_BUSY } from "../../isa/rules/types.ts";
import { isVectorUse, useCount, useFirst, useSlot } from "../../isa/rules/uses.ts";
import { Flow } from "../../isa/types.ts";
import type { Instruction } from "../instruction.ts";
import type { Wave } from "../wave.ts";
import type { HazardLog } from "./log.ts";
import { ClockState, FIRST_VECTOR_PLACE, LiveMark, TrackState } from "./marks.ts";
import type { Operands, StepCheck, StepMark, Steps } from "./steps.ts";

const NO_CONDITIONS: readonly number[] = [];

export class RuleWatcher {
  readonly #clocks: readonly ClockState[];
  readonly #tracks: readonly TrackState[];
  #serial = 0;

  /** The wave must be at its launch. */
  constructor(private readonly wave: Wave, private readonly steps: Steps, private readonly log: HazardLog) {
    this.#clocks = steps.clocks.map((clock) => new ClockState(clock));
    this.#tracks = steps.tracks.map((track) => {
      const clock = this.#clocks[steps.clocks.indexOf(track.clock)],
        state = new TrackState(track, clock, wave.vgprCount);
      if (!track.startsPending?.includes("launch")) return state;
      const length = typeof track.length === "number" ? track.length : track.clock.capacity ?? 1;
      const mark = new LiveMark(clock, undefined, 0, 0, length, 0, undefined);
      state.admit(mark);
      state.marks.fill(mark);
      return state;
    });
  }

  before(instruction: Instruction): void {
    const { waits, drains, interlocks, checks, ticks, marks } = this.steps.of(instruction), clocks = this.#clocks;
    const last = this.#serial++;
    for (const { clock, count } of waits) {
      const state = clocks[clock];
      if (state.clock.capacity === undefined) state.drained = last;
      else state.waited = Math.max(state.waited, state.now - count);
    }
    for (const clock of drains) clocks[clock].drained = last;
    for (const { after, frees, operands } of interlocks) this.#interlock(this.#tracks[after], operands, frees);
    for (const check of checks) this.#check(check, instruction);
    for (const { clock, amount } of ticks) clocks[clock].now += amount;
    for (const mark of marks) this.#mark(mark, instruction);
  }

  /** An instruction that is not issued still fills a gap, but no counter counts it. */
  skip(instruction: Instruction): void {
    for (const { clock, amount } of this.steps.of(instruction).ticks) {
      if (this.steps.clocks[clock].capacity === undefined) this.#clocks[clock].now += amount;
    }
  }

  after({ address, opcode: { flow }, words }: Instruction): void {
    if (flow === Flow.Next || flow === Flow.ConditionalBranch && this.wave.pc === address + 4 * words.length) return;
    const mayLeaveFunction = flow === Flow.Call || flow === Flow.IndirectCall || flow === Flow.IndirectJump;
    for (const state of this.#clocks) {
      const { isDrainedByJump, capacity, ticks } = state.clock, measuresGaps = ticks && capacity === undefined;
      if (isDrainedByJump || mayLeaveFunction && measuresGaps) state.drained = this.#serial;
    }
  }

  #placeOf(use: number): number {
    return useFirst(use) + (isVectorUse(use) ? FIRST_VECTOR_PLACE + this.wave.vgprOffsets[useSlot(use)] : 0);
  }

  #interlock(track: TrackState, operands: Operands, frees: number | undefined): void {
    const met = track.isIdle ? undefined : this.#meet(track, operands, 0, 0, NO_CONDITIONS);
    if (met && frees !== undefined) this.#clocks[frees].drained = this.#serial - 1;
    else if (met) track.clock.drained = met.serial;
  }

  #check({ rule, after, operands, slack, except, conditions }: StepCheck, instruction: Instruction): void {
    const tracks = this.#tracks;
    if (after !== undefined && tracks[after].isIdle) return;
    for (const condition of conditions) if (tracks[condition].isIdle) return;
    const met = after === undefined ? undefined : this.#meet(tracks[after], operands, slack, except, conditions);
    if (after === undefined ? !conditions.every((each) => tracks[each].isPendingAt(0)) : !met) return;
    const cause = met?.instruction && { instruction: met.instruction, wave: this.wave.index };
    this.log.add(rule.name, rule.summary, instruction, this.wave, cause);
  }

  /** The newest pending mark that the operands meet. */
  #meet(
    { marks, track, hasRegisters }: TrackState,
    operands: Operands,
    slack: number,
    except: number,
    conditions: readonly number[],
  ): LiveMark | undefined {
    if (track.kind === "count") return marks.filter((mark) => mark?.isPending(0)).at(-1 - slack);
    const isWhole = !operands || !hasRegisters;
    let met: LiveMark | undefined;
    for (let n = 0; n < (isWhole ? 1 : operands.length); n++) {
      const first = isWhole ? 0 : this.#placeOf(operands[n]);
      const end = isWhole ? marks.length : Math.min(first + useCount(operands[n]), marks.length);
      for (let place = first; place < end; place++) {
        const mark = marks[place];
        if (!mark?.isPending(slack) || except !== 0 && mark.tag === except || met && met.serial >= mark.serial) {
          continue;
        }
        if (conditions.every((condition) => this.#tracks[condition].isPendingAt(place))) met = mark;
      }
    }
    return met;
  }

  #newMark({ track, length, tag, isCounted, companions }: StepMark, instruction: Instruction): LiveMark {
    const { clock, track: { kind } } = this.#tracks[track], { now, longest } = clock;
    const busyUntil = length === WHILE_BUSY && longest?.isPending(0) ? longest.end : now;
    const end = kind === "count" ? Infinity : length === WHILE_BUSY ? busyUntil : now + length;
    const others = companions.length > 0 ? companions.map((each) => this.#newMark(each, instruction)) : undefined;
    return new LiveMark(clock, instruction, this.#serial, isCounted ? now : now + 1, end, tag, others);
  }

  #mark(step: StepMark, instruction: Instruction): void {
    const state = this.#tracks[step.track], { kind, coversPairs, within } = state.track;
    const onlyIf = step.onlyIf === undefined ? undefined : this.#tracks[step.onlyIf];
    if (onlyIf?.isIdle) return;
    const mark = this.#newMark(step, instruction), { operands } = step;
    state.admit(mark);
    if (kind === "count") return state.append(mark, step.length);
    const isWhole = !operands || !state.hasRegisters;
    for (let n = 0; n < (isWhole ? 1 : operands.length); n++) {
      let first = isWhole ? 0 : this.#placeOf(operands[n]);
      let end = isWhole ? state.marks.length : Math.min(first + useCount(operands[n]), state.marks.length);
      if (coversPairs && first < FIRST_VECTOR_PLACE) [first, end] = [first & ~1, end + 1 & ~1];
      for (let place = first; place < end; place++) {
        if (within && !within.some(([low, high]) => place >= low && place <= high)) continue;
        if (!onlyIf || onlyIf.isPendingAt(place)) state.put(place, mark);
      }
    }
  }
}
