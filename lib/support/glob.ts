/**
 * The simplest globs, matched without exponential backtracking.
 *
 * @module
 */

/** `*` and `?` as in a shell. */
export function fitsGlob(glob: string, name: string): boolean {
  let [at, from, star, resume] = [0, 0, -1, 0];
  while (from < name.length) {
    if (glob[at] === "*") [star, resume] = [++at, from];
    else if (glob[at] === "?" || glob[at] === name[from]) [at, from] = [at + 1, from + 1];
    else if (star < 0) return false;
    else [at, from] = [star, ++resume];
  }
  return /^\**$/.test(glob.slice(at));
}
