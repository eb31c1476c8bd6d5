/**
 * Keeps processes from doing the same work at once. A holder may be stuck, so a waiter's patience ends; whatever would
 * then go wrong needs a check of its own.
 *
 * @module
 */

import { removeIfAny } from "../support/system/files.ts";
import { statIfAny } from "../support/system/read.ts";

const POLL_MILLISECONDS = 20;
const HAS_SYSTEM_LOCKS = "tryLockSync" in Deno.FsFile.prototype;

/** Waits for the lock on work with `size` bytes, and returns the function that releases it. */
export function lock(path: string, size: number): Promise<() => void> {
  // Ten seconds, and one more for each megabyte, is many times what a rewrite takes.
  const patience = 10_000 + size / 1000;
  return HAS_SYSTEM_LOCKS ? lockBySystem(path, patience) : lockByMarker(path, patience);
}

/** False if another holds the system's lock on the file. Deno 1 and some network file systems have no locks. */
export function tryLock(file: Deno.FsFile): boolean {
  try {
    return !HAS_SYSTEM_LOCKS || file.tryLockSync(true);
  } catch {
    return true;
  }
}

/** The system releases such a lock when its process dies. A blocking wait would tie up threads that hashing needs. */
async function lockBySystem(path: string, patience: number): Promise<() => void> {
  for (const start = Date.now(); Date.now() - start < patience; await pause()) {
    const file = Deno.openSync(path, { write: true, create: true, mode: 0o600 });
    // The last holder may have removed this very file, and a lock on it then keeps nobody out.
    if (tryLock(file) && file.statSync().ino === statIfAny(path)?.ino) {
      return () => {
        removeIfAny(path);
        file.close();
      };
    }
    file.close();
  }
  return () => {};
}

function pause(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
}

/** For older runtimes: the file's existence is the lock, and one older than `patience` was left by a dead process. */
export async function lockByMarker(path: string, patience: number): Promise<() => void> {
  for (const start = Date.now();; await pause()) {
    try {
      Deno.openSync(path, { write: true, createNew: true, mode: 0o600 }).close();
      return () => removeIfAny(path);
    } catch (error) {
      if (!(error instanceof Deno.errors.AlreadyExists)) throw error;
    }
    const made = statIfAny(path)?.mtime?.getTime() ?? Date.now();
    if (Date.now() - made > patience) removeIfAny(path);
    if (Date.now() - start > 2 * patience) return () => {};
  }
}
