/**
 * Runs each site on symbolic values, and holds it to what its passes may do. What it changes beyond that becomes an
 * obligation: the rest of the program must not see it.
 *
 * @module
 */

import { operandCode, operandWords } from "../../isa/fields.ts";
import { NO_REGISTER, SCC, TTMP0, VCC_HI, VCC_LO } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { Flow, Trait } from "../../isa/types.ts";
import { declares, FIRST_VGPR, type PassRules } from "../passes.ts";
import { modeAfter, UNKNOWN_BANK } from "../program/banks.ts";
import { Fact } from "../program/encodings.ts";
import type { Graph } from "../program/graph.ts";
import { type Listing, Mark, REPLACED, Site } from "../program/listing.ts";
import { type Obligations, registerName, Resource } from "../program/obligations.ts";
import { sourceCode } from "../program/operands.ts";
import { Drain, VectorMode } from "../program/rules.ts";
import { modesActingOn } from "../program/vector_modes.ts";
import { prepareSequence } from "../sequences/check.ts";
import { sequencesOf } from "../sequences/claims.ts";
import { COPIES, finishSpills, runCopy } from "./copies.ts";
import { checkPaths } from "./paths.ts";
import { Repeats } from "./repeats.ts";
import { checkReplacement, findRepeat, prepareReplacement } from "./replacement.ts";
import { ACCESS, MEMORY, MODE_WRITES, SiteRun } from "./run.ts";
import { runBankSave } from "./saved_banks.ts";
import { ALL_ONES, AWAITS, MASKED, Usage } from "./state.ts";
import { checkAddedVector, checkModesAreBack, runSuspension } from "./vector_modes.ts";

const SOURCE = Usage.SourceReads | Usage.SourceWrites;

export function checkSites(graph: Graph, passes: readonly PassRules[], obligations: Obligations): void {
  const { sites, findings } = graph.listing;
  if (sites.count === 0) return;
  for (const { changes } of passes) for (const register of changes) obligations.declared.add(register);
  const run = new SiteRun(graph, passes, obligations);
  const repeats = new Repeats(graph, passes, obligations);
  const check = (site: number): void => {
    run.at = run.start = sites.get(site, Site.Start);
    run.source = sites.get(site, Site.Source);
    checkSite(run, sites.get(site, Site.End), sites.get(site, Site.Kept), sites.get(site, Site.Piece));
  };
  const sequences = sequencesOf(graph);
  for (let site = 0; site < sites.count && !findings.isFull; site++) {
    const kept = sites.get(site, Site.Kept);
    const start = sites.get(site, Site.Start);
    if (sequences.at(start) !== undefined || graph.listing.branching.has(start)) check(site);
    else if (!addsOnlyTime(graph.listing, start, sites.get(site, Site.End), kept)) {
      repeats.prove(site, check);
    }
  }
}

function checkSite(run: SiteRun, end: number, kept: number, piece: number): void {
  const listing = run.listing;
  const { pieces, isa } = listing;
  const sequence = sequencesOf(run.graph).at(run.start);
  if (kept === REPLACED && sequence === undefined) kept = findRepeat(run, end, piece);
  if (addsOnlyTime(listing, run.start, end, kept)) return;
  const begin = (): boolean => {
    run.at = run.start;
    run.reset();
    if (sequence !== undefined) prepareSequence(run, sequence);
    return sequence !== undefined || kept !== REPLACED || prepareReplacement(run, end, piece);
  };
  const branching = listing.branching.get(run.start);
  if (branching !== undefined) {
    const saved = checkPaths(run, branching, {
      begin,
      step: (at) => step(run, at, kept, pieces.find(at)),
      finish(onward) {
        finishSpills(run);
        return finish(run, onward);
      },
    });
    return notePreserved(run, end, saved.length > 0 ? saved : undefined);
  }
  if (!begin()) return;
  let last = run.start;
  for (let at = run.start; at < end; at = listing.next(at)) {
    while (at >= pieces.end(piece)) piece++;
    step(run, last = at, kept, piece);
  }
  finishSpills(run);
  const onward = isa.flow[listing.id(last)] === Flow.Next ? end : last;
  if (run.replacer !== undefined) checkReplacement(run, onward);
  notePreserved(run, end, finish(run, onward));
}

function step(run: SiteRun, at: number, kept: number, piece: number): void {
  run.at = at;
  if (at === kept) runKept(run);
  else runAdded(run, run.passes[run.listing.pieces.pass(piece)]);
  run.noteDetour();
  run.mode = modeAfter(run.listing, run.mode, at);
}

function addsOnlyTime(listing: Listing, start: number, end: number, kept: number): boolean {
  if (kept === REPLACED) return false;
  for (let at = start; at < end; at = listing.next(at)) {
    if (at !== kept && !(listing.facts(at) & Fact.OnlyTakesTime)) return false;
  }
  return true;
}

/** The original instruction must find what it would have found. */
function runKept(run: SiteRun): void {
  const { isa, table, encodingAt, code, findings } = run.listing;
  const at = run.at;
  const id = run.listing.id(at);
  const state = run.state;
  const operands = run.operands;
  operands.load(table, encodingAt[at], run.mode, run.agprBase);
  if (operands.hasVgprs && run.mode !== run.expectedMode) run.failMode(`${isa.name(id)} runs`);
  if (isa.traits[id] & (Trait.Valu | Trait.Vmem | Trait.Lds) || run.listing.facts(at) & Fact.MayAccessModes) {
    checkModesAreBack(run, `${isa.name(id)} runs`);
  }
  if (run.listing.facts(at) & Fact.MayAccessModes) run.savedModes.clear();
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
    const name = registerName(run.listing.isa, register);
    const path = [code.address(write), code.address(at)];
    const message = `added code overwrites ${name}, which ${isa.name(id)} then reads`;
    findings.inCode({ kind: "clobber", register: name, path }, write, run.source, message);
  }
  for (let index = 0; index < operands.writeCount; index++) {
    const register = operands.writes[index];
    state.mark(register, Usage.SourceWrites);
    state.values[register] = state.expected[register] = state.fresh();
  }
  if (isa.traits[id] & (Trait.Smem | Trait.Vmem)) run.isDrained = false;
  run.expectedMode = modeAfter(run.listing, run.expectedMode, at);
}

/** How many scalar operands of the instruction being run include `register`. */
function operandsHolding({ listing, at }: SiteRun, register: number): number {
  const { isa, code: { words } } = listing;
  return isa.opcode(listing.id(at)).operands.filter((operand) => {
    const first = isa.registers.scalarOf(operandCode(operand, words, at));
    return first !== NO_REGISTER && first <= register && register < first + operandWords(operand, words, at);
  }).length;
}

function runAdded(run: SiteRun, rules: PassRules): void {
  const { isa, table, encodingAt } = run.listing;
  const at = run.at;
  const id = run.listing.id(at);
  const role = isa.roles[id];
  run.rules = rules;
  run.isReplacing = run.replacer !== undefined && rules.builtIn !== undefined &&
    (rules.name === run.replacer.name || !rules.builtIn.standsApart);
  run.reading = run.isReplacing ? Usage.Used | Usage.UsedByReplacement : Usage.Used;
  if (run.listing.facts(at) & Fact.OnlyTakesTime) return runWait(run, run.listing.drains(at));
  if (runSuspension(run, role) || runBankSave(run, role)) return;
  if (MODE_WRITES[role]) checkModeWrite(run, role);
  const traits = isa.traits[id];
  const operands = run.operands;
  operands.load(table, encodingAt[at], run.mode, run.agprBase);
  if (traits & (Trait.Smem | Trait.Vmem)) run.isDrained = false;
  checkAddedVector(run, traits);
  noteWeakWrites(run, traits);
  if (COPIES[role] && runCopy(run, role)) return;
  if (traits & MEMORY) noteAccess(run, traits);
  else if (traits & Trait.Salu && operands.writeCount === 0 || role === Role.BarrierSignal) checkControl(run, role);

  const state = run.state;
  for (let index = 0; index < operands.readCount; index++) {
    const register = operands.reads[index];
    const usage = state.usage[register];
    run.name(register);
    if (!isMergedScratch(run, register)) state.use(state.values[register], run.reading);
    if (traits & MEMORY && register < FIRST_VGPR && usage & Usage.Scratch) run.share(register);
    if (usage & Usage.Result && usage & Usage.SourceReads && run.isReplacing && !run.replacer!.builtIn!.chainsResults) {
      return void run.fail(
        `${isa.name(id)} reads ${registerName(run.listing.isa, register)} after the first half overwrote it`,
      );
    }
    if (usage & AWAITS && usage & Usage.Scratch && rules.builtIn !== undefined) {
      return void run.fail(
        `${isa.name(id)} reads ${registerName(run.listing.isa, register)} before a load into it has landed`,
      );
    }
  }
  let usage = run.isReplacing && traits & (Trait.Loads | Trait.Matrix) ? Usage.Result : 0;
  if (traits & Trait.LateScalarWrite) usage |= Usage.AwaitsKm;
  else if (traits & Trait.Loads) usage |= traits & Trait.Lds ? Usage.AwaitsDs : Usage.AwaitsLoad;
  const ignoresExec = role === Role.WriteLane || (traits & Trait.Matrix && !run.listing.rules.needsAllLanes(id));
  const lanes = ignoresExec ? ALL_ONES : state.exec;
  for (let index = 0; index < operands.writeCount; index++) {
    const register = operands.writes[index];
    const isDue = (state.usage[register] & (Usage.SourceWrites | Usage.Result)) === Usage.SourceWrites;
    if (traits & Trait.Loads && run.isReplacing && !isDue) {
      return void run.fail(
        `the replacement loads ${registerName(run.listing.isa, register)} more often than its source does`,
      );
    }
    run.write(register, state.fresh(), lanes);
    state.usage[register] |= usage;
  }
}

/**
 * Whether a user's instruction merges its result into a VGPR that is neither its source's nor declared. The tables call
 * that a read even where nothing of the old value is kept, as in most DPP.
 */
function isMergedScratch({ operands, rules, state, agprBase, at }: SiteRun, register: number): boolean {
  if (register < FIRST_VGPR || rules.builtIn !== undefined || rules.reserves?.(register, at)) return false;
  if (!operands.reads.subarray(0, operands.readCount).includes(register)) return false;
  const index = operands.writes.subarray(0, operands.writeCount).indexOf(register);
  return operands.isPartial[index] === 1 && !(state.usage[register] & SOURCE) && !declares(rules, register, agprBase);
}

function noteWeakWrites(run: SiteRun, traits: number): void {
  const { writes, writeCount } = run.operands;
  const mayBeSkipped = modesActingOn(run.graph, run.at, traits) & VectorMode.Skipped;
  for (let index = 0; index < writeCount; index++) {
    // Single lanes are followed exactly.
    const isMerged = run.listing.role(run.at) !== Role.WriteLane && isMergedScratch(run, writes[index]);
    if (mayBeSkipped || isMerged) run.state.mark(writes[index], Usage.WeaklyWritten);
  }
}

function runWait(run: SiteRun, drains: number): void {
  if (drains & Drain.ScalarResults) run.descriptorIsFresh = false;
  if (drains & Drain.Replay) run.isDrained = true;
  if (drains & Drain.ScalarMemory) run.state.settle(Usage.AwaitsKm);
  if (drains & Drain.Load) run.state.settle(Usage.AwaitsLoad);
  if (!(drains & Drain.Lds)) return;
  run.state.settle(Usage.AwaitsDs);
  run.ldsIsOutstanding = false;
}

function checkModeWrite(run: SiteRun, role: number): void {
  const { code: { words }, rules } = run.listing;
  if (run.maySetModes) {
    const namesBanks = run.listing.facts(run.at) & Fact.SetsBanks && rules.banks!.areNamedBy(role, words[run.at]);
    if (namesBanks) run.expectedMode = modeAfter(run.listing, run.mode, run.at);
  } else if (role !== Role.SetBanks) {
    run.fail(`${run.rules.name} writes a hardware register with ${run.listing.name(run.at)}, undeclared`);
  } else if (run.rules.builtIn !== undefined) {
    const fault = rules.banks!.switchFault(words[run.at], run.mode, !run.isDrained);
    if (fault !== undefined) run.failBanks(fault);
  }
}

/** A scalar instruction with no result: a barrier, a message, a change of priority. Only users' passes add those. */
function checkControl(run: SiteRun, role: number): void {
  const { code, old, isa } = run.listing;
  const at = run.at;
  if (run.rules.builtIn === undefined || role === Role.SetBanks) return;
  if (isa.flow[run.listing.id(at)] === Flow.Branch) return;
  const isSameBarrier = role === Role.BarrierSignal && run.rules.builtIn.signalsBarrier &&
    sourceCode(code.words[at], 0) === sourceCode(old.words[run.source], 0);
  if (isSameBarrier) run.effects++;
  else run.fail(`${run.rules.name} has no reason to add ${isa.name(run.listing.id(at))}`);
}

function noteAccess(run: SiteRun, traits: number): void {
  const rules = run.rules;
  if (run.isReplacing) {
    run.effects++;
    run.lastAccess = run.at;
    run.effectTraits |= traits & (MEMORY | ACCESS);
    run.ldsIsOutstanding ||= (traits & Trait.Lds) !== 0;
  } else if (traits & Trait.Stores && !run.mayStore(rules) && !rules.bufferAccesses?.has(run.at)) {
    run.fail(`${rules.name} writes memory with ${run.listing.name(run.at)}, undeclared`);
  }
}

/**
 * Turns what is left changed into obligations. `onward` is the first instruction that could see it. Gives the registers
 * whose old value the site neither uses nor surely ends.
 */
function finish(run: SiteRun, onward: number): number[] | undefined {
  const state = run.state;
  const { rules, isa: { registers: { sgprCount, vgprCount, agprCount } } } = run.listing;
  const vgprEnd = FIRST_VGPR + (agprCount > 0 ? vgprCount : UNKNOWN_BANK);
  const { clobbers, borrows, needs } = run.obligations;
  if (run.mode !== run.expectedMode) run.failMode("this site ends");
  checkModesAreBack(run, "the site ends");
  if (run.descriptorIsFresh) {
    run.fail(`a tensor descriptor is written with no ${rules.waitNames[Drain.ScalarResults]} after it`);
  }
  let saved: number[] | undefined;
  for (let index = 0; index < state.listedCount; index++) {
    const register = state.listed[index];
    const usage = state.usage[register];
    const first = state.firstUse[register];
    if (first === 0 || (register >= FIRST_VGPR && usage & SOURCE && !(usage & Usage.Scratch))) continue;
    const isOwn = !(usage & SOURCE);
    if (usage & Usage.Used && register < FIRST_VGPR) run.share(register);
    if (isOwn && register < sgprCount) needs.add(Resource.Sgprs, first, register + 1);
    if (isOwn && (register & ~1) === VCC_LO) needs.add(Resource.Vcc, first, 1);
    if (isOwn && register >= FIRST_VGPR && register < vgprEnd && state.dirtyLanes[register] !== 0) {
      needs.add(Resource.Vgprs, first, register - FIRST_VGPR + 1);
    }
    if (!(usage & Usage.Scratch)) continue;
    const write = run.at = state.firstWrite[register];
    const name = (): string => registerName(run.listing.isa, register);
    if (usage & AWAITS) run.fail(`a load into ${name()} may still be outstanding where this site ends`);
    if (register >= FIRST_VGPR + UNKNOWN_BANK) run.failBanks(`added code writes ${name()}`);
    else if ((register >= TTMP0 && register < SCC) || (register >= sgprCount && register < VCC_LO)) {
      run.fail(`added code writes ${name()}`);
    } else if (usage & Usage.Guard && state.values[register] === state.expected[register]) continue;
    else if (state.values[register] !== state.expected[register]) {
      const isExposed = state.dirtyLanes[register] !== state.exec && state.exec !== ALL_ONES;
      if (run.listing.has(onward)) clobbers.add(register, write, onward, isExposed ? 1 : 0);
      // Scratch holds nothing at the start, so what another site has left in it is not seen here.
      if ((usage & (Usage.WeaklyWritten | Usage.Used)) === Usage.WeaklyWritten) (saved ??= []).push(register);
    } else if (state.values[register] === register && !(usage & Usage.Used)) (saved ??= []).push(register);
    if (usage & Usage.Guard || (register > VCC_HI && register < FIRST_VGPR)) continue;
    if ((register & ~1) === rules.reservedPair) run.fail(`added code borrows ${name()}, which is never scratch`);
    borrows.add(register, first);
  }
  return saved;
}

function notePreserved(run: SiteRun, end: number, saved: readonly number[] | undefined): void {
  for (let at = run.start; saved !== undefined && at < end; at = run.listing.next(at)) {
    run.listing.marks[at] |= Mark.Preserves;
    run.obligations.preserved.set(at, saved);
  }
}
