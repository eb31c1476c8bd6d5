/**
 * Runs each site on symbolic values, and holds it to what its passes may do. What it changes beyond that becomes an
 * obligation: the rest of the program must not see it.
 *
 * @module
 */

import { EXEC_LO, M0, NULL_OPERAND, SCC, SGPR_LIMIT, TTMP0, VCC_HI } from "../isa/registers.ts";
import { decodedId, decodedWords, Flow, Trait } from "../isa/types.ts";
import { counted } from "../text.ts";
import { describeMode, modeAfter, modeAfterListed, UNKNOWN_BANK } from "./banks.ts";
import { readsWholeScratchBase } from "./errata.ts";
import type { Graph } from "./graph.ts";
import { type Listing, Mark, REPLACED, Site } from "./listing.ts";
import { type Obligations, registerName, Resource, SPILL_LIMIT } from "./obligations.ts";
import { drainsCounter, inlineValue, onlyTakesTime, Op, scalarResult, scalarSource } from "./opcodes.ts";
import { vectorMemoryOffset } from "./opcodes.ts";
import { ENTRY_PROLOGUE, FIRST_VGPR, FLAT_SCRATCH_PAIR, type PassRules, PROLOGUE_PAIR } from "./passes.ts";
import {
  ALL_ONES,
  AWAITS,
  HALF_RELOADED,
  INVERTED,
  MASKED,
  Operands,
  SiteState,
  TRUTH_OF,
  Usage,
  WRAPPERS,
} from "./site_state.ts";

const MEMORY = Trait.Smem | Trait.Vmem | Trait.Lds | Trait.Tensor;
const ACCESS = Trait.Loads | Trait.Stores;
const SOURCE = Usage.SourceReads | Usage.SourceWrites;
const ALONG_K = /^wmma-(k128|k-split)$/;
const SCALE_SRC2_BITS = 0x1ff << 18;

interface Spill {
  readonly at: number;
  readonly value: number;
  readonly exec: number;
  readonly rules: PassRules;
  isReloaded: boolean;
  /** The value of EXEC at the last reload. */
  reloadExec?: number;
}

export class SiteChecker {
  readonly #graph: Graph;
  readonly #listing: Listing;
  readonly #passes: readonly PassRules[];
  readonly #obligations: Obligations;
  readonly #state = new SiteState();
  readonly #operands = new Operands();
  /** By private offset. */
  readonly #spills = new Map<number, Spill>();
  /** Where added code changed EXEC, and the value that it had. */
  #detour: { at: number; exec: number } | undefined;
  #launchPoints: Set<number> | undefined;

  #start = 0;
  #source = 0;
  #sourceId = 0;
  /** The built-in pass that replaces the instruction, if one does. */
  #replacer: PassRules | undefined;
  #isReplacedByUser = false;
  #mode = 0;
  #expectedMode = 0;
  /** No memory instruction can be replayed. */
  #isDrained = false;
  /** The replacement's memory accesses and barriers, their kinds, and whether an LDS one is not yet waited for. */
  #effects = 0;
  #effectTraits = 0;
  #ldsIsOutstanding = false;
  /** The instruction being run, its pass, and the `Usage` of a value that it reads. */
  #at = 0;
  #rules!: PassRules;
  #reading = 0;

  constructor(graph: Graph, passes: readonly PassRules[], obligations: Obligations) {
    this.#graph = graph;
    this.#listing = graph.listing;
    this.#passes = passes;
    this.#obligations = obligations;
  }

  checkAll(): void {
    const { sites, findings } = this.#listing;
    for (let site = 0; site < sites.count && !findings.isFull; site++) {
      this.#at = this.#start = sites.get(site, Site.Start);
      this.#source = sites.get(site, Site.Source);
      this.#check(sites.get(site, Site.End), sites.get(site, Site.Kept), sites.get(site, Site.Piece));
    }
  }

  #check(end: number, kept: number, piece: number): void {
    const listing = this.#listing;
    const { pieces, ids, isa } = listing;
    if (kept === REPLACED) kept = this.#findRepeat(end, piece);
    if (kept !== REPLACED && this.#addsOnlyTime(end, kept)) return;
    this.#state.reset();
    if (this.#spills.size > 0) this.#spills.clear();
    this.#detour = undefined;
    this.#mode = this.#expectedMode = this.#graph.modeAt(this.#start);
    this.#sourceId = this.#effects = this.#effectTraits = 0;
    this.#replacer = undefined;
    this.#isReplacedByUser = this.#isDrained = this.#ldsIsOutstanding = false;
    if (kept === REPLACED && !this.#prepareReplacement(end, piece)) return;
    let last = this.#start;
    for (let at = this.#start; at < end; at = listing.next(at)) {
      if (at === pieces.end(piece)) piece++;
      this.#at = last = at;
      if (at === kept) this.#runKept();
      else this.#runAdded(this.#passes[pieces.pass(piece)]);
      this.#mode = modeAfterListed(listing, this.#mode, at);
    }
    this.#finishSpills();
    const onward = isa.flow[ids[last]] === Flow.Next ? end : last;
    if (this.#replacer !== undefined) this.#checkReplacement(onward);
    this.#finish(end, onward);
  }

  /** Where built-in code has the old instruction word for word, or `scale-src2` has it but for its field. */
  #findRepeat(end: number, piece: number): number {
    const listing = this.#listing;
    const { pieces, code: { words }, old: { words: oldWords } } = listing;
    const source = this.#source;
    for (let at = this.#start; at < end; at = listing.next(at)) {
      if (at === pieces.end(piece)) piece++;
      const { name, replaces } = this.#passes[pieces.pass(piece)];
      if (replaces === undefined || words[at] !== oldWords[source]) continue;
      const length = listing.next(at) - at;
      const ignored = name === "scale-src2" && length === 4 ? SCALE_SRC2_BITS : 0;
      let same = 1;
      while (same < length && ((words[at + same] ^ oldWords[source + same]) & ~(same === 1 ? ignored : 0)) === 0) {
        same++;
      }
      if (same === length) return at;
    }
    return REPLACED;
  }

  #addsOnlyTime(end: number, kept: number): boolean {
    const listing = this.#listing;
    for (let at = this.#start; at < end; at = listing.next(at)) {
      if (at !== kept && !onlyTakesTime(listing.op(at))) return false;
    }
    return true;
  }

  /** Finds out who replaces the instruction, and notes what it reads and writes. */
  #prepareReplacement(end: number, piece: number): boolean {
    const { isa, pieces, old, ops } = this.#listing;
    const id = this.#sourceId = decodedId(this.#listing.decodeSource(this.#source));
    const { name } = isa.opcode(id);
    let hasUser = false;
    for (; piece < pieces.count && pieces.start(piece) < end; piece++) {
      const rules = this.#passes[pieces.pass(piece)];
      if (rules.replaces === undefined) hasUser = true;
      else if (this.#replacer !== undefined && rules.name === "wmma-hazard") continue;
      else if (rules.name === "flat-scratch-base" && !readsWholeScratchBase(isa, id, old.words, this.#source)) continue;
      else if (rules.replaces.test(name)) this.#replacer = rules;
    }
    // With a user's pass in the site, either may have replaced the instruction; a built-in one may have come second.
    if (hasUser) this.#replacer = undefined;
    this.#isReplacedByUser = hasUser;
    if (!hasUser && this.#replacer === undefined) return this.#fail(`no pass of this site may replace ${name}`);
    if (this.#replacer?.name === "scale-src2") return this.#fail("scale-src2 changed more than its field");
    const operands = this.#operands;
    operands.load(isa, id, old.words, this.#source, this.#mode);
    for (let index = 0; index < operands.readCount; index++) this.#state.mark(operands.reads[index], Usage.SourceReads);
    for (let index = 0; index < operands.writeCount; index++) {
      this.#state.mark(operands.writes[index], Usage.SourceWrites);
    }
    this.#expectedMode = modeAfter(this.#mode, ops[id], old.words, this.#source);
    return true;
  }

  /** The original instruction must find what it would have found. */
  #runKept(): void {
    const { isa, ids, code, findings } = this.#listing;
    const at = this.#at;
    const state = this.#state;
    const operands = this.#operands;
    operands.load(isa, ids[at], code.words, at, this.#mode);
    if (operands.hasVgprs && this.#mode !== this.#expectedMode) this.#failMode(`${isa.name(ids[at])} runs`);
    for (let index = 0; index < operands.readCount + operands.writeCount; index++) {
      const isRead = index < operands.readCount;
      const register = isRead ? operands.reads[index] : operands.writes[index - operands.readCount];
      if (!isRead && !operands.isPartial[index - operands.readCount]) continue;
      const expected = state.expected[register];
      const value = state.values[register];
      state.use(expected, Usage.Used);
      if (value === expected || (state.usage[register] & Usage.Guard && value === (expected | MASKED))) continue;
      const write = state.firstWrite[register];
      const name = registerName(register);
      const path = [code.address(write), code.address(at)];
      const message = `added code overwrites ${name}, which ${isa.name(ids[at])} then reads`;
      findings.inCode({ kind: "clobber", register: name, path }, write, this.#source, message);
    }
    for (let index = 0; index < operands.writeCount; index++) {
      const register = operands.writes[index];
      state.mark(register, Usage.SourceWrites);
      state.values[register] = state.expected[register] = state.fresh();
    }
    if (isa.traits[ids[at]] & (Trait.Smem | Trait.Vmem)) this.#isDrained = false;
    this.#expectedMode = modeAfterListed(this.#listing, this.#expectedMode, at);
  }

  #runAdded(rules: PassRules): void {
    const { isa, ids, ops, code: { words } } = this.#listing;
    const at = this.#at;
    const id = ids[at];
    const op = ops[id];
    this.#rules = rules;
    this.#reading = this.#replacer !== undefined ? Usage.Used | Usage.UsedByReplacement : Usage.Used;
    if (onlyTakesTime(op)) return this.#wait(op, words[at]);
    if (op !== Op.Other && op <= Op.SetRegisterImmediate || op === Op.SetFloatMode) this.#setMode(op);
    const traits = isa.traits[id];
    const operands = this.#operands;
    operands.load(isa, id, words, at, this.#mode);
    if (traits & (Trait.Smem | Trait.Vmem)) this.#isDrained = false;
    if ((op >= Op.Compare || op === Op.Subtract64) && this.#copy(op)) return;
    if (traits & MEMORY) this.#access(traits);
    else if (traits & Trait.Salu && operands.writeCount === 0 || op === Op.BarrierSignal) this.#control(op);

    const state = this.#state;
    for (let index = 0; index < operands.readCount; index++) {
      const register = operands.reads[index];
      const usage = state.usage[register];
      this.#name(register);
      state.use(state.values[register], this.#reading);
      if (traits & MEMORY && register < FIRST_VGPR && usage & Usage.Scratch) this.#share(register);
      // Only a split along K goes on from its own first result.
      if (usage & Usage.Result && usage & Usage.SourceReads && this.#replacer && !ALONG_K.test(this.#replacer.name)) {
        return void this.#fail(`${isa.name(id)} reads ${registerName(register)} after the first half overwrote it`);
      }
    }
    let usage = traits & (Trait.Loads | Trait.Matrix) ? Usage.Result : 0;
    if (traits & Trait.LateScalarWrite) usage |= Usage.AwaitsKm;
    else if (traits & Trait.Loads) usage |= traits & Trait.Lds ? Usage.AwaitsDs : Usage.AwaitsLoad;
    const exec = state.exec;
    for (let index = 0; index < operands.writeCount; index++) {
      const register = operands.writes[index];
      this.#write(register, state.fresh(), op === Op.WriteLane ? ALL_ONES : exec);
      state.usage[register] |= usage;
    }
  }

  #wait(op: number, word: number): void {
    if (op === Op.Nop || op === Op.VectorNop || op === Op.WaitAlu) return;
    if (drainsCounter(op, word, Op.WaitX)) this.#isDrained = true;
    if (drainsCounter(op, word, Op.WaitKm)) this.#state.settle(Usage.AwaitsKm);
    if (drainsCounter(op, word, Op.WaitLoad)) this.#state.settle(Usage.AwaitsLoad);
    if (!drainsCounter(op, word, Op.WaitDs)) return;
    this.#state.settle(Usage.AwaitsDs);
    this.#ldsIsOutstanding = false;
  }

  #setMode(op: number): void {
    const { code: { words }, ops } = this.#listing;
    const sourceOp = ops[this.#sourceId];
    const replacesSetter = (sourceOp !== Op.Other && sourceOp <= Op.SetRegisterImmediate) ||
      sourceOp === Op.SetFloatMode;
    if (this.#rules.changesMode || (this.#isReplacedByUser && replacesSetter)) {
      this.#expectedMode = modeAfterListed(this.#listing, this.#mode, this.#at);
    } else if (op !== Op.SetBanks) {
      this.#fail(`${this.#rules.name} writes a hardware register with ${this.#listing.name(this.#at)}, undeclared`);
    } else if (this.#rules.replaces === undefined) return;
    else if ((words[this.#at] >>> 8 & 0xff) !== this.#mode) {
      this.#failBanks(`this switch misstates the old mode, which is ${describeMode(this.#mode)}`);
    } else if (!this.#isDrained) this.#failBanks("this switch lacks s_wait_xcnt 0 before it");
  }

  /** A scalar instruction with no result: a barrier, a message, a change of priority. Only users' passes add those. */
  #control(op: number): void {
    const { code, old, isa, ids } = this.#listing;
    const at = this.#at;
    if (this.#rules.replaces === undefined || op === Op.SetBanks) return;
    if (isa.flow[ids[at]] === Flow.Branch) return;
    const isSameBarrier = op === Op.BarrierSignal && this.#replacer?.name === "barrier-isfirst" &&
      scalarSource(code.words[at], 0) === scalarSource(old.words[this.#source], 0);
    if (isSameBarrier) this.#effects++;
    else this.#fail(`${this.#rules.name} has no reason to add ${isa.name(ids[at])}`);
  }

  #access(traits: number): void {
    const rules = this.#rules;
    if (this.#replacer !== undefined) {
      this.#effects++;
      this.#effectTraits |= traits & (MEMORY | ACCESS);
      this.#ldsIsOutstanding ||= (traits & Trait.Lds) !== 0;
    } else if (traits & Trait.Stores && !this.#mayStore(rules)) {
      this.#fail(`${rules.name} writes memory with ${this.#listing.name(this.#at)}, undeclared`);
    }
  }

  #mayStore(rules: PassRules): boolean {
    // A built-in pass may have lowered a store that a user's pass made.
    if (rules.replaces !== undefined) return this.#isReplacedByUser;
    return rules.changesMemory || (this.#listing.isa.traits[this.#sourceId] & Trait.Stores) !== 0;
  }

  /** Runs an instruction that saves, restores or masks a value. False if this one does not. */
  #copy(op: number): boolean {
    const { words } = this.#listing.code;
    const state = this.#state;
    const word = words[this.#at];
    if (op === Op.ScratchStore || op === Op.ScratchLoad) return this.#spill(op === Op.ScratchLoad);
    if (op === Op.ReadLane || op === Op.WriteLane) return this.#park(op === Op.ReadLane);
    const result = scalarResult(word);
    const a = scalarSource(word, 0);
    const b = scalarSource(word, 1);
    const isRegister = (code: number): boolean => code < FIRST_VGPR && code !== NULL_OPERAND;
    const wrap = (code: number, wrapper: number): number =>
      state.values[code] & WRAPPERS & ~wrapper ? state.fresh() : state.values[code] | wrapper;
    if (op === Op.Compare) {
      const restores = this.#listing.name(this.#at).startsWith("s_cmp_lg") && inlineValue(b) === 0 && isRegister(a) &&
        (state.values[a] & TRUTH_OF) !== 0;
      if (restores) this.#write(SCC, state.values[a] & ~TRUTH_OF, 0);
      return restores;
    }
    if (!isRegister(result)) return false;
    if (op === Op.Move32 || op === Op.Move64) {
      const count = op === Op.Move32 ? 1 : 2;
      if (inlineValue(a) !== -1 && !isRegister(a) || (a < FIRST_VGPR && a % count !== 0) || result % count !== 0) {
        return false;
      }
      for (let half = 0; half < count; half++) {
        if (isRegister(a)) this.#name(a + half);
        this.#write(result + half, isRegister(a) ? state.values[a + half] : ALL_ONES, 0);
      }
      return true;
    }
    if (op === Op.Subtract64 && inlineValue(a) === -1 && b === EXEC_LO && result === EXEC_LO) {
      for (const half of [EXEC_LO, EXEC_LO + 1]) {
        const value = state.values[half];
        this.#write(half, value & WRAPPERS & ~INVERTED ? state.fresh() : value ^ INVERTED, 0);
      }
      return true;
    }
    if (op === Op.Select && inlineValue(a) && inlineValue(b) === 0) {
      this.#write(result, wrap(SCC, TRUTH_OF), 0);
      return true;
    }
    if (!/^(tensor-multicast|tensor-mask-b0|cluster-load)$/.test(this.#rules.name)) return false;
    if (op === Op.PackHigh && inlineValue(a) === 0 && isRegister(b)) {
      state.mark(b, Usage.Guard);
      this.#write(result, wrap(b, MASKED), 0);
      return true;
    }
    // Under strict mode, the mask is cleared only outside a cluster.
    const choosesMask = op === Op.Select && isRegister(a) && isRegister(b) &&
      (state.values[a] | MASKED) === (state.values[b] | MASKED);
    if (choosesMask) {
      state.use(state.values[SCC], this.#reading);
      this.#write(result, wrap(a, MASKED), 0);
    }
    return choosesMask;
  }

  #park(isRead: boolean): boolean {
    const { words } = this.#listing.code;
    const state = this.#state;
    const { reads, readCount, writes, writeCount } = this.#operands;
    const lane = inlineValue(words[this.#at + 1] >>> 9 & 0x1ff);
    if (lane === undefined || writeCount !== 1) return false;
    if (isRead) {
      const parked = state.lanes.get(32 * reads[readCount - 1] + (lane & 31));
      if (parked === undefined) return false;
      this.#write(writes[0], parked, 0);
      this.#obligations.unparks.add(this.#at);
      return true;
    }
    const source = words[this.#at + 1] & 0x1ff;
    if (source >= FIRST_VGPR || source === NULL_OPERAND) return false;
    const others = [...state.lanes];
    this.#name(source);
    this.#write(writes[0], state.fresh(), ALL_ONES);
    for (const [place, value] of others) state.lanes.set(place, value);
    state.lanes.set(32 * writes[0] + (lane & 31), state.values[source]);
    if (state.expected[writes[0]] === state.values[writes[0]]) state.use(state.values[source], this.#reading);
    return true;
  }

  #spill(isLoad: boolean): boolean {
    const { words } = this.#listing.code;
    const at = this.#at;
    const state = this.#state;
    if ((words[at] & 0x7f) !== NULL_OPERAND || words[at + 1] >>> 17 & 1) return false;
    const offset = vectorMemoryOffset(words, at);
    const { reads, readCount, writes, writeCount } = this.#operands;
    const registers = [...(isLoad ? writes.subarray(0, writeCount) : reads.subarray(0, readCount))]
      .filter((register) => register >= FIRST_VGPR);
    if (offset % 4 !== 0 || (isLoad && !registers.every((_, index) => this.#spills.has(offset + 4 * index)))) {
      return false;
    }
    registers.forEach((register, index) => {
      const place = offset + 4 * index;
      if (!isLoad) {
        this.#name(register);
        const value = state.values[register];
        // Two stores under opposite masks save every lane.
        const earlier = this.#spills.get(place);
        const exec = earlier?.value === value && earlier.exec === (state.exec ^ INVERTED) ? ALL_ONES : state.exec;
        return this.#spills.set(place, { at, value, exec, rules: this.#rules, isReloaded: false });
      }
      const spill = this.#spills.get(place)!;
      const dirty = state.dirtyLanes[register];
      const coversLanes = spill.exec === state.exec && (dirty === 0 || dirty === spill.exec || spill.exec === ALL_ONES);
      const completes = state.values[register] === (spill.value | HALF_RELOADED) &&
        spill.reloadExec === (state.exec ^ INVERTED);
      const isExpected = spill.value === state.expected[register];
      const restores = isExpected && (coversLanes || (completes && spill.exec === ALL_ONES));
      const isHalf = isExpected && spill.exec === ALL_ONES && (spill.value & WRAPPERS) === 0;
      spill.isReloaded = true;
      spill.reloadExec = state.exec;
      if (!restores && !isHalf) state.use(spill.value, this.#reading);
      this.#write(register, restores ? spill.value : isHalf ? spill.value | HALF_RELOADED : state.fresh(), state.exec);
      state.usage[register] |= Usage.AwaitsLoad;
    });
    return true;
  }

  #finishSpills(): void {
    if (this.#spills.size === 0) return;
    for (const [offset, { at, value, rules, isReloaded }] of this.#spills) {
      if (!isReloaded) this.#state.use(value, Usage.Used);
      if (!isReloaded && !this.#mayStore(rules)) {
        this.#at = at;
        return void this.#fail(`${rules.name} stores to private memory, and does not reload it`);
      }
      if (this.#mayStore(rules) && rules.replaces === undefined) continue;
      this.#obligations.needs.add(Resource.SpillEnd, at, Math.max(offset + 4, 0));
      this.#obligations.needs.add(Resource.SpillDepth, at, SPILL_LIMIT - offset);
    }
  }

  #name(register: number): void {
    const state = this.#state;
    if (state.firstUse[register] !== 0) return;
    state.mark(register, 0);
    state.firstUse[register] = this.#at;
  }

  /** `lanes` is the value of EXEC under which a VGPR is written. */
  #write(register: number, value: number, lanes: number): void {
    const state = this.#state;
    this.#name(register);
    state.usage[register] &= ~Usage.Result;
    if (register === EXEC_LO) this.#noteDetour(value);
    state.values[register] = value;
    if (register >= FIRST_VGPR) {
      const dirty = state.dirtyLanes[register];
      state.dirtyLanes[register] = dirty === 0 || dirty === lanes ? lanes : ALL_ONES;
      if (state.lanes.size > 0) { for (let lane = 0; lane < 32; lane++) state.lanes.delete(32 * register + lane); }
    }
    const isResult = this.#sourceId !== 0 && (state.usage[register] & Usage.SourceWrites) !== 0;
    if (
      isResult || (this.#rules.changes.size > 0 && this.#rules.changes.has(register)) || this.#isLaunchPair(register)
    ) {
      state.expected[register] = value;
      state.use(value, this.#reading);
      if (isResult) state.usage[register] |= Usage.WrittenByReplacement;
      else if (register < FIRST_VGPR) this.#share(register);
    } else if (!(state.usage[register] & Usage.Scratch)) {
      state.usage[register] |= Usage.Scratch;
      state.firstWrite[register] = this.#at;
    }
  }

  #noteDetour(exec: number): void {
    if (this.#detour === undefined) this.#detour = { at: this.#at, exec: this.#state.exec };
    else if (exec === this.#detour.exec) {
      this.#obligations.execDetours.set(this.#detour.at, true).set(this.#at, false);
      this.#detour = undefined;
    }
  }

  #isLaunchPair(register: number): boolean {
    if ((register & ~1) !== PROLOGUE_PAIR || this.#rules.name !== ENTRY_PROLOGUE) return false;
    const { old, ops } = this.#listing;
    this.#launchPoints ??= new Set(old.object.kernels.flatMap(({ entry }) => {
      const at = old.position(entry);
      const decoded = this.#listing.decodeSource(at);
      return ops[decodedId(decoded)] === Op.Version ? [at, at + decodedWords(decoded)] : [at];
    }));
    return this.#launchPoints.has(this.#source);
  }

  #share(register: number): void {
    this.#obligations.shared[register >> 5] |= 1 << register;
  }

  /** A built-in replacement has the inputs, the results and the memory effects of its instruction. */
  #checkReplacement(onward: number): void {
    const { isa, ops } = this.#listing;
    const state = this.#state;
    const pass = this.#replacer!.name;
    const id = this.#sourceId;
    this.#at = this.#start;
    if (ops[id] >= Op.PrefetchCode && ops[id] <= Op.PrefetchData && this.#effects === 0) return;
    const effects = pass === "ds-2addr" ? 2 : isa.traits[id] & MEMORY || pass === "barrier-isfirst" ? 1 : 0;
    if (this.#effects !== effects || this.#effectTraits !== (isa.traits[id] & (MEMORY | ACCESS))) {
      const made = counted(this.#effects, "access", "accesses");
      return void this.#fail(`the replacement makes ${made}, which do not stand for the ${effects} of ${isa.name(id)}`);
    }
    if (effects > 1 && this.#ldsIsOutstanding) return void this.#fail("the split does not end with s_wait_dscnt 0");
    for (let index = 0; index < state.listedCount; index++) {
      const register = state.listed[index];
      const usage = state.usage[register];
      const isUsed = (usage & Usage.UsedByReplacement) !== 0;
      if (usage & Usage.SourceWrites && !(usage & Usage.WrittenByReplacement)) {
        if (pass === "barrier-isfirst" && register === SCC) this.#obligations.clobbers.add(SCC, this.#start, onward, 0);
        else return void this.#fail(`the replacement does not write ${registerName(register)}`);
      }
      if (register === EXEC_LO || (register === M0 && pass === "cluster-load")) continue;
      if (usage & Usage.SourceReads && !isUsed) {
        return void this.#fail(`the replacement does not read ${registerName(register)}`);
      }
      if (isUsed && !(usage & (Usage.SourceReads | Usage.SourceWrites))) {
        return void this.#fail(`the replacement reads ${registerName(register)}, and ${isa.name(id)} does not`);
      }
    }
  }

  /** Turns what is left changed into obligations. `onward` is the first instruction that could see it. */
  #finish(end: number, onward: number): void {
    const state = this.#state;
    const { clobbers, borrows, needs, preserved } = this.#obligations;
    if (this.#mode !== this.#expectedMode) this.#failMode("this site ends");
    let saved: number[] | undefined;
    for (let index = 0; index < state.listedCount; index++) {
      const register = state.listed[index];
      const usage = state.usage[register];
      const first = state.firstUse[register];
      if (first === 0 || (register >= FIRST_VGPR && usage & SOURCE && !(usage & Usage.Scratch))) continue;
      const isOwn = !(usage & SOURCE);
      if (usage & Usage.Used && register < FIRST_VGPR) this.#share(register);
      if (isOwn && register < SGPR_LIMIT) needs.add(Resource.Sgprs, first, register + 1);
      if (isOwn && register >= FIRST_VGPR && register < FIRST_VGPR + UNKNOWN_BANK && this.#isWritten(register)) {
        needs.add(Resource.Vgprs, first, register - FIRST_VGPR + 1);
      }
      if (!(usage & Usage.Scratch)) continue;
      const write = this.#at = state.firstWrite[register];
      const name = (): string => registerName(register);
      if (usage & AWAITS) this.#fail(`a load into ${name()} may still be outstanding where this site ends`);
      if (register >= FIRST_VGPR + UNKNOWN_BANK) this.#failBanks(`added code writes ${name()}`);
      else if (register >= TTMP0 && register < SCC) this.#fail(`added code writes ${name()}`);
      else if (usage & Usage.Guard && state.values[register] === state.expected[register]) continue;
      else if (state.values[register] !== state.expected[register]) {
        const isExposed = state.dirtyLanes[register] !== state.exec && state.exec !== ALL_ONES;
        if (this.#listing.ids[onward] !== 0) clobbers.add(register, write, onward, isExposed ? 1 : 0);
      } else if (state.values[register] === register && !(usage & Usage.Used)) (saved ??= []).push(register);
      if (usage & Usage.Guard || (register > VCC_HI && register < FIRST_VGPR)) continue;
      if ((register & ~1) === FLAT_SCRATCH_PAIR) this.#fail(`added code borrows ${name()}, which is never scratch`);
      borrows.add(register, first);
    }
    for (let at = this.#start; saved !== undefined && at < end; at = this.#listing.next(at)) {
      this.#listing.marks[at] |= Mark.Preserves;
      preserved.set(at, saved);
    }
  }

  #isWritten(register: number): boolean {
    return this.#state.dirtyLanes[register] !== 0;
  }

  #failMode(what: string): void {
    this.#failBanks(`${what} in bank mode ${describeMode(this.#mode)}, not ${describeMode(this.#expectedMode)}`);
  }

  #failBanks(message: string): void {
    this.#listing.findings.inCode({ kind: "bank-mode" }, this.#at, this.#source, message);
  }

  #fail(message: string): false {
    this.#listing.findings.inCode({ kind: "bad-replacement" }, this.#at, this.#source, message);
    return false;
  }
}
