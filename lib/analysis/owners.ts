/**
 * Which kernels may run a function.
 *
 * @module
 */

import type { Kernel } from "../object/types.ts";
import { cached } from "../support/cached.ts";
import type { DecodedObject } from "./decode.ts";
import { BlockFlag, type CodeFunction } from "./graph.ts";

class Owners {
  readonly #functions: readonly CodeFunction[];
  /** By function, those that call it or make its address. */
  readonly #referrers = new Map<number, Set<number>>();
  /** Functions whose address leaves our sight, so that any kernel that makes a call may reach them. */
  readonly #escaped = new Set<number>();
  readonly #callingKernels: readonly Kernel[];
  readonly #known = new Map<CodeFunction, readonly Kernel[]>();

  constructor({ program: { graph, space, object }, references, computedTarget, tableTargets }: DecodedObject) {
    this.#functions = graph.functions;
    const functionAt = (word: number): number => graph.functionOf[graph.blockAtOrBefore(word)];
    for (const [caller, callee] of graph.callees) this.#refer(graph.functionOf[caller], graph.functionOf[callee]);
    for (const { source, targets, uses } of references) {
      for (const target of targets) {
        this.#refer(functionAt(source), functionAt(target));
        if (uses.some(({ kind }) => kind === "escape")) this.#escaped.add(functionAt(target));
      }
    }
    for (const { target } of object.relocations) {
      const word = space.wordAt(target ?? -1);
      if (word >= 0 && graph.blockStartingAt(word) >= 0) this.#escaped.add(functionAt(word));
    }
    for (const word of tableTargets) this.#escaped.add(functionAt(word));
    if (computedTarget !== undefined) graph.functions.forEach(({ index }) => this.#escaped.add(index));
    const transfers = BlockFlag.Calls | BlockFlag.Returns;
    this.#callingKernels = graph.functions
      .filter(({ kernels, blocks }) => kernels.length > 0 && blocks.some((block) => graph.flags[block] & transfers))
      .flatMap(({ kernels }) => kernels);
  }

  /** Empty for a function that no kernel of this object reaches. */
  of(owned: CodeFunction): readonly Kernel[] {
    if (!owned.isCallable) return owned.kernels;
    let kernels = this.#known.get(owned);
    if (kernels === undefined) this.#known.set(owned, kernels = this.#search(owned));
    return kernels;
  }

  #search(owned: CodeFunction): readonly Kernel[] {
    const kernels = new Set<Kernel>();
    const seen = new Set([owned.index]);
    for (const index of seen) {
      for (const kernel of this.#functions[index].kernels) kernels.add(kernel);
      if (this.#escaped.has(index)) {
        return kernels.size === 0 ? this.#callingKernels : [...new Set([...kernels, ...this.#callingKernels])];
      }
      for (const referrer of this.#referrers.get(index) ?? []) seen.add(referrer);
    }
    return [...kernels];
  }

  #refer(from: number, to: number): void {
    this.#referrers.set(to, (this.#referrers.get(to) ?? new Set<number>()).add(from));
  }
}

export const owners: (decoded: DecodedObject) => Owners = cached((decoded: DecodedObject) => new Owners(decoded));
