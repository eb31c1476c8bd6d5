/**
 * What the certain rules of a table of hazards say about each instruction, with its registers looked up and with
 * numbers for clocks and tracks. All the waves of a launch share it.
 *
 * @module
 */

import { ALL_PLACES, type Check, type Mark, type Timings } from "../../isa/rules/timing.ts";
import type { Clock, Track } from "../../isa/rules/types.ts";
import { listUses, useBit } from "../../isa/rules/uses.ts";
import type { Instruction } from "../instruction.ts";

/** Packed as `listUses` gives them. Undefined for the wave, or for every register. */
export type Operands = readonly number[] | undefined;

export interface StepCheck extends Pick<Check, "rule" | "slack" | "except"> {
  readonly operands: Operands;
  readonly after: number | undefined;
  /** The tracks that must be pending too. */
  readonly conditions: readonly number[];
}

export interface StepMark extends Pick<Mark, "length" | "tag"> {
  readonly operands: Operands;
  readonly track: number;
  readonly onlyIf: number | undefined;
  /** Whether the instruction ticks the track's clock. */
  readonly isCounted: boolean;
  readonly companions: readonly StepMark[];
}

export interface Step {
  readonly waits: readonly { readonly clock: number; readonly count: number }[];
  readonly drains: readonly number[];
  readonly interlocks: readonly { readonly after: number; readonly frees?: number; readonly operands: Operands }[];
  readonly checks: readonly StepCheck[];
  readonly ticks: readonly { readonly clock: number; readonly amount: number }[];
  readonly marks: readonly StepMark[];
}

export class Steps {
  readonly tracks: readonly Track[];
  readonly clocks: readonly Clock[];
  readonly #steps = new Map<Instruction, Step>();

  constructor(readonly timings: Timings) {
    const { rules, interlocks } = timings.table;
    const cases = rules.filter(({ certainty }) => certainty === "certain").flatMap((rule) => rule.cases);
    const needed = new Set([...cases, ...interlocks].map(({ after }) => after));
    for (const { also = [], certainIf } of cases) for (const track of [...also, certainIf]) needed.add(track);
    for (const track of needed) for (const other of [track?.onlyIf, ...track?.companions ?? []]) needed.add(other);
    this.tracks = timings.tracks.filter((track) => needed.has(track));
    this.clocks = [...new Set(this.tracks.map(({ clock }) => clock))];
  }

  of(instruction: Instruction): Step {
    let step = this.#steps.get(instruction);
    if (!step) this.#steps.set(instruction, step = this.#describe(instruction));
    return step;
  }

  #describe({ isa, opcode, words }: Instruction): Step {
    const timing = this.timings.of(opcode, words, 0), uses = listUses(isa, opcode, words, 0);
    const trackOf = (track: Track): number => this.tracks.indexOf(track);
    const clockOf = (clock: Clock): number => this.clocks.indexOf(clock);
    const named = (bits: number): Operands =>
      bits === ALL_PLACES ? undefined : uses.filter((use) => bits >> useBit(use) & 1);
    const hasPlaces = ({ operands }: { operands: Operands }): boolean => operands?.length !== 0;
    const markOf = ({ track, operands, length, tag }: Mark): StepMark => ({
      track: trackOf(track),
      operands: named(operands),
      length,
      tag,
      onlyIf: track.onlyIf && trackOf(track.onlyIf),
      isCounted: timing.ticks.some(({ clock }) => clock === track.clock),
      companions: timing.marks.filter((other) => track.companions?.includes(other.track)).map(markOf),
    });
    const isCompanion = (track: Track): boolean => this.tracks.some(({ companions }) => companions?.includes(track));
    return {
      waits: timing.waits.map(({ clock, count }) => ({ clock: clockOf(clock), count })).filter(({ clock }) =>
        clock >= 0
      ),
      drains: timing.mayDrain.map(clockOf).filter((clock) => clock >= 0),
      interlocks: timing.interlocks.map(({ interlock: { after, frees }, operands }) => {
        return { after: trackOf(after), frees: frees && clockOf(frees), operands: named(operands) };
      }).filter((each) => each.after >= 0 && each.frees !== -1 && hasPlaces(each)),
      checks: timing.checks.filter(({ rule }) => rule.certainty === "certain").map((check) => {
        const { rule, slack, except, case: { after, also = [], certainIf } } = check;
        const conditions = [...also, ...certainIf ? [certainIf] : []].map(trackOf);
        return { rule, slack, except, operands: named(check.operands), after: after && trackOf(after), conditions };
      }).filter(hasPlaces),
      ticks: timing.ticks.map(({ clock, amount }) => ({ clock: clockOf(clock), amount })).filter(({ clock }) =>
        clock >= 0
      ),
      marks: timing.marks.filter(({ track }) => trackOf(track) >= 0 && !isCompanion(track)).map(markOf).filter(
        hasPlaces,
      ),
    };
  }
}
