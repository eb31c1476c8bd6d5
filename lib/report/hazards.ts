/**
 * What `check` says of objects, and sums over that.
 *
 * @module
 */

import type { Place } from "../container/place.ts";
import type { HazardFinding } from "../hazard/check.ts";
import type { Stepping } from "../isa/rules/types.ts";
import type { SourceLine } from "../object/dwarf/source_lines.ts";
import { entryOf } from "../support/cached.ts";
import type { Location, Refusal } from "../support/refusal.ts";

export interface SourceLocation extends Location {
  /** If the object has line tables. */
  readonly source?: SourceLine;
}

/** A broken rule, at the second of its two instructions. */
export interface CheckFinding extends HazardFinding, SourceLocation {
  readonly cause: SourceLocation | undefined;
  /** Set if a baseline has findings of this kind, but too few. Any of those that were found may be the new one. */
  readonly baseline?: { readonly known: number; readonly found: number };
}

export interface CheckResult {
  /** `incomplete`: some code cannot be followed, so it may hide more findings. */
  readonly status: "clean" | "hazards" | "incomplete";
  readonly processor: string;
  /** Whose rules were used, if the processor has steppings. */
  readonly stepping: Stepping | undefined;
  /** Errors first; then by certainty, rule and address. */
  readonly findings: readonly CheckFinding[];
  /** Where the code cannot be followed. */
  readonly refusals: readonly Refusal[];
}

/** One code object, or a file about which there is something to say. */
export interface CheckEntry extends Place, Partial<Omit<CheckResult, "status">> {
  /** Its path inside the folder that was given, or else its file name. */
  readonly name: string;
  /** `unopened`: it may hold code that is out of reach. `error`: it cannot be read. */
  readonly status: CheckResult["status"] | "skipped" | "unopened" | "error";
  /** Without those that a baseline covers. */
  readonly findings: readonly CheckFinding[];
  /** How many a baseline covers. */
  readonly known?: number;
  /** Why it is skipped, unopened or an error. */
  readonly reason?: string;
  readonly notices?: readonly string[];
}

export interface RuleTotal extends Pick<CheckFinding, "rule" | "severity"> {
  readonly findings: number;
  readonly objects: number;
}

/** How many findings there are of each severity and rule, in order of first appearance. */
export function countFindings(findings: readonly CheckFinding[]): { readonly first: CheckFinding; count: number }[] {
  const kinds: { first: CheckFinding; count: number }[] = [];
  for (const finding of findings) {
    // An object has few kinds, and its findings come sorted, so the search ends at once.
    let n = kinds.length - 1;
    while (n >= 0 && (kinds[n].first.rule !== finding.rule || kinds[n].first.severity !== finding.severity)) n--;
    if (n < 0) kinds.push({ first: finding, count: 1 });
    else kinds[n].count++;
  }
  return kinds;
}

export class HazardTotals {
  readonly #totals = new Map<string, { -readonly [Key in keyof RuleTotal]: RuleTotal[Key] }>();

  /** Adds the findings of one object. */
  add(findings: readonly CheckFinding[]): void {
    for (const { first: { rule, severity }, count } of countFindings(findings)) {
      const total = entryOf(this.#totals, `${severity} ${rule}`, () => ({ rule, severity, findings: 0, objects: 0 }));
      total.findings += count;
      total.objects++;
    }
  }

  /** Errors first, and the commonest first. */
  get byRule(): RuleTotal[] {
    return [...this.#totals.values()].sort((a, b) =>
      Number(b.severity === "error") - Number(a.severity === "error") || b.findings - a.findings ||
      (a.rule < b.rule ? -1 : 1)
    );
  }
}
