/**
 * Searches back from a register, through copies, for the instructions that made its value.
 *
 * @module
 */

import { ALL_LANES, isScalarPlace, isStackPlace, lanesBefore } from "../isa/data_flow.ts";
import { EXEC_LO } from "../isa/registers.ts";
import { Role } from "../isa/roles.ts";
import { Flow } from "../isa/types.ts";
import { ANY_CALLEE, type Calls } from "./calls.ts";
import { BlockFlag } from "./graph.ts";
import { Instruction } from "./instruction.ts";
import type { Program } from "./program.ts";
import { blockMayTouch, flowThrough, type Frame, type Held, type Step, Worklist } from "./value_search.ts";

/** How a value reaches the jump: through SGPRs and single lanes alone, as each thread's own, or through arithmetic. */
export type Way = "scalar" | "vector" | "computed";

export interface Origin {
  /** `entry`: the value was there when the function at `index` began. */
  readonly kind: "loaded" | "other" | "entry";
  readonly index: number;
  readonly place: number;
  readonly frame: Frame<Way> | undefined;
  readonly value: Way;
}

export class OriginSearch {
  readonly #work = new Worklist<Way>();

  /** Without `calls` it stays in one function, and takes calls to change nothing. */
  constructor(readonly program: Program, readonly calls?: Calls) {}

  /** Asks about a place just before an instruction. That may be done while `origins` runs. */
  from(index: number, place: number, frame?: Frame<Way>, value: Way = "scalar"): void {
    this.#work.add(frame, this.program.blockOf(index), index, { place, lanes: ALL_LANES, value });
  }

  *origins(): Generator<Origin> {
    for (let step; (step = this.#work.next()) !== undefined;) yield* this.#searchBlock(step);
  }

  *#searchBlock({ frame, block, index, place, lanes, value }: Step<Way>): Generator<Origin> {
    const { program } = this;
    const first = program.blockStarts[block];
    const isPerThread = !isScalarPlace(place) && lanes === ALL_LANES;
    if (isPerThread && value === "scalar") value = "vector";
    if (!blockMayTouch(program, block, place)) index = first;
    while (index-- > first) {
      const flow = flowThrough(program, index, place);
      const write = flow?.writes.find((write) => write.place === place);
      if (write === undefined) continue;
      if (write.source !== "moved") yield { kind: write.source, index, place, frame, value };
      for (const move of write.source === "moved" ? flow!.moves : []) {
        if (move.to !== place) continue;
        this.#work.add(frame, block, index, { place: move.from, lanes: lanesBefore(move, lanes), value });
      }
      if ((lanes &= ~write.kills) === 0) return;
    }
    const held = { place, lanes, value };
    const { graph } = program;
    for (let n = 0; n < graph.predecessorCount(block); n++) {
      const before = graph.predecessor(block, n);
      if (!isPerThread || !this.#repeatsForOtherLanes(before, block)) this.#enterFromEnd(frame, before, held);
    }
    if (!graph.isEntry(block)) return;
    yield { kind: "entry", index: first, place, frame, value };
    if (isStackPlace(place) || !(graph.flags[block] & BlockFlag.CallableEntry)) return;
    if (frame !== undefined) return frame.leave(held);
    for (const callee of this.calls?.calleesAt(block).filter((each) => this.#work.isNewFrom(each, held)) ?? []) {
      for (const caller of this.calls!.callersOf(callee)) this.#atEnd(undefined, caller, held);
    }
  }

  /** Whether an edge closes a waterfall loop, which goes round only for the lanes that it has not run yet. */
  #repeatsForOtherLanes(from: number, to: number): boolean {
    const { program } = this;
    const last = new Instruction(program, program.blockStarts[from + 1] - 1, from);
    if (to > from || program.graph.taken[from] !== to || last.role !== Role.BranchIfExec) return false;
    for (let before = last.previous; before !== undefined; before = before.previous) {
      const setsExec = flowThrough(program, before.index, EXEC_LO)?.writes.some(({ place }) => place === EXEC_LO);
      if (setsExec) return before.role === Role.Xor;
    }
    return false;
  }

  /** Goes back through the callee first, if the block ends in a call or a tail call. */
  #enterFromEnd(frame: Frame<Way> | undefined, block: number, held: Held<Way>): void {
    const { calls, program: { isa, ids, blockStarts } } = this;
    const callee = calls?.calleeOf(block);
    // No callee touches the caller's frame, or the lanes in which it keeps SGPRs.
    const isKept = callee === undefined || isStackPlace(held.place) || held.lanes !== ALL_LANES;
    const returnsHere = isa.flow[ids[blockStarts[block + 1] - 1]] !== Flow.IndirectJump;
    if (isKept || callee === ANY_CALLEE || !returnsHere) this.#atEnd(frame, block, held);
    if (isKept) return;
    this.#work.call(callee, held, (inner) => {
      for (const exit of calls!.exitsOf(callee)) this.#enterFromEnd(inner, exit, held);
    }).join((result) => this.#atEnd(frame, block, result));
  }

  #atEnd(frame: Frame<Way> | undefined, block: number, held: Held<Way>): void {
    this.#work.add(frame, block, this.program.blockStarts[block + 1], held);
  }
}
