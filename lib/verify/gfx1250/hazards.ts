/**
 * Checks what A0 needs after a matrix instruction: independent slots before a dependant, and the completion wait.
 *
 * One sweep carries all the instructions that are still running through straight-line code, so that each instruction is
 * looked at once. Where paths part, each of them is followed on its own.
 *
 * @module
 */

import { BankSlot } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import {
  Access,
  effectAccess,
  effectCount,
  effectSlot,
  Flow,
  type Isa,
  MAX_VECTOR_EFFECTS,
  Trait,
} from "../../isa/types.ts";
import { cached } from "../../support/cached.ts";
import { InternalError } from "../../support/errors.ts";
import { counted, hex } from "../../support/text.ts";
import { mayOverlap, modeAfter, physical } from "../program/banks.ts";
import { Fact } from "../program/encodings.ts";
import { Block, type Graph } from "../program/graph.ts";
import { type Listing, Mark } from "../program/listing.ts";
import { Drain } from "../program/rules.ts";
import type { ReportErratum } from "../violation.ts";

const ERRATUM = "wmma-hazard";

/** Facts about a matrix opcode: the slots before a VALU, and these bits. */
const Matrix = { Slots: 15, ByFormat: 16, Sparse: 32, NeedsWait: 64, Known: 128 } as const;

/** The input formats for which the spacing after a matrix instruction is known. */
const MATRIX_INPUTS = /_(f32|f16|bf16|fp8|bf8|f8f6f4|f4|iu4|iu8)$/;

export function requireMatrixRules(isa: Isa): void {
  for (let id = 1; id < isa.opcodeCount; id++) {
    if (!(isa.traits[id] & Trait.Matrix) || MATRIX_INPUTS.test(isa.name(id))) continue;
    throw new InternalError(`The verifier has no rule for ${isa.name(id)} of ${isa.processor}`);
  }
}

/** By opcode id, what `classify` has given. */
const classesOf: (isa: Isa) => Uint8Array = cached((isa) => new Uint8Array(isa.opcodeCount));

function classify(isa: Isa, id: number): number {
  const name = isa.name(id);
  if (name.startsWith("v_swmmac")) return Matrix.Known | Matrix.Sparse | (/_iu\d$/.test(name) ? 8 : 2);
  if (name.endsWith("_f8f6f4")) return Matrix.Known | Matrix.NeedsWait | Matrix.ByFormat;
  if (name.endsWith("_f4")) return Matrix.Known | Matrix.NeedsWait | 4;
  if (/_(fp|bf)8$/.test(name)) return Matrix.Known | Matrix.NeedsWait | (name.includes("x128_") ? 8 : 4);
  return Matrix.Known | (/_iu\d$/.test(name) ? 8 : name.endsWith("x4_f32") ? 0 : 4);
}

/** The bank slots of a matrix instruction's operands. `INDEX` is C's, which conflicts only as a sparse index. */
const { Src0: A, Src1: B, Src2: INDEX, Dst: D } = BankSlot;
/** The slots through which an instruction can depend on a running one, as bits. */
const DENSE_SLOTS = 1 << A | 1 << B;
const SPARSE_SLOTS = DENSE_SLOTS | 1 << INDEX;
const ALL_SLOTS = SPARSE_SLOTS | 1 << D;
const EVERY_OPERAND: readonly BankSlot[] = [A, B, INDEX, D];
const RESULT: readonly BankSlot[] = [D];

/** A running instruction is a row: the first register and the count of each operand, by slot, and then these. */
const Running = {
  At: 8,
  Issued: 9,
  BeforeValu: 10,
  BeforeMatrix: 11,
  Enough: 12,
  Named: 13,
  Written: 14,
  Width: 16,
} as const;
/** More than can be running, since each fills a slot of those before it. */
const RING = 16;
const MODES = 1 << 16;

export class MatrixHazards {
  readonly #graph: Graph;
  readonly #listing: Listing;
  readonly #report: ReportErratum;
  readonly #classes: Uint8Array;
  /** The VGPR operands of the instruction in hand, and the first physical register of each. */
  readonly #effects = new Int32Array(MAX_VECTOR_EFFECTS);
  readonly #registers = new Int32Array(MAX_VECTOR_EFFECTS);
  #loadedAt = 0;
  #loadedMode = 0;
  readonly #running = new Int32Array(RING * Running.Width);
  /** The jumps that `#follow` has passed, each with the state of its path. */
  readonly #seen = new Set<number>();
  #oldest = 0;
  #newest = 0;
  /** The slots that the sweep has passed. */
  #clock = 0;
  /** The last WMMA of a run that still lacks its wait, and the results of that run, as first register and count. */
  #unwaited = 0;
  readonly #results: number[] = [];
  #resultCount = 0;
  #resultGranules = 0;

  constructor(graph: Graph, report: ReportErratum) {
    this.#graph = graph;
    this.#listing = graph.listing;
    this.#report = report;
    this.#classes = classesOf(graph.listing.isa);
  }

  check(): void {
    const graph = this.#graph;
    const isSwept = new Uint8Array(graph.count);
    for (let head = 0; head < graph.count; head++) {
      if (isSwept[head] === 1) continue;
      for (let block = head, mode = 0; block >= 0;) {
        isSwept[block] = 1;
        const facts = graph.facts[block];
        // A jump to code that nothing falls into, as to a trampoline and back, is as good as a straight line.
        const taken = graph.taken[block];
        const goesOn = !(facts & Block.Falls) && taken >= 0 && isSwept[taken] === 0 && !graph.isFallenInto(taken);
        if (mode !== graph.modeOnEntry(block)) this.#followEach(graph.first(block), mode);
        if (this.#oldest !== this.#newest || this.#unwaited !== 0 || facts & Block.HasMatrix) {
          mode = this.#sweep(block, goesOn);
        }
        block = facts & Block.Falls ? block + 1 : goesOn ? taken : -1;
      }
      this.#oldest = this.#newest;
      if (this.#unwaited !== 0) this.#lacksWait("the code ends");
    }
  }

  /** Gives the bank mode at the end of the block. `takesJump` if the sweep will go on where the block jumps to. */
  #sweep(block: number, takesJump: boolean): number {
    const listing = this.#listing;
    const { ids, marks, encodingAt, encodings: { facts }, isa: { traits, roles } } = listing;
    let mode = this.#graph.modeOnEntry(block);
    for (let at = this.#graph.first(block), last = this.#graph.last(block); at <= last; at += marks[at] & Mark.Length) {
      const id = ids[at];
      const fact = facts[encodingAt[at]];
      const trait = traits[id];
      if (this.#unwaited !== 0 && !(trait & Trait.Matrix)) this.#continueRun(at, roles[id]);
      if (fact & Fact.SetsBanks) mode = modeAfter(listing, mode, at);
      else if (trait & Trait.Matrix) this.#issue(at, id, mode);
      else if (this.#oldest === this.#newest) continue;
      else if (trait & Trait.Valu && !(trait & Trait.WritesExec)) {
        if (roles[id] !== Role.VectorNop) this.#checkAgainstAll(at, mode);
        this.#passSlot();
      } else if (fact & Fact.Transfers ? !takesJump : fact & Fact.WritesExec) this.#followEach(at, mode);
    }
    return mode;
  }

  #passSlot(): void {
    const running = this.#running;
    this.#clock++;
    for (; this.#oldest !== this.#newest; this.#oldest = this.#oldest + 1 & RING - 1) {
      const row = this.#oldest * Running.Width;
      if (this.#clock - running[row + Running.Issued] < running[row + Running.Enough]) break;
    }
  }

  #load(at: number, mode: number): number {
    const { table: { vectorStarts, vectorEffects }, encodingAt } = this.#listing;
    const start = vectorStarts[encodingAt[at]];
    const count = vectorStarts[encodingAt[at] + 1] - start;
    if (at === this.#loadedAt && mode === this.#loadedMode) return count;
    this.#loadedAt = at;
    this.#loadedMode = mode;
    for (let index = 0; index < count; index++) {
      this.#registers[index] = physical(this.#effects[index] = vectorEffects[start + index], mode);
    }
    return count;
  }

  #checkAgainstAll(at: number, mode: number): void {
    for (let entry = this.#oldest; entry !== this.#newest; entry = entry + 1 & RING - 1) {
      const row = entry * Running.Width;
      if (this.#mayConflict(row, at)) this.#isClear(row, this.#clock - this.#running[row + Running.Issued], at, mode);
    }
  }

  /** A quick test, which most pairs fail. */
  #mayConflict(row: number, at: number): boolean {
    const { encodings, encodingAt, isa, ids } = this.#listing;
    const encoding = encodingAt[at];
    return (encodings.namedVgprs[encoding] & this.#running[row + Running.Written] |
      encodings.writtenVgprs[encoding] & this.#running[row + Running.Named] |
      isa.traits[ids[at]] & Trait.IndexedVgpr) !== 0;
  }

  /** Checks the vector instruction at `at`, `slots` after the running one at `row`. */
  #isClear(row: number, slots: number, at: number, mode: number): boolean {
    const running = this.#running;
    const id = this.#listing.ids[at];
    const traits = this.#listing.isa.traits[id];
    const isMatrix = (traits & Trait.Matrix) !== 0;
    const needed = running[row + (isMatrix ? Running.BeforeMatrix : Running.BeforeValu)];
    if (slots >= needed) return true;
    if (traits & Trait.IndexedVgpr) return this.#tooClose(row, at, slots, needed);
    const dependent = !isMatrix ? ALL_SLOTS : this.#classOf(id) & Matrix.Sparse ? SPARSE_SLOTS : DENSE_SLOTS;
    const operands = this.#load(at, mode);
    for (let index = 0; index < operands; index++) {
      const effect = this.#effects[index];
      if (!(dependent & 1 << effectSlot(effect))) continue;
      const register = this.#registers[index];
      for (const slot of effectAccess(effect) & Access.Write ? EVERY_OPERAND : RESULT) {
        const count = running[row + 2 * slot + 1];
        if (count !== 0 && mayOverlap(register, effectCount(effect), running[row + 2 * slot], count)) {
          return this.#tooClose(row, at, slots, needed);
        }
      }
    }
    return true;
  }

  #issue(at: number, id: number, mode: number): void {
    const running = this.#running;
    const facts = this.#classOf(id);
    const operands = this.#load(at, mode);
    const row = this.#newest * Running.Width;
    running[row + 2 * A + 1] = running[row + 2 * B + 1] = running[row + 2 * INDEX + 1] = 0;
    for (let index = 0; index < operands; index++) {
      const slot = effectSlot(this.#effects[index]);
      if (slot === BankSlot.None || (slot === INDEX && !(facts & Matrix.Sparse))) continue;
      running[row + 2 * slot] = this.#registers[index];
      running[row + 2 * slot + 1] = effectCount(this.#effects[index]);
      if (slot !== D) this.#checkInput(at, this.#registers[index], effectCount(this.#effects[index]));
    }
    this.#passSlot();
    this.#newest = this.#newest + 1 & RING - 1;
    // An 8-bit operand takes 16 VGPRs.
    const hasEightBits = running[row + 2 * A + 1] === 16 || running[row + 2 * B + 1] === 16;
    const beforeValu = facts & Matrix.ByFormat ? (hasEightBits ? 8 : 4) : facts & Matrix.Slots;
    // The integer SWMMAC needs 4; the margin of 8 is only for a VALU.
    const beforeMatrix = 1 + (facts & Matrix.Sparse ? Math.min(beforeValu, 4) : beforeValu);
    const { encodings, encodingAt } = this.#listing;
    running[row + Running.At] = at;
    running[row + Running.Named] = encodings.namedVgprs[encodingAt[at]];
    running[row + Running.Written] = encodings.writtenVgprs[encodingAt[at]];
    running[row + Running.Issued] = this.#clock;
    running[row + Running.BeforeValu] = beforeValu;
    running[row + Running.BeforeMatrix] = beforeMatrix;
    running[row + Running.Enough] = Math.max(beforeValu, beforeMatrix);

    if (this.#unwaited !== 0) {
      if (!(facts & Matrix.NeedsWait)) this.#lacksWait(this.#listing.name(at));
      else if (encodings.namedVgprs[encodingAt[at]] & this.#resultGranules && this.#readsRun(operands)) {
        this.#lacksWait("a WMMA that reads a result of its run");
      }
    }
    if (facts & Matrix.NeedsWait) this.#extendRun(at, running[row + 2 * D], running[row + 2 * D + 1]);
  }

  /** Checks an input of the matrix instruction at `at` against the result of each running one. */
  #checkInput(at: number, first: number, count: number): void {
    const running = this.#running;
    for (let entry = this.#oldest; entry !== this.#newest; entry = entry + 1 & RING - 1) {
      const row = entry * Running.Width;
      if (!mayOverlap(first, count, running[row + 2 * D], running[row + 2 * D + 1])) continue;
      const slots = this.#clock - running[row + Running.Issued];
      if (slots < running[row + Running.BeforeMatrix]) {
        this.#tooClose(row, at, slots, running[row + Running.BeforeMatrix]);
      }
    }
  }

  #readsRun(operands: number): boolean {
    const results = this.#results;
    for (let index = 0; index < operands; index++) {
      const effect = this.#effects[index];
      for (let result = 0; result < this.#resultCount && effectAccess(effect) & Access.Read; result += 2) {
        if (mayOverlap(this.#registers[index], effectCount(effect), results[result], results[result + 1])) return true;
      }
    }
    return false;
  }

  #extendRun(at: number, first: number, count: number): void {
    const results = this.#results;
    const { encodings, encodingAt } = this.#listing;
    this.#unwaited = at;
    this.#resultGranules = encodings.writtenVgprs[encodingAt[at]] |
      (this.#resultCount === 0 ? 0 : this.#resultGranules);
    for (let result = 0; result < this.#resultCount; result += 2) {
      if (results[result] === first && results[result + 1] === count) return;
    }
    results[this.#resultCount++] = first;
    results[this.#resultCount++] = count;
  }

  #continueRun(at: number, role: number): void {
    if (this.#listing.drains(at) & Drain.VectorResults) this.#unwaited = this.#resultCount = 0;
    else if (role !== Role.SetBanks && role !== Role.WaitReplay) this.#lacksWait(this.#listing.name(at));
  }

  #lacksWait(next: string): void {
    const producer = this.#listing.name(this.#unwaited);
    this.#report(ERRATUM, this.#unwaited, `no wait for the result of ${producer} before ${next}`);
    this.#unwaited = this.#resultCount = 0;
  }

  #classOf(id: number): number {
    return this.#classes[id] ||= classify(this.#listing.isa, id);
  }

  /** Takes every running instruction out of the sweep, and follows it along all paths from `at`. */
  #followEach(at: number, mode: number): void {
    for (; this.#oldest !== this.#newest; this.#oldest = this.#oldest + 1 & RING - 1) {
      const row = this.#oldest * Running.Width;
      const paths: HazardPath[] = [{
        at,
        slots: this.#clock - this.#running[row + Running.Issued],
        mode,
        wroteExec: false,
      }];
      if (this.#seen.size > 0) this.#seen.clear();
      for (let path; (path = paths.pop()) !== undefined;) this.#follow(row, path, paths);
    }
  }

  #follow(row: number, { at, slots, mode, wroteExec }: HazardPath, paths: HazardPath[]): void {
    const listing = this.#listing;
    const { ids, isa } = listing;
    for (let id; slots < this.#running[row + Running.Enough] && (id = ids[at]) !== 0; at = listing.next(at)) {
      const traits = isa.traits[id];
      if (isa.roles[id] === Role.VectorNop) slots++;
      else if (traits & Trait.Valu) {
        if (this.#mayConflict(row, at) && !this.#isClear(row, slots, at, mode)) return;
        // With no lane left, the hardware may skip any vector instruction but `v_nop`.
        if (!wroteExec) slots++;
        wroteExec ||= (traits & Trait.WritesExec) !== 0;
      } else if (isa.flow[id] !== Flow.Next) {
        const block = this.#graph.blockOf(at);
        const facts = this.#graph.facts[block];
        if (facts & (Block.Calls | Block.Leaves)) {
          return void this.#tooClose(row, at, slots, this.#running[row + Running.Enough]);
        }
        const taken = this.#graph.taken[block];
        // Paths multiply, and go round, only at jumps.
        const seen = this.#seen;
        if (seen.size === seen.add(((at * RING + slots) * 2 + Number(wroteExec)) * MODES + mode).size) return;
        if (taken >= 0) paths.push({ at: this.#graph.first(taken), slots, mode, wroteExec });
        if (!(facts & Block.Falls)) return;
      } else if (traits & Trait.Salu) {
        mode = modeAfter(listing, mode, at);
        wroteExec ||= (listing.facts(at) & Fact.WritesExec) !== 0;
      }
    }
  }

  /** Reports a running instruction once, and then lets it be. */
  #tooClose(row: number, consumer: number, slots: number, needed: number): false {
    const listing = this.#listing;
    const producer = this.#running[row + Running.At];
    const message = `${counted(slots, "slot")} between ${listing.name(producer)} and ${listing.name(consumer)} ` +
      `at ${hex(listing.code.address(consumer))}, where A0 needs ${needed}`;
    this.#report(ERRATUM, producer, message);
    this.#running.fill(0, row + Running.BeforeValu, row + Running.Enough + 1);
    return false;
  }
}

interface HazardPath {
  readonly at: number;
  readonly slots: number;
  readonly mode: number;
  readonly wroteExec: boolean;
}
