/**
 * File names.
 *
 * @module
 */

import { basename, dirname, join, relative, resolve } from "node:path";

export { basename as baseName, dirname as folderOf, join, relative, resolve };

/** Absolute and without symbolic links, as far as the path exists. */
export function realPath(path: string): string {
  try {
    return Deno.realPathSync(path);
  } catch {
    return dirname(path) === path ? resolve(path) : join(realPath(dirname(path)), basename(path));
  }
}

/** Whether `path` is `folder` or lies below it. Both must be real paths. */
export function isInside(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith("/") ? folder : `${folder}/`);
}
