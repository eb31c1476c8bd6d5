/**
 * Judges a tree by the entries of its rewrite, or by those that `verify` makes for it.
 *
 * @module
 */

import { isOurs } from "../passes/list.ts";
import { entryOf } from "../support/cached.ts";
import { BREAKS_RULE, SPLIT_AS, SPLIT_OFF } from "../support/notices.ts";
import { targetsOf } from "../target/targets.ts";
import { type Fitness, FitnessTally, type ObstacleKind, type ObstaclePlace } from "./fitness.ts";
import type { Entry, Report, Shards } from "./format.ts";

type Outcome = Omit<Entry, "name">;

/** A file that was rewritten or copied with its code elsewhere is only as fit as that code. */
class SplitFiles {
  readonly #files: { readonly place: ObstaclePlace; readonly name: string | undefined }[] = [];
  /** The paths of the members of kpack archives, without their processors and bundles' numbers. */
  readonly #binaries = new Set<string>();

  add({ path, member }: ObstaclePlace, notices: readonly string[] = []): void {
    if (/\.kpack\b/.test(`${path.split("/").at(-1)} ${member}`)) {
      this.#binaries.add(`/${member?.replace(/(#\d+)?\/[^/]*$/, "")}`);
    }
    for (const notice of notices.filter((notice) => notice.endsWith(SPLIT_OFF))) {
      const name = notice.split(SPLIT_AS)[1]?.split(". ")[0];
      this.#files.push({ place: { path, member, reason: name && `no archive has ${name}` }, name });
    }
  }

  tell(tally: FitnessTally): void {
    const binaries = [...this.#binaries];
    for (const { place, name } of this.#files) {
      const isFound = name === undefined ? binaries.length > 0 : binaries.some((path) => path.endsWith(`/${name}`));
      if (!isFound) tally.add("split-off", place);
    }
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
