/**
 * What changed between two runs over the same corpus.
 *
 * @module
 */

import { type Entry, entryName, isPassing, type Report } from "./format.ts";
import { causeOf, tally } from "./totals.ts";

/** `changed` passes in both, with different output. `added` passes and is new; `removed` is no longer there. */
export const CHANGES = ["newly-fails", "changed", "removed", "newly-passes", "added"] as const;

export interface Outcome extends Pick<Entry, "status" | "sourceHash" | "outputHash" | "reason"> {
  /** Of its refusals. */
  readonly causes?: readonly string[];
}

export interface Difference {
  readonly change: typeof CHANGES[number];
  readonly name: string;
  readonly old?: Outcome;
  readonly new?: Outcome;
}

/** Objects are matched by name, so the corpus may have moved. Where a name repeats, they are matched by path. */
export function compareReports(before: Report, after: Report): Difference[] {
  const repeated = new Set(
    [before, after].flatMap(({ entries }) => [...tally(entries.map(entryName))])
      .filter(([, count]) => count > 1).map(([name]) => name),
  );
  const index = ({ entries }: Report): Map<string, Entry> =>
    new Map(entries.map((entry) => {
      const name = entryName(entry);
      return [repeated.has(name) ? entryName({ ...entry, name: entry.path }) : name, entry];
    }));
  const [olds, news] = [index(before), index(after)];
  return [...new Set([...olds.keys(), ...news.keys()])].flatMap((name): Difference[] => {
    const [old, now] = [olds.get(name), news.get(name)];
    const change = changeBetween(old, now);
    return change === undefined ? [] : [{ change, name, old: old && outcomeOf(old), new: now && outcomeOf(now) }];
  }).sort((a, b) => CHANGES.indexOf(a.change) - CHANGES.indexOf(b.change));
}

function changeBetween(old: Entry | undefined, now: Entry | undefined): Difference["change"] | undefined {
  if (now === undefined) return "removed";
  if (!isPassing(now)) return old === undefined || isPassing(old) ? "newly-fails" : undefined;
  if (old === undefined) return "added";
  // Excluding a file hides its failure, and does not mend it.
  if (!isPassing(old)) return now.status === "excluded" ? "removed" : "newly-passes";
  return old.outputHash === now.outputHash ? undefined : "changed";
}

function outcomeOf({ status, sourceHash, outputHash, reason, refusals = [] }: Entry): Outcome {
  const causes = refusals.length > 0 ? [...new Set(refusals.map(causeOf))] : undefined;
  return { status, sourceHash, outputHash, reason, causes };
}
