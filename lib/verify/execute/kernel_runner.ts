/**
 * Runs a kernel and its rewrite on the same seeded arguments and memory, and compares what they store.
 *
 * A wave's turn ends after a fixed number of conditional branches, which a rewrite neither adds nor removes. So the two
 * runs interleave their waves alike, and a run that the budget cuts short can still be compared where it stopped.
 *
 * @module
 */

import type { Argument } from "../../emulate/arguments.ts";
import { describeFault, type Fault } from "../../emulate/fault.ts";
import { Launch } from "../../emulate/launch.ts";
import type { Memory, RegionMemory } from "../../emulate/memory.ts";
import { Program } from "../../emulate/program.ts";
import type { Stepping, Wave } from "../../emulate/wave.ts";
import { InputError } from "../../errors.ts";
import { Flow } from "../../isa/types.ts";
import { PT_LOAD } from "../../object/elf.ts";
import { relocationWidth } from "../../object/symbols.ts";
import type { CodeObject, Kernel, KernelArgument } from "../../object/types.ts";
import { counted, hex } from "../../text.ts";
import type { Listing } from "../listing.ts";
import type { PassRules } from "../passes.ts";
import type { KernelPair } from "../resources.ts";
import { describeTensor } from "./machine.ts";
import { differInNanOnly } from "./nan.ts";
import { type Cell, Random, SeededMemory } from "./random.ts";
import type { Programs } from "./step_runner.ts";
import type { Outcome } from "./types.ts";

const BRANCHES_PER_TURN = 16;
const LARGEST_GROUP = 128;
const FIRST_POINTER = 0x6000n << 32n;
const POINTER_SPACING = 1n << 36n;
const SEGMENT_WRITABLE = 2;
/** How much of the object's own writable data is compared, per segment. */
const MOST_DATA_BYTES = 1 << 22;
/** How many times the source's instructions a rewrite may take before it counts as hung. */
const SLOWDOWN_LIMIT = 200;

/** Small integers serve as indices and bounds; floats near 1 give arithmetic something to do. */
const SHAPES: readonly ((word: number) => number)[] = [
  (word) => word & 63,
  (word) => word & 0x80ffffff | 0x3f000000,
];

interface Run {
  readonly memory: SeededMemory;
  /** All that its waves can address. */
  readonly global: Memory;
  readonly tensors: readonly string[];
  readonly turns: number;
  readonly instructions: number;
  /** Why it is not over; undefined if every wave ended. `budget` is the one reason that falls inside a turn. */
  readonly stop: Fault | "turns" | "budget" | "deadlock" | undefined;
}

/**
 * The new code with the source's data, at the same base. Invented arguments make kernels index past their variables,
 * and what they find there must not depend on where the code lies.
 */
export class RewrittenProgram extends Program {
  constructor(object: CodeObject, private readonly source: Program) {
    super(object, { base: source.base });
  }

  override load(): RegionMemory {
    const [memory, own] = [this.source.load(), super.load()];
    for (const { address, type } of this.object.relocations) {
      for (let offset = 0; offset < relocationWidth(type); offset += 4) {
        const { high, low } = cellAt(this.base + address + offset);
        memory.store(high, low, 4, own.load(high, low, 4) ?? 0);
      }
    }
    return memory;
  }
}

export class KernelRunner {
  instructions = 0;
  wordsCompared = 0;

  constructor(
    private readonly listing: Listing,
    private readonly passes: readonly PassRules[],
    private readonly programs: Programs,
    private readonly seed: number,
    private readonly stepBudget: number,
    private readonly stepping: Stepping,
  ) {}

  /** `same` only if some run reached the kernel's end. */
  run(pair: KernelPair): Outcome {
    let outcomes: Outcome[];
    try {
      outcomes = SHAPES.map((shape) => this.#compare(pair, shape));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return { kind: "not-run", reason: error.message };
    }
    return outcomes.find(({ kind }) => kind === "different") ?? outcomes.find(({ kind }) => kind === "same") ??
      outcomes[0];
  }

  #compare(pair: KernelPair, shape: (word: number) => number): Outcome {
    const { programs, stepBudget } = this;
    const before = this.#launch(programs.old, pair.old, shape, "b0", (_, spent) => spent < stepBudget, 2 * stepBudget);
    this.instructions += before.instructions;
    if (before.stop === "budget") {
      return { kind: "not-run", reason: "the source runs too long without a conditional branch" };
    }
    const budget = SLOWDOWN_LIMIT * before.instructions + 10_000;
    const after = this.#launch(
      programs.rewritten,
      pair.kernel,
      shape,
      this.stepping,
      (turn) => turn < before.turns,
      budget,
    );

    const [ending, newEnding] = [before, after].map(describeStop);
    if (typeof before.stop === "object") {
      // What a faulting instruction has done so far is undefined, so there is nothing more to compare.
      const isSameFault = typeof after.stop === "object" && this.#origin(after.stop.address) === before.stop.address;
      if (isSameFault) return { kind: "not-run", reason: `the source ${ending}, and so does the rewrite` };
      // The rewrite may have replaced the instruction that stopped the emulator.
      const hasPassed = after.turns === before.turns &&
        (typeof after.stop !== "object" || before.stop.kind === "unmodelled");
      if (hasPassed && after.stop !== "budget") return { kind: "not-run", reason: `the source ${ending}` };
    }
    if (typeof after.stop === "object" && after.stop.kind === "unmodelled") {
      return { kind: "not-run", reason: `the rewrite ${newEnding}` };
    }
    if (after.stop !== before.stop) {
      return { kind: "different", reason: `the source ${ending}; the rewrite ${newEnding}` };
    }
    const reason = this.#compareStores(before, after);
    if (reason !== undefined) return { kind: "different", reason };
    return before.stop === undefined
      ? { kind: "same" }
      : { kind: "not-run", reason: `it ${ending}; stores agree so far` };
  }

  #launch(
    program: Program,
    kernel: Kernel,
    shape: (word: number) => number,
    stepping: Stepping,
    mayGoOn: (turn: number, spent: number) => boolean,
    budget: number,
  ): Run {
    const memory = new SeededMemory(this.seed, shape);
    const tensors: string[] = [];
    const random = new Random(this.seed, kernel.descriptor.address);
    const explicit = kernel.arguments.filter(({ kind }) => !kind.startsWith("hidden_"));
    const isCluster = kernel.clusterDims?.every((size) => size > 0 && size <= 16);
    const waves = new Launch(program, kernel, {
      groups: isCluster ? kernel.clusterDims! : 1,
      groupSize: Math.min(kernel.maxWorkgroupSize ?? LARGEST_GROUP, LARGEST_GROUP),
      ...kernel.arguments.length > 0
        ? { args: explicit.map((argument, index) => inventArgument(argument, index, random)) }
        : { kernarg: smallIntegers(Math.min(kernel.descriptor.kernargBytes, 1 << 16) + 64, random) },
      otherMemory: memory,
      allowLdsOverrun: true,
      stepping,
      onTensor: (copy) => tensors.push(describeTensor(copy)),
    }).waves(0);

    let turns = 0;
    let instructions = 0;
    const finish = (stop: Run["stop"]): Run => ({
      memory,
      global: waves[0].global,
      tensors,
      turns,
      instructions,
      stop,
    });
    for (let live = waves; live.length > 0; live = live.filter(({ state }) => state !== "ended")) {
      const ready = live.filter((wave) => wave.state === "running" || wave.completedBarriers.has(wave.awaitedBarrier));
      if (ready.length === 0) return finish("deadlock");
      for (const wave of ready) {
        if (!mayGoOn(turns, instructions)) return finish("turns");
        const start = wave.executed;
        const fault = takeTurn(wave, budget - instructions);
        instructions += wave.executed - start;
        turns++;
        if (fault !== undefined || instructions >= budget) return finish(fault ?? "budget");
      }
    }
    return finish(undefined);
  }

  #compareStores(before: Run, after: Run): string | undefined {
    if (before.tensors.join() !== after.tensors.join()) return "a tensor copy sees another descriptor";
    this.wordsCompared += before.memory.wordsWritten;
    for (const cells of [before.memory.differences(after.memory), this.#dataCells()]) {
      for (const { high, low } of cells) {
        const [was, is] = [before, after].map(({ global }) => global.load(high, low, 4) ?? 0);
        if (was === is || differInNanOnly(this.passes, was, is)) continue;
        if ([0, 4].some((back) => this.#holdsSameCode(before, after, high, low - back))) continue;
        return `memory at ${hex(BigInt(high) << 32n | BigInt(low))} holds ${hex(is)}, not ${hex(was)}`;
      }
    }
    return undefined;
  }

  /** The words of the object's variables. */
  *#dataCells(): Generator<Cell> {
    const { object, base } = this.programs.old;
    for (const { type, flags, address, memorySize } of object.segments) {
      if (type !== PT_LOAD || !(flags & SEGMENT_WRITABLE)) continue;
      for (let offset = 0; offset + 4 <= Math.min(memorySize, MOST_DATA_BYTES); offset += 4) {
        yield cellAt(base + address + offset);
      }
    }
  }

  /** Whether both runs have a pointer here, to a function and to where it moved. */
  #holdsSameCode(before: Run, after: Run, high: number, low: number): boolean {
    const [was, is] = [before, after].map(({ global }) =>
      (global.load(high, low, 4) ?? 0) + (global.load(high, low + 4, 4) ?? 0) * 2 ** 32 - this.programs.old.base
    );
    return low >= 0 && this.#origin(is) === was;
  }

  #origin(address: number): number | undefined {
    const { code, old, pieces } = this.listing;
    const at = code.position(address);
    const origin = at === 0 ? 0 : pieces.originOf(at);
    return origin === 0 ? undefined : old.address(origin);
  }
}

function cellAt(address: number): Cell {
  return { high: Math.floor(address / 2 ** 32), low: address % 2 ** 32 };
}

function takeTurn(wave: Wave, limit: number): Fault | undefined {
  const start = wave.executed;
  let branches = 0;
  const isOver = (): boolean =>
    wave.executed > start && wave.previous!.opcode.flow === Flow.ConditionalBranch && ++branches === BRANCHES_PER_TURN;
  return wave.run(limit, isOver);
}

function describeStop({ stop, instructions }: Run): string {
  if (stop === undefined) return "ends";
  if (typeof stop === "object") return `stops with ${describeFault(stop)}`;
  return stop === "deadlock" ? "deadlocks" : `has not ended after ${counted(instructions, "instruction")}`;
}

function inventArgument({ kind, size }: KernelArgument, index: number, random: Random): Argument {
  if (kind === "dynamic_shared_pointer" && size === 4) return { type: "lds", value: 4096 };
  if (kind === "global_buffer" && size === 8) {
    return { type: "u64", value: FIRST_POINTER + BigInt(index) * POINTER_SPACING };
  }
  if (size > 1 << 16) throw new InputError(`argument ${index} has ${size} bytes`);
  return { type: "bytes", value: smallIntegers(size, random) };
}

/** Each whole word is from 1 to 128. */
function smallIntegers(size: number, random: Random): Uint8Array {
  return new Uint8Array(size).map((_, index) => index % 4 === 0 ? 1 + random.word() % 128 : 0);
}
