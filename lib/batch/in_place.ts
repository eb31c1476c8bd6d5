/**
 * Replaces inputs by their rewrites. A file keeps all its attributes, or stays as it was.
 *
 * Another run may be at the same file. So a file is replaced under a lock, and only if it is still the one that was
 * read; otherwise its job starts again. The lock also shows that any temporary file of that name is a dead process's.
 *
 * @module
 */

import type { ByteSource } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { OLD_CODE_STAYS } from "../support/notices.ts";
import { tryChown } from "../support/system/access.ts";
import { onFile } from "../support/system/errors.ts";
import { isTemporaryName, removeIfAny, replaceAtomically, temporaryPath, writeNew } from "../support/system/files.ts";
import { baseName, folderOf, realPath } from "../support/system/paths.ts";
import { namesIn, PIPE, statIfAny } from "../support/system/read.ts";
import { runTool } from "../support/system/tool.ts";
import { counted, printable } from "../support/text.ts";
import { type Destination, InputChanged, stampOf } from "./destination.ts";
import { lock } from "./lock.ts";
import type { Item, Listing } from "./walk.ts";

const LOCK_TOKEN = "lock";
const ADVICE = "give an output file or folder";

export function inPlace({ roots, items }: Listing): Destination {
  const files = new Map<string, Item>();
  for (const item of items.filter(({ kind }) => kind === "file")) {
    const { path } = item;
    if (path === PIPE) throw new InputError("Cannot replace standard input: give an output file");
    if (item.root === undefined && !statIfAny(path)?.isFile) {
      throw new InputError(`Cannot replace ${printable(path)}, which is a pipe or device: give an output file`);
    }
    const real = realPath(path);
    if (files.has(real)) {
      throw new InputError(
        `${printable(files.get(real)!.path)} and ${printable(path)} are the same file: name it once`,
      );
    }
    files.set(real, item);
  }
  const rewrittenNames = Map.groupBy([...files.values()].filter(({ isExcluded }) => !isExcluded), ({ inode }) => inode);
  return {
    journalFolder: roots[0] ?? (files.size > 1 ? folderOf([...files.keys()][0]) : undefined),
    isInPlace: true,
    pathFor: ({ path }) => path,
    open: () => removeLeftovers([...files.keys()]),
    async write(item, bytes, stamp) {
      if (item.rawName !== undefined) throw new InputError(`Cannot replace a file whose name is not UTF-8: ${ADVICE}`);
      await underLock(realPath(item.path), bytes.length, (real) => replace(real, bytes, stamp));
      return describeOtherLinks(item, rewrittenNames.get(item.inode)!);
    },
    keep() {},
  };
}

async function underLock(path: string, size: number, action: (path: string) => void): Promise<void> {
  const release = await lock(temporaryPath(path, LOCK_TOKEN), size).catch((error) =>
    onFile("write", path, () => {
      throw error;
    })
  );
  try {
    action(path);
  } finally {
    release();
  }
}

function replace(path: string, bytes: ByteSource, stamp: string | undefined): void {
  replaceAtomically(path, (temporary) => {
    writeNew(temporary, bytes, true);
    // In this order, since a write or a new owner clears capabilities and set-ID bits.
    const [old, made] = [Deno.statSync(path), Deno.statSync(temporary)];
    if ((old.uid !== made.uid || old.gid !== made.gid) && !tryChown(temporary, old.uid, old.gid!)) {
      throw new InputError(`Cannot keep its owner and group: run as its owner, or ${ADVICE}`);
    }
    const copy = ["cp", "--attributes-only", "--preserve=mode,xattr", "--", path, temporary];
    runTool("keep its ACL, extended attributes and capabilities", ...copy);
    if (stampOf(path) !== stamp) throw new InputChanged();
  });
}

/** Of runs that were killed while they wrote one of these files. */
async function removeLeftovers(paths: readonly string[]): Promise<void> {
  for (const [folder, files] of Map.groupBy(paths, (path) => folderOf(path))) {
    const temporaries = namesIn(folder).filter(isTemporaryName);
    for (const path of temporaries.length > 0 ? files : []) {
      const own = temporaries.filter((name) => name === baseName(temporaryPath(path, name.split(".").at(-2))));
      if (own.length === 0) continue;
      const written = own.filter((name) => name.split(".").at(-2) !== LOCK_TOKEN);
      await underLock(path, 0, () => written.forEach((name) => removeIfAny(`${folder}/${name}`)));
    }
  }
}

/** A new file takes the old one's name, so any name that the run does not rewrite too keeps the old code. */
function describeOtherLinks({ path, inode, linkCount = 1 }: Item, rewritten: readonly Item[]): string | undefined {
  const count = linkCount - rewritten.length;
  if (count <= 0) return undefined;
  const folder = folderOf(realPath(path));
  const known = namesIn(folder).map((name) => `${folder}/${name}`).filter((other) => {
    const info = statIfAny(other);
    return `${info?.dev}:${info?.ino}` === inode && !rewritten.some(({ path }) => realPath(path) === other) &&
      realPath(other) === other;
  });
  const rest = known.length < count ? [`find MOUNT_POINT -xdev -inum ${inode!.split(":")[1]} lists them`] : [];
  return `${OLD_CODE_STAYS}${counted(count, "other hard link")}: ${[...known.sort(), ...rest].join(", ")}`;
}
