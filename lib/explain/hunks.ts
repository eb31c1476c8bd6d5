/**
 * The differences between the code of one kernel or function in two builds.
 *
 * @module
 */

import { commonSubsequence, type Match } from "../support/subsequence.ts";
import type { Build, Naming, Routine, Token } from "./build.ts";

export interface DiffLine {
  readonly kind: "same" | "removed" | "added";
  /** An instruction, or a label with its colon. Of a line that is the same, as the new build has it. */
  readonly text: string;
  readonly isLabel: boolean;
  readonly oldAddress?: number;
  readonly newAddress?: number;
  /** What differs, where the text does not show it: what an address is made of, or the instruction's words. */
  readonly note?: string;
}

/** Lines that differ, with a few around them. */
export type Hunk = readonly DiffLine[];

export type Side = readonly [Build, Routine];

const CONTEXT = 3;

/** Two branches match only if their labels do. */
function matchTokens(olds: readonly Token[], news: readonly Token[]): Match[] {
  const matches = commonSubsequence(olds.map(({ key }) => key), news.map(({ key }) => key));
  const labels = new Map(matches.filter(([m]) => olds[m].isLabel).map(([m, n]) => [olds[m].block, news[n].block]));
  return matches.filter(([m, n]) => labels.get(olds[m].block) === news[n].block);
}

function wordsOf({ view: { program } }: Build, { index }: Token): string {
  const words = program.space.words.subarray(program.at[index], program.at[index] + program.wordCount(index));
  return Array.from(words, (word) => word.toString(16).padStart(8, "0")).join(" ");
}

export function hunksOf([oldBuild, oldRoutine]: Side, [newBuild, newRoutine]: Side, keyOf: Naming): Hunk[] {
  const [olds, news] = [oldBuild.tokensOf(oldRoutine, keyOf), newBuild.tokensOf(newRoutine, keyOf)];
  const matches = matchTokens(olds, news);
  const lineOf = (kind: DiffLine["kind"], old?: Token, now?: Token): DiffLine => ({
    kind,
    text: now === undefined ? oldBuild.textOf(old!) : newBuild.textOf(now),
    isLabel: (now ?? old!).isLabel,
    oldAddress: old && oldBuild.addressOf(old),
    newAddress: now && newBuild.addressOf(now),
    note: (now ?? old!).note,
  });
  const changedLines = (removed: readonly Token[], added: readonly Token[]): DiffLine[] => {
    const before = removed.map((token) => lineOf("removed", token));
    const after = added.map((token) => lineOf("added", undefined, token));
    for (let n = 0; n < Math.min(before.length, after.length); n++) {
      if (before[n].text !== after[n].text || removed[n].key === added[n].key || before[n].note || after[n].note) {
        continue;
      }
      before[n] = { ...before[n], note: wordsOf(oldBuild, removed[n]) };
      after[n] = { ...after[n], note: wordsOf(newBuild, added[n]) };
    }
    return [...before, ...after];
  };

  const hunks: DiffLine[][] = [];
  /** The first match that no hunk has shown. */
  let shown = 0;
  const showMatches = (end: number): void => {
    for (; shown < end; shown++) hunks.at(-1)!.push(lineOf("same", olds[matches[shown][0]], news[matches[shown][1]]));
  };
  for (let k = 0; k <= matches.length; k++) {
    const [lastOld, lastNew] = matches[k - 1] ?? [-1, -1];
    const [nextOld, nextNew] = matches[k] ?? [olds.length, news.length];
    if (nextOld === lastOld + 1 && nextNew === lastNew + 1) continue;
    if (hunks.length === 0 || k - shown > 2 * CONTEXT) {
      if (hunks.length > 0) showMatches(shown + CONTEXT);
      hunks.push([]);
      shown = Math.max(0, k - CONTEXT);
    }
    showMatches(k);
    for (const line of changedLines(olds.slice(lastOld + 1, nextOld), news.slice(lastNew + 1, nextNew))) {
      hunks.at(-1)!.push(line);
    }
  }
  if (hunks.length > 0) showMatches(Math.min(matches.length, shown + CONTEXT));
  return hunks;
}
