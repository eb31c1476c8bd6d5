/**
 * The added instructions that move a value without using it: saves, restores, spills, parking in lanes and AGPRs, and masks.
 *
 * @module
 */

import { BankSlot, EXEC_LO, NO_REGISTER, SCC } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { effectSlot } from "../../isa/types.ts";
import { FIRST_VGPR, STACK_POINTER } from "../passes.ts";
import { roleSet } from "../program/encodings.ts";
import { Resource, SPILL_LIMIT } from "../program/obligations.ts";
import { inlineSource, laneMove, privateAddress, scalarResult, scalarSource } from "../program/operands.ts";
import { vectorModesAt } from "../program/vector_modes.ts";
import type { SiteRun } from "./run.ts";
import { ALL_ONES, HALF_RELOADED, INVERTED, MASKED, TRUTH_OF, Usage, WRAPPERS } from "./state.ts";

/** The instructions that `runCopy` may take. */
export const COPIES: Uint8Array = roleSet(
  Role.StackStore,
  Role.StackLoad,
  Role.ReadLane,
  Role.WriteLane,
  Role.VectorMove,
  Role.CompareNotEqual,
  Role.SaveExec,
  Role.Move32,
  Role.Move64,
  Role.Subtract64,
  Role.Select,
  Role.PackHigh,
);

const isRegister = (register: number): boolean => register !== NO_REGISTER;

/** Runs an instruction that saves, restores or masks a value. False if this one does not. */
export function runCopy(run: SiteRun, role: number): boolean {
  const { isa, code: { words } } = run.listing;
  const state = run.state;
  const word = words[run.at];
  if (role === Role.StackStore || role === Role.StackLoad) return runSpill(run, role === Role.StackLoad);
  if (role === Role.ReadLane || role === Role.WriteLane) return runLaneMove(run, role === Role.ReadLane);
  if (role === Role.VectorMove) return runParking(run);
  const result = scalarResult(isa, word);
  const a = scalarSource(isa, word, 0);
  const b = scalarSource(isa, word, 1);
  const constantA = inlineSource(word, 0);
  const constantB = inlineSource(word, 1);
  const wrap = (register: number, wrapper: number): number =>
    state.values[register] & WRAPPERS & ~wrapper ? state.fresh() : state.values[register] | wrapper;
  if (role === Role.CompareNotEqual) {
    const restores = constantB === 0 && isRegister(a) && (state.values[a] & TRUTH_OF) !== 0;
    if (restores) run.write(SCC, state.values[a] & ~TRUTH_OF, 0);
    return restores;
  }
  if (!isRegister(result)) return false;
  const { format, operands: [{ words: count }] } = isa.opcode(run.listing.id(run.at));
  // A conditional move has the same role, and one source.
  const selects = role === Role.Select && format === "SOP2" && count === 1;
  const isAligned = result % count === 0 && (!isRegister(a) || a % count === 0);
  if (role === Role.SaveExec && result < SCC && isAligned) {
    const setsAll = constantA === -1 && run.listing.rules.widensExec(run.listing.id(run.at));
    for (let half = 0; half < count; half++) {
      const exec = state.values[EXEC_LO + half];
      if (isRegister(a)) state.use(state.values[a + half], run.reading);
      if (!setsAll) state.use(exec, run.reading);
      run.write(result + half, exec, 0);
      run.write(EXEC_LO + half, setsAll ? ALL_ONES : state.fresh(), 0);
    }
    run.write(SCC, state.fresh(), 0);
    return true;
  }
  if (role === Role.Move32 || role === Role.Move64) {
    if ((constantA !== -1 && !isRegister(a)) || !isAligned) return false;
    for (let half = 0; half < count; half++) {
      if (isRegister(a)) run.name(a + half);
      run.write(result + half, isRegister(a) ? state.values[a + half] : ALL_ONES, 0);
    }
    return true;
  }
  if (role === Role.Subtract64 && constantA === -1 && b === EXEC_LO && result === EXEC_LO) {
    for (const half of [EXEC_LO, EXEC_LO + 1]) {
      const value = state.values[half];
      run.write(half, value & WRAPPERS & ~INVERTED ? state.fresh() : value ^ INVERTED, 0);
    }
    return true;
  }
  if (selects && constantA && constantB === 0) {
    run.write(result, wrap(SCC, TRUTH_OF), 0);
    return true;
  }
  if (!run.rules.builtIn?.masksRegister) return false;
  if (role === Role.PackHigh && constantA === 0 && isRegister(b)) {
    // A copy of the descriptor is scratch like any other.
    if (state.usage[b] & Usage.Scratch) run.descriptorIsFresh = true;
    else state.mark(b, Usage.Guard);
    run.write(result, wrap(b, MASKED), 0);
    return true;
  }
  // Under strict mode, the mask is cleared only outside a cluster.
  const choosesMask = selects && isRegister(a) && isRegister(b) &&
    (state.values[a] | MASKED) === (state.values[b] | MASKED);
  if (choosesMask) {
    state.use(state.values[SCC], run.reading);
    run.write(result, wrap(a, MASKED), 0);
  }
  return choosesMask;
}

function runLaneMove(run: SiteRun, isRead: boolean): boolean {
  const { isa, code: { words } } = run.listing;
  const state = run.state;
  const { reads, readCount, writes, writeCount } = run.operands;
  const { scalar: source, lane } = laneMove(isa, run.listing.id(run.at), words, run.at);
  if (lane === undefined || writeCount !== 1 || vectorModesAt(run.graph, run.at) !== 0) return false;
  if (isRead) {
    const parked = state.lanes.get(isa.waveSize * reads[readCount - 1] + lane);
    if (parked === undefined) return false;
    run.write(writes[0], parked, 0);
    run.obligations.unparks.add(run.at);
    return true;
  }
  if (!isRegister(source)) return false;
  const others = [...state.lanes];
  run.name(source);
  run.write(writes[0], state.fresh(), ALL_ONES);
  for (const [place, value] of others) state.lanes.set(place, value);
  state.lanes.set(isa.waveSize * writes[0] + lane, state.values[source]);
  if (state.expected[writes[0]] === state.values[writes[0]]) state.use(state.values[source], run.reading);
  return true;
}

/** A move from a VGPR to an AGPR, or back. */
function runParking(run: SiteRun): boolean {
  const { table: { vectorStarts, vectorEffects }, encodingAt } = run.listing;
  const { state, operands: { reads, readCount, writes } } = run;
  const effects = vectorEffects.subarray(vectorStarts[encodingAt[run.at]], vectorStarts[encodingAt[run.at] + 1]);
  const [toAgpr, fromAgpr] = Array.from(effects, (effect) => effectSlot(effect) === BankSlot.Accumulator);
  const [to, from] = [writes[0], reads[readCount - 1]];
  if (effects.length !== 2 || toAgpr === fromAgpr || run.isReplacing) return false;
  if (toAgpr) {
    const copy = state.copyOf(state.values[from]);
    run.parked.set(copy, { value: state.values[from], exec: state.exec });
    run.name(from);
    run.write(to, copy, state.exec);
    return true;
  }
  const parked = run.parked.get(state.values[from]);
  const dirty = state.dirtyLanes[to];
  if (parked?.value !== state.expected[to] || parked.exec !== state.exec) return false;
  if (dirty !== 0 && dirty !== parked.exec && parked.exec !== ALL_ONES) return false;
  run.write(to, parked.value, state.exec);
  return true;
}

function runSpill(run: SiteRun, isLoad: boolean): boolean {
  const { isa, code: { words } } = run.listing;
  const at = run.at;
  const state = run.state;
  const { hasBase, base, offset, isPerLane } = privateAddress(isa, run.listing.id(at), words, at);
  const isOnStack = base === STACK_POINTER && state.values[base] === base;
  if ((hasBase && !isOnStack) || isPerLane) return false;
  if ([...run.spills.values()].some((spill) => spill.isOnStack !== isOnStack)) return false;
  const { reads, readCount, writes, writeCount } = run.operands;
  const registers = [...(isLoad ? writes.subarray(0, writeCount) : reads.subarray(0, readCount))]
    .filter((register) => register >= FIRST_VGPR);
  if (offset % 4 !== 0 || (isLoad && !registers.every((_, index) => run.spills.has(offset + 4 * index)))) {
    return false;
  }
  registers.forEach((register, index) => {
    const place = offset + 4 * index;
    if (!isLoad) {
      run.name(register);
      const value = state.values[register];
      // Two stores under opposite masks save every lane.
      const earlier = run.spills.get(place);
      const exec = earlier?.value === value && earlier.exec === (state.exec ^ INVERTED) ? ALL_ONES : state.exec;
      return run.spills.set(place, { at, isOnStack, value, exec, rules: run.rules, isReloaded: false });
    }
    const spill = run.spills.get(place)!;
    const dirty = state.dirtyLanes[register];
    const coversLanes = spill.exec === state.exec && (dirty === 0 || dirty === spill.exec || spill.exec === ALL_ONES);
    const completes = state.values[register] === (spill.value | HALF_RELOADED) &&
      spill.reloadExec === (state.exec ^ INVERTED);
    const isExpected = spill.value === state.expected[register];
    const restores = isExpected && (coversLanes || (completes && spill.exec === ALL_ONES));
    const isHalf = isExpected && spill.exec === ALL_ONES && (spill.value & WRAPPERS) === 0;
    spill.isReloaded = true;
    spill.reloadExec = state.exec;
    if (!restores && !isHalf) state.use(spill.value, run.reading);
    run.write(register, restores ? spill.value : isHalf ? spill.value | HALF_RELOADED : state.fresh(), state.exec);
    state.usage[register] |= Usage.AwaitsLoad;
  });
  return true;
}

export function finishSpills(run: SiteRun): void {
  if (run.spills.size === 0) return;
  for (const [offset, { at, isOnStack, value, rules, isReloaded }] of run.spills) {
    if (!isReloaded) run.state.use(value, Usage.Used);
    if (!isReloaded && !run.mayStore(rules)) {
      run.at = at;
      return void run.fail(`${rules.name} stores to private memory, and does not reload it`);
    }
    if (run.mayStore(rules) && rules.builtIn === undefined) continue;
    if (isOnStack) {
      run.obligations.stackSpills.add(at, offset);
      continue;
    }
    run.obligations.needs.add(Resource.SpillEnd, at, Math.max(offset + 4, 0));
    run.obligations.needs.add(Resource.SpillDepth, at, SPILL_LIMIT - offset);
  }
}
