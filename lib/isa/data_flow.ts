/**
 * Where an instruction puts the words that it reads: what it copies, what it adds a constant to, and what it loads and
 * stores. This is for following addresses. An image is smaller than 2 GiB, so only an address's low word is followed.
 *
 * A *place* is a scalar register, a physical VGPR, or a word of the private stack frame. The last two have lanes.
 *
 * @module
 */

import { inlineInteger } from "./constants.ts";
import type { EncodingTable } from "./encodings.ts";
import {
  fieldOf,
  findField,
  operandAccess,
  operandCode,
  operandOf,
  operandSlot,
  operandWords,
  readField,
} from "./fields.ts";
import {
  BANK_SIZE,
  BankSlot,
  EXEC_LO,
  FIRST_VGPR_OPERAND,
  LITERAL32,
  LITERAL64,
  NO_REGISTER,
  VGPR_LIMIT,
} from "./registers.ts";
import { Role } from "./roles.ts";
import { readSignedField } from "./scalar_operands.ts";
import {
  Access,
  effectCount,
  effectFirst,
  effectSlot,
  Flow,
  type Isa,
  type Opcode,
  type Operand,
  ScalarEffect,
  Trait,
} from "./types.ts";

const FIRST_VGPR_PLACE = 128;
const FIRST_STACK_PLACE = 2 ** 24;
const WIDEST_ACCESS = 16;
/** A mask of lanes. In wave64, the upper 32 lanes of a place are a place of their own. */
export const ALL_LANES = -1;

export function isScalarPlace(place: number): boolean {
  return place < FIRST_VGPR_PLACE;
}

export function isStackPlace(place: number): boolean {
  return place >= FIRST_STACK_PLACE;
}

export interface Move {
  readonly from: number;
  readonly to: number;
  /** What is added on the way: 0 for a copy, and undefined for arithmetic of any other kind. */
  readonly amount: number | undefined;
  /** The lanes that are read, and written. A move between two places with lanes keeps each lane apart. */
  readonly fromLanes: number;
  readonly toLanes: number;
}

export interface Write {
  readonly place: number;
  /** The lanes whose old value is gone. */
  readonly kills: number;
  /** `moved`: it gets what the moves to it bring, or a constant. `other`: no address is copied to it. */
  readonly source: "moved" | "loaded" | "other";
  /** If that is all it can get. */
  readonly constant?: number;
}

/** An access to memory, other than to a known word of the stack frame. */
export interface MemoryAccess {
  /** The places whose values are summed to give the address, each with its factor. */
  readonly terms: readonly { readonly place: number; readonly scale: number }[];
  /** The rest of the address; undefined if it is not as simple as that. */
  readonly offset: number | undefined;
  /** Whether the address is one at which the object's image could lie, as an LDS address is not. */
  readonly isGlobal: boolean;
  readonly reads: boolean;
  /** In the order of their addresses. */
  readonly loaded: readonly number[];
  readonly stored: readonly number[];
}

export interface DataFlow {
  readonly moves: readonly Move[];
  readonly writes: readonly Write[];
  readonly access?: MemoryAccess;
}

const COPIES: readonly number[] = [
  Role.Move32,
  Role.Move64,
  Role.MoveShort,
  Role.Select,
  Role.VectorMove,
  Role.VectorSelect,
];
const ADDS: readonly number[] = [Role.Add64, Role.AddLow, Role.AddSigned, Role.AddShort, Role.VectorAdd];
const SUBTRACTS: readonly number[] = [Role.Subtract64, Role.SubtractLow, Role.SubtractSigned, Role.VectorSubtract];
const SELECTOR = /^(src2|vsrc2[XY])$/;
const ADDRESS = /^(sbase|soffset|saddr|vaddr\d?|addr|srsrc)$/;
const MEMORY = Trait.Smem | Trait.Vmem | Trait.Lds | Trait.Tensor;

/** A quick test, which ignores banks and where AGPRs lie. If it fails, `dataFlow` does not mention the place. */
export function mayTouch(
  table: EncodingTable,
  encoding: number,
  words: Uint32Array,
  at: number,
  place: number,
): boolean {
  if (isStackPlace(place)) {
    const id = table.ids[encoding];
    if (!(table.isa.traits[id] & Trait.Private)) return false;
    const distance = place - stackPlace(table.isa.opcode(id), words, at);
    return distance >= 0 && distance < WIDEST_ACCESS;
  }
  if (isScalarPlace(place)) {
    const word = table.scalarStarts[encoding] + (place >> 5);
    return ((table.scalarSets[word + ScalarEffect.Reads] | table.scalarSets[word + ScalarEffect.Writes]) >>> place &
      1) === 1;
  }
  for (let n = table.vectorStarts[encoding]; n < table.vectorStarts[encoding + 1]; n++) {
    const effect = table.vectorEffects[n];
    if (effectSlot(effect) === BankSlot.Accumulator) return true;
    if ((place - FIRST_VGPR_PLACE - effectFirst(effect) & BANK_SIZE - 1) < effectCount(effect)) return true;
  }
  return false;
}

/** The place of lanes 32 to 63 of a VGPR or of a word of the frame. */
function upperLanes(place: number): number {
  return place + (isStackPlace(place) ? 2 : VGPR_LIMIT);
}

/** A word of the frame is known by its base register and its offset. */
function stackPlace(opcode: Opcode, words: Uint32Array, at: number): number {
  const base = operandCode(operandOf(opcode, "saddr"), words, at);
  return FIRST_STACK_PLACE * (2 + base) + readSignedField(fieldOf(opcode, "offset"), words, at);
}

/** `accumOffset` is the VGPR that a0 is. By default no AGPR has a v-name too. */
export function dataFlow(
  isa: Isa,
  id: number,
  words: Uint32Array,
  at: number,
  bankOf: (slot: BankSlot) => number,
  accumOffset: number = BANK_SIZE,
): DataFlow {
  return new Reader(isa, isa.opcode(id), words, at, bankOf, accumOffset).flow();
}

class Reader {
  readonly #moves: Move[] = [];
  readonly #writes: Write[] = [];

  constructor(
    readonly isa: Isa,
    readonly opcode: Opcode,
    readonly words: Uint32Array,
    readonly at: number,
    readonly bankOf: (slot: BankSlot) => number,
    readonly accumOffset: number,
  ) {}

  flow(): DataFlow {
    const { role, operands, componentRoles, traits } = this.opcode;
    let access: MemoryAccess | undefined;
    // A permute uses the hardware of LDS, but no memory.
    const isPermute = traits & Trait.Lds && traits & Trait.CrossLane && !(traits & Trait.Loads);
    if (traits & MEMORY && !isPermute) access = this.#memory();
    else if (componentRoles === undefined) this.#arithmetic(role, operands);
    else componentRoles.forEach((half, n) => this.#arithmetic(half, operands.filter((o) => o.component === "XY"[n])));
    if (this.isa.waveSize === 64 && role !== Role.WriteLane) this.#addUpperLanes();
    return { moves: this.#moves, writes: this.#writes, access };
  }

  #addUpperLanes(): void {
    for (const move of this.#moves.filter(({ to }) => !isScalarPlace(to))) {
      this.#moves.push({
        ...move,
        from: isScalarPlace(move.from) ? move.from : upperLanes(move.from),
        to: upperLanes(move.to),
      });
    }
    for (const write of this.#writes.filter(({ place }) => !isScalarPlace(place))) {
      this.#writes.push({ ...write, place: upperLanes(write.place) });
    }
  }

  #arithmetic(role: number, operands: readonly Operand[]): void {
    const results = operands.filter((operand) => this.#is(operand, Access.Write));
    const sources = operands.filter((operand) => this.#is(operand, Access.Read) && operand.type !== "mask");
    if (results.length === 0) return;
    const isPlain = this.opcode.dpp === "none" && !(this.opcode.traits & Trait.Sdwa);
    if (isPlain && role === Role.VectorSwap) {
      this.#copy(results[0], [results[1]]);
      return this.#copy(results[1], [results[0]]);
    }
    if (isPlain && COPIES.includes(role)) {
      return this.#copy(
        results[0],
        sources.filter(({ name }) => !SELECTOR.test(name)),
      );
    }
    if (role === Role.ReadLane || role === Role.ReadFirstLane || role === Role.WriteLane) {
      const [source, lane] = sources.filter((operand) => operand !== results[0]);
      return this.#copyLane(results[0], source, lane && this.#constant(lane));
    }
    for (const result of results) this.#write(result, "other");
    const [to] = this.#places(results[0]);
    if (to === undefined || results[0].type === "mask" || to === EXEC_LO) return;
    // The return address owes nothing to the target.
    if (this.opcode.flow === Flow.IndirectCall) return;
    sources.forEach((source, n) => {
      // Unoptimised code takes the high half of an address by a shift.
      const from = this.#places(source).at(role === Role.ShiftRight64 ? -1 : 0);
      if (from === undefined) return;
      const addend = isPlain && sources.length === 2 ? this.#constant(sources[1 - n]) : undefined;
      const sign = ADDS.includes(role) ? 1 : SUBTRACTS.includes(role) && n === 0 ? -1 : 0;
      const amount = addend === undefined || sign === 0 ? undefined : sign * addend | 0;
      this.#moves.push({ from, to, amount, fromLanes: ALL_LANES, toLanes: ALL_LANES });
    });
  }

  #copy(result: Operand, sources: readonly Operand[]): void {
    const kills = result.access & Access.Partial ? 0 : ALL_LANES;
    const constant = sources.length === 1 && kills === ALL_LANES ? this.#constant(sources[0]) : undefined;
    this.#places(result).forEach((to, word) => {
      this.#writes.push({ place: to, kills, source: "moved", constant: word === 0 ? constant : undefined });
      for (const source of sources) {
        const from = this.#places(source)[word];
        if (from !== undefined) this.#moves.push({ from, to, amount: 0, fromLanes: ALL_LANES, toLanes: ALL_LANES });
      }
    });
  }

  /** Between a scalar register and one lane of a VGPR, which may be any lane. */
  #copyLane(result: Operand, source: Operand, lane: number | undefined): void {
    const isUpper = lane !== undefined && (lane & this.isa.waveSize - 1) >= 32;
    const [to, from] = [result, source].map((operand) => this.#places(operand).at(0))
      .map((place) => isUpper && place !== undefined && !isScalarPlace(place) ? upperLanes(place) : place);
    if (to === undefined) return;
    const lanes = lane === undefined ? ALL_LANES : 1 << lane;
    const [fromLanes, toLanes] = isScalarPlace(to) ? [lanes, ALL_LANES] : [ALL_LANES, lanes];
    this.#writes.push({ place: to, kills: isScalarPlace(to) || lane !== undefined ? toLanes : 0, source: "moved" });
    if (from !== undefined) this.#moves.push({ from, to, amount: 0, fromLanes, toLanes });
  }

  #memory(): MemoryAccess | undefined {
    const { opcode, words, at } = this;
    const { name, operands, traits, role } = opcode;
    const data = operands.filter((operand) => !ADDRESS.test(operand.name));
    const results = data.filter((operand) => this.#is(operand, Access.Write));
    const loaded = results.flatMap((operand) => this.#places(operand));
    // A load of half a register reads the other half, but does not store it.
    const stored = data.filter((operand) => this.#is(operand, Access.Read))
      .filter((operand) => traits & Trait.Stores || !results.includes(operand))
      .flatMap((operand) => this.#places(operand));
    const field = findField(opcode, "offset");
    const offset = field && (traits & Trait.Lds ? readField : readSignedField)(field, words, at);
    if (
      (role === Role.StackLoad || role === Role.StackStore) && this.#places(operandOf(opcode, "vaddr")).length === 0
    ) {
      const frame = stackPlace(opcode, words, at);
      loaded.forEach((to, word) => this.#copyWord(frame + 4 * word, to));
      stored.forEach((from, word) => this.#copyWord(from, frame + 4 * word));
      return undefined;
    }
    for (const result of results) this.#write(result, "loaded");
    if (!(traits & (Trait.Loads | Trait.Stores))) return undefined;

    const scaled = findField(opcode, "scale_offset");
    const bytes = Number(/_[biu](\d+)$/.exec(name)?.[1] ?? 32) / 8;
    const scale = scaled && readField(scaled, words, at) ? bytes : 1;
    const terms = operands.filter((operand) => ADDRESS.test(operand.name)).flatMap((operand) => {
      // A tensor's descriptor holds its address in the third word.
      const place = this.#places(operand)[traits & Trait.Tensor ? 2 : 0];
      return place === undefined ? [] : [{ place, scale: /^(soffset|vaddr)$/.test(operand.name) ? scale : 1 }];
    });
    return {
      terms,
      offset: traits & Trait.ImplicitAddress ? undefined : offset,
      isGlobal: !(traits & (Trait.Lds | Trait.Private)),
      reads: (traits & Trait.Loads) !== 0,
      loaded,
      stored,
    };
  }

  #copyWord(from: number, to: number): void {
    this.#moves.push({ from, to, amount: 0, fromLanes: ALL_LANES, toLanes: ALL_LANES });
    this.#writes.push({ place: to, kills: ALL_LANES, source: "moved" });
  }

  #write(result: Operand, source: Write["source"]): void {
    const kills = result.access & Access.Partial ? 0 : ALL_LANES;
    for (const place of this.#places(result)) this.#writes.push({ place, kills, source });
  }

  #is(operand: Operand, access: number): boolean {
    return (operandAccess(operand, this.words, this.at) & access) !== 0;
  }

  /** None for a constant, or for an operand that is absent. */
  #places(operand: Operand): number[] {
    if (operand.kind === "immediate" || operand.kind === "literal") return [];
    const code = operandCode(operand, this.words, this.at);
    const first = code < FIRST_VGPR_OPERAND
      ? this.isa.registers.scalarOf(code)
      : FIRST_VGPR_PLACE + this.#vectorBase(operand) + code - FIRST_VGPR_OPERAND;
    if (first === NO_REGISTER) return [];
    const places: number[] = [];
    const count = operandWords(operand, this.words, this.at);
    while (places.length < count) places.push(first + places.length);
    return places;
  }

  #vectorBase(operand: Operand): number {
    const slot = operandSlot(operand, this.words, this.at);
    return slot === BankSlot.Accumulator ? this.accumOffset : BANK_SIZE * this.bankOf(slot);
  }

  /** Its low word, signed. */
  #constant(operand: Operand): number | undefined {
    const { opcode, words, at } = this;
    if (operand.kind === "immediate") return readSignedField(operand.field, words, at);
    const code = operandCode(operand, words, at);
    if (code === LITERAL32 || code === LITERAL64) return words[at + opcode.words] | 0;
    return this.isa.registers.isNull(code) ? 0 : inlineInteger(code);
  }
}

/** The lanes of `move.to` that get what `lanes` of `move.from` hold. */
export function lanesAfter(move: Move, lanes: number): number {
  if (isScalarPlace(move.from) || isScalarPlace(move.to)) return lanes & move.fromLanes ? move.toLanes : 0;
  return lanes;
}

/** The lanes of `move.from` that `lanes` of `move.to` come from. */
export function lanesBefore(move: Move, lanes: number): number {
  if (isScalarPlace(move.from) || isScalarPlace(move.to)) return lanes & move.toLanes ? move.fromLanes : 0;
  return lanes;
}
