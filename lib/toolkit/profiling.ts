/**
 * Profiles: adding counters to an object, and reading what they counted.
 *
 * @module
 */

import { worseOf } from "../batch/severity.ts";
import type { BatchOptions, FileResult, RunResult } from "../batch/types.ts";
import type { Choices } from "../layout/choices.ts";
import { buffersOf } from "../object/buffers.ts";
import { readCodeObject, sniffProcessor } from "../object/read.ts";
import { checkProfile, type Profile } from "../profile/format.ts";
import type { HotCode } from "../profile/hot_code.ts";
import { BLOCKS_BUFFER, profilePass, type ProfilePassOptions } from "../profile/pass.ts";
import { InputError } from "../support/errors.ts";
import { sha256 } from "../support/hash.ts";
import { namesMatching } from "../support/kernel_names.ts";
import { PIPE } from "../support/system/read.ts";
import { printable } from "../support/text.ts";
import { PROCESSORS } from "../target/targets.ts";
import { findObjects, type FoundObject, placeName, walk } from "./finding.ts";
import { host } from "./host.ts";
import { BATCH_OPTIONS, checkOptions, pathsIn } from "./options.ts";
import { kernelsPicked, type ProfileSettings, profilingOptions } from "./profile_recipe.ts";
import type { RewriteResult } from "./rewriting.ts";
import { about, type FileSource, type ObjectSource, readOneObject, readSource, sourceOf } from "./sources.ts";

export type { BufferContents, BufferSite } from "../profile/contents.ts";
export {
  type BlockProfile,
  formatProfile,
  type LoopProfile,
  type Profile,
  profileFrom,
  type ProfilePlace,
} from "../profile/format.ts";
export type { HotBlock, HotCode, HotFunction, HotLoop, Work } from "../profile/hot_code.ts";
export { profilePass, type ProfilePassOptions };

export interface ProfileOptions extends ProfilePassOptions, Partial<Choices> {
  /** Names, demangled names or globs for the kernels that get counters, with the functions that they call. By default, all code does. */
  readonly kernels?: readonly string[];
  /** Says that no kernel of another object calls these functions, so that they may need more registers. */
  readonly ownCallers?: boolean;
  /** Whether the output is also run beside its source in the emulator, and refused if they differ. */
  readonly execute?: boolean;
}

/** A profile is read against its source, so none is made in place. */
export interface ProfileFilesOptions extends ProfileOptions, Omit<BatchOptions, "inPlace" | "requireA0" | "cache"> {}

const PROFILE_OPTIONS = [
  "lanes",
  "ticks",
  "kernels",
  "execute",
  "placement",
  "farJump",
  "sgprPolicy",
  "ownCallers",
] as const;
const NOT_FOR_PROFILES = ["inPlace", "requireA0", "cache"];
const HAS_COUNTERS = "It has counters already; profile the file that it was made from";

/**
 * Adds a counter to each block of an object, or of each object in a container. It mends no erratum. The status is
 * `partial` if some member cannot be opened, or is for a processor that is not supported.
 *
 * ```ts
 * import { exec, open, profile, profileFrom } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const { bytes } = await profile(await open("fixtures/kernels/launch.O2.co"), { kernels: ["saxpy"] });
 * const args = [new Float32Array(40), new Float32Array(40), { type: "f32", value: 3 }, { type: "u32", value: 40 }] as const;
 * const { buffers } = exec(bytes!, { kernel: "saxpy", groups: 3, groupSize: 32, args });
 * // Of the three waves, the last has nothing to do.
 * assert.deepEqual(profileFrom(buffers!)!.blocks.map(({ count }) => count), [3, 2, 3]);
 * ```
 *
 * @throws {InputError} For a mistake in the options, or an object that has counters already.
 */
export async function profile(object: ObjectSource, options: ProfileOptions = {}): Promise<RewriteResult> {
  checkOptions(options, PROFILE_OPTIONS);
  const { lanes, ticks, kernels: patterns, execute, ...choices } = options;
  const source = sourceOf(object);
  const names: string[] = [];
  for await (const found of findObjects(source)) {
    if (hasCounters(found)) throw new InputError(HAS_COUNTERS);
    if (patterns !== undefined) { for (const { name } of readCodeObject(found.bytes).kernels) names.push(name); }
  }
  const settings = { counters: { lanes, ticks }, kernels: patterns && kernelsPicked(patterns, names), choices };
  const result = await (await import("./rewriting.ts")).rewrite(source, { ...profilingOptions(settings), execute });
  return result.status === "rewritten" && result.members?.some(isLeftWithoutCounters)
    ? { ...result, status: "partial" }
    : result;
}

/**
 * Does the same to files and folders, with the outputs of `rewriteFiles`. A file with code for a processor that is not
 * supported fails, and is written all the same.
 *
 * @throws {InputError} For a mistake in the options, outputs that would overwrite inputs, or an input that has counters
 * already.
 */
export async function profileFiles(
  inputs: string | readonly string[],
  options: ProfileFilesOptions,
): Promise<RunResult> {
  checkOptions(options, [...PROFILE_OPTIONS, ...BATCH_OPTIONS.filter((name) => !NOT_FOR_PROFILES.includes(name))]);
  const { lanes, ticks, kernels: patterns, placement, farJump, sgprPolicy, ownCallers, onFile } = options;
  const [paths, exclude, url] = [pathsIn(inputs), [options.exclude ?? []].flat(), host.current?.url];
  const names = await kernelsToProfile(paths, exclude);
  const planOptions: ProfileSettings = {
    counters: { lanes, ticks },
    kernels: patterns && kernelsPicked(patterns, names),
    choices: { placement, farJump, sgprPolicy, ownCallers },
  };
  const [{ runBatch }, { loadPlans }] = await Promise.all([import("../batch/run_batch.ts"), import("./plans.ts")]);
  const failures: FileResult[] = [];
  const judge = (file: FileResult): void => {
    if (file.entries.some(isLeftWithoutCounters)) file = { ...file, severity: worseOf(file.severity, "failed") };
    if (file.severity !== "done") failures.push(file);
    onFile?.(file);
  };
  const result = await runBatch(paths, { ...options, exclude, onFile: judge }, {
    plans: await loadPlans(profilingOptions(planOptions)),
    recipe: undefined,
    workers: url === undefined ? undefined : { url, planOptions },
  });
  return { ...result, failures, severity: worseOf(result.severity, failures.length > 0 ? "failed" : "done") };
}

/** What cannot be read is passed over, as the run reports it. */
async function kernelsToProfile(paths: readonly string[], exclude: readonly string[]): Promise<string[]> {
  if (paths.includes(PIPE)) throw new InputError("Standard input cannot be profiled along with files");
  const names = new Set<string>();
  for await (const found of walk(paths, { exclude, processors: PROCESSORS })) {
    if (found.kind !== "object") continue;
    let isCounted = false;
    try {
      isCounted = hasCounters(found);
      for (const { name } of readCodeObject(found.bytes).kernels) names.add(name);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
    }
    if (isCounted) throw about(placeName(found), new InputError(HAS_COUNTERS));
  }
  return [...names];
}

/** Whether a member of `profile`'s result, or an entry of `profileFiles`, is code for an unsupported processor. */
export function isLeftWithoutCounters({ status, processor }: { status: string; processor?: string }): boolean {
  return status === "copied" && processor !== undefined && !PROCESSORS.includes(processor);
}

/** Whether it is a code object to which `profile` has added counters. */
export function hasCounters(object: ObjectSource): boolean {
  const { bytes } = sourceOf(object);
  return sniffProcessor(bytes) !== undefined &&
    buffersOf(readCodeObject(bytes)).some(({ name }) => name === BLOCKS_BUFFER);
}

/**
 * Reads what `exec --profile` or `launch --profile` wrote.
 *
 * @throws {InputError} If the file is no profile.
 */
export function readProfile(file: FileSource): Profile {
  const { path, bytes } = readSource(file);
  try {
    return checkProfile(JSON.parse(new TextDecoder().decode(bytes)));
  } catch (error) {
    throw about(path, error instanceof SyntaxError ? new InputError("Cannot read the profile: it is not JSON") : error);
  }
}

/** The objects of a file that a profile is about. If it names none of them, all are given. */
export async function findProfiled(file: FileSource, { sources = [] }: Profile): Promise<FoundObject[]> {
  const [all, named]: FoundObject[][] = [[], []];
  for await (const found of findObjects(readSource(file))) {
    all.push(found);
    if (sources.includes(await sha256(found.bytes))) named.push(found);
  }
  return named.length > 0 ? named : all;
}

/**
 * What waves did in each function, loop and block of the object that a profile is about.
 *
 * @throws {InputError} If it is about another.
 */
export async function hotCode(object: ObjectSource, profile: Profile): Promise<HotCode> {
  const { hotCodeOf } = await import("../profile/hot_code.ts");
  return await hotCodeOf(readCodeObject(readOneObject(sourceOf(object)).bytes), profile);
}

/** The same as one self-contained page of HTML. `kernel` is a name or a glob for the functions to draw. */
export async function profilePage(
  object: ObjectSource,
  profile: Profile,
  options: { readonly kernel?: string } = {},
): Promise<string> {
  checkOptions(options, ["kernel"]);
  const hot = await hotCode(object, profile);
  const all = hot.functions.map(({ name }) => name);
  const names = new Set(options.kernel === undefined ? all : namesMatching(options.kernel, all));
  if (options.kernel !== undefined && names.size === 0) {
    throw new InputError(`The profile has no kernel or function ${printable(options.kernel)}`);
  }
  const { profilePage: draw } = await import("../report/html/profile_page.ts");
  return draw(placeName(sourceOf(object)), hot, hot.functions.filter(({ name }) => names.has(name)));
}
