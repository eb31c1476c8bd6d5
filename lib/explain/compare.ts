/**
 * Compares two builds, kernel by kernel. Neither need know of the other.
 *
 * Past some thousands of changed lines in a kernel, the diff is right but may not be the shortest.
 *
 * @module
 */

import type { Cost, FunctionCost } from "../analysis/cost.ts";
import type { CodeObject, Kernel } from "../object/types.ts";
import { InputError } from "../support/errors.ts";
import { namesMatching, noSuchName } from "../support/kernel_names.ts";
import { hex } from "../support/text.ts";
import { kernelOccupancy } from "../target/targets.ts";
import { Build, type Naming } from "./build.ts";
import { type ChangedData, changedData } from "./data.ts";
import { type Hunk, hunksOf, type Side } from "./hunks.ts";
import { type Pair, pairRoutines } from "./pairing.ts";
import { costAt, type CostOrProblem, kernelCost, problemAt } from "./resources.ts";

type Fact = string | number | boolean | undefined;
type Facts = Readonly<Record<string, Fact>>;

export interface ChangedFact {
  readonly key: string;
  readonly old: Fact;
  readonly new: Fact;
}

export interface LoopComparison {
  readonly oldAddress: number;
  readonly newAddress: number;
  readonly values: readonly ChangedFact[];
}

export interface FunctionComparison {
  readonly name: string;
  /** If that is another: the only kernels of two builds are compared, and so are functions that have no symbol. */
  readonly oldName?: string;
  readonly isKernel: boolean;
  /** It is `incomplete` if some of its code could not be followed, whether or not the rest differs. */
  readonly status: "same" | "changed" | "added" | "removed" | "incomplete";
  readonly problem?: string;
  /** Resources, occupancy and the mix of instructions, where they differ. */
  readonly values: readonly ChangedFact[];
  /** The loops that differ, if the two have the same nest of them. */
  readonly loops: readonly LoopComparison[];
  readonly hunks: readonly Hunk[];
}

export interface Comparison {
  /** Of the objects as a whole. */
  readonly values: readonly ChangedFact[];
  readonly data: readonly ChangedData[];
  /** In the old build's order, and then those that were added. */
  readonly functions: readonly FunctionComparison[];
}

function differences(old: Facts, now: Facts): ChangedFact[] {
  return Object.keys({ ...old, ...now }).map((key) => ({ key, old: old[key], new: now[key] }))
    .filter((value) => value.old !== value.new);
}

function kernelFacts(object: CodeObject, kernel: Kernel | undefined): Facts {
  if (kernel === undefined) return {};
  const { name: _name, entry: _entry, descriptor, clusterDims, arguments: args, ...metadata } = kernel;
  const { address: _address, symbol: _symbol, kernargPreload: _preload, rsrc1, rsrc2, rsrc3, properties, ...rest } =
    descriptor;
  const occupancy = kernelOccupancy(object, kernel);
  return {
    occupancy: occupancy?.waves,
    limitedBy: occupancy?.limitedBy.join("+") || undefined,
    workgroups: occupancy?.workgroups,
    ...metadata,
    ...rest,
    clusterDims: clusterDims?.join(),
    ...Object.fromEntries(Object.entries({ rsrc1, rsrc2, rsrc3, properties }).map(([key, bits]) => [key, hex(bits)])),
    ...Object.fromEntries(args.map(({ kind, size, offset }) => [`argument at ${offset}`, `${kind} of ${size} bytes`])),
  };
}

function costFacts({ instructions, bytes, liveSgprs, liveVgprs, scratchAccesses, calls, mix }: Cost): Facts {
  return { instructions, bytes, liveSgprs, liveVgprs, scratchAccesses, calls, ...mix };
}

function changedLoops(old: FunctionCost, now: FunctionCost): LoopComparison[] {
  const nest = ({ loops }: FunctionCost): string => loops.map(({ depth }) => depth).join();
  if (nest(old) !== nest(now)) return [];
  return old.loops.map((loop, n) => ({
    oldAddress: loop.address,
    newAddress: now.loops[n].address,
    values: differences(costFacts(loop), costFacts(now.loops[n])),
  })).filter(({ values }) => values.length > 0);
}

function costOfSide([{ object, view: { decoded } }, { kernel, entry }]: Side): CostOrProblem {
  return kernel === undefined ? costAt(decoded, entry) : kernelCost(object, kernel, decoded);
}

function compareRoutines(old: Side, now: Side, keyOf: Naming): FunctionComparison {
  const hunks = hunksOf(old, now, keyOf);
  const [oldFacts, newFacts] = [old, now].map(([{ object }, { kernel }]) => kernelFacts(object, kernel));
  const [oldProblem, newProblem] = [old, now].map(([{ view }, { entry }]) => problemAt(view.decoded, entry));
  const [oldCost, newCost] = [old, now].map((side) => hunks.length === 0 ? undefined : costOfSide(side).cost);
  const codeFacts = (cost: FunctionCost): Facts => ({ ...costFacts(cost), loops: cost.loops.length });
  const values = [
    ...differences(oldFacts, newFacts),
    ...oldCost && newCost ? differences(codeFacts(oldCost), codeFacts(newCost)) : [],
  ];
  const problem = (newProblem && `in the new build ${newProblem}`) ?? (oldProblem && `in the old build ${oldProblem}`);
  const [{ name: oldName }, { name, kernel }] = [old[1], now[1]];
  const isSame = values.length + hunks.length === 0;
  return {
    name,
    oldName: oldName === name ? undefined : oldName,
    isKernel: kernel !== undefined,
    status: problem !== undefined ? "incomplete" : isSame ? "same" : "changed",
    problem,
    values,
    loops: oldCost && newCost ? changedLoops(oldCost, newCost) : [],
    hunks,
  };
}

/** Those that a pattern picks in either build, and what they call. */
function chosenPairs(pairs: readonly Pair[], builds: readonly Build[], pattern: string): Pair[] {
  const names = new Set(namesMatching(pattern, builds.flatMap(({ routines }) => [...routines.keys()])));
  if (names.size === 0) throw new InputError(noSuchName("kernel or function", pattern, builds[1].object.kernels));
  const isNamed = (pair: Pair): boolean => pair.some((routine) => routine && names.has(routine.name));
  const named = pairs.filter(isNamed);
  const called = builds.map(({ view }, n) => view.functionsRunBy(named.flatMap((pair) => pair[n]?.kernel ?? [])));
  return pairs.filter((pair) =>
    isNamed(pair) || pair.some((routine, n) => routine?.code && !routine.kernel && called[n].has(routine.code))
  );
}

/** @throws {InputError} If an object is for a processor that hotswap does not know, or `kernel` picks nothing. */
export function compareBuilds(oldObject: CodeObject, newObject: CodeObject, kernel?: string): Comparison {
  const usesText = oldObject.processor !== newObject.processor;
  const [old, now] = [new Build(oldObject, usesText), new Build(newObject, usesText)];
  const pairs = pairRoutines(old, now);
  const numbers = new Map(pairs.flatMap((pair, n) => pair.map((routine) => [routine, n] as const)));
  const keyOf: Naming = (routine) => `#${numbers.get(routine)}`;
  const objectFacts = ({ target, version }: CodeObject): Facts => ({ target, version });
  return {
    values: differences(objectFacts(oldObject), objectFacts(newObject)),
    data: changedData(old, now, keyOf),
    functions: (kernel === undefined ? pairs : chosenPairs(pairs, [old, now], kernel)).map(([before, after]) => {
      if (before !== undefined && after !== undefined) return compareRoutines([old, before], [now, after], keyOf);
      const { name, kernel } = before ?? after!;
      const status = before === undefined ? "added" : "removed";
      return { name, isKernel: kernel !== undefined, status, values: [], loops: [], hunks: [] };
    }),
  };
}
