/**
 * The workgroup's barrier, on a target that has no separate signal and wait. It stands where the source waits, between
 * fences: without them LLVM would not wait for earlier stores.
 *
 * @module
 */

import type { RaiseContext } from "./context.ts";
import type { Builder } from "./ir/builder.ts";
import { Block, type Value } from "./ir/graph.ts";
import { RESUME_POINT } from "./registers.ts";

const BARRIER = "amdgcn.s.barrier";

export function hasBarrier({ values }: Block): boolean {
  return values.some(({ op }) => op === BARRIER);
}

/** The blocks that run wholly between a signal and its wait, where the target's barrier has not been told yet. */
export function blocksAfterSignal({ signallingBlocks }: RaiseContext): Set<Block> {
  const between = new Set<Block>();
  const enter = ({ successors }: Block): void => {
    for (const block of successors) if (!hasBarrier(block)) between.add(block);
  };
  signallingBlocks.forEach(enter);
  between.forEach(enter);
  return between;
}

/** Each method but the last continues from the builder's block. */
export interface Barriers {
  /** Goes to the kernel's first block. */
  start(first: Block): void;
  /** Waits for the workgroup. The builder may be in another block afterwards. */
  wait(): void;
  /** Ends the source wave. */
  end(): void;
  finish(): void;
}

function barrier(b: Builder): void {
  b.fence("release", "workgroup");
  b.call(BARRIER, "void", [], "effect");
  b.fence("acquire", "workgroup");
}

/** For a target wave that reaches each barrier as a whole. */
export class DirectBarriers implements Barriers {
  constructor(readonly context: RaiseContext, readonly exit: Block) {}

  start(first: Block): void {
    this.context.b.block.leave([first]);
  }

  wait(): void {
    barrier(this.context.b);
  }

  end(): void {
    this.context.b.block.leave([this.exit]);
  }

  finish(): void {}
}

/** A half's resume point is the number of a block, with this bit while it waits at the barrier. */
const WAITING = 1 << 30;
/** Any negative resume point. */
const ENDED = -1;

/**
 * For a wave64 whose halves may reach barriers at different places, end early, or wait for each other in a loop. The
 * kernel becomes a loop round one barrier: each half runs until it pauses, and notes where to go on; the halves meet;
 * and once neither can go on, the wave waits. A barrier counts waves and not places, so this is what the source does.
 */
export class Rendezvous implements Barriers {
  readonly #dispatch = new Block();
  readonly #meeting = new Block();
  readonly #resumptions: Block[] = [];

  constructor(readonly context: RaiseContext, readonly exit: Block) {}

  start(first: Block): void {
    this.#resumptions.push(first);
    this.context.b.block.leave([this.#dispatch]);
  }

  wait(): void {
    this.#pauseAndResume(WAITING);
  }

  /** Lets the other half run. The builder is in another block afterwards. */
  giveTurn(): void {
    this.#pauseAndResume(0);
  }

  end(): void {
    this.#pause(ENDED);
  }

  finish(): void {
    const { b, registers } = this.context;
    const points = this.#resumptions.map((_, point) => b.i32(point));
    this.#dispatch.leave([...this.#resumptions, this.#meeting], registers.read(RESUME_POINT, this.#dispatch), points);

    const stalled = new Block(), together = new Block(), again = new Block();
    b.block = this.#meeting;
    const point = registers.read(RESUME_POINT);
    const inNeitherHalf = (condition: Value): Value =>
      b.compare("eq", b.call("amdgcn.ballot", "i64", [condition], "lanes"), 0);
    b.block.leave([stalled, again], inNeitherHalf(b.compare("ult", point, WAITING)));
    b.block = stalled;
    stalled.leave([this.exit, together], inNeitherHalf(b.compare("sge", point, 0)));
    b.block = together;
    barrier(b);
    registers.write(RESUME_POINT, b.and(point, ~WAITING));
    together.leave([again]);
    again.leave([this.#dispatch]);
  }

  #pauseAndResume(state: number): void {
    this.#pause(this.#resumptions.length | state);
    this.#resumptions.push(this.context.b.block = new Block());
  }

  #pause(point: number): void {
    const { b, registers } = this.context;
    registers.write(RESUME_POINT, b.i32(point));
    b.block.leave([this.#meeting]);
  }
}
