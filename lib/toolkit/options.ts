/**
 * Checks the names of options. A script's types are never checked, so a misspelt one would otherwise do nothing.
 *
 * @module
 */

import { unknownName } from "../recipe/names.ts";
import { InputError } from "../support/errors.ts";

export const PLAN_OPTIONS = [
  "recipe",
  "placement",
  "farJump",
  "sgprPolicy",
  "passes",
  "skip",
  "from",
  "to",
  "entryTrampolines",
  "strictMode",
] as const;

export const LAUNCH_OPTIONS = [
  "kernel",
  "groups",
  "groupSize",
  "clusterSize",
  "args",
  "dynamicLds",
  "stackBytes",
] as const;

export function checkOptions(options: object, known: readonly string[]): void {
  if (typeof options !== "object" || options === null) {
    throw new InputError(`Expected an object with options, such as ${known.slice(0, 3).join(", ")}`);
  }
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined) throw new InputError(unknownName("option", unknown, known));
}

/** The options that are for `loadPlans`. `others` are the names of the caller's own. */
export function planOptionsOf<Options extends object>(options: Options, others: readonly string[]): Partial<Options> {
  checkOptions(options, [...PLAN_OPTIONS, ...others]);
  return Object.fromEntries(Object.entries(options).filter(([key]) => !others.includes(key))) as Partial<Options>;
}
