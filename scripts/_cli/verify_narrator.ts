/**
 * Tells people what `verify` found: each object as it comes, and of two folders the verdict.
 *
 * @module
 */

import { placeName } from "../../lib/toolkit/finding.ts";
import { RUNTIME_ADVICE } from "../../lib/toolkit/reports.ts";
import { counted, printable } from "../../lib/toolkit/text.ts";
import {
  type Audit,
  type Check,
  describeNote,
  describeUncompared,
  describeViolation,
  type FolderCheck,
  type FolderVerdict,
} from "../../lib/toolkit/verifying.ts";
import type { Manner } from "./batch.ts";
import { reportFailure } from "./failure.ts";
import { flush, message, print, printJson } from "./output.ts";
import { Exit, raiseStatus } from "./status.ts";
import { countsOf } from "./totals.ts";
import { verdictLines } from "./verdict.ts";

const NOT_RUN_SHOWN = 10;

export function showCheck(check: Check, manner: Manner): void {
  show(check, manner);
  flush();
}

/** What went well is only counted, unless all is asked for. */
export function showInFolder(check: FolderCheck, manner: Manner): void {
  const { json, summary, verbose } = manner;
  if (check.kind === "error") {
    const { message: reason } = reportFailure(check.error, placeName(check));
    if (json) printJson({ path: check.path, member: check.member, status: "error", reason });
  } else if (check.kind === "path") {
    const { path, member, status, processor, reason } = check;
    const isTrouble = status !== "skipped" && status !== "excluded";
    if (json) printJson({ path, member, status, processor, reason });
    else if (!summary && (isTrouble || verbose)) print(printable(`${placeName(check)}: ${status}. ${reason}`));
  } else if (check.kind === "container" || check.plan !== undefined) {
    const isTrouble = check.kind === "container" || ["failed", "incomplete"].includes(check.audit.status);
    if (json || (!summary && (isTrouble || verbose))) show(check, manner);
  }
  flush();
}

export function summariseFolders(verdict: FolderVerdict, { json, summary }: Manner): void {
  const { severity, fitness, cost, fileCount, statuses, kernels: { total, executed } } = verdict;
  const lines = [
    ...verdictLines(fitness, cost, { isBrief: summary }),
    `In ${counted(fileCount, "file")}: ${countsOf("object", statuses).join(", ") || "no object was checked"}`,
    ...statuses.passed === 0 ? [] : [
      total === 0
        ? "No kernel was run, so no results were compared."
        : `In the emulator, the results of ${executed} of ${counted(total, "kernel")} were compared` +
          (executed < total ? "; --verbose says why no more." : "."),
    ],
    ...severity === "done" && fitness.isAboutA0 && cost.objects > 0 ? ["", ...RUNTIME_ADVICE] : [],
  ];
  for (const line of lines) (json ? message : print)(line);
}

function show(check: Check, { json, summary: isBrief }: Manner): void {
  const { path, member } = check;
  if (check.kind === "error") return void reportFailure(check.error, placeName(check));
  if (check.kind === "container") {
    const { differences } = check;
    raiseStatus(Exit.failed);
    if (json) return printJson({ path, summary: "failed", status: "failed", differences });
    return print([`${printable(path)}: failed, outside its code objects`, ...isBrief ? [] : differences].join("\n  "));
  }
  const { audit } = check;
  if (audit.status === "failed" || audit.status === "incomplete") raiseStatus(Exit.failed);
  const summary = headline(audit);
  if (json) printJson({ path, member, summary, ...audit });
  else print([`${printable(placeName(check))}: ${summary}`, ...isBrief ? [] : details(audit)].join("\n  "));
}

/** A plain `passed` means that everything was compared, and nothing was left. */
function headline({ status, errataLeft, isFix, patch, isProfile, execution }: Audit): string {
  if (status !== "passed") return status;
  const cause = isFix
    ? "check --fix leaves"
    : patch
    ? "patch leaves"
    : isProfile
    ? "profile leaves"
    : "skipped passes leave";
  const caveats = [
    errataLeft && `it is not fit for A0, as ${cause} errata`,
    patch?.mayRace && "the waits between its accesses to memory were not checked",
    execution === undefined ? "no values were compared" : describeUncompared(execution),
  ].filter((caveat) => caveat);
  return caveats.length === 0 ? status : `passed, but ${caveats.join(", and ")}`;
}

function details({ status, lineage, otherRecipe, static: verdict, execution }: Audit): string[] {
  return [
    ...lineage === undefined ? [] : [printable(lineage)],
    ...verdict === undefined ? [] : staticLines(verdict),
    ...execution === undefined ? [] : executionLines(execution),
    ...otherRecipe === undefined || status !== "failed" ? [] : [
      `note: it was made with other settings (recipe ${
        printable(otherRecipe)
      }); if they skip or add passes, give them here`,
    ],
  ];
}

function staticLines({ violations, instructions, sites, farJumps }: NonNullable<Audit["static"]>): string[] {
  const scope = [counted(instructions, "instruction"), counted(sites, "site"), counted(farJumps, "far jump")];
  const outcome = violations.length === 0 ? "no violation" : counted(violations.length, "violation");
  return [`static: ${outcome} in ${scope.join(", ")}`, ...violations.map((each) => `  ${describeViolation(each)}`)];
}

function executionLines(verdict: NonNullable<Audit["execution"]>): string[] {
  const { failures, notRun, advice, sites, routes, kernels, wordsCompared } = verdict;
  const tallies = ([[sites, "site"], [routes, "route"], [kernels, "kernel"]] as const)
    .map(([{ executed, total }, noun]) => `${executed} of ${counted(total, noun)}`);
  const outcome = failures.length === 0 ? "no difference" : counted(failures.length, "failure");
  const shown = notRun.toSorted((a, b) => Number(b.isRequired) - Number(a.isRequired)).slice(0, NOT_RUN_SHOWN);
  const more = notRun.length - shown.length;
  return [
    `executed: ${outcome} in ${tallies.join(", ")}; ${counted(wordsCompared, "stored word")} compared`,
    ...failures.map((note) => `  ${describeNote(note)}`),
    ...shown.map((note) => `  ${note.subject === "kernel" ? "not compared" : "not run"}: ${describeNote(note)}`),
    ...more > 0 ? [`  and ${more} more; --json has them all`] : [],
    ...advice === undefined ? [] : [advice],
  ];
}
