/**
 * Writes a run's files into another folder, with the access that they had.
 *
 * @module
 */

import type { ByteSource } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { type Access, AccessSurvey, accessThrough, grant, sharedAccess } from "../support/system/access.ts";
import { onFile } from "../support/system/errors.ts";
import type { Warn } from "../support/system/failure.ts";
import {
  type Content,
  makeFolder,
  removeIfAny,
  replaceAtomically,
  temporaryPath,
  writeAtomically,
} from "../support/system/files.ts";
import { folderOf, isInside, realPath, resolve } from "../support/system/paths.ts";
import { PIPE, readInPieces, statIfAny } from "../support/system/read.ts";
import { runTool, tryTool } from "../support/system/tool.ts";
import { printable } from "../support/text.ts";
import type { Destination } from "./destination.ts";
import { textInCopy } from "./links.ts";
import { aliasOf, rawFolderOf, rawPath } from "./raw_names.ts";
import type { Item, Listing } from "./walk.ts";

const PRIVATE_FOLDER = 0o700;

export class OutDir implements Destination {
  readonly journalFolder: string | undefined;
  readonly #survey: AccessSurvey;
  /** What the input folders allow, which the new one takes on. */
  readonly #topAccess: Access | undefined;
  /** Defined if the folder was there already and is more open than that, so that its contents must make up for it. */
  readonly #topLimit: Access | undefined;
  /** Paths of the folders that are writable only while the run lasts, outermost first, and their modes. */
  readonly #readOnly = new Map<string, number>();

  /** `isShared` says that other processes fill the same folder, so that none may make a part of it read-only. */
  constructor(
    private readonly folder: string,
    private readonly listing: Listing,
    private readonly isShared: boolean,
    private readonly warn?: Warn,
  ) {
    const { roots, items } = listing;
    checkOutputs(folder, listing);
    this.journalFolder = items.length > 1 ? folder : undefined;
    const existing = statIfAny(folder);
    const named = items.filter(({ root }) => root === undefined).map(({ path }) => path);
    this.#survey = new AccessSurvey(named, roots, existing ? folder : folderOf(folder), warn);
    if (roots.length === 0) return;
    const access = sharedAccess(roots.map((root) => this.#survey.accessOf(root)));
    const through = accessThrough(access);
    const isOtherGroup = existing?.gid !== access.gid && through.mode !== 0o777;
    const isMoreOpen = existing !== undefined && (existing.mode! & 0o011) !== 0 &&
      ((existing.mode! & 0o011 & ~through.mode) !== 0 || isOtherGroup ||
        access.aclFrom !== undefined && this.#survey.accessOf(folder).aclFrom === undefined);
    if (existing === undefined) this.#topAccess = access;
    else if (isMoreOpen) this.#topLimit = through;
  }

  pathFor({ name }: Item): string {
    return `${this.folder.replace(/\/+$/, "")}/${name}`;
  }

  open(): void {
    const { folder, listing: { roots, items } } = this;
    if (this.#topAccess !== undefined) {
      makeFolder(folderOf(folder));
      makeFolder(folder, PRIVATE_FOLDER);
      this.#grant(folder, this.#topAccess);
    } else if (roots.length > 0 || items.length > 1) makeFolder(folder);
    for (const item of items.filter(({ kind }) => kind === "folder")) {
      const path = this.#makeFolder(item);
      const access = this.#accessOf(item);
      this.#grant(path, access);
      if (!this.isShared && ~access.mode & PRIVATE_FOLDER) this.#readOnly.set(path, access.mode);
    }
  }

  write(item: Item, content: Content): undefined {
    if (item.root === undefined) makeFolder(this.folder);
    const access = this.#accessOf(item);
    const isRegular = statIfAny(item.source)?.isFile;
    this.#put(
      item,
      (path) =>
        writeAtomically(path, content, { access, mode: isRegular ? access.mode : undefined, onWarning: this.warn }),
    );
  }

  keep(item: Item, bytes?: ByteSource): string | undefined {
    if (item.kind !== "link") return this.write(item, bytes ?? readInPieces(item.source));
    const { text, isChanged } = textInCopy(item);
    this.#put(item, (path) =>
      replaceAtomically(path, (temporary) => {
        if (typeof text === "string") Deno.symlinkSync(text, temporary);
        else runTool("copy the link", "ln", "-sT", "--", text, temporary);
      }));
    return isChanged ? `The link now leads to ${text}, so that it stays inside the new folder` : undefined;
  }

  close(): void {
    for (const [path, mode] of [...this.#readOnly].toReversed()) {
      onFile("set the mode of", path, () => Deno.chmodSync(path, Deno.statSync(path).mode! & mode));
    }
  }

  #grant(path: string, access: Access): void {
    onFile("set the mode of", path, () => grant(path, access.mode | PRIVATE_FOLDER, access, path, this.warn));
  }

  #accessOf({ source, root, name }: Item): Access {
    const own = this.#survey.accessOf(source);
    if (this.#topLimit === undefined || root === undefined || name.includes("/")) return own;
    const shared = sharedAccess([own, this.#topLimit]);
    return { ...shared, mode: shared.mode & own.mode };
  }

  /** Gives a path that reaches it. */
  #makeFolder(item: Item): string {
    const path = this.pathFor(item);
    const raw = item.rawName && rawPath(this.folder, item.rawName);
    const isLink = raw ? tryTool("test", "-L", raw).complaint === undefined : isSymbolicLink(path);
    if (isLink) throw new InputError(`Cannot write into ${printable(path)}: it is a link`);
    if (raw === undefined) makeFolder(path, PRIVATE_FOLDER);
    else runTool(`create the folder ${path}`, "mkdir", "-pm700", raw);
    return raw ? aliasOf(raw) : path;
  }

  /** Has `create` make the item's file or link, by a path that the runtime can use. */
  #put(item: Item, create: (path: string) => void): void {
    if (item.rawName === undefined) return create(this.pathFor(item));
    const path = rawPath(this.folder, item.rawName);
    const staged = temporaryPath(`${aliasOf(rawFolderOf(path))}/staged`);
    try {
      create(staged);
      runTool(`write ${this.pathFor(item)}`, "mv", "-fT", staged, path);
    } finally {
      removeIfAny(staged);
    }
  }
}

/** Makes sure that no output lands on an input, or on another output. */
function checkOutputs(folder: string, { roots, items }: Listing): void {
  const real = realPath(folder);
  const realRoots = roots.map(realPath);
  const advice = "choose another output folder, or rewrite in place";
  const outer = roots.find((_, n) => isInside(real, realRoots[n]));
  if (outer !== undefined) {
    throw new InputError(`${printable(folder)} is inside the input ${printable(outer)}: ${advice}`);
  }
  const named = new Set(items.filter(({ root }) => root === undefined).map(({ path }) => realPath(path)));
  const byName = new Map<string, Item>();
  for (const item of items.filter(({ kind }) => kind !== "unreadable")) {
    if (item.path === PIPE) {
      throw new InputError("Standard input has no name to keep in an output folder: give an output file");
    }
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

function isSymbolicLink(path: string): boolean {
  try {
    return Deno.lstatSync(path).isSymlink;
  } catch {
    return false;
  }
}
