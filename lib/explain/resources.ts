/**
 * What a kernel's code takes of the GPU.
 *
 * @module
 */

import { costOf, type FunctionCost } from "../analysis/cost.ts";
import { type DecodedObject, decodeObject } from "../analysis/decode.ts";
import { ownerName } from "../analysis/names.ts";
import type { CodeObject, Kernel } from "../object/types.ts";
import { stopRefusals } from "../rewrite/findings.ts";
import { cached } from "../support/cached.ts";
import { hex } from "../support/text.ts";
import type { Target } from "../target/target.ts";
import { findTarget } from "../target/targets.ts";

/** One or the other, or for a processor that hotswap does not know, neither. */
export interface CostOrProblem {
  readonly cost?: FunctionCost;
  /** Why the code could not be followed. */
  readonly problem?: string;
}

const stopsOf = cached((decoded: DecodedObject) => Map.groupBy(stopRefusals(decoded), ({ kernel }) => kernel));

/** Where decoding stopped in the function that starts at an address, if it did. */
export function problemAt(decoded: DecodedObject, entry: number): string | undefined {
  const { program } = decoded;
  const stop = stopsOf(decoded).get(ownerName(program, program.space.wordAt(entry)))?.[0];
  return stop && `at ${hex(stop.address)}, ${stop.reason}`;
}

/** Figures of code that is cut short would mislead, so there are none. */
export function costAt(decoded: DecodedObject, entry: number): CostOrProblem {
  const { program, program: { graph, space } } = decoded;
  const problem = problemAt(decoded, entry);
  if (problem !== undefined) return { problem };
  return { cost: costOf(program, program.functionOf(graph.blockStartingAt(space.wordAt(entry)))) };
}

const decodings = cached((object: CodeObject) => cached((target: Target) => decodeObject(object, target)));

/** An object is decoded once for each wave size that its kernels have. `known` saves one of those. */
export function kernelCost(
  object: CodeObject,
  { entry, descriptor: { waveSize } }: Kernel,
  known?: DecodedObject,
): CostOrProblem {
  const target = findTarget(object.processor, waveSize);
  if (target === undefined) return {};
  return costAt(known?.program.target === target ? known : decodings(object)(target), entry);
}
