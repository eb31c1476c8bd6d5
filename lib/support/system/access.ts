/**
 * Keeps an output from being more open than what it was made from.
 *
 * Permission bits alone do not say who can read a file. The group's bits are for one group, so an output gets that group
 * too, or else gives its own group no more than everyone has. And under an ACL they are only a mask, so an output gets
 * the ACL too, or else is for its owner alone. A folder above the input may keep people out as well, so an output that
 * leaves it is closed to them.
 *
 * @module
 */

import { InputError } from "../errors.ts";
import { printable } from "../text.ts";
import type { Warn } from "./failure.ts";
import { folderOf, realPath } from "./paths.ts";
import { statIfAny } from "./read.ts";
import { runTool, tryTool } from "./tool.ts";

/** The most that an output may allow. */
export interface Access {
  readonly mode: number;
  /** The group that the group's bits are for. */
  readonly gid?: number;
  /** The file or folder whose ACL, or lack of one, goes with those bits. */
  readonly aclFrom?: string;
}

export const UNLIMITED: Access = { mode: 0o777 };
const OWNER_BITS = 0o700;
export const OWNER_ONLY: Access = { mode: OWNER_BITS };
const SET_ID_BITS = 0o6000;
const OTHERS_READ = 0o004;
const OTHERS_ENTER = 0o001;
const GROUP_ENTERS = 0o010;
const PATHS_PER_CALL = 256;

/** A line of `ls -in`: the inode, the type and mode, and a plus sign if there is an ACL. */
const LISTED = /^ *(\d+) ([-a-z][-a-zA-Z]{9})(\+?)/gm;
/** `cp` cannot copy a folder's attributes without its contents. */
const COPY_FOLDER_ACL = 'tar --acls --no-recursion -C "$1" -cf - . | tar --acls -pm --no-same-owner -C "$2" -xf -';

/** Finds which of some files have an ACL, and so what may be made from them in the folder `destination`. */
export class AccessSurvey {
  /** Inodes. Undefined if there is no telling. */
  readonly #withAcl: Set<number> | undefined = new Set();
  /** For each of the files and trees, the closed folders that it is in and its output is not. */
  readonly #closedFolders: Map<string, string[]>;

  /** Everything below `trees` is covered too. */
  constructor(files: readonly string[], trees: readonly string[], destination: string, warn?: Warn) {
    this.#closedFolders = closedFoldersAbove([...files, ...trees], destination);
    const paths = [destination, ...files, ...trees, ...new Set([...this.#closedFolders.values()].flat())];
    try {
      for (let at = 0; at < paths.length; at += PATHS_PER_CALL) this.#list("-dL", paths.slice(at, at + PATHS_PER_CALL));
      for (const tree of trees) this.#list("-RAH", [tree]);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      warn?.(`outputs are for their owner alone, as the inputs' ACLs are unknown. ${error.message}`);
      this.#withAcl = undefined;
    }
  }

  accessOf(path: string): Access {
    const own = this.#ownAccessOf(path);
    const closed = this.#closedFolders.get(path);
    if (own === UNLIMITED || closed === undefined) return own;
    const limits = closed.map((folder) => accessThrough(this.#ownAccessOf(folder)));
    const shared = sharedAccess([own, ...limits]);
    return { ...shared, mode: shared.mode & own.mode };
  }

  /** A pipe or device sets no limit. */
  #ownAccessOf(path: string): Access {
    const info = statIfAny(path);
    if (info === undefined || this.#withAcl === undefined) return { mode: (info?.mode ?? OWNER_BITS) & OWNER_BITS };
    if (!info.isFile && !info.isDirectory) return UNLIMITED;
    const mode = info.mode! & 0o7777;
    // Where ACLs are in use, an output may inherit one from its folder, which must not let anyone new read it.
    const aclMatters = this.#withAcl.has(info.ino!) || this.#withAcl.size > 0 && !(mode & OTHERS_READ);
    // A copy has another owner, whose rights it must not hand to whoever runs it.
    const dropped = info.isFile && info.uid !== Deno.uid() ? SET_ID_BITS : 0;
    return { mode: mode & ~dropped, gid: info.gid!, aclFrom: aclMatters ? path : undefined };
  }

  #list(options: string, paths: readonly string[]): void {
    for (const [, inode, , hasAcl] of list(options, paths)) if (hasAcl) this.#withAcl!.add(Number(inode));
  }
}

function closedFoldersAbove(paths: readonly string[], destination: string): Map<string, string[]> {
  const lacks = (bits: number, folder: string): boolean => ((statIfAny(folder)?.mode ?? bits) & bits) === 0;
  const around = [realPath(destination), ...foldersAbove(destination)];
  if (around.some((folder) => lacks(OTHERS_ENTER | GROUP_ENTERS, folder))) return new Map();
  const isClosed = (folder: string): boolean => !around.includes(folder) && lacks(OTHERS_ENTER, folder);
  return new Map(paths.map((path) => [path, foldersAbove(path).filter(isClosed)]));
}

function foldersAbove(path: string): string[] {
  const folders: string[] = [];
  for (let at = realPath(path); folderOf(at) !== at; at = folderOf(at)) folders.push(folderOf(at));
  return folders;
}

/** A file that is missing or out of reach is left out. */
function list(options: string, paths: readonly string[]): Iterable<RegExpMatchArray> {
  return new TextDecoder().decode(tryTool("ls", "-inq", options, "--", ...paths).output).matchAll(LISTED);
}

/** For standard input, which may be a private file. The runtime cannot ask about it. */
export function accessOfStandardInput(): Access {
  try {
    const [[, , mode, hasAcl]] = list("-dL", ["/dev/stdin"]);
    return !mode.startsWith("-") || /^....r..r/.test(mode) && !hasAcl ? UNLIMITED : OWNER_ONLY;
  } catch {
    return OWNER_ONLY;
  }
}

/** What all of them allow, for something made from several. Its owner made it, and so keeps all rights. */
export function sharedAccess(accesses: readonly Access[]): Access {
  if (accesses.length === 1) return accesses[0];
  if (accesses.some(({ aclFrom }) => aclFrom !== undefined)) return OWNER_ONLY;
  const [gid, ...others] = new Set(accesses.flatMap(({ gid }) => gid ?? []));
  const mode = accesses.reduce((bits, { mode }) => bits & mode, 0o777) | OWNER_BITS;
  return others.length === 0 ? { mode, gid } : { mode: forAnyGroup(mode) };
}

/** The limit that a folder puts on what lies in it: whoever cannot enter has no rights. */
export function accessThrough({ mode, ...rest }: Access): Access {
  return { ...rest, mode: OWNER_BITS | (mode & 0o010 && 0o070) | (mode & 0o001 && 0o007) };
}

/** Gives the group and the others only what both have. */
function forAnyGroup(mode: number): number {
  const common = mode >> 3 & mode & 0o7;
  return mode & ~0o2077 | common << 3 | common;
}

/** Opens a new file or folder as far as `mode` says, which must lie within `access`. `name` is for messages. */
export function grant(path: string, mode: number, { gid, aclFrom }: Access, name: string, warn?: Warn): void {
  if (aclFrom === undefined && mode === forAnyGroup(mode)) return Deno.chmodSync(path, mode);
  const info = Deno.statSync(path);
  const hasGroup = gid === undefined || info.gid === gid || tryChown(path, null, gid);
  if (aclFrom === undefined) return Deno.chmodSync(path, hasGroup ? mode : forAnyGroup(mode));
  try {
    if (!hasGroup) throw new InputError("Cannot give it the input's group");
    if (info.isDirectory) runTool("copy the ACL", "sh", "-c", COPY_FOLDER_ACL, "sh", aclFrom, path);
    else if (Deno.statSync(aclFrom).mode! & SET_ID_BITS & ~mode) throw new InputError("The input is a set-ID program");
    else runTool("copy the ACL", "cp", "--attributes-only", "--preserve=mode", "--", aclFrom, path);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    warn?.(`it is for its owner alone, as it lacks the input's ACL. ${printable(error.message)}`, name);
    mode &= OWNER_BITS;
  }
  Deno.chmodSync(path, mode);
}

export function tryChown(path: string, uid: number | null, gid: number): boolean {
  try {
    Deno.chownSync(path, uid, gid);
    return true;
  } catch {
    return false;
  }
}
