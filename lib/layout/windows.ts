/**
 * A window is the source instructions that a trampoline takes over. Its first word becomes a jump to the *body*, which
 * holds the edited instructions and jumps back. A window lies within one block, but for the branches inside a site,
 * so other code can lead only to its start.
 *
 * An `s_delay_alu` is not corrected for a jump that lands in its span, since the ISA guide makes it a hint that affects
 * only speed.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import { NO_BLOCK } from "../analysis/graph.ts";
import type { Program } from "../analysis/program.ts";
import { fallsThrough } from "../analysis/reach.ts";
import { Flow, Trait } from "../isa/types.ts";
import { lastAtOrBelow } from "../support/search.ts";
import type { Mobility } from "./mobility.ts";
import type { MovedCode } from "./moved_code.ts";
import { addressAfter, blockFrom, branchesIn, isInside, type MustFollow, type Stretch } from "./patches.ts";

/** Opening stops at a run this long, in bytes: it frees room for many routes at the cost of one. */
const AMPLE_BYTES = 1024;

/** One way out of a body. */
export interface Exit {
  /** The instruction that it leads to. */
  readonly to: number;
  /** The branches or the call that take it. The first exit may be taken by falling through too. */
  readonly branches: readonly number[];
}

/** Instructions that a search has passed in one step. `bytes` is their size as a window, or 0 if they cannot move. */
interface Step extends Stretch {
  readonly bytes: number;
}

export class Windows {
  readonly #program: Program;
  readonly #moved: MovedCode;
  readonly #mustFollow: MustFollow;
  readonly #additions: ReadonlySet<number>;
  readonly #fixed: ReadonlyMap<number, string>;
  /** By instruction, whether a window has it. */
  readonly #isTaken: Uint8Array;
  /** By the size that was wanted, the last addresses at which no window of it starts. */
  readonly #barren = new Map<number, readonly [number, number]>();
  /** By the instruction that it was taken from, each step that the lower end of its search did not cut short. */
  readonly #steps = new Map<number, Step>();

  constructor(decoded: DecodedObject, program: Program, moved: MovedCode, mobility: Mobility, mustFollow: MustFollow) {
    this.#mustFollow = mustFollow;
    this.#program = program;
    this.#moved = moved;
    this.#additions = decoded.additions;
    this.#fixed = mobility.fixedOrigins;
    this.#isTaken = new Uint8Array(program.length);
  }

  isTaken(index: number): boolean {
    return this.#isTaken[index] === 1;
  }

  take({ first, end }: Stretch): void {
    for (let index = first; index < end; index++) this.#isTaken[index] = 1;
  }

  /** The smallest window that holds a stretch. */
  around({ first, end, block }: Stretch): Stretch {
    while (this.#mustFollow(first, block)) first--;
    while (this.#mustFollow(end, block)) end++;
    return { first, end, block: blockFrom(this.#program, block, first) };
  }

  /** The window with its next neighbour too, if that may move. */
  widenedForwards(window: Stretch): Stretch | undefined {
    const { block, end } = window;
    if (this.#endsBlock(window)) return undefined;
    let next = end + 1;
    while (this.#mustFollow(next, block)) next++;
    return this.#areMovable(end, next) ? { first: window.first, end: next, block } : undefined;
  }

  widenedBackwards(window: Stretch): Stretch | undefined {
    const { block, first } = window;
    if (first === this.#program.blockStarts[block]) return undefined;
    let previous = first - 1;
    while (this.#mustFollow(previous, block)) previous--;
    return this.#areMovable(previous, first)
      ? { first: previous, end: window.end, block: blockFrom(this.#program, block, previous) }
      : undefined;
  }

  start({ first }: Stretch): number {
    return this.#program.addressOf(first);
  }

  /** Of the source instructions. */
  bytes(window: Stretch): number {
    return addressAfter(this.#program, window.end - 1) - this.start(window);
  }

  /** Of the body, without its exits. */
  codeBytes(window: Stretch): number {
    let bytes = this.runsIntoNothing(window) ? 4 : 0;
    for (let index = window.first; index < window.end; index++) bytes += this.#moved.sizeOf(index, window.block);
    return bytes;
  }

  runsIntoNothing(window: Stretch): boolean {
    const { isa, ids, graph } = this.#program;
    return this.#endsBlock(window) && graph.next[this.#lastBlock(window)] === NO_BLOCK &&
      fallsThrough(isa.flow[ids[window.end - 1]]);
  }

  /** One for each place that the body leads to. The way on comes first, if the body runs on. */
  exits(window: Stretch): Exit[] {
    const { isa, ids } = this.#program;
    const runsOn = fallsThrough(isa.flow[ids[window.end - 1]]) && !this.runsIntoNothing(window);
    const exits: { to: number; branches: number[] }[] = runsOn ? [{ to: window.end, branches: [] }] : [];
    for (const branch of branchesIn(this.#program, window)) {
      if (isInside(window, branch)) continue;
      const known = exits.find(({ to }) => to === branch.to);
      if (known === undefined) exits.push({ to: branch.to, branches: [branch.index] });
      else known.branches.push(branch.index);
    }
    return exits;
  }

  /** The longest window without a purpose of its own that starts from `low` to `high`, for the room it would leave. */
  longestBetween(low: number, high: number, leastBytes: number): Stretch | undefined {
    // Windows are only ever taken, so a range that had none has none. Searches overlap, in address order.
    const [barrenLow, barrenHigh] = this.#barren.get(leastBytes) ?? [Infinity, Infinity];
    const continues = low >= barrenLow && low <= barrenHigh;
    const found = this.#search(continues ? Math.max(low, barrenHigh - leastBytes) : low, high);
    if (found !== undefined && this.bytes(found) >= leastBytes) return found;
    this.#barren.set(leastBytes, continues ? [barrenLow, Math.max(high, barrenHigh)] : [low, high]);
    return undefined;
  }

  /** Why one of its instructions cannot move, if one cannot. */
  pinOf({ first, end }: Stretch): string | undefined {
    for (let index = first; this.#fixed.size > 0 && index < end; index++) {
      const pin = this.#fixed.get(this.#program.at[index]);
      if (pin !== undefined) return pin;
    }
    return undefined;
  }

  #lastBlock({ end, block }: Stretch): number {
    return blockFrom(this.#program, block, end - 1);
  }

  #endsBlock(window: Stretch): boolean {
    return window.end === this.#program.blockStarts[this.#lastBlock(window) + 1];
  }

  /**
   * Walks down from `high`. Searches overlap, so it remembers its steps. A step can only have shrunk since, as windows
   * are taken and never given back. So one that is no longer than the best so far need not be looked at again.
   */
  #search(low: number, high: number): Stretch | undefined {
    const program = this.#program;
    const lowest = lastAtOrBelow(program.length, (n) => program.addressOf(n), low - 1) + 1;
    let best: Step | undefined;
    let bestBytes = 0;
    let index = lastAtOrBelow(program.length, (n) => program.addressOf(n), high);
    while (index >= lowest && bestBytes < AMPLE_BYTES) {
      let step = this.#steps.get(index);
      const isKnown = step !== undefined && step.first > lowest &&
        (step.bytes <= bestBytes || !this.#isTaken.subarray(step.first, step.end).includes(1));
      if (!isKnown) {
        step = this.#stepFrom(index, lowest);
        if (step.first > lowest && this.#isWhole(step, lowest)) this.#steps.set(index, step);
      }
      if (step!.bytes > bestBytes) bestBytes = (best = step!).bytes;
      index = step!.first - 1;
    }
    return best;
  }

  /**
   * The smallest window around an instruction, widened backwards until it has `AMPLE_BYTES`, or meets `lowest`, the
   * start of its block or an instruction that cannot move.
   */
  #stepFrom(index: number, lowest: number): Step {
    const program = this.#program;
    if (!this.#isMovable(index)) {
      let first = index;
      while (first > lowest && !this.#isMovable(first - 1)) first--;
      return { first, end: index + 1, block: NO_BLOCK, bytes: 0 };
    }
    const home = program.blockOf(index);
    if (this.#moved.isRelocated(home)) {
      return { first: program.blockStarts[home], end: index + 1, block: home, bytes: 0 };
    }
    const least = this.around({ first: index, end: index + 1, block: home });
    const { end, block } = least;
    if (!this.#areMovable(least.first, end)) return { first: least.first, end, block, bytes: 0 };

    // Only the edges of a window need to be places where instructions may part.
    const floor = Math.max(lowest, program.blockStarts[block]);
    const ampleFrom = program.originOf(least.first) - (AMPLE_BYTES - this.bytes(least)) / 4;
    let first = least.first;
    while (first > floor && this.#isMovable(first - 1)) {
      if (program.originOf(first) <= ampleFrom && !this.#mustFollow(first, block)) break;
      first--;
    }
    while (first < least.first && this.#mustFollow(first, block)) first++;
    return { first, end, block, bytes: this.bytes({ first, end, block }) };
  }

  /** Whether a step would be the same in a search that goes lower. */
  #isWhole({ first, block, bytes }: Step, lowest: number): boolean {
    // The group of instructions just before it may have been left out only because `lowest` lies inside that group.
    for (first--; bytes > 0 && this.#mustFollow(first, block);) if (--first < lowest) return false;
    return true;
  }

  #areMovable(first: number, end: number): boolean {
    while (first < end && this.#isMovable(first)) first++;
    return first === end;
  }

  #isMovable(index: number): boolean {
    const { isa, ids, at } = this.#program;
    const id = ids[index];
    if (this.#isTaken[index] || isa.flow[id] !== Flow.Next || isa.traits[id] & Trait.ReadsPc) return false;
    return !(isa.traits[id] & Trait.Salu && this.#additions.has(at[index])) &&
      !(this.#fixed.size > 0 && this.#fixed.has(at[index]));
  }
}
