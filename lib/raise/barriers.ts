/**
 * The workgroup's barrier, on a target that has no separate signal and wait. It stands where the source waits, between
 * fences: without them LLVM would not wait for earlier stores.
 *
 * @module
 */

import type { RaiseContext } from "./context.ts";
import type { Builder } from "./ir/builder.ts";
import { Block } from "./ir/graph.ts";
import { RESUME_POINT } from "./registers.ts";

export const BARRIER = "amdgcn.s.barrier";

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

const ENDED = -1;

/**
 * For a wave64 whose halves may reach barriers at different places, or end early. The kernel becomes a loop round one
 * barrier: each half runs until it waits or ends, and notes where to go on; the halves meet; the wave waits. A barrier
 * counts waves and not places, so this is exactly what the source does.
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
    this.#pause(this.#resumptions.length);
    this.#resumptions.push(this.context.b.block = new Block());
  }

  end(): void {
    this.#pause(ENDED);
  }

  finish(): void {
    const { b, registers } = this.context;
    const points = this.#resumptions.map((_, point) => b.i32(point));
    this.#dispatch.leave([...this.#resumptions, this.#meeting], registers.read(RESUME_POINT, this.#dispatch), points);

    b.block = this.#meeting;
    const waiting = b.call("amdgcn.ballot", "i64", [b.compare("ne", registers.read(RESUME_POINT), ENDED)], "lanes");
    const together = new Block();
    b.block.leave([this.exit, together], b.compare("eq", waiting, 0));
    b.block = together;
    barrier(b);
    together.leave([this.#dispatch]);
  }

  #pause(point: number): void {
    const { b, registers } = this.context;
    registers.write(RESUME_POINT, b.i32(point));
    b.block.leave([this.#meeting]);
  }
}
