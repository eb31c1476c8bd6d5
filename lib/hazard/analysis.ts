/**
 * The one forward analysis of hazards. It carries marks through every block, round loops and into calls, until nothing
 * changes. A state has at most one mark for each cell, and a mark only ever grows, up to its length; so the time is
 * linear in the code.
 *
 * A visit to a block may take its shortfalls as mended. Only the last visit counts: the block's state is then final, and
 * what earlier visits passed on can only have made later code more careful.
 *
 * @module
 */

import { BlockFlag, NO_BLOCK } from "../analysis/graph.ts";
import type { Program } from "../analysis/program.ts";
import { entryOf } from "../support/cached.ts";
import { BlockWalk, type Request, type Shortfall } from "./block_walk.ts";
import { FlowGraph } from "./flow_graph.ts";
import { Note, PLACES, Row, type State, WAVE } from "./marks.ts";
import { States } from "./states.ts";
import type { Steps } from "./steps.ts";
import { stepsFor, timed } from "./timed.ts";
import { Worklist } from "./worklist.ts";

export type { Shortfall };

/** In nodes. Without a limit, many findings on one long way would take quadratic time. */
const LONGEST_TRACE = 64;

export class HazardAnalysis {
  /** In address order, and for one instruction in the order in which its mends must stand. */
  readonly shortfalls: readonly Shortfall[];
  /** By producer, the site of a removed wait that would have retired its mark. */
  readonly removedWaits = new Map<number, number>();
  /** By node of the flow graph, the marks that arrive. */
  readonly #entering: State[] = [];
  readonly #steps: Steps | undefined;

  constructor(readonly program: Program, request: Request) {
    const { timings, rules } = request;
    const hasCalls = program.graph.functions.some(({ isSelfContained }) => !isSelfContained);
    const steps = stepsFor(timings, rules, timed(program)(timings).present, hasCalls);
    this.#steps = steps;
    if (steps !== undefined && hasCalls) this.#startFromCounts(steps, request);
    this.shortfalls = steps ? this.#solve(new BlockWalk(program, request, steps, this.removedWaits), request) : [];
  }

  /**
   * The blocks through which a mark came to a shortfall, and the instruction that made it. Of a long way, only the end
   * is traced, so the first block need not be that instruction's.
   */
  trace({ index, cell, notes, producer }: Shortfall): { producer: number; blocks: number[] } {
    const { blockCount } = this.program.graph;
    const nodes = [this.program.blockOf(index)];
    for (let node = nodes[0], note = notes; note & Note.Entered && nodes.length < LONGEST_TRACE;) {
      const state = this.#entering[node];
      let row = 0;
      while (row < state.length && state[row] !== cell) row += Row.Length;
      if (row === state.length || (node = state[row + Row.From]) < 0) break;
      [producer, note] = [state[row + Row.Producer], state[row + Row.Note]];
      if (note & Note.Entered && nodes.includes(node)) break;
      nodes.push(node);
    }
    return { producer, blocks: nodes.filter((node) => node < blockCount).reverse() };
  }

  /**
   * A count may grow by one for each way round a cycle, and calls can tie the whole program into one. Alone, counts are
   * cheap to follow, so they are settled first.
   */
  #startFromCounts({ tracks }: Steps, request: Request): void {
    if (!tracks.some(({ isCount }) => isCount)) return;
    const rules = request.rules.filter(({ cases }) => cases.every(({ after }) => after?.kind === "count"));
    if (rules.length === request.rules.length) return;
    const counts = new HazardAnalysis(this.program, { ...request, rules, lists: undefined });
    const numbers = counts.#steps?.tracks.map(({ track }) => tracks.findIndex((own) => own.track === track)) ?? [];
    for (const state of counts.#entering) {
      for (let row = 0; row < state.length; row += Row.Length) {
        state[row] = numbers[state[row] / PLACES | 0] * PLACES + WAVE;
      }
      this.#entering.push(state);
    }
  }

  #solve(walk: BlockWalk, { calls }: Request): Shortfall[] {
    const { graph } = this.program;
    const flow = new FlowGraph(graph, calls);
    const states = new States(walk.steps);
    const entering = this.#entering;
    const work = new Worklist(flow.order());
    while (entering.length < flow.onward.length) entering.push([]);
    const pass = (state: State, nodes: readonly number[]): void => {
      for (let n = 0; n < nodes.length && state.length > 0; n++) {
        const node = nodes[n];
        if (entering[node].length === 0) entering[node] = state.slice();
        else if (!states.join(entering[node], state)) continue;
        work.add(node);
      }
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
      const onward = flow.onward[block].length > 0 ? walk.board.save(block) : undefined;
      if (onward !== undefined) pass(onward, flow.onward[block]);
      if (flow.jumps[block].length === 0) return;
      const state = walk.jump(block) || onward === undefined ? walk.board.save(block) : onward;
      if (!(graph.flags[block] & (BlockFlag.Calls | BlockFlag.Returns))) return pass(state, flow.jumps[block]);
      const back = flow.returnOf.get(block);
      pass(states.acrossJump(state, back !== undefined && flow.jumps[block].length === 1), flow.jumps[block]);
      if (back !== undefined && states.join(entryOf(atCalls, block, () => []), state)) work.add(back);
    };
    const visitEmptyNode = (node: number): void => {
      const state = states.passedOn(entering[node], node);
      const call = flow.callOf.get(node);
      pass(call === undefined ? state : states.afterCall(state, atCalls.get(call) ?? []), flow.onward[node]);
    };
    for (let node; (node = work.take()) !== undefined;) {
      if (node < graph.blockCount) visitBlock(node);
      else visitEmptyNode(node);
    }
    return [...found].sort(([a], [b]) => a - b).flatMap(([, shortfalls]) => shortfalls);
  }
}
