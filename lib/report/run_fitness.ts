/**
 * Judges a tree by the entries of its rewrite, or by those that `verify` makes for it.
 *
 * @module
 */

import { isOurs } from "../passes/list.ts";
import { entryOf } from "../support/cached.ts";
import { BREAKS_RULE, SPLIT_OFF } from "../support/notices.ts";
import { targetsOf } from "../target/targets.ts";
import { type Fitness, FitnessTally, type ObstacleKind, type ObstaclePlace } from "./fitness.ts";
import type { Entry, Report, Shards } from "./format.ts";

type Outcome = Omit<Entry, "name">;

/** A file that was rewritten or copied with its code elsewhere is only as fit as that code. */
class SplitFiles {
  readonly #files: ObstaclePlace[] = [];
  #hasArchive = false;

  add({ path, member }: ObstaclePlace, notices: readonly string[] = []): void {
    this.#hasArchive ||= /\.kpack\b/.test(`${path.split("/").at(-1)} ${member}`);
    if (notices.some((notice) => notice.endsWith(SPLIT_OFF))) this.#files.push({ path, member });
  }

  tell(tally: FitnessTally): void {
    if (!this.#hasArchive) { for (const file of this.#files) tally.add("split-off", file); }
  }
}

export class RunFitness {
  readonly #tally = new FitnessTally();
  readonly #split = new SplitFiles();
  /** By a processor that has errata. If the recipe is for it, only what holds no code is copied. */
  readonly #copied = new Map<string, ObstaclePlace[]>();
  readonly #recipeProcessors = new Set<string>();

  add(entry: Outcome): void {
    const { path, member, status, processor = "", reason } = entry;
    const [target] = targetsOf(processor);
    this.#split.add(entry, entry.notices);
    if (status === "copied") {
      if (target?.errata !== undefined) entryOf(this.#copied, processor, () => []).push({ path, member });
      return;
    }
    // A device, socket or named pipe.
    if (status === "excluded" && reason === undefined) return;
    this.#tally.isAboutA0 ||= target?.steppings !== undefined;
    if (entry.recipe !== undefined) this.#recipeProcessors.add(processor);
    if (status === "refused") {
      const { kernel, address, code, reason } = entry.refusals?.[0] ?? {};
      this.#tally.add(status, { path, member, kernel, address, reason: code && `${code}: ${reason}` });
    } else if (status === "rewritten" || status === "unchanged" || status === "partial") this.#addOutput(entry);
    else this.#tally.add(status, { path, member, reason: status === "withheld" ? undefined : reason });
  }

  /** For what no entry can say. `processor` is that of the object, if it is about one. */
  addObstacle(kind: ObstacleKind, place: ObstaclePlace, processor: string = ""): void {
    this.#tally.isAboutA0 ||= targetsOf(processor)[0]?.steppings !== undefined;
    this.#tally.add(kind, place);
  }

  /** `shards` says which part of a run the entries are. */
  finish(shards: Shards | undefined): Fitness {
    const tally = this.#tally;
    for (const [processor, places] of this.#copied) {
      if (this.#recipeProcessors.has(processor)) continue;
      tally.isAboutA0 = true;
      for (const place of places) tally.add("not-for-a0", place);
    }
    this.#split.tell(tally);
    const missing = shards === undefined ? 0 : shards.count - new Set(shards.covered).size;
    if (missing > 0) tally.add("other-shards", undefined, missing);
    return tally.finish();
  }

  #addOutput(entry: Outcome): void {
    const { path, member, status, processor = "", isForA0, trusted = [], remaining = [], findings = [] } = entry;
    const [target] = targetsOf(processor);
    const add = (kind: ObstacleKind, reason?: string, at?: { kernel: string; address: number }): void =>
      this.#tally.add(kind, { path, member, kernel: at?.kernel, address: at?.address, reason });
    if (status === "partial") add("errata-left", remaining[0]?.pass, remaining[0]);
    else if (isForA0 === undefined) add("unrecorded");
    else if (!isForA0 && target?.errata !== undefined) add("not-for-a0");
    const error = findings.find(({ severity }) => severity === "error");
    if (error !== undefined) add("hazards-left", error.rule, error);
    if (trusted.length > 0) add("trusted", trusted.join(", "));
    const doubt = entry.warnings?.find(({ pass }) => isOurs(pass));
    if (doubt !== undefined && isForA0) add("suspect", doubt.message, doubt);
    if (entry.notices?.some((notice) => notice.startsWith(BREAKS_RULE))) this.#tally.withHazards++;
    this.#tally.addObject(processor, status !== "unchanged");
  }
}

/** The verdict that the report's run came to; for a merged report, that of all its runs together. */
export function fitnessOf({ entries, shards }: Report): Fitness {
  const fitness = new RunFitness();
  for (const entry of entries) fitness.add(entry);
  return fitness.finish(shards);
}
