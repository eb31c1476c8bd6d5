/**
 * Joins the phis that carry the words of one vector. A GEMM keeps hundreds of registers live round its loops, and the
 * time that LLVM 22's StructurizeCFG takes grows with the square of the phis in a block.
 *
 * @module
 */

import type { Builder } from "./builder.ts";
import { type Block, lengthOf, resolved, sweep, type Value } from "./graph.ts";

/** A block with no more phis than this is left alone: LLVM finds more to simplify in single words. */
const CROWDED = 256;

/** Says whether any block is crowded. */
export function joinPhis(blocks: readonly Block[], b: Builder): boolean {
  const crowded = blocks.filter(({ phis }) => phis.length > CROWDED);
  if (crowded.length === 0) return false;
  // The words of a joined phi are a vector's too, for the blocks that they lead to.
  while (crowded.filter((block) => joinIn(block, b)).length > 0);
  sweep(blocks);
  return true;
}

/** Says whether any were joined. */
function joinIn(block: Block, b: Builder): boolean {
  const count = block.phis.length;
  block.predecessors.forEach((_, edge) => {
    for (const words of wholeVectors(block, edge)) {
      const joined = b.phi(block, resolved(words[0].args[edge]).args[0].type);
      for (const [n, from] of block.predecessors.entries()) {
        b.block = from;
        joined.args.push(b.vector(words.map(({ args }) => args[n])));
      }
      const rest = block.values;
      (b.block = block).values = [];
      words.forEach((word, n) => word.replacement = b.element(joined, n));
      block.values = block.values.concat(rest);
    }
  });
  return block.phis.length > count;
}

/** Each list of phis that take all the elements of one vector, in order, over this edge. */
function wholeVectors({ phis }: Block, edge: number): Value[][] {
  const takers = new Map<Value, Map<number, Value>>();
  for (const phi of phis) {
    const { op, args: [vector, index] } = resolved(phi.args[edge]);
    if (phi.replacement || op !== "extractelement" || index.constant === undefined) continue;
    takers.set(vector, (takers.get(vector) ?? new Map()).set(Number(index.constant), phi));
  }
  return [...takers]
    .filter(([{ type }, words]) => words.size === lengthOf(type))
    .map(([, words]) => Array.from({ length: words.size }, (_, n) => words.get(n)!));
}
