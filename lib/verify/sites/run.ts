/**
 * One site while it runs on symbolic values: where it is, whose instruction is running, and what a write means.
 *
 * @module
 */

import { M0 } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { type Isa, Trait } from "../../isa/types.ts";
import { cached } from "../../support/cached.ts";
import { declares, FIRST_VGPR, type PassRules } from "../passes.ts";
import { describeMode } from "../program/banks.ts";
import { roleSet } from "../program/encodings.ts";
import type { Graph } from "../program/graph.ts";
import type { Listing } from "../program/listing.ts";
import type { Obligations } from "../program/obligations.ts";
import { execHalves } from "../program/operands.ts";
import { agprBaseIn } from "../program/vector_file.ts";
import { Operands } from "./operands.ts";
import { ALL_ONES, MASKED, SiteState, Usage } from "./state.ts";

export const MEMORY = Trait.Smem | Trait.Vmem | Trait.Lds | Trait.Tensor;
export const ACCESS = Trait.Loads | Trait.Stores;
export const MODE_WRITES: Uint8Array = roleSet(
  Role.SetBanks,
  Role.SetRegister,
  Role.SetRegisterImmediate,
  Role.SetFloatMode,
  Role.GprIndexOn,
  Role.GprIndexOff,
  Role.SetVectorSkip,
);

/** After these, the SGPRs are still as the launch left them. */
const LEADING: readonly number[] = [Role.Version, Role.SetRegisterImmediate, Role.VectorNop];

interface Spill {
  readonly isOnStack: boolean;
  readonly at: number;
  readonly value: number;
  readonly exec: number;
  readonly rules: PassRules;
  isReloaded: boolean;
  /** The value of EXEC at the last reload. */
  reloadExec?: number;
}

/** Both are slow to make, and each site starts by resetting them, so the objects of a run share them. */
const workspaceFor = cached((isa: Isa) => ({ state: new SiteState(execHalves(isa)), operands: new Operands() }));

/** One instance serves every site in turn. */
export class SiteRun {
  readonly listing: Listing;
  readonly state: SiteState;
  /** Those of the instruction being run. */
  readonly operands: Operands;
  /** By private offset. */
  readonly spills: Map<number, Spill> = new Map();
  /** By the value of an AGPR that holds a copy of a VGPR: the value that it copied, and that of EXEC then. */
  readonly parked: Map<number, { readonly value: number; readonly exec: number }> = new Map();
  /** By the value that holds their state, the `VectorMode`s that added code has saved. */
  readonly savedModes: Map<number, number> = new Map();
  /** By the value that holds the VGPR banks, where added code saved them. */
  readonly savedBanks: Map<number, number> = new Map();
  /** Those that it has turned off, and must restore. */
  suspended = 0;
  agprBase = 0;
  /** Where added code changed EXEC, and the value that it had. */
  #detour: { at: number; exec: number } | undefined;
  /** The value that EXEC had, if the instruction being run has written it. */
  #execBefore: number | undefined;
  #launchPoints: Set<number> | undefined;

  start = 0;
  source = 0;
  /** The opcode of the source's instruction if the site replaces it, else 0. */
  sourceId = 0;
  /** The built-in pass that replaces the instruction, if one does. */
  replacer: PassRules | undefined;
  isReplacedByUser = false;
  /** Whether the instruction being run is part of the built-in replacement. */
  isReplacing = false;
  /** In a site that branches, whether some of that has run since the last branch. */
  hasReplaced = false;
  mode = 0;
  expectedMode = 0;
  /** No memory instruction can be replayed. */
  isDrained = false;
  /** A tensor copy could still read the old value of a descriptor word that added code wrote. */
  descriptorIsFresh = false;
  /** The replacement's memory accesses and barriers, their kinds, and whether an LDS one is not yet waited for. */
  effects = 0;
  effectTraits = 0;
  lastAccess = 0;
  ldsIsOutstanding = false;
  /** The instruction being run, its pass, and the `Usage` of a value that it reads. */
  at = 0;
  rules!: PassRules;
  reading = 0;

  constructor(readonly graph: Graph, readonly passes: readonly PassRules[], readonly obligations: Obligations) {
    this.listing = graph.listing;
    const { state, operands } = workspaceFor(graph.listing.isa);
    this.state = state;
    this.operands = operands;
  }

  /** Forgets the last site. `start` and `source` must be set. */
  reset(): void {
    this.state.reset();
    if (this.spills.size > 0) this.spills.clear();
    if (this.parked.size > 0) this.parked.clear();
    if (this.savedModes.size > 0) this.savedModes.clear();
    if (this.savedBanks.size > 0) this.savedBanks.clear();
    this.agprBase = agprBaseIn(this.graph, this.graph.blockOf(this.start));
    this.mode = this.expectedMode = this.graph.modeAt(this.start);
    this.sourceId =
      this.suspended =
      this.effects =
      this.effectTraits =
        0;
    this.replacer = this.#detour = undefined;
    this.isReplacedByUser =
      this.hasReplaced =
      this.isDrained =
      this.descriptorIsFresh =
      this.ldsIsOutstanding =
        false;
  }

  /** All that the rest of the check depends on. Two runs that give the same text will fare alike. */
  describe(): string {
    const [state, nameOf, isNamed] = this.state.describe();
    const spills = [...this.spills].sort(([a], [b]) => a - b).map(([offset, { value, exec, reloadExec, ...spill }]) => [
      [offset, spill.at, spill.isReloaded],
      [value, exec, reloadExec ?? 0].map(nameOf),
    ]);
    const detour = this.#detour && [this.#detour.at, nameOf(this.#detour.exec)];
    // A value that nothing holds any more cannot be asked about.
    const parked = [...this.parked].filter(([copy]) => isNamed(copy))
      .map(([copy, { value, exec }]) => [copy, value, exec].map(nameOf).join()).sort();
    const modes = [...this.savedModes, ...this.savedBanks].filter(([value]) => isNamed(value))
      .map(([value, modes]) => `${nameOf(value)} ${modes}`).sort();
    return JSON.stringify([
      [state, spills, detour, parked, modes, this.suspended, this.mode, this.expectedMode],
      [
        this.isDrained,
        this.descriptorIsFresh,
        this.ldsIsOutstanding,
        this.hasReplaced,
        this.effects,
        this.effectTraits,
      ],
    ]);
  }

  /** Whether added code has changed EXEC, and has yet to give it that value back. */
  get isInDetour(): boolean {
    return this.#detour !== undefined;
  }

  /** Whether the pass being run may leave the wave in another mode. */
  get maySetModes(): boolean {
    return this.rules.changesMode ||
      (this.isReplacedByUser && MODE_WRITES[this.listing.isa.roles[this.sourceId]] === 1);
  }

  mayStore(rules: PassRules): boolean {
    // A built-in pass may have lowered a store that a user's pass made.
    if (rules.builtIn !== undefined) return this.isReplacedByUser;
    return rules.changesMemory ||
      (this.isReplacedByUser && (this.listing.isa.traits[this.sourceId] & Trait.Stores) !== 0);
  }

  /** Notes that the instruction being run names `register`. */
  name(register: number): void {
    const state = this.state;
    if (state.firstUse[register] !== 0) return;
    state.mark(register, 0);
    state.firstUse[register] = this.at;
  }

  /** `lanes` is the value of EXEC under which a VGPR is written. */
  write(register: number, value: number, lanes: number): void {
    const state = this.state;
    this.name(register);
    state.usage[register] &= ~Usage.Result;
    if (state.usage[register] & Usage.Guard) {
      if (register !== M0) this.descriptorIsFresh = true;
      else if (!(value & MASKED) && !this.isDrained) this.fail("M0 is restored while the load may be replayed");
    }
    if (state.isExec(register)) this.#execBefore ??= state.exec;
    state.values[register] = value;
    if (register >= FIRST_VGPR) {
      const dirty = state.dirtyLanes[register];
      state.dirtyLanes[register] = dirty === 0 || dirty === lanes ? lanes : ALL_ONES;
      const { waveSize } = this.listing.isa;
      for (let lane = 0; lane < waveSize && state.lanes.size > 0; lane++) {
        state.lanes.delete(waveSize * register + lane);
      }
    }
    const isResult = (this.isReplacing || this.isReplacedByUser) && (state.usage[register] & Usage.SourceWrites) !== 0;
    if (
      isResult || declares(this.rules, register, this.agprBase) || this.#isLaunchPair(register) ||
      this.rules.reserves?.(register, this.at)
    ) {
      state.use(value, this.reading);
      if (!isResult && this.replacer !== undefined && !state.isExec(register)) value = state.redefine(register);
      state.expected[register] = value;
      if (isResult) state.usage[register] |= Usage.WrittenByReplacement;
      else if (register < FIRST_VGPR) this.share(register);
    } else if (!(state.usage[register] & Usage.Scratch)) {
      state.usage[register] |= Usage.Scratch;
      state.firstWrite[register] = this.at;
    }
  }

  /** Call when an added instruction has run. */
  noteDetour(): void {
    const exec = this.#execBefore;
    if (exec === undefined) return;
    this.#execBefore = undefined;
    if (this.#detour === undefined) this.#detour = { at: this.at, exec };
    else if (this.state.exec === this.#detour.exec) {
      this.obligations.execDetours.set(this.#detour.at, true).set(this.at, false);
      this.#detour = undefined;
    }
  }

  #isLaunchPair(register: number): boolean {
    if ((register & ~1) !== this.rules.builtIn?.prologuePair) return false;
    const { listing } = this;
    const { old, isa } = listing;
    this.#launchPoints ??= new Set(old.object.kernels.flatMap(({ entry }) => {
      const points = [old.position(entry)];
      for (let at = points[0]; LEADING.includes(isa.roles[listing.sourceId(at)]);) {
        points.push(at += listing.sourceLength(at));
      }
      return points;
    }));
    return this.#launchPoints.has(this.source);
  }

  /** Notes that a scalar register carries something into or out of added code. */
  share(register: number): void {
    this.obligations.shared[register >> 5] |= 1 << register;
  }

  failMode(what: string): void {
    this.failBanks(`${what} in bank mode ${describeMode(this.mode)}, not ${describeMode(this.expectedMode)}`);
  }

  failBanks(message: string): void {
    this.listing.findings.inCode({ kind: "bank-mode" }, this.at, this.source, message);
  }

  fail(message: string): false {
    this.listing.findings.inCode({ kind: "bad-replacement" }, this.at, this.source, message);
    return false;
  }
}
