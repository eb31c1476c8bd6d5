/**
 * Dominators and post-dominators, by the iteration of Cooper, Harvey and Kennedy.
 *
 * @module
 */

import { type Block, reversePostorder } from "./graph.ts";

type Edges = (block: Block) => readonly Block[];

export class DominatorTree {
  readonly #positions: Map<Block, number>;
  readonly #blocks: Block[];
  readonly #parents: Int32Array;
  /** A block dominates those whose preorder number is from its own to `#sizes` beyond. */
  readonly #preorder: Int32Array;
  readonly #sizes: Int32Array;

  private constructor(root: Block, forward: Edges, backward: Edges) {
    const blocks = this.#blocks = reversePostorder(root, forward);
    const positions = this.#positions = new Map(blocks.map((block, position) => [block, position]));
    const parents = this.#parents = new Int32Array(blocks.length).fill(-1);
    parents[0] = 0;
    for (let changed = true; changed;) {
      changed = false;
      for (let position = 1; position < blocks.length; position++) {
        // Latest first, so that a block with many sources climbs the tree once in all.
        const sources = backward(blocks[position]).map((block) => positions.get(block) ?? -1)
          .filter((source) => source >= 0 && parents[source] >= 0).sort((a, b) => b - a);
        const parent = sources.reduce((a, b) => this.#commonAncestor(a, b));
        changed ||= parent !== parents[position];
        parents[position] = parent;
      }
    }

    const sizes = this.#sizes = new Int32Array(blocks.length).fill(1);
    for (let position = blocks.length - 1; position > 0; position--) sizes[parents[position]] += sizes[position];
    const preorder = this.#preorder = new Int32Array(blocks.length);
    const used = new Int32Array(blocks.length).fill(1);
    for (let position = 1; position < blocks.length; position++) {
      preorder[position] = preorder[parents[position]] + used[parents[position]];
      used[parents[position]] += sizes[position];
    }
  }

  static from(entry: Block): DominatorTree {
    return new DominatorTree(entry, (block) => block.successors, (block) => block.predecessors);
  }

  /** Post-dominators. Blocks that never reach `exit` are left out. */
  static towards(exit: Block): DominatorTree {
    return new DominatorTree(exit, (block) => block.predecessors, (block) => block.successors);
  }

  /** Undefined for the root, and for a block that is not in the tree. */
  parentOf(block: Block): Block | undefined {
    const position = this.#positions.get(block);
    return position ? this.#blocks[this.#parents[position]] : undefined;
  }

  /** A block dominates itself. Both must be in the tree. */
  dominates(above: Block, below: Block): boolean {
    const top = this.#positions.get(above)!;
    const distance = this.#preorder[this.#positions.get(below)!] - this.#preorder[top];
    return distance >= 0 && distance < this.#sizes[top];
  }

  #commonAncestor(a: number, b: number): number {
    while (a !== b) {
      if (a > b) a = this.#parents[a];
      else b = this.#parents[b];
    }
    return a;
  }
}
