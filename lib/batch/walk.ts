/**
 * Lists what the inputs of a command hold, in an order that is the same on every machine.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { expandRange } from "../support/glob.ts";
import { onFile } from "../support/system/errors.ts";
import { isTemporaryName, permissionsOf } from "../support/system/files.ts";
import { baseName, folderOf } from "../support/system/paths.ts";
import { PIPE, statIfAny } from "../support/system/read.ts";
import { aliasOf, findRawEntries, rawPath, shownName, suggestsRawNames } from "./raw_names.ts";

export const JOURNAL_PREFIX = ".hotswap-journal-";

export interface Item {
  /** `special` is a device, socket or named pipe that is not to be read. `unreadable` has an `error`. */
  readonly kind: "file" | "folder" | "link" | "special" | "unreadable";
  readonly path: string;
  /** The path to read it by, which is another if `path` only shows a name that is not UTF-8. */
  readonly source: string;
  /** Its path inside `root`, or else its file name. */
  readonly name: string;
  /** The bytes of `name`, if they are not UTF-8. */
  readonly rawName?: Uint8Array;
  /** The folder in which it was found. Undefined if the user named it, so that it must hold code. */
  readonly root: string | undefined;
  readonly isExcluded: boolean;
  /** If it is an archive: whether a file in it is excluded. */
  readonly excludes?: (name: string) => boolean;
  readonly size: number;
  readonly mode?: number;
  /** Device and number, which hard links share. */
  readonly inode?: string;
  readonly linkCount?: number;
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
  const excludesInArchive = (name: string): boolean =>
    name !== folderOf(name) && (matches(name, name) || excludesInArchive(folderOf(name)));
  const roots: string[] = [];
  const items: Item[] = [];
  let mayHaveRawNames = false;
  const visit = (path: string, name: string, root: string | undefined, isCovered: boolean): void => {
    const isExcluded = isCovered || (name !== "" && matches(name, path));
    try {
      const info = onFile("read", path, () => root === undefined ? Deno.statSync(path) : Deno.lstatSync(path));
      const mode = permissionsOf(info), inode = `${info.dev}:${info.ino}`, linkCount = info.nlink!;
      const add = (kind: Item["kind"], size: number): void => {
        items.push({
          kind,
          path,
          source: path,
          name,
          root,
          isExcluded,
          excludes: excludesInArchive,
          size,
          mode,
          inode,
          linkCount,
        });
      };
      if (!info.isDirectory) {
        const kind = info.isFile || root === undefined && !isExcluded ? "file" : info.isSymlink ? "link" : "special";
        return add(kind, info.size);
      }
      const children = onFile("read", path, () => Array.from(Deno.readDirSync(path), ({ name }) => name).sort());
      mayHaveRawNames ||= suggestsRawNames(children.join());
      if (root === undefined) roots.push(path);
      else add("folder", 0);
      const prefix = `${path.replace(/\/+$/, "")}/`;
      for (const child of children.filter((child) => !isTemporaryName(child) && !child.startsWith(JOURNAL_PREFIX))) {
        if (root === undefined) visit(prefix + child, child, path, false);
        else visit(prefix + child, `${name}/${child}`, root, isExcluded);
      }
      if (root === undefined && mayHaveRawNames) { for (const raw of rawItemsIn(path, matches)) items.push(raw); }
    } catch (error) {
      const isGarbled = baseName(path).includes("\ufffd") && statIfAny(path) === undefined;
      // In a folder, it is among the raw items.
      if (isGarbled && root !== undefined) return;
      const misnamed = isGarbled && new InputError("Cannot read it: its name is not UTF-8. Name its folder instead");
      const item = { path, source: path, name, root, isExcluded, excludes: excludesInArchive, size: 0 };
      items.push({ ...item, kind: "unreadable", error: misnamed || error });
    }
  };
  for (const path of inputs) {
    if (path !== PIPE) visit(path, baseName(path), undefined, false);
    else {
      const item = { path, source: path, name: path, root: undefined, isExcluded: false, size: 0 };
      items.push({ ...item, kind: "file", excludes: excludesInArchive });
    }
  }
  return { roots, items };
}

/** The files and folders that the user named. */
export function coveredBy({ roots, items }: Listing): string[] {
  return [...roots, ...items.filter(({ root, path }) => root === undefined && path !== PIPE).map(({ path }) => path)];
}

const RAW_KINDS: Readonly<Record<string, Item["kind"]>> = { f: "file", d: "folder", l: "link" };

/** The items of a folder whose paths are not UTF-8, each folder before its contents. */
function rawItemsIn(root: string, matches: (name: string, path: string) => boolean): Item[] {
  const pathOf = (name: string): string => `${root.replace(/\/+$/, "")}/${name}`;
  const isExcluded = (name: string): boolean =>
    name !== "." && (matches(name, pathOf(name)) || isExcluded(folderOf(name)));
  return findRawEntries(root).map(({ type, name: rawName }): Item => {
    const [name, source] = [shownName(rawName), aliasOf(rawPath(root, rawName))];
    const [kind, size] = [RAW_KINDS[type] ?? "special", statIfAny(source)?.size ?? 0];
    return { kind, path: pathOf(name), source, name, rawName, root, isExcluded: isExcluded(name), size };
  }).filter(({ name }) => !isTemporaryName(baseName(name))).sort((a, b) => a.name < b.name ? -1 : 1);
}

/** As in `.gitignore`, a pattern without a slash matches a name at any depth. */
async function matcherFor(patterns: readonly string[]): Promise<(name: string, path: string) => boolean> {
  if (patterns.length === 0) return () => false;
  const { default: picomatch } = await import("picomatch");
  const matchers = patterns.map((written) => {
    const pattern = written.replace(/\/+$/, "");
    if (pattern === "") throw new InputError("A pattern to exclude is empty");
    const matches = picomatch(pattern, { dot: true, posix: true, expandRange });
    return (name: string, path: string): boolean =>
      pattern.includes("/") ? matches(name) || matches(path.replace(/^\.\//, "")) : matches(baseName(name));
  });
  return (name, path) => matchers.some((matches) => matches(name, path));
}

/** An item, if it could be read, and the input's folders that lead to it. */
export function pathsTo({ kind, source, root, name }: Item): string[] {
  const folders = root === undefined
    ? []
    : name.split("/").map((_, n, parts) => [root, ...parts.slice(0, n)].join("/"));
  return kind === "file" ? [source, ...folders] : folders;
}
