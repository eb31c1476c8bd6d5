/**
 * Puts a profile together with the code that it is about.
 *
 * @module
 */

import { decodeObject } from "../analysis/decode.ts";
import { type CodeFunction, NO_BLOCK } from "../analysis/graph.ts";
import { type Instruction, loopsOf } from "../analysis/instruction.ts";
import { classOf, emptyMix, INSTRUCTION_CLASSES, type InstructionMix } from "../analysis/mix.ts";
import { ownerName } from "../analysis/names.ts";
import type { Program } from "../analysis/program.ts";
import { buffersOf } from "../object/buffers.ts";
import type { CodeObject } from "../object/types.ts";
import { InputError } from "../support/errors.ts";
import { sha256 } from "../support/hash.ts";
import { hex } from "../support/text.ts";
import { type BlockProfile, checkProfile, type Profile, profileOfSource } from "./format.ts";

/** Some blocks, and what waves did in them. */
export interface Work {
  /** The instructions that they executed. */
  readonly executed: number;
  /** The same, by class. */
  readonly mix: InstructionMix;
  /** The lanes that were active at the start of a block, on average over those instructions. */
  readonly meanLanes: number | undefined;
}

export interface HotBlock extends Work {
  readonly address: number;
  /** The address after its last instruction. */
  readonly end: number;
  readonly instructions: number;
  readonly count: number;
  /** The addresses of the blocks that it leads to: by running on, and by its branch. */
  readonly next: number | undefined;
  readonly taken: number | undefined;
}

export interface HotLoop extends Work {
  /** Of its header. */
  readonly address: number;
  readonly depth: number;
  readonly instructions: number;
  /** How often a wave entered its header. */
  readonly iterations: number;
  readonly ticks: number | undefined;
}

export interface HotFunction extends Work {
  readonly name: string;
  /** Those that have counters, in address order. */
  readonly blocks: readonly HotBlock[];
  /** Each comes directly before those inside it. */
  readonly loops: readonly HotLoop[];
}

export interface HotCode extends Work {
  readonly processor: string;
  readonly waveSize: number;
  /** Those that have counters, the busiest first. */
  readonly functions: readonly HotFunction[];
}

function sumOf(parts: readonly Work[]): Work {
  const mix = emptyMix();
  let [executed, lanes] = [0, 0];
  for (const part of parts) {
    for (const name of INSTRUCTION_CLASSES) mix[name] += part.mix[name];
    executed += part.executed;
    if (part.executed > 0) lanes += part.executed * (part.meanLanes ?? NaN);
  }
  return { executed, mix, meanLanes: Number.isNaN(lanes / executed) ? undefined : lanes / executed };
}

function hotBlock(program: Program, block: number, { address, count, lanes }: BlockProfile): HotBlock {
  const { blockStarts, graph, isa, ids } = program;
  const [first, end] = blockStarts.subarray(block);
  const mix = emptyMix();
  for (let index = first; index < end; index++) mix[classOf(isa, ids[index])] += count;
  const addressOf = (other: number): number | undefined =>
    other === NO_BLOCK ? undefined : program.addressOf(blockStarts[other]);
  return {
    address,
    end: program.addressOf(end - 1) + 4 * program.wordCount(end - 1),
    instructions: end - first,
    count,
    executed: count * (end - first),
    mix,
    meanLanes: lanes === undefined || count === 0 ? undefined : lanes / count,
    next: addressOf(graph.next[block]),
    taken: addressOf(graph.taken[block]),
  };
}

function hotFunction(
  program: Program,
  code: CodeFunction,
  byBlock: ReadonlyMap<number, HotBlock>,
  ticks: ReadonlyMap<number, number>,
): HotFunction {
  const blocks = code.blocks.flatMap((block) => byBlock.get(block) ?? []);
  const loops = loopsOf(program, code).map(({ header, depth, blockStarts }): HotLoop => {
    const own = blockStarts.flatMap((start) => byBlock.get((start as Instruction).block) ?? []);
    return {
      ...sumOf(own),
      address: header.address,
      depth,
      instructions: own.reduce((sum, { instructions }) => sum + instructions, 0),
      iterations: byBlock.get((header as Instruction).block)?.count ?? 0,
      ticks: ticks.get(header.address),
    };
  });
  return { ...sumOf(blocks), name: ownerName(program, program.graph.firstWords[code.blocks[0]]), blocks, loops };
}

/** @throws {InputError} If the profile is none, or of other objects. */
export async function hotCodeOf(object: CodeObject, whole: Profile): Promise<HotCode> {
  const profile = profileOfSource(checkProfile(whole), await sha256(object.bytes));
  if (profile === undefined) {
    throw new InputError(
      buffersOf(object).some(({ sourceHash }) => whole.sources!.includes(sourceHash))
        ? "The profile has the addresses of the object before it got its counters; give that one"
        : "The profile is of another object, or of another build of this one",
    );
  }
  const { program } = decodeObject(object);
  const { graph, space, isa } = program;
  const byBlock = new Map(profile.blocks.map((counted) => {
    const block = graph.blockStartingAt(space.wordAt(counted.address));
    if (block !== NO_BLOCK) return [block, hotBlock(program, block, counted)];
    throw new InputError(`The profile is of another object: no block of this one starts at ${hex(counted.address)}`);
  }));
  const ticks = new Map(profile.loops?.map(({ address, ticks }) => [address, ticks]));
  const functions = graph.functions.filter(({ blocks }) => blocks.some((block) => byBlock.has(block)))
    .map((code) => hotFunction(program, code, byBlock, ticks)).sort((a, b) => b.executed - a.executed);
  return { ...sumOf(functions), processor: object.processor, waveSize: isa.waveSize, functions };
}
