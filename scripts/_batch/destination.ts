/**
 * Where a run's files go: to one file, into a folder, back over the inputs, or nowhere.
 *
 * @module
 */

import { InputError } from "../../lib/errors.ts";
import { printable } from "../../lib/text.ts";
import {
  makeFolder,
  PIPE,
  readInput,
  replaceAtomically,
  statIfAny,
  writeAtomically,
  writeOutput,
} from "../_cli/files.ts";
import { folderOf, isInside, join, realPath, relative, resolve } from "../_cli/paths.ts";
import { onFile } from "../_cli/system_errors.ts";
import { type Item, linkOutOf, type Listing } from "./walk.ts";

export interface Destination {
  /** Where a journal can be kept; undefined if there would be nothing to resume. */
  readonly journalFolder?: string;
  /** Undefined if nothing is written. */
  pathFor(item: Item): string | undefined;
  /** Makes what must exist before the first file is written. */
  open?(): void;
  write(item: Item, bytes: Uint8Array): void;
  /** Passes on a file or link as it is. `bytes` are the file's, if they were read. Returns a notice, if there is one. */
  keep(item: Item, bytes?: Uint8Array): string | void;
  close?(): void;
}

export const NOWHERE: Destination = { pathFor: () => undefined, write() {}, keep: linkOutOf };

export function toFile(path: string, { roots, items }: Listing): Destination {
  if (roots.length > 0 || items.length > 1) {
    throw new InputError(`-o takes a single file: for ${roots.length > 0 ? "a folder" : "several"}, use --out-dir`);
  }
  if (path !== PIPE && (path.endsWith("/") || statIfAny(path)?.isDirectory)) {
    throw new InputError(`${printable(path)} is a folder: use --out-dir, or give -o a file name`);
  }
  const write = (item: Item, bytes: Uint8Array): void => {
    const isRegular = item.path !== PIPE && statIfAny(item.path)?.isFile;
    writeOutput(path, bytes, {
      durable: isRegular && realPath(item.path) === realPath(path),
      // A program stays a program.
      mode: isRegular && item.mode! & 0o100 && statIfAny(path) === undefined ? item.mode! & 0o777 : undefined,
    });
  };
  return { pathFor: () => path, write, keep: (item, bytes) => write(item, bytes ?? readInput(item.path)) };
}

export function inPlace({ roots, items }: Listing): Destination {
  const seen = new Map<string, string>();
  for (const { path } of items.filter(({ kind }) => kind === "file")) {
    if (path === PIPE) throw new InputError("--in-place cannot replace standard input: use -o");
    const real = realPath(path);
    // A pass of the user's own may do harm if it runs twice.
    if (seen.has(real)) {
      throw new InputError(`${printable(seen.get(real)!)} and ${printable(path)} are the same file: name it once`);
    }
    seen.set(real, path);
  }
  return {
    journalFolder: roots[0] ?? (seen.size > 1 ? folderOf([...seen.keys()][0]) : undefined),
    pathFor: ({ path }) => path,
    write: ({ path, mode, owner }, bytes) => writeOutput(path, bytes, { mode, owner, durable: true }),
    keep: linkOutOf,
  };
}

/** `isShared` says that other processes fill the same folder, so that none may make a part of it read-only. */
export function toFolder(folder: string, listing: Listing, isShared: boolean): Destination {
  const pathFor = ({ name }: Item): string => `${folder.replace(/\/+$/, "")}/${name}`;
  checkOutputs(folder, listing);
  const folders = listing.items.filter(({ kind }) => kind === "folder");
  const setMode = (item: Item, added: number): void => {
    const path = pathFor(item);
    if (item.mode !== undefined) onFile("set the mode of", path, () => Deno.chmodSync(path, item.mode! | added));
  };
  // The copy has another owner, whose rights it must not hand to whoever runs it.
  const modeOf = ({ mode, owner }: Item): number | undefined =>
    mode !== undefined && mode & 0o6000 && owner?.[0] !== Deno.uid() ? mode & 0o1777 : mode;
  const write = (item: Item, bytes: Uint8Array): void => writeAtomically(pathFor(item), bytes, { mode: modeOf(item) });
  return {
    journalFolder: listing.items.length > 1 ? folder : undefined,
    pathFor,
    open() {
      if (listing.roots.length > 0 || listing.items.length > 1) makeFolder(folder);
      for (const item of folders) {
        if (isLink(pathFor(item))) throw new InputError(`Cannot write into ${printable(pathFor(item))}: it is a link`);
        makeFolder(pathFor(item));
        setMode(item, 0o700);
      }
    },
    write(item, bytes) {
      if (item.root === undefined) makeFolder(folder);
      write(item, bytes);
    },
    keep(item, bytes) {
      if (item.kind === "link") return copyLink(item, pathFor(item));
      if (item.root === undefined) makeFolder(folder);
      if (bytes !== undefined) return write(item, bytes);
      replaceAtomically(pathFor(item), (temporary) => {
        Deno.copyFileSync(item.path, temporary);
        if (item.mode !== undefined) Deno.chmodSync(temporary, modeOf(item)!);
      });
    },
    close() {
      if (!isShared) { for (const item of folders.toReversed()) setMode(item, 0); }
    },
  };
}

/** Makes sure that no output lands on an input, or on another output. */
function checkOutputs(folder: string, { roots, items }: Listing): void {
  const real = realPath(folder);
  const realRoots = roots.map(realPath);
  const advice = "choose another --out-dir, or use --in-place";
  const outer = roots.find((_, n) => isInside(real, realRoots[n]));
  if (outer !== undefined) {
    throw new InputError(`${printable(folder)} is inside the input ${printable(outer)}: ${advice}`);
  }
  const named = new Set(items.filter(({ root }) => root === undefined).map(({ path }) => realPath(path)));
  const byName = new Map<string, Item>();
  for (const item of items.filter(({ kind }) => kind !== "unreadable")) {
    if (item.path === PIPE) throw new InputError("Standard input has no name to keep under --out-dir: use -o");
    const output = resolve(real, item.name);
    if (named.has(output) || realRoots.some((root) => isInside(output, root))) {
      throw new InputError(`The output for ${printable(item.path)} would overwrite an input: ${advice}`);
    }
    const other = byName.get(item.name);
    if (other !== undefined && (other.kind !== "folder" || item.kind !== "folder")) {
      const both = `${printable(other.path)} and ${printable(item.path)}`;
      throw new InputError(`${both} would both be written as ${printable(item.name)}: rewrite them separately`);
    }
    byName.set(item.name, item);
  }
}

/** A link that names its target by way of the input folder would lead back to the old code, so it is made relative. */
function copyLink(item: Item, output: string): string | undefined {
  const written = onFile("read", item.path, () => Deno.readLinkSync(item.path));
  const root = realPath(item.root!);
  const from = folderOf(resolve(root, item.name));
  const target = realPath(resolve(from, written));
  const leavesRoot = written.startsWith("/") || join(folderOf(item.name), written).split("/")[0] === "..";
  const text = leavesRoot && isInside(target, root) ? relative(from, target) || "." : written;
  replaceAtomically(output, (temporary) => Deno.symlinkSync(text, temporary));
  return text === written ? linkOutOf(item) : `The link now leads to ${text}, so that it stays inside the new folder`;
}

function isLink(path: string): boolean {
  try {
    return Deno.lstatSync(path).isSymlink;
  } catch {
    return false;
  }
}
