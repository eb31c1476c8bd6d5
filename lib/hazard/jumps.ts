/**
 * Where a jump that layout adds would itself break a rule: between a wait and an instruction that allows nothing after
 * it, or between an instruction and what must come next. Only tracks of the wave matter, since a jump borrows its
 * registers with the waits that they need.
 *
 * @module
 */

import type { Program } from "../analysis/program.ts";
import { timingsFor } from "../isa/rules/tables.ts";
import type { Check, Timing, Timings } from "../isa/rules/timing.ts";
import type { Track } from "../isa/rules/types.ts";
import { decodedId } from "../isa/types.ts";
import { cached } from "../support/cached.ts";
import type { Target } from "../target/target.ts";
import { timed } from "./timed.ts";

/** A far jump's first instruction does all that a branch does, and has a result besides. */
export function jumpTiming({ isa, emit }: Target, timings: Timings): Timing {
  const words = Uint32Array.from(emit.farJump.words(0, 0, 0, 0));
  return timings.of(isa.opcode(decodedId(isa.decode(words, 0, words.length))), words, 0);
}

const isOnWave = ({ rule, case: { after } }: Check): boolean =>
  after?.kind === "wave" && rule.certainty !== "addresses";
const meets = ({ checks }: Timing, track: Track): boolean =>
  checks.some((check) => isOnWave(check) && check.case.after === track);
const lengthOn = ({ marks }: Timing, track: Track): number => marks.find((mark) => mark.track === track)?.length ?? 0;
const ticksOn = ({ ticks, waits }: Timing, { clock }: Track): number =>
  waits.some((wait) => wait.clock === clock && wait.count === 0)
    ? Infinity
    : ticks.find((tick) => tick.clock === clock)?.amount ?? 0;

/** By instruction, 1 if no jump may come between it and the one before. */
export const barredJumps: (program: Program) => Uint8Array = cached((program: Program) => {
  const timings = timingsFor(program.isa, "a0", program.object.xnack);
  const { ids, present } = timed(program)(timings);
  const jump = jumpTiming(program.target, timings);
  const barred = new Uint8Array(program.length + 1);
  const byId = (track: Track): { ticks: number; length: number; isSecond: boolean }[] =>
    timings.all.map((each) => ({
      ticks: ticksOn(each, track),
      length: lengthOn(each, track),
      isSecond: meets(each, track),
    }));

  for (const track of jump.checks.filter(isOnWave).map((check) => check.case.after!)) {
    if (!present.some((timing) => lengthOn(timing, track) > 0)) continue;
    const facts = byId(track);
    for (let index = 0, left = 0; index < program.length; index++) {
      left = Math.max(left - facts[ids[index]].ticks, facts[ids[index]].length);
      if (left > 0) barred[index + 1] = 1;
    }
  }
  for (const { track, length } of jump.marks) {
    if (!present.some((timing) => meets(timing, track))) continue;
    const facts = byId(track);
    // `gap` counts the ticks up to an instruction that would meet the jump's mark, unless one as long comes first.
    for (let index = program.length - 1, gap = Infinity; index > 0; index--) {
      const own = facts[ids[index]];
      gap = own.isSecond && own.ticks < Infinity ? 0 : own.length >= length ? Infinity : gap + own.ticks;
      if (gap < length && facts[ids[index - 1]].length < length) barred[index] = 1;
    }
  }
  return barred;
});
