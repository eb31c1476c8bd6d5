/**
 * Where an instruction puts the words that it reads: what it copies, what it adds a constant to, and what it loads and
 * stores. This is for following addresses. An image is smaller than 2 GiB, so only an address's low word is followed.
 *
 * A *place* is a scalar register, a physical VGPR, or a word of the private stack frame. The last two have lanes.
 *
 * @module
 */

import { fieldOf, findField, operandAccess, operandCode, operandOf, operandWords, readField } from "./fields.ts";
import { type BankSlot, EXEC_LO, FIRST_VGPR_OPERAND, LITERAL32, LITERAL64, NULL_OPERAND } from "./registers.ts";
import { inlineInteger } from "./constants.ts";
import { readSignedField } from "./scalar_operands.ts";
import { Access, effectCount, effectFirst, type Isa, MAX_VECTOR_EFFECTS, type Opcode, type Operand } from "./types.ts";
import { ScalarEffect, Trait } from "./types.ts";

const FIRST_VGPR_PLACE = 128;
const BANK_SIZE = 256;
const FIRST_STACK_PLACE = 2 ** 24;
const WIDEST_ACCESS = 16;
/** A mask of lanes. */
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

const COPIES =
  /^(s_(mov|cmov|cselect)_b(32|64)|s_c?movk_i32|v_(dual_)?(mov|cndmask)_b(32|64)|v_read(first)?lane_b32|v_writelane_b32)$/;
const ADDS = /^(s_addk?_(co_[iu]32|nc_u64)|v_(dual_)?add_(nc_[iu](32|64)|co_u32))$/;
const SUBTRACTS = /^(s_sub_(co_[iu]32|nc_u64)|v_(dual_)?sub_(nc_[iu](32|64)|co_u32))$/;
/** Unoptimised code splits an address this way. */
const TAKES_HIGH_WORD = /^(s_lshr|v_lshrrev)_b64$/;
/** These use the hardware of LDS, but no memory. */
const CROSSES_LANES = /^ds_(b?permute|swizzle)/;
const SELECTOR = /^(src2|vsrc2[XY])$/;
const ADDRESS = /^(sbase|soffset|saddr|vaddr\d?|addr|srsrc)$/;
const WHOLE_WORDS = /^scratch_(load|store)_b(32|64|96|128)$/;
const BY_DESCRIPTOR = /^(s_buffer|t?buffer|tensor)_/;
const MEMORY = Trait.Smem | Trait.Vmem | Trait.Lds | Trait.Tensor;

const scalars = new Int32Array(ScalarEffect.Length);
const vectors = new Int32Array(MAX_VECTOR_EFFECTS);

/** A quick test, which ignores banks. If it fails, `dataFlow` does not mention the place. */
export function mayTouch(isa: Isa, id: number, words: Uint32Array, at: number, place: number): boolean {
  if (isStackPlace(place)) {
    if (!(isa.traits[id] & Trait.Vmem) || isa.opcode(id).format !== "VSCRATCH") return false;
    const distance = place - stackPlace(isa.opcode(id), words, at);
    return distance >= 0 && distance < WIDEST_ACCESS;
  }
  if (isScalarPlace(place)) {
    isa.scalarEffects(id, words, at, scalars);
    const named = scalars[ScalarEffect.Reads + (place >> 5)] | scalars[ScalarEffect.Writes + (place >> 5)];
    return (named >>> place & 1) === 1;
  }
  for (let n = isa.vectorEffects(id, words, at, vectors) - 1; n >= 0; n--) {
    if ((place - FIRST_VGPR_PLACE - effectFirst(vectors[n]) & BANK_SIZE - 1) < effectCount(vectors[n])) return true;
  }
  return false;
}

/** A word of the frame is known by its base register and its offset. */
function stackPlace(opcode: Opcode, words: Uint32Array, at: number): number {
  const base = operandCode(operandOf(opcode, "saddr"), words, at);
  return FIRST_STACK_PLACE * (2 + base) + readSignedField(fieldOf(opcode, "offset"), words, at);
}

export function dataFlow(opcode: Opcode, words: Uint32Array, at: number, bankOf: (slot: BankSlot) => number): DataFlow {
  return new Reader(opcode, words, at, bankOf).flow();
}

class Reader {
  readonly #moves: Move[] = [];
  readonly #writes: Write[] = [];

  constructor(
    readonly opcode: Opcode,
    readonly words: Uint32Array,
    readonly at: number,
    readonly bankOf: (slot: BankSlot) => number,
  ) {}

  flow(): DataFlow {
    const { name, operands, components, traits } = this.opcode;
    let access: MemoryAccess | undefined;
    if (traits & MEMORY && !CROSSES_LANES.test(name)) access = this.#memory();
    else if (components === undefined) this.#arithmetic(name, operands);
    else components.forEach((half, n) => this.#arithmetic(half, operands.filter((o) => o.component === "XY"[n])));
    return { moves: this.#moves, writes: this.#writes, access };
  }

  #arithmetic(name: string, operands: readonly Operand[]): void {
    const results = operands.filter((operand) => this.#is(operand, Access.Write));
    const sources = operands.filter((operand) => this.#is(operand, Access.Read) && operand.type !== "mask");
    if (results.length === 0) return;
    const isPlain = this.opcode.dpp === "none";
    if (isPlain && name === "v_swap_b32") {
      this.#copy(results[0], [results[1]]);
      return this.#copy(results[1], [results[0]]);
    }
    if (isPlain && COPIES.test(name)) {
      if (!name.includes("lane")) return this.#copy(results[0], sources.filter(({ name }) => !SELECTOR.test(name)));
      const lane = sources[1] && this.#constant(sources[1]);
      const lanes = lane === undefined ? ALL_LANES : 1 << lane;
      if (name !== "v_writelane_b32") return this.#copy(results[0], [sources[0]], lanes);
      return this.#copy(results[0], [sources[0]], ALL_LANES, lanes);
    }
    for (const result of results) this.#write(result, "other");
    const [to] = this.#places(results[0]);
    if (to === undefined || results[0].type === "mask" || to === EXEC_LO) return;
    // The return address owes nothing to the target.
    if (name === "s_swap_pc_i64") return;
    sources.forEach((source, n) => {
      const from = this.#places(source).at(TAKES_HIGH_WORD.test(name) ? -1 : 0);
      if (from === undefined) return;
      const addend = isPlain && sources.length === 2 ? this.#constant(sources[1 - n]) : undefined;
      const sign = ADDS.test(name) ? 1 : SUBTRACTS.test(name) && n === 0 ? -1 : 0;
      const amount = addend === undefined || sign === 0 ? undefined : sign * addend | 0;
      this.#moves.push({ from, to, amount, fromLanes: ALL_LANES, toLanes: ALL_LANES });
    });
  }

  #copy(result: Operand, sources: readonly Operand[], fromLanes = ALL_LANES, toLanes = ALL_LANES): void {
    const kills = toLanes !== ALL_LANES ? toLanes : result.access & Access.Partial ? 0 : ALL_LANES;
    const constant = sources.length === 1 && kills === ALL_LANES ? this.#constant(sources[0]) : undefined;
    this.#places(result).forEach((to, word) => {
      this.#writes.push({ place: to, kills, source: "moved", constant: word === 0 ? constant : undefined });
      for (const source of sources) {
        const from = this.#places(source)[word];
        if (from !== undefined) this.#moves.push({ from, to, amount: 0, fromLanes, toLanes });
      }
    });
  }

  #memory(): MemoryAccess | undefined {
    const { opcode, words, at } = this;
    const { name, operands, traits, format } = opcode;
    const data = operands.filter((operand) => !ADDRESS.test(operand.name));
    const results = data.filter((operand) => this.#is(operand, Access.Write));
    const loaded = results.flatMap((operand) => this.#places(operand));
    const stored = data.filter((operand) => this.#is(operand, Access.Read)).flatMap((operand) => this.#places(operand));
    const field = findField(opcode, "offset");
    const offset = field && (format === "DS" ? readField : readSignedField)(field, words, at);
    if (WHOLE_WORDS.test(name) && this.#places(operandOf(opcode, "vaddr")).length === 0) {
      const frame = stackPlace(opcode, words, at);
      loaded.forEach((to, word) => this.#copyWord(frame + 4 * word, to));
      stored.forEach((from, word) => this.#copyWord(from, frame + 4 * word));
      return undefined;
    }
    for (const result of results) this.#write(result, "loaded");
    if (!(traits & (Trait.Loads | Trait.Stores)) || name.includes("prefetch")) return undefined;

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
      offset: BY_DESCRIPTOR.test(name) || name.includes("addtid") ? undefined : offset,
      isGlobal: format !== "DS" && format !== "VSCRATCH",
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
    if (code === NULL_OPERAND || (code >= FIRST_VGPR_PLACE && code < FIRST_VGPR_OPERAND)) return [];
    const first = code < FIRST_VGPR_OPERAND
      ? code
      : FIRST_VGPR_PLACE + BANK_SIZE * this.bankOf(operand.slot) + code - FIRST_VGPR_OPERAND;
    const places: number[] = [];
    const count = operandWords(operand, this.words, this.at);
    while (places.length < count) places.push(first + places.length);
    return places;
  }

  /** Its low word, signed. */
  #constant(operand: Operand): number | undefined {
    const { opcode, words, at } = this;
    if (operand.kind === "immediate") return readSignedField(operand.field, words, at);
    const code = operandCode(operand, words, at);
    if (code === LITERAL32 || code === LITERAL64) return words[at + opcode.words] | 0;
    return code === NULL_OPERAND ? 0 : inlineInteger(code);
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
