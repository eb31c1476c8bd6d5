/**
 * The process's environment.
 *
 * @module
 */

import { InputError } from "../errors.ts";

/** An environment variable; undefined if it is empty, or the sandbox hides it. */
export function environment(name: string): string | undefined {
  try {
    return Deno.env.get(name) || undefined;
  } catch {
    return undefined;
  }
}

export function cacheFolder(): string {
  // The XDG rules say to ignore a relative path.
  const [xdg, home] = [environment("XDG_CACHE_HOME"), environment("HOME")];
  if (xdg?.startsWith("/")) return `${xdg}/hotswap`;
  if (home !== undefined) return `${home}/.cache/hotswap`;
  throw new InputError("Cannot find the cache: neither XDG_CACHE_HOME nor HOME is set");
}
