/**
 * What a rewrite costs. The jumps and filler of layout count as a pass's code does.
 *
 * @module
 */

import { NO_LOOP, outermostLoops } from "../analysis/cycles.ts";
import { decodeObject } from "../analysis/decode.ts";
import { countInstructions, type InstructionCount } from "../analysis/instruction_count.ts";
import type { Program } from "../analysis/program.ts";
import type { RouteCode } from "../layout/image.ts";
import type { CodeObject, Kernel } from "../object/types.ts";
import { kernelOccupancy } from "../target/targets.ts";

export interface OldAndNew {
  readonly old: number;
  readonly new: number;
}

/** Has only the figures that changed. */
export interface KernelCost {
  readonly name: string;
  readonly sgprs?: OldAndNew;
  readonly vgprs?: OldAndNew;
  /** Private memory, for each lane. */
  readonly scratchBytes?: OldAndNew;
  /** Waves on one SIMD. */
  readonly occupancy?: OldAndNew;
}

export interface RewriteCost {
  /** Those that can be reached, each counted once. */
  readonly instructions: OldAndNew;
  /** Those of them that are in a loop of their own function. */
  readonly loopInstructions: OldAndNew;
  /** Only those whose resources changed. */
  readonly kernels: readonly KernelCost[];
}

/** What the engine can count in the programs that it has, which saves decoding an object again. */
export interface DraftCounts {
  readonly old?: InstructionCount;
  readonly new?: InstructionCount;
}

/** The output runs the edited program and layout's routes. A pass that branches may leave code that nothing reaches. */
export function draftCounts(source: Program, edited: Program, routes: readonly RouteCode[]): DraftCounts {
  const old = countInstructions(source);
  if (edited.graph !== source.graph) return { old };
  const { graph, space } = source;
  const loops = outermostLoops(graph);
  let { all, inLoops } = countInstructions(edited);
  for (const { instructions, towards, block } of routes) {
    const word = space.wordAt(towards);
    const to = graph.blockAtOrBefore(word);
    const loop = loops[to];
    // It may enter the loop, or be a part of it.
    if (loop !== NO_LOOP && block === undefined && graph.firstWords[to] === word) return { old };
    all += instructions;
    if (loop !== NO_LOOP && loop === loops[block ?? to]) inLoops += instructions;
  }
  return { old, new: { all, inLoops } };
}

/** Undefined if the code of either cannot all be followed. */
export function costOfRewrite(
  source: CodeObject,
  rewritten: CodeObject,
  known: DraftCounts = {},
): RewriteCost | undefined {
  const [counted, count] = [known.old ?? countIn(source), known.new ?? countIn(rewritten)];
  if (counted === undefined || count === undefined) return undefined;
  const kernels = new Map(rewritten.kernels.map((kernel) => [kernel.name, kernel]));
  return {
    instructions: { old: counted.all, new: count.all },
    loopInstructions: { old: counted.inLoops, new: count.inLoops },
    kernels: source.kernels.flatMap((kernel) => {
      const [old, now] = [resourcesOf(source, kernel), resourcesOf(rewritten, kernels.get(kernel.name) ?? kernel)];
      const changed = Object.keys(old).filter((key) => old[key] !== now[key])
        .map((key) => [key, { old: old[key], new: now[key] }]);
      return changed.length === 0 ? [] : [{ name: kernel.name, ...Object.fromEntries(changed) }];
    }),
  };
}

function countIn(object: CodeObject): InstructionCount | undefined {
  const { program, stops } = decodeObject(object);
  const count = stops.length > 0 ? undefined : countInstructions(program);
  program.release();
  return count;
}

function resourcesOf(object: CodeObject, kernel: Kernel): Record<string, number> {
  const { allocatedSgprs = 0, allocatedVgprs, scratchBytes } = kernel.descriptor;
  const { sgprCount: sgprs = allocatedSgprs, vgprCount: vgprs = allocatedVgprs } = kernel;
  return { sgprs, vgprs, scratchBytes, occupancy: kernelOccupancy(object, kernel)?.waves ?? 0 };
}
