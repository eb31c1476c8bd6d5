/**
 * Corrects everything that depends on the PC, once all moved instructions have been written.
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
import type { Reference } from "../analysis/references.ts";
import { fieldOf, writeField } from "../isa/fields.ts";
import { Role } from "../isa/roles.ts";
import { readSignedField } from "../isa/scalar_operands.ts";
import { entryOf } from "../support/cached.ts";
import { InternalError } from "../support/errors.ts";
import { applyFold, foldsOf } from "./folding.ts";
import type { Image } from "./image.ts";
import { PREFETCH_REACH } from "./mobility.ts";
import type { MovedCode } from "./moved_code.ts";

/** The most that one instruction prefetches. */
const PREFETCH_BYTES = 32 * 128;
const PREFETCH_INSTRUCTION_BYTES = 8;

export class Corrections {
  readonly #decoded: DecodedObject;
  readonly #program: Program;
  readonly #moved: MovedCode;

  constructor(decoded: DecodedObject, program: Program, moved: MovedCode) {
    this.#decoded = decoded;
    this.#program = program;
    this.#moved = moved;
  }

  write(image: Image, imageEnd: number): void {
    if (this.#decoded.references.length + this.#decoded.relativePrefetches.length === 0) return;
    const copies = new Map<number, Uint32Array>();
    const copyAt = (index: number): Uint32Array =>
      entryOf(copies, index, () => new Instruction(this.#program, index).words());
    const wordsOf = (origin: number): Uint32Array => {
      const index = this.#moved.copyOf(origin);
      if (index < 0) throw new InternalError("An address sequence was replaced");
      return copyAt(index);
    };
    for (const reference of this.#decoded.references) {
      const valueShift = this.#correctReference(reference, image, wordsOf);
      for (const { kind, word, delta, isExact } of reference.uses) {
        const index = kind === "prefetch" && valueShift !== 0 ? this.#moved.copyOf(word) : -1;
        if (index < 0) continue;
        const oldBase = pcResult(this.#program, reference.source) + delta;
        this.#aimPrefetch(index, copyAt(index), isExact ? oldBase : undefined, oldBase + valueShift, imageEnd);
      }
    }
    for (const word of this.#decoded.relativePrefetches) {
      const index = this.#moved.copyOf(word);
      const position = index < 0 ? 0 : this.#moved.positionOf(index);
      if (position === 0) continue;
      const oldBase = this.#program.space.addressOf(word) + PREFETCH_INSTRUCTION_BYTES;
      this.#aimPrefetch(index, copyAt(index), oldBase, position + PREFETCH_INSTRUCTION_BYTES, imageEnd);
    }
    for (const [index, words] of copies) {
      const position = this.#moved.positionOf(index);
      if (position === 0) image.seek(this.#program.addressOf(index)).instructions(index, index + 1);
      image.correct(position || this.#program.addressOf(index), words);
    }
  }

  /** Gives how much higher the values made from the get-pc now are. */
  #correctReference(
    { source, kind, targets }: Reference,
    image: Image,
    wordsOf: (origin: number) => Uint32Array,
  ): number {
    const { space } = this.#program;
    const index = this.#moved.copyOf(source);
    const block = this.#program.blockOf(index);
    const position = this.#moved.positionOf(index, block);
    const pcShift = position === 0 ? 0 : position - space.addressOf(source);
    let valueShift = kind === "prefetch" && this.#moved.isRelocated(block) ? pcShift : 0;
    if (kind === "code") {
      const target = space.addressOf(targets[0]);
      valueShift = (this.#moved.start(target) ?? target) - target;
    }
    if (position !== 0 && this.#moved.isBiased(index, block)) {
      const pair = new Instruction(this.#program, index, block).scalar("sdst");
      image.fillReserved(position + 4, this.#program.target.emit.addToAddress.words(pair, valueShift - pcShift));
    } else if (valueShift !== pcShift) {
      applyFold(foldsOf(this.#decoded).get(source)!, valueShift - pcShift, wordsOf);
    }
    return valueShift;
  }

  /** Points a prefetch at what it prefetched before. Code is only a hint, but must lie inside the image. */
  #aimPrefetch(index: number, words: Uint32Array, oldBase: number | undefined, base: number, imageEnd: number): void {
    const program = this.#program;
    const opcode = program.isa.opcode(program.ids[index]);
    const field = fieldOf(opcode, "offset");
    let target = base + readSignedField(field, words, 0);
    if (oldBase !== undefined) target = oldBase + readSignedField(field, program.space.words, program.at[index]);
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
    const block = program.blockOf(index);
    return this.#moved.isRelocated(block) ? this.#moved.positionOf(index, block) : address;
  }
}
