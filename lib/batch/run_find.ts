/**
 * A whole run of `find`.
 *
 * @module
 */

import type { Place } from "../container/place.ts";
import type { SearchSpec } from "../recipe/search.ts";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { examineListing } from "./examine.ts";
import { findInObject, type FindResult, searchFor } from "./find_job.ts";
import { poolSettings } from "./pool.ts";
import { type Severity, worseOf } from "./severity.ts";
import { listInputs } from "./walk.ts";

/** One code object, or a file about which there is something to say. */
export interface FindEntry extends Place, Partial<Omit<FindResult, "status">> {
  /** Its path inside the folder that was given, or else its file name. */
  readonly name: string;
  /** `unopened`: it may hold code that is out of reach. `error`: it cannot be read. */
  readonly status: FindResult["status"] | "skipped" | "unopened" | "error";
  readonly matches: FindResult["matches"];
  readonly notices?: readonly string[];
}

export interface FindRunOptions {
  /** Threads. The default is one per core, up to 8, for 16 MiB of input or more. */
  readonly jobs?: number;
  /** Patterns of the files and folders to pass over. */
  readonly exclude?: readonly string[];
  /** Called for each object, and all that is skipped, unopened or broken, in the order of the inputs. */
  readonly onEntry?: (entry: FindEntry) => void;
}

export interface FindRun {
  /** Only `done` means that all the code was searched. */
  readonly severity: Severity;
  /** How many entries have each status. */
  readonly statuses: Readonly<Record<FindEntry["status"], number>>;
  readonly matches: number;
  /** How many objects have any. */
  readonly objects: number;
}

/** @throws {InputError} If the search suits none of the objects, or its `kernel` is in none. */
export async function runFind(
  inputs: readonly string[],
  spec: SearchSpec,
  { jobs, exclude, onEntry }: FindRunOptions,
  workerUrl: string | undefined,
): Promise<FindRun> {
  searchFor(spec).requireSomeTarget();
  const listing = await listInputs(inputs, exclude);
  const settings = poolSettings(listing.items.filter(({ kind }) => kind !== "folder"), workerUrl, jobs);
  const entries = examineListing(listing, settings, ({ bytes, path, member }) => ({
    order: { kind: "find", spec, place: { path, member } },
    runHere: () => findInObject(bytes, { path, member }, spec),
  }));
  const statuses = { searched: 0, incomplete: 0, unsuited: 0, skipped: 0, unopened: 0, error: 0 };
  const totals = { severity: "done" as Severity, statuses, matches: 0, objects: 0 };
  let functions = 0;
  let unsuited: string | undefined;
  for await (const examined of entries) {
    const entry: FindEntry = { ...examined.entry, matches: "matches" in examined.entry ? examined.entry.matches : [] };
    totals.severity = worseOf(totals.severity, examined.severity);
    totals.matches += entry.matches.length;
    totals.objects += Math.sign(entry.matches.length);
    statuses[entry.status]++;
    functions += entry.functions ?? 0;
    if (entry.status === "unsuited") unsuited ??= entry.reason;
    onEntry?.(entry);
  }
  const searched = statuses.searched + statuses.incomplete;
  if (searched === 0 && unsuited !== undefined) {
    throw new InputError(printable(`The pattern suits none of the objects: ${unsuited}`));
  }
  if (searched > 0 && functions === 0 && spec.kernel !== undefined) {
    throw new InputError(printable(`No kernel or function matches ${spec.kernel}`));
  }
  return totals;
}
