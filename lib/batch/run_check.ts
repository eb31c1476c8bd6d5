/**
 * A whole run of `check`, with its baseline and its SARIF log.
 *
 * @module
 */

import { HEAD_SIZE, identify } from "../container/identify.ts";
import type { RuleChoice } from "../hazard/check.ts";
import { Baseline } from "../report/baseline.ts";
import { type CheckEntry, HazardTotals, type RuleTotal } from "../report/hazards.ts";
import { type RuleMetadata, SarifLog } from "../report/sarif.ts";
import { InputError } from "../support/errors.ts";
import { accessFor, type Channels, type Content, writeOutput } from "../support/system/files.ts";
import { folderOf, realPath } from "../support/system/paths.ts";
import { PIPE, readInput, readStart, statIfAny } from "../support/system/read.ts";
import { printable } from "../support/text.ts";
import { checkObject } from "./check_job.ts";
import { examineListing } from "./examine.ts";
import { unpackFindings } from "./packed_findings.ts";
import { poolSettings } from "./pool.ts";
import { type Severity, worseOf } from "./severity.ts";
import { listInputs, pathsTo } from "./walk.ts";

export interface CheckRunOptions extends Channels {
  /** Threads. The default is one per core, up to 8, for 16 MiB of input or more. */
  readonly jobs?: number;
  /** Patterns of the files and folders to pass over. */
  readonly exclude?: readonly string[];
  /** Whether a warning fails the run too. */
  readonly warningsAsErrors?: boolean;
  /** A file whose findings are left out. */
  readonly baseline?: string;
  /** Where to write a baseline of all findings, which then do not fail the run. It is not written after bad input. */
  readonly writeBaseline?: string;
  /** Where to write a SARIF log, or `-`. */
  readonly sarif?: string;
  /** Called for each object, and all that is skipped, unopened or broken, in the order of the inputs. */
  readonly onEntry?: (entry: CheckEntry) => void;
}

export interface CheckRun {
  /** Only `done` means that all the code was checked, and has no error that a baseline lacks. */
  readonly severity: Severity;
  /** How many entries have each status. */
  readonly statuses: Readonly<Record<CheckEntry["status"], number>>;
  readonly totals: readonly RuleTotal[];
  /** How many findings the baseline covered, and how many more it has that were not found. */
  readonly baseline?: { readonly known: number; readonly notFound: number };
  /** How many findings went into a new baseline. Undefined if none was written. */
  readonly written?: number;
}

export interface CheckSetup {
  readonly choice: RuleChoice;
  /** For the SARIF log. */
  readonly rules: readonly RuleMetadata[];
  readonly workerUrl: string | undefined;
}

export async function runCheck(
  inputs: readonly string[],
  options: CheckRunOptions,
  { choice, rules, workerUrl }: CheckSetup,
): Promise<CheckRun> {
  checkUsage(inputs, options);
  const { onWarning, stdout } = options;
  const old = options.baseline === undefined ? undefined : await readBaseline(options.baseline);
  const fresh = options.writeBaseline === undefined ? undefined : new Baseline();
  const log = options.sarif === undefined ? undefined : new SarifLog(rules);
  const listing = await listInputs(inputs, options.exclude);
  const settings = poolSettings(listing.items.filter(({ kind }) => kind !== "folder"), workerUrl, options.jobs);

  const totals = new HazardTotals();
  const statuses = { clean: 0, hazards: 0, incomplete: 0, skipped: 0, unopened: 0, error: 0 };
  const sources = new Set<string>();
  let severity: Severity = "done";
  let known = 0;
  const entries = examineListing(listing, settings, ({ bytes }) => ({
    order: { kind: "check", choice },
    runHere: () => checkObject(bytes, choice),
    unpack: unpackFindings,
  }));
  for await (const checked of entries) {
    const whole = { ...checked.entry, findings: "findings" in checked.entry ? checked.entry.findings : [] };
    const entry: CheckEntry = old?.subtractFrom(whole) ?? whole;
    const fails = entry.findings.some((finding) => finding.severity === "error" || options.warningsAsErrors);
    severity = worseOf(worseOf(severity, checked.severity), fails && fresh === undefined ? "failed" : "done");
    if (log !== undefined || fresh !== undefined) { for (const path of pathsTo(checked.item)) sources.add(path); }
    statuses[entry.status]++;
    known += entry.known ?? 0;
    totals.add(entry.findings);
    fresh?.add(entry);
    if (log !== undefined) await log.add(entry);
    options.onEntry?.(entry);
  }

  const save = (path: string, content: Content): void =>
    writeOutput(path, content, { onWarning, stdout, access: accessFor([...sources], path, onWarning) });
  if (log !== undefined) save(options.sarif!, log.text());
  // It would lack the findings of what could not be read.
  const complete = statuses.error === 0 ? fresh : undefined;
  if (complete !== undefined) save(options.writeBaseline!, complete.text());
  const baseline = old && { known, notFound: old.size };
  return { severity, statuses, totals: totals.byRule, baseline, written: complete?.size };
}

async function readBaseline(path: string): Promise<Baseline> {
  return (await import("../report/parse_baseline.ts")).parseBaseline(readInput(path), path);
}

function checkUsage(inputs: readonly string[], { baseline, writeBaseline, sarif }: CheckRunOptions): void {
  if (baseline !== undefined && writeBaseline !== undefined) {
    throw new InputError("Either use a baseline or write one, not both");
  }
  if (baseline === PIPE && inputs.includes(PIPE)) throw new InputError("Standard input can be read only once");
  if (writeBaseline === PIPE && sarif === PIPE) throw new InputError("Only one output can be standard output");
  const outputs = [writeBaseline, sarif].filter((path) => path !== undefined).filter((path) => path !== PIPE);
  const taken = [...inputs, ...baseline === undefined ? [] : [baseline]].map(realPath);
  for (const path of outputs) {
    if (path === "") throw new InputError("The name of an output is empty");
    const fault = taken.includes(realPath(path)) ? "this run has another use for it" : whyNotWritten(path);
    if (fault !== undefined) throw new InputError(printable(`Cannot write ${path}: ${fault}`));
    taken.push(realPath(path));
  }
}

/** With an option's value left out, the first input would be taken for the output. */
function whyNotWritten(path: string): string | undefined {
  const existing = statIfAny(path);
  if (existing === undefined) return statIfAny(folderOf(path))?.isDirectory ? undefined : "there is no such folder";
  if (existing.isDirectory) return "it is a folder";
  const identity = existing.isFile ? identify(readStart(path, HEAD_SIZE)) : undefined;
  return identity && identity.kind !== "other" ? `it is ${identity.description}; choose another name` : undefined;
}
