/**
 * Keeps processes from doing the same work at once. Nothing's correctness rests on it, so a waiter's patience ends.
 *
 * @module
 */

import { removeIfAny, statIfAny } from "../_cli/files.ts";

const POLL_MILLISECONDS = 20;

/** Waits for the lock, for at most `patience` milliseconds, and returns the function that releases it. */
export function lock(path: string, patience: number): Promise<() => void> {
  return "tryLockSync" in Deno.FsFile.prototype ? lockBySystem(path, patience) : lockByMarker(path, patience);
}

/** The system releases such a lock when its process dies. A blocking wait would tie up threads that hashing needs. */
async function lockBySystem(path: string, patience: number): Promise<() => void> {
  const file = Deno.openSync(path, { write: true, create: true, mode: 0o600 });
  try {
    for (const start = Date.now(); !file.tryLockSync(true) && Date.now() - start < patience;) await pause();
  } catch {
    // Some network file systems have no locks.
  }
  return () => {
    removeIfAny(path);
    file.close();
  };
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
