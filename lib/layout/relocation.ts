/**
 * Lays a group of functions out anew, with every replacement inline.
 *
 * Growth can push a branch out of its reach. Then the code gets *islands*: points about every 32 KiB where a few
 * branch slots can stand, after a jump or behind a branch that skips them. A branch hops from island to island, and
 * branches to one target share slots. Slots are only ever added, so placing and routing in turn comes to an end. An
 * island without slots takes no room.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import { BlockFlag, NO_BLOCK } from "../analysis/graph.ts";
import type { Program } from "../analysis/program.ts";
import { fallsThrough, hasDirectTarget } from "../analysis/reach.ts";
import { BRANCH_BYTES, BRANCH_REACH, branchReaches } from "../isa/scalar_operands.ts";
import { Flow } from "../isa/types.ts";
import { alignUp } from "../object/elf.ts";
import { lastAtOrBelow } from "../support/search.ts";
import type { Image } from "./image.ts";
import type { MovedCode } from "./moved_code.ts";
import type { MustFollow } from "./patches.ts";

const STRANDED = "a branch in it would be out of reach, with no room for islands on the way";
const ENTRIES_APART = "its kernel preloads arguments, and the code between its two entries would no longer fit there";

const KERNEL_ALIGNMENT = 256;
/** A device function keeps its alignment up to this, in case its pointer's low bits are put to use. */
const FUNCTION_ALIGNMENT = 64;
const ISLAND_SPACING = BRANCH_REACH / 4;
/** Room for islands to grow after a hop is chosen, so that few rounds are needed. */
const HOP_MARGIN = 4096;

interface Island {
  /** It stands just before this instruction. */
  readonly index: number;
  readonly block: number;
  /** Whether the code before it runs on, and so must skip it. */
  readonly isSkipped: boolean;
  /** By target block, the slot's number. */
  readonly slots: Map<number, number>;
  /** Of the first slot. */
  address: number;
}

export class Relocation {
  start = 0;
  end = 0;
  readonly #program: Program;
  readonly #moved: MovedCode;
  readonly #additions: ReadonlySet<number>;
  #islands: Island[] = [];
  /** Where each branch or slot that needs a hop goes first, by its address. */
  readonly #hops = new Map<number, number>();

  /** `blocks` are in address order, and no short branch or call leaves them. */
  constructor(
    decoded: DecodedObject,
    program: Program,
    moved: MovedCode,
    readonly blocks: readonly number[],
    readonly mustFollow: MustFollow,
  ) {
    this.#program = program;
    this.#moved = moved;
    this.#additions = decoded.additions;
  }

  /** Gives every instruction an address, or says which block keeps its function from moving, and why. */
  plan(start: number): { block: number; reason: string } | undefined {
    this.start = start;
    const stranded = this.#placeWithRoutes();
    if (stranded !== NO_BLOCK) return { block: stranded, reason: STRANDED };
    const hasSecondEntries = this.#program.graph.secondEntries.size > 0;
    const block = hasSecondEntries ? this.blocks.find((block) => this.#hasLostSecondEntry(block)) : undefined;
    return block === undefined ? undefined : { block, reason: ENTRIES_APART };
  }

  #hasLostSecondEntry(block: number): boolean {
    const { graph, blockStarts } = this.#program;
    const second = graph.secondEntries.get(block);
    if (second === undefined) return false;
    const distance = this.#program.addressOf(blockStarts[second]) - this.#program.addressOf(blockStarts[block]);
    return this.#moved.blockAddress(second) - this.#moved.blockAddress(block) !== distance;
  }

  /** The result is a block whose branch has no route, or `NO_BLOCK`. */
  #placeWithRoutes(): number {
    this.#place();
    const isSmall = branchReaches(this.start, this.end) && branchReaches(this.end, this.start);
    if (isSmall || this.blocks.every((block) => this.#reachesDirectly(block))) return NO_BLOCK;
    this.#islands = this.#chooseIslands();
    for (let slots = -1; slots !== this.#slotCount();) {
      slots = this.#slotCount();
      this.#place();
      this.#hops.clear();
      const stranded = this.blocks.find((block) => !this.#reachesDirectly(block) && !this.#route(block));
      if (stranded !== undefined) return stranded;
    }
    return NO_BLOCK;
  }

  write(image: Image): void {
    const { blockStarts } = this.#program;
    const moved = this.#moved;
    const islands = this.#islands;
    image.seek(this.start);
    let next = 0;
    for (const block of this.blocks) {
      let first = blockStarts[block];
      const end = blockStarts[block + 1];
      for (; next < islands.length && islands[next].index < end; next++) {
        if (islands[next].index > first) this.#writePart(image, first, first = islands[next].index, block);
        this.#writeIsland(image, islands[next]);
      }
      this.#writePart(image, first, end, block);
      const target = this.#targetOf(block);
      if (target !== NO_BLOCK) {
        const from = image.address - moved.sizeOf(end - 1, block);
        moved.aimBranch(image, end - 1, from, this.#hops.get(from) ?? moved.blockAddress(target));
      }
      if (this.#runsIntoNothing(block)) image.fill(4);
    }
  }

  /** Pads up to instructions of one block, and writes them. */
  #writePart(image: Image, first: number, end: number, block: number): void {
    const program = this.#program;
    const gap = this.#moved.positionOf(first, block) - image.address;
    if (gap !== 0 && this.#isRunInto(first, block)) image.nops(gap, program.addressOf(first));
    else image.fill(gap);
    this.#moved.writeRelocated(image, first, end, block);
  }

  #isRunInto(index: number, block: number): boolean {
    const { graph, blockStarts } = this.#program;
    return index > blockStarts[block] || (block > 0 && graph.next[block - 1] === block);
  }

  #writeIsland(image: Image, { index, block, isSkipped, slots }: Island): void {
    if (slots.size === 0) return;
    const program = this.#program;
    if (isSkipped) image.branch(this.#moved.positionOf(index, block), program.addressOf(index));
    for (const target of slots.keys()) {
      const first = program.blockStarts[target];
      const hop = this.#hops.get(image.address);
      // An earlier round may have made a slot that the last one did not use.
      if (hop === undefined) image.fill(BRANCH_BYTES);
      else image.branch(hop, program.addressOf(first));
    }
  }

  #place(): void {
    const { blockStarts } = this.#program;
    const moved = this.#moved;
    const islands = this.#islands;
    let address = this.start;
    let next = 0;
    let islandIndex = islands.length > 0 ? islands[0].index : -1;
    for (const block of this.blocks) {
      const first = blockStarts[block];
      for (let index = first, end = blockStarts[block + 1]; index < end;) {
        if (index === islandIndex) {
          const island = islands[next++];
          island.address = address + (island.isSkipped ? BRANCH_BYTES : 0);
          if (island.slots.size > 0) address = island.address + island.slots.size * BRANCH_BYTES;
          islandIndex = next < islands.length ? islands[next].index : -1;
        }
        if (index === first) address = alignUp(address, this.#alignmentOf(block));
        const stop = islandIndex > index && islandIndex < end ? islandIndex : end;
        address = moved.place(index, stop, block, address);
        index = stop;
      }
      if (this.#runsIntoNothing(block)) address += 4;
    }
    this.end = address;
  }

  #alignmentOf(block: number): number {
    const { graph, space } = this.#program;
    if (graph.flags[block] & BlockFlag.KernelEntry) return KERNEL_ALIGNMENT;
    if (!graph.isEntry(block)) return 4;
    const address = space.addressOf(graph.firstWords[block]);
    return Math.min(address & -address || FUNCTION_ALIGNMENT, FUNCTION_ALIGNMENT);
  }

  #flowOf(block: number): number {
    const { isa, ids, blockStarts } = this.#program;
    return isa.flow[ids[blockStarts[block + 1] - 1]];
  }

  /** A call that ends a section is not expected back; if it does come back, it must not find another function. */
  #runsIntoNothing(block: number): boolean {
    return this.#program.graph.next[block] === NO_BLOCK && fallsThrough(this.#flowOf(block));
  }

  #targetOf(block: number): number {
    const { graph } = this.#program;
    const flow = this.#flowOf(block);
    return !hasDirectTarget(flow) ? NO_BLOCK : flow === Flow.Call ? graph.callees.get(block)! : graph.taken[block];
  }

  /** The new address of the instruction that ends a block. */
  #lastAddress(block: number): number {
    return this.#moved.positionOf(this.#program.blockStarts[block + 1] - 1, block);
  }

  #reachesDirectly(block: number): boolean {
    const target = this.#targetOf(block);
    return target === NO_BLOCK || branchReaches(this.#lastAddress(block), this.#moved.blockAddress(target));
  }

  /** Prefers points that nothing runs into, as those cost no time. */
  #chooseIslands(): Island[] {
    const { blockStarts, at, ids, isa } = this.#program;
    const moved = this.#moved;
    const islands: Island[] = [];
    let last = this.start;
    for (const block of this.blocks) {
      if (this.#lastAddress(block) - last < ISLAND_SPACING / 2) continue;
      let position = moved.blockAddress(block);
      for (let index = blockStarts[block]; index < blockStarts[block + 1]; position += moved.sizeOf(index++, block)) {
        const isSkipped = this.#isRunInto(index, block);
        if (position - last < (isSkipped ? ISLAND_SPACING : ISLAND_SPACING / 2)) continue;
        const splitsSequence = this.#additions.has(at[index]) || isa.flow[ids[index]] === Flow.IndirectJump;
        if ((isSkipped && splitsSequence) || this.mustFollow(index, block)) continue;
        islands.push({ index, block, isSkipped, slots: new Map(), address: 0 });
        last = position;
      }
    }
    return islands;
  }

  #slotCount(): number {
    return this.#islands.reduce((count, { slots }) => count + slots.size, 0);
  }

  #route(block: number): boolean {
    const moved = this.#moved;
    const islands = this.#islands;
    const target = this.#targetOf(block);
    const goal = moved.blockAddress(target);
    let from = this.#lastAddress(block);
    const step = goal > from ? 1 : -1;
    const addressAfter = (n: number): number => moved.positionOf(islands[n].index, islands[n].block);
    let position = lastAtOrBelow(islands.length, addressAfter, from) + (step > 0 ? 1 : 0);
    while (!branchReaches(from, goal)) {
      const slotAt = ({ address, slots }: Island): number => address + BRANCH_BYTES * (slots.get(target) ?? slots.size);
      let best = -1;
      for (let n = position; n >= 0 && n < islands.length; n += step) {
        const hasSlot = islands[n].slots.has(target);
        if (Math.abs(slotAt(islands[n]) - from) >= BRANCH_REACH - (hasSlot ? BRANCH_BYTES : HOP_MARGIN)) break;
        if (hasSlot || best < 0 || !islands[best].slots.has(target)) best = n;
      }
      if (best < 0) return false;
      const slot = slotAt(islands[best]);
      if (!islands[best].slots.has(target)) islands[best].slots.set(target, islands[best].slots.size);
      this.#hops.set(from, slot);
      from = slot;
      position = best + step;
    }
    this.#hops.set(from, goal);
    return true;
  }
}
