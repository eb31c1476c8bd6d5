/**
 * Finds the code objects in files, containers and folders, without parsing them.
 *
 * @module
 */

import { ERRATA_PROCESSORS, EVERY_OBJECT, Scope } from "../batch/scope.ts";
import { surveyBytes } from "../batch/survey.ts";
import { type Found, type FoundObject, visitFile, visitListing } from "../batch/visit.ts";
import { listInputs } from "../batch/walk.ts";
import { identify, isArchive } from "../container/identify.ts";
import { notCode } from "../container/open.ts";
import { InputError } from "../support/errors.ts";
import type { Warn } from "../support/system/failure.ts";
import { printable } from "../support/text.ts";
import { checkOptions } from "./options.ts";
import { about, contentsOf, type FileSource, readPair, readSource } from "./sources.ts";

export type { Found, FoundObject, PassedOver } from "../batch/visit.ts";
export { type Place, placeName } from "../container/place.ts";
export type { FileSource };
export { ERRATA_PROCESSORS };

export interface WalkOptions {
  /** In folders and containers, objects for others are skipped. Without it, none is. */
  readonly processors?: readonly string[];
  /** Patterns of files and folders, as `--exclude` takes them. */
  readonly exclude?: readonly string[];
}

/**
 * Accounts for all GPU code in files, folders and `-`: each object, whatever is skipped or may hide code, and each
 * error. An error does not stop the walk.
 *
 * ```ts
 * import { walk } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const found = await Array.fromAsync(walk(["fixtures/containers/libboth.so", "missing"], { processors: ["gfx1250"] }));
 * assert.deepEqual(new Set(found.map(({ kind }) => kind)), new Set(["object", "skipped", "error"]));
 * ```
 */
export async function* walk(
  inputs: string | readonly string[],
  options: WalkOptions = {},
): AsyncGenerator<Found, void> {
  checkOptions(options, ["processors", "exclude"]);
  const { processors, exclude = [] } = options;
  yield* visitListing(
    await listInputs([inputs].flat(), [exclude].flat()),
    new Scope(processors ?? ERRATA_PROCESSORS, processors === undefined),
  );
}

export interface FindOptions {
  /** The path of the one member of a container that is wanted. */
  readonly member?: string;
  /** Told what there is to know about a container, after its last object. */
  readonly onNotice?: Warn;
}

/**
 * Each code object of one file, for any processor.
 *
 * @throws {InputError} If the file is broken, or has none and is no archive.
 */
export async function* findObjects(
  source: FileSource,
  options: Pick<FindOptions, "onNotice"> = {},
): AsyncGenerator<FoundObject, void> {
  checkOptions(options, ["onNotice"]);
  const { onNotice } = options;
  const file = readSource(source);
  const [path, bytes] = [file.path, contentsOf(file)];
  const surveyed = await surveyBytes(bytes, EVERY_OBJECT);
  let count = 0;
  for await (const found of visitFile(path, surveyed, EVERY_OBJECT)) {
    if (found.kind === "error") throw found.error;
    const identity = found.bytes && identify(found.bytes);
    if (identity?.kind !== "code-object") continue;
    count++;
    yield { path, ...found.member && { member: found.member }, processor: identity.processor, bytes: found.bytes! };
  }
  const notices = [...surveyed.record?.notices ?? []];
  if (count === 0) {
    const identity = identify(bytes);
    if (!isArchive(identity.kind) || surveyed.record?.status === "unopened") {
      throw await notCode(bytes, identity, notices);
    }
    notices.push("It holds no GPU code that hotswap can open");
  }
  for (const notice of notices) onNotice?.(notice, path);
}

/**
 * The one code object to work on: the file itself, or the container's `member`, or else its only object, or else its
 * only one for the `processors`, which by default are those with errata.
 *
 * @throws {InputError} If that leaves none, or several.
 */
export async function findObject(
  source: FileSource,
  options: FindOptions & Pick<WalkOptions, "processors"> = {},
): Promise<FoundObject> {
  checkOptions(options, ["member", "processors", "onNotice"]);
  const { member, processors = ERRATA_PROCESSORS, onNotice } = options;
  const file = readSource(source);
  const name = printable(file.path || "The file");
  const all: string[] = [];
  const preferred: string[] = [];
  let choice: FoundObject | undefined;
  for await (const found of findObjects(file, { onNotice })) {
    if (found.member === member) return found;
    if (found.member === undefined) throw new InputError(`Cannot choose a member: ${name} is no container`);
    all.push(found.member);
    if (processors.includes(found.processor)) preferred.push(found.member);
    if (choice === undefined || processors.includes(found.processor)) choice = found;
  }
  if (all.length === 0) throw new InputError(`${name} holds no code object`);
  const candidates = member === undefined && preferred.length > 0 ? preferred : all;
  if (member === undefined && candidates.length === 1) return choice!;
  const list = candidates.slice(0, 8).join(", ") + (candidates.length > 8 ? ", ..." : "");
  const problem = member === undefined ? `holds ${candidates.length} code objects` : `has no ${printable(member)}`;
  throw new InputError(`${name} ${problem}. Choose a member from: ${list}`);
}

/**
 * Pairs the code objects of a file with those of its rewrite, which keeps a container's members in order, though it
 * may rename them. `member` keeps one pair, by either's path.
 *
 * @throws {InputError} If one file has more objects than the other, or there is no such member.
 */
export async function* findPairs(
  old: FileSource,
  rewritten: FileSource,
  options: FindOptions = {},
): AsyncGenerator<readonly [old: FoundObject, rewritten: FoundObject], void> {
  checkOptions(options, ["member", "onNotice"]);
  const { member, onNotice } = options;
  const files = readPair(old, rewritten);
  const names = files.map(({ path }, n) => path || ["the source", "the rewrite"][n]);
  const [olds, news] = files.map(async function* (file, n) {
    try {
      yield* findObjects(file, { onNotice });
    } catch (error) {
      throw about(names[n], error);
    }
  });
  let isFound = member === undefined;
  for (;;) {
    const [before, after] = [await olds.next(), await news.next()];
    if (before.done && after.done) break;
    if (before.done || after.done) {
      const [fewer, more] = (before.done ? names : names.toReversed()).map(printable);
      throw new InputError(`${fewer} has fewer code objects than ${more}, so one is not a rewrite of the other`);
    }
    if (member !== undefined && before.value.member !== member && after.value.member !== member) continue;
    isFound = true;
    yield [before.value, after.value];
  }
  if (!isFound) throw new InputError(`${printable(names[0])} has no member ${printable(member!)}`);
}
