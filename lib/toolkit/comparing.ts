/**
 * Comparing two builds of the same kernels.
 *
 * @module
 */

import { identify } from "../container/identify.ts";
import { placeName } from "../container/place.ts";
import type { Comparison } from "../explain/compare.ts";
import { readCodeObject } from "../object/read.ts";
import type { CodeObject } from "../object/types.ts";
import { isSameBytes } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import { lineageProblem } from "../verify/lineage.ts";
import type { CodeChoice } from "./debugging.ts";
import { findObjects, type FindOptions, type FoundObject } from "./finding.ts";
import { checkOptions } from "./options.ts";
import { about, contentsOf, type FileSource, type ReadFile, readOneObject, readPair } from "./sources.ts";

export type { ChangedFact, Comparison, FunctionComparison, LoopComparison } from "../explain/compare.ts";
export type { ChangedData } from "../explain/data.ts";
export { describeComparison } from "../explain/describe_comparison.ts";
export type { DiffLine, Hunk } from "../explain/hunks.ts";

/** One of the two is undefined for an object that the other file has no match for. */
export type BuildPair = readonly [old: FoundObject | undefined, now: FoundObject | undefined];

function readOld(file: ReadFile): CodeObject {
  try {
    return readCodeObject(file.bytes);
  } catch (error) {
    throw about(`the old build ${placeName(file)}`.trimEnd(), error);
  }
}

/** A broken object is reported when its pair's turn comes, and does not stop the others. */
function readIfWhole({ bytes }: FoundObject): CodeObject | undefined {
  try {
    return readCodeObject(bytes);
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/** Whether the second object is a copy of the first, or says that hotswap made it from the first. */
export async function isRewriteOf(old: FileSource, now: FileSource): Promise<boolean> {
  const [before, after] = [old, now].map(readOneObject);
  return isSameBytes(before.bytes, after.bytes) ||
    await lineageProblem(readOld(before), readCodeObject(after.bytes)) === undefined;
}

async function isEvidentPair(old: FoundObject, now: FoundObject): Promise<boolean> {
  if (isSameBytes(old.bytes, now.bytes)) return true;
  const [before, after] = [old, now].map(readIfWhole);
  return before !== undefined && after !== undefined && await lineageProblem(before, after) === undefined;
}

/** Pairs objects by how many kernels they share, and then by their paths. */
function pairByKernels(olds: readonly FoundObject[], news: readonly FoundObject[]): BuildPair[] {
  const keysOf = (found: FoundObject): string[] =>
    [`member ${found.member}`, ...readIfWhole(found)?.kernels.map(({ name }) => `kernel ${name}`) ?? []]
      .map((key) => `${found.processor} ${key}`);
  const holders = Map.groupBy(news.flatMap((now) => keysOf(now).map((key) => ({ key, now }))), ({ key }) => key);
  const candidates = olds.flatMap((old) => {
    const scores = new Map<FoundObject, number>();
    keysOf(old).forEach((key, n) => {
      for (const { now } of holders.get(key) ?? []) scores.set(now, (scores.get(now) ?? 0) + (n === 0 ? 0.5 : 1));
    });
    return [...scores].map(([now, score]) => ({ old, now, score }));
  });
  const matchOf = new Map<FoundObject, FoundObject>();
  for (const { old, now } of candidates.sort((a, b) => b.score - a.score)) {
    if (!matchOf.has(old) && !matchOf.has(now)) matchOf.set(old, now).set(now, old);
  }
  return [
    ...olds.map((old): BuildPair => [old, matchOf.get(old)]),
    ...news.filter((now) => !matchOf.has(now)).map((now): BuildPair => [undefined, now]),
  ];
}

/**
 * Pairs the code objects of two builds of a file. First come those that are each other's copy or rewrite, and in the
 * same place. The rest are paired by their processor and their kernels' names, unless each file has just one. `member` keeps one pair, by either's path.
 *
 * @throws {InputError} If a file has no code object, or there is no such member.
 */
export async function* findBuildPairs(
  old: FileSource,
  now: FileSource,
  options: FindOptions = {},
): AsyncGenerator<BuildPair, void> {
  checkOptions(options, ["member", "onNotice"]);
  const { member, onNotice } = options;
  const files = readPair(old, now);
  const walks = files.map(async function* (file) {
    try {
      yield* findObjects(file, { onNotice });
    } catch (error) {
      throw about(file.path, error);
    }
  });
  let isFound = member === undefined;
  const isWanted = (pair: BuildPair): boolean =>
    (member === undefined || pair.some((found) => found?.member === member)) && (isFound = true);
  const [olds, news]: FoundObject[][] = [[], []];
  let places = 0;
  for (;; places++) {
    const [before, after] = [(await walks[0].next()).value, (await walks[1].next()).value];
    if (!before && !after) break;
    if (before && after && await isEvidentPair(before, after)) {
      if (isWanted([before, after])) yield [before, after];
    } else {
      if (before) olds.push(before);
      if (after) news.push(after);
    }
  }
  const isOneEach = places === 1 && olds.length === 1 && news.length === 1;
  yield* (isOneEach ? [[olds[0], news[0]] as const] : pairByKernels(olds, news)).filter(isWanted);
  if (!isFound) throw new InputError(printable(`${files[0].path || "The old file"} has no member ${member}`));
}

async function pairToCompare(
  files: readonly [ReadFile, ReadFile],
  member: string | undefined,
): Promise<readonly ReadFile[]> {
  if (member === undefined && files.every((file) => identify(contentsOf(file)).kind === "code-object")) return files;
  const pairs = (await Array.fromAsync(findBuildPairs(...files, { member })))
    .flatMap(([old, now]) => old && now ? [[old, now]] : []);
  const changed = pairs.filter(([old, now]) => !isSameBytes(old.bytes, now.bytes));
  const candidates = changed.length > 0 ? changed : pairs;
  if (candidates.length === 1) return candidates[0];
  if (candidates.length === 0) throw new InputError("No object of one file has a match in the other");
  const names = candidates.slice(0, 8).map(([old, now]) => old.member ?? now.member).join(", ");
  throw new InputError(printable(`${candidates.length} objects could be compared. Choose a member from: ${names}`));
}

/**
 * Compares any two builds, kernel by kernel: their resources, and their instructions apart from addresses that moved.
 * Of two containers, it takes the one object that changed, unless `member` names one.
 *
 * ```ts
 * import { compare } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const { functions } = await compare("fixtures/kernels/lds.O1.co", "fixtures/kernels/lds.O2.co", { kernel: "tiled_*" });
 * assert.equal(functions[0].status, "changed");
 * assert.ok(functions[0].hunks.flat().some(({ kind }) => kind === "added"));
 * ```
 *
 * @throws {InputError} If hotswap cannot decode an object's processor, or there is no such kernel.
 */
export async function compare(old: FileSource, now: FileSource, options: CodeChoice = {}): Promise<Comparison> {
  checkOptions(options, ["kernel", "member"]);
  const [before, after] = await pairToCompare(readPair(old, now), options.member);
  return (await import("../explain/compare.ts")).compareBuilds(
    readOld(before),
    readCodeObject(after.bytes),
    options.kernel,
  );
}
