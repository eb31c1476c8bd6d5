/**
 * Joins the reports of shards, or of separate runs.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import type { Entry, Report, Shards } from "./format.ts";

/**
 * The order of `reports` makes no difference. All the shards of a run give the report of the whole run.
 *
 * @throws {InputError} If they overlap, or are shards of different splits.
 */
export function mergeReports(reports: readonly Report[]): Report {
  const shards = mergeShards(reports);
  const files = new Set<string>();
  for (const { entries } of reports) {
    for (const path of new Set(entries.map(({ path }) => path))) {
      if (files.has(path)) throw new InputError(`Cannot merge: ${printable(path)} is in two of the reports`);
      files.add(path);
    }
  }
  return {
    hotswap: [...new Set(reports.map(({ hotswap }) => hotswap))].sort().join(", "),
    shards,
    entries: reports.flatMap(({ entries }) => entries).sort(byPath),
  };
}

export function missingShards({ shards }: Report): number[] {
  const covered = new Set(shards?.covered);
  return Array.from({ length: shards?.count ?? 0 }, (_, n) => n + 1).filter((index) => !covered.has(index));
}

function mergeShards(reports: readonly Report[]): Shards | undefined {
  const parts = reports.flatMap(({ shards }) => shards ?? []);
  if (parts.length === 0) return undefined;
  const { count } = parts[0];
  const other = parts.find((part) => part.count !== count);
  if (other !== undefined) throw new InputError(`Cannot merge shards of ${count} with shards of ${other.count}`);
  const covered = parts.flatMap((part) => part.covered).sort((a, b) => a - b);
  const repeated = covered.find((index, n) => index === covered[n - 1]);
  if (repeated !== undefined) throw new InputError(`Cannot merge: shard ${repeated}/${count} is there twice`);
  return covered.length === count ? undefined : { count, covered };
}

/** The order in which a folder is walked. The entries of one file keep theirs. */
function byPath(a: Entry, b: Entry): number {
  const [first, second] = [a.path.replaceAll("/", "\0"), b.path.replaceAll("/", "\0")];
  return first < second ? -1 : first > second ? 1 : 0;
}
