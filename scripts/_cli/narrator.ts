/**
 * Tells people how a run went: trouble on standard error as it happens, then a summary.
 *
 * @module
 */

import { exists } from "../../lib/toolkit/files.ts";
import { placeName } from "../../lib/toolkit/finding.ts";
import {
  describeObstacle,
  describeStatuses,
  type Entry,
  isTroubleNotice,
  RUNTIME_ADVICE,
} from "../../lib/toolkit/reports.ts";
import { counted, printable } from "../../lib/toolkit/text.ts";
import type { FileResult, RunResult } from "../../lib/toolkit/trees.ts";
import { complain, note, warn } from "./failure.ts";
import { describeCounts, explainRefusals, explainRemaining, explainWarnings } from "./findings.ts";
import { describeFix, type HazardPrinter, totalsTable } from "./hazards.ts";
import { message } from "./output.ts";
import { table } from "./table.ts";
import { verdictLines } from "./verdict.ts";

/** A notice that many objects share is shown for this many, and counted for the rest. */
const SHOWN_PER_NOTICE = 2;

export interface NarratorSettings {
  /** Where results go. */
  readonly say: (line: string) => void;
  /** Whether a file in a folder gets a line even if all went well. */
  readonly isVerbose: boolean;
  readonly isDryRun: boolean;
  readonly hasSummary: boolean;
  /** Whether the command is the one that makes a tree fit to deploy. */
  readonly hasVerdict?: boolean;
  /** Whether notes are left out, and only trouble is told. */
  readonly isQuiet: boolean;
  /** Whether refusals and warnings are only counted. */
  readonly isBrief: boolean;
  /** For the findings that `check --fix` leaves. */
  readonly printer?: HazardPrinter;
}

export class Narrator {
  readonly #leftOut: string[] = [];
  #isForA0 = false;
  readonly #notices = new Map<string, number>();

  constructor(private readonly settings: NarratorSettings) {}

  tell({ path, isNamed, output, entries, isLeftOut }: FileResult): void {
    for (const entry of entries) {
      this.#tellTrouble(entry);
      if (isLeftOut) continue;
      this.#isForA0 ||= entry.status === "rewritten" && entry.isForA0 === true;
      const { say, printer, isVerbose } = this.settings;
      const line = (): string => `${printable(placeName(entry))}: ${this.#outcome(entry)}`;
      const { member, findings = [] } = entry;
      if (printer !== undefined && findings.some((finding) => printer.wants(finding))) {
        // What is left has the output's addresses.
        for (const each of [line(), ...printer.linesFor({ path: output ?? path, member }, findings)]) message(each);
      } else if (!this.settings.isBrief && (isVerbose || isNamed)) say(line());
    }
    if (!isLeftOut) return;
    const isStale = this.settings.hasSummary && output !== undefined && output !== path && exists(output);
    this.#leftOut.push(printable(isStale ? `${path} (an older ${output} is still there)` : path));
  }

  summarise(
    { fileCount, fitness, cost, totals, reused, records, recipeWarnings }: RunResult,
    isInPlace: boolean,
  ): void {
    const { say, hasSummary, hasVerdict, isDryRun, isQuiet, isBrief, printer } = this.settings;
    const { statuses, passes, refusals, mended, findings } = totals;
    const { duplicates, cached, resumed } = reused;
    const list = (heading: string, lines: readonly string[]): void => {
      if (lines.length > 0) { for (const line of ["", heading, ...lines.map((line) => `  ${line}`)]) say(line); }
    };
    const counts = (rows: typeof passes, unit: string): string[] =>
      table(
        rows.map((
          [name, { sites, objects }],
        ) => [printable(name), sites, `${unit}${sites === 1 ? "" : "s"} in ${counted(objects, "object")}`]),
      );
    const reuse = [
      ...duplicates > 0 ? [`${duplicates} from identical objects`] : [],
      ...cached > 0 ? [`${cached} from the cache`] : [],
      ...resumed > 0 ? [`${resumed} from the interrupted run`] : [],
    ];
    for (const warning of recipeWarnings) warn(warning);
    for (const [notice, count] of this.#notices) {
      const more = count - SHOWN_PER_NOTICE;
      if (more > 0) complain(`note, for ${counted(more, "more object")}: ${printable(notice)}`);
    }
    if (hasSummary) {
      for (const line of verdictLines(hasVerdict ? fitness : undefined, cost, { isDryRun, isBrief })) say(line);
      say(`In ${counted(fileCount, "file")}: ${describeStatuses(statuses) || "no code objects"}`);
    }
    if (reuse.length > 0) say(`Results reused: ${reuse.join(", ")}`);
    if (!isQuiet) { for (const path of records) note("It now has the new files' hashes", path); }
    // No file's own message has told of this, since it shows only at the end.
    const splitOff = fitness.obstacles.find(({ kind }) => kind === "split-off");
    if (isQuiet && splitOff !== undefined) warn(describeObstacle(splitOff));
    const needsAdvice = hasVerdict && fitness.isAboutA0 && this.#isForA0 && !isDryRun;
    if (!hasSummary) return needsAdvice && !isQuiet ? note(RUNTIME_ADVICE[0]) : undefined;
    if (printer === undefined) list("Sites by pass:", counts(passes, "site"));
    list(isDryRun ? "Would be mended:" : "Mended:", counts(mended, "finding"));
    list("Findings that are left:", totalsTable(findings));
    list("Refusals by cause:", counts(refusals, "place"));
    if (!isBrief) list(isInPlace ? "Left as they were:" : "Left out:", this.#leftOut);
    if (needsAdvice) { for (const line of ["", ...RUNTIME_ADVICE]) say(line); }
    if (isDryRun) say("\nThis was a dry run: nothing was written.");
  }

  #outcome({ status, siteCounts = {}, reason, processor, mended, findings = [] }: Entry): string {
    if (mended !== undefined) return describeFix(mended, findings, this.settings.isDryRun);
    const sites = describeCounts(Object.entries(siteCounts));
    const verb = this.settings.isDryRun ? "would be rewritten" : "rewritten";
    if (status === "rewritten") return `${verb}, ${sites}`;
    if (status === "partial") return `${verb} in part, ${sites}`;
    if (status === "unchanged") {
      return processor?.endsWith("-strict") ? `unchanged, built for ${processor}` : "unchanged";
    }
    return reason === undefined ? status : `${status}. ${printable(reason)}`;
  }

  #tellTrouble(entry: Entry): void {
    const name = placeName(entry);
    const { isQuiet, isBrief } = this.settings;
    if (entry.status === "error") complain(entry.reason!, name);
    if (entry.status === "unopened") complain(`not rewritten. ${printable(entry.reason!)}`, name);
    explainRefusals(name, "refused", entry.refusals ?? [], isBrief);
    explainRemaining(name, entry.remaining ?? []);
    explainWarnings(name, entry.warnings ?? [], isBrief);
    for (const notice of entry.notices ?? []) {
      if ((isQuiet || isBrief) && !isTroubleNotice(notice)) continue;
      const count = (this.#notices.get(notice) ?? 0) + 1;
      this.#notices.set(notice, count);
      if (count <= SHOWN_PER_NOTICE) note(notice, name);
    }
  }
}
