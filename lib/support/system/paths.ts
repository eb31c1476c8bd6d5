/**
 * File names.
 *
 * @module
 */

import * as paths from "node:path";

// With their types spelt out, the package's declarations need none of Node's.
export const baseName: (path: string) => string = paths.basename;
export const folderOf: (path: string) => string = paths.dirname;
export const join: (...parts: string[]) => string = paths.join;
export const relative: (from: string, to: string) => string = paths.relative;
export const resolve: (...parts: string[]) => string = paths.resolve;

/** Absolute and without symbolic links, as far as the path exists. */
export function realPath(path: string): string {
  try {
    return Deno.realPathSync(path);
  } catch {
    return folderOf(path) === path ? resolve(path) : join(realPath(folderOf(path)), baseName(path));
  }
}

/** Whether `path` is `folder` or lies below it. Both must be real paths. */
export function isInside(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith("/") ? folder : `${folder}/`);
}
