/**
 * A whole run of `transpile`. LLVM's tools run side by side; all else happens on the main thread. Results are told in
 * the order of the inputs.
 *
 * @module
 */

import { identify, isArchive } from "../container/identify.ts";
import { InputError } from "../support/errors.ts";
import { describeError } from "../support/system/failure.ts";
import { PIPE, statIfAny } from "../support/system/read.ts";
import { type Destination, stampOf } from "./destination.ts";
import { inOrder } from "./in_order.ts";
import { LinkSurvey } from "./links.ts";
import { checkOutputs, chooseDestination, type Outputs } from "./outputs.ts";
import { boundsFor } from "./pool.ts";
import { fingerprintOf, hashesNeeded, recordSettings, updateRecordsOf, type Written } from "./records.ts";
import { type Severity, worseOf } from "./severity.ts";
import { survey } from "./survey.ts";
import { requireLaunch, SOURCES, transpileFile, type TranspileRecord, type TranspileSetup } from "./transpile_file.ts";
import { coveredBy, type Item, listInputs } from "./walk.ts";

/** Exactly one of `output`, `outDir`, `inPlace` and `dryRun` must be given. */
export interface TranspileRunOptions extends Outputs {
  /** Patterns of the files and folders to copy without a look inside. */
  readonly exclude?: readonly string[];
  /** Called for each file, in the order of the inputs. */
  readonly onFile?: (file: TranspiledFile) => void;
}

export interface TranspileEntry extends TranspileRecord {
  readonly path: string;
  /** Whether the file, as it was written, has code for the target in this place. */
  readonly ok: boolean;
  readonly to: string;
  /** Undefined if nothing was written. */
  readonly output: string | undefined;
}

export interface TranspiledFile {
  readonly path: string;
  /** Whether nothing was written for it, or would have been. */
  readonly isLeftOut: boolean;
  readonly severity: Severity;
  /** One for each gfx1250 object, and for what cannot be opened or read. */
  readonly entries: readonly TranspileEntry[];
  readonly notices: readonly string[];
}

export interface TranspileRun {
  /** The worst of any file. Only `done` means that all the gfx1250 code was dealt with. */
  readonly severity: Severity;
  readonly fileCount: number;
  /** Of all files. */
  readonly entries: readonly TranspileEntry[];
}

interface Run {
  readonly setup: TranspileSetup;
  readonly destination: Destination;
  readonly links: LinkSurvey;
  readonly isInPlace: boolean;
  readonly isOneFile: boolean;
  readonly hashes: readonly string[];
  readonly written: Written[];
}

export async function runTranspile(
  inputs: readonly string[],
  options: TranspileRunOptions,
  setup: TranspileSetup,
): Promise<TranspileRun> {
  checkOutputs(options);
  const listing = await listInputs(inputs, options.exclude);
  const files = listing.items.filter(({ kind }) => kind !== "folder");
  const isOneFile = listing.roots.length === 0 && files.length === 1;
  if (!isOneFile && (setup.member ?? setup.options.kernels) !== undefined) {
    throw new InputError("A member or kernels can be chosen only in a single file");
  }
  const existing = options.output === undefined || options.output === PIPE ? undefined : statIfAny(options.output);
  if (existing?.isFile && files.some(({ inode }) => inode === `${existing.dev}:${existing.ino}`)) {
    throw new InputError("The output would overwrite the input");
  }
  const destination = chooseDestination(options, listing);
  // In a new folder, a link to another input would still lead to the old code.
  const links = new LinkSurvey(options.outDir === undefined ? coveredBy(listing) : [], SOURCES);
  const run: Run = {
    setup,
    destination,
    links,
    isInPlace: options.inPlace ?? false,
    isOneFile,
    hashes: hashesNeeded(listing, destination),
    written: [],
  };
  const entries: TranspileEntry[] = [];
  let severity = "done" as Severity;
  const tell = (file: TranspiledFile): void => {
    severity = worseOf(severity, file.severity);
    for (const entry of file.entries) entries.push(entry);
    options.onFile?.(file);
  };
  await destination.open?.();
  await inOrder(files, { ...boundsFor(setup.jobs), count: setup.jobs }, (item) => runFile(item, run), tell);
  for (const { path, failure } of await updateRecordsOf(run.written, recordSettings(files, destination, options))) {
    const { to } = setup.options;
    const own: TranspileEntry[] = failure
      ? [{ path, status: "error", reason: failure.message, ok: false, to, output: undefined }]
      : [];
    const notices = failure ? [] : ["It now has the new files' hashes"];
    tell({ path, isLeftOut: false, severity: failure?.severity ?? "done", entries: own, notices });
  }
  destination.close?.();
  if (entries.length === 0) throw new InputError("Found no gfx1250 code in the inputs");
  requireLaunch(entries, setup);
  return { severity, fileCount: files.length, entries };
}

/** Never throws: a failure becomes an entry. */
async function runFile(item: Item, run: Run): Promise<TranspiledFile> {
  const { setup, destination, links, isInPlace, isOneFile, hashes, written } = run;
  const records: TranspileRecord[] = [], notices: string[] = [];
  const has = (wanted: TranspileRecord["status"]): boolean => records.some(({ status }) => status === wanted);
  let severity: Severity = "done", isLeftOut = true;
  try {
    if (item.kind === "special") notices.push("It is a device, socket or named pipe, and is passed over");
    else {
      const stamp = stampOf(item.source), isNamed = item.root === undefined;
      const found = item.kind === "link" ? { record: await links.recordOf(item) } : await survey(item, SOURCES);
      const isBare = found.bytes !== undefined && (found.container ?? found.record) === undefined;
      if (isInPlace && (isBare || setup.member !== undefined)) {
        throw new InputError("In place, a bare object would replace its gfx1250 source: give an output file or folder");
      }
      const outcome = await transpileFile(found, setup);
      for (const record of outcome.records) records.push(record);
      const isArchived = found.bytes !== undefined && isArchive(identify(found.bytes).kind);
      if (isNamed && !item.isExcluded && !isArchived && records.length === 0) {
        throw new InputError("The file has no gfx1250 code");
      }
      if (isOneFile) requireLaunch(records, setup);
      // A file that the user named is wanted for its code, and a copy would pass for a port.
      isLeftOut = has("refused") || isNamed && has("unopened") && !has("present") && outcome.output === undefined;
      if (!isLeftOut) {
        const { bytes } = found, path = destination.pathFor(item);
        const old = isInPlace && outcome.output ? await fingerprintOf(bytes!, hashes) : item.source;
        const notice = outcome.output === undefined
          ? destination.keep(item, found.bytes)
          : await destination.write(item, outcome.output, stamp);
        if (path !== undefined && outcome.output !== undefined) written.push({ path, old });
        notices.push(...outcome.notices, ...notice ? [notice] : []);
      }
    }
  } catch (error) {
    const failure = describeError(error);
    severity = failure.severity;
    isLeftOut = true;
    records.push({ status: "error", reason: failure.message });
  }
  if (has("refused") || has("unopened")) severity = worseOf(severity, "failed");
  if (records.some(({ failures }) => failures?.some(({ reason }) => reason === "bad-input"))) {
    severity = worseOf(severity, "badInput");
  }
  const { path } = item, { to } = setup.options, output = isLeftOut ? undefined : destination.pathFor(item);
  const entries = records.map((record): TranspileEntry => {
    const isNew = record.status === "added" || record.status === "transpiled";
    const ok = !isLeftOut && (isNew || record.status === "present");
    return { path, ...record, status: isLeftOut && isNew ? "withheld" : record.status, ok, to, output };
  });
  return { path, isLeftOut: isLeftOut && item.kind !== "special", severity, entries, notices };
}
