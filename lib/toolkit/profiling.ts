/**
 * Profiles: adding counters to an object, and reading what they counted.
 *
 * @module
 */

import type { Choices } from "../layout/choices.ts";
import { buffersOf } from "../object/buffers.ts";
import { readCodeObject, sniffProcessor } from "../object/read.ts";
import { addPc } from "../passes/gfx1250/add_pc.ts";
import { checkProfile, type Profile } from "../profile/format.ts";
import type { HotCode } from "../profile/hot_code.ts";
import { BLOCKS_BUFFER, PROFILE_RECIPE_NAME, profilePass, type ProfilePassOptions } from "../profile/pass.ts";
import { InputError } from "../support/errors.ts";
import { sha256 } from "../support/hash.ts";
import { namesMatching } from "../support/kernel_names.ts";
import { printable } from "../support/text.ts";
import { A0_ERRATA } from "../target/gfx1250/target.ts";
import { PROCESSORS } from "../target/targets.ts";
import { findObjects, type FoundObject, placeName } from "./finding.ts";
import { checkOptions } from "./options.ts";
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
  /** Whether the output is also run beside its source in the emulator, and refused if they differ. */
  readonly execute?: boolean;
}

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
  checkOptions(options, ["lanes", "ticks", "kernels", "execute", "placement", "farJump", "sgprPolicy"]);
  const { lanes, ticks, kernels, ...others } = options;
  const source = sourceOf(object);
  for await (const found of findObjects(source)) {
    if (hasCounters(found)) throw new InputError("It has counters already; profile the file that it was made from");
  }
  // A jump that adds to the PC cannot move, and so would leave no room for counters.
  const define = {
    profile: profilePass({ lanes, ticks }),
    "profile-jumps": { matches: addPc.matches, plan: addPc.plan },
  };
  const passes = Object.keys(define);
  const recipe = {
    version: 1 as const,
    name: PROFILE_RECIPE_NAME,
    processor: [...PROCESSORS],
    to: A0_ERRATA.otherStepping,
    define,
    ...kernels === undefined
      ? { passes }
      : { rules: [{ kernels: { name: await selectorFor(source, kernels) }, passes }] },
  };
  const result = await (await import("./rewriting.ts")).rewrite(source, { recipe, ...others });
  return result.status === "rewritten" && membersWithoutCounters(result).length > 0
    ? { ...result, status: "partial" }
    : result;
}

/** The members that `profile` has copied, since they are for a processor that is not supported. */
export function membersWithoutCounters({ members = [] }: RewriteResult): { member: string; processor: string }[] {
  return members.flatMap(({ status, member, processor }) =>
    status === "copied" && processor !== undefined ? { member, processor } : []
  );
}

/** A regular expression for just the kernels that the patterns pick, as they do for every other command. */
async function selectorFor(file: FileSource, patterns: readonly string[]): Promise<string> {
  const all: string[] = [];
  for await (const { bytes } of findObjects(file)) for (const { name } of readCodeObject(bytes).kernels) all.push(name);
  const names = patterns.flatMap((pattern) => {
    const picked = namesMatching(pattern, all);
    if (picked.length === 0) throw new InputError(`No kernel matches ${printable(pattern)}`);
    return picked;
  });
  const literal = (name: string): string =>
    name.replace(/\W/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return `/^(?:${names.map(literal).join("|")})$/`;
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
