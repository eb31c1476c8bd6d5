/**
 * The workgroup's barrier, on a target that has no separate signal and wait. It stands where the source waits, between
 * fences: without them LLVM would not wait for earlier stores.
 *
 * @module
 */

import type { RaiseContext } from "./context.ts";
import { Block, type Value } from "./ir/graph.ts";
import { LANES } from "./projection.ts";
import { RESUME_POINT, ROUND } from "./registers.ts";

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
  /** Lets a source wave that shares the target's run. The builder may be in another block afterwards. */
  giveTurn(): void;
  /** Ends the source wave. */
  end(): void;
  finish(): void;
}

/** IR for any target may be lowered for gfx1250, where LLVM must see no barrier: `handlers/barriers.ts` says why. */
const ON_ANY_TARGET = [
  ".if .amdgcn.gfx_generation_number == 9",
  "s_barrier",
  ".else",
  "s_barrier_signal -1",
  "s_barrier_wait -1",
  ".endif",
].join("\n");

function barrier({ b, profile }: RaiseContext): void {
  b.fence("release", "workgroup");
  if (profile.processor === undefined) b.assembly(ON_ANY_TARGET, "", "void", [], BARRIER);
  else b.call(BARRIER, "void", [], "effect");
  b.fence("acquire", "workgroup");
}

/** For a target wave that reaches each barrier as a whole. */
export class DirectBarriers implements Barriers {
  constructor(readonly context: RaiseContext, readonly exit: Block) {}

  start(first: Block): void {
    this.context.b.block.leave([first]);
  }

  wait(): void {
    barrier(this.context);
  }

  giveTurn(): void {}

  end(): void {
    this.context.b.block.leave([this.exit]);
  }

  finish(): void {}
}

/** A half's resume point is the number of a block, with this bit while it waits at the barrier. */
const WAITING = 1 << 30;
/** Any negative resume point. */
const ENDED = -1;

/** One half sits out the end of each period of rounds, from the first rest or up to 15 rounds later. */
const PERIOD_BITS = 6;
const FIRST_REST = 40;
const GOLDEN_RATIO = 0x9e3779b1;

/**
 * Whether this half sits out a round. In strict step, one half could hold a lock whenever the other tries it, or both
 * could back off for ever. The rests vary in length, so that no loop stays in step with them.
 */
function isResting({ b, projection }: RaiseContext, round: Value): Value {
  const period = b.shift("lshr", round, PERIOD_BITS);
  const start = b.add(b.shift("lshr", b.mul(period, GOLDEN_RATIO), 28), FIRST_REST);
  const isChosen = b.compare("eq", projection.firstLane, b.mul(b.and(period, 1), LANES));
  return b.and(isChosen, b.compare("uge", b.field(round, 0, PERIOD_BITS), start));
}

/**
 * For a wave64 whose halves may reach barriers at different places, end early, or wait for each other in a loop. The
 * kernel becomes a loop round one barrier: each half runs until it pauses, and notes where to go on; the halves meet;
 * and once neither can go on, the wave waits. A barrier counts waves and not places, so this is what the source does.
 */
export class Rendezvous implements Barriers {
  readonly #dispatch = new Block();
  readonly #meeting = new Block();
  readonly #resumptions: Block[] = [];

  /** @param hasRests The halves may compete, and so must not stay in step. */
  constructor(readonly context: RaiseContext, readonly exit: Block, readonly hasRests: boolean) {}

  start(first: Block): void {
    this.#resumptions.push(first);
    this.context.b.block.leave([this.#dispatch]);
  }

  wait(): void {
    this.#pauseAndResume(WAITING);
  }

  giveTurn(): void {
    this.#pauseAndResume(0);
  }

  end(): void {
    this.#pause(ENDED);
  }

  finish(): void {
    const { b, registers } = this.context;
    const points = this.#resumptions.map((_, point) => b.i32(point));
    b.block = this.#dispatch;
    const round = registers.read(ROUND), wanted = registers.read(RESUME_POINT);
    const chosen = this.hasRests ? b.select(isResting(this.context, round), WAITING, wanted) : wanted;
    this.#dispatch.leave([...this.#resumptions, this.#meeting], chosen, points);

    const stalled = new Block(), together = new Block(), again = new Block();
    b.block = this.#meeting;
    const point = registers.read(RESUME_POINT);
    const inNeitherHalf = (condition: Value): Value =>
      b.compare("eq", b.call("amdgcn.ballot", "i64", [condition], "lanes"), 0);
    b.block.leave([stalled, again], inNeitherHalf(b.compare("ult", point, WAITING)));
    b.block = stalled;
    stalled.leave([this.exit, together], inNeitherHalf(b.compare("sge", point, 0)));
    b.block = together;
    barrier(this.context);
    registers.write(RESUME_POINT, b.and(point, ~WAITING));
    together.leave([again]);
    b.block = again;
    registers.write(ROUND, b.add(round, 1));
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
