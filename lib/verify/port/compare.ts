/**
 * Compares kernels with their ports to another processor, by running the same launches on both.
 *
 * A difference is the port's fault only if the source's own results are fixed. On invented arguments they often are
 * not: waves race for one address, or store a register that nothing wrote. So after a difference the source runs again
 * under other circumstances. If its results change, the launch proves nothing, and is tried with a single wave.
 *
 * @module
 */

import { familyOf } from "../../emulate/families.ts";
import type { LaunchOptions } from "../../emulate/launch.ts";
import { DEFAULT_STEP_BUDGET } from "../../emulate/run.ts";
import { alignUp } from "../../object/elf.ts";
import type { CodeObject, Kernel } from "../../object/types.ts";
import { InputError } from "../../support/errors.ts";
import {
  FIRST_INVENTIONS,
  FURTHER_INVENTIONS,
  givenLaunch,
  inventedLaunch,
  type Invention,
  type MakeLaunch,
} from "../execute/launches.ts";
import { INVENTED_STEP_BUDGET } from "../execute/types.ts";
import { WatchedProgram } from "../execute/watched_memory.ts";
import { compareResults, type Side } from "./results.ts";
import { type Circumstances, describeStop, runLaunch } from "./run.ts";
import { Tolerance } from "./tolerance.ts";
import type { KernelComparison, PortOptions } from "./types.ts";

/** A port hangs if it takes this many instructions for each of its source's, and `SPARE_STEPS` more. */
const SLOWDOWN = 200;
const SPARE_STEPS = 500_000;
/** An invented launch gives this much dynamic LDS, if the target has it. */
const DYNAMIC_LDS = 16 << 10;
/** How far the source is moved, to see whether its results depend on where it lies. */
const DISPLACEMENT = 2 ** 33 + 2 ** 20;

/** Each with what a change in the source's results then shows. */
const VARIATIONS: readonly (readonly [Circumstances & { readonly isMoved?: boolean }, string])[] = [
  [{ isReversed: true }, "the order of its waves"],
  [{ turn: 1 }, "the order of its waves"],
  [{ turn: 7, isReversed: true }, "the order of its waves"],
  [{ firstLaneWins: true }, "which of the lanes that store to one address wins"],
  [{ isZeroed: true }, "registers or scratch memory that nothing wrote"],
  [{ clock: 0x12345 }, "the clock"],
  [{ roundsEachTerm: true }, "how a matrix product rounds its sums"],
  [{ isMoved: true }, "the address of its object"],
];

type Outcome =
  | { readonly kind: "same"; readonly words: number; readonly inexactWords: number }
  /** `unstable`: the source's own results vary. `no-result`: it gives none, or the emulator cannot run the port. */
  | { readonly kind: "different" | "unstable" | "no-result"; readonly reason: string };

export class PortComparer {
  #programs: Record<"source" | "moved" | "port", WatchedProgram> | undefined;

  /** `options.launch` must name its kernel. */
  constructor(
    private readonly source: CodeObject,
    private readonly port: CodeObject,
    private readonly options: PortOptions,
  ) {}

  /**
   * Both objects must have the kernel.
   *
   * @throws {InputError} If the given launch does not suit it.
   */
  compare(name: string): KernelComparison {
    const { launch, stepBudget } = this.options;
    const isGiven = launch?.kernel === name;
    const outcomes: Outcome[] = familyOf(this.port.processor) === undefined
      ? [{ kind: "no-result", reason: `the emulator does not run code for ${this.port.processor}` }]
      : isGiven
      ? [this.#compareLaunch(name, givenLaunch(launch), stepBudget ?? DEFAULT_STEP_BUDGET)]
      : this.#compareInvented(name);
    const agreed = outcomes.filter((outcome) => outcome.kind === "same");
    const others = outcomes.filter((outcome) => outcome.kind !== "same");
    const [different, unstable] = ["different", "unstable"].map((kind) => others.find((each) => each.kind === kind));
    return {
      kernel: name,
      status: different ? "different" : agreed.length > 0 ? "same" : "not-compared",
      reason: (different ?? unstable ?? others.at(0))?.reason,
      isGiven,
      launches: agreed.length,
      words: agreed.reduce((sum, { words }) => sum + words, 0),
      inexactWords: agreed.reduce((sum, { inexactWords }) => sum + inexactWords, 0),
    };
  }

  #compareInvented(name: string): Outcome[] {
    const { seed = 1, stepBudget = INVENTED_STEP_BUDGET } = this.options;
    const kernel = kernelNamed(this.source, name), { ldsBytes, waveSize } = kernel.descriptor;
    // Processors round LDS up differently, so an index that is out of range must not depend on what that adds.
    const { largestLds } = familyOf(this.port.processor)!.launch;
    const hasLdsArguments = kernel.arguments.some(({ kind }) => kind === "dynamic_shared_pointer");
    const total = Math.min(alignUp(ldsBytes, DYNAMIC_LDS) + DYNAMIC_LDS, largestLds);
    const dynamicLds = hasLdsArguments ? 0 : Math.max(total - ldsBytes, 0);
    const outcomes: Outcome[] = [];
    const has = (kind: Outcome["kind"]): boolean => outcomes.some((outcome) => outcome.kind === kind);
    const run = (invention: Invention): void => {
      const invented = inventedLaunch(kernel, invention, seed, false);
      const compare = (changes: Partial<LaunchOptions>): Outcome =>
        this.#compareLaunch(name, () => ({ ...invented(), dynamicLds, ...changes }), stepBudget);
      outcomes.push(compare({}));
      if (outcomes.at(-1)!.kind === "unstable") outcomes.push(compare({ groupSize: waveSize }));
    };
    try {
      for (const invention of FIRST_INVENTIONS) if (!has("different")) run(invention);
      for (const invention of FURTHER_INVENTIONS) if (!has("different") && !has("same")) run(invention);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      outcomes.push({ kind: "no-result", reason: error.message });
    }
    return outcomes;
  }

  #compareLaunch(name: string, makeLaunch: MakeLaunch, budget: number): Outcome {
    const programs = this.#programs ??= this.#load();
    const run = (program: WatchedProgram, budget: number, circumstances?: Circumstances): Side => {
      const { object, family } = program, launch = makeLaunch();
      const options = family.launch.largestCluster ? launch : { ...launch, clusterSize: undefined };
      return { object, run: runLaunch(program, kernelNamed(object, name), options, budget, circumstances) };
    };
    const source = run(programs.source, budget);
    if (source.run.stop !== "ended") return { kind: "no-result", reason: `the source ${describeStop(source.run)}` };
    const port = run(programs.port, SLOWDOWN * source.run.instructions + SPARE_STEPS);
    const { stop } = port.run, ending = `the source ends, and the output ${describeStop(port.run)}`;
    if (typeof stop === "object" && stop.kind === "unmodelled") return { kind: "no-result", reason: ending };

    const results = stop === "ended" ? compareResults(source, port, new Tolerance(source.run.opcodes)) : undefined;
    if (results !== undefined && results.difference === undefined) {
      return results.words > 0
        ? { kind: "same", ...results }
        : { kind: "no-result", reason: "it ends without a store to global memory" };
    }
    if (source.run.hasStrayed) return { kind: "no-result", reason: "the source reads its object outside its data" };
    for (const [circumstances, cause] of VARIATIONS) {
      const again = run(circumstances.isMoved ? programs.moved : programs.source, 4 * budget, circumstances);
      // Other rounding changes the last bits of nearly any sum, which must not excuse a port that is further off.
      const tolerance = circumstances.roundsEachTerm ? new Tolerance(source.run.opcodes) : undefined;
      // Other results do not excuse a fault or a hang.
      const isUnstable = again.run.stop !== "ended" || results && compareResults(source, again, tolerance).difference;
      if (isUnstable) return { kind: "unstable", reason: `the source's results depend on ${cause}` };
    }
    return { kind: "different", reason: results?.difference ?? ending };
  }

  #load(): Record<"source" | "moved" | "port", WatchedProgram> {
    const source = new WatchedProgram(this.source);
    const moved = new WatchedProgram(this.source, source.base + DISPLACEMENT);
    return { source, moved, port: new WatchedProgram(this.port) };
  }
}

function kernelNamed({ kernels }: CodeObject, name: string): Kernel {
  return kernels.find((kernel) => kernel.name === name)!;
}
