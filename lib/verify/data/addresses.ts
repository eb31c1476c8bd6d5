/**
 * Follows the addresses that added code makes from the PC. Each must lead into a new buffer, and an access at a constant
 * distance from one must stay within that buffer. Such an access cannot touch the source's memory.
 *
 * @module
 */

import { findField, findOperand, operandCode, operandWords } from "../../isa/fields.ts";
import { EXEC_LO, INLINE_ZERO, SCC } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { readSignedField } from "../../isa/scalar_operands.ts";
import { Trait } from "../../isa/types.ts";
import type { BufferRecord } from "../../object/types.ts";
import { quoted } from "../../object/elf.ts";
import { hex } from "../../support/text.ts";
import { FIRST_VGPR } from "../passes.ts";
import { modeAfter, UNKNOWN_BANK } from "../program/banks.ts";
import type { Graph } from "../program/graph.ts";
import { type Listing, Mark, Site } from "../program/listing.ts";
import { integerSource, scalarResult, scalarSource } from "../program/operands.ts";
import { modesActingOn } from "../program/vector_modes.ts";
import { Operands } from "../sites/operands.ts";
import { bufferHolding } from "./buffers.ts";

const UNPLACED = Trait.Private | Trait.ImplicitAddress | Trait.LdsDma | Trait.IndexedVgpr;

/** An address in the object. It has no buffer until something has been added to the PC. */
interface Pointer {
  readonly address: number;
  readonly buffer: BufferRecord | undefined;
  readonly getPc: number;
}

/** Gives the positions of the added accesses that are shown to lie in a buffer. */
export function checkBufferAddresses(graph: Graph, buffers: readonly BufferRecord[]): Set<number> {
  const { listing } = graph;
  const { sites, marks } = listing;
  if (!graph.added.some((at) => listing.role(at) === Role.GetPc)) return new Set();
  const tracker = new Tracker(graph, buffers);
  for (let site = 0; site < sites.count && !listing.findings.isFull; site++) {
    const end = sites.get(site, Site.End);
    let at = sites.get(site, Site.Start);
    while (at < end && !(listing.role(at) === Role.GetPc && marks[at] & Mark.Added)) at = listing.next(at);
    if (at < end) tracker.run(sites.get(site, Site.Start), end);
  }
  return tracker.accesses;
}

class Tracker {
  readonly accesses = new Set<number>();
  readonly #listing: Listing;
  readonly #operands = new Operands();
  /** By SGPR, the address of which it holds the low half if it is even, and else the high half. */
  readonly #halves = new Map<number, Pointer>();
  /** The VGPRs that are zero in every active lane. */
  readonly #zeros = new Set<number>();
  /** The get-pcs that have not yet led into a buffer. */
  readonly #open = new Set<number>();
  /** If SCC is the carry of an addition to a low half: the address before that. */
  #carried: Pointer | undefined;
  #at = 0;

  constructor(private readonly graph: Graph, private readonly buffers: readonly BufferRecord[]) {
    this.#listing = graph.listing;
  }

  run(start: number, end: number): void {
    const listing = this.#listing;
    let mode = this.graph.modeAt(start);
    for (let at = start; at < end; mode = modeAfter(listing, mode, at), at = listing.next(at)) {
      if (at === start || listing.marks[at] & Mark.Join) this.#forget();
      this.#at = at;
      this.#operands.load(listing.table, listing.encodingAt[at], mode);
      this.#step();
    }
    for (const getPc of this.#open) this.#fail(getPc, "this added get-pc does not lead into a new buffer");
    this.#open.clear();
  }

  #forget(): void {
    this.#halves.clear();
    this.#zeros.clear();
    this.#carried = undefined;
  }

  #step(): void {
    const { isa, marks, code: { words } } = this.#listing;
    const { writes, writeCount, isPartial } = this.#operands;
    const at = this.#at;
    const traits = isa.traits[this.#listing.id(at)];
    const isAdded = (marks[at] & Mark.Added) !== 0;
    if (isAdded && traits & (Trait.Smem | Trait.Vmem)) this.#access();
    if (isAdded && this.#computes()) return;
    if (traits & (Trait.IndexedSgpr | Trait.IndexedVgpr) || modesActingOn(this.graph, at, traits) !== 0) {
      return this.#forget();
    }
    for (const register of writes.subarray(0, writeCount)) {
      this.#halves.delete(register);
      this.#zeros.delete(register);
      if (register === SCC) this.#carried = undefined;
      if ((register & ~1) === EXEC_LO || register >= FIRST_VGPR + UNKNOWN_BANK) this.#zeros.clear();
    }
    const { format, role } = isa.opcode(this.#listing.id(at));
    const movesZero = role === Role.VectorMove && format === "VOP1" && (words[at] & 0x1ff) === INLINE_ZERO;
    if (movesZero && !isPartial[0] && writes[0] < FIRST_VGPR + UNKNOWN_BANK) this.#zeros.add(writes[0]);
  }

  /** Whether the instruction is a step in making an address. */
  #computes(): boolean {
    const { isa, code } = this.#listing;
    const at = this.#at;
    const role = this.#listing.role(at);
    const result = scalarResult(isa, code.words[at]);
    const isLow = result % 2 === 0;
    if (role === Role.GetPc) {
      this.#open.add(at);
      if (isLow) this.#setPair(result, { address: code.address(at) + 4, buffer: undefined, getPc: at });
      return isLow;
    }
    const half = this.#halves.get(result);
    if (half === undefined || scalarSource(isa, code.words[at], 0) !== result) return false;
    if (role === Role.SignExtend) return !isLow;
    const amount = integerSource(code.words, at, 1);
    if (amount === undefined || amount < 0 || amount >= 2 ** 31) return false;
    if (role === Role.Add64 && isLow && this.#halves.get(result + 1) === half) {
      this.#setPair(result, this.#finished({ ...half, address: half.address + amount }));
    } else if (role === Role.AddLow && isLow) {
      this.#halves.set(result, { ...half, address: half.address + amount });
      this.#carried = half;
    } else if (role === Role.AddHigh && !isLow && amount === 0 && this.#carried === half) {
      const low = this.#halves.get(result - 1);
      if (low?.getPc !== half.getPc) return false;
      this.#setPair(result - 1, this.#finished(low));
      this.#carried = undefined;
    } else return false;
    return true;
  }

  #setPair(first: number, pointer: Pointer): void {
    this.#halves.set(first, pointer).set(first + 1, pointer);
  }

  #finished(pointer: Pointer): Pointer {
    if (pointer.buffer !== undefined) return pointer;
    const buffer = bufferHolding(this.buffers, pointer.address, 1);
    if (buffer === undefined) this.#fail(pointer.getPc, `this get-pc makes ${hex(pointer.address)}, in no new buffer`);
    this.#open.delete(pointer.getPc);
    return { ...pointer, buffer };
  }

  #access(): void {
    const { isa, rules, code: { words } } = this.#listing;
    const at = this.#at;
    const opcode = isa.opcode(this.#listing.id(at));
    const base = findOperand(opcode, "sbase") ?? findOperand(opcode, "saddr");
    const data = ["sdata", "vdata", "sdst", "vdst"].map((name) => findOperand(opcode, name)).find(Boolean);
    if (!base || !data || opcode.traits & UNPLACED || operandWords(base, words, at) !== 2) return;
    const pair = isa.registers.scalarOf(operandCode(base, words, at));
    const pointer = this.#halves.get(pair);
    if (pointer?.buffer === undefined || this.#halves.get(pair + 1) !== pointer) return;
    const isScalar = (opcode.traits & Trait.Smem) !== 0;
    if (isScalar ? rules.hasOffsetRegister(words, at) : !this.#addsZero()) return;
    const offset = isScalar ? rules.scalarOffset(words, at) : readSignedField(findField(opcode, "offset")!, words, at);
    const start = pointer.address + offset;
    if (bufferHolding([pointer.buffer], start, 4 * data.words) !== undefined) this.accesses.add(at);
    else this.#fail(at, `${opcode.name} at ${hex(start)} leaves the buffer ${quoted(pointer.buffer.name)}`);
  }

  /** Whether the VGPR that a vector access adds to its base is zero. It is the first that the access reads. */
  #addsZero(): boolean {
    const { reads, readCount } = this.#operands;
    const { isa, code: { words } } = this.#listing;
    const index = findOperand(isa.opcode(this.#listing.id(this.#at)), "vaddr");
    const register = reads.subarray(0, readCount).find((each) => each >= FIRST_VGPR);
    return index !== undefined && register !== undefined && this.#zeros.has(register) &&
      ((register - FIRST_VGPR ^ operandCode(index, words, this.#at)) & 0xff) === 0;
  }

  #fail(at: number, message: string): void {
    this.#listing.findings.inCode({ kind: "bad-buffer" }, at, this.#listing.pieces.originOf(at), message);
  }
}
