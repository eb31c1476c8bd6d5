/**
 * Lists what the inputs of a command hold, in an order that is the same on every machine.
 *
 * @module
 */

import { InputError } from "../../lib/errors.ts";
import { isTemporaryName, permissionsOf, PIPE, statIfAny } from "../_cli/files.ts";
import { baseName, isInside, realPath } from "../_cli/paths.ts";
import { onFile } from "../_cli/system_errors.ts";

export const JOURNAL_PREFIX = ".hotswap-journal-";

export interface Item {
  /** `special` is a device, socket or named pipe inside a folder. `unreadable` has an `error`. */
  readonly kind: "file" | "folder" | "link" | "special" | "unreadable";
  readonly path: string;
  /** Its path inside `root`, or else its file name. */
  readonly name: string;
  /** The folder in which it was found. Undefined if the user named it, so that it must hold code. */
  readonly root: string | undefined;
  readonly isExcluded: boolean;
  readonly size: number;
  readonly mode?: number;
  readonly owner?: readonly [uid: number | null, gid: number | null];
  readonly error?: unknown;
}

export interface Listing {
  /** The inputs that are folders. */
  readonly roots: readonly string[];
  /** A folder comes before its contents. Roots are not listed. */
  readonly items: readonly Item[];
}

/** Follows the symbolic links among `inputs`, and no others. A pattern that matches a folder covers its contents. */
export async function listInputs(inputs: readonly string[], excludes: readonly string[] = []): Promise<Listing> {
  if (inputs.indexOf(PIPE) !== inputs.lastIndexOf(PIPE)) throw new InputError("Standard input can be read only once");
  const matches = await matcherFor(excludes);
  const roots: string[] = [];
  const items: Item[] = [];
  const visit = (path: string, name: string, root: string | undefined, isCovered: boolean): void => {
    const isExcluded = isCovered || (name !== "" && matches(name, path));
    const item = { path, name, root, isExcluded, size: 0 };
    try {
      const info = onFile("read", path, () => root === undefined ? Deno.statSync(path) : Deno.lstatSync(path));
      const known = { ...item, mode: permissionsOf(info), owner: [info.uid, info.gid] as const };
      if (!info.isDirectory) {
        const kind = info.isFile || root === undefined ? "file" : info.isSymlink ? "link" : "special";
        items.push({ ...known, kind, size: info.size });
        return;
      }
      const children = onFile("read", path, () => Array.from(Deno.readDirSync(path), ({ name }) => name).sort());
      if (root === undefined) roots.push(path);
      else items.push({ ...known, kind: "folder" });
      for (const child of children.filter((child) => !isTemporaryName(child) && !child.startsWith(JOURNAL_PREFIX))) {
        const childPath = `${path.replace(/\/+$/, "")}/${child}`;
        if (root === undefined) visit(childPath, child, path, false);
        else visit(childPath, `${name}/${child}`, root, isExcluded);
      }
    } catch (error) {
      const misnamed = path.includes("\ufffd") && new InputError("Cannot read it: its name is not valid UTF-8");
      items.push({ ...item, kind: "unreadable", error: misnamed || error });
    }
  };
  for (const path of inputs) {
    if (path === PIPE) items.push({ kind: "file", path, name: path, root: undefined, isExcluded: false, size: 0 });
    else visit(path, baseName(path), undefined, false);
  }
  return { roots, items };
}

/** A notice, if the item is a link to something that a walk of its folder does not reach. */
export function linkOutOf({ kind, path, root }: Item): string | undefined {
  if (kind !== "link" || statIfAny(path) === undefined || isInside(realPath(path), realPath(root!))) return undefined;
  return `The link leads out of the folder, to ${realPath(path)}, and is not followed`;
}

/** As in `.gitignore`, a pattern without a slash matches a name at any depth. */
async function matcherFor(patterns: readonly string[]): Promise<(name: string, path: string) => boolean> {
  if (patterns.length === 0) return () => false;
  const { default: picomatch } = await import("picomatch");
  const matchers = patterns.map((written) => {
    const pattern = written.replace(/\/+$/, "");
    if (pattern === "") throw new InputError("--exclude needs a pattern");
    const matches = picomatch(pattern, { dot: true });
    return (name: string, path: string): boolean =>
      pattern.includes("/") ? matches(name) || matches(path.replace(/^\.\//, "")) : matches(baseName(name));
  });
  return (name, path) => matchers.some((matches) => matches(name, path));
}
