/**
 * Follows the result of one `s_get_pc_i64` through the old code, path by path, and lists what is done with it.
 *
 * An address is the PC plus constants. It remembers which instructions held those constants, so that the same sum can
 * be worked out for the new code, where the PC and the constants may both differ.
 *
 * @module
 */

import { SCC } from "../../isa/registers.ts";
import { Access, decodedId, decodedWords, effectAccess, effectCount, Flow } from "../../isa/types.ts";
import { type Isa, MAX_VECTOR_EFFECTS, ScalarEffect, Trait, UNDECODABLE } from "../../isa/types.ts";
import { modeAfter, physical } from "../program/banks.ts";
import type { Code } from "../program/code.ts";
import { branchBytes, inlineValue, integerSource, Op, opsOf, relativeJumpBytes } from "../program/opcodes.ts";
import { scalarResult, scalarSource } from "../program/opcodes.ts";
import { ScalarFilter } from "../registers/scalar_filter.ts";
import { FIRST_LANE, Path, type Pointer, type Stretch, type Term, type Value } from "./trace_state.ts";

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
const NOP = 0xbf80;
const BRANCH_IF_NOT_SCC = 0xbfa1;
const BRANCH_IF_SCC = 0xbfa2;
const PASSES_ON = /^[sv]_(cselect|cmov|cmp|mov|dual_mov|cndmask|writelane)/;

export class Tracer {
  /** The old positions of the instructions that add a constant to an address, in all traces. */
  readonly sums: Set<number> = new Set();
  readonly #isa: Isa;
  readonly #old: Code;
  readonly #ops: Uint8Array;
  readonly #filter: ScalarFilter;
  readonly #scalars = new Int32Array(ScalarEffect.Length);
  readonly #vectors = new Int32Array(MAX_VECTOR_EFFECTS);
  #budget: number;
  #trace: Trace = { uses: [], adders: [], decided: [], start: 0 };
  #origin = 0;
  #watchesVgprs = false;
  #hasParked = false;
  #waiting: Path[] = [];
  readonly #seen = new Set<string>();
  readonly #sums = new Map<string, Pointer>();

  constructor(isa: Isa, old: Code) {
    this.#isa = isa;
    this.#old = old;
    this.#ops = opsOf(isa);
    this.#filter = ScalarFilter.of(isa);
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
    const isa = this.#isa;
    const { words } = this.#old;
    for (let end = this.#old.extentOf(path.at).end;;) {
      const { at } = path;
      const decoded = isa.decode(words, at, end);
      if (decoded === UNDECODABLE) return;
      if (--this.#budget < 0) return this.#useAll(path, "arithmetic", () => true);
      const id = decodedId(decoded);
      const op = this.#ops[id];
      const flow = isa.flow[id];
      path.mode = modeAfter(path.mode, op, words, at);
      if (at === this.#origin && !path.hasStarted) this.#start(path);
      else if (flow !== Flow.Next) {
        if (!this.#transfer(path, id, decodedWords(decoded))) return;
        end = this.#old.extentOf(path.at).end;
        continue;
      } else if (op < Op.Add64 || !this.#compute(path, op, id)) this.#apply(path, id);
      path.at += decodedWords(decoded);
      if (!path.hasStarted) continue;
      if (path.pointers === 0) return;
      if (path.isSpent && ++path.stepsSinceUse > STEPS_AFTER_USE) return;
    }
  }

  #start(path: Path): void {
    path.hasStarted = true;
    const pointer = { id: 0, address: this.#old.address(path.at) + 4, terms: undefined, isRaw: true, isUsed: false };
    path.setPair(scalarResult(this.#old.words[path.at]), pointer);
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
      const source = scalarSource(words[at], 0);
      const pointer = path.pair(source);
      const part = path.get(source) ?? path.get(source + 1);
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
      path.setPair(scalarResult(words[at]), undefined);
    }

    let falls = flow === Flow.ConditionalBranch || flow === Flow.Call || flow === Flow.IndirectCall ||
      flow === Flow.Trap;
    const scc = path.get(SCC);
    const test = words[at] >>> 16;
    if (scc?.kind === "constant" && (test === BRANCH_IF_SCC || test === BRANCH_IF_NOT_SCC)) {
      const isTaken = (scc.value === 1) === (test === BRANCH_IF_SCC);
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
    const { words } = this.#old;
    const is = (op: number, at: number, end: number): boolean => {
      const decoded = this.#isa.decode(words, at, end);
      return this.#ops[decodedId(decoded)] === op && at + decodedWords(decoded) === end &&
        scalarResult(words[at]) === pair;
    };
    for (let add = path.at - 1; add >= path.at - 3 && add > path.route().from; add--) {
      if (!is(Op.Add64, add, path.at) || scalarSource(words[add], 0) !== pair || !is(Op.GetPc, add - 1, add)) continue;
      const amount = integerSource(words, add, 1);
      return amount === undefined ? undefined : this.#old.address(add) + amount;
    }
    return undefined;
  }

  /** Whether only `s_nop`s come before the next named function, as after a call that never returns. */
  #leadsToFunction(at: number): boolean {
    const old = this.#old;
    const next = old.functionAfter(old.address(at - 1));
    const end = next === undefined ? 0 : old.position(next.address);
    while (at < end && old.words[at] >>> 16 === NOP) at++;
    return at === end;
  }

  /** Works out an instruction of address arithmetic. False if its operands are not of that kind. */
  #compute(path: Path, op: number, id: number): boolean {
    const { words } = this.#old;
    const { at } = path;
    const result = scalarResult(words[at]);
    if (op === Op.ReadLane || op === Op.WriteLane) return this.#moveLane(path, op, id);
    if (op > Op.SignExtend || (result >= SCC && op !== Op.Compare)) return false;
    if (op === Op.MoveShort) return path.set(result, constant(words[at] << 16 >> 16, at));
    if (op === Op.Move64) {
      const source = scalarSource(words[at], 0);
      const value = integerOrNull(words, at, 0);
      const low = value === undefined ? path.get(source) : constant(value % 2 ** 32, at);
      const high = value === undefined ? path.get(source + 1) : constant(Math.floor(value / 2 ** 32), at);
      return path.set(result, low) && path.set(result + 1, high);
    }
    if (op === Op.Add64 || op === Op.Subtract64) return this.#add64(path, op === Op.Add64 ? 1 : -1);
    const a = this.#source(path, 0);
    if (op === Op.Move32 || (op === Op.SignExtend && a?.kind === "high")) return path.set(result, a);
    if (op === Op.SignExtend || a === undefined) return false;
    if (op === Op.Absolute) {
      return a.kind === "constant" && path.set(SCC, undefined) &&
        path.set(result, constant(Math.abs(a.value | 0), a.since));
    }
    const b = this.#source(path, 1);
    if (b === undefined) return false;
    const sign = op === Op.AddLow || op === Op.AddHigh || op === Op.AddSigned ? 1 : -1;
    if (a.kind === "constant" && b.kind === "constant") {
      if (op === Op.AddHigh || op === Op.SubtractHigh) return false;
      const since = Math.min(a.since, b.since);
      if (op === Op.Compare) return path.set(SCC, constant(compare(this.#isa.name(id), a.value, b.value), since));
      return path.set(SCC, undefined) && path.set(result, constant(a.value + sign * b.value, since));
    }
    const index = b.kind === "constant" ? 1 : 0;
    const [half, amount] = index === 1 ? [a, b] : [b, a];
    if (amount.kind !== "constant" || (sign < 0 && index === 0)) return false;
    if (half.kind === "low" && !hasPassed(half.pointer, at) && (op === Op.AddLow || op === Op.SubtractLow)) {
      this.#dependOn(amount.since);
      const sum = this.#sum(path, half.pointer, index, "low", sign, amount.value);
      return path.set(result, { kind: "sum", pointer: sum }) &&
        path.set(SCC, { kind: sign > 0 ? "carry" : "borrow", pointer: sum, from: half.pointer });
    }
    const carry = path.get(SCC);
    if (half.kind !== "high" || (op !== Op.AddHigh && op !== Op.SubtractHigh)) return false;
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
    const index = sign > 0 && path.pair(scalarSource(word, 0)) === undefined ? 0 : 1;
    const pointer = path.pair(scalarSource(word, 1 - index));
    if (pointer === undefined || hasPassed(pointer, path.at)) return false;
    let amount = integerOrNull(words, path.at, index);
    if (amount === undefined) {
      const low = path.get(scalarSource(word, index));
      const high = path.get(scalarSource(word, index) + 1);
      if (low?.kind !== "constant" || high?.kind !== "constant") return false;
      this.#dependOn(Math.min(low.since, high.since));
      amount = low.value + (high.value | 0) * 2 ** 32;
    }
    path.setPair(scalarResult(word), this.#sum(path, pointer, index, "whole", sign, amount));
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

  #moveLane(path: Path, op: number, id: number): boolean {
    const { words } = this.#old;
    const { at } = path;
    const lane = inlineValue(words[at + 1] >>> 9 & 0x1ff);
    if (lane === undefined || this.#isa.vectorEffects(id, words, at, this.#vectors) !== 1) return false;
    const place = FIRST_LANE + 32 * physical(this.#vectors[0], path.mode) + (lane & 31);
    if (op === Op.ReadLane) return (words[at] & 0xff) < SCC && path.set(words[at] & 0xff, path.getLane(place));
    const value = path.get(words[at + 1] & 0x1ff);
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
  #apply(path: Path, id: number): void {
    const effects = this.#scalars;
    if (path.lanes > 0 && this.#watchesVgprs) this.#applyToLanes(path, id);
    if (!path.holdsScalars || (!path.holdsImplicit && !this.#filter.mayName(id, this.#old.words, path.at))) return;
    this.#isa.scalarEffects(id, this.#old.words, path.at, effects);
    if (!path.meets(effects, ScalarEffect.Reads) && !path.meets(effects, ScalarEffect.Writes)) return;
    const traits = this.#isa.traits[id];
    let computed: Pointer | undefined;
    for (const [place, value] of path.entries()) {
      if (place >= FIRST_LANE || value.kind === "constant") continue;
      if (!(effects[ScalarEffect.Reads + (place >> 5)] & 1 << place) || place === SCC) continue;
      const { pointer } = value;
      if (value.kind !== "low" && value.kind !== "high") {
        if (value.kind === "sum") this.#use(path, "arithmetic", pointer);
        if (traits & Trait.Salu) computed = pointer;
      } else if (this.#ops[id] === Op.PrefetchCode) this.#use(path, "prefetch", pointer);
      else if (traits & (Trait.Smem | Trait.Vmem)) this.#use(path, "memory", pointer);
      else if (PASSES_ON.test(this.#isa.name(id))) this.#use(path, "escape", pointer);
      else if (traits & Trait.Salu) this.#use(path, "arithmetic", computed = pointer);
      else this.#use(path, pointer.isRaw || this.#isAmongCode(pointer) ? "arithmetic" : "escape", pointer);
    }
    for (const [place, value] of path.entries()) {
      const set = value.kind === "constant" ? ScalarEffect.Writes : ScalarEffect.Kills;
      if (place < FIRST_LANE && effects[set + (place >> 5)] & 1 << place) path.set(place, undefined);
    }
    if (computed === undefined) return;
    for (let register = 0; register < SCC; register++) {
      if (effects[ScalarEffect.Writes + (register >> 5)] & 1 << register) {
        path.set(register, { kind: "computed", pointer: computed });
      }
    }
  }

  #applyToLanes(path: Path, id: number): void {
    const count = this.#isa.vectorEffects(id, this.#old.words, path.at, this.#vectors);
    for (let pass = 0; pass < 2; pass++) {
      for (let index = 0; index < count; index++) {
        const effect = this.#vectors[index];
        const access = effectAccess(effect);
        if (pass === 0 ? !(access & Access.Read) : (access & ~Access.Read) !== Access.Write) continue;
        const first = physical(effect, path.mode);
        if (first > path.highestVgpr || first + effectCount(effect) <= path.lowestVgpr) continue;
        for (const [place, value] of path.entries()) {
          const register = (place - FIRST_LANE >> 5) - first;
          if (place < FIRST_LANE || register < 0 || register >= effectCount(effect)) continue;
          if (pass === 1) path.set(place, undefined);
          else if (value.kind === "low" || value.kind === "high") this.#use(path, "escape", value.pointer);
        }
      }
    }
  }

  #source(path: Path, index: number): Value | undefined {
    const { words } = this.#old;
    const value = integerOrNull(words, path.at, index);
    return value === undefined ? path.get(scalarSource(words[path.at], index)) : constant(value, path.at);
  }

  #dependOn(since: number): void {
    if (since < this.#trace.start && since >= this.#origin - 64) this.#trace.start = since;
  }

  #useAll(path: Path, kind: UseKind, applies: (pointer: Pointer) => boolean): void {
    for (const [, value] of path.entries()) {
      if (value.kind !== "constant" && applies(value.pointer)) this.#use(path, kind, value.pointer);
    }
  }

  #use(path: Path, kind: UseKind, pointer: Pointer): void {
    const last = this.#trace.uses.at(-1);
    const isPlaced = kind === "jump" || kind === "call" || kind === "computed-jump";
    if (!isPlaced && last?.kind === kind && last.pointer === pointer && last.route.to === path.at) return;
    this.#trace.uses.push({ kind, pointer, route: path.route() });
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

/** `null` reads as 0. Its code is the place that holds SCC. */
function integerOrNull(words: Uint32Array, at: number, index: number): number | undefined {
  return scalarSource(words[at], index) === SCC ? 0 : integerSource(words, at, index);
}

function constant(value: number, since: number): Value {
  return { kind: "constant", value: value >>> 0, since };
}

/** The SCC that `s_cmp_*` gives. */
function compare(name: string, a: number, b: number): number {
  const difference = name.endsWith("i32") ? (a | 0) - (b | 0) : a - b;
  const holds = difference === 0 ? /_(eq|ge|le)_/ : difference > 0 ? /_(lg|gt|ge)_/ : /_(lg|lt|le)_/;
  return holds.test(name) ? 1 : 0;
}
