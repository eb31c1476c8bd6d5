/**
 * Walks the old and the new code in step, from every entry, and shows that their control flow corresponds.
 *
 * The walk always knows which old instruction must run next. What it meets in the new code must be one of three things:
 * a route, which it follows; a copy of that instruction; or that instruction's site, entered at its start. Each
 * successor of the old instruction then goes on a worklist, paired with the successor in the new code. The map only tells
 * the three apart: after a false claim, some pair fails to match.
 *
 * @module
 */

import { NO_ENCODING } from "../../isa/encodings.ts";
import { Role } from "../../isa/roles.ts";
import { Flow, topOf, Trait } from "../../isa/types.ts";
import { SpanKind } from "../../object/address_map.ts";
import type { BranchClaim, BranchingClaim } from "../../object/provenance.ts";
import { hex } from "../../support/text.ts";
import { earlierCode } from "../addresses/earlier_code.ts";
import { References } from "../addresses/references.ts";
import { readSum } from "../addresses/sums.ts";
import { type BranchingSite, crossingsOf, type SiteBranch } from "../program/branching.ts";
import { Fact } from "../program/encodings.ts";
import { BESIDE, EntryKind, type Listing, Mark, REPLACED, SourceMark } from "../program/listing.ts";
import { branchBytes, relativeJumpBytes, scalarResult } from "../program/operands.ts";
import { Rows } from "../program/rows.ts";
import { readBranchingSite } from "./branching_site.ts";
import { Cursor } from "./cursor.ts";
import { followRoute, listRoute, requireWaits } from "./routes.ts";

/** A new position that must match an old one, the instruction that leads there, and the bank mode on that path. */
const Pair = { At: 0, OldAt: 1, From: 2, Mode: 3 } as const;
const NEEDS_THOUGHT = Fact.Transfers | Fact.UsesCodeAddress;
const PREFETCHED_WORDS = 512;

export class Walk {
  readonly references: References;
  readonly cursor: Cursor;
  readonly #listing: Listing;
  readonly #prologue: number;
  /** By the old position of each site that is said not to be straight-line. */
  readonly #claims: ReadonlyMap<number, readonly BranchClaim[]>;
  readonly #worklist = new Rows(Pair);
  /** The bank mode on the path taken, which tells VGPR lanes apart in traces. */
  #mode = 0;
  /** The end of the last words that were prefetched. */
  #fetched = 0;

  constructor(listing: Listing, branching: readonly BranchingClaim[] = []) {
    this.#listing = listing;
    this.cursor = new Cursor(listing);
    this.#claims = new Map(branching.map(({ site, branches }) => [listing.old.position(site), branches]));
    this.#prologue = listing.pieces.passes.findIndex((name) =>
      listing.rules.builtIn.get(name)?.prologuePair !== undefined
    );
    this.references = new References(listing, (address, oldAt, from) => this.#enqueue(address, oldAt, from));
  }

  /** Adds a place where execution may start. False if `address` does not even claim to be the code for `oldAt`. */
  enter(address: number, oldAt: number, kind: number): boolean {
    const { code, pieces, entries, sourceMarks } = this.#listing;
    const at = code.position(address);
    if (at === 0) return false;
    const piece = pieces.find(at);
    if (this.cursor.isPadding(at, oldAt)) return true;
    if (this.cursor.due(pieces.origin(piece, at), oldAt) === 0 || !this.#startsUnit(piece, at)) return false;
    entries.add(at, kind);
    sourceMarks[oldAt] |= SourceMark.SharedTarget;
    this.#mode = 0;
    this.#enqueue(address, oldAt, 0);
    return true;
  }

  /** `opensEverything`: a jump may land on any instruction. */
  run(opensEverything: boolean): void {
    const { references } = this;
    // One entry at a time, so that its traces can be let go before the next.
    for (let left = this.#worklist.count - 1; left >= 0; left--) {
      do this.#walkPairs(left); while (references.resolve());
    }
    const waiting = opensEverything ? references.openEverything(earlierCode(this.#listing)) : [];
    do this.#walkPairs(0); while (references.resolve());
    for (const target of waiting) {
      references.openIfMissed(target);
      do this.#walkPairs(0); while (references.resolve());
    }
    while (references.reconsider()) do this.#walkPairs(0); while (references.resolve());
    references.finish();
    this.cursor.checkLandings();
  }

  /** Walks from each pair on the worklist, until only the first `count` are left. */
  #walkPairs(count: number): void {
    const { cursor } = this;
    const worklist = this.#worklist;
    while (worklist.count > count && !this.#listing.findings.isFull) {
      const row = --worklist.count;
      cursor.at = worklist.get(row, Pair.At);
      cursor.oldAt = worklist.get(row, Pair.OldAt);
      cursor.from = worklist.get(row, Pair.From);
      this.#mode = worklist.get(row, Pair.Mode);
      cursor.piece = this.#listing.pieces.find(cursor.at);
      while (this.#step());
    }
  }

  /** Puts a pair on the worklist. Gives the new position of the target, or 0. */
  #enqueue(address: number, oldAt: number, from: number): number {
    const { code, sourceMarks } = this.#listing;
    const at = code.position(address);
    if (at === 0) {
      this.cursor.fail({ kind: "wrong-target" }, from, `this leads to ${hex(address)}, where there is no code`);
      return 0;
    }
    sourceMarks[oldAt] |= sourceMarks[oldAt] & SourceMark.Target ? SourceMark.SharedTarget : SourceMark.Target;
    this.cursor.land(at);
    this.#worklist.add(at, oldAt, from, this.#mode);
    return at;
  }

  /** Runs one route, site or stretch of copies. False where this path ends. */
  #step(): boolean {
    const { cursor } = this;
    const { pieces, old } = this.#listing;
    const at = cursor.at;
    if (at === pieces.end(cursor.piece) && !pieces.startsAt(++cursor.piece, at)) {
      const sourceEnds = cursor.oldAt === old.extentOf(cursor.oldAt).end;
      return !sourceEnds &&
        cursor.fail({ kind: "wrong-target" }, cursor.from, "execution runs off the end of the code");
    }
    if (!cursor.isDue()) return false;
    const kind = pieces.kind(cursor.piece);
    if (kind === SpanKind.Route) return followRoute(cursor);
    if (!this.#startsUnit(cursor.piece, at)) {
      return cursor.fail(
        { kind: "wrong-target" },
        cursor.from,
        `this leads into a replacement, at ${cursor.place(at)}`,
      );
    }
    if (this.#listing.has(at)) return false;
    return kind === SpanKind.Added ? this.#site() : this.#copies();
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

  /** Steps over plain copies, and then over the first that needs more thought. */
  #copies(): boolean {
    const { cursor } = this;
    const listing = this.#listing;
    const { encodings, table, encodingAt, marks, sourceMarks, code: { words }, old: { words: oldWords } } = listing;
    const end = listing.pieces.end(cursor.piece);
    let at = cursor.at;
    let oldAt = cursor.oldAt;
    let from = cursor.from;
    const { leastWords } = listing.isa;
    let count = 0;
    if (at < this.#fetched - PREFETCHED_WORDS) this.#fetched = 0;
    for (;;) {
      if (at >= this.#fetched) table.prefetch(words, at, this.#fetched = Math.min(at + PREFETCHED_WORDS, end));
      const encoding = encodings.find(words, at, end);
      const facts = encodings.facts[encoding];
      const length = table.lengths[encoding];
      if (encoding === NO_ENCODING || at + length === end || facts & NEEDS_THOUGHT) break;
      // The first word and the last are all of most instructions, and need no loop, whose end is hard to predict.
      let difference = words[at] ^ oldWords[oldAt] | words[at + length - 1] ^ oldWords[oldAt + length - 1];
      for (let word = 2; word < length; word++) difference |= words[at + word - 1] ^ oldWords[oldAt + word - 1];
      if (difference !== 0) break;
      encodingAt[at] = encoding;
      marks[at] |= length;
      if (facts & Fact.SetsBanks) this.#noteBanks(at);
      count++;
      from = at;
      // The usual length is known before the table answers, so the processor can start on the next instruction.
      at += leastWords[topOf(words[at])];
      if (at !== from + length) at = from + length;
      sourceMarks[oldAt += length] |= SourceMark.FallenInto;
      if (listing.has(at)) break;
    }
    listing.instructions += count;
    cursor.at = at;
    cursor.oldAt = oldAt;
    cursor.from = from;
    return !listing.has(at) && (this.#claims.has(oldAt) ? this.#branchingSite() : this.#keep(at, cursor.piece));
  }

  #noteBanks(at: number): void {
    const { rules, code } = this.#listing;
    if (this.#listing.role(at) === Role.SetBanks) {
      this.#mode = rules.banks!.after(Role.SetBanks, code.words, at, Role.None);
    }
  }

  /** A site that starts with added code. */
  #site(): boolean {
    const { cursor } = this;
    const { pieces, isa } = this.#listing;
    const start = cursor.at;
    const first = cursor.piece;
    const oldAt = cursor.oldAt;
    const isPrologue = pieces.pass(first) === this.#prologue;
    if (!isPrologue && this.#claims.has(oldAt)) return this.#branchingSite();
    if (!this.#added(isPrologue)) return false;
    const next = cursor.piece + 1;
    const leaves = isa.flow[this.#listing.id(cursor.from)] !== Flow.Next &&
      isa.flow[this.#listing.id(cursor.from)] !== Flow.Trap;
    if (!isPrologue && !leaves && this.#continuesSite(next, SpanKind.Copy)) {
      cursor.piece = next;
      return this.#keep(start, first);
    }
    this.#listing.addSite(start, cursor.at, oldAt, isPrologue ? BESIDE : REPLACED, first);
    if (isPrologue) return true;
    const encoding = this.#listing.siteEncodings.at(-1)!;
    if (encoding === NO_ENCODING) return cursor.fail({ kind: "undecodable" }, start, "this replaces no instruction");
    const id = this.#listing.table.ids[encoding];
    const length = this.#listing.table.lengths[encoding];
    if (leaves) return this.#replacedTransfer(oldAt, length);
    if ((isa.flow[id] !== Flow.Next && isa.flow[id] !== Flow.Trap) || isa.roles[id] === Role.GetPc) {
      return cursor.fail({ kind: "bad-replacement" }, start, `straight-line code replaces ${isa.name(id)}`);
    }
    this.#listing.sourceMarks[cursor.oldAt += length] |= SourceMark.FallenInto;
    return true;
  }

  /** A site with branches of its own, or that replaces one. */
  #branchingSite(): boolean {
    const { cursor } = this;
    const listing = this.#listing;
    const { isa, marks, sourceMarks, jumps } = listing;
    const [start, first, oldAt] = [cursor.at, cursor.piece, cursor.oldAt];
    const place = { start, piece: first, source: oldAt, relativeTarget: cursor.relativeTarget(oldAt) };
    const read = readBranchingSite(listing, place, this.#claims.get(oldAt)!);
    if ("fault" in read) return cursor.fail(read.fault, read.at, read.message);
    const { site, site: { kept, end }, instructions } = read;
    listing.branching.set(start, site);
    // What is known of an address holds only if each of its instructions runs once.
    if (crossingsOf(site).length > 0) sourceMarks[oldAt] |= SourceMark.Crossed;
    let goesOn = site.fallsOut;
    for (const { at, piece, id } of instructions) {
      [cursor.at, cursor.piece] = [at, piece];
      if (at === kept && isa.roles[id] === Role.GetPc) return this.#keep(start, first);
      cursor.list(at === kept ? 0 : Mark.Added);
      const branch = site.branches.get(at);
      if (branch !== undefined) {
        marks[at] |= Mark.Resolved;
        jumps.add(at, branch.to);
        if (branch.source === 0) cursor.land(branch.to);
        else this.#leave(site, at, branch);
      }
      if (at !== kept) continue;
      if (!this.#matches(at, oldAt)) return false;
      this.#noteBanks(at);
      if (isa.roles[id] === Role.PrefetchCode) this.references.noteUser(at, oldAt);
      if (isa.flow[id] !== Flow.Next && !this.#transfer(at, oldAt, cursor.at - at) && at === site.last) goesOn = false;
    }
    this.#listing.addSite(start, end, oldAt, kept === 0 ? REPLACED : kept, first);
    if (!goesOn) return false;
    // The hazards of a new way are noted at the end of a block.
    if (!site.successors.includes(site.following)) cursor.land(end);
    sourceMarks[cursor.oldAt = site.following] |= SourceMark.FallenInto;
    return true;
  }

  /** A branch to the site's own start, or past its end, is no new way into the old code there. */
  #leave({ source, following }: BranchingSite, at: number, branch: SiteBranch): void {
    const { isa, code, sourceMarks } = this.#listing;
    const goesOn = branch.source === following && isa.flow[this.#listing.sourceId(source)] === Flow.Next;
    const before = sourceMarks[branch.source];
    this.#enqueue(code.address(branch.to), branch.source, at);
    if (goesOn || branch.source === source) sourceMarks[branch.source] = before | (goesOn ? SourceMark.FallenInto : 0);
  }

  #continuesSite(piece: number, kind: SpanKind): boolean {
    const { pieces } = this.#listing;
    return pieces.startsAt(piece, this.cursor.at) && pieces.kind(piece) === kind &&
      pieces.source(piece) === this.cursor.oldAt;
  }

  /** Steps over added pieces of one site, up to their end or a jump. The cursor's piece is the last of them. */
  #added(isPrologue: boolean): boolean {
    const { cursor } = this;
    const { pieces, isa } = this.#listing;
    for (;; cursor.piece++) {
      while (cursor.at < pieces.end(cursor.piece)) {
        const id = cursor.list(Mark.Added);
        if (id === 0) return false;
        if (isa.flow[id] !== Flow.Next && isa.flow[id] !== Flow.Trap) return !isPrologue || this.#strays();
        if (isa.traits[id] & Trait.ReadsPc && isa.roles[id] !== Role.GetPc) return this.#strays();
      }
      if (isPrologue || !this.#continuesSite(cursor.piece + 1, SpanKind.Added)) return true;
    }
  }

  #strays(): false {
    const { cursor } = this;
    const message = `${this.#listing.name(cursor.from)} cannot be part of this replacement`;
    return cursor.fail({ kind: "bad-replacement" }, cursor.from, message);
  }

  /** Added code ends in a jump: the branch for a relative jump, or the old instruction once more. */
  #replacedTransfer(oldAt: number, length: number): false {
    const { isa, code, old, jumps } = this.#listing;
    const at = this.cursor.from;
    const target = this.cursor.relativeTarget(oldAt);
    if (target !== 0 && isa.flow[this.#listing.id(at)] === Flow.Branch) {
      jumps.add(at, this.#enqueue(code.address(at) + branchBytes(code.words[at]), target, at));
      return false;
    }
    const isSame = length === 1 && code.words[at] === old.words[oldAt];
    if (!isSame || isa.traits[this.#listing.id(at)] & Trait.ReadsPc) return this.#strays();
    this.references.noteUser(at, oldAt);
    return false;
  }

  /** One copy, and whatever was added after it. Its site, if it has one, starts at `start` in piece `first`. */
  #keep(start: number, first: number): boolean {
    const { cursor } = this;
    const { isa, sourceMarks } = this.#listing;
    const at = cursor.at;
    const oldAt = cursor.oldAt;
    if (start === at && this.#listing.sourceId(oldAt) === 0 && cursor.isPadding(at, oldAt)) return false;
    const id = cursor.list(0);
    if (id === 0 || !this.#matches(at, oldAt)) return false;
    const length = cursor.at - at;
    this.#noteBanks(at);
    if (isa.roles[id] === Role.PrefetchCode) this.references.noteUser(at, oldAt);
    const isStraight = isa.flow[id] === Flow.Next && isa.roles[id] !== Role.GetPc;
    if (!isStraight) {
      if (start !== at) this.#listing.addSite(start, cursor.at, oldAt, at, first);
      if (isa.roles[id] === Role.GetPc) this.#getPc(at, oldAt);
      else if (!this.#transfer(at, oldAt, length)) return false;
      start = cursor.at;
      first = cursor.piece + 1;
    }
    if (this.#continuesSite(cursor.piece + 1, SpanKind.Added)) {
      cursor.piece++;
      if (!this.#added(false)) return false;
      const flow = isa.flow[this.#listing.id(cursor.from)];
      if (flow !== Flow.Next && flow !== Flow.Trap) return this.#strays();
    }
    if (cursor.at - start > (isStraight ? length : 0)) {
      this.#listing.addSite(start, cursor.at, oldAt, isStraight ? at : BESIDE, first);
    }
    sourceMarks[cursor.oldAt += length] |= SourceMark.FallenInto;
    return true;
  }

  /** Whether the copy at `at` is the old instruction, fields that depend on its address aside. */
  #matches(at: number, oldAt: number): boolean {
    const { isa, code: { words }, old: { words: oldWords } } = this.#listing;
    const length = this.cursor.at - at;
    const id = this.#listing.id(at);
    const role = this.#listing.role(at);
    const flow = isa.flow[id];
    let matches = true;
    if (role === Role.PrefetchCodeHere || role === Role.PrefetchDataHere) {
      matches = this.references.checkPrefetchHere(at, oldAt);
    } else if (flow === Flow.Branch || flow === Flow.ConditionalBranch || flow === Flow.Call) {
      matches = words[at] >>> 16 === oldWords[oldAt] >>> 16;
    } else if (flow === Flow.RelativeJump) matches = words[at] === oldWords[oldAt];
    else {
      for (let word = 0; word < length; word++) matches &&= words[at + word] === oldWords[oldAt + word];
      matches ||= this.references.admitsChange(at, oldAt, length);
    }
    return matches ||
      this.cursor.fail({ kind: "changed-code" }, at, `this ${isa.name(id)} is not a copy of its source`);
  }

  #getPc(at: number, oldAt: number): void {
    const { cursor } = this;
    const { isa, pieces, code, encodings, corrections } = this.#listing;
    const next = cursor.piece + 1;
    const sum = pieces.startsAt(next, cursor.at) && pieces.kind(next) === SpanKind.Route
      ? readSum(encodings, code.words, cursor.at, pieces.end(next), scalarResult(isa, code.words[at]))
      : undefined;
    let correction = 0;
    if (sum !== undefined) {
      if (sum.carry !== 0) this.#listing.carries.add(sum.carry, sum.end);
      cursor.piece = next;
      requireWaits(cursor, sum, at);
      for (let word = cursor.at; word < sum.end; word++) corrections.add(word);
      if (listRoute(cursor, sum.end)) correction = sum.amount;
      else cursor.fail({ kind: "bad-route" }, at, "a jump leads into the correction of this get-pc");
    }
    this.references.noteGetPc(at, oldAt, code.address(at) + 4 + correction, this.#mode);
  }

  /** Enqueues the targets of a copied jump or call. Whether control also goes on to the next instruction. */
  #transfer(at: number, oldAt: number, length: number): boolean {
    const { isa, code, old } = this.#listing;
    const id = this.#listing.id(at);
    const flow = isa.flow[id];
    if (flow === Flow.Leave && isa.traits[id] & Trait.ReadsPc) {
      return this.cursor.fail({ kind: "wrong-target" }, at, `where ${isa.name(id)} leads cannot be followed`);
    }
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
        this.references.skip(oldAt, () => this.#enqueue(code.address(at) + 4, oldAt + 1, at));
        return false;
      }
    }
    return flow === Flow.ConditionalBranch || flow === Flow.Call || flow === Flow.IndirectCall || flow === Flow.Trap;
  }

  #jump(at: number, oldAt: number, bytes: number, oldBytes: number): void {
    const { isa, code, old, marks, sourceMarks, jumps, references, entries } = this.#listing;
    const oldTarget = old.position(old.address(oldAt) + oldBytes);
    if (oldTarget === 0) {
      const message = `in the source this leads to ${hex(old.address(oldAt) + oldBytes)}, where there is no code`;
      return void this.cursor.fail({ kind: "wrong-target" }, at, message);
    }
    const target = this.#enqueue(code.address(at) + bytes, oldTarget, at);
    marks[at] |= Mark.Resolved;
    if (isa.flow[this.#listing.id(at)] !== Flow.Call) return jumps.add(at, target);
    references.add(at, target);
    this.#listing.calls.add(at, target);
    entries.add(target, EntryKind.Function);
    sourceMarks[oldTarget] |= SourceMark.SharedTarget;
  }
}
