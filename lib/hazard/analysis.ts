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
import type { Rule } from "../isa/rules/types.ts";
import { cached } from "../support/cached.ts";
import { BlockWalk, type Request, type Shortfall } from "./block_walk.ts";
import { type FlowGraph, flowGraphOf } from "./flow_graph.ts";
import { Note, PLACES, Row, State, WAVE } from "./marks.ts";
import { saveMarks } from "./save.ts";
import { carryAcrossJump, NO_ROW, startingMarks, States } from "./states.ts";
import type { Steps } from "./steps.ts";
import { stepsFor, timed } from "./timed.ts";
import { Worklist } from "./worklist.ts";

export type { Shortfall };

/** In nodes. Without a limit, many findings on one long way would take quadratic time. */
const LONGEST_TRACE = 64;

/** The marks on their way from one node to the next. */
const carried = new State();

const countingRules = cached((rules: readonly Rule[]) =>
  rules.filter(({ cases }) => cases.every(({ after }) => after?.kind === "count"))
);

export class HazardAnalysis {
  /** In address order, and for one instruction in the order in which its mends must stand. */
  readonly shortfalls: Shortfall[] = [];
  /** By producer, the site of a removed wait that would have retired its mark. */
  readonly removedWaits = new Map<number, number>();
  /** By node of the flow graph, the marks that arrive. Undefined if no rule can be broken. */
  readonly #entering: States | undefined;

  constructor(readonly program: Program, request: Request) {
    const { timings, rules, calls } = request;
    const hasCalls = program.graph.functions.some(({ isSelfContained }) => !isSelfContained);
    const steps = stepsFor(timings, rules, timed(program)(timings), hasCalls);
    if (steps === undefined) return;
    const flow = flowGraphOf(program.graph, calls);
    const entering = this.#entering = new States(flow.nodeCount, steps);
    if (hasCalls) this.#startFromCounts(steps, entering, request);
    const solver = new Solver(flow, new BlockWalk(program, request, steps, this.removedWaits), entering);
    for (const found of solver.solve()) for (const shortfall of found ?? []) this.shortfalls.push(shortfall);
  }

  /**
   * The blocks through which a mark came to a shortfall, and the instruction that made it. Of a long way, only the end
   * is traced, so the first block need not be that instruction's. There are none if the mark stayed in its block.
   */
  trace({ index, cell, notes, producer }: Shortfall): { producer: number; blocks: number[] } {
    if (!(notes & Note.Entered)) return { producer, blocks: [] };
    const { blockCount } = this.program.graph;
    const entering = this.#entering!;
    const nodes = [this.program.blockOf(index)];
    for (let node = nodes[0], note = notes; note & Note.Entered && nodes.length < LONGEST_TRACE;) {
      const row = entering.rowOf(node, cell);
      if (row === NO_ROW || (node = entering.rows[row + Row.From]) < 0) break;
      producer = entering.rows[row + Row.Producer];
      note = entering.rows[row + Row.Note];
      if (note & Note.Entered && nodes.includes(node)) break;
      nodes.push(node);
    }
    return { producer, blocks: nodes.filter((node) => node < blockCount).reverse() };
  }

  /**
   * A count may grow by one for each way round a cycle, and calls can tie the whole program into one. Alone, counts are
   * cheap to follow, so they are settled first.
   */
  #startFromCounts({ tracks, counts }: Steps, entering: States, request: Request): void {
    if (counts.length === 0) return;
    const rules = countingRules(request.rules);
    if (rules.length === request.rules.length) return;
    const settled = new HazardAnalysis(this.program, { ...request, rules, lists: undefined }).#entering;
    if (settled === undefined) return;
    const cells = settled.steps.tracks.map(({ track }) => tracks.find((own) => own.track === track)!.firstCell + WAVE);
    const { rows } = settled;
    settled.starts.forEach((start, node) => {
      carried.end = 0;
      for (let row = start; row < settled.ends[node]; row += Row.Length) {
        const cell = cells[rows[row + Row.Cell] / PLACES | 0];
        carried.add(
          cell,
          cell + 1,
          rows[row + Row.Remaining],
          rows[row + Row.Producer],
          rows[row + Row.Note],
          rows[row + Row.From],
        );
      }
      entering.join(node, carried);
    });
  }
}

class Solver {
  readonly #work: Worklist;
  /** By the block of a call, the marks that it takes along. */
  #atCalls: States | undefined;
  /** By block, the shortfalls of its last visit. */
  readonly #found: (Shortfall[] | undefined)[];

  constructor(private readonly flow: FlowGraph, private readonly walk: BlockWalk, private readonly entering: States) {
    this.#work = new Worklist(flow.order, flow.ranks);
    this.#found = new Array(flow.graph.blockCount).fill(undefined);
  }

  solve(): readonly (Shortfall[] | undefined)[] {
    const { flags, next, blockCount } = this.flow.graph;
    const { steps } = this.walk;
    const start = (kind: "launch" | "call" | "return", block: number): void => {
      startingMarks(steps, kind, carried);
      this.entering.join(block, carried);
    };
    for (let block = 0; block < blockCount; block++) {
      if (flags[block] & BlockFlag.KernelEntry) start("launch", block);
      if (flags[block] & BlockFlag.CallableEntry) start("call", block);
      if (flags[block] & BlockFlag.Calls && next[block] !== NO_BLOCK) start("return", next[block]);
    }
    for (let node; (node = this.#work.take()) !== undefined;) {
      if (node < blockCount) this.#visitBlock(node);
      else this.#visitEmptyNode(node);
    }
    return this.#found;
  }

  #passAlong(firstEdge: number, end: number): void {
    const { edges } = this.flow;
    for (let n = firstEdge; n < end; n++) if (this.entering.join(edges[n], carried)) this.#work.add(edges[n]);
  }

  #visitBlock(block: number): void {
    const { flow, walk } = this;
    const jumps = flow.jumpStarts[block];
    const onward = flow.onwardStarts[block];
    const end = flow.jumpStarts[block + 1];
    this.#found[block] = walk.run(block, this.entering);
    if (onward < end) saveMarks(walk.board, walk.steps, block, carried);
    this.#passAlong(onward, end);
    if (jumps === onward) return;
    if (walk.jump(block) || onward === end) saveMarks(walk.board, walk.steps, block, carried);
    if (!(flow.graph.flags[block] & (BlockFlag.Calls | BlockFlag.Returns))) return this.#passAlong(jumps, onward);
    const back = flow.returnOf.get(block);
    const hasGrown = back !== undefined && this.#marksAtCalls().join(block, carried);
    carryAcrossJump(walk.steps, back !== undefined && onward - jumps === 1, carried);
    this.#passAlong(jumps, onward);
    if (hasGrown) this.#work.add(back);
  }

  #visitEmptyNode(node: number): void {
    const call = this.flow.callOf.get(node);
    this.entering.passOn(node, carried);
    if (call !== undefined) this.#marksAtCalls().narrowToCall(call, carried);
    this.#passAlong(this.flow.onwardStarts[node], this.flow.jumpStarts[node + 1]);
  }

  #marksAtCalls(): States {
    return this.#atCalls ??= new States(this.flow.graph.blockCount, this.walk.steps);
  }
}
