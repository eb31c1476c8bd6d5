/**
 * Tells people what `transpile` made, what it compared, and what it did not.
 *
 * @module
 */

import { placeName } from "../../lib/toolkit/finding.ts";
import { demangle } from "../../lib/toolkit/names.ts";
import { counted, printable } from "../../lib/toolkit/text.ts";
import type {
  KernelComparison,
  KernelProgress,
  TranspiledFile,
  TranspileEntry,
  TranspileRun,
} from "../../lib/toolkit/transpiling.ts";
import { complain, note } from "./failure.ts";
import { showStatusLine } from "./output.ts";
import { explainFailures } from "./raise_options.ts";

const REASONS_SHOWN = 5;
const ADVICE = "To compare a kernel, give a launch on which it ends and stores its results: " +
  "--launch, --groups, --group-size and --arg. A long one may need a larger --step-budget.";

export class TranspileNarrator {
  readonly #leftOut: string[] = [];

  /** `output` takes the results, if they are wanted. Trouble goes to standard error. */
  constructor(
    private readonly output: ((line: string) => void) | undefined,
    private readonly isExecuted: boolean,
    private readonly isQuiet: boolean = false,
  ) {}

  tell({ path, isLeftOut, entries, notices }: TranspiledFile): void {
    for (const entry of entries) {
      const name = placeName(entry), { status, reason, failures } = entry;
      if (status === "error") complain(reason!, name);
      else if (status === "unopened") complain(`not transpiled. ${printable(reason!)}`, name);
      else if (status === "refused") explainFailures(name, failures!);
      else if (!isLeftOut) this.#tellMade(name, entry);
    }
    for (const notice of this.isQuiet ? [] : notices) note(notice, path);
    if (isLeftOut) this.#leftOut.push(printable(path));
  }

  summarise({ fileCount, entries }: TranspileRun, isDryRun: boolean): void {
    const comparisons = entries.flatMap(({ ok, comparisons = [] }) => ok ? comparisons : []);
    if (fileCount > 1) {
      const counts = Array.from(
        Map.groupBy(entries, ({ status }) => status),
        ([status, { length }]) =>
          status === "error" || status === "unopened"
            ? `${counted(length, "input")} ${status === "error" ? "failed" : status}`
            : `${counted(length, "object")} ${status}`,
      );
      this.output?.(`In ${counted(fileCount, "file")}: ${counts.join(", ")}; ${describeCompared(comparisons)}`);
      if (this.#leftOut.length > 0) this.output?.(["Not written:", ...this.#leftOut].join("\n  "));
    }
    if (this.isExecuted && comparisons.some(({ status }) => status !== "same")) this.output?.(ADVICE);
    if (isDryRun) this.output?.("This was a dry run: nothing was written.");
  }

  #tellMade(name: string, entry: TranspileEntry): void {
    const uncompared = this.isExecuted && describeUncompared(entry.comparisons ?? []);
    if (this.output) this.output([`${printable(name)}: ${outcomeOf(entry)}`, ...this.#checks(entry)].join("\n  "));
    else if (uncompared) note(uncompared, name);
  }

  #checks({ mended, comparisons }: TranspileEntry): string[] {
    if (mended === undefined || comparisons === undefined) return [];
    const rules = Object.entries(mended).map((count) => count.join(" ")).join(", ");
    const hazards = `hazards: no error${rules && ` is left; mended ${rules}`}`;
    if (!this.isExecuted) return [hazards, "not executed, so no values were compared"];
    const sum = (key: "words" | "inexactWords"): number => comparisons.reduce((total, each) => total + each[key], 0);
    const inexact = sum("inexactWords") > 0 ? `, ${sum("inexactWords")} of them only as NaNs or approximations` : "";
    const remarks = comparisons.filter(({ reason }) => reason !== undefined).sort((a, b) => a.launches - b.launches);
    const more = remarks.length - REASONS_SHOWN;
    return [
      hazards,
      `executed: ${describeCompared(comparisons)}; ${counted(sum("words"), "stored word")} agree${inexact}`,
      ...remarks.slice(0, REASONS_SHOWN).map(({ kernel, status, reason }) =>
        printable(
          `  ${status === "same" ? "not compared in every launch" : "not compared"}: ${demangle(kernel)}: ${reason}`,
        )
      ),
      ...more > 0 ? [`  and ${more} more; --json has them all`] : [],
    ];
  }
}

function outcomeOf({ status, to, member, kernels = [], reason, comparisons = [] }: TranspileEntry): string {
  if (status === "present") return `nothing added. ${printable(reason!)}`;
  const code = `${counted(kernels.length, "kernel")} for ${to}`;
  const done = status === "added" ? `added ${code}` : `made ${code}${member === undefined ? "" : ", as a bare object"}`;
  const uncompared = describeUncompared(comparisons);
  return uncompared ? `${done}, but ${uncompared}` : done;
}

function describeUncompared(comparisons: readonly KernelComparison[]): string | undefined {
  const left = comparisons.filter(({ status }) => status !== "same").length;
  return left > 0 ? `the results of ${left} of ${counted(comparisons.length, "kernel")} were not compared` : undefined;
}

function describeCompared(comparisons: readonly KernelComparison[]): string {
  const same = comparisons.filter(({ status }) => status === "same").length;
  return `${same} of ${counted(comparisons.length, "kernel")} compared`;
}

export function showProgress({ raised, lowered, checked }: KernelProgress): void {
  showStatusLine(`${counted(raised, "kernel")} raised, ${lowered} lowered, ${checked} checked`);
}
