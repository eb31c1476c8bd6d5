/**
 * Follows the result of one get-pc through the old code, path by path, and lists what is done with it.
 *
 * An address is the PC plus constants. It remembers which instructions held those constants, so that the same sum can
 * be worked out for the new code, where the PC and the constants may both differ.
 *
 * @module
 */

import { NO_ENCODING } from "../../isa/encodings.ts";
import { NO_REGISTER, SCC } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { Access, effectAccess, effectCount, Flow, type Isa, ScalarEffect, Trait } from "../../isa/types.ts";
import { modeAfterSource, physical } from "../program/banks.ts";
import type { Code } from "../program/code.ts";
import { roleSet } from "../program/encodings.ts";
import type { Listing } from "../program/listing.ts";
import {
  branchBytes,
  integerSource,
  laneMove,
  relativeJumpBytes,
  scalarResult,
  scalarSource,
  sourceCode,
  upperHalf,
} from "../program/operands.ts";
import { readSum } from "./sums.ts";
import {
  FIRST_LANE,
  lanePlace,
  Path,
  type Pointer,
  type Stretch,
  type Term,
  type Value,
  vgprOfPlace,
} from "./trace_state.ts";

export type UseKind =
  | "jump"
  | "call"
  /** It leaves our sight whole: as a function pointer, if it names code. */
  | "escape"
  | "memory"
  | "prefetch"
  /** It enters a sum that cannot be worked out, so it must keep its value. */
  | "arithmetic"
  /** Such a sum is jumped to. */
  | "computed-jump";

export interface Use {
  readonly kind: UseKind;
  readonly pointer: Pointer;
  /** How it was reached; `route.to` is the instruction that uses it. */
  readonly route: Stretch;
  /** Whether that instruction copies it, so that an escape is more than our losing sight of it. */
  readonly isCopy: boolean;
}

export interface Trace {
  readonly uses: Use[];
  /** The instructions whose own constant was added to an address. */
  readonly adders: Stretch[];
  /** Conditional branches, between the get-pc and its first use other than a prefetch, that constants decide. */
  readonly decided: { readonly route: Stretch; readonly isTaken: boolean }[];
  /** The first instruction that the result depends on: the get-pc, or a constant made before it. */
  start: number;
}

/** How far an address is followed once it has been used. */
const STEPS_AFTER_USE = 48;
/** The steps that all traces together may take, per word of code. Real code takes less than 5. */
const STEPS_PER_WORD = 200;
const MAX_TERMS = 8;
/** A far jump's get-pc is at most this many words before its set-pc. */
const FAR_JUMP_WORDS = 7;

/** By role, whether SCC is set if the first source is less than the second, equal to it, and greater. */
const COMPARISONS: ReadonlyMap<number, { readonly isSigned: boolean; readonly scc: readonly number[] }> = new Map([
  [Role.CompareEqual, { isSigned: false, scc: [0, 1, 0] }],
  [Role.CompareNotEqual, { isSigned: false, scc: [1, 0, 1] }],
  [Role.CompareAbove, { isSigned: false, scc: [0, 0, 1] }],
  [Role.CompareAboveOrEqual, { isSigned: false, scc: [0, 1, 1] }],
  [Role.CompareBelow, { isSigned: false, scc: [1, 0, 0] }],
  [Role.CompareBelowOrEqual, { isSigned: false, scc: [1, 1, 0] }],
  [Role.CompareGreater, { isSigned: true, scc: [0, 0, 1] }],
  [Role.CompareGreaterOrEqual, { isSigned: true, scc: [0, 1, 1] }],
  [Role.CompareLess, { isSigned: true, scc: [1, 0, 0] }],
  [Role.CompareLessOrEqual, { isSigned: true, scc: [1, 1, 0] }],
]);
/** The instructions whose result may be worked out. */
const COMPUTED = roleSet(
  ...COMPARISONS.keys() as Iterable<Role>,
  Role.Add64,
  Role.Subtract64,
  Role.AddLow,
  Role.SubtractLow,
  Role.AddHigh,
  Role.SubtractHigh,
  Role.AddSigned,
  Role.SubtractSigned,
  Role.Absolute,
  Role.Move32,
  Role.Move64,
  Role.MoveShort,
  Role.SignExtend,
  Role.ReadLane,
  Role.WriteLane,
);

export class Tracer {
  /** The old positions of the instructions that add a constant to an address, in all traces. */
  readonly sums: Set<number> = new Set();
  readonly #isa: Isa;
  readonly #old: Code;
  readonly #listing: Listing;
  #budget: number;
  #trace: Trace = { uses: [], adders: [], decided: [], start: 0 };
  #origin = 0;
  #watchesVgprs = false;
  #hasParked = false;
  #waiting: Path[] = [];
  readonly #seen = new Set<string>();
  readonly #sums = new Map<string, Pointer>();

  constructor(listing: Listing) {
    const { isa, old } = this.#listing = listing;
    this.#isa = isa;
    this.#old = old;
    this.#budget = 1e5 + STEPS_PER_WORD * old.words.length;
  }

  /** `lead` is an instruction from which control falls to the get-pc at `origin`; `mode` is the bank mode there. */
  trace(lead: number, origin: number, mode: number): Trace {
    // Watching a VGPR is slow. A bare PC that is parked in one only to be prefetched from is safe whatever befalls it.
    const quick = this.#run(lead, origin, mode, false);
    const isEnough = !this.#hasParked ||
      quick.uses.every(({ kind, pointer }) => kind === "prefetch" && pointer.isRaw) &&
        quick.adders.length === 0;
    return isEnough ? quick : this.#run(lead, origin, mode, true);
  }

  #run(lead: number, origin: number, mode: number, watchesVgprs: boolean): Trace {
    this.#watchesVgprs = watchesVgprs;
    this.#hasParked = false;
    this.#trace = { uses: [], adders: [], decided: [], start: origin };
    this.#origin = origin;
    this.#waiting = [new Path(lead, origin, mode)];
    if (this.#seen.size > 0) this.#seen.clear();
    if (this.#sums.size > 0) this.#sums.clear();
    for (let path; (path = this.#waiting.pop()) !== undefined;) this.#follow(path);
    return this.#trace;
  }

  #follow(path: Path): void {
    const { isa, encodings, table } = this.#listing;
    const { words } = this.#old;
    for (let end = this.#old.extentOf(path.at).end;;) {
      const { at } = path;
      const encoding = encodings.find(words, at, end);
      if (encoding === NO_ENCODING) return;
      if (--this.#budget < 0) return this.#useAll(path, "arithmetic", () => true);
      const id = table.ids[encoding];
      const length = table.lengths[encoding];
      const role = isa.roles[id];
      const flow = isa.flow[id];
      path.mode = modeAfterSource(this.#listing, path.mode, at, encoding);
      // From here on, a vector instruction may not move what it names.
      if (role === Role.GprIndexOn || role === Role.SetVectorSkip) this.#loseLanes(path);
      if (at === this.#origin && !path.hasStarted) this.#start(path);
      else if (flow !== Flow.Next) {
        if (!this.#transfer(path, id, length)) return;
        end = this.#old.extentOf(path.at).end;
        continue;
      } else if (!COMPUTED[role] || !this.#compute(path, role, encoding)) this.#apply(path, encoding);
      path.at += length;
      if (!path.hasStarted) continue;
      if (path.pointers === 0) return;
      if (path.isSpent && ++path.stepsSinceUse > STEPS_AFTER_USE) return;
    }
  }

  #loseLanes(path: Path): void {
    for (const [place, value] of path.entries()) {
      if (place >= FIRST_LANE && value.kind === "high") this.#use(path, "escape", value.pointer);
    }
  }

  #start(path: Path): void {
    path.hasStarted = true;
    const pointer = { id: 0, address: this.#old.address(path.at) + 4, terms: undefined, isRaw: true, isUsed: false };
    path.setPair(scalarResult(this.#isa, this.#old.words[path.at]), pointer);
  }

  /** Moves `path` to a successor, and queues the other. False if there is none. */
  #transfer(path: Path, id: number, length: number): boolean {
    const { words } = this.#old;
    const { at } = path;
    const flow = this.#isa.flow[id];
    if (flow === Flow.End || flow === Flow.Fault) return false;
    let target: number | undefined;
    if (flow === Flow.Branch || flow === Flow.ConditionalBranch) {
      target = this.#old.address(at) + branchBytes(words[at]);
    } else if (flow === Flow.IndirectJump || flow === Flow.IndirectCall) {
      const source = scalarSource(this.#isa, words[at], 0);
      const pointer = path.pair(source);
      const part = path.get(source) ?? path.get(upperHalf(source));
      if (pointer !== undefined) this.#use(path, flow === Flow.IndirectJump ? "jump" : "call", pointer);
      else if (part !== undefined && part.kind !== "constant") this.#use(path, "computed-jump", part.pointer);
      if (flow === Flow.IndirectJump) target = pointer?.address ?? this.#plainJumpTarget(path, source);
    } else if (flow === Flow.RelativeJump) {
      const bytes = relativeJumpBytes(words, at, length);
      if (bytes !== undefined) target = this.#old.address(at) + bytes;
    }
    // A callee or a caller may be handed whatever has not been put to use here.
    if (target === undefined) this.#useAll(path, "escape", (pointer) => !pointer.isUsed && !pointer.isRaw);
    if (flow === Flow.Call || flow === Flow.IndirectCall) {
      if (this.#leadsToFunction(at + length)) return false;
      path.setPair(scalarResult(this.#isa, words[at]), undefined);
    }

    let falls = flow === Flow.ConditionalBranch || flow === Flow.Call || flow === Flow.IndirectCall ||
      flow === Flow.Trap;
    const scc = path.get(SCC);
    const test = this.#isa.roles[id];
    if (scc?.kind === "constant" && (test === Role.BranchIfScc || test === Role.BranchIfNotScc)) {
      const isTaken = (scc.value === 1) === (test === Role.BranchIfScc);
      this.#dependOn(scc.since);
      const isBeforeUse = this.#trace.uses.every(({ kind }) => kind === "prefetch");
      if (isBeforeUse) this.#trace.decided.push({ route: path.route(), isTaken });
      if (isTaken) falls = false;
      else target = undefined;
    } else path.forgetConstants();
    if (path.pointers === 0 || (path.isSpent && ++path.stepsSinceUse > STEPS_AFTER_USE)) return false;

    const key = `${at} ${path.signature()}`;
    if (this.#seen.has(key)) return false;
    this.#seen.add(key);
    const to = target === undefined ? 0 : this.#old.position(target);
    if (to !== 0) this.#waiting.push(path.fork(to));
    path.at += length;
    return falls;
  }

  /** Where a jump goes if the path has just made its pair by another get-pc and one add, as a far route does. */
  #plainJumpTarget(path: Path, pair: number): number | undefined {
    const listing = this.#listing;
    const { words } = this.#old;
    for (let getPc = path.at - 2; getPc >= Math.max(path.at - FAR_JUMP_WORDS, path.route().from); getPc--) {
      if (scalarResult(this.#isa, words[getPc]) !== pair || this.#roleAt(getPc) !== Role.GetPc) continue;
      const sum = readSum(listing.encodings, words, getPc + 1, path.at, pair);
      if (sum?.end === path.at) return this.#old.address(getPc) + 4 + sum.amount;
    }
    return undefined;
  }

  #roleAt(oldAt: number): number {
    return this.#isa.roles[this.#listing.sourceId(oldAt)];
  }

  /** Whether only no-ops come before the next named function, as after a call that never returns. */
  #leadsToFunction(at: number): boolean {
    const old = this.#old;
    const next = old.functionAfter(old.address(at - 1));
    const end = next === undefined ? 0 : old.position(next.address);
    while (at < end && this.#roleAt(at) === Role.Nop) at++;
    return at === end;
  }

  /** Works out an instruction of address arithmetic. False if its operands are not of that kind. */
  #compute(path: Path, role: number, encoding: number): boolean {
    const { words } = this.#old;
    const { at } = path;
    const result = scalarResult(this.#isa, words[at]);
    if (role === Role.ReadLane || role === Role.WriteLane) return this.#moveLane(path, role, encoding);
    const compares = COMPARISONS.has(role);
    if (!compares && (result === NO_REGISTER || result >= SCC)) return false;
    if (role === Role.MoveShort) return path.set(result, constant(words[at] << 16 >> 16, at));
    if (role === Role.Move64) {
      const source = scalarSource(this.#isa, words[at], 0);
      const value = integerOrNull(this.#isa, words, at, 0);
      const low = value === undefined ? path.get(source) : constant(value % 2 ** 32, at);
      const high = value === undefined ? path.get(upperHalf(source)) : constant(Math.floor(value / 2 ** 32), at);
      return path.set(result, low) && path.set(result + 1, high);
    }
    if (role === Role.Add64 || role === Role.Subtract64) return this.#add64(path, role === Role.Add64 ? 1 : -1);
    const a = this.#source(path, 0);
    if (role === Role.Move32 || (role === Role.SignExtend && a?.kind === "high")) return path.set(result, a);
    if (role === Role.SignExtend || a === undefined) return false;
    if (role === Role.Absolute) {
      return a.kind === "constant" && path.set(SCC, undefined) &&
        path.set(result, constant(Math.abs(a.value | 0), a.since));
    }
    const b = this.#source(path, 1);
    if (b === undefined) return false;
    const sign = role === Role.AddLow || role === Role.AddHigh || role === Role.AddSigned ? 1 : -1;
    if (a.kind === "constant" && b.kind === "constant") {
      if (role === Role.AddHigh || role === Role.SubtractHigh) return false;
      const since = Math.min(a.since, b.since);
      if (compares) return path.set(SCC, constant(compare(role, a.value, b.value), since));
      return path.set(SCC, undefined) && path.set(result, constant(a.value + sign * b.value, since));
    }
    const index = b.kind === "constant" ? 1 : 0;
    const [half, amount] = index === 1 ? [a, b] : [b, a];
    if (amount.kind !== "constant" || (sign < 0 && index === 0)) return false;
    if (half.kind === "low" && !hasPassed(half.pointer, at) && (role === Role.AddLow || role === Role.SubtractLow)) {
      this.#dependOn(amount.since);
      const sum = this.#sum(path, half.pointer, index, "low", sign, amount.value);
      return path.set(result, { kind: "sum", pointer: sum }) &&
        path.set(SCC, { kind: sign > 0 ? "carry" : "borrow", pointer: sum, from: half.pointer });
    }
    const carry = path.get(SCC);
    if (half.kind !== "high" || (role !== Role.AddHigh && role !== Role.SubtractHigh)) return false;
    if ((carry?.kind !== "carry" && carry?.kind !== "borrow") || (carry.kind === "carry") !== sign > 0) return false;
    if (carry.from !== half.pointer) return false;
    this.#dependOn(amount.since);
    const sum = this.#sum(path, carry.pointer, index, "high", sign, (amount.value | 0) * 2 ** 32);
    path.completeSum(carry.pointer, sum);
    return path.set(result, { kind: "high", pointer: sum }) && path.set(SCC, undefined);
  }

  #add64(path: Path, sign: number): boolean {
    const { words } = this.#old;
    const word = words[path.at];
    const index = sign > 0 && path.pair(scalarSource(this.#isa, word, 0)) === undefined ? 0 : 1;
    const pointer = path.pair(scalarSource(this.#isa, word, 1 - index));
    if (pointer === undefined || hasPassed(pointer, path.at)) return false;
    let amount = integerOrNull(this.#isa, words, path.at, index);
    if (amount === undefined) {
      const low = path.get(scalarSource(this.#isa, word, index));
      const high = path.get(upperHalf(scalarSource(this.#isa, word, index)));
      if (low?.kind !== "constant" || high?.kind !== "constant") return false;
      this.#dependOn(Math.min(low.since, high.since));
      amount = low.value + (high.value | 0) * 2 ** 32;
    }
    path.setPair(scalarResult(this.#isa, word), this.#sum(path, pointer, index, "whole", sign, amount));
    return true;
  }

  #sum(path: Path, base: Pointer, index: number, part: Term["part"], sign: number, amount: number): Pointer {
    const { at } = path;
    if (integerSource(this.#old.words, at, index) !== undefined) this.#trace.adders.push(path.route());
    this.sums.add(at);
    const key = `${at} ${base.id} ${amount}`;
    let sum = this.#sums.get(key);
    if (sum === undefined) {
      const terms = { at, index, part, sign, next: base.terms };
      const isUsed = base.isUsed && !base.isRaw;
      sum = { id: this.#sums.size + 1, address: base.address + sign * amount, terms, isRaw: false, isUsed };
      this.#sums.set(key, sum);
    }
    return sum;
  }

  #moveLane(path: Path, role: number, encoding: number): boolean {
    const { words } = this.#old;
    const { at } = path;
    const { ids, vectorStarts, vectorEffects } = this.#listing.table;
    const { scalar, lane } = laneMove(this.#isa, ids[encoding], words, at);
    if (lane === undefined || vectorStarts[encoding + 1] - vectorStarts[encoding] !== 1) return false;
    const place = lanePlace(physical(vectorEffects[vectorStarts[encoding]], path.mode), lane);
    if (role === Role.ReadLane) return scalar !== NO_REGISTER && scalar < SCC && path.set(scalar, path.getLane(place));
    const value = path.get(scalar);
    if (value === undefined || value.kind === "constant") return path.set(place, undefined);
    // Compilers park finished addresses in lanes for the length of a function, and there may be thousands.
    const { pointer } = value;
    const isFinished = !pointer.isRaw && (!this.#old.holds(pointer.address) || this.#isFunction(pointer));
    this.#hasParked ||= !isFinished;
    if (value.kind === "high" && isFinished) this.#use(path, "escape", pointer);
    return path.set(place, value);
  }

  /** Whether it points into the code, at neither a function nor a variable. */
  #isAmongCode(pointer: Pointer): boolean {
    return this.#old.entryAt(pointer.address) !== 0 && !this.#isFunction(pointer);
  }

  #isFunction({ address }: Pointer): boolean {
    return this.#old.functionAt(address)?.address === address;
  }

  /** Any other instruction: it uses what it reads, and ends what it overwrites. */
  #apply(path: Path, encoding: number): void {
    const { encodings, table, rules } = this.#listing;
    if (path.lanes > 0 && this.#watchesVgprs) this.#applyToLanes(path, encoding);
    if (!path.holdsScalars) return;
    const { scalarSets } = table;
    const sets = table.scalarStarts[encoding];
    if (!path.meets(scalarSets, sets + ScalarEffect.Reads) && !path.meets(scalarSets, sets + ScalarEffect.Writes)) {
      return;
    }
    const id = table.ids[encoding];
    const traits = this.#isa.traits[id];
    let computed: Pointer | undefined;
    for (const [place, value] of path.entries()) {
      if (place >= FIRST_LANE || value.kind === "constant") continue;
      if (!encodings.has(encoding, ScalarEffect.Reads, place) || place === SCC) continue;
      const { pointer } = value;
      if (value.kind !== "low" && value.kind !== "high") {
        if (value.kind === "sum") this.#use(path, "arithmetic", pointer);
        if (traits & Trait.Salu) computed = pointer;
      } else if (this.#isa.roles[id] === Role.PrefetchCode) this.#use(path, "prefetch", pointer);
      else if (traits & (Trait.Smem | Trait.Vmem)) this.#use(path, "memory", pointer);
      else if (rules.passesOn(id)) this.#use(path, "escape", pointer, true);
      else if (traits & Trait.Salu) this.#use(path, "arithmetic", computed = pointer);
      else this.#use(path, pointer.isRaw || this.#isAmongCode(pointer) ? "arithmetic" : "escape", pointer);
    }
    for (const [place, value] of path.entries()) {
      const set = value.kind === "constant" ? ScalarEffect.Writes : ScalarEffect.Kills;
      if (place < FIRST_LANE && encodings.has(encoding, set, place)) path.set(place, undefined);
    }
    if (computed === undefined) return;
    for (let register = 0; register < SCC; register++) {
      if (encodings.has(encoding, ScalarEffect.Writes, register)) {
        path.set(register, { kind: "computed", pointer: computed });
      }
    }
  }

  #applyToLanes(path: Path, encoding: number): void {
    const { vectorStarts, vectorEffects } = this.#listing.table;
    for (let pass = 0; pass < 2; pass++) {
      for (let index = vectorStarts[encoding]; index < vectorStarts[encoding + 1]; index++) {
        const effect = vectorEffects[index];
        const access = effectAccess(effect);
        if (pass === 0 ? !(access & Access.Read) : (access & ~Access.Read) !== Access.Write) continue;
        const first = physical(effect, path.mode);
        if (first > path.highestVgpr || first + effectCount(effect) <= path.lowestVgpr) continue;
        for (const [place, value] of path.entries()) {
          const register = vgprOfPlace(place) - first;
          if (place < FIRST_LANE || register < 0 || register >= effectCount(effect)) continue;
          if (pass === 1) path.set(place, undefined);
          else if (value.kind === "low" || value.kind === "high") this.#use(path, "escape", value.pointer);
        }
      }
    }
  }

  #source(path: Path, index: number): Value | undefined {
    const { words } = this.#old;
    const value = integerOrNull(this.#isa, words, path.at, index);
    if (value === undefined) return path.get(scalarSource(this.#isa, words[path.at], index));
    // What runs after the get-pc may lie before it, and owes nothing to the way there.
    return constant(value, path.hasStarted ? Math.max(path.at, this.#origin) : path.at);
  }

  #dependOn(since: number): void {
    if (since < this.#trace.start && since >= this.#origin - 64) this.#trace.start = since;
  }

  #useAll(path: Path, kind: UseKind, applies: (pointer: Pointer) => boolean): void {
    for (const [, value] of path.entries()) {
      if (value.kind !== "constant" && applies(value.pointer)) this.#use(path, kind, value.pointer);
    }
  }

  #use(path: Path, kind: UseKind, pointer: Pointer, isCopy: boolean = false): void {
    const last = this.#trace.uses.at(-1);
    const isPlaced = kind === "jump" || kind === "call" || kind === "computed-jump";
    if (!isPlaced && last?.kind === kind && last.pointer === pointer && last.route.to === path.at) return;
    this.#trace.uses.push({ kind, pointer, route: path.route(), isCopy });
    pointer.isUsed = true;
    // Nothing is added to a function's address once it has been called or handed on.
    if ((kind === "call" || kind === "escape") && this.#isFunction(pointer)) path.stepsSinceUse = STEPS_AFTER_USE;
    path.noteUse();
  }
}

/** A loop that keeps adding to an address makes a sum that cannot be worked out. */
function hasPassed(pointer: Pointer, at: number): boolean {
  let term = pointer.terms;
  for (let depth = 0; term !== undefined; term = term.next) if (term.at === at || ++depth > MAX_TERMS) return true;
  return false;
}

/** `null` reads as 0. */
function integerOrNull({ registers }: Isa, words: Uint32Array, at: number, index: number): number | undefined {
  return registers.isNull(sourceCode(words[at], index)) ? 0 : integerSource(words, at, index);
}

function constant(value: number, since: number): Value {
  return { kind: "constant", value: value >>> 0, since };
}

/** The SCC that a comparison gives. */
function compare(role: number, a: number, b: number): number {
  const { isSigned, scc } = COMPARISONS.get(role)!;
  return scc[1 + Math.sign(isSigned ? (a | 0) - (b | 0) : a - b)];
}
