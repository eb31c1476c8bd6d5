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
import { BLOCKS_BUFFER, PROFILE_RECIPE_NAME, profilePass, type ProfilePassOptions } from "../profile/pass.ts";
import { InputError } from "../support/errors.ts";
import { namesMatching } from "../support/kernel_names.ts";
import { A0_ERRATA } from "../target/gfx1250/target.ts";
import { PROCESSORS } from "../target/targets.ts";
import { findObjects } from "./finding.ts";
import { checkOptions } from "./options.ts";
import { rewrite, type RewriteResult } from "./rewriting.ts";
import { about, type FileSource, type ObjectSource, readSource, sourceOf } from "./sources.ts";

export type { BufferContents, BufferSite } from "../profile/contents.ts";
export {
  type BlockProfile,
  formatProfile,
  type LoopProfile,
  type Profile,
  profileFrom,
  type ProfilePlace,
} from "../profile/format.ts";
export { profilePass, type ProfilePassOptions };

export interface ProfileOptions extends ProfilePassOptions, Partial<Choices> {
  /** Names or globs for the kernels that get counters, with the functions that they call. By default, all code does. */
  readonly kernels?: readonly string[];
  /** Whether the output is also run beside its source in the emulator, and refused if they differ. */
  readonly execute?: boolean;
}

/**
 * Adds a counter to each block of an object, or of each object in a container. It mends no erratum.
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
  if (hasCounters(source)) {
    throw new InputError("The object has counters already; profile the one that it was made from");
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
    ...kernels === undefined ? { passes } : { rules: [{ kernels: await selectorFor(kernels, source), passes }] },
  };
  return await rewrite(source, { recipe, ...others });
}

/** A recipe's selector for exactly the kernels that patterns of `--kernel` pick. */
async function selectorFor(patterns: readonly string[], source: FileSource): Promise<string> {
  const picked: string[][] = [];
  for await (const { bytes } of findObjects(source)) {
    const names = readCodeObject(bytes).kernels.map(({ name }) => name);
    picked.push(...patterns.map((pattern) => namesMatching(pattern, names)));
  }
  const literal = (name: string): string =>
    name.replace(/\W/g, (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return `/^(?:${[...new Set(picked.flat())].map(literal).join("|")})$/`;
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
