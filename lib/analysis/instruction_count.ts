/**
 * How much code a program or a function has.
 *
 * @module
 */

import { NO_LOOP, outermostLoops } from "./cycles.ts";
import type { CodeFunction } from "./graph.ts";
import type { Program } from "./program.ts";

/** Of the code that can be reached. Each instruction counts once, however often it runs. */
export interface InstructionCount {
  readonly all: number;
  /** In a loop of their own function. */
  readonly inLoops: number;
}

/** It looks at blocks alone, and so is cheap enough for every rewrite. */
export function countInstructions({ graph, blockStarts, length }: Program): InstructionCount {
  let inLoops = 0;
  const loops = outermostLoops(graph);
  for (let block = 0; block < loops.length; block++) {
    if (loops[block] !== NO_LOOP) inLoops += blockStarts[block + 1] - blockStarts[block];
  }
  return { all: length, inLoops };
}

/** In bytes. */
export function sizeOf(program: Program, code: CodeFunction): number {
  const { blockStarts } = program;
  const { blocks } = program.graph.functions[code.index];
  let words = 0;
  for (const block of blocks) {
    for (let index = blockStarts[block]; index < blockStarts[block + 1]; index++) words += program.wordCount(index);
  }
  return 4 * words;
}
