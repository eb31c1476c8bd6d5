/**
 * Deals a run's files out to its shards, by a hash of their names, so that shards agree even if the folder changes
 * between their starts.
 *
 * @module
 */

import { deepestFirst, isRecordPath, pathsInRecord } from "../container/archive/record.ts";
import { InputError } from "../support/errors.ts";
import { realPath, resolve } from "../support/system/paths.ts";
import { readByRange } from "../support/system/read.ts";
import type { Shard } from "./types.ts";
import type { Item } from "./walk.ts";

/**
 * Where files are copied, a Python package's go with its RECORD: only the shard that writes them knows their new hashes,
 * and another may write to another folder.
 */
export function filesOfShard(files: readonly Item[], shard: Shard, areCopied: boolean): Item[] {
  const records = areCopied ? recordsByFile(files) : new Map<string, string>();
  const recordOf = ({ kind, path }: Item): string | undefined =>
    records.size > 0 && kind === "file" ? records.get(realPath(path)) : undefined;
  return files.filter((item) => isInShard(recordOf(item) ?? item.name, shard));
}

/** The name of the outermost RECORD that lists a file, by the file's real path. */
function recordsByFile(files: readonly Item[]): Map<string, string> {
  const names = new Map<string, string>();
  const records = files.filter(({ kind, path }) => kind === "file" && isRecordPath(path));
  for (const record of records.sort((a, b) => deepestFirst(b.name, a.name))) {
    const name = names.get(realPath(record.path)) ?? record.name;
    for (const path of [record.path, ...listedIn(record)].map(realPath)) if (!names.has(path)) names.set(path, name);
  }
  return names;
}

function listedIn({ path, source }: Item): string[] {
  try {
    return pathsInRecord(readByRange(source)).map((name) => resolve(path, "../..", name));
  } catch (error) {
    // The shard that copies it reports this.
    if (error instanceof InputError) return [];
    throw error;
  }
}

function isInShard(name: string, { index, count }: Shard): boolean {
  let hash = 0x811c9dc5;
  for (let n = 0; n < name.length; n++) hash = Math.imul(hash ^ name.charCodeAt(n), 0x01000193);
  return ((hash ^ hash >>> 15) >>> 0) % count === index - 1;
}
