/**
 * What a function's code and each of its loops are made of. Nothing is run, so each instruction counts once.
 *
 * @module
 */

import { Trait } from "../isa/types.ts";
import type { Kernel } from "../object/types.ts";
import { BlockFlag, type CodeFunction } from "./graph.ts";
import { loopForest } from "./loops.ts";
import { classOf, emptyMix, INSTRUCTION_CLASSES, type InstructionMix } from "./mix.ts";
import { type IndexReach, pressureByBlock } from "./pressure.ts";
import type { Program } from "./program.ts";

/** Of some code, without what it calls. */
export interface Cost {
  instructions: number;
  bytes: number;
  /** The most that hold a value at once. VGPRs include AGPRs. A write ends a value, whichever lanes are on. */
  liveSgprs: number;
  liveVgprs: number;
  /** Loads and stores of private memory, such as spills. Undefined where they look like other memory instructions. */
  scratchAccesses: number | undefined;
  calls: number;
  mix: InstructionMix;
}

/** With the loops inside it. */
export interface LoopCost extends Cost {
  /** Of its header. */
  readonly address: number;
  readonly depth: number;
}

export interface FunctionCost extends Cost {
  /** Each comes directly before those inside it. */
  readonly loops: readonly LoopCost[];
}

function reachOf({ isa: { registers } }: Program, kernels: readonly Kernel[]): IndexReach {
  const most = (countOf: (kernel: Kernel) => number): number =>
    kernels.reduce((count, kernel) => Math.max(count, countOf(kernel)), 0);
  const vgprs = most(({ descriptor: { accumOffset, allocatedVgprs }, vgprCount }) =>
    Math.min(accumOffset ?? allocatedVgprs, vgprCount || Infinity)
  );
  const sgprs = most(({ sgprCount }) => sgprCount ?? Infinity);
  return { sgprs: sgprs || Infinity, vgprs: Math.min(vgprs || Infinity, registers.vgprCount) };
}

function addCost(total: Cost, part: Cost): void {
  total.instructions += part.instructions;
  total.bytes += part.bytes;
  total.liveSgprs = Math.max(total.liveSgprs, part.liveSgprs);
  total.liveVgprs = Math.max(total.liveVgprs, part.liveVgprs);
  if (total.scratchAccesses !== undefined) total.scratchAccesses += part.scratchAccesses!;
  total.calls += part.calls;
  for (const name of INSTRUCTION_CLASSES) total.mix[name] += part.mix[name];
}

export function costOf(program: Program, code: CodeFunction): FunctionCost {
  const { graph, blockStarts, isa, ids, target } = program;
  const noCost = (): Cost => ({
    instructions: 0,
    bytes: 0,
    liveSgprs: 0,
    liveVgprs: 0,
    scratchAccesses: target.spillLimit === 0 ? undefined : 0,
    calls: 0,
    mix: emptyMix(),
  });
  const forest = loopForest(graph, code);
  const whole = noCost();
  const loops = forest.loops.map(({ header, depth }) => ({
    address: program.addressOf(blockStarts[header]),
    depth,
    ...noCost(),
  }));
  const reach = reachOf(program, code.isCallable ? program.object.kernels : code.kernels);
  for (const [block, { sgprs, vgprs }] of pressureByBlock(program, code, reach)) {
    const cost = loops[forest.innermostAt(block)?.index ?? -1] ?? whole;
    cost.liveSgprs = Math.max(cost.liveSgprs, sgprs);
    cost.liveVgprs = Math.max(cost.liveVgprs, vgprs);
    if (graph.flags[block] & BlockFlag.Calls) cost.calls++;
    for (let index = blockStarts[block]; index < blockStarts[block + 1]; index++) {
      cost.instructions++;
      cost.bytes += 4 * program.wordCount(index);
      cost.mix[classOf(isa, ids[index])]++;
      if (cost.scratchAccesses !== undefined && isa.traits[ids[index]] & Trait.Private) cost.scratchAccesses++;
    }
  }
  for (const { index, parent } of forest.loops.toReversed()) {
    addCost(parent ? loops[parent.index] : whole, loops[index]);
  }
  return { ...whole, loops };
}
