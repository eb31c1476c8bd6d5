/**
 * Walks the old and the new code in step, from every entry, and shows that their control flow corresponds.
 *
 * The walk always knows which old instruction must run next. What it meets in the new code must be one of three things:
 * a route, which it follows; a copy of that instruction; or that instruction's site, entered at its start. Every
 * successor of the old instruction is then owed a matching successor in the new code. The map only tells the three
 * apart: a false claim leaves some debt unpaid.
 *
 * @module
 */

import { SGPR_LIMIT, VCC_LO } from "../../isa/registers.ts";
import { decodedId, decodedWords, Flow, Trait, UNDECODABLE } from "../../isa/types.ts";
import { SpanKind } from "../../object/address_map.ts";
import { hex } from "../../support/text.ts";
import { BESIDE, EntryKind, type Listing, Mark, REPLACED, SourceMark } from "../program/listing.ts";
import {
  branchBytes,
  CODE_END,
  integerSource,
  onlyTakesTime,
  Op,
  relativeJumpBytes,
  scalarResult,
  scalarSource,
} from "../program/opcodes.ts";
import { ENTRY_PROLOGUE } from "../passes.ts";
import { References } from "../addresses/references.ts";
import { Rows } from "../program/rows.ts";
import type { Fault } from "../violation.ts";

const SET_BANKS = 0xbf86;
/** How many `s_add_pc_i64` in a row one route may stand for. */
const MAX_SKIPPED_JUMPS = 64;

export class Walk {
  readonly references: References;
  /** The position of each old `s_add_pc_i64` that only a route stands for. */
  readonly skippedJumps: Set<number> = new Set();
  readonly #listing: Listing;
  readonly #prologue: number;
  /** New position, old position, the instruction that leads there, bank mode. */
  readonly #debts = new Rows(4);
  readonly #landings = new Rows(1);
  /** The cursor: the next new word, its piece, the old instruction that is due, and the last instruction run. */
  #at = 0;
  #piece = 0;
  #oldAt = 0;
  #from = 0;
  /** The bank mode on the path taken, which tells VGPR lanes apart in traces. */
  #mode = 0;

  constructor(listing: Listing) {
    this.#listing = listing;
    this.#prologue = listing.pieces.passes.indexOf(ENTRY_PROLOGUE);
    this.references = new References(listing, (address, oldAt, from) => this.#owe(address, oldAt, from));
  }

  /** Adds a place where execution may start. False if `address` does not even claim to be the code for `oldAt`. */
  enter(address: number, oldAt: number, kind: number): boolean {
    const { code, pieces, entries, sourceMarks } = this.#listing;
    const at = code.position(address);
    if (at === 0) return false;
    const piece = pieces.find(at);
    if (this.#isPadding(at, oldAt)) return true;
    if (this.#due(pieces.origin(piece, at), oldAt) === 0 || !this.#startsUnit(piece, at)) return false;
    entries.add(at, kind);
    sourceMarks[oldAt] |= SourceMark.SharedTarget;
    this.#mode = 0;
    this.#owe(address, oldAt, 0);
    return true;
  }

  /** `opensEverything`: a jump may land on any instruction. */
  run(opensEverything: boolean): void {
    const { references } = this;
    // One entry at a time, so that its traces can be let go before the next.
    for (let left = this.#debts.count - 1; left >= 0; left--) {
      do this.#payDownTo(left); while (references.resolve());
    }
    if (opensEverything) references.openEverything();
    do this.#payDownTo(0); while (references.resolve());
    while (references.reconsider()) do this.#payDownTo(0); while (references.resolve());
    references.finish();
    this.#checkLandings();
  }

  #payDownTo(count: number): void {
    const debts = this.#debts;
    while (debts.count > count && !this.#listing.findings.isFull) {
      const row = --debts.count;
      this.#at = debts.get(row, 0);
      this.#oldAt = debts.get(row, 1);
      this.#from = debts.get(row, 2);
      this.#mode = debts.get(row, 3);
      this.#piece = this.#listing.pieces.find(this.#at);
      while (this.#step());
    }
  }

  /** Two readings of the same words can only begin where a jump lands. */
  #checkLandings(): void {
    const { ids } = this.#listing;
    for (let row = 0; row < this.#landings.count; row++) {
      const at = this.#landings.get(row, 0);
      for (let back = 1; back < Mark.Length && back < at && ids[at] !== 0; back++) {
        if (this.#listing.next(at - back) <= at) continue;
        this.#fail({ kind: "wrong-target" }, at, "a jump lands inside an instruction");
      }
    }
  }

  /** Gives the new position of the target, or 0. */
  #owe(address: number, oldAt: number, from: number): number {
    const { code, sourceMarks } = this.#listing;
    const at = code.position(address);
    if (at === 0) {
      this.#fail({ kind: "wrong-target" }, from, `this leads to ${hex(address)}, where there is no code`);
      return 0;
    }
    sourceMarks[oldAt] |= sourceMarks[oldAt] & SourceMark.Target ? SourceMark.SharedTarget : SourceMark.Target;
    this.#land(at);
    this.#debts.add(at, oldAt, from, this.#mode);
    return at;
  }

  #land(at: number): void {
    const { marks } = this.#listing;
    if (!(marks[at] & Mark.Join)) this.#landings.add(at);
    marks[at] |= Mark.Join;
  }

  /** Runs one route, site or stretch of copies. False where this path ends. */
  #step(): boolean {
    const { pieces, ids, old } = this.#listing;
    const at = this.#at;
    if (at === pieces.end(this.#piece) && !pieces.startsAt(++this.#piece, at)) {
      const sourceEnds = this.#oldAt === old.extentOf(this.#oldAt).end;
      return !sourceEnds && this.#fail({ kind: "wrong-target" }, this.#from, "execution runs off the end of the code");
    }
    if (!this.#isDue()) return false;
    const kind = pieces.kind(this.#piece);
    if (kind === SpanKind.Route) return this.#route();
    if (!this.#startsUnit(this.#piece, at)) {
      return this.#fail({ kind: "wrong-target" }, this.#from, `this leads into a replacement, at ${this.#place(at)}`);
    }
    if (ids[at] !== 0) return false;
    return kind === SpanKind.Added ? this.#site() : this.#copies();
  }

  /** Whether the cursor is at code for the instruction that is due. */
  #isDue(): boolean {
    const { pieces, old } = this.#listing;
    const claimed = pieces.origin(this.#piece, this.#at);
    if (claimed === this.#oldAt) return true;
    const due = this.#due(claimed, this.#oldAt);
    if (due !== 0) {
      this.#oldAt = due;
      return true;
    }
    if (this.#oldAt === old.extentOf(this.#oldAt).end || this.#isPadding(this.#at, this.#oldAt)) return false;
    const found = claimed === 0 ? "fill" : `code for ${hex(old.address(claimed))}`;
    const message = `this leads to ${found} at ${this.#place(this.#at)}; ` +
      `the source goes on at ${hex(old.address(this.#oldAt))}`;
    return this.#fail({ kind: "wrong-target" }, this.#from, message);
  }

  /** Both programs fault here. */
  #isPadding(at: number, oldAt: number): boolean {
    return this.#listing.old.words[oldAt] === CODE_END && this.#listing.code.words[at] === CODE_END;
  }

  /** `claimed`, if it is `oldAt` or where `s_add_pc_i64` leads from there; else 0. */
  #due(claimed: number, oldAt: number): number {
    const { sourceMarks } = this.#listing;
    for (let hops = 0; oldAt !== claimed; hops++) {
      const target = this.#relativeTarget(oldAt);
      if (target === 0 || hops === MAX_SKIPPED_JUMPS) return 0;
      this.skippedJumps.add(oldAt);
      sourceMarks[oldAt = target] |= SourceMark.Target | SourceMark.SharedTarget;
    }
    return claimed;
  }

  /** Where the old instruction leads if it is an `s_add_pc_i64` of a constant; else 0. */
  #relativeTarget(oldAt: number): number {
    const { old, isa } = this.#listing;
    const decoded = this.#listing.decodeSource(oldAt);
    if (isa.flow[decodedId(decoded)] !== Flow.RelativeJump) return 0;
    const bytes = relativeJumpBytes(old.words, oldAt, decodedWords(decoded));
    return bytes === undefined ? 0 : old.position(old.address(oldAt) + bytes);
  }

  /** False if part of the same site lies before `at`. A kernel's prologue is a site of its own. */
  #startsUnit(piece: number, at: number): boolean {
    const { pieces } = this.#listing;
    const kind = pieces.kind(piece);
    if (kind === SpanKind.Route) return true;
    if (at !== pieces.start(piece)) return kind === SpanKind.Copy;
    const before = piece - 1;
    if (before < 0 || pieces.end(before) !== at) return true;
    const source = pieces.source(piece);
    if (pieces.kind(before) === SpanKind.Added) {
      return pieces.source(before) !== source || pieces.pass(before) === this.#prologue;
    }
    return pieces.kind(before) !== SpanKind.Copy || source < pieces.source(before) ||
      source >= pieces.origin(before, at);
  }

  /** Follows a route to the first instruction that is not part of one. */
  #route(): boolean {
    const trail: number[] = [];
    const goesOn = this.#followRoute(trail);
    for (const at of trail) this.#listing.marks[at] |= Mark.Resolved;
    return goesOn;
  }

  #followRoute(trail: number[]): boolean {
    const { pieces, code, ids, marks, ops, isa, jumps } = this.#listing;
    while (pieces.kind(this.#piece) === SpanKind.Route && !(marks[this.#at] & Mark.Resolved)) {
      const at = this.#at;
      if (ids[at] !== 0) return this.#fail({ kind: "bad-route" }, at, "this route goes round, or into a far jump");
      const id = this.#list(Mark.Route);
      if (id === 0) return false;
      trail.push(at);
      let target: number | undefined;
      if (isa.flow[id] === Flow.Branch) target = code.address(at) + branchBytes(code.words[at]);
      else if (ops[id] === Op.GetPc) {
        if ((target = this.#farJump(at)) === undefined) return false;
      } else if (!onlyTakesTime(ops[id])) {
        return this.#fail({ kind: "bad-route" }, at, `a route holds ${isa.name(id)}`);
      }
      if (target !== undefined) {
        if ((this.#at = code.position(target)) === 0) {
          return this.#fail({ kind: "wrong-target" }, at, `this leads to ${hex(target)}, where there is no code`);
        }
        jumps.add(this.#from, this.#at);
        this.#land(this.#at);
        this.#piece = pieces.find(this.#at);
      } else if (this.#at === pieces.end(this.#piece) && !pieces.startsAt(++this.#piece, this.#at)) {
        return this.#fail({ kind: "wrong-target" }, at, "execution runs off the end of the code");
      }
      if (!this.#isDue()) return false;
    }
    return pieces.kind(this.#piece) !== SpanKind.Route;
  }

  /** The target of the get-pc, add and set-pc that start at `start`. */
  #farJump(start: number): number | undefined {
    const { code, isa, farJumps } = this.#listing;
    const pair = scalarResult(code.words[start]);
    const amount = this.#routeSum(pair);
    const jump = this.#at;
    const isWhole = amount !== undefined && jump < this.#listing.pieces.end(this.#piece) &&
      this.#listing.ids[jump] === 0 &&
      isa.flow[this.#list(Mark.Route)] === Flow.IndirectJump && scalarSource(code.words[jump], 0) === pair;
    if (!isWhole || pair % 2 !== 0 || (pair >= SGPR_LIMIT && pair !== VCC_LO)) {
      this.#fail({ kind: "bad-route" }, start, "a far jump is not a get-pc, an add and a set-pc of one aligned pair");
      return undefined;
    }
    farJumps.add(start, jump);
    return code.address(start) + 4 + amount;
  }

  /** Takes a route's instruction that adds a constant to `pair`, if one is next, and gives the constant. */
  #routeSum(pair: number): number | undefined {
    const { code: { words }, isa, ops, pieces, ids } = this.#listing;
    const at = this.#at;
    const op = ops[decodedId(isa.decode(words, at, pieces.end(this.#piece)))];
    if ((op !== Op.Add64 && op !== Op.Subtract64) || ids[at] !== 0) return undefined;
    const amount = integerSource(words, at, 1);
    if (amount === undefined || scalarResult(words[at]) !== pair || scalarSource(words[at], 0) !== pair) {
      return undefined;
    }
    this.#list(Mark.Route);
    return op === Op.Add64 ? amount : -amount;
  }

  /** Records the instruction at the cursor and steps over it. Gives its id, or 0 if it is not one. */
  #list(mark: number): number {
    const listing = this.#listing;
    const at = this.#at;
    const decoded = listing.isa.decode(listing.code.words, at, listing.pieces.end(this.#piece));
    if (decoded === UNDECODABLE) {
      this.#fail({ kind: "undecodable" }, at, `${hex(listing.code.words[at])} does not start a whole instruction`);
      return 0;
    }
    listing.marks[at] |= mark | decodedWords(decoded);
    listing.instructions++;
    this.#from = at;
    this.#at += decodedWords(decoded);
    return listing.ids[at] = decodedId(decoded);
  }

  /** Steps over plain copies, and then over the first that needs more thought. */
  #copies(): boolean {
    const listing = this.#listing;
    const { isa, ids, marks, sourceMarks, ops, code: { words }, old: { words: oldWords } } = listing;
    const { flow, traits } = isa;
    const end = listing.pieces.end(this.#piece);
    let at = this.#at;
    let oldAt = this.#oldAt;
    let from = this.#from;
    let mode = this.#mode;
    let count = 0;
    for (;;) {
      const decoded = isa.decode(words, at, end);
      const id = decodedId(decoded);
      const length = decodedWords(decoded);
      if (id === 0 || at + length === end || flow[id] !== Flow.Next || traits[id] & Trait.ReadsPc) break;
      const word = words[at];
      let same = word === oldWords[oldAt] ? 1 : 0;
      while (same !== 0 && same < length) same = words[at + same] === oldWords[oldAt + same] ? same + 1 : 0;
      if (same === 0 || ops[id] === Op.PrefetchCode) break;
      if (word >>> 16 === SET_BANKS) mode = word & 0xff;
      ids[at] = id;
      marks[at] |= length;
      count++;
      from = at;
      at += length;
      sourceMarks[oldAt += length] |= SourceMark.FallenInto;
      if (ids[at] !== 0) break;
    }
    listing.instructions += count;
    this.#at = at;
    this.#oldAt = oldAt;
    this.#from = from;
    this.#mode = mode;
    return ids[at] === 0 && this.#keep(at, this.#piece);
  }

  /** A site that starts with added code. */
  #site(): boolean {
    const { pieces, sites, isa, ids } = this.#listing;
    const start = this.#at;
    const first = this.#piece;
    const oldAt = this.#oldAt;
    const isPrologue = pieces.pass(first) === this.#prologue;
    if (!this.#added(isPrologue)) return false;
    const next = this.#piece + 1;
    const leaves = isa.flow[ids[this.#from]] !== Flow.Next && isa.flow[ids[this.#from]] !== Flow.Trap;
    if (!isPrologue && !leaves && this.#continuesSite(next, SpanKind.Copy)) {
      this.#piece = next;
      return this.#keep(start, first);
    }
    sites.add(start, this.#at, oldAt, isPrologue ? BESIDE : REPLACED, first);
    if (isPrologue) return true;
    const decoded = this.#listing.decodeSource(oldAt);
    if (decoded === UNDECODABLE) return this.#fail({ kind: "undecodable" }, start, "this replaces no instruction");
    if (leaves) return this.#replacedTransfer(oldAt, decoded);
    const id = decodedId(decoded);
    if ((isa.flow[id] !== Flow.Next && isa.flow[id] !== Flow.Trap) || this.#listing.ops[id] === Op.GetPc) {
      return this.#fail({ kind: "bad-replacement" }, start, `straight-line code replaces ${isa.name(id)}`);
    }
    this.#listing.sourceMarks[this.#oldAt += decodedWords(decoded)] |= SourceMark.FallenInto;
    return true;
  }

  #continuesSite(piece: number, kind: SpanKind): boolean {
    const { pieces } = this.#listing;
    return pieces.startsAt(piece, this.#at) && pieces.kind(piece) === kind && pieces.source(piece) === this.#oldAt;
  }

  /** Steps over added pieces of one site, up to their end or a jump. The cursor's piece is the last of them. */
  #added(isPrologue: boolean): boolean {
    const { pieces, isa, ops } = this.#listing;
    for (;; this.#piece++) {
      while (this.#at < pieces.end(this.#piece)) {
        const id = this.#list(Mark.Added);
        if (id === 0) return false;
        if (isa.flow[id] !== Flow.Next && isa.flow[id] !== Flow.Trap) return !isPrologue || this.#strays();
        if (isa.traits[id] & Trait.ReadsPc && ops[id] !== Op.GetPc) return this.#strays();
      }
      if (isPrologue || !this.#continuesSite(this.#piece + 1, SpanKind.Added)) return true;
    }
  }

  #strays(): false {
    const message = `${this.#listing.name(this.#from)} cannot be part of this replacement`;
    return this.#fail({ kind: "bad-replacement" }, this.#from, message);
  }

  /** Added code ends in a jump: the branch for an `s_add_pc_i64`, or the old instruction once more. */
  #replacedTransfer(oldAt: number, decoded: number): false {
    const { isa, ids, code, old, jumps } = this.#listing;
    const at = this.#from;
    const target = this.#relativeTarget(oldAt);
    if (target !== 0 && isa.flow[ids[at]] === Flow.Branch) {
      jumps.add(at, this.#owe(code.address(at) + branchBytes(code.words[at]), target, at));
      return false;
    }
    const isSame = decodedWords(decoded) === 1 && code.words[at] === old.words[oldAt];
    if (!isSame || isa.traits[ids[at]] & Trait.ReadsPc) return this.#strays();
    this.references.noteUser(at, oldAt);
    return false;
  }

  /** One copy, and whatever was added after it. Its site, if it has one, starts at `start` in piece `first`. */
  #keep(start: number, first: number): boolean {
    const { isa, sites, sourceMarks, ops, code } = this.#listing;
    const at = this.#at;
    const oldAt = this.#oldAt;
    const id = this.#list(0);
    if (id === 0 || !this.#matches(at, oldAt)) return false;
    const length = this.#at - at;
    if (ops[id] === Op.SetBanks) this.#mode = code.words[at] & 0xff;
    else if (ops[id] === Op.PrefetchCode) this.references.noteUser(at, oldAt);
    const isStraight = isa.flow[id] === Flow.Next && ops[id] !== Op.GetPc;
    if (!isStraight) {
      if (start !== at) sites.add(start, this.#at, oldAt, at, first);
      if (ops[id] === Op.GetPc) this.#getPc(at, oldAt);
      else if (!this.#transfer(at, oldAt, length)) return false;
      start = this.#at;
      first = this.#piece + 1;
    }
    if (this.#continuesSite(this.#piece + 1, SpanKind.Added)) {
      this.#piece++;
      if (!this.#added(false)) return false;
      const flow = isa.flow[this.#listing.ids[this.#from]];
      if (flow !== Flow.Next && flow !== Flow.Trap) return this.#strays();
    }
    if (this.#at - start > (isStraight ? length : 0)) {
      sites.add(start, this.#at, oldAt, isStraight ? at : BESIDE, first);
    }
    sourceMarks[this.#oldAt += length] |= SourceMark.FallenInto;
    return true;
  }

  /** Whether the copy at `at` is the old instruction, fields that depend on its address aside. */
  #matches(at: number, oldAt: number): boolean {
    const { isa, ids, code: { words }, old: { words: oldWords } } = this.#listing;
    const length = this.#at - at;
    const op = this.#listing.op(at);
    const flow = isa.flow[ids[at]];
    let matches = true;
    if (op === Op.PrefetchCodeHere || op === Op.PrefetchDataHere) {
      matches = this.references.checkPrefetchHere(at, oldAt);
    } else if (flow === Flow.Branch || flow === Flow.ConditionalBranch || flow === Flow.Call) {
      matches = words[at] >>> 16 === oldWords[oldAt] >>> 16;
    } else if (flow === Flow.RelativeJump) matches = words[at] === oldWords[oldAt];
    else {
      for (let word = 0; word < length; word++) matches &&= words[at + word] === oldWords[oldAt + word];
      matches ||= this.references.admitsChange(at, oldAt, length);
    }
    return matches || this.#fail({ kind: "changed-code" }, at, `this ${isa.name(ids[at])} is not a copy of its source`);
  }

  #getPc(at: number, oldAt: number): void {
    const { pieces, code } = this.#listing;
    let correction = 0;
    if (pieces.startsAt(this.#piece + 1, this.#at) && pieces.kind(this.#piece + 1) === SpanKind.Route) {
      this.#piece++;
      correction = this.#routeSum(scalarResult(code.words[at])) ?? 0;
      if (this.#at === at + 1) this.#piece--;
    }
    this.references.noteGetPc(at, oldAt, code.address(at) + 4 + correction, this.#mode);
  }

  /** Owes the targets of a copied jump or call. Whether control also goes on to the next instruction. */
  #transfer(at: number, oldAt: number, length: number): boolean {
    const { isa, ids, code, old } = this.#listing;
    const flow = isa.flow[ids[at]];
    if (flow === Flow.IndirectJump || flow === Flow.IndirectCall) this.references.noteUser(at, oldAt);
    else if (flow === Flow.RelativeJump) {
      const bytes = relativeJumpBytes(code.words, at, length);
      if (bytes === undefined) this.references.computesTarget = true;
      else this.#jump(at, oldAt, bytes, relativeJumpBytes(old.words, oldAt, length)!);
    } else if (flow === Flow.Branch || flow === Flow.ConditionalBranch || flow === Flow.Call) {
      const bytes = branchBytes(code.words[at]);
      const oldBytes = branchBytes(old.words[oldAt]);
      const isTaken = flow === Flow.ConditionalBranch ? this.references.isTaken(oldAt) : undefined;
      if (isTaken !== false) this.#jump(at, oldAt, bytes, oldBytes);
      if (isTaken === false) this.references.skip(oldAt, () => this.#jump(at, oldAt, bytes, oldBytes));
      if (isTaken === true) {
        this.references.skip(oldAt, () => this.#owe(code.address(at) + 4, oldAt + 1, at));
        return false;
      }
    }
    return flow === Flow.ConditionalBranch || flow === Flow.Call || flow === Flow.IndirectCall || flow === Flow.Trap;
  }

  #jump(at: number, oldAt: number, bytes: number, oldBytes: number): void {
    const { isa, ids, code, old, marks, sourceMarks, jumps, references, entries } = this.#listing;
    const oldTarget = old.position(old.address(oldAt) + oldBytes);
    if (oldTarget === 0) {
      const message = `in the source this leads to ${hex(old.address(oldAt) + oldBytes)}, where there is no code`;
      return void this.#fail({ kind: "wrong-target" }, at, message);
    }
    const target = this.#owe(code.address(at) + bytes, oldTarget, at);
    marks[at] |= Mark.Resolved;
    if (isa.flow[ids[at]] !== Flow.Call) return jumps.add(at, target);
    references.add(at, target);
    this.#listing.calls.add(at, target);
    entries.add(target, EntryKind.Function);
    sourceMarks[oldTarget] |= SourceMark.SharedTarget;
  }

  #place(at: number): string {
    return hex(this.#listing.code.address(at));
  }

  #fail(fault: Fault, at: number, message: string): false {
    const { findings, pieces } = this.#listing;
    findings.inCode(fault, at, at === 0 ? this.#oldAt : pieces.originOf(at), message);
    return false;
  }
}
