/**
 * Checks that one folder is the rewrite of another: every code object, and that all else is as it was.
 *
 * @module
 */

import { faultOfRecord, isSameFile, isSameLink, type ItemPair, pairFolders } from "../batch/folder_pairs.ts";
import { LinkSurvey } from "../batch/links.ts";
import { Scope } from "../batch/scope.ts";
import { holdsCode } from "../batch/survey.ts";
import { visitItem } from "../batch/visit.ts";
import type { Item } from "../batch/walk.ts";
import type { Place } from "../container/place.ts";
import type { Plans } from "../recipe/plans.ts";
import { readInput } from "../support/system/read.ts";
import { isRecord } from "../verify/containers/record.ts";
import { type Check, checkPair, type PairSettings } from "./pair_checks.ts";
import { type FileSource, readPair } from "./sources.ts";

/** What there is to say of a path or a member, apart from any check of code. */
export interface PathCheck extends Place {
  readonly kind: "path";
  /**
   * `missing`: from the new folder. `extra`: only there, and it may hold GPU code. `changed`: in a way that no rewrite
   * explains. `skipped`: the recipe is not for it. The rest are as in a report.
   */
  readonly status: "missing" | "extra" | "changed" | "skipped" | "unopened" | "excluded";
  readonly processor?: string;
  readonly reason?: string;
  readonly notices?: readonly string[];
}

export type FolderCheck = Check | PathCheck;

/** Those of one path. They come one by one, since each holds its objects. */
export interface PathChecks extends ItemPair {
  readonly checks: AsyncIterable<FolderCheck>;
}

export class FolderChecker {
  readonly #scope: Scope;
  readonly #links: LinkSurvey;

  constructor(
    private readonly oldFolder: string,
    private readonly newFolder: string,
    private readonly plans: Plans,
    private readonly settings: PairSettings,
  ) {
    this.#scope = new Scope(plans.processors);
    this.#links = new LinkSurvey([newFolder], this.#scope);
  }

  async paths(excludes: readonly string[]): Promise<PathChecks[]> {
    const pairs = await pairFolders(this.oldFolder, this.newFolder, excludes);
    return pairs.map((pair) => ({ ...pair, checks: this.#checkPath(pair) }));
  }

  async *#checkPath({ old, now }: ItemPair): AsyncGenerator<FolderCheck, void> {
    const path = now?.path ?? `${this.newFolder.replace(/\/+$/, "")}/${old!.name}`;
    const said = (status: PathCheck["status"], reason: string): PathCheck => ({ kind: "path", path, status, reason });
    try {
      if (old?.isExcluded || now?.isExcluded) {
        if ((now ?? old)!.kind !== "folder") yield said("excluded", "It was not checked");
        return;
      }
      for (const item of [old, now]) if (item?.kind === "unreadable") throw item.error;
      if (now === undefined) return yield said("missing", `Only the old folder has this ${old!.kind}`);
      // A link that is as it was may still lead to code that was not rewritten, such as the old folder's.
      const hidden = now.kind === "link" ? await this.#links.recordOf(now) : undefined;
      if (hidden !== undefined) yield said("unopened", hidden.reason!);
      if (old === undefined) {
        if (now.kind === "file" && await holdsCode(now, this.#scope)) yield said("extra", "It may hold GPU code");
      } else if (old.kind !== now.kind) yield said("changed", `It was a ${old.kind}, and is a ${now.kind}`);
      else if (old.kind === "link" && !isSameLink(old, now)) yield said("changed", "The link leads elsewhere");
      else if (isRecord(old)) {
        const fault = await faultOfRecord(old, now);
        if (fault !== undefined) yield said("changed", fault);
      } else if (old.kind === "file") yield* this.#checkFile(old, now);
    } catch (error) {
      yield { kind: "error", path, error };
    }
  }

  async *#checkFile(old: Item, now: Item): AsyncGenerator<FolderCheck, void> {
    const { path } = now;
    const isSame = isSameFile(old, now);
    let hasCodeToCheck = false;
    for await (const found of visitItem(old, this.#scope, undefined)) {
      if (found.kind === "error") return yield found;
      // The recipe need not be for code that `check --fix` or `patch` has changed.
      hasCodeToCheck ||= found.kind === "object" || (!isSame && found.processor !== undefined);
      if (found.kind === "object") continue;
      const { kind: status, member, processor, reason, notices } = found;
      yield { kind: "path", path, member, status, processor, reason, notices };
    }
    if (hasCodeToCheck) yield* checkPair(readPair(sourceOf(old), sourceOf(now)), this.plans, this.settings);
    else if (!isSame) yield { kind: "path", path, status: "changed", reason: "It differs, and had no code to rewrite" };
  }
}

function sourceOf({ path, source }: Item): FileSource {
  return path === source ? path : { path, bytes: readInput(source) };
}
