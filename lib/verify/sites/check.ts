/**
 * Runs each site on symbolic values, and holds it to what its passes may do. What it changes beyond that becomes an
 * obligation: the rest of the program must not see it.
 *
 * @module
 */

import { operandCode, operandWords } from "../../isa/fields.ts";
import { NULL_OPERAND, SCC, SGPR_LIMIT, TTMP0, VCC_HI } from "../../isa/registers.ts";
import { Flow, Trait } from "../../isa/types.ts";
import { describeMode, modeAfterListed, UNKNOWN_BANK } from "../program/banks.ts";
import type { Graph } from "../program/graph.ts";
import { Mark, REPLACED, Site } from "../program/listing.ts";
import { type Obligations, registerName, Resource } from "../program/obligations.ts";
import { AluCounter, drainsAlu, drainsCounter, onlyTakesTime, Op, scalarSource } from "../program/opcodes.ts";
import { ENTRY_PROLOGUE, FIRST_VGPR, FLAT_SCRATCH_PAIR, MEMORY_FENCE, type PassRules } from "../passes.ts";
import { finishSpills, runCopy } from "./copies.ts";
import { checkReplacement, findRepeat, prepareReplacement } from "./replacement.ts";
import { ACCESS, MEMORY, SiteRun } from "./run.ts";
import { ALL_ONES, AWAITS, MASKED, Usage } from "./state.ts";

const SOURCE = Usage.SourceReads | Usage.SourceWrites;
/** The built-in passes whose memory instructions are no part of another's replacement. */
const BESIDE_REPLACEMENT: ReadonlySet<string> = new Set([ENTRY_PROLOGUE, MEMORY_FENCE]);
const ALONG_K = /^wmma-(k128|k-split)$/;

export function checkSites(graph: Graph, passes: readonly PassRules[], obligations: Obligations): void {
  const { sites, findings } = graph.listing;
  if (sites.count === 0) return;
  for (const { changes } of passes) for (const register of changes) obligations.declared.add(register);
  const run = new SiteRun(graph, passes, obligations);
  for (let site = 0; site < sites.count && !findings.isFull; site++) {
    run.at = run.start = sites.get(site, Site.Start);
    run.source = sites.get(site, Site.Source);
    checkSite(run, sites.get(site, Site.End), sites.get(site, Site.Kept), sites.get(site, Site.Piece));
  }
}

function checkSite(run: SiteRun, end: number, kept: number, piece: number): void {
  const listing = run.listing;
  const { pieces, ids, isa } = listing;
  if (kept === REPLACED) kept = findRepeat(run, end, piece);
  if (kept !== REPLACED && addsOnlyTime(run, end, kept)) return;
  run.reset();
  if (kept === REPLACED && !prepareReplacement(run, end, piece)) return;
  let last = run.start;
  for (let at = run.start; at < end; at = listing.next(at)) {
    if (at === pieces.end(piece)) piece++;
    run.at = last = at;
    if (at === kept) runKept(run);
    else runAdded(run, run.passes[pieces.pass(piece)]);
    run.mode = modeAfterListed(listing, run.mode, at);
  }
  finishSpills(run);
  const onward = isa.flow[ids[last]] === Flow.Next ? end : last;
  if (run.replacer !== undefined) checkReplacement(run, onward);
  finish(run, end, onward);
}

function addsOnlyTime(run: SiteRun, end: number, kept: number): boolean {
  const listing = run.listing;
  for (let at = run.start; at < end; at = listing.next(at)) {
    if (at !== kept && !onlyTakesTime(listing.op(at))) return false;
  }
  return true;
}

/** The original instruction must find what it would have found. */
function runKept(run: SiteRun): void {
  const { isa, ids, code, findings } = run.listing;
  const at = run.at;
  const state = run.state;
  const operands = run.operands;
  operands.load(isa, ids[at], code.words, at, run.mode);
  if (operands.hasVgprs && run.mode !== run.expectedMode) run.failMode(`${isa.name(ids[at])} runs`);
  for (let index = 0; index < operands.readCount + operands.writeCount; index++) {
    const isRead = index < operands.readCount;
    const register = isRead ? operands.reads[index] : operands.writes[index - operands.readCount];
    if (!isRead && !operands.isPartial[index - operands.readCount]) continue;
    const expected = state.expected[register];
    const value = state.values[register];
    state.use(expected, Usage.Used);
    const isMasked = state.usage[register] & Usage.Guard && value === (expected | MASKED);
    if (value === expected || (isMasked && operandsHolding(run, register) <= 1)) continue;
    const write = state.firstWrite[register];
    const name = registerName(register);
    const path = [code.address(write), code.address(at)];
    const message = `added code overwrites ${name}, which ${isa.name(ids[at])} then reads`;
    findings.inCode({ kind: "clobber", register: name, path }, write, run.source, message);
  }
  for (let index = 0; index < operands.writeCount; index++) {
    const register = operands.writes[index];
    state.mark(register, Usage.SourceWrites);
    state.values[register] = state.expected[register] = state.fresh();
  }
  if (isa.traits[ids[at]] & (Trait.Smem | Trait.Vmem)) run.isDrained = false;
  run.expectedMode = modeAfterListed(run.listing, run.expectedMode, at);
}

/** How many scalar operands of the instruction being run include `register`. */
function operandsHolding({ listing: { isa, ids, code: { words } }, at }: SiteRun, register: number): number {
  return isa.opcode(ids[at]).operands.filter((operand) => {
    const first = operandCode(operand, words, at);
    return first !== NULL_OPERAND && first <= register && register < first + operandWords(operand, words, at);
  }).length;
}

function runAdded(run: SiteRun, rules: PassRules): void {
  const { isa, ids, ops, code: { words } } = run.listing;
  const at = run.at;
  const id = ids[at];
  const op = ops[id];
  run.rules = rules;
  run.isReplacing = run.replacer !== undefined && rules.replaces !== undefined &&
    (rules.name === run.replacer.name || !BESIDE_REPLACEMENT.has(rules.name));
  run.reading = run.isReplacing ? Usage.Used | Usage.UsedByReplacement : Usage.Used;
  if (onlyTakesTime(op)) return runWait(run, op, words[at]);
  if (op !== Op.Other && op <= Op.SetRegisterImmediate || op === Op.SetFloatMode) checkModeWrite(run, op);
  const traits = isa.traits[id];
  const operands = run.operands;
  operands.load(isa, id, words, at, run.mode);
  if (traits & (Trait.Smem | Trait.Vmem)) run.isDrained = false;
  if ((op >= Op.Compare || op === Op.Subtract64) && runCopy(run, op)) return;
  if (traits & MEMORY) noteAccess(run, traits);
  else if (traits & Trait.Salu && operands.writeCount === 0 || op === Op.BarrierSignal) checkControl(run, op);

  const state = run.state;
  for (let index = 0; index < operands.readCount; index++) {
    const register = operands.reads[index];
    const usage = state.usage[register];
    run.name(register);
    state.use(state.values[register], run.reading);
    if (traits & MEMORY && register < FIRST_VGPR && usage & Usage.Scratch) run.share(register);
    // Only a split along K goes on from its own first result.
    if (usage & Usage.Result && usage & Usage.SourceReads && run.isReplacing && !ALONG_K.test(run.replacer!.name)) {
      return void run.fail(`${isa.name(id)} reads ${registerName(register)} after the first half overwrote it`);
    }
    if (usage & AWAITS && usage & Usage.Scratch && rules.replaces !== undefined) {
      return void run.fail(`${isa.name(id)} reads ${registerName(register)} before a load into it has landed`);
    }
  }
  let usage = run.isReplacing && traits & (Trait.Loads | Trait.Matrix) ? Usage.Result : 0;
  if (traits & Trait.LateScalarWrite) usage |= Usage.AwaitsKm;
  else if (traits & Trait.Loads) usage |= traits & Trait.Lds ? Usage.AwaitsDs : Usage.AwaitsLoad;
  const exec = state.exec;
  for (let index = 0; index < operands.writeCount; index++) {
    const register = operands.writes[index];
    const isOwed = (state.usage[register] & (Usage.SourceWrites | Usage.Result)) === Usage.SourceWrites;
    if (traits & Trait.Loads && run.isReplacing && !isOwed) {
      return void run.fail(`the replacement loads ${registerName(register)} more often than its source does`);
    }
    run.write(register, state.fresh(), op === Op.WriteLane ? ALL_ONES : exec);
    state.usage[register] |= usage;
  }
}

function runWait(run: SiteRun, op: number, word: number): void {
  if (drainsAlu(op, word, AluCounter.SaSdst)) run.descriptorIsFresh = false;
  if (op === Op.Nop || op === Op.VectorNop || op === Op.WaitAlu) return;
  if (drainsCounter(op, word, Op.WaitX)) run.isDrained = true;
  if (drainsCounter(op, word, Op.WaitKm)) run.state.settle(Usage.AwaitsKm);
  if (drainsCounter(op, word, Op.WaitLoad)) run.state.settle(Usage.AwaitsLoad);
  if (!drainsCounter(op, word, Op.WaitDs)) return;
  run.state.settle(Usage.AwaitsDs);
  run.ldsIsOutstanding = false;
}

function checkModeWrite(run: SiteRun, op: number): void {
  const { code: { words }, ops } = run.listing;
  const sourceOp = ops[run.sourceId];
  const replacesSetter = (sourceOp !== Op.Other && sourceOp <= Op.SetRegisterImmediate) ||
    sourceOp === Op.SetFloatMode;
  if (run.rules.changesMode || (run.isReplacedByUser && replacesSetter)) {
    run.expectedMode = modeAfterListed(run.listing, run.mode, run.at);
  } else if (op !== Op.SetBanks) {
    run.fail(`${run.rules.name} writes a hardware register with ${run.listing.name(run.at)}, undeclared`);
  } else if (run.rules.replaces === undefined) return;
  else if ((words[run.at] >>> 8 & 0xff) !== run.mode) {
    run.failBanks(`this switch misstates the old mode, which is ${describeMode(run.mode)}`);
  } else if (!run.isDrained) run.failBanks("this switch lacks s_wait_xcnt 0 before it");
}

/** A scalar instruction with no result: a barrier, a message, a change of priority. Only users' passes add those. */
function checkControl(run: SiteRun, op: number): void {
  const { code, old, isa, ids } = run.listing;
  const at = run.at;
  if (run.rules.replaces === undefined || op === Op.SetBanks) return;
  if (isa.flow[ids[at]] === Flow.Branch) return;
  const isSameBarrier = op === Op.BarrierSignal && run.rules.name === "barrier-isfirst" &&
    scalarSource(code.words[at], 0) === scalarSource(old.words[run.source], 0);
  if (isSameBarrier) run.effects++;
  else run.fail(`${run.rules.name} has no reason to add ${isa.name(ids[at])}`);
}

function noteAccess(run: SiteRun, traits: number): void {
  const rules = run.rules;
  if (run.isReplacing) {
    run.effects++;
    run.lastAccess = run.at;
    run.effectTraits |= traits & (MEMORY | ACCESS);
    run.ldsIsOutstanding ||= (traits & Trait.Lds) !== 0;
  } else if (traits & Trait.Stores && !run.mayStore(rules)) {
    run.fail(`${rules.name} writes memory with ${run.listing.name(run.at)}, undeclared`);
  }
}

/** Turns what is left changed into obligations. `onward` is the first instruction that could see it. */
function finish(run: SiteRun, end: number, onward: number): void {
  const state = run.state;
  const { clobbers, borrows, needs, preserved } = run.obligations;
  if (run.mode !== run.expectedMode) run.failMode("this site ends");
  if (run.descriptorIsFresh) run.fail("a tensor descriptor is written with no wait for sa_sdst after it");
  let saved: number[] | undefined;
  for (let index = 0; index < state.listedCount; index++) {
    const register = state.listed[index];
    const usage = state.usage[register];
    const first = state.firstUse[register];
    if (first === 0 || (register >= FIRST_VGPR && usage & SOURCE && !(usage & Usage.Scratch))) continue;
    const isOwn = !(usage & SOURCE);
    if (usage & Usage.Used && register < FIRST_VGPR) run.share(register);
    if (isOwn && register < SGPR_LIMIT) needs.add(Resource.Sgprs, first, register + 1);
    if (isOwn && register >= FIRST_VGPR && register < FIRST_VGPR + UNKNOWN_BANK && state.dirtyLanes[register] !== 0) {
      needs.add(Resource.Vgprs, first, register - FIRST_VGPR + 1);
    }
    if (!(usage & Usage.Scratch)) continue;
    const write = run.at = state.firstWrite[register];
    const name = (): string => registerName(register);
    if (usage & AWAITS) run.fail(`a load into ${name()} may still be outstanding where this site ends`);
    if (register >= FIRST_VGPR + UNKNOWN_BANK) run.failBanks(`added code writes ${name()}`);
    else if (register >= TTMP0 && register < SCC) run.fail(`added code writes ${name()}`);
    else if (usage & Usage.Guard && state.values[register] === state.expected[register]) continue;
    else if (state.values[register] !== state.expected[register]) {
      const isExposed = state.dirtyLanes[register] !== state.exec && state.exec !== ALL_ONES;
      if (run.listing.ids[onward] !== 0) clobbers.add(register, write, onward, isExposed ? 1 : 0);
    } else if (state.values[register] === register && !(usage & Usage.Used)) (saved ??= []).push(register);
    if (usage & Usage.Guard || (register > VCC_HI && register < FIRST_VGPR)) continue;
    if ((register & ~1) === FLAT_SCRATCH_PAIR) run.fail(`added code borrows ${name()}, which is never scratch`);
    borrows.add(register, first);
  }
  for (let at = run.start; saved !== undefined && at < end; at = run.listing.next(at)) {
    run.listing.marks[at] |= Mark.Preserves;
    preserved.set(at, saved);
  }
}
