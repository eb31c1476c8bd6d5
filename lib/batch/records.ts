/**
 * Keeps the RECORD files of installed Python packages true. A package's RECORD lies beside its folder, so it is looked
 * for above each file that was written, as well as among the run's own files.
 *
 * They are updated where they lie, when all else is written. Shards that fill one folder end in any order, so each
 * enters its own files in the RECORDs that are there already, and the one that copies a RECORD enters everyone's.
 *
 * @module
 */

import { deepestFirst, isRecordPath, updatedRecord } from "../container/archive/record.ts";
import { HEAD_SIZE, identify, isContainer } from "../container/identify.ts";
import { isSameBytes, isSameContents } from "../support/bytes.ts";
import { describeError, type Failure } from "../support/system/failure.ts";
import { baseName, folderOf, join, realPath, resolve } from "../support/system/paths.ts";
import { namesIn, PIPE, readByRange, readInput, readStart, statIfAny } from "../support/system/read.ts";
import { type Destination, InputChanged, stampOf } from "./destination.ts";
import { inPlace } from "./in_place.ts";
import { type Item, type Listing, listInputs } from "./walk.ts";

/** At a RECORD that other runs replace meanwhile. */
const MOST_ATTEMPTS = 64;

export interface RecordUpdate {
  readonly path: string;
  /** Why it is out of date. */
  readonly failure?: Failure;
}

/** What a run over files and folders knows besides its outputs. */
export interface Run {
  readonly listing: Listing;
  /** The files of the listing that it dealt with. The rest are other shards'. */
  readonly own: readonly Item[];
  readonly destination: Destination;
}

/**
 * `outputs` are the files that may differ from what a RECORD says of them. Lists the RECORDs that changed, or should
 * have. One's failure does not stop the others.
 */
export async function updateRecordsOf(outputs: readonly string[], run?: Run): Promise<RecordUpdate[]> {
  const files = outputs.filter((path) => path !== PIPE && statIfAny(path)?.isFile);
  const changed = new Set(files.map(realPath));
  const others = run === undefined ? new Map<string, string>() : outputsOfOtherShards(run);
  if (changed.size === 0 && others.size === 0) return [];
  const isChanged = (file: string): boolean =>
    changed.has(file) || others.has(file) && isRewriteOf(file, others.get(file)!);
  const listed = run?.listing.items.filter(isRecord).flatMap((item) => run.destination.pathFor(item) ?? []) ?? [];
  const updates: RecordUpdate[] = [];
  for (const path of realRecords([...listed, ...recordsAbove([...files.map((path) => resolve(path)), ...changed])])) {
    try {
      if (!await update(path, isChanged)) continue;
      changed.add(path);
      updates.push({ path });
    } catch (error) {
      const { severity, message } = describeError(error);
      updates.push({ path, failure: { severity, message: `${message}. It still has the old files' hashes` } });
    }
  }
  return updates;
}

/** Where they would be. */
function recordsAbove(files: readonly string[]): string[] {
  const folders = new Set<string>();
  for (let path of files) while (path !== folderOf(path)) folders.add(path = folderOf(path));
  return [...folders].flatMap((folder) => namesIn(folder).map((name) => join(folder, name, "RECORD")));
}

/** A link is passed over, since it may lead out of the output. */
function realRecords(candidates: readonly string[]): string[] {
  const paths = candidates.filter(isRecordPath)
    .map((path) => join(realPath(resolve(path, "../..")), baseName(folderOf(path)), baseName(path)));
  return [...new Set(paths)].filter((path) => statIfAny(path)?.isFile && realPath(path) === path).sort(deepestFirst);
}

/** Their sources, by their real paths. Empty unless this run copied a RECORD, which undid what they had entered. */
function outputsOfOtherShards({ listing: { items }, own, destination }: Run): Map<string, string> {
  const isCopy = (item: Item): boolean => ![undefined, item.path].includes(destination.pathFor(item));
  const isOwn = new Set(own);
  const others = own.some((item) => isRecord(item) && isCopy(item))
    ? items.filter((item) => item.kind === "file" && !isOwn.has(item))
    : [];
  return new Map(others.map((item) => [realPath(destination.pathFor(item)!), item.source]));
}

/** Gives whether it changed. `isChanged` takes a real path. */
async function update(
  path: string,
  isChanged: (file: string) => boolean,
  attempts: number = MOST_ATTEMPTS,
): Promise<boolean> {
  const [stamp, old] = [stampOf(path), readInput(path)];
  const now = await updatedRecord(old, (name) => {
    const file = realPath(resolve(path, "../..", name));
    return file !== path && isChanged(file) ? readByRange(file) : undefined;
  });
  if (isSameBytes(old, now)) return false;
  try {
    const listing = await listInputs([path]);
    const destination = inPlace(listing);
    await destination.open?.();
    await destination.write(listing.items[0], now, stamp);
    return true;
  } catch (error) {
    if (error instanceof InputChanged && attempts > 1) return await update(path, isChanged, attempts - 1);
    throw error;
  }
}

function isRecord({ kind, path }: Item): boolean {
  return kind === "file" && isRecordPath(path);
}

function isRewriteOf(output: string, source: string): boolean {
  if (!statIfAny(output)?.isFile) return false;
  const { kind } = identify(readStart(output, HEAD_SIZE));
  const mayChange = kind === "code-object" || isContainer(kind) || isRecordPath(output);
  return mayChange && !isSameContents(readByRange(output), readByRange(source));
}
