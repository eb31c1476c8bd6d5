/**
 * Keeps the RECORD files of installed Python packages true. They are updated where they lie, when all else is written.
 *
 * A package's RECORD lies beside its folder, so it is looked for above each file that was written, as well as among the
 * run's own files. One that is outside the output is written only for a file that was replaced in place.
 *
 * @module
 */

import {
  algorithmsInRecord,
  type Change,
  deepestFirst,
  type Fingerprint,
  isRecordPath,
  updatedRecord,
} from "../container/archive/record.ts";
import { type ByteSource, isSameBytes } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { hashOf, isKnownHash } from "../support/hash.ts";
import { WAS_FALSE } from "../support/notices.ts";
import { describeError, type Failure, type Warn } from "../support/system/failure.ts";
import { baseName, folderOf, isInside, join, realPath, resolve } from "../support/system/paths.ts";
import { namesIn, PIPE, readByRange, readInput, statIfAny } from "../support/system/read.ts";
import { listOf } from "../support/text.ts";
import { type Destination, InputChanged, stampOf } from "./destination.ts";
import { inPlace } from "./in_place.ts";
import { type Item, type Listing, listInputs } from "./walk.ts";

/** At a RECORD that other runs replace meanwhile. */
const MOST_ATTEMPTS = 64;
const STICKY = 0o1000;

export interface Written {
  readonly path: string;
  /** What it was made from: a file, unless that is gone. */
  readonly old: string | Change["old"];
}

export interface RecordSettings {
  /** The output: a folder, or `in-place`. If it is a single file, no RECORD is a part of it. */
  readonly output: { readonly folder: string } | "in-place" | "file";
  /** Where the run's own RECORDs are now. */
  readonly listed?: readonly string[];
  /** Told of the rows that stay false. */
  readonly onWarning?: Warn;
}

export interface RecordUpdate {
  readonly path: string;
  /** Why it is out of date. */
  readonly failure?: Failure;
}

/** For a run over these files. */
export function recordSettings(
  files: readonly Item[],
  destination: Destination,
  { outDir, onWarning }: { readonly outDir?: string; readonly onWarning?: Warn },
): RecordSettings {
  return {
    output: outDir !== undefined ? { folder: outDir } : destination.isInPlace ? "in-place" : "file",
    listed: files.filter(({ path }) => isRecordPath(path)).flatMap((item) => destination.pathFor(item) ?? []),
    onWarning,
  };
}

/** The kinds of hash that must be taken of a file before it is replaced in place. None if no RECORD can list it. */
export function hashesNeeded({ roots, items }: Listing, { isInPlace }: Destination): string[] {
  if (!isInPlace) return [];
  const named = items.filter(({ root }) => root === undefined).map(({ path }) => path);
  const listed = items.map(({ path }) => path).filter(isRecordPath);
  const algorithms = new Set<string>();
  for (const path of realRecords([...listed, ...recordsAbove([...named, ...roots])])) {
    algorithms.add("sha256");
    try {
      for (const algorithm of algorithmsInRecord(readByRange(path))) {
        if (isKnownHash(algorithm)) algorithms.add(algorithm);
      }
    } catch (error) {
      // That is reported when it is to be updated.
      if (!(error instanceof InputError)) throw error;
    }
  }
  return [...algorithms];
}

/** `sha256` is given if it is known already. */
export async function fingerprintOf(
  bytes: ByteSource,
  algorithms: readonly string[],
  sha256?: string,
): Promise<Fingerprint> {
  const hashes = new Map<string, string | undefined>();
  for (const name of algorithms) hashes.set(name, name === "sha256" && sha256 || await hashOf(name, bytes));
  return { length: bytes.length, hashes };
}

/** Lists the RECORDs that changed, or should have. One's failure does not stop the others. */
export async function updateRecordsOf(written: readonly Written[], settings: RecordSettings): Promise<RecordUpdate[]> {
  const paths = written.map(({ path }) => path).filter((path) => path !== PIPE);
  const records = paths.length === 0 ? [] : realRecords([...settings.listed ?? [], ...recordsAbove(paths)]);
  if (records.length === 0) return [];
  const files = written.filter(({ path }) => path !== PIPE && statIfAny(path)?.isFile);
  if (files.length === 0) return [];
  const olds = new Map(files.map(({ path, old }) => [realPath(path), old]));
  const updates: RecordUpdate[] = [];
  for (const path of records) {
    const obstacle = whyNotWritten(path, settings);
    try {
      const { old, renewed, doubted } = await update(path, olds, obstacle === undefined);
      const cause = obstacle === undefined
        ? WAS_FALSE
        : `It is not written, since ${obstacle}, and is now wrong about `;
      if (doubted.length > 0) settings.onWarning?.(cause + listOf(doubted), path);
      if (obstacle !== undefined || renewed.length === 0) continue;
      olds.set(path, old);
      updates.push({ path });
    } catch (error) {
      const { severity, message } = describeError(error);
      if (obstacle !== undefined && severity !== "bug") continue;
      updates.push({ path, failure: { severity, message: `${message}. It still has the old files' hashes` } });
    }
  }
  return updates;
}

/** Of the packages that these files may belong to. */
function recordsAbove(files: readonly string[]): string[] {
  const folders = new Set<string>();
  for (const file of files) {
    for (const path of [resolve(file), realPath(file)]) {
      for (let folder = folderOf(path); !folders.has(folder); folder = folderOf(folder)) folders.add(folder);
    }
  }
  return [...folders].flatMap((folder) =>
    namesIn(folder).filter((name) => isRecordPath(`${name}/RECORD`)).map((name) => join(folder, name, "RECORD"))
  );
}

/** No link is left in them above the `.dist-info` folder. */
function realRecords(candidates: readonly string[]): string[] {
  const paths = candidates.map((path) => join(realPath(resolve(path, "../..")), baseName(folderOf(path)), "RECORD"));
  return [...new Set(paths)].filter((path) => statIfAny(path)?.isFile).sort(deepestFirst);
}

function whyNotWritten(path: string, { output }: RecordSettings): string | undefined {
  if (realPath(path) !== path) return "it is reached through a symbolic link";
  if (output !== "in-place") {
    return output !== "file" && isInside(path, realPath(output.folder)) ? undefined : "it lies outside the output";
  }
  // Anyone can leave one in a folder such as /tmp, and would learn the hash of a file that is closed to them.
  const site = statIfAny(resolve(path, "../.."));
  const isForeign = (site?.mode ?? 0) & STICKY && ![site?.uid, Deno.uid()].includes(statIfAny(folderOf(path))?.uid);
  return isForeign ? "it is another user's, in a folder that is open to all" : undefined;
}

/** `olds` is by real path. */
async function update(
  path: string,
  olds: ReadonlyMap<string, Written["old"]>,
  isWritten: boolean,
  attempts: number = MOST_ATTEMPTS,
): Promise<{ old: Uint8Array; renewed: readonly string[]; doubted: readonly string[] }> {
  const [stamp, old] = [stampOf(path), readInput(path)];
  const { bytes, renewed, doubted } = await updatedRecord(old, (name) => {
    const file = realPath(resolve(path, "../..", name));
    const source = olds.get(file);
    if (source === undefined) return undefined;
    // Where nothing is written, only the new contents matter, and the source may have been a pipe.
    const now = readByRange(file);
    return { old: !isWritten ? now : typeof source === "string" ? readByRange(source) : source, now };
  });
  try {
    if (isWritten && !isSameBytes(old, bytes)) await replace(path, bytes, stamp);
    return { old, renewed, doubted };
  } catch (error) {
    if (error instanceof InputChanged && attempts > 1) return await update(path, olds, isWritten, attempts - 1);
    throw error;
  }
}

async function replace(path: string, bytes: Uint8Array, stamp: string | undefined): Promise<void> {
  const listing = await listInputs([path]);
  const destination = inPlace(listing);
  await destination.open?.();
  await destination.write(listing.items[0], bytes, stamp);
}
