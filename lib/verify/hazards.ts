/**
 * Checks what A0 needs after a matrix instruction: independent slots before a dependant, and the completion wait.
 *
 * @module
 */

import { EXEC_LO } from "../isa/registers.ts";
import { Access, effectAccess, effectCount, effectSlot, Flow, type Isa, MAX_VECTOR_EFFECTS } from "../isa/types.ts";
import { ScalarEffect, Trait } from "../isa/types.ts";
import { counted } from "../text.ts";
import { mayOverlap, modeAfterListed, physical } from "./banks.ts";
import type { ReportErratum } from "./errata.ts";
import { Block, type Graph } from "./graph.ts";
import { type Listing, Mark } from "./listing.ts";
import { AluCounter, drainsAlu, Op } from "./opcodes.ts";

const ERRATUM = "wmma-hazard";

/** Facts about a matrix opcode: the slots before a VALU, and these bits. */
const Matrix = { Slots: 15, ByFormat: 16, Sparse: 32, NeedsWait: 64, Known: 128 } as const;

function classify(isa: Isa, id: number): number {
  const name = isa.name(id);
  if (name.startsWith("v_swmmac")) return Matrix.Known | Matrix.Sparse | (/_iu\d$/.test(name) ? 8 : 2);
  if (name.endsWith("_f8f6f4")) return Matrix.Known | Matrix.NeedsWait | Matrix.ByFormat;
  if (name.endsWith("_f4")) return Matrix.Known | Matrix.NeedsWait | 4;
  if (/_[fb][pf]8$/.test(name)) return Matrix.Known | Matrix.NeedsWait | (name.includes("x128_") ? 8 : 4);
  return Matrix.Known | (/_iu\d$/.test(name) ? 8 : name.endsWith("x4_f32") ? 0 : 4);
}

/** The slots of the operands of a matrix instruction. */
const A = 0;
const B = 1;
const C = 2;
const D = 3;

export class MatrixHazards {
  readonly #graph: Graph;
  readonly #listing: Listing;
  readonly #report: ReportErratum;
  readonly #classes: Uint8Array;
  readonly #effects = new Int32Array(MAX_VECTOR_EFFECTS);
  readonly #scalars = new Int32Array(ScalarEffect.Length);
  /** The producer's operands by slot. One that it lacks, or that cannot conflict, has no registers. */
  readonly #first = new Int32Array(4);
  readonly #count = new Int32Array(4);
  #beforeValu = 0;
  #beforeMatrix = 0;
  /** Four numbers for each path still to be followed: position, slots, mode, whether EXEC was written. */
  readonly #paths: number[] = [];
  readonly #seen = new Set<number>();
  /** The last WMMA of a run that still lacks its wait, and the results of that run, as first register and count. */
  #unwaited = 0;
  readonly #results: number[] = [];

  constructor(graph: Graph, report: ReportErratum) {
    this.#graph = graph;
    this.#listing = graph.listing;
    this.#report = report;
    this.#classes = new Uint8Array(graph.listing.isa.opcodeCount);
  }

  check(): void {
    const graph = this.#graph;
    const listing = this.#listing;
    const { ids, marks, ops, isa: { traits } } = listing;
    for (let block = 0; block < graph.count; block++) {
      let mode = graph.modeOnEntry(block);
      for (let at = graph.first(block), last = graph.last(block); at <= last; at += marks[at] & Mark.Length) {
        const id = ids[at];
        if (traits[id] & Trait.Matrix) this.#checkProducer(at, mode);
        else {
          if (this.#unwaited !== 0) this.#continueRun(at);
          if (ops[id] !== Op.Other) mode = modeAfterListed(listing, mode, at);
        }
      }
      if (this.#unwaited !== 0 && !(graph.facts[block] & Block.Falls)) this.#lacksWait("the code ends");
    }
  }

  #continueRun(at: number): void {
    const op = this.#listing.op(at);
    if (drainsAlu(op, this.#listing.code.words[at], AluCounter.VaVdst)) this.#unwaited = this.#results.length = 0;
    else if (op !== Op.SetBanks && op !== Op.WaitX) this.#lacksWait(this.#listing.name(at));
  }

  #lacksWait(next: string): void {
    this.#report(
      ERRATUM,
      this.#unwaited,
      `no wait for the result of ${this.#listing.name(this.#unwaited)} before ${next}`,
    );
    this.#unwaited = this.#results.length = 0;
  }

  #classOf(id: number): number {
    return this.#classes[id] ||= classify(this.#listing.isa, id);
  }

  #checkProducer(at: number, mode: number): void {
    const { isa, ids, code: { words } } = this.#listing;
    const facts = this.#classOf(ids[at]);
    const first = this.#first;
    const count = this.#count;
    const results = this.#results;
    let readsRun = false;
    count[A] =
      count[B] =
      count[C] =
      count[D] =
        0;
    for (let index = isa.vectorEffects(ids[at], words, at, this.#effects) - 1; index >= 0; index--) {
      const effect = this.#effects[index];
      const slot = effectSlot(effect);
      const register = physical(effect, mode);
      for (let result = 0; result < results.length && effectAccess(effect) & Access.Read; result += 2) {
        readsRun ||= mayOverlap(register, effectCount(effect), results[result], results[result + 1]);
      }
      if (slot > D || (slot === C && !(facts & Matrix.Sparse))) continue;
      first[slot] = register;
      count[slot] = effectCount(effect);
    }
    if (readsRun) this.#lacksWait("a WMMA that reads a result of its run");
    else if (this.#unwaited !== 0 && !(facts & Matrix.NeedsWait)) this.#lacksWait(isa.name(ids[at]));
    if (facts & Matrix.NeedsWait) {
      this.#unwaited = at;
      if (!isListed(results, first[D], count[D])) results.push(first[D], count[D]);
    }

    // An 8-bit operand takes 16 VGPRs.
    this.#beforeValu = facts & Matrix.ByFormat ? (count[A] === 16 || count[B] === 16 ? 8 : 4) : facts & Matrix.Slots;
    // The integer SWMMAC needs 4; the margin of 8 is only for a VALU.
    this.#beforeMatrix = 1 + (facts & Matrix.Sparse ? Math.min(this.#beforeValu, 4) : this.#beforeValu);
    if (this.#seen.size > 0) this.#seen.clear();
    const paths = this.#paths;
    let isClear = this.#follow(at, this.#listing.next(at), 0, mode, 0);
    while (isClear && paths.length > 0) {
      isClear = this.#follow(at, paths.pop()!, paths.pop()!, paths.pop()!, paths.pop()!);
    }
    if (!isClear) paths.length = 0;
  }

  /** Follows one path until enough slots have passed. False if it reported a hazard. */
  #follow(producer: number, at: number, slots: number, mode: number, wroteExec: number): boolean {
    const listing = this.#listing;
    const { ids, marks, ops, isa } = listing;
    const enough = Math.max(this.#beforeValu, this.#beforeMatrix);
    for (let id; slots < enough && (id = ids[at]) !== 0; at += marks[at] & Mark.Length) {
      if (marks[at] & Mark.Join) {
        const state = ((at * 2 + wroteExec) * 16 + slots) * 0x10000 + mode;
        if (this.#seen.has(state)) return true;
        this.#seen.add(state);
      }
      const traits = isa.traits[id];
      if (ops[id] === Op.VectorNop) slots++;
      else if (traits & Trait.Valu) {
        const needed = traits & Trait.Matrix ? this.#beforeMatrix : this.#beforeValu;
        if (slots < needed && this.#depends(at, mode)) return this.#tooClose(producer, at, slots, needed);
        if (wroteExec === 0) slots++;
        if (traits & Trait.WritesExec) wroteExec = 1;
      } else if (isa.flow[id] !== Flow.Next) {
        const block = this.#graph.blockOf(at);
        const facts = this.#graph.facts[block];
        if (facts & (Block.Calls | Block.Leaves)) return this.#tooClose(producer, at, slots, enough);
        const taken = this.#graph.taken[block];
        if (taken >= 0) this.#paths.push(wroteExec, mode, slots, this.#graph.first(taken));
        if (!(facts & Block.Falls)) return true;
      } else if (ops[id] !== Op.Other && ops[id] <= Op.Clause) mode = modeAfterListed(listing, mode, at);
      else if (traits & Trait.Salu && wroteExec === 0) {
        isa.scalarEffects(id, listing.code.words, at, this.#scalars);
        wroteExec = this.#scalars[ScalarEffect.Writes + 3] >> (EXEC_LO & 31) & 1;
      }
    }
    return true;
  }

  #depends(at: number, mode: number): boolean {
    const { isa, ids, code: { words } } = this.#listing;
    const id = ids[at];
    if (isa.traits[id] & Trait.IndexedVgpr) return true;
    const first = this.#first;
    const count = this.#count;
    const isMatrix = (isa.traits[id] & Trait.Matrix) !== 0;
    const lastSource = isMatrix && this.#classOf(id) & Matrix.Sparse ? C : B;
    for (let index = isa.vectorEffects(id, words, at, this.#effects) - 1; index >= 0; index--) {
      const effect = this.#effects[index];
      if (isMatrix && effectSlot(effect) > lastSource) continue;
      const register = physical(effect, mode);
      for (let slot = !isMatrix && effectAccess(effect) & Access.Write ? A : D; slot <= D; slot++) {
        if (count[slot] !== 0 && mayOverlap(register, effectCount(effect), first[slot], count[slot])) return true;
      }
    }
    return false;
  }

  #tooClose(producer: number, consumer: number, slots: number, needed: number): false {
    const listing = this.#listing;
    const message = `${counted(slots, "slot")} between ${listing.name(producer)} and ${listing.name(consumer)} ` +
      `at 0x${listing.code.address(consumer).toString(16)}, where A0 needs ${needed}`;
    this.#report(ERRATUM, producer, message);
    return false;
  }
}

function isListed(results: readonly number[], first: number, count: number): boolean {
  for (let index = 0; index < results.length; index += 2) {
    if (results[index] === first && results[index + 1] === count) return true;
  }
  return false;
}
