/**
 * Runs one step in both programs from the same random states, and compares all that later code can see. Whether it can
 * see a register that differs is decided by the static searches.
 *
 * @module
 */

import { describeFault, type Fault } from "../../emulate/fault.ts";
import type { Program } from "../../emulate/program.ts";
import type { Wave } from "../../emulate/wave.ts";
import { EXEC_HI, EXEC_LO, SCC } from "../../isa/registers.ts";
import { Flow, Trait } from "../../isa/types.ts";
import { Random } from "../../support/random.ts";
import { hex } from "../../support/text.ts";
import { isBufferWord } from "../data/buffers.ts";
import { declares, differInNanOnly, FIRST_VGPR, STACK_POINTER } from "../passes.ts";
import { newWaysOf } from "../program/branching.ts";
import type { Graph } from "../program/graph.ts";
import { Mark } from "../program/listing.ts";
import { Need, type Obligations, registerName, Resource, StackSpill } from "../program/obligations.ts";
import { execHalves, scalarResult, upperHalf } from "../program/operands.ts";
import { agprBaseIn } from "../program/vector_file.ts";
import { vectorModesAt } from "../program/vector_modes.ts";
import { NamedRegisters } from "../registers/named.ts";
import { ScalarReads } from "../registers/scalar_reads.ts";
import { VectorUses } from "../registers/vector_uses.ts";
import { runBranchingSite } from "./branching.ts";
import { fillMatrixInputs } from "./matrix_inputs.ts";
import { type Fill, Machine, StatePool } from "./machine.ts";
import { inTheirBanks, runMembers } from "./sequences.ts";
import type { Step } from "./steps.ts";
import type { Outcome } from "./types.ts";

const FILLS: readonly Fill[] = ["any", "small"];
/** A site that branches gets so many times the states, since each takes only one of its paths. */
const STATES_FOR_PATHS = 4;
const LONGEST_ROUTE = 1 << 20;

export interface Programs {
  readonly old: Program;
  readonly rewritten: Program;
}

export class StepRunner {
  readonly #graph: Graph;
  readonly #programs: Programs;
  readonly #pool: StatePool;
  readonly #states: number;
  readonly #scalars: ScalarReads;
  readonly #vectors: VectorUses;
  /** The offsets in private memory that spills use. */
  readonly #spills = new Set<number>();
  /** The same for spills to the stack, from the stack pointer. */
  readonly #stackSpills = new Set<number>();

  constructor(graph: Graph, obligations: Obligations, programs: Programs, seed: number, states: number) {
    const { preserved, needs, stackSpills } = obligations;
    const named = new NamedRegisters(graph);
    this.#graph = graph;
    this.#programs = programs;
    this.#pool = new StatePool(seed);
    this.#states = states;
    this.#scalars = new ScalarReads(graph, named, preserved);
    this.#vectors = new VectorUses(graph, named, obligations);
    for (let row = 0; row < stackSpills.count; row++) this.#stackSpills.add(stackSpills.get(row, StackSpill.Offset));
    for (let row = 0; row < needs.count; row++) {
      if (needs.get(row, Need.Resource) === Resource.SpillEnd) this.#spills.add(needs.get(row, Need.Amount) - 4);
    }
  }

  /** A step counts as run only if the source instruction ran in every state. */
  run(step: Step): Outcome {
    const states = this.#states * (step.branching === undefined ? 1 : STATES_FOR_PATHS);
    for (let state = 0; state < states; state++) {
      let outcome: Outcome = { kind: "same" };
      for (const fill of FILLS) if ((outcome = this.#runFrom(step, state, fill)).kind !== "not-run") break;
      if (outcome.kind !== "same") return outcome;
    }
    return { kind: "same" };
  }

  #runFrom(step: Step, state: number, fill: Fill): Outcome {
    const { listing } = this.#graph;
    const { isa, rules, old, code } = listing;
    const random = Random.of(this.#pool.seed, old.address(step.source), state);
    const sources = step.members?.map(({ source }) => source) ?? (step.runsSource ? [step.source] : []);
    const needsAllLanes = sources.some((source) => rules.needsAllLanes(listing.sourceId(source)));
    const agprBase = agprBaseIn(this.#graph, this.#graph.blockOf(step.start));
    const before = new Machine(this.#programs.old, random.word(), agprBase);
    before.randomise(this.#pool, fill, this.#graph.modeAt(step.start), state === 0 || needsAllLanes, random);
    // The states count through the modes that may be on.
    const vectorModes = vectorModesAt(this.#graph, step.start) & state;
    if (vectorModes !== 0) before.turnOn(rules.modeBits!(vectorModes));
    const fillInputs = (source: number): void => {
      const id = listing.sourceId(source);
      if (isa.traits[id] & Trait.Matrix) fillMatrixInputs(before.wave, isa.opcode(id), old.words, source, random);
    };
    if (step.members === undefined) sources.forEach(fillInputs);
    else inTheirBanks(before.wave, step.members, fillInputs);
    if (this.#stackSpills.size > 0) before.wave.sgprs[STACK_POINTER] &= 0x3ff0;
    const after = before.twin(this.#programs.rewritten);

    after.wave.pc = code.address(step.start);
    const run = step.branching === undefined
      ? { fault: this.#runStraight(step, after.wave), sourceRuns: 1 }
      : runBranchingSite(after.wave, listing, step.branching, step.passes);
    if ("kind" in run) return run;
    for (let count = 0; count < run.sourceRuns; count++) {
      before.wave.pc = old.address(step.source);
      const oldFault = step.members === undefined
        ? step.runsSource ? before.wave.step() : undefined
        : runMembers(before.wave, listing, step.source, step.members);
      if (oldFault !== undefined) {
        return { kind: "not-run", reason: `the source stops: ${oldFault.kind}: ${oldFault.reason}` };
      }
    }
    const { fault } = run;
    if (fault !== undefined) {
      // Code that a user added may need real addresses, or an instruction that the emulator lacks.
      const isUsers = step.passes.some(({ builtIn }) => builtIn === undefined);
      const isBeyondUs = fault.kind === "unmodelled" ||
        (isUsers && (fault.kind === "stray-access" || fault.kind === "trap"));
      return { kind: isBeyondUs ? "not-run" : "different", reason: `the new code stops: ${describeFault(fault)}` };
    }
    const reason = this.#compareControl(step, before.wave, after.wave) ?? this.#compareMemory(step, before, after) ??
      this.#compareRegisters(step, before.wave, after.wave);
    return reason === undefined ? { kind: "same" } : { kind: "different", reason };
  }

  #runStraight({ length }: Step, wave: Wave): Fault | undefined {
    const { marks, code } = this.#graph.listing;
    return wave.run(length ?? LONGEST_ROUTE, (pc) => {
      // The emulator's clock counts instructions, and added ones must not show in it.
      wave.executed = 0;
      return length === undefined && !(marks[code.position(pc)] & Mark.Route);
    });
  }

  #compareControl(step: Step, before: Wave, after: Wave): string | undefined {
    const { code, old, pieces, isa } = this.#graph.listing;
    const at = code.position(after.pc);
    const last = after.previous;
    if (step.branching === undefined && last !== undefined && last.opcode.flow !== Flow.Next) {
      const origin = at === 0 ? 0 : pieces.originOf(at);
      // A route may stand for a relative jump as well.
      const isAtJump = (): boolean =>
        isa.flow[this.#graph.listing.sourceId(old.position(before.pc))] === Flow.RelativeJump;
      for (let hops = 0; origin !== old.position(before.pc) && hops < 64 && isAtJump(); hops++) before.step();
      if (origin !== old.position(before.pc)) {
        return `it arrives at ${hex(after.pc)}, not at the code for ${hex(before.pc)}`;
      }
    }
    if (after.state === "ended" || step.passes.some(({ changesMode }) => changesMode)) return undefined;
    // A new way needs the banks of the code that it leads to.
    if (step.branching !== undefined && newWaysOf(step.branching).length > 0) before.banks = after.banks;
    if (after.mode !== before.mode) return `MODE is ${hex(after.mode >>> 0)}, not ${hex(before.mode >>> 0)}`;
    return after.schedulingMode === before.schedulingMode ? undefined : "the scheduling mode differs";
  }

  #compareMemory(step: Step, before: Machine, after: Machine): string | undefined {
    if (step.passes.some(({ changesMemory }) => changesMemory)) return undefined;
    if (before.tensors.join() !== after.tensors.join()) return "a tensor copy sees another descriptor";
    for (const space of ["global", "lds", "scratch"] as const) {
      for (const { high, low } of before[space].differences(after[space])) {
        if (space === "global" && isBufferWord(this.#graph.listing, this.#programs.rewritten.base, high, low)) continue;
        if (space === "scratch" && this.#spills.has(low)) continue;
        if (space === "scratch" && this.#stackSpills.has(low - before.wave.sgprs[STACK_POINTER] >>> 0)) continue;
        const address = space === "global" ? BigInt(high) << 32n | BigInt(low) : low;
        const [was, is] = [before, after].map((machine) => hex(machine[space].load(high, low, 4)));
        return `${space} memory at ${hex(address)} holds ${is}, not ${was}`;
      }
    }
    return undefined;
  }

  #compareRegisters(step: Step, before: Wave, after: Wave): string | undefined {
    const { isa, code } = this.#graph.listing;
    const onward = code.position(after.pc);
    if (!this.#graph.listing.has(onward) || after.state === "ended") return undefined;
    const describe = (register: number, was: number, is: number, path: readonly number[]): string =>
      `${registerName(isa, register)} is ${hex(is >>> 0)}, not ${hex(was >>> 0)}, ` +
      `and ${hex(code.address(path.at(-1)!))} can see it`;

    for (let register = 0; register < FIRST_VGPR; register++) {
      const was = scalarIn(before, register);
      const is = scalarIn(after, register);
      if (was === is || this.#isIntended(step, register)) continue;
      const path = this.#scalars.find(register, onward);
      if (path !== undefined) return describe(register, was, is, path);
    }
    const { size, vgprs } = before;
    const others = after.vgprs;
    const changesExec = [EXEC_LO, EXEC_HI].slice(0, execHalves(isa)).some((half) =>
      scalarIn(before, half) !== scalarIn(after, half)
    );
    const makesNan = step.passes.some(({ builtIn }) => builtIn?.makesNanFor?.test(before.previous?.opcode.name ?? ""));
    for (let index = 0; index < vgprs.length; index++) {
      if (vgprs[index] === others[index] || (makesNan && differInNanOnly(step.passes, vgprs[index], others[index]))) {
        continue;
      }
      const register = Math.floor(index / size);
      const first = index;
      let isExposed = changesExec;
      for (; index < (register + 1) * size; index++) {
        isExposed ||= vgprs[index] !== others[index] && !after.isActive(index % size);
      }
      index--;
      if (this.#isIntended(step, FIRST_VGPR + register)) continue;
      const path = this.#vectors.findRead(register, onward, isExposed);
      if (path !== undefined) {
        return `lane ${first % size} of ${describe(FIRST_VGPR + register, vgprs[first], others[first], path)}`;
      }
    }
    return undefined;
  }

  #isIntended({ start, passes, readdressed }: Step, register: number): boolean {
    const { isa, code } = this.#graph.listing;
    const result = scalarResult(isa, code.words[readdressed]);
    if (readdressed !== 0 && (register === SCC || register === result || register === upperHalf(result))) return true;
    const agprBase = agprBaseIn(this.#graph, this.#graph.blockOf(start));
    return passes.some((pass) =>
      declares(pass, register, agprBase) || pass.reserves?.(register, start) ||
      (register & ~1) === pass.builtIn?.prologuePair
    );
  }
}

function scalarIn(wave: Wave, register: number): number {
  return register === SCC ? wave.scc : wave.sgprs[register];
}
