/**
 * Keeps processes from doing the same work at once. Nothing's correctness rests on it, so a waiter's patience ends.
 *
 * @module
 */

import { removeIfAny, statIfAny } from "../_cli/files.ts";

const POLL_MILLISECONDS = 20;

/** Waits for the lock, for at most `patience` milliseconds, and returns the function that releases it. */
export function lock(path: string, patience: number): Promise<() => void> {
  // Deno 1 has the system's locks only behind a flag, and ends a process that asks for one without it.
  return Deno.version.deno.startsWith("1.") ? lockByMarker(path, patience) : lockBySystem(path, patience);
}

/** The system releases such a lock when its process dies. */
async function lockBySystem(path: string, patience: number): Promise<() => void> {
  const file = Deno.openSync(path, { write: true, create: true, mode: 0o600 });
  let timer: ReturnType<typeof setTimeout> | undefined;
  // Some network file systems have no locks.
  await Promise.race([file.lock(true).catch(() => {}), new Promise((end) => timer = setTimeout(end, patience))]);
  clearTimeout(timer);
  return () => {
    removeIfAny(path);
    file.close();
  };
}

/** The file's existence is the lock. One that is older than `patience` was left by a process that died. */
export async function lockByMarker(path: string, patience: number): Promise<() => void> {
  for (const start = Date.now();; await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS))) {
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
