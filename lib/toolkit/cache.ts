/**
 * The results that `rewriteFiles` keeps when it is asked to.
 *
 * @module
 */

export interface CacheStats {
  readonly folder: string;
  readonly entries: number;
  readonly bytes: number;
  /** In bytes. */
  readonly limit: number;
}

export async function cacheStats(): Promise<CacheStats> {
  const cache = new (await import("../batch/cache.ts")).Cache();
  return { folder: cache.folder, ...cache.stats(), limit: cache.limit };
}

/** Removes every entry, and says what there was. */
export async function clearCache(): Promise<CacheStats> {
  const before = await cacheStats();
  new (await import("../batch/cache.ts")).Cache().clear();
  return before;
}
