/**
 * Groups functions, so that all that the waves of a workgroup may run are in one group.
 *
 * @module
 */

import { cached } from "../support/cached.ts";
import { DisjointSets } from "../support/disjoint_sets.ts";
import type { DecodedObject } from "./decode.ts";
import type { CodeFunction } from "./graph.ts";
import { owners } from "./owners.ts";

/** By a function's index, its group. The members of a group share one array. */
export const companions: (decoded: DecodedObject) => readonly (readonly CodeFunction[])[] = cached(
  (decoded: DecodedObject) => {
    const { program: { graph }, references } = decoded;
    const sets = new DisjointSets(graph.functions.length);
    const functionAt = (word: number): number => graph.functionOf[graph.blockAtOrBefore(word)];
    for (const [caller, callee] of graph.callees) sets.join(graph.functionOf[caller], graph.functionOf[callee]);
    for (const { source, targets } of references) {
      for (const target of targets) sets.join(functionAt(source), functionAt(target));
    }
    const homes = new Map(graph.functions.flatMap(({ kernels, index }) => kernels.map((kernel) => [kernel, index])));
    for (const code of graph.functions) {
      for (const kernel of owners(decoded).of(code)) sets.join(code.index, homes.get(kernel)!);
    }
    const groups = Map.groupBy(graph.functions, ({ index }) => sets.lowest(index));
    return graph.functions.map(({ index }) => groups.get(sets.lowest(index))!);
  },
);
