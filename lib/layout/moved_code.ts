/**
 * Keeps track of instructions that leave their address, in a moved function or in a trampoline, and corrects everything
 * that depends on the PC once they have all been written.
 *
 * An address is corrected where it is made. If a get-pc moves by `pc` and its target by `target`, the sequence must add
 * `target - pc` more than it did: in its own literal where it has one, or else in an add put right after the get-pc.
 * The rest of the arithmetic, however odd, then gives the new target.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import { Instruction } from "../analysis/instruction.ts";
import { pcResult } from "../analysis/pc_flow.ts";
import type { Program } from "../analysis/program.ts";
import { type Reference, referenceAt } from "../analysis/references.ts";
import { fieldOf, writeField } from "../isa/fields.ts";
import { Role } from "../isa/roles.ts";
import { readSignedField, withBranchTarget } from "../isa/scalar_operands.ts";
import type { CodeMoves } from "../object/types.ts";
import { InternalError } from "../support/errors.ts";
import type { AddToAddress } from "../target/target.ts";
import { applyFold, foldsOf } from "./folding.ts";
import type { Image } from "./image.ts";
import { PREFETCH_REACH } from "./mobility.ts";

/** The most that one instruction prefetches. */
const PREFETCH_BYTES = 32 * 128;
const PREFETCH_INSTRUCTION_BYTES = 8;
const STAYS = -1;

function movesFrom(
  starts: ReadonlyMap<number, number | undefined>,
  sizes: ReadonlyMap<string, number | undefined>,
): CodeMoves {
  return { start: (address) => starts.get(address), size: (address, size) => sizes.get(`${address}+${size}`) };
}

export class MovedCode {
  /** By instruction of the edited program, its new address; 0 while it has its old one. */
  readonly positions: Uint32Array;
  readonly #decoded: DecodedObject;
  readonly #program: Program;
  readonly #bias: AddToAddress;
  /** By function, the group that it moves with, or `STAYS`. */
  readonly #groups: Int32Array;

  constructor(decoded: DecodedObject, program: Program) {
    this.#decoded = decoded;
    this.#program = program;
    this.#bias = program.target.emit.addToAddress;
    this.positions = new Uint32Array(program.length);
    this.#groups = new Int32Array(program.graph.functions.length).fill(STAYS);
  }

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
    return 4 * this.#program.wordCount(index) + (this.#isBiased(index, block) ? this.#bias.bytes : 0);
  }

  /** Gives instructions of one block their positions from `address` on, and gives the address after them. */
  place(first: number, end: number, block: number, address: number): number {
    const { encodings, ids, table: { lengths }, isa: { roles } } = this.#program;
    const { positions } = this;
    for (let index = first; index < end; index++) {
      positions[index] = address;
      address += roles[ids[index]] === Role.GetPc ? this.sizeOf(index, block) : 4 * lengths[encodings[index]];
    }
    return address;
  }

  /** Writes instructions of one function at the image's address, leaving room for corrections. */
  write(image: Image, first: number, end: number, block: number): void {
    const program = this.#program;
    const { encodings, ids, table: { lengths }, isa: { roles } } = program;
    const { positions } = this;
    let address = image.address;
    let start = first;
    for (let index = first; index < end; index++) {
      positions[index] = address;
      address += 4 * lengths[encodings[index]];
      if (roles[ids[index]] !== Role.GetPc || !this.#isBiased(index, block)) continue;
      image.instructions(start, start = index + 1);
      image.nops(this.#bias.bytes, program.addressOf(index) + 4);
      address += this.#bias.bytes;
    }
    image.instructions(start, end);
  }

  /** Points a branch or call that has been written at a new address. */
  aimBranch(image: Image, index: number, to: number): void {
    const from = this.positions[index];
    image.correct(from, [withBranchTarget(this.#program.wordOf(index), from, to)]);
  }

  /** Where everything that the object names has gone, as tables that hold on to no program. */
  moves(): CodeMoves {
    const { symbols, kernels, relocations } = this.#program.object;
    const named = [...symbols.map(({ address }) => address), ...kernels.map(({ entry }) => entry)];
    for (const { target } of relocations) if (target !== undefined) named.push(target);
    return movesFrom(
      new Map(named.map((address) => [address, this.start(address)])),
      new Map(symbols.map(({ address, size }) => [`${address}+${size}`, this.#size(address, size)])),
    );
  }

  /** The new address of the source instruction at `address`, if its function is relocated. */
  start(address: number): number | undefined {
    const word = this.#program.space.wordAt(address);
    const index = word < 0 ? -1 : this.#program.indexOfOrigin(word);
    return index >= 0 && this.isRelocated(this.#program.blockOf(index)) ? this.positions[index] : undefined;
  }

  #size(address: number, size: number): number | undefined {
    const start = this.start(address);
    if (start === undefined) return undefined;
    if (size === 0) return 0;
    const program = this.#program;
    const { graph, space } = program;
    const first = space.wordAt(address);
    const group = this.#groups[graph.functionOf[graph.blockAtOrBefore(first)]];
    let last = program.indexAtOrBefore(Math.min(first + Math.ceil(size / 4), space.sectionEnd(first)) - 1);
    let block = program.blockOf(last);
    while (this.#groups[graph.functionOf[block]] !== group) last = program.blockStarts[block--] - 1;
    return this.positions[last] + this.sizeOf(last, block) - start;
  }

  correctAddresses(image: Image, imageEnd: number): void {
    const copies = new Map<number, Uint32Array>();
    const wordsOf = (origin: number): Uint32Array => {
      const index = this.#copyOf(origin);
      if (index < 0) throw new InternalError("An address sequence was replaced");
      if (!copies.has(index)) copies.set(index, new Instruction(this.#program, index).words());
      return copies.get(index)!;
    };
    for (const reference of this.#decoded.references) {
      const valueShift = this.#correctReference(reference, image, wordsOf);
      for (const { kind, word, delta, isExact } of reference.uses) {
        const oldBase = pcResult(this.#program, reference.source) + delta;
        if (kind !== "prefetch" || valueShift === 0 || this.#copyOf(word) < 0) continue;
        this.#aimPrefetch(word, wordsOf(word), isExact ? oldBase : undefined, oldBase + valueShift, imageEnd);
      }
    }
    for (const word of this.#decoded.relativePrefetches) {
      const index = this.#copyOf(word);
      if (index < 0 || this.positions[index] === 0) continue;
      const oldBase = this.#program.space.addressOf(word) + PREFETCH_INSTRUCTION_BYTES;
      this.#aimPrefetch(word, wordsOf(word), oldBase, this.positions[index] + PREFETCH_INSTRUCTION_BYTES, imageEnd);
    }
    for (const [index, words] of copies) {
      if (this.positions[index] === 0) image.seek(this.#program.addressOf(index)).instructions(index, index + 1);
      image.correct(this.#addressNow(index), words);
    }
  }

  /** Gives how much higher the values made from the get-pc now are. */
  #correctReference(
    { source, kind, targets }: Reference,
    image: Image,
    wordsOf: (origin: number) => Uint32Array,
  ): number {
    const { space } = this.#program;
    const index = this.#copyOf(source);
    const block = this.#program.blockOf(index);
    const pcShift = this.#addressNow(index) - space.addressOf(source);
    let valueShift = kind === "prefetch" && this.isRelocated(block) ? pcShift : 0;
    if (kind === "code") {
      const target = space.addressOf(targets[0]);
      valueShift = (this.start(target) ?? target) - target;
    }
    if (this.positions[index] !== 0 && this.#isBiased(index, block)) {
      const pair = new Instruction(this.#program, index, block).scalar("sdst");
      image.correct(this.positions[index] + 4, this.#bias.words(pair, valueShift - pcShift));
    } else if (valueShift !== pcShift) {
      applyFold(foldsOf(this.#decoded).get(source)!, valueShift - pcShift, wordsOf);
    }
    return valueShift;
  }

  /** Points a prefetch at what it prefetched before. Code is only a hint, but must lie inside the image. */
  #aimPrefetch(origin: number, words: Uint32Array, oldBase: number | undefined, base: number, imageEnd: number): void {
    const program = this.#program;
    const index = this.#copyOf(origin);
    const opcode = program.isa.opcode(program.ids[index]);
    const field = fieldOf(opcode, "offset");
    let target = base + readSignedField(field, words, 0);
    if (oldBase !== undefined) target = oldBase + readSignedField(field, program.space.words, origin);
    if (opcode.role !== Role.PrefetchDataHere) {
      if (oldBase !== undefined) target = this.#codeNear(target, index);
      target = Math.max(0, Math.min(target, imageEnd - PREFETCH_BYTES));
    }
    writeField(field, words, 0, Math.max(-PREFETCH_REACH, Math.min(target - base, PREFETCH_REACH - 4)));
  }

  /** Where the code at or before an old address is now. Beyond the code, that is where the prefetcher's own ends. */
  #codeNear(address: number, prefetch: number): number {
    const program = this.#program;
    const { space } = program;
    const section = space.sectionOf(program.originOf(prefetch));
    const offset = Math.max(0, Math.min(address - space.sections[section].address, space.sections[section].size - 4));
    const index = Math.max(0, program.indexAtOrBefore(space.sectionStarts[section] + (offset >>> 2)));
    return this.isRelocated(program.blockOf(index)) ? this.positions[index] : address;
  }

  #isBiased(index: number, block: number): boolean {
    if (this.#program.roleOf(index) !== Role.GetPc || this.#program.isAdded(index)) return false;
    if (!this.isRelocated(block)) return true;
    const source = this.#program.at[index];
    // The new delta may be negative, which a 32-bit literal cannot say.
    const fold = foldsOf(this.#decoded).get(source);
    return referenceAt(this.#decoded.references, source)!.kind !== "prefetch" && (!fold || fold.kind === "literal32");
  }

  /** The index of a source instruction itself in the edited program; -1 if it was replaced. */
  #copyOf(origin: number): number {
    const program = this.#program;
    for (let index = program.indexOfOrigin(origin); program.originOf(index) === origin; index++) {
      if (program.at[index] === origin) return index;
    }
    return -1;
  }

  #addressNow(index: number): number {
    return this.positions[index] || this.#program.addressOf(index);
  }
}
