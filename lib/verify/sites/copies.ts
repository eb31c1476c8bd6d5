/**
 * The added instructions that move a value without using it: saves, restores, spills, parking in lanes, and masks.
 *
 * @module
 */

import { EXEC_LO, NULL_OPERAND, SCC } from "../../isa/registers.ts";
import { Resource, SPILL_LIMIT } from "../program/obligations.ts";
import { inlineValue, Op, scalarResult, scalarSource, vectorMemoryOffset } from "../program/opcodes.ts";
import { FIRST_VGPR, STACK_POINTER } from "../passes.ts";
import type { SiteRun } from "./run.ts";
import { ALL_ONES, HALF_RELOADED, INVERTED, MASKED, TRUTH_OF, Usage, WRAPPERS } from "./state.ts";

/** Runs an instruction that saves, restores or masks a value. False if this one does not. */
export function runCopy(run: SiteRun, op: number): boolean {
  const { words } = run.listing.code;
  const state = run.state;
  const word = words[run.at];
  if (op === Op.ScratchStore || op === Op.ScratchLoad) return runSpill(run, op === Op.ScratchLoad);
  if (op === Op.ReadLane || op === Op.WriteLane) return runLaneMove(run, op === Op.ReadLane);
  const result = scalarResult(word);
  const a = scalarSource(word, 0);
  const b = scalarSource(word, 1);
  const isRegister = (code: number): boolean => code < FIRST_VGPR && code !== NULL_OPERAND;
  const wrap = (code: number, wrapper: number): number =>
    state.values[code] & WRAPPERS & ~wrapper ? state.fresh() : state.values[code] | wrapper;
  if (op === Op.Compare) {
    const restores = run.listing.name(run.at).startsWith("s_cmp_lg") && inlineValue(b) === 0 && isRegister(a) &&
      (state.values[a] & TRUTH_OF) !== 0;
    if (restores) run.write(SCC, state.values[a] & ~TRUTH_OF, 0);
    return restores;
  }
  if (!isRegister(result)) return false;
  if (op === Op.SaveExec && result < SCC) {
    const { exec } = state;
    const setsAll = inlineValue(a) === -1 && run.listing.name(run.at).startsWith("s_or_");
    if (isRegister(a)) state.use(state.values[a], run.reading);
    if (!setsAll) state.use(exec, run.reading);
    run.write(result, exec, 0);
    run.write(EXEC_LO, setsAll ? ALL_ONES : state.fresh(), 0);
    run.write(SCC, state.fresh(), 0);
    return true;
  }
  if (op === Op.Move32 || op === Op.Move64) {
    const count = op === Op.Move32 ? 1 : 2;
    if (inlineValue(a) !== -1 && !isRegister(a) || (a < FIRST_VGPR && a % count !== 0) || result % count !== 0) {
      return false;
    }
    for (let half = 0; half < count; half++) {
      if (isRegister(a)) run.name(a + half);
      run.write(result + half, isRegister(a) ? state.values[a + half] : ALL_ONES, 0);
    }
    return true;
  }
  if (op === Op.Subtract64 && inlineValue(a) === -1 && b === EXEC_LO && result === EXEC_LO) {
    for (const half of [EXEC_LO, EXEC_LO + 1]) {
      const value = state.values[half];
      run.write(half, value & WRAPPERS & ~INVERTED ? state.fresh() : value ^ INVERTED, 0);
    }
    return true;
  }
  if (op === Op.Select && inlineValue(a) && inlineValue(b) === 0) {
    run.write(result, wrap(SCC, TRUTH_OF), 0);
    return true;
  }
  if (!/^(tensor-multicast|tensor-mask-b0|cluster-load)$/.test(run.rules.name)) return false;
  if (op === Op.PackHigh && inlineValue(a) === 0 && isRegister(b)) {
    // A copy of the descriptor is scratch like any other.
    if (state.usage[b] & Usage.Scratch) run.descriptorIsFresh = true;
    else state.mark(b, Usage.Guard);
    run.write(result, wrap(b, MASKED), 0);
    return true;
  }
  // Under strict mode, the mask is cleared only outside a cluster.
  const choosesMask = op === Op.Select && isRegister(a) && isRegister(b) &&
    (state.values[a] | MASKED) === (state.values[b] | MASKED);
  if (choosesMask) {
    state.use(state.values[SCC], run.reading);
    run.write(result, wrap(a, MASKED), 0);
  }
  return choosesMask;
}

function runLaneMove(run: SiteRun, isRead: boolean): boolean {
  const { words } = run.listing.code;
  const state = run.state;
  const { reads, readCount, writes, writeCount } = run.operands;
  const lane = inlineValue(words[run.at + 1] >>> 9 & 0x1ff);
  if (lane === undefined || writeCount !== 1) return false;
  if (isRead) {
    const parked = state.lanes.get(32 * reads[readCount - 1] + (lane & 31));
    if (parked === undefined) return false;
    run.write(writes[0], parked, 0);
    run.obligations.unparks.add(run.at);
    return true;
  }
  const source = words[run.at + 1] & 0x1ff;
  if (source >= FIRST_VGPR || source === NULL_OPERAND) return false;
  const others = [...state.lanes];
  run.name(source);
  run.write(writes[0], state.fresh(), ALL_ONES);
  for (const [place, value] of others) state.lanes.set(place, value);
  state.lanes.set(32 * writes[0] + (lane & 31), state.values[source]);
  if (state.expected[writes[0]] === state.values[writes[0]]) state.use(state.values[source], run.reading);
  return true;
}

function runSpill(run: SiteRun, isLoad: boolean): boolean {
  const { words } = run.listing.code;
  const at = run.at;
  const state = run.state;
  const base = words[at] & 0x7f;
  const isOnStack = base === STACK_POINTER && state.values[base] === base;
  if ((base !== NULL_OPERAND && !isOnStack) || words[at + 1] >>> 17 & 1) return false;
  const offset = vectorMemoryOffset(words, at);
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
    if (run.mayStore(rules) && rules.replaces === undefined) continue;
    if (isOnStack) {
      run.obligations.stackSpills.add(at, offset);
      continue;
    }
    run.obligations.needs.add(Resource.SpillEnd, at, Math.max(offset + 4, 0));
    run.obligations.needs.add(Resource.SpillDepth, at, SPILL_LIMIT - offset);
  }
}
