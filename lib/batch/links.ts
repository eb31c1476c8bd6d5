/**
 * Symbolic links in a folder. They are kept as links, so what matters is whether one leads to code that the run leaves
 * as it is.
 *
 * @module
 */

import type { ObjectRecord } from "../report/format.ts";
import { InputError } from "../support/errors.ts";
import { folderOf, isInside, join, realPath, relative, resolve } from "../support/system/paths.ts";
import { statIfAny } from "../support/system/read.ts";
import { runTool, type Word } from "../support/system/tool.ts";
import { rawPath, shownName } from "./raw_names.ts";
import type { Scope } from "./scope.ts";
import { holdsCode } from "./survey.ts";
import { type Item, listInputs } from "./walk.ts";

export class LinkSurvey {
  readonly #covered: readonly string[];
  /** By target, since many links may share one. */
  readonly #answers = new Map<string, Promise<boolean>>();

  /** `covered` are the paths, besides a link's own folder, that it may lead to because the run deals with them too. */
  constructor(covered: readonly string[], private readonly scope: Scope) {
    this.#covered = covered.map(realPath);
  }

  /** Undefined unless the link leads out of its folder to something that may be code that the run is about. */
  async recordOf(link: Item): Promise<ObjectRecord | undefined> {
    const target = link.isExcluded ? undefined : targetOf(link);
    const covered = [realPath(link.root!), ...this.#covered];
    if (target === undefined || covered.some((path) => isInside(target, path))) return undefined;
    if (!this.#answers.has(target)) this.#answers.set(target, this.#hidesCode(link.source, new Set([target])));
    if (!await this.#answers.get(target)) return undefined;
    return {
      status: "unopened",
      reason: `It is a link out of the folder, to ${target}, which may hold ${this.scope.name} code`,
    };
  }

  async #hidesCode(path: string, seen: Set<string>): Promise<boolean> {
    for (const item of (await listInputs([path])).items) {
      if (item.kind === "unreadable") return true;
      // Pipes, devices and the system's made-up files have no size, and reading one may never end.
      if (item.kind === "file" && item.size > 0 && await holdsCode(item, this.scope)) return true;
      const target = item.kind === "link" ? targetOf(item) : undefined;
      if (target === undefined || [...seen].some((other) => isInside(target, other))) continue;
      if (await this.#hidesCode(item.source, seen.add(target))) return true;
    }
    return false;
  }
}

/** Undefined if the link leads nowhere. */
function targetOf({ source, path }: Item): string | undefined {
  if (statIfAny(source) === undefined) return undefined;
  try {
    return Deno.realPathSync(source);
  } catch {
    return shownName(runTool(`follow ${path}`, "readlink", "-fn", "--", source));
  }
}

/** What a link says: bytes if it or its name is not UTF-8. */
export function textOf({ path, root, rawName }: Item): Word {
  try {
    return Deno.readLinkSync(path);
  } catch {
    return runTool(`read ${path}`, "readlink", "-n", "--", rawName ? rawPath(root!, rawName) : path);
  }
}

/**
 * What a link should say in a copy of its folder. One that names its target by way of the input folder would lead back
 * to the old code, so it is made relative.
 */
export function textInCopy(link: Item): { text: Word; isChanged: boolean } {
  const text = textOf(link);
  const written = typeof text === "string" ? text : shownName(text);
  const root = realPath(link.root!);
  const from = folderOf(resolve(root, link.name));
  const target = targetOf(link) ?? realPath(resolve(from, written));
  const leavesRoot = written.startsWith("/") || join(folderOf(link.name), written).split("/")[0] === "..";
  if (!leavesRoot || !isInside(target, root)) return { text, isChanged: false };
  if (statIfAny(target) === undefined && statIfAny(link.source) !== undefined) {
    throw new InputError("The link leads back into the input, to a name that is not UTF-8: make it a relative link");
  }
  return { text: relative(from, target) || ".", isChanged: true };
}
