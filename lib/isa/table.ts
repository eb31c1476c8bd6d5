/**
 * An `Isa` over a generated table: the decoder, and rows built on demand.
 *
 * A row is one operation in one encoding. Each DPP or SDWA form, VOPD pair and scaled WMMA or MFMA has its own, and on
 * CDNA so has each load into LDS and each way to give a scalar access its offset.
 *
 * An instruction is identified by its opcode fields, and by the source codes that announce a literal or DPP. Unused
 * bits are ignored: production kernels set some that make `llvm-objdump` lose step. A literal that the encoding cannot
 * carry, as in VOPD3 or a CDNA VOP3, makes the instruction undecodable, since its length is then unknown.
 *
 * The tables leave out images, exports, interpolation, `ds_param_load` and `ds_direct_load`; `v_dual_dot2acc_*` on
 * gfx1250, which LLVM knows and AMD's guide does not; and on CDNA `gds` outside `ds_gws_*`, which LLVM's assembler
 * refuses.
 *
 * @module
 */

import { InternalError } from "../support/errors.ts";
import { lastAtOrBelow } from "../support/search.ts";
import { scalarEffects, vectorEffects } from "./effects.ts";
import { operandCode } from "./fields.ts";
import { DPP16, DPP8, DPP8_FI, LITERAL32, LITERAL64, Registers, SDWA } from "./registers.ts";
import { Role } from "./roles.ts";
import { Head, Length, Row, type Table, Variant } from "./schema.ts";
import {
  type Field,
  type Flow,
  type Isa,
  type Opcode,
  type Operand,
  Sizing,
  topOf,
  Trait,
  UNDECODABLE,
  withoutSuffix,
} from "./types.ts";

/** By `Variant`. */
const DPP_KINDS = ["none", "dpp8", "dpp16", "none"] as const;
/** In place of a first slot: the word's other bits select among several encodings. */
const SELECTED = -1;
const SOURCES = Length.Scalar0 | Length.Scalar8 | Length.Vector0 | Length.Vector32 | Length.Vector41 | Length.Vector50 |
  Length.Scalar56;

/** 1 for a 32-bit literal's source code, 2 for a 64-bit one's, and 4 for one that announces DPP or SDWA. */
const SOURCE_CLASS = new Uint8Array(512);
SOURCE_CLASS[LITERAL32] = 1;
SOURCE_CLASS[LITERAL64] = 2;
SOURCE_CLASS[DPP8] =
  SOURCE_CLASS[DPP8_FI] =
  SOURCE_CLASS[DPP16] =
  SOURCE_CLASS[SDWA] =
    4;

/** The classes of the three sources in a VOP3's second word. */
function sourceClasses(word: number, length: number): number {
  return (length & Length.Vector32 ? SOURCE_CLASS[word & 511] : 0) |
    (length & Length.Vector41 ? SOURCE_CLASS[word >>> 9 & 511] & 3 : 0) |
    (length & Length.Vector50 ? SOURCE_CLASS[word >>> 18 & 511] & 3 : 0);
}

export class TableIsa implements Isa {
  readonly processor: string;
  readonly generation: 9 | 12;
  readonly waveSize: 32 | 64;
  readonly opcodeCount: number;
  readonly flow: Uint8Array;
  readonly traits: Uint32Array;
  readonly roles: Uint8Array;
  readonly leastWords = new Uint8Array(512);
  readonly registers: Registers;

  readonly #table: Table;
  readonly #names: readonly string[];
  #nameIndexes: ReadonlyMap<string, number> | undefined;
  /** By variant and slot: `Length bits << 16 | id`. */
  readonly #slots: Int32Array;
  /** Each format has a slot for each opcode. Slot 0 stays empty. */
  readonly #slotCount: number;
  readonly #scaledSlots: number;
  readonly #hasSdwa: boolean;
  /** By encoding. */
  readonly #encodingSlots: readonly number[];
  /** By the top nine bits of a word: its format's first slot, and where the opcode is. */
  readonly #firstSlots = new Int32Array(512);
  readonly #opcodeShifts = new Uint8Array(512);
  readonly #opcodeMasks = new Int32Array(512);
  /** By id, the rows that have been built. */
  readonly #opcodes: (Opcode | undefined)[];
  readonly #ids = new Map<string, number>();
  readonly #operands = new Map<number, Operand>();

  constructor(table: Table, readonly leftOut: Isa["leftOut"] = () => undefined) {
    const { rows, heads, traits: shapeTraits } = table;
    this.#table = table;
    this.#names = table.names.split(",");
    this.processor = table.processor;
    this.generation = table.generation;
    this.waveSize = table.waveSize;
    this.opcodeCount = rows.length;
    this.#opcodes = Array(rows.length).fill(undefined);
    const flow = this.flow = new Uint8Array(rows.length);
    const traits = this.traits = new Uint32Array(rows.length);
    this.registers = new Registers(table.registers);
    this.roles = new Uint8Array(rows.length);
    table.roles.forEach((role, name) =>
      role !== 0 && this.roles.fill(role, table.firstRows[name], table.firstRows[name + 1])
    );

    let slotCount = 1;
    const firstSlots = this.#encodingSlots = table.encodings.map(
      ({ firstTop, lastTop, opcodeShift, opcodeWidth, select }) => {
        this.#firstSlots.fill(select === undefined ? slotCount : SELECTED, firstTop, lastTop + 1);
        this.#opcodeShifts.fill(opcodeShift, firstTop, lastTop + 1);
        this.#opcodeMasks.fill((1 << opcodeWidth) - 1, firstTop, lastTop + 1);
        return (slotCount += 1 << opcodeWidth) - (1 << opcodeWidth);
      },
    );
    const least = table.encodings.map((): number => Length.Words);
    this.#slotCount = slotCount;
    this.#scaledSlots = firstSlots[table.encodings.findIndex(({ format }) => format === "VOP3PX2")];
    const slots = this.#slots = new Int32Array(Variant.Count * slotCount);
    let allTraits = 0;
    for (let id = 1; id < rows.length; id++) {
      const row = rows[id];
      const head = heads[Row.shape(row)];
      flow[id] = Row.flow(row);
      allTraits |= traits[id] = shapeTraits[Row.shape(row)];
      // It may share its name with a load into registers, but not its role.
      if (traits[id] & Trait.LdsDma) this.roles[id] = Role.None;
      least[Head.encoding(head)] = Math.min(least[Head.encoding(head)], Head.length(head) & Length.Words);
      slots[Head.variant(head) * slotCount + firstSlots[Head.encoding(head)] + Row.code(row)] =
        Head.length(head) << 16 | id;
    }
    this.#hasSdwa = (allTraits & Trait.Sdwa) !== 0;
    table.encodings.forEach(({ firstTop, lastTop }, n) => this.leastWords.fill(least[n], firstTop, lastTop + 1));
  }

  decode(words: Uint32Array, at: number, end: number): number {
    if (at >= end) return UNDECODABLE;
    const word = words[at];
    const top = topOf(word);
    const first = this.#firstSlots[top];
    const slot = first === SELECTED ? this.#selectSlot(word) : first + this.#opcodeOf(word);
    const entry = this.#slots[slot];
    const length = entry >> 16;
    const size = (length & Length.Words) + ((length & Length.Literal) >> Length.LiteralShift);
    if (at + size > end) return UNDECODABLE;
    if (length & SOURCES) {
      let classes = 0;
      if (length & Length.Scalar0) classes = SOURCE_CLASS[word & 255] & 3;
      if (length & Length.Scalar8) classes |= SOURCE_CLASS[word >>> 8 & 255] & 3;
      if (length & Length.Vector0) classes = SOURCE_CLASS[word & 511];
      if ((length & Length.Words) > 1) classes |= sourceClasses(words[at + 1], length);
      if (length & Length.Scalar56) classes = SOURCE_CLASS[words[at + 1] >>> 24] & 3;
      if (classes !== 0 || length & Length.ScalePrefix) return this.#decodeLonger(words, at, end, slot, classes);
    }
    return entry & 0xffff | size << 16;
  }

  #opcodeOf(word: number): number {
    return word >>> this.#opcodeShifts[topOf(word)] & this.#opcodeMasks[topOf(word)];
  }

  #selectSlot(word: number): number {
    const top = topOf(word);
    const index = this.#table.encodings.findIndex(({ firstTop, lastTop, select }) =>
      firstTop <= top && top <= lastTop && (word & select!.mask) === select!.value
    );
    return index < 0 ? 0 : this.#encodingSlots[index] + this.#opcodeOf(word);
  }

  /** An SDWA word leaves no room for a literal. */
  #decodeSdwa(words: Uint32Array, at: number, end: number, slot: number): number {
    const id = this.#slots[Variant.Sdwa * this.#slotCount + slot] & 0xffff;
    if (id === 0 || at + 2 > end) return UNDECODABLE;
    const namesLiteral = this.opcode(id).operands.some((operand) =>
      operand.kind === "source" && SOURCE_CLASS[operandCode(operand, words, at)] & 3
    );
    return namesLiteral ? UNDECODABLE : id | 2 << 16;
  }

  /** An instruction with a literal, a DPP or SDWA word, or a scale prefix. */
  #decodeLonger(words: Uint32Array, at: number, end: number, slot: number, classes: number): number {
    let entry = this.#slots[slot];
    if (classes & 4) {
      const src0 = words[entry >> 16 & Length.Vector0 ? at : at + 1] & 511;
      if (src0 !== SDWA) entry = this.#slots[(src0 === DPP16 ? Variant.Dpp16 : Variant.Dpp8) * this.#slotCount + slot];
      else if (this.#hasSdwa) return this.#decodeSdwa(words, at, end, slot);
    }
    if (
      entry >> 16 & Length.ScalePrefix && at + 2 < end &&
      this.#firstSlots[topOf(words[at + 2])] === this.#firstSlots[topOf(words[at])]
    ) {
      const variant = this.#opcodeOf(words[at]) === this.#table.scale16Prefix ? Variant.Scale16 : Variant.Plain;
      const scaled = this.#slots[variant * this.#slotCount + this.#scaledSlots + this.#opcodeOf(words[at + 2])];
      if (scaled !== 0) {
        if (at + 4 > end) return UNDECODABLE;
        entry = scaled;
        classes |= sourceClasses(words[at + 3], SOURCES) & 3;
      }
    }
    const length = entry >> 16;
    if (classes & 1 && !(length & Length.MayHaveLiteral32)) return UNDECODABLE;
    if (classes & 2 && (classes & 1 || !(length & Length.MayHaveLiteral64))) return UNDECODABLE;
    const size = (length & Length.Words) + Math.max(classes & 3, (length & Length.Literal) >> Length.LiteralShift);
    return at + size > end ? UNDECODABLE : entry & 0xffff | size << 16;
  }

  scalarEffects(id: number, words: Uint32Array, at: number, out: Int32Array): void {
    scalarEffects(this, this.opcode(id), words, at, out);
  }

  vectorEffects(id: number, words: Uint32Array, at: number, out: Int32Array): number {
    return vectorEffects(this.opcode(id), words, at, out);
  }

  name(id: number): string {
    return this.#opcodes[id]?.name ?? this.#findName(id);
  }

  #findName(id: number): string {
    if (!(id >= 1 && id < this.opcodeCount)) throw new InternalError(`${this.processor} has no opcode with id ${id}`);
    const { firstRows } = this.#table;
    return this.#names[lastAtOrBelow(this.#names.length, (index) => firstRows[index], id)];
  }

  idsNamed(name: string): readonly number[] {
    const index = (this.#nameIndexes ??= new Map(this.#names.map((name, index) => [name, index]))).get(name);
    const ids: number[] = [];
    if (index === undefined) return ids;
    for (let id = this.#table.firstRows[index]; id < this.#table.firstRows[index + 1]; id++) ids.push(id);
    return ids;
  }

  id(mnemonic: string): number {
    let id = this.#ids.get(mnemonic);
    if (id === undefined) this.#ids.set(mnemonic, id = this.#findId(mnemonic));
    return id;
  }

  #findId(mnemonic: string): number {
    const name = withoutSuffix(mnemonic);
    const { rows, shapes } = this.#table;
    const ids = this.idsNamed(name).filter((id) => name + shapes[Row.shape(rows[id])][0] === mnemonic);
    if (ids.length === 0 || (ids.length > 1 && this.generation !== 9)) {
      throw new InternalError(`${this.processor} has ${ids.length} opcodes named ${mnemonic}`);
    }
    return ids[0];
  }

  opcode(id: number): Opcode {
    return this.#opcodes[id] ??= this.#buildOpcode(id);
  }

  #buildOpcode(id: number): Opcode {
    const table = this.#table;
    const name = this.name(id);
    const row = table.rows[id];
    const head = table.heads[Row.shape(row)];
    const [suffix, sharedTemplate, operandIndexes, modifierIndexes, implicitIndexes] = table.shapes[Row.shape(row)];
    const { format, opcodeShift } = table.encodings[Head.encoding(head)];
    const code = Row.code(row);
    const template = sharedTemplate.slice();
    template[opcodeShift >> 5] = (template[opcodeShift >> 5] | code << opcodeShift) >>> 0;
    const operands = operandIndexes.map((index) => this.#operand(index));
    const modifiers = modifierIndexes.map((index) => table.modifiers[index]);
    const fields: Field[] = operands.filter(({ kind }) => kind !== "vcc").map(({ field }) => field).concat(modifiers);
    const sve = operands.find(({ sizing }) => sizing === Sizing.Sve)?.sizedBy;
    if (sve !== undefined) fields.push({ name: "sve", bits: [{ shift: sve, width: 1 }] });
    const components = format === "VOPD" || format === "VOPD3" ? name.split(" :: ") as [string, string] : undefined;
    return {
      id,
      mnemonic: name + suffix,
      name,
      format,
      code,
      flow: this.flow[id] as Flow,
      traits: this.traits[id],
      role: this.roles[id] as Role,
      fields,
      operands,
      modifiers,
      implicit: implicitIndexes.map((index) => table.implicit[index]),
      dpp: format === "VOP3PX2" ? "none" : DPP_KINDS[Head.variant(head)],
      components,
      componentRoles: components?.map((half) => this.roles[this.idsNamed(half.replace("_dual", ""))[0] ?? 0] as Role),
      words: template.length,
      template,
    };
  }

  /** Every member is set, so that all operands share one hidden class. */
  #operand(index: number): Operand {
    let operand = this.#operands.get(index);
    if (operand !== undefined) return operand;
    const stored = this.#table.operands[index];
    const { name, shift, width } = stored;
    operand = {
      name,
      field: { name, bits: width === 0 ? [] : [{ shift, width }] },
      kind: stored.kind,
      type: stored.type,
      words: stored.words,
      sizing: stored.sizing,
      sizedBy: stored.sizedBy,
      access: stored.access,
      slot: stored.slot,
      accepts: stored.accepts,
      component: stored.component,
      syntax: stored.syntax,
      splat: stored.splat,
      half: stored.half,
      acc: stored.acc,
      isScalar: stored.isScalar,
      neg: stored.neg,
      abs: stored.abs,
      sext: stored.sext,
      negHigh: stored.negHigh,
      opSel: stored.opSel,
      opSelHigh: stored.opSelHigh,
    };
    this.#operands.set(index, operand);
    return operand;
  }
}
