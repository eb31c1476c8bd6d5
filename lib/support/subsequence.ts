/**
 * Matches the items of two lists, in order.
 *
 * @module
 */

import { diffArrays } from "diff";

/** The search takes time as the square of this. */
const MOST_DIFFERENCES = 3000;

export type Match = readonly [inFirst: number, inSecond: number];

/** Of the items at the given places. Undefined if they differ too much. */
function longest<Item>(a: readonly Item[], b: readonly Item[], inA: number[], inB: number[]): Match[] | undefined {
  const runs = diffArrays(inA.map((n) => a[n]), inB.map((n) => b[n]), { maxEditLength: MOST_DIFFERENCES });
  let [m, n] = [0, 0];
  return runs?.flatMap(({ added, removed, count }) => {
    const matches = added || removed ? [] : Array.from({ length: count }, (_, k): Match => [inA[m + k], inB[n + k]]);
    if (!added) m += count;
    if (!removed) n += count;
    return matches;
  });
}

/** Matches only the items that both lists have, and neither more than `most` times. */
function matchShared<Item>(a: readonly Item[], b: readonly Item[], most: number): Match[] | undefined {
  const counts = [a, b].map((list) => {
    const count = new Map<Item, number>();
    for (const item of list) count.set(item, (count.get(item) ?? 0) + 1);
    return count;
  });
  const isShared = (item: Item): boolean => counts.every((count) => count.has(item) && count.get(item)! <= most);
  const placesIn = (list: readonly Item[]): number[] => [...list.keys()].filter((n) => isShared(list[n]));
  return longest(a, b, placesIn(a), placesIn(b));
}

/**
 * A longest common subsequence. Lists with thousands of differences get a shorter one: their unique items are matched
 * first, and then what lies between those.
 */
export function commonSubsequence<Item>(a: readonly Item[], b: readonly Item[]): Match[] {
  if (a.length === b.length && a.every((item, n) => item === b[n])) return a.map((_, n) => [n, n]);
  const best = matchShared(a, b, Infinity);
  if (best !== undefined) return best;
  const anchors: Match[] = [[-1, -1], ...matchShared(a, b, 1) ?? [], [a.length, b.length]];
  return anchors.slice(1).flatMap((anchor, k) => {
    const [m, n] = anchors[k].map((place) => place + 1);
    const between = matchShared(a.slice(m, anchor[0]), b.slice(n, anchor[1]), Infinity) ?? [];
    return [...between.map(([i, j]): Match => [m + i, n + j]), anchor];
  }).slice(0, -1);
}
