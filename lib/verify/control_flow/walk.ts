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
import { VCC_LO } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { Flow, Trait } from "../../isa/types.ts";
import { SpanKind } from "../../object/address_map.ts";
import type { BranchClaim, BranchingClaim } from "../../object/provenance.ts";
import { hex } from "../../support/text.ts";
import { earlierCode } from "../addresses/earlier_code.ts";
import { References } from "../addresses/references.ts";
import { readSum, type Sum } from "../addresses/sums.ts";
import { type BranchingSite, crossingsOf, type SiteBranch } from "../program/branching.ts";
import { Fact } from "../program/encodings.ts";
import { BESIDE, EntryKind, type Listing, Mark, REPLACED, SourceMark } from "../program/listing.ts";
import { branchBytes, relativeJumpBytes, scalarResult, scalarSource } from "../program/operands.ts";
import { Rows } from "../program/rows.ts";
import { Drain } from "../program/rules.ts";
import type { Fault } from "../violation.ts";
import { readBranchingSite } from "./branching_site.ts";

/** How many relative jumps in a row one route may stand for. */
const MAX_SKIPPED_JUMPS = 64;
/** A new position that must match an old one, the instruction that leads there, and the bank mode on that path. */
const Pair = { At: 0, OldAt: 1, From: 2, Mode: 3 } as const;
const NEEDS_THOUGHT = Fact.Transfers | Fact.UsesCodeAddress;

export class Walk {
  readonly references: References;
  /** The position of each old relative jump that only a route stands for. */
  readonly skippedJumps: Set<number> = new Set();
  readonly #listing: Listing;
  readonly #prologue: number;
  /** By the old position of each site that is said not to be straight-line. */
  readonly #claims: ReadonlyMap<number, readonly BranchClaim[]>;
  readonly #worklist = new Rows(Pair);
  readonly #landings: number[] = [];
  /** The cursor: the next new word, its piece, the old instruction that is due, and the last instruction run. */
  #at = 0;
  #piece = 0;
  #oldAt = 0;
  #from = 0;
  /** The bank mode on the path taken, which tells VGPR lanes apart in traces. */
  #mode = 0;

  constructor(listing: Listing, branching: readonly BranchingClaim[] = []) {
    this.#listing = listing;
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
    if (this.#isPadding(at, oldAt)) return true;
    if (this.#due(pieces.origin(piece, at), oldAt) === 0 || !this.#startsUnit(piece, at)) return false;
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
    this.#checkLandings();
  }

  /** Walks from each pair on the worklist, until only the first `count` are left. */
  #walkPairs(count: number): void {
    const worklist = this.#worklist;
    while (worklist.count > count && !this.#listing.findings.isFull) {
      const row = --worklist.count;
      this.#at = worklist.get(row, Pair.At);
      this.#oldAt = worklist.get(row, Pair.OldAt);
      this.#from = worklist.get(row, Pair.From);
      this.#mode = worklist.get(row, Pair.Mode);
      this.#piece = this.#listing.pieces.find(this.#at);
      while (this.#step());
    }
  }

  /** Two readings of the same words can only begin where a jump lands. */
  #checkLandings(): void {
    const { ids } = this.#listing;
    for (const at of this.#landings) {
      for (let back = 1; back < Mark.Length && back < at && ids[at] !== 0; back++) {
        if (this.#listing.next(at - back) <= at) continue;
        this.#fail({ kind: "wrong-target" }, at, "a jump lands inside an instruction");
      }
    }
  }

  /** Puts a pair on the worklist. Gives the new position of the target, or 0. */
  #enqueue(address: number, oldAt: number, from: number): number {
    const { code, sourceMarks } = this.#listing;
    const at = code.position(address);
    if (at === 0) {
      this.#fail({ kind: "wrong-target" }, from, `this leads to ${hex(address)}, where there is no code`);
      return 0;
    }
    sourceMarks[oldAt] |= sourceMarks[oldAt] & SourceMark.Target ? SourceMark.SharedTarget : SourceMark.Target;
    this.#land(at);
    this.#worklist.add(at, oldAt, from, this.#mode);
    return at;
  }

  #land(at: number): void {
    const { marks } = this.#listing;
    if (!(marks[at] & Mark.Join)) this.#landings.push(at);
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

  /** Both programs fault here; or the new one does, and the old one runs through padding and off its code. */
  #isPadding(at: number, oldAt: number): boolean {
    const { old, code, rules: { fill, padding } } = this.#listing;
    if (code.words[at] !== fill || oldAt === 0) return false;
    return old.words[oldAt] === fill ||
      old.words.subarray(oldAt, old.extentOf(oldAt).end).every((word) => padding.includes(word));
  }

  /** `claimed`, if it is `oldAt` or where a relative jump leads from there; else 0. */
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

  /** Where the old instruction leads if it is a relative jump by a constant; else 0. */
  #relativeTarget(oldAt: number): number {
    const { old, isa } = this.#listing;
    if (isa.flow[this.#listing.sourceId(oldAt)] !== Flow.RelativeJump) return 0;
    const bytes = relativeJumpBytes(old.words, oldAt, this.#listing.sourceLength(oldAt));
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
    const { pieces, code, ids, marks, isa, jumps } = this.#listing;
    while (pieces.kind(this.#piece) === SpanKind.Route && !(marks[this.#at] & Mark.Resolved)) {
      const at = this.#at;
      if (ids[at] !== 0) return this.#fail({ kind: "bad-route" }, at, "this route goes round, or into a far jump");
      const id = this.#list(Mark.Route);
      if (id === 0) return false;
      trail.push(at);
      let target: number | undefined;
      if (isa.flow[id] === Flow.Branch) target = code.address(at) + branchBytes(code.words[at]);
      else if (isa.roles[id] === Role.GetPc) {
        if ((target = this.#farJump(at)) === undefined) return false;
      } else if (!(this.#listing.facts(at) & Fact.OnlyTakesTime)) {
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

  /** The target of the get-pc, sum and set-pc that start at `start`. */
  #farJump(start: number): number | undefined {
    const { code, isa, farJumps, encodings, pieces, ids } = this.#listing;
    const pair = scalarResult(isa, code.words[start]);
    const end = pieces.end(this.#piece);
    const sum = readSum(encodings, code.words, this.#at, end, pair);
    const isWhole = sum !== undefined && this.#listRoute(sum.end) && sum.end < end && ids[sum.end] === 0 &&
      isa.flow[this.#list(Mark.Route)] === Flow.IndirectJump && scalarSource(isa, code.words[sum.end], 0) === pair;
    if (!isWhole || pair % 2 !== 0 || (pair >= isa.registers.sgprCount && pair !== VCC_LO)) {
      this.#fail({ kind: "bad-route" }, start, "a far jump is not a get-pc, an add and a set-pc of one aligned pair");
      return undefined;
    }
    this.#requireWaits(sum, start);
    farJumps.add(start, sum.end, sum.carry);
    return code.address(start) + 4 + sum.amount;
  }

  #requireWaits({ hasWaits }: Sum, getPc: number): void {
    if (hasWaits) return;
    const wait = this.#listing.rules.waitNames[Drain.ScalarResults];
    this.#fail({ kind: "bad-route" }, getPc, `the sum after this get-pc needs a ${wait} on each side`);
  }

  /** Records a route's instructions up to `end`. False if another path has entered them. */
  #listRoute(end: number): boolean {
    while (this.#at < end) if (this.#listing.ids[this.#at] !== 0 || this.#list(Mark.Route) === 0) return false;
    return true;
  }

  /** Records the instruction at the cursor and steps over it. Gives its id, or 0 if it is not one. */
  #list(mark: number): number {
    const listing = this.#listing;
    const at = this.#at;
    const encoding = listing.encodings.find(listing.code.words, at, listing.pieces.end(this.#piece));
    if (encoding === NO_ENCODING) {
      this.#fail({ kind: "undecodable" }, at, `${hex(listing.code.words[at])} does not start a whole instruction`);
      return 0;
    }
    const length = listing.table.lengths[encoding];
    listing.marks[at] |= mark | length;
    listing.encodingAt[at] = encoding;
    listing.instructions++;
    this.#from = at;
    this.#at += length;
    return listing.ids[at] = listing.table.ids[encoding];
  }

  /** Steps over plain copies, and then over the first that needs more thought. */
  #copies(): boolean {
    const listing = this.#listing;
    const { encodings, table, encodingAt, ids, marks, sourceMarks, code: { words }, old: { words: oldWords } } =
      listing;
    const end = listing.pieces.end(this.#piece);
    let at = this.#at;
    let oldAt = this.#oldAt;
    let from = this.#from;
    let count = 0;
    for (;;) {
      const encoding = encodings.find(words, at, end);
      const facts = encodings.facts[encoding];
      const length = table.lengths[encoding];
      if (encoding === NO_ENCODING || at + length === end || facts & NEEDS_THOUGHT) break;
      let same = 0;
      while (same < length && words[at + same] === oldWords[oldAt + same]) same++;
      if (same < length) break;
      encodingAt[at] = encoding;
      ids[at] = table.ids[encoding];
      marks[at] |= length;
      if (facts & Fact.SetsBanks) this.#noteBanks(at);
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
    return ids[at] === 0 && (this.#claims.has(oldAt) ? this.#branchingSite() : this.#keep(at, this.#piece));
  }

  #noteBanks(at: number): void {
    const { rules, code } = this.#listing;
    if (this.#listing.role(at) === Role.SetBanks) {
      this.#mode = rules.banks!.after(Role.SetBanks, code.words, at, Role.None);
    }
  }

  /** A site that starts with added code. */
  #site(): boolean {
    const { pieces, sites, isa, ids } = this.#listing;
    const start = this.#at;
    const first = this.#piece;
    const oldAt = this.#oldAt;
    const isPrologue = pieces.pass(first) === this.#prologue;
    if (!isPrologue && this.#claims.has(oldAt)) return this.#branchingSite();
    if (!this.#added(isPrologue)) return false;
    const next = this.#piece + 1;
    const leaves = isa.flow[ids[this.#from]] !== Flow.Next && isa.flow[ids[this.#from]] !== Flow.Trap;
    if (!isPrologue && !leaves && this.#continuesSite(next, SpanKind.Copy)) {
      this.#piece = next;
      return this.#keep(start, first);
    }
    sites.add(start, this.#at, oldAt, isPrologue ? BESIDE : REPLACED, first);
    if (isPrologue) return true;
    const encoding = this.#listing.sourceEncoding(oldAt);
    if (encoding === NO_ENCODING) return this.#fail({ kind: "undecodable" }, start, "this replaces no instruction");
    const id = this.#listing.table.ids[encoding];
    const length = this.#listing.table.lengths[encoding];
    if (leaves) return this.#replacedTransfer(oldAt, length);
    if ((isa.flow[id] !== Flow.Next && isa.flow[id] !== Flow.Trap) || isa.roles[id] === Role.GetPc) {
      return this.#fail({ kind: "bad-replacement" }, start, `straight-line code replaces ${isa.name(id)}`);
    }
    this.#listing.sourceMarks[this.#oldAt += length] |= SourceMark.FallenInto;
    return true;
  }

  /** A site with branches of its own, or that replaces one. */
  #branchingSite(): boolean {
    const listing = this.#listing;
    const { isa, marks, sourceMarks, jumps, sites } = listing;
    const [start, first, oldAt] = [this.#at, this.#piece, this.#oldAt];
    const place = { start, piece: first, source: oldAt, relativeTarget: this.#relativeTarget(oldAt) };
    const read = readBranchingSite(listing, place, this.#claims.get(oldAt)!);
    if ("fault" in read) return this.#fail(read.fault, read.at, read.message);
    const { site, site: { kept, end }, instructions } = read;
    listing.branching.set(start, site);
    // What is known of an address holds only if each of its instructions runs once.
    if (crossingsOf(site).length > 0) sourceMarks[oldAt] |= SourceMark.Crossed;
    let goesOn = site.fallsOut;
    for (const { at, piece, id } of instructions) {
      [this.#at, this.#piece] = [at, piece];
      if (at === kept && isa.roles[id] === Role.GetPc) return this.#keep(start, first);
      this.#list(at === kept ? 0 : Mark.Added);
      const branch = site.branches.get(at);
      if (branch !== undefined) {
        marks[at] |= Mark.Resolved;
        jumps.add(at, branch.to);
        if (branch.source === 0) this.#land(branch.to);
        else this.#leave(site, at, branch);
      }
      if (at !== kept) continue;
      if (!this.#matches(at, oldAt)) return false;
      this.#noteBanks(at);
      if (isa.roles[id] === Role.PrefetchCode) this.references.noteUser(at, oldAt);
      if (isa.flow[id] !== Flow.Next && !this.#transfer(at, oldAt, this.#at - at) && at === site.last) goesOn = false;
    }
    sites.add(start, end, oldAt, kept === 0 ? REPLACED : kept, first);
    if (!goesOn) return false;
    // The hazards of a new way are noted at the end of a block.
    if (!site.successors.includes(site.following)) this.#land(end);
    sourceMarks[this.#oldAt = site.following] |= SourceMark.FallenInto;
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
    return pieces.startsAt(piece, this.#at) && pieces.kind(piece) === kind && pieces.source(piece) === this.#oldAt;
  }

  /** Steps over added pieces of one site, up to their end or a jump. The cursor's piece is the last of them. */
  #added(isPrologue: boolean): boolean {
    const { pieces, isa } = this.#listing;
    for (;; this.#piece++) {
      while (this.#at < pieces.end(this.#piece)) {
        const id = this.#list(Mark.Added);
        if (id === 0) return false;
        if (isa.flow[id] !== Flow.Next && isa.flow[id] !== Flow.Trap) return !isPrologue || this.#strays();
        if (isa.traits[id] & Trait.ReadsPc && isa.roles[id] !== Role.GetPc) return this.#strays();
      }
      if (isPrologue || !this.#continuesSite(this.#piece + 1, SpanKind.Added)) return true;
    }
  }

  #strays(): false {
    const message = `${this.#listing.name(this.#from)} cannot be part of this replacement`;
    return this.#fail({ kind: "bad-replacement" }, this.#from, message);
  }

  /** Added code ends in a jump: the branch for a relative jump, or the old instruction once more. */
  #replacedTransfer(oldAt: number, length: number): false {
    const { isa, ids, code, old, jumps } = this.#listing;
    const at = this.#from;
    const target = this.#relativeTarget(oldAt);
    if (target !== 0 && isa.flow[ids[at]] === Flow.Branch) {
      jumps.add(at, this.#enqueue(code.address(at) + branchBytes(code.words[at]), target, at));
      return false;
    }
    const isSame = length === 1 && code.words[at] === old.words[oldAt];
    if (!isSame || isa.traits[ids[at]] & Trait.ReadsPc) return this.#strays();
    this.references.noteUser(at, oldAt);
    return false;
  }

  /** One copy, and whatever was added after it. Its site, if it has one, starts at `start` in piece `first`. */
  #keep(start: number, first: number): boolean {
    const { isa, sites, sourceMarks } = this.#listing;
    const at = this.#at;
    const oldAt = this.#oldAt;
    if (start === at && this.#listing.sourceId(oldAt) === 0 && this.#isPadding(at, oldAt)) return false;
    const id = this.#list(0);
    if (id === 0 || !this.#matches(at, oldAt)) return false;
    const length = this.#at - at;
    this.#noteBanks(at);
    if (isa.roles[id] === Role.PrefetchCode) this.references.noteUser(at, oldAt);
    const isStraight = isa.flow[id] === Flow.Next && isa.roles[id] !== Role.GetPc;
    if (!isStraight) {
      if (start !== at) sites.add(start, this.#at, oldAt, at, first);
      if (isa.roles[id] === Role.GetPc) this.#getPc(at, oldAt);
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
    const role = this.#listing.role(at);
    const flow = isa.flow[ids[at]];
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
    return matches || this.#fail({ kind: "changed-code" }, at, `this ${isa.name(ids[at])} is not a copy of its source`);
  }

  #getPc(at: number, oldAt: number): void {
    const { isa, pieces, code, encodings, corrections } = this.#listing;
    const next = this.#piece + 1;
    const sum = pieces.startsAt(next, this.#at) && pieces.kind(next) === SpanKind.Route
      ? readSum(encodings, code.words, this.#at, pieces.end(next), scalarResult(isa, code.words[at]))
      : undefined;
    let correction = 0;
    if (sum !== undefined) {
      if (sum.carry !== 0) this.#listing.carries.add(sum.carry, sum.end);
      this.#piece = next;
      this.#requireWaits(sum, at);
      for (let word = this.#at; word < sum.end; word++) corrections.add(word);
      if (this.#listRoute(sum.end)) correction = sum.amount;
      else this.#fail({ kind: "bad-route" }, at, "a jump leads into the correction of this get-pc");
    }
    this.references.noteGetPc(at, oldAt, code.address(at) + 4 + correction, this.#mode);
  }

  /** Enqueues the targets of a copied jump or call. Whether control also goes on to the next instruction. */
  #transfer(at: number, oldAt: number, length: number): boolean {
    const { isa, ids, code, old } = this.#listing;
    const flow = isa.flow[ids[at]];
    if (flow === Flow.Leave && isa.traits[ids[at]] & Trait.ReadsPc) {
      return this.#fail({ kind: "wrong-target" }, at, `where ${isa.name(ids[at])} leads cannot be followed`);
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
    const { isa, ids, code, old, marks, sourceMarks, jumps, references, entries } = this.#listing;
    const oldTarget = old.position(old.address(oldAt) + oldBytes);
    if (oldTarget === 0) {
      const message = `in the source this leads to ${hex(old.address(oldAt) + oldBytes)}, where there is no code`;
      return void this.#fail({ kind: "wrong-target" }, at, message);
    }
    const target = this.#enqueue(code.address(at) + bytes, oldTarget, at);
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
