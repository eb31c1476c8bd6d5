/**
 * Tells people how a run went: trouble on standard error as it happens, then a summary.
 *
 * @module
 */

import type { Entry } from "../../lib/report/format.ts";
import { Totals } from "../../lib/report/totals.ts";
import { counted, printable } from "../../lib/support/text.ts";
import { complain } from "./failure.ts";
import { statIfAny } from "../../lib/support/system/files.ts";
import { describeCounts, explainRefusals, explainRemaining, explainWarnings } from "./findings.ts";
import { placeName } from "./objects.ts";
import { table } from "./table.ts";
import type { FileJob } from "../../lib/batch/file_job.ts";
import type { Rewriter } from "../../lib/batch/rewriter.ts";

/** A notice that many objects share is shown for this many, and counted for the rest. */
const SHOWN_PER_NOTICE = 2;

export interface NarratorSettings {
  /** Where results go. */
  readonly say: (line: string) => void;
  /** Whether a file in a folder gets a line even if all went well. */
  readonly isVerbose: boolean;
  readonly isDryRun: boolean;
  readonly hasSummary: boolean;
}

export class Narrator {
  readonly #totals = new Totals();
  readonly #leftOut: string[] = [];
  readonly #unopened = new Set<string>();
  readonly #notices = new Map<string, number>();
  #files = 0;

  constructor(private readonly settings: NarratorSettings) {}

  /** `output` is where the file belongs, whether or not it got there. */
  tell({ item, entries, isLeftOut }: FileJob, output: string | undefined): void {
    this.#files++;
    for (const entry of entries) {
      this.#totals.add(entry);
      this.#tellTrouble(entry);
      const isListed = this.settings.isVerbose || item.root === undefined;
      if (isListed && !isLeftOut) this.settings.say(`${printable(placeName(entry))}: ${this.#outcome(entry)}`);
    }
    if (!isLeftOut) return;
    const isStale = this.settings.hasSummary && output !== undefined && output !== item.path && statIfAny(output);
    this.#leftOut.push(printable(isStale ? `${item.path} (an older ${output} is still there)` : item.path));
  }

  summarise({ duplicates, cached, resumed }: Rewriter["reused"], isInPlace: boolean): void {
    const { say, hasSummary, isDryRun } = this.settings;
    const { statuses, passes, refusals } = this.#totals;
    const list = (heading: string, lines: readonly string[]): void => {
      if (lines.length > 0) { for (const line of ["", heading, ...lines.map((line) => `  ${line}`)]) say(line); }
    };
    const counts = (rows: typeof passes): string[] =>
      table(rows.map(([name, { sites, objects }]) => [printable(name), sites, `in ${counted(objects, "object")}`]));
    const reuse = [
      ...duplicates > 0 ? [`${duplicates} from identical objects`] : [],
      ...cached > 0 ? [`${cached} from the cache`] : [],
      ...resumed > 0 ? [`${resumed} from the interrupted run`] : [],
    ];
    for (const [notice, count] of this.#notices) {
      const more = count - SHOWN_PER_NOTICE;
      if (more > 0) complain(`note, for ${counted(more, "more object")}: ${printable(notice)}`);
    }
    if (hasSummary) {
      const found = statuses.map(([status, count]) => `${count} ${status === "error" ? "failed" : status}`);
      say(`${counted(this.#files, "file")}: ${found.join(", ") || "no code objects"}`);
    }
    if (reuse.length > 0) say(`Results reused: ${reuse.join(", ")}`);
    if (!hasSummary) return;
    list("Sites by pass:", counts(passes));
    list("Refusals by cause:", counts(refusals));
    list(isInPlace ? "Left as they were:" : "Left out:", this.#leftOut);
    list("Not opened, so any gfx1250 code in them is unchanged (--exclude accepts that):", [...this.#unopened]);
    if (isDryRun) say("\nThis was a dry run: nothing was written.");
  }

  #outcome({ status, siteCounts = {}, reason, processor }: Entry): string {
    const sites = describeCounts(Object.entries(siteCounts));
    const verb = this.settings.isDryRun ? "would be rewritten" : "rewritten";
    if (status === "rewritten") return `${verb}, ${sites}`;
    if (status === "partial") return `${verb} in part, ${sites}`;
    if (status === "unchanged") return processor === "gfx1250" ? "unchanged" : `unchanged, built for ${processor}`;
    return reason === undefined ? status : `${status}. ${printable(reason)}`;
  }

  #tellTrouble(entry: Entry): void {
    const name = placeName(entry);
    if (entry.status === "error") complain(entry.reason!, name);
    if (entry.status === "unopened") {
      complain(`not rewritten. ${printable(entry.reason!)}`, name);
      this.#unopened.add(printable(entry.path));
    }
    explainRefusals(name, "refused", entry.refusals ?? []);
    explainRemaining(name, entry.remaining ?? []);
    explainWarnings(name, entry.warnings ?? []);
    for (const notice of entry.notices ?? []) {
      const count = (this.#notices.get(notice) ?? 0) + 1;
      this.#notices.set(notice, count);
      if (count <= SHOWN_PER_NOTICE) complain(`note: ${printable(notice)}`, name);
    }
  }
}
