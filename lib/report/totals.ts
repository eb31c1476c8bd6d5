/**
 * Sums over a report's entries.
 *
 * @module
 */

import { counted } from "../support/text.ts";
import { CostTotals } from "./cost.ts";
import { type Entry, type Status, STATUSES } from "./format.ts";
import { HazardTotals, type RuleTotal } from "./hazards.ts";

export interface Count {
  sites: number;
  objects: number;
}

export class Totals {
  readonly cost: CostTotals = new CostTotals();
  readonly #statuses = new Map<Status, number>();
  readonly #passes = new Map<string, Count>();
  readonly #refusals = new Map<string, Count>();
  readonly #mended = new Map<string, Count>();
  readonly #findings = new HazardTotals();

  add(entry: Entry): void {
    this.#statuses.set(entry.status, this.count(entry.status) + 1);
    if (entry.status !== "withheld") addObject(this.#passes, Object.entries(entry.siteCounts ?? {}));
    if (entry.status === "rewritten" || entry.status === "partial") this.cost.addObject(entry);
    this.cost.addFile(entry.fileSize);
    addObject(this.#refusals, tally((entry.refusals ?? []).map(causeOf)));
    addObject(this.#mended, Object.entries(entry.mended ?? {}));
    this.#findings.add(entry.findings ?? []);
  }

  count(status: Status): number {
    return this.#statuses.get(status) ?? 0;
  }

  /** Those that occur. */
  get statuses(): [Status, number][] {
    return STATUSES.filter((status) => this.count(status) > 0).map((status) => [status, this.count(status)]);
  }

  /** The commonest first, as are the refusals. */
  get passes(): [string, Count][] {
    return ranked(this.#passes);
  }

  get refusals(): [string, Count][] {
    return ranked(this.#refusals);
  }

  /** By rule, the findings that `check --fix` mended. */
  get mended(): [string, Count][] {
    return ranked(this.#mended);
  }

  /** Those that it left. */
  get findings(): RuleTotal[] {
    return this.#findings.byRule;
  }
}

/** `37 objects rewritten, 1 file excluded`. An input is a file, or a member of one. */
export function describeStatuses(statuses: readonly (readonly [Status, number])[]): string {
  const units: Partial<Record<Status, string>> = { excluded: "file", unopened: "input", error: "input" };
  return statuses.map(([status, count]) =>
    `${counted(count, units[status] ?? "object")} ${status === "error" ? "failed" : status}`
  ).join(", ");
}

/** `no-scratch-sgpr (tensor-multicast)`. */
export function causeOf({ code, pass }: { readonly code: string; readonly pass?: string }): string {
  return pass === undefined ? code : `${code} (${pass})`;
}

/** How often each name occurs, in order of first appearance. */
export function tally(names: Iterable<string>): Map<string, number> {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return counts;
}

function addObject(counts: Map<string, Count>, sitesByName: Iterable<[string, number]>): void {
  for (const [name, sites] of sitesByName) {
    const count = counts.get(name) ?? { sites: 0, objects: 0 };
    counts.set(name, { sites: count.sites + sites, objects: count.objects + 1 });
  }
}

function ranked(counts: Map<string, Count>): [string, Count][] {
  return [...counts].sort(([a, first], [b, second]) => second.sites - first.sites || (a < b ? -1 : 1));
}
