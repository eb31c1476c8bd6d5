/**
 * Takes the scoreboard through one block. Where the caller wants a shortfall mended, the walk goes on as if the mend were
 * there. One missing wait is then one shortfall, and each mend is the least that is still needed.
 *
 * @module
 */

import { agprBase } from "../analysis/agprs.ts";
import { bankModes } from "../analysis/banks.ts";
import type { Calls } from "../analysis/calls.ts";
import { BlockFlag } from "../analysis/graph.ts";
import type { Program } from "../analysis/program.ts";
import { hasDirectTarget } from "../analysis/reach.ts";
import { assemble } from "../isa/assemble.ts";
import type { Timing, Timings } from "../isa/rules/timing.ts";
import type { Rule } from "../isa/rules/types.ts";
import { type Uses, usesOf } from "../isa/rules/uses.ts";
import { decodedId, decodedWords, Flow, type Isa } from "../isa/types.ts";
import { cached, entryOf } from "../support/cached.ts";
import { InternalError } from "../support/errors.ts";
import type { Target } from "../target/target.ts";
import { type Hit, HitFinder } from "./hits.ts";
import { jumpTiming } from "./jumps.ts";
import { FIRST_VGPR_PLACE, Note } from "./marks.ts";
import type { NewWay } from "./new_ways.ts";
import type { Removal } from "./removals.ts";
import { Scoreboard } from "./scoreboard.ts";
import type { States } from "./states.ts";
import type { Step, Steps } from "./steps.ts";
import { type Timed, timed } from "./timed.ts";

/** No instruction needs nearly so many. */
const MOST_MENDS = 100;

export interface Shortfall extends Hit {
  readonly index: number;
  /** Whether it is a jump that layout might put after that instruction which falls short. */
  readonly isAfter: boolean;
  /** Whether the analysis went on as if it were mended. */
  readonly isWanted: boolean;
  /** What to put before the instruction, if anything would do. */
  readonly mend: string | undefined;
}

/** Its callbacks must not start another analysis: all analyses share one scoreboard. */
export interface Request {
  readonly timings: Timings;
  readonly rules: readonly Rule[];
  /** Without them, a call may go to any entry, and a return to any call. */
  readonly calls?: Calls;
  /** Whether to take a shortfall as mended. `isAdded` if it is added code that falls short, a mend included. */
  wants(hit: Hit, index: number, isAdded: boolean): boolean;
  /** Whether to list one that is not wanted. */
  lists?(hit: Hit): boolean;
  /** By the first instruction of a site, what the source did there and its replacement does not. */
  readonly removals?: ReadonlyMap<number, Removal>;
  /** By block, its ways on that the source did not have. */
  readonly newWays?: ReadonlyMap<number, NewWay>;
  /** Whether a mark on the wave that is not wanted once never is, and need be listed only once in a block. */
  readonly listsOnce?: boolean;
  /** Whether layout may put a jump at either end of a block. */
  readonly expectsJumps?: boolean;
}

const timingsOfText = cached((_: Isa) => cached((_: Timings) => new Map<string, Timing[]>()));

function timingsOfWords(isa: Isa, timings: Timings, words: Uint32Array): Timing[] {
  const found: Timing[] = [];
  for (let at = 0, decoded; at < words.length; at += decodedWords(decoded)) {
    found.push(timings.of(isa.opcode(decodedId(decoded = isa.decode(words, at, words.length))), words, at));
  }
  return found;
}

const jumpTimings = cached((target: Target) => cached((timings: Timings) => jumpTiming(target, timings)));

/** One walk runs at a time, and a scoreboard is too large to make for each. */
const board = new Scoreboard();
const finder = new HitFinder(board);

export class BlockWalk {
  readonly board: Scoreboard = board;
  readonly #ids: Timed["ids"];
  readonly #uses: Uses;
  readonly #modes: Uint16Array;
  readonly #jump: Step;
  readonly #removals: Request["removals"];
  readonly #newWays: Request["newWays"];
  readonly #expectsJumps: boolean;
  #shortfalls: Shortfall[] | undefined;

  constructor(
    readonly program: Program,
    readonly request: Request,
    readonly steps: Steps,
    readonly removedWaits: Map<number, number>,
  ) {
    const { ids, present } = timed(program)(request.timings);
    for (const timing of present) steps.of(timing);
    this.#ids = ids;
    this.#uses = usesOf(program.table);
    this.#modes = bankModes(program);
    this.#jump = steps.of(jumpTimings(program.target)(request.timings));
    this.#removals = request.removals;
    this.#newWays = request.newWays;
    this.#expectsJumps = request.expectsJumps ?? false;
    board.use(steps);
  }

  /** Gives the block's shortfalls, if it has any. */
  run(block: number, entering: States): Shortfall[] | undefined {
    const { program } = this;
    const first = program.blockStarts[block];
    const last = program.blockStarts[block + 1] - 1;
    const flags = program.graph.flags[block];
    const flow = program.isa.flow[program.ids[last]];
    this.#shortfalls = undefined;
    board.operands.agprPlace = FIRST_VGPR_PLACE + agprBase(program, block);
    board.load(entering.rows, entering.starts[block], entering.ends[block]);
    finder.startBlock();
    const isIdle = entering.starts[block] === entering.ends[block] && !this.#expectsJumps;
    if (this.#expectsJumps) {
      for (let mark = this.#jump.marks; mark !== undefined; mark = mark.next) board.lengthen(mark, first, Note.Added);
    }
    this.#walk(isIdle ? this.#skipPassive(first, last) : first, last);
    this.#removeAt(last);
    const exits = flags & (BlockFlag.Calls | BlockFlag.Returns);
    board.operands.named = 0;
    if (exits) this.#meet(this.steps.exitChecks[flags & BlockFlag.Calls ? "call" : "return"], last, false, false);
    // No mend can stand between this instruction and a jump on the way to the next block.
    if (this.#expectsJumps && (exits || hasDirectTarget(flow))) this.#meet(this.#jump, last, true, false, true);
    this.#step(last, last + 1);
    if (this.#expectsJumps && flow === Flow.Next) {
      // There may be no jump after all, so it gets no credit for its ticks.
      board.operands.named = 0;
      this.#meet(this.#jump, last, true, true);
      for (let mark = this.#jump.marks; mark !== undefined; mark = mark.next) board.mark(mark, last, Note.Added);
    }
    const way = this.#newWays?.get(block);
    if (way?.falls) this.#take(way);
    return this.#shortfalls;
  }

  /** Takes the jump that ends the block, and says whether that may have changed marks. */
  jump(block: number): boolean {
    const way = this.#newWays?.get(block);
    if (way !== undefined) this.#take(way);
    let hasDrained = false;
    for (const clock of this.steps.drainedByJumps) {
      if (!clock.isBusy) continue;
      board.wait(clock, 0);
      hasDrained = true;
    }
    return hasDrained || way !== undefined;
  }

  /** While no mark is pending, a wait or a tick changes nothing that a later mark could tell. */
  #skipPassive(index: number, end: number): number {
    const { byId } = this.steps;
    const ids = this.#ids;
    while (index < end && byId[ids[index]]!.isPassive) index++;
    return index;
  }

  #walk(first: number, end: number): void {
    if (this.#removals === undefined) return this.#step(first, end);
    for (let index = first; index < end; index++) {
      this.#removeAt(index);
      this.#step(index, index + 1);
    }
  }

  /** Runs the instructions up to `end`. */
  #step(first: number, end: number): void {
    const { encodings, at, space: { sourceWords } } = this.program;
    const { uses, starts } = this.#uses;
    const { byId } = this.steps;
    const ids = this.#ids;
    const modes = this.#modes;
    for (let index = first; index < end; index++) {
      const step = byId[ids[index]]!;
      const isAdded = at[index] >= sourceWords;
      if (step.namesOperands) board.operands.select(uses, starts[encodings[index]], modes[index]);
      if (step.begins) board.begin(step, index);
      if (finder.mayHit(step)) this.#settle(step, index, isAdded, false, false);
      board.finish(step, index, isAdded ? Note.Added : 0);
    }
  }

  #take({ clocks, note }: NewWay): void {
    for (const live of this.steps.clocks) if (clocks.includes(live.clock)) board.noteAll(live, note);
  }

  #meet(step: Step, index: number, isAdded: boolean, isAfter: boolean, isMend: boolean = false): void {
    if (finder.mayHit(step)) this.#settle(step, index, isAdded, isAfter, isMend);
  }

  /** Mends or lists what a step hits, once `mayHit` has passed. */
  #settle(step: Step, index: number, isAdded: boolean, isAfter: boolean, isMend: boolean): void {
    const { request } = this;
    let settled: Hit["check"][] | undefined;
    for (let round = 0; round === 0 || finder.mayHit(step); round++) {
      let hits = finder.hits(step);
      if (settled !== undefined) hits = without(hits, settled);
      if (round === MOST_MENDS) throw new InternalError(`No mend settles ${hits.map(({ check }) => check.rule.name)}`);
      let wanted: Hit[] | undefined;
      for (const hit of hits) if (request.wants(hit, index, isAdded)) (wanted ??= []).push(hit);
      if (wanted === undefined) return isMend || isAfter ? undefined : this.#list(hits, index);
      const hit = strongest(wanted);
      const mend = mendFor(hit);
      if (mend === undefined) (settled ??= []).push(hit.check);
      else this.#insert(mend, index, isAfter);
      (this.#shortfalls ??= []).push(shortfallOf(hit, index, isAfter, true, mend));
    }
  }

  #list(hits: readonly Hit[], index: number): void {
    const { request } = this;
    for (const hit of hits) {
      if (request.listsOnce) finder.mute(hit);
      if (request.lists?.(hit)) (this.#shortfalls ??= []).push(shortfallOf(hit, index, false, false, mendFor(hit)));
    }
  }

  /** A mend may itself fall short. What mends that comes first. */
  #insert(text: string, index: number, isAfter: boolean): void {
    const { program: { isa }, request: { timings } } = this;
    const { named } = board.operands;
    board.operands.named = 0;
    const known = timingsOfText(isa)(timings);
    for (const timing of entryOf(known, text, () => timingsOfWords(isa, timings, assemble(isa, text)))) {
      const step = this.steps.of(timing);
      board.begin(step, index);
      this.#meet(step, index, true, isAfter, true);
      board.finish(step, index, Note.Added);
    }
    board.operands.named = named;
  }

  #removeAt(index: number): void {
    const removal = this.#removals?.get(index);
    if (removal === undefined) return;
    for (const { clock: removed, count } of removal.waits) {
      const clock = this.steps.clockFor(removed);
      if (clock === undefined) continue;
      if (removal.isDeclared) board.wait(clock, count);
      else for (const producer of board.noteAll(clock, Note.Unwaited, count)) this.removedWaits.set(producer, index);
    }
    for (const { clock: removed, amount } of removal.ticks) {
      const clock = this.steps.clockFor(removed);
      if (clock === undefined) continue;
      if (removal.isDeclared) clock.tick(amount);
      else board.noteAll(clock, Note.Weakened);
    }
  }
}

function without(hits: readonly Hit[], checks: readonly Hit["check"][]): Hit[] {
  return hits.filter(({ check }) => !checks.includes(check));
}

/** Of the waits on the first hit's counter, the strongest serves for all. It names a mark that has lost its wait. */
function strongest(hits: readonly Hit[]): Hit {
  if (hits.length === 1) return hits[0];
  const rivals = hits.filter(({ check }) => check.track?.clock === hits[0].check.track?.clock);
  const hit = rivals.reduce((worst, other) => other.missing > worst.missing ? other : worst);
  const unwaited = rivals.find(({ notes }) => notes & Note.Unwaited);
  return unwaited === undefined ? hit : { ...hit, producer: unwaited.producer, notes: hit.notes | Note.Unwaited };
}

function mendFor({ check, missing }: Hit): string | undefined {
  return check.case.mend?.(missing);
}

function shortfallOf(
  hit: Hit,
  index: number,
  isAfter: boolean,
  isWanted: boolean,
  mend: string | undefined,
): Shortfall {
  const { check, cell, missing, producer, notes } = hit;
  return { check, cell, missing, producer, notes, index, isAfter, isWanted, mend };
}
