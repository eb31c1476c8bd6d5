/**
 * Keeps track of instructions that leave their address, in a moved function or in a trampoline, and writes them there.
 *
 * A get-pc is *biased* if it is followed by room for an add, which `corrections.ts` fills in.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import { NO_BLOCK } from "../analysis/graph.ts";
import type { Program } from "../analysis/program.ts";
import { referenceAt } from "../analysis/references.ts";
import { Role } from "../isa/roles.ts";
import { withBranchTarget } from "../isa/scalar_operands.ts";
import type { CodeMoves } from "../object/types.ts";
import { entryOf } from "../support/cached.ts";
import { release } from "../support/release.ts";
import { lastAtOrBelow } from "../support/search.ts";
import type { AddToAddress } from "../target/target.ts";
import { foldsOf } from "./folding.ts";
import type { Image } from "./image.ts";
import type { Patch, Stretch } from "./patches.ts";
import { Sizes } from "./sizes.ts";

const STAYS = -1;

/** Where a relocated block goes on after an island. */
interface Resumption {
  readonly index: number;
  readonly address: number;
}

/** `sizes` has only those that are not 0. */
function movesFrom(starts: ReadonlyMap<number, number>, sizes: ReadonlyMap<string, number>): CodeMoves {
  return {
    start: (address) => starts.get(address),
    size: (address, size) => size === 0 && starts.has(address) ? 0 : sizes.get(`${address}+${size}`),
  };
}

/** How many of some ascending numbers are less than `limit`. */
function countBelow(numbers: readonly number[], limit: number): number {
  return numbers.length === 0 ? 0 : lastAtOrBelow(numbers.length, (n) => numbers[n], limit - 1) + 1;
}

export class MovedCode {
  readonly #decoded: DecodedObject;
  readonly #program: Program;
  readonly #patches: readonly Patch[];
  readonly sizes: Sizes;
  readonly #bias: AddToAddress;
  /** By function, the group that it moves with, or `STAYS`. */
  readonly #groups: number[];
  /** By relocated block, its new address. Those of its other instructions follow from their sizes. */
  readonly #blockAddresses: number[];
  readonly #resumptions = new Map<number, Resumption[]>();
  /** The get-pcs of relocated functions that need room for a correction, in order. */
  #biased: number[] | undefined;
  /** By instruction, its address in a trampoline, or 0. It is made for the first trampoline. */
  #inBodies: Uint32Array | undefined;

  constructor(decoded: DecodedObject, program: Program, patches: readonly Patch[]) {
    this.#decoded = decoded;
    this.#program = program;
    this.#patches = patches;
    this.sizes = new Sizes(program, patches);
    this.#bias = program.target.emit.addToAddress;
    this.#groups = new Array(program.graph.functions.length).fill(STAYS);
    this.#blockAddresses = new Array(program.graph.blockCount).fill(0);
  }

  /** Call it for all functions before any is placed. */
  relocate(functionIndex: number, group: number): void {
    this.#groups[functionIndex] = group;
  }

  hasRelocated(functionIndex: number): boolean {
    return this.#groups[functionIndex] !== STAYS;
  }

  isRelocated(block: number): boolean {
    return this.hasRelocated(this.#program.graph.functionOf[block]);
  }

  /** The room that an instruction takes away from its old address. */
  sizeOf(index: number, block: number): number {
    return 4 * this.#program.wordCount(index) + (this.isBiased(index, block) ? this.#bias.bytes : 0);
  }

  /** Puts instructions of a relocated block at `address`, in order, and gives the address after them. */
  place(first: number, end: number, block: number, address: number): number {
    if (first > this.#program.blockStarts[block]) {
      entryOf(this.#resumptions, block, () => []).push({ index: first, address });
    } else {
      this.#blockAddresses[block] = address;
      if (this.#resumptions.size > 0) this.#resumptions.delete(block);
    }
    return address + this.#bytes(first, end, block);
  }

  /** The new address of a relocated block. */
  blockAddress(block: number): number {
    return this.#blockAddresses[block];
  }

  /** The new address of an instruction, which is in `block`; 0 while it has its old one. */
  positionOf(index: number, block: number = this.#program.blockOf(index)): number {
    if (!this.isRelocated(block)) return this.#inBodies?.[index] ?? 0;
    const resumptions = this.#resumptions.size > 0 ? this.#resumptions.get(block) : undefined;
    const last = resumptions?.findLast((each) => each.index <= index);
    return last === undefined
      ? this.#blockAddresses[block] + this.#bytes(this.#program.blockStarts[block], index, block)
      : last.address + this.#bytes(last.index, index, block);
  }

  /** Writes instructions of a relocated block at the image's address, leaving room for corrections. */
  writeRelocated(image: Image, first: number, end: number, block: number): void {
    const biased = this.#biasedGetPcs();
    for (let n = countBelow(biased, first); n < biased.length && biased[n] < end; n++) {
      this.#writeRuns(image, first, first = biased[n] + 1, block);
      image.reserve(this.#bias.bytes, this.#program.addressOf(biased[n]) + 4);
    }
    this.#writeRuns(image, first, end, block);
  }

  /** The same for the instructions of a window. */
  writeBody(image: Image, { first, end, block }: Stretch): void {
    const program = this.#program;
    const { encodings, ids, table: { lengths }, isa: { roles } } = program;
    const positions = this.#inBodies ??= new Uint32Array(program.length);
    let address = image.address;
    let start = first;
    for (let index = first; index < end; index++) {
      positions[index] = address;
      address += 4 * lengths[encodings[index]];
      if (roles[ids[index]] !== Role.GetPc || !this.isBiased(index, block)) continue;
      image.instructions(start, start = index + 1);
      image.reserve(this.#bias.bytes, program.addressOf(index) + 4);
      address += this.#bias.bytes;
    }
    image.instructions(start, end);
  }

  /** Points a branch or call that has been written at a new address. */
  aimBranch(image: Image, index: number, from: number, to: number): void {
    image.correctWord(from, withBranchTarget(this.#program.wordOf(index), from, to));
  }

  /** Where everything that the object names has gone, as tables that hold on to no program. */
  moves(): CodeMoves {
    const { symbols, kernels, relocations } = this.#program.object;
    const starts = new Map<number, number>();
    const sizes = new Map<string, number>();
    const note = (address: number, size: number): void => {
      const start = this.start(address);
      if (start === undefined) return;
      starts.set(address, start);
      if (size > 0) sizes.set(`${address}+${size}`, this.#endOf(address, size) - start);
    };
    for (const { address, size } of symbols) note(address, size);
    for (const { entry } of kernels) note(entry, 0);
    for (const { target } of relocations) if (target !== undefined) note(target, 0);
    return movesFrom(starts, sizes);
  }

  /** The new address of the source instruction at `address`, if its function is relocated. */
  start(address: number): number | undefined {
    const program = this.#program;
    const word = program.space.wordAt(address);
    if (word < 0) return undefined;
    // Most are labels. Where edits branch, a block may also start in the middle of what stands for an instruction.
    let block = program.graph === program.source.graph ? program.graph.blockStartingAt(word) : NO_BLOCK;
    const index = block === NO_BLOCK ? program.indexOfOrigin(word) : program.blockStarts[block];
    if (index < 0) return undefined;
    if (block === NO_BLOCK) block = program.blockOf(index);
    return this.isRelocated(block) ? this.positionOf(index, block) : undefined;
  }

  /** Frees what only placing needs. */
  release(): void {
    if (this.#inBodies !== undefined) release(this.#inBodies);
  }

  /** The new end of a symbol whose start is relocated. */
  #endOf(address: number, size: number): number {
    const program = this.#program;
    const { graph, space } = program;
    const first = space.wordAt(address);
    const group = this.#groups[graph.functionOf[graph.blockAtOrBefore(first)]];
    let last = program.indexAtOrBefore(Math.min(first + Math.ceil(size / 4), space.sectionEnd(first)) - 1);
    let block = program.blockOf(last);
    while (this.#groups[graph.functionOf[block]] !== group) last = program.blockStarts[block--] - 1;
    return this.positionOf(last, block) + this.sizeOf(last, block);
  }

  /** Of instructions of a relocated block, with the room for their corrections. */
  #bytes(first: number, end: number, block: number): number {
    const biased = this.#biasedGetPcs();
    return this.sizes.bytes(first, end, block) +
      this.#bias.bytes * (countBelow(biased, end) - countBelow(biased, first));
  }

  #biasedGetPcs(): readonly number[] {
    if (this.#biased !== undefined) return this.#biased;
    this.#biased = [];
    for (const { source } of this.#decoded.references) {
      const index = this.copyOf(source);
      const block = this.#program.blockOf(index);
      if (index >= 0 && this.isRelocated(block) && this.isBiased(index, block)) this.#biased.push(index);
    }
    return this.#biased;
  }

  /** Copies the source's instructions between patches without looking at them. */
  #writeRuns(image: Image, first: number, end: number, block: number): void {
    const patches = this.#patches;
    for (let n = this.sizes.patchFrom(first, block); first < end && n < patches.length && patches[n].first < end; n++) {
      if (patches[n].first > first) image.copy(first, first = patches[n].first);
      image.instructions(first, first = Math.min(patches[n].end, end));
    }
    if (first < end) image.copy(first, end);
  }

  isBiased(index: number, block: number): boolean {
    if (this.#program.roleOf(index) !== Role.GetPc || this.#program.isAdded(index)) return false;
    if (!this.isRelocated(block)) return true;
    const source = this.#program.at[index];
    // The new delta may be negative, which a 32-bit literal cannot say.
    const fold = foldsOf(this.#decoded).get(source);
    return referenceAt(this.#decoded.references, source)!.kind !== "prefetch" && (!fold || fold.kind === "literal32");
  }

  /** The index of a source instruction itself in the edited program; -1 if it was replaced. */
  copyOf(origin: number): number {
    const program = this.#program;
    for (let index = program.indexOfOrigin(origin); program.originOf(index) === origin; index++) {
      if (program.at[index] === origin) return index;
    }
    return -1;
  }
}
