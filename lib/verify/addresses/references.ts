/**
 * Checks that every address made from the PC reaches what it reached: the same data, or the new code for the same
 * instruction.
 *
 * @module
 */

import { NO_REGISTER } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { Flow, Trait } from "../../isa/types.ts";
import { hex } from "../../support/text.ts";
import { roleSet } from "../program/encodings.ts";
import { Edge, Entry, EntryKind, type Listing, Mark, SourceMark } from "../program/listing.ts";
import { integerSource, scalarSource } from "../program/operands.ts";
import { Rows } from "../program/rows.ts";
import { type Trace, Tracer, type Use } from "./trace.ts";
import type { Pointer, Stretch, Term } from "./trace_state.ts";

/** Asks the walk to show that `address`, in the new object, leads to the old instruction at `oldAt`. */
export type Arrive = (address: number, oldAt: number, from: number) => void;

interface Reference {
  /** Where the get-pc is, in the new code and the old. */
  readonly at: number;
  readonly oldAt: number;
  /** How much higher its result is than it was, with any correction. */
  readonly shift: number;
  readonly trace: Trace;
}

/** An address that leaves our sight unchanged. It may point at code or, by a folded offset, only seem to. */
interface Undecided extends Pick<Reference, "at" | "oldAt"> {
  readonly target: number;
  /** Its `EntryKind`, if it is code. */
  readonly entry: number;
}

/** How many instructions before a get-pc are searched for constants. */
const LEAD = 8;
const ADDERS = roleSet(Role.Add64, Role.Subtract64, Role.AddLow, Role.SubtractLow, Role.AddHigh, Role.SubtractHigh);
const GOES_ON: readonly number[] = [Flow.Next, Flow.ConditionalBranch, Flow.Call, Flow.IndirectCall, Flow.Trap];

export class References {
  readonly #listing: Listing;
  readonly #arrive: Arrive;
  readonly #tracer: Tracer;
  readonly #unresolved: Reference[] = [];
  /** Those that `finish` must look at again. Of the common kind, only `#adders` and `#calls` are kept. */
  readonly #kept: Reference[] = [];
  /** The old positions of a get-pc, and of an adder that it falls through to. */
  readonly #adders = new Rows(Edge);
  /** The old position of each call whose target was made by a get-pc, and the new position of that target. */
  readonly #calls = new Rows(Edge);
  /** By old position, the new place of each get-pc, and of each instruction that may use its result as a target. */
  readonly #copies = new Map<number, number>();
  /** The same, for adders and prefetches whose constant changed. */
  readonly #changed = new Map<number, number>();
  /** By old position, whether a branch that constants decide is taken. */
  readonly #decided = new Map<number, boolean>();
  #skipped: { readonly route: Stretch; readonly start: number; readonly follow: () => void }[] = [];
  readonly #decidedRoutes = new Map<number, { readonly route: Stretch; readonly start: number }>();
  readonly #undecided: Undecided[] = [];
  /** Whether some jump goes to an address that cannot be worked out. */
  computesTarget = false;
  /** Addresses among the code that are read as data. */
  readonly data: number[] = [];
  /** The same, but with an unknown offset. One that lies in an instruction is only the base of data elsewhere. */
  readonly #bases: number[] = [];

  constructor(listing: Listing, arrive: Arrive) {
    this.#listing = listing;
    this.#arrive = arrive;
    this.#tracer = new Tracer(listing);
  }

  /** The old positions of the additions whose result is checked here. */
  get sums(): ReadonlySet<number> {
    return this.#tracer.sums;
  }

  /** `result` is the value of the new get-pc, after any correction. */
  noteGetPc(at: number, oldAt: number, result: number, mode: number): void {
    const listing = this.#listing;
    if (this.#copies.has(oldAt)) return this.#fail(at, oldAt, "this get-pc has two copies");
    this.#copies.set(oldAt, at);
    let lead = at;
    for (let count = 0, earlier; count < LEAD && (earlier = listing.previous(lead)) !== 0; count++, lead = earlier) {
      const isPlain = listing.isa.flow[listing.id(earlier)] === Flow.Next && listing.role(earlier) !== Role.GetPc;
      if (!isPlain || listing.pieces.originOf(earlier) !== oldAt - (at - earlier)) break;
      if (listing.marks[earlier] & (Mark.Added | Mark.Route)) break;
    }
    const trace = this.#tracer.trace(oldAt - (at - lead), oldAt, mode);
    for (const { route, isTaken } of trace.decided) {
      if (this.#decided.has(route.to)) continue;
      this.#decided.set(route.to, isTaken);
      this.#decidedRoutes.set(route.to, { route, start: trace.start });
    }
    if (trace.uses.some(({ kind }) => kind !== "prefetch")) listing.getPcs.push(at);
    this.#unresolved.push({ at, oldAt, shift: result - (listing.old.address(oldAt) + 4), trace });
  }

  /** An indirect jump or call, or a prefetch through a register. */
  noteUser(at: number, oldAt: number): void {
    this.#copies.set(oldAt, at);
  }

  /** Whether the copy at `at` differs from its source only in a constant that may be part of an address. */
  admitsChange(at: number, oldAt: number, length: number): boolean {
    const { isa, rules, code: { words }, old: { words: oldWords } } = this.#listing;
    const role = this.#listing.role(at);
    let admits = false;
    if (role === Role.PrefetchCode) admits = rules.differsOnlyInRange(words, at, oldWords, oldAt);
    else if (ADDERS[role] && this.#listing.sourceLength(oldAt) === length) {
      admits = [0, 1].some((index) =>
        ((words[at] ^ oldWords[oldAt]) & ~(0xff << 8 * index)) === 0 &&
        integerSource(words, at, index) !== undefined && integerSource(oldWords, oldAt, index) !== undefined &&
        scalarSource(isa, words[at], 1 - index) !== NO_REGISTER
      );
    }
    if (admits) this.#changed.set(oldAt, at);
    return admits;
  }

  /** Undefined unless constants decide the conditional branch at `oldAt`. */
  isTaken(oldAt: number): boolean | undefined {
    return this.#decided.size === 0 ? undefined : this.#decided.get(oldAt);
  }

  /** The other way out of a decided branch. It is followed after all if other paths turn out to reach the branch. */
  skip(oldAt: number, follow: () => void): void {
    this.#skipped.push({ ...this.#decidedRoutes.get(oldAt)!, follow });
  }

  /** Call when the walk has passed all that follows the get-pcs noted so far. False if there were none. */
  resolve(): boolean {
    const references = this.#unresolved.splice(0);
    for (const reference of references) {
      const { uses, adders, start } = reference.trace;
      for (const use of uses) this.#resolve(reference, use);
      const isCommon = start === reference.oldAt && adders.every(({ before }) => before === undefined) &&
        uses.every(({ kind }) => kind !== "jump" && kind !== "prefetch");
      if (!isCommon) this.#kept.push(reference);
      else for (const { to } of adders) this.#adders.add(start, to);
    }
    return references.length > 0;
  }

  /** Call when the walk has nothing left to do. False if this gave it nothing more. */
  reconsider(): boolean {
    // One at a time, as each may show where the instructions around the next one start.
    const undecided = this.#undecided.pop();
    if (undecided !== undefined) {
      this.#decide(undecided);
      return true;
    }
    const skipped = this.#skipped;
    this.#skipped = [];
    for (const edge of skipped) {
      if (this.#isOnlyWay(edge.route, edge.start)) this.#skipped.push(edge);
      else edge.follow();
    }
    return this.#skipped.length < skipped.length;
  }

  /** Call once every way into the old code is known. */
  finish(): void {
    for (const base of this.#bases) {
      if (!this.#isInInstruction(this.#listing.old.position(base - base % 4))) this.data.push(base);
    }
    const explained = new Set<number>();
    for (let row = 0; row < this.#adders.count; row++) {
      const adder = this.#adders.get(row, Edge.To);
      if (this.#changed.has(adder) && !this.#hasJoin(this.#adders.get(row, Edge.From), adder)) explained.add(adder);
    }
    for (let row = 0; row < this.#calls.count; row++) {
      const at = this.#copies.get(this.#calls.get(row, Edge.From));
      if (at === undefined) continue;
      this.#listing.marks[at] |= Mark.Resolved;
      this.#listing.calls.add(at, this.#calls.get(row, Edge.To));
    }
    for (const reference of this.#kept) {
      const { trace, oldAt } = reference;
      if (reference.shift !== 0 && this.#hasJoin(trace.start, oldAt)) {
        this.#fail(reference.at, oldAt, "this get-pc changed, and what is added to it depends on the way here");
      }
      for (const route of trace.adders) {
        if (this.#changed.has(route.to) && this.#isOnlyWay(route, oldAt)) explained.add(route.to);
      }
      for (const use of trace.uses) {
        const at = this.#copies.get(use.route.to);
        if (at === undefined) continue;
        if (use.kind === "jump") this.#finishJump(reference, use, at);
        if (use.kind !== "prefetch") continue;
        explained.add(use.route.to);
        const base = this.#newValue(reference, use.pointer);
        if (base !== use.pointer.address || this.#changed.has(use.route.to)) {
          this.#checkPrefetch(at, use.route.to, base);
        }
      }
    }
    for (const [oldAt, at] of this.#changed) {
      if (explained.has(oldAt)) continue;
      const message = `the constant of ${this.#listing.name(at)} changed, and it does not serve one get-pc alone`;
      this.#listing.findings.inCode({ kind: "changed-code" }, at, oldAt, message);
    }
  }

  /** A prefetch relative to the PC. False if the copy is no such prefetch of its source. */
  checkPrefetchHere(at: number, oldAt: number): boolean {
    const { rules, code, old } = this.#listing;
    if (!rules.differsOnlyInRange(code.words, at, old.words, oldAt)) return false;
    const base = code.address(at) + 8;
    const target = base + rules.scalarOffset(code.words, at);
    const oldTarget = old.address(oldAt) + 8 + rules.scalarOffset(old.words, oldAt);
    if (target === oldTarget && code.words[at] === old.words[oldAt]) return true;
    if (this.#listing.role(at) === Role.PrefetchDataHere && target !== oldTarget && !old.holds(oldTarget)) {
      this.#fail(at, oldAt, `this prefetch reaches ${hex(target)}, and its data is at ${hex(oldTarget)}`);
    } else this.#checkPrefetch(at, oldAt, base);
    return true;
  }

  /**
   * For a jump that may land on any instruction, also in code that nothing else reaches: each keeps its address. The old
   * positions in `closed` are left out. Gives those of them that are code and that the walk has not passed.
   */
  openEverything(closed: ReadonlySet<number>): number[] {
    const waiting: number[] = [];
    const { old, isa } = this.#listing;
    const from = this.#listing.entries.get(0, Entry.At);
    const sizes = new Map(old.variables.map(({ address, size }) => [old.position(address), Math.ceil(size / 4)]));
    for (const { start, end } of old.extents) {
      for (let target = start, isFallenInto = false; target < end;) {
        const id = this.#listing.sourceId(target);
        const flow = isa.flow[id];
        const isKnown: boolean = isFallenInto || this.#isWalked(target);
        const dataSize: number = isKnown ? 0 : sizes.get(target) ?? 0;
        const isCode: boolean = id !== 0 && flow !== Flow.Fault &&
          (isKnown || (dataSize === 0 && isa.roles[id] !== Role.Nop && this.#canRun(target)));
        if (isCode && !closed.has(target)) {
          this.#arrive(old.address(target), target, from);
          if (!isKnown) this.#enter(from, old.address(target));
        } else if (isCode && !this.#isWalked(target)) waiting.push(target);
        isFallenInto = isCode && (flow === Flow.Next || flow === Flow.ConditionalBranch || flow === Flow.Trap);
        target += isCode ? this.#listing.sourceLength(target) : dataSize || 1;
      }
    }
    return waiting;
  }

  /** Opens an old position that `openEverything` left out, unless the walk has since passed it. */
  openIfMissed(target: number): void {
    if (this.#isWalked(target)) return;
    const { old, entries } = this.#listing;
    const from = entries.get(0, Entry.At);
    this.#arrive(old.address(target), target, from);
    this.#enter(from, old.address(target));
  }

  #resolve(reference: Reference, { kind, pointer, route, isCopy }: Use): void {
    if (kind === "prefetch") return;
    const { old, pieces, code } = this.#listing;
    const value = this.#newValue(reference, pointer);
    if (kind === "call") this.#calls.add(route.to, code.position(value));
    let target = kind === "escape" ? old.entryAt(pointer.address) : 0;
    if (kind === "jump" || kind === "call") target = old.position(pointer.address);
    if (target !== 0 && this.#listing.sourceId(target) === 0) target = 0;
    if (target !== 0 && pointer.isRaw && kind === "escape") {
      // Whether anything will jump there is unknown, so it may keep its value or follow its instruction.
      const at = code.position(value);
      if (value === pointer.address || (at !== 0 && pieces.originOf(at) === target)) return;
    } else if (target !== 0) {
      const mayBeData = kind === "escape" && value === pointer.address && old.functionAt(value)?.address !== value;
      const entry = isCopy ? EntryKind.Pointer : EntryKind.Function;
      if (mayBeData) this.#undecided.push({ at: reference.at, oldAt: reference.oldAt, target, entry });
      else this.#expectCode(reference, value, target, kind === "jump" ? undefined : entry);
      return;
    }
    if (value !== pointer.address) {
      this.#fail(reference.at, reference.oldAt, `this get-pc makes ${hex(value)}, and it made ${hex(pointer.address)}`);
    } else if (kind === "computed-jump") this.computesTarget = true;
    else if (!pointer.isRaw && kind !== "arithmetic" && old.holds(value)) {
      (kind === "memory" && this.#addsRegister(route.to) ? this.#bases : this.data).push(value);
    }
  }

  /** Whether the old memory instruction adds a register to its base, as every vector one may. */
  #addsRegister(oldAt: number): boolean {
    const { isa, old } = this.#listing;
    const isScalar = isa.traits[this.#listing.sourceId(oldAt)] & Trait.Smem;
    return !isScalar || this.#listing.rules.hasOffsetRegister(old.words, oldAt);
  }

  #expectCode(getPc: Pick<Reference, "at" | "oldAt">, value: number, target: number, entry?: number): void {
    const { old, pieces, code } = this.#listing;
    const at = code.position(value);
    if (at === 0 || (pieces.originOf(at) !== target && !this.#isRelativeJump(target))) {
      const message = `this get-pc makes ${hex(value)}, which is not the code that was at ${hex(old.address(target))}`;
      return this.#fail(getPc.at, getPc.oldAt, message);
    }
    this.#arrive(value, target, getPc.at);
    if (entry !== undefined) this.#enter(getPc.at, value, entry);
  }

  /** An address that kept its value is code, unless it points inside an instruction or at words that cannot run. */
  #decide(undecided: Undecided): void {
    const listing = this.#listing;
    const { target } = undecided;
    if (!this.#isWalked(target) && this.#isInInstruction(target)) return;
    const value = listing.old.address(target);
    if (this.#canRun(target)) this.#expectCode(undecided, value, target, undecided.entry);
    else this.data.push(value);
  }

  /** Whether the old words from `oldAt` decode as far as a jump, an end or an instruction that the walk has passed. */
  #canRun(oldAt: number): boolean {
    const listing = this.#listing;
    const { end } = listing.old.extentOf(oldAt);
    for (let at = oldAt; !this.#isWalked(at);) {
      const id = at < end && !this.#isInInstruction(at) ? listing.sourceId(at) : 0;
      const flow = id === 0 ? Flow.Fault : listing.isa.flow[id];
      if (flow === Flow.Fault) return false;
      if (!GOES_ON.includes(flow)) break;
      at += listing.sourceLength(at);
    }
    return true;
  }

  #isWalked(oldAt: number): boolean {
    return (this.#listing.sourceMarks[oldAt] & (SourceMark.Target | SourceMark.FallenInto | SourceMark.Crossed)) !== 0;
  }

  /** Whether an old word is part of an instruction that the walk has passed. */
  #isInInstruction(oldAt: number): boolean {
    for (let back = 0; back < Mark.Length && back < oldAt; back++) {
      if (this.#isWalked(oldAt - back)) return this.#listing.sourceLength(oldAt - back) > back;
    }
    return false;
  }

  #isRelativeJump(oldAt: number): boolean {
    return this.#listing.isa.flow[this.#listing.sourceId(oldAt)] === Flow.RelativeJump;
  }

  #enter(from: number, address: number, kind: number = EntryKind.Function): void {
    const { code, entries, references, pieces, sourceMarks } = this.#listing;
    const at = code.position(address);
    if (at === 0) return;
    entries.add(at, kind);
    references.add(from, at);
    sourceMarks[pieces.originOf(at)] |= SourceMark.SharedTarget;
  }

  #finishJump(reference: Reference, use: Use, at: number): void {
    const { code, jumps, marks } = this.#listing;
    const value = this.#newValue(reference, use.pointer);
    if (!this.#listing.has(code.position(value))) return;
    if (!this.#isOnlyWay(use.route, reference.trace.start)) return this.#enter(reference.at, value);
    marks[at] |= Mark.Resolved;
    jumps.add(at, code.position(value));
  }

  #newValue({ shift }: Reference, pointer: Pointer): number {
    const { code, old } = this.#listing;
    let value = pointer.address + shift;
    for (let term = pointer.terms; term !== undefined; term = term.next) {
      const at = this.#changed.get(term.at);
      if (at !== undefined) value += termValue(term, code.words, at) - termValue(term, old.words, term.at);
    }
    return value;
  }

  /** Whether every path to the end of `route` passes `start`, and then takes that route. */
  #isOnlyWay(route: Stretch, start: number): boolean {
    for (; route.before !== undefined; route = route.before) {
      if (
        this.#listing.sourceMarks[route.from] & (SourceMark.SharedTarget | SourceMark.FallenInto | SourceMark.Crossed)
      ) return false;
      if (this.#hasJoin(route.from, route.to)) return false;
    }
    return !this.#hasJoin(start, route.to);
  }

  #hasJoin(after: number, last: number): boolean {
    const { sourceMarks } = this.#listing;
    for (let at = after + 1; at <= last; at++) {
      if (sourceMarks[at] & (SourceMark.Target | SourceMark.Crossed)) return true;
    }
    return false;
  }

  #checkPrefetch(at: number, oldAt: number, base: number): void {
    const { words, object } = this.#listing.code;
    const [start, last] = this.#listing.rules.prefetchedLines(words, at, base);
    if (start < 0 || last >= object.imageEnd) {
      this.#fail(at, oldAt, `this prefetch, from ${hex(start)} on, leaves the image`);
    }
  }

  #fail(at: number, oldAt: number, message: string): void {
    this.#listing.findings.inCode({ kind: "stale-address" }, at, oldAt, message);
  }
}

function termValue({ index, part, sign }: Term, words: Uint32Array, at: number): number {
  const value = integerSource(words, at, index) ?? 0;
  return sign * (part === "whole" ? value : part === "low" ? value >>> 0 : (value | 0) * 2 ** 32);
}
