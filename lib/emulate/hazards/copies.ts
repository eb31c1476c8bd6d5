/**
 * Finds, byte by byte, the accesses to LDS that meet a copy which is not known to be done.
 *
 * A wave knows that its own copies are done once it has waited for them. It passes all that it knows on to others when
 * it signals a barrier or updates LDS atomically, and they learn it when they pass that barrier or read that cell. A copy
 * that signals a cell passes on its own completion in the same way.
 *
 * A race shows only if the copy starts first in the emulator's order of waves.
 *
 * @module
 */

import type { Instruction } from "../instruction.ts";
import type { AccessSize, Memory } from "../memory.ts";
import type { CopyDirection, Wave } from "../wave.ts";
import type { News } from "../workgroup.ts";
import type { Cause, HazardLog } from "./log.ts";

/** The instructions of one wave under one counter, which complete in order. */
interface Queue {
  readonly wave: Wave;
  readonly counter: number;
}

interface Copy extends Cause {
  readonly direction: CopyDirection;
  readonly queue: Queue;
  /** It is done when so many of its queue are. */
  readonly ticket: number;
}

/** The copies in one direction that cover a byte, the newest first. */
interface Cover {
  readonly copy: Copy;
  readonly earlier: Cover | undefined;
}

const RULES: Readonly<Record<CopyDirection, readonly [name: string, reason: string]>> = {
  in: ["copy-to-lds", "accesses LDS that a copy may still be writing"],
  out: ["copy-from-lds", "overwrites LDS that a copy may still be reading"],
};

/** What the waves of a workgroup share. */
export class LdsCopies {
  /** By address. Each is made by the first copy in its direction. */
  readonly covers: Record<CopyDirection, (Cover | undefined)[] | undefined> = { in: undefined, out: undefined };
  /** By the address of a cell that was updated atomically. */
  readonly news: Map<number, Map<object, number>> = new Map();

  constructor(readonly lds: Memory, readonly size: number) {}
}

function merge(into: Map<object, number>, news: News): Map<object, number> {
  for (const [queue, done] of news) into.set(queue, Math.max(done, into.get(queue) ?? 0));
  return into;
}

/** One wave's way to its workgroup's LDS. */
export class CopyWatcher implements Memory {
  readonly #queues: Queue[] = [];
  /** By queue, how many are done. */
  readonly #known = new Map<object, number>();
  #instruction!: Instruction;
  /** The copy that the running instruction makes. */
  #copy: Copy | undefined;
  /** Whether that copy has moved its data, and is updating a cell to say so. */
  #isSignalling = false;
  /** Neighbouring bytes mostly have the same cover, so these remember the last that was done, and the last change. */
  #done: Cover | undefined;
  #change: readonly [from: Cover | undefined, to: Cover] | undefined;

  constructor(private readonly wave: Wave, private readonly shared: LdsCopies, private readonly log: HazardLog) {}

  before(instruction: Instruction): void {
    this.#instruction = instruction;
    this.#copy = this.#change = undefined;
    this.#isSignalling = false;
  }

  startsCopy(counter: number, direction: CopyDirection): void {
    const { wave } = this, queue = this.#queues[counter] ??= { wave, counter };
    const ticket = wave.counters.issued(counter);
    this.#copy = { instruction: this.#instruction, wave: wave.index, direction, queue, ticket };
  }

  updatesCell(address: number): void {
    const { news } = this.shared, all = merge(news.get(address) ?? new Map(), this.news());
    if (this.#copy) merge(all, new Map([[this.#copy.queue, this.#copy.ticket]]));
    this.#isSignalling = this.#copy !== undefined;
    if (all.size > 0) news.set(address, all);
  }

  news(): News {
    const { counters, state } = this.wave;
    this.#queues.forEach((queue, counter) => {
      const done = state === "ended" ? counters.issued(counter) : counters.completed(counter);
      this.#known.set(queue, Math.max(done, this.#known.get(queue) ?? 0));
    });
    return new Map(this.#known);
  }

  learn(news: News): void {
    merge(this.#known, news);
  }

  load(high: number, low: number, size: AccessSize): number | undefined {
    const { lds, news } = this.shared, value = lds.load(high, low, size), direction = this.#copy?.direction;
    if (value === undefined || direction === "in" || this.#isSignalling) return value;
    if (!direction && news.size > 0 && news.has(low)) this.learn(news.get(low)!);
    this.#meet("in", low, size);
    if (direction) this.#cover(low, size);
    return value;
  }

  store(high: number, low: number, size: AccessSize, value: number): boolean {
    if (!this.shared.lds.store(high, low, size, value)) return false;
    if (this.#isSignalling) return true;
    this.#meet("out", low, size);
    if (!this.#copy) this.#meet("in", low, size);
    else this.#cover(low, size);
    return true;
  }

  #isDone({ queue, ticket }: Copy): boolean {
    return queue.wave === this.wave && this.wave.counters.completed(queue.counter) >= ticket ||
      (this.#known.get(queue) ?? 0) >= ticket;
  }

  #meet(direction: CopyDirection, address: number, size: number): void {
    const covers = this.shared.covers[direction];
    for (let at = address; covers && at < address + size; at++) {
      let cover = covers[at];
      if (cover === undefined || cover === this.#done) continue;
      while (cover && this.#isDone(cover.copy)) cover = cover.earlier;
      if (cover) return this.log.add(...RULES[direction], this.#instruction, this.wave, cover.copy);
      this.#done = covers[at];
    }
  }

  #cover(address: number, size: number): void {
    const copy = this.#copy!, { shared } = this;
    const covers = shared.covers[copy.direction] ??= new Array(shared.size).fill(undefined);
    for (let at = address; at < address + size; at++) {
      if (!this.#change || this.#change[0] !== covers[at]) {
        this.#change = [covers[at], { copy, earlier: this.#unimplied(covers[at]) }];
      }
      covers[at] = this.#change[1];
    }
  }

  /** Leaves out the copies that anyone who knows the running one to be done knows of too. */
  #unimplied(cover: Cover | undefined): Cover | undefined {
    if (!cover) return undefined;
    const { copy } = cover, earlier = this.#unimplied(cover.earlier);
    return copy.queue === this.#copy!.queue || this.#isDone(copy) ? earlier : { copy, earlier };
  }
}
