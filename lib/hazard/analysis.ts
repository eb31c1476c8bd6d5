/**
 * The one forward analysis of hazards. It carries marks through every block, round loops and into calls, until nothing
 * changes. A state has at most one mark for each cell, and a mark only ever grows, up to its length; so the time is
 * linear in the code.
 *
 * Where the caller wants a shortfall mended, the analysis goes on as if the mend were there. One missing wait is then one
 * shortfall, and each mend is the least that is still needed. Only a block's last visit counts: its state is then final,
 * and what earlier visits passed on can only have made later code more careful.
 *
 * @module
 */

import { bankModes } from "../analysis/banks.ts";
import type { Calls } from "../analysis/calls.ts";
import { BlockFlag, NO_BLOCK } from "../analysis/graph.ts";
import type { Program } from "../analysis/program.ts";
import { assemble } from "../isa/assemble.ts";
import type { Timing, Timings } from "../isa/rules/timing.ts";
import type { Clock, Rule } from "../isa/rules/types.ts";
import { usesOf } from "../isa/rules/uses.ts";
import { decodedId, decodedWords, Flow, type Isa } from "../isa/types.ts";
import { cached, entryOf } from "../support/cached.ts";
import { InternalError } from "../support/errors.ts";
import { FlowGraph } from "./flow_graph.ts";
import type { Removal } from "./removals.ts";
import { type Hit, Note, Row, Scoreboard, type State } from "./scoreboard.ts";
import { States } from "./states.ts";
import { possibleCases, type Step, Steps, timed } from "./steps.ts";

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
  /** Whether layout may put a jump between two blocks. */
  readonly expectsJumps?: boolean;
}

const timingsOfText = cached((_: Isa) => cached((_: Timings) => new Map<string, Timing[]>()));

export function timingsOfWords(isa: Isa, timings: Timings, words: Uint32Array): Timing[] {
  const found: Timing[] = [];
  for (let at = 0, decoded; at < words.length; at += decodedWords(decoded)) {
    found.push(timings.of(isa.opcode(decodedId(decoded = isa.decode(words, at, words.length))), words, at));
  }
  return found;
}

export class HazardAnalysis {
  /** In address order, and for one instruction in the order in which its mends must stand. */
  readonly shortfalls: readonly Shortfall[];
  /** By producer, the site of a removed wait that would have retired its mark. */
  readonly removedWaits = new Map<number, number>();
  /** By node of the flow graph, the marks that arrive. */
  readonly #entering: State[] = [];

  constructor(readonly program: Program, request: Request) {
    const { ids, present } = timed(program)(request.timings);
    const hasCalls = program.graph.functions.some(({ isSelfContained }) => !isSelfContained);
    const cases = possibleCases(request.rules, present, hasCalls);
    const steps = cases.size === 0 ? undefined : new Steps(request.timings, cases, present);
    this.shortfalls = steps === undefined
      ? []
      : this.#solve(new BlockWalk(program, request, steps, ids, present, this.removedWaits), request);
  }

  /** The blocks through which a mark came to a shortfall, and the instruction that made it in the first of them. */
  trace({ index, cell, notes, producer }: Shortfall): { producer: number; blocks: number[] } {
    const { blockCount } = this.program.graph;
    const nodes = new Set([this.program.blockOf(index)]);
    const blocks = [...nodes];
    for (let node = blocks[0], note = notes; note & Note.Entered;) {
      const state = this.#entering[node];
      let row = 0;
      while (row < state.length && state[row] !== cell) row += Row.Length;
      if (row === state.length || (node = state[row + Row.From]) < 0) break;
      [producer, note] = [state[row + Row.Producer], state[row + Row.Note]];
      if (nodes.has(node) && note & Note.Entered) break;
      nodes.add(node);
      if (node < blockCount) blocks.push(node);
    }
    return { producer, blocks: blocks.reverse() };
  }

  #solve(walk: BlockWalk, { calls }: Request): Shortfall[] {
    const { graph } = this.program;
    const flow = new FlowGraph(graph, calls);
    const states = new States(walk.steps);
    const entering = this.#entering;
    const isDirty = new Uint8Array(flow.onward.length).fill(1);
    while (entering.length < isDirty.length) entering.push([]);
    const pass = (state: State, nodes: readonly number[]): void => {
      for (const node of nodes) if (states.join(entering[node], state)) isDirty[node] = 1;
    };
    const [atLaunch, atCall, atReturn] = (["launch", "call", "return"] as const).map((kind) => states.atStart(kind));
    graph.flags.forEach((flags, block) => {
      if (flags & BlockFlag.KernelEntry) pass(atLaunch, [block]);
      if (flags & BlockFlag.CallableEntry) pass(atCall, [block]);
      if (flags & BlockFlag.Calls && graph.next[block] !== NO_BLOCK) pass(atReturn, [graph.next[block]]);
    });

    const found = new Map<number, Shortfall[]>();
    const atCalls = new Map<number, State>();
    const visitBlock = (block: number): void => {
      const shortfalls = walk.run(block, entering[block]);
      if (shortfalls.length > 0) found.set(block, shortfalls);
      else found.delete(block);
      if (flow.onward[block].length > 0) pass(walk.board.save(block), flow.onward[block]);
      if (flow.jumps[block].length === 0) return;
      walk.jump();
      const state = walk.board.save(block);
      if (!(graph.flags[block] & (BlockFlag.Calls | BlockFlag.Returns))) return pass(state, flow.jumps[block]);
      const back = flow.returnOf.get(block);
      pass(states.acrossJump(state, back !== undefined && flow.jumps[block].length === 1), flow.jumps[block]);
      if (back !== undefined && states.join(entryOf(atCalls, block, () => []), state)) isDirty[back] = 1;
    };
    const visitEmptyNode = (node: number): void => {
      const state = states.passedOn(entering[node], node);
      const call = flow.callOf.get(node);
      pass(call === undefined ? state : states.afterCall(state, atCalls.get(call) ?? []), flow.onward[node]);
    };
    const order = flow.order();
    while (isDirty.includes(1)) {
      for (const node of order) {
        if (isDirty[node] === 0) continue;
        isDirty[node] = 0;
        if (node < graph.blockCount) visitBlock(node);
        else visitEmptyNode(node);
      }
    }
    return [...found].sort(([a], [b]) => a - b).flatMap(([, shortfalls]) => shortfalls);
  }
}

/** Takes the scoreboard through one block. */
class BlockWalk {
  readonly board: Scoreboard;
  /** By the id of a timing. */
  readonly #steps: Step[];
  readonly #jump: Step;
  readonly #drainedByJumps: readonly number[];
  #shortfalls: Shortfall[] = [];

  constructor(
    readonly program: Program,
    readonly request: Request,
    readonly steps: Steps,
    readonly ids: Uint32Array,
    present: readonly Timing[],
    readonly removedWaits: Map<number, number>,
  ) {
    this.board = new Scoreboard(steps);
    this.board.uses = usesOf(program.table).uses;
    this.#steps = Array(request.timings.all.length).fill(steps.exitChecks.call);
    for (const timing of present) this.#steps[timing.id] = steps.of(timing);
    const branch = Uint32Array.of(program.target.emit.branch(0, 4));
    this.#jump = steps.of(timingsOfWords(program.isa, request.timings, branch)[0]);
    this.#drainedByJumps = steps.clocks.flatMap(({ isDrainedByJump }, clock) => isDrainedByJump ? clock : []);
  }

  run(block: number, state: State): Shortfall[] {
    const { board, program, ids, request: { removals, expectsJumps } } = this;
    const { blockStarts, encodings, at, graph, space: { sourceWords } } = program;
    const [steps, modes, useStarts] = [this.#steps, bankModes(program), usesOf(program.table).starts];
    const last = blockStarts[block + 1] - 1;
    const exit = graph.flags[block] & BlockFlag.Calls
      ? "call"
      : graph.flags[block] & BlockFlag.Returns
      ? "return"
      : undefined;
    if (this.#shortfalls.length > 0) this.#shortfalls = [];
    board.load(state);
    for (let index = blockStarts[block]; index <= last; index++) {
      if (removals?.has(index)) this.#remove(removals.get(index)!, index);
      if (index === last && exit !== undefined) this.#meet(this.steps.exitChecks[exit], index, false, false);
      const step = steps[ids[index]];
      if (step.isEmpty) continue;
      const isAdded = at[index] >= sourceWords;
      board.useStart = useStarts[encodings[index]];
      board.bankMode = modes[index];
      board.begin(step, index);
      if (board.mayHit(step)) this.#meet(step, index, isAdded, false);
      board.finish(step, index, isAdded ? Note.Added : 0);
    }
    if (expectsJumps && program.isa.flow[program.ids[last]] === Flow.Next) {
      // There may be no jump after all, so it gets no credit for its ticks.
      board.useStart = 0;
      this.#meet(this.#jump, last, true, true);
      for (const mark of this.#jump.marks) board.mark(mark, last, Note.Added);
    }
    return this.#shortfalls;
  }

  jump(): void {
    for (const clock of this.#drainedByJumps) this.board.wait(clock, 0);
  }

  #meet(step: Step, index: number, isAdded: boolean, isAfter: boolean, isMend: boolean = false): void {
    const { board, request } = this;
    const settled = new Set<Hit["check"]>();
    for (let round = 0; round < MOST_MENDS; round++) {
      const hits = board.hits(step).filter(({ check }) => !settled.has(check));
      const wanted = hits.filter((hit) => request.wants(hit, index, isAdded));
      if (wanted.length === 0) {
        for (const hit of isMend || isAfter ? [] : hits) {
          if (request.lists?.(hit)) {
            this.#shortfalls.push({ ...hit, index, isAfter, isWanted: false, mend: mendFor(hit) });
          }
        }
        return;
      }
      // Of the waits on one counter, the strongest serves for all.
      const rivals = wanted.filter((hit) => clockOf(hit) === clockOf(wanted[0]));
      const hit = rivals.reduce((worst, other) => other.missing > worst.missing ? other : worst);
      const mend = mendFor(hit);

      if (mend === undefined) settled.add(hit.check);
      else this.#insert(mend, index, isAfter);
      const notes = rivals.reduce((all, other) => all | other.notes & Note.Unwaited, hit.notes);
      const { producer } = rivals.find((other) => other.notes & Note.Unwaited) ?? hit;
      this.#shortfalls.push({ ...hit, producer, notes, index, isAfter, isWanted: true, mend });
    }
    throw new InternalError(`No mend settles ${board.hits(step).map(({ check }) => check.rule.name).join(", ")}`);
  }

  /** A mend may itself fall short. What mends that comes first. */
  #insert(text: string, index: number, isAfter: boolean): void {
    const { board, program: { isa }, request: { timings } } = this;
    const { useStart } = board;
    board.useStart = 0;
    const known = timingsOfText(isa)(timings);
    for (const timing of entryOf(known, text, () => timingsOfWords(isa, timings, assemble(isa, text)))) {
      const step = this.steps.of(timing);
      board.begin(step, index);
      if (board.mayHit(step)) this.#meet(step, index, true, isAfter, true);
      board.finish(step, index, Note.Added);
    }
    board.useStart = useStart;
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

function clockOf({ check }: Hit): Clock | undefined {
  return check.track?.track.clock;
}

function mendFor({ check, missing }: Hit): string | undefined {
  return check.case.mend?.(missing);
}
