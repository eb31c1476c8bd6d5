/**
 * Tells people what `check` found: each object as it comes, then totals.
 *
 * @module
 */

import type { CheckEntry, CheckRun } from "../../lib/toolkit/checking.ts";
import { placeName } from "../../lib/toolkit/finding.ts";
import { counted, printable } from "../../lib/toolkit/text.ts";
import type { Manner } from "./batch.ts";
import { complain, note } from "./failure.ts";
import { explainRefusals } from "./findings.ts";
import { describeHazards, type HazardPrinter, totalsTable } from "./hazards.ts";
import { countsOf } from "./totals.ts";

/** `say` takes results. An entry that `isListed` gets a line even if it has no finding to show. */
export function tellEntry(
  entry: CheckEntry,
  say: (line: string) => void,
  printer: HazardPrinter,
  isListed: boolean,
  { summary, quiet }: Manner,
): void {
  const name = placeName(entry);
  if (entry.status === "error") complain(entry.reason!, name);
  else if (entry.status === "unopened") complain(`not checked. ${printable(entry.reason!)}`, name);
  else {
    const lines = printer.linesFor(entry, entry.findings);
    if (lines.length > 0 || isListed) say(printable(`${name}: ${outcomeOf(entry)}`));
    for (const line of lines) say(line);
  }
  explainRefusals(name, "code cannot be followed", entry.refusals ?? [], summary);
  for (const notice of summary || quiet ? [] : entry.notices ?? []) note(notice, name);
}

function outcomeOf({ status, reason, findings, known = 0 }: CheckEntry): string {
  if (status === "skipped") return `skipped. ${reason}`;
  const none = known > 0 ? "nothing new" : status === "clean" ? "clean" : "no finding";
  return (describeHazards(findings) || none) + (status === "incomplete" ? " in the code that could be followed" : "");
}

export function describeTotals({ statuses, totals }: CheckRun): string[] {
  const { clean, hazards, incomplete, skipped, unopened, error } = statuses;
  const sums = ["error", "warning"].map((noun) =>
    counted(totals.reduce((sum, { severity, findings }) => sum + (severity === noun ? findings : 0), 0), noun)
  );
  const gaps = [
    ...countsOf("object", { "checked only in part": incomplete, skipped }),
    ...countsOf("input", { "not opened": unopened, failed: error }),
  ];
  const checked = `${counted(clean + hazards + incomplete, "object")} checked: ${sums.join(", ")}`;
  return [
    gaps.length > 0 ? `${checked}; ${gaps.join(", ")}` : checked,
    ...totalsTable(totals).map((row) => `  ${row}`),
  ];
}

export function describeBaseline({ known, notFound }: NonNullable<CheckRun["baseline"]>): string {
  const gone = notFound > 0 ? `, and has ${notFound} more that this run did not find` : "";
  return `The baseline covers ${counted(known, "finding")}${gone}.`;
}
