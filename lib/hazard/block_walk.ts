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
import { usesOf } from "../isa/rules/uses.ts";
import { decodedId, decodedWords, Flow, type Isa } from "../isa/types.ts";
import { cached, entryOf } from "../support/cached.ts";
import { InternalError } from "../support/errors.ts";
import { HitFinder } from "./hits.ts";
import { jumpTiming } from "./jumps.ts";
import { FIRST_VGPR_PLACE, type Hit, Note, type State } from "./marks.ts";
import type { NewWay } from "./new_ways.ts";
import type { Removal } from "./removals.ts";
import { Scoreboard } from "./scoreboard.ts";
import type { Step, Steps } from "./steps.ts";
import { timed } from "./timed.ts";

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

export class BlockWalk {
  readonly board: Scoreboard;
  readonly #finder: HitFinder;
  readonly #ids: Uint32Array;
  readonly #useStarts: Uint32Array;
  readonly #jump: Step;
  readonly #drainedByJumps: readonly number[];
  #shortfalls: Shortfall[] = [];

  constructor(
    readonly program: Program,
    readonly request: Request,
    readonly steps: Steps,
    readonly removedWaits: Map<number, number>,
  ) {
    this.board = new Scoreboard(steps);
    this.#finder = new HitFinder(this.board);
    this.board.operands.uses = usesOf(program.table).uses;
    this.#useStarts = usesOf(program.table).starts;
    const { ids, present } = timed(program)(request.timings);
    this.#ids = ids;
    for (const timing of present) steps.of(timing);
    this.#jump = steps.of(jumpTiming(program, request.timings));
    this.#drainedByJumps = steps.clocks.flatMap(({ isDrainedByJump }, clock) => isDrainedByJump ? clock : []);
  }

  run(block: number, state: State): Shortfall[] {
    const { board, program, steps: { byId, exitChecks }, request: { removals, expectsJumps } } = this;
    const { blockStarts, encodings, at, graph, space: { sourceWords } } = program;
    const ids = this.#ids;
    const useStarts = this.#useStarts;
    const modes = bankModes(program);
    board.operands.agprPlace = FIRST_VGPR_PLACE + agprBase(program, block);
    const last = blockStarts[block + 1] - 1;
    const exit = graph.flags[block] & BlockFlag.Calls
      ? "call"
      : graph.flags[block] & BlockFlag.Returns
      ? "return"
      : undefined;
    if (this.#shortfalls.length > 0) this.#shortfalls = [];
    const flow = program.isa.flow[program.ids[last]];
    board.load(state);
    this.#finder.startBlock();
    if (expectsJumps) { for (const mark of this.#jump.marks) board.lengthen(mark, blockStarts[block], Note.Added); }
    for (let index = blockStarts[block]; index <= last; index++) {
      if (removals?.has(index)) this.#remove(removals.get(index)!, index);
      if (index === last && exit !== undefined) this.#meet(exitChecks[exit], index, false, false);
      if (index === last && expectsJumps && (exit !== undefined || hasDirectTarget(flow))) {
        // No mend can stand between this instruction and a jump on the way to the next block.
        board.operands.start = 0;
        this.#meet(this.#jump, index, true, false, true);
      }
      const step = byId[ids[index]]!;
      if (step.isEmpty) continue;
      const isAdded = at[index] >= sourceWords;
      board.operands.start = useStarts[encodings[index]];
      board.operands.bankMode = modes[index];
      if (step.begins) board.begin(step, index);
      if (this.#finder.mayHit(step)) this.#meet(step, index, isAdded, false);
      board.finish(step, index, isAdded ? Note.Added : 0);
    }
    if (expectsJumps && flow === Flow.Next) {
      // There may be no jump after all, so it gets no credit for its ticks.
      board.operands.start = 0;
      this.#meet(this.#jump, last, true, true);
      for (const mark of this.#jump.marks) board.mark(mark, last, Note.Added);
    }
    const way = this.request.newWays?.get(block);
    if (way?.falls) this.#take(way);
    return this.#shortfalls;
  }

  /** Takes the jump that ends the block, and says whether that may have changed marks. */
  jump(block: number): boolean {
    const way = this.request.newWays?.get(block);
    if (way !== undefined) this.#take(way);
    const busy = this.#drainedByJumps.filter((clock) => this.board.isBusy(clock));
    for (const clock of busy) this.board.wait(clock, 0);
    return busy.length > 0 || way !== undefined;
  }

  #take({ clocks, note }: NewWay): void {
    this.steps.clocks.forEach((clock, number) => clocks.includes(clock) && this.board.noteAll(number, note));
  }

  #meet(step: Step, index: number, isAdded: boolean, isAfter: boolean, isMend: boolean = false): void {
    const { request } = this;
    const settled: Hit["check"][] = [];
    for (let round = 0; this.#finder.mayHit(step); round++) {
      const hits = this.#finder.hits(step).filter(({ check }) => !settled.includes(check));
      if (round === MOST_MENDS) throw new InternalError(`No mend settles ${hits.map(({ check }) => check.rule.name)}`);
      const wanted = hits.filter((hit) => request.wants(hit, index, isAdded));
      if (wanted.length === 0) {
        for (const hit of isMend || isAfter ? [] : hits) {
          if (request.listsOnce) this.#finder.mute(hit);
          if (request.lists?.(hit)) {
            this.#shortfalls.push({ ...hit, index, isAfter, isWanted: false, mend: mendFor(hit) });
          }
        }
        return;
      }
      // Of the waits on one counter, the strongest serves for all.
      const rivals = wanted.filter(({ check }) => check.track?.clock === wanted[0].check.track?.clock);
      const hit = rivals.reduce((worst, other) => other.missing > worst.missing ? other : worst);
      const mend = mendFor(hit);

      if (mend === undefined) settled.push(hit.check);
      else this.#insert(mend, index, isAfter);
      const notes = rivals.reduce((all, other) => all | other.notes & Note.Unwaited, hit.notes);
      const { producer } = rivals.find((other) => other.notes & Note.Unwaited) ?? hit;
      this.#shortfalls.push({ ...hit, producer, notes, index, isAfter, isWanted: true, mend });
    }
  }

  /** A mend may itself fall short. What mends that comes first. */
  #insert(text: string, index: number, isAfter: boolean): void {
    const { board, program: { isa }, request: { timings } } = this;
    const { start } = board.operands;
    board.operands.start = 0;
    const known = timingsOfText(isa)(timings);
    for (const timing of entryOf(known, text, () => timingsOfWords(isa, timings, assemble(isa, text)))) {
      const step = this.steps.of(timing);
      board.begin(step, index);
      this.#meet(step, index, true, isAfter, true);
      board.finish(step, index, Note.Added);
    }
    board.operands.start = start;
  }

  #remove({ waits, ticks, isDeclared }: Removal, index: number): void {
    const { board, steps: { clocks } } = this;
    for (const { clock: removed, count } of waits) {
      const clock = clocks.indexOf(removed);
      if (clock < 0) continue;
      if (isDeclared) board.wait(clock, count);
      else for (const producer of board.noteAll(clock, Note.Unwaited, count)) this.removedWaits.set(producer, index);
    }
    for (const { clock: removed, amount } of ticks) {
      const clock = clocks.indexOf(removed);
      if (clock >= 0 && isDeclared) board.tick(clock, amount);
      else if (clock >= 0) board.noteAll(clock, Note.Weakened);
    }
  }
}

function mendFor({ check, missing }: Hit): string | undefined {
  return check.case.mend?.(missing);
}
