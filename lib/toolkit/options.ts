/**
 * Checks the names of options. A script's types are never checked, so a misspelt one would otherwise do nothing.
 *
 * @module
 */

import type { BatchOptions } from "../batch/types.ts";
import { unknownName } from "../recipe/names.ts";
import { InputError } from "../support/errors.ts";
import type { GivenLaunch } from "../verify/execute/types.ts";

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
  "ownCallers",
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

export const BATCH_OPTIONS: readonly (keyof BatchOptions)[] = [
  "output",
  "outDir",
  "inPlace",
  "dryRun",
  "report",
  "listsSites",
  "jobs",
  "exclude",
  "dedup",
  "shard",
  "cache",
  "requireA0",
  "execute",
  "onStart",
  "onProgress",
  "onFile",
  "onWarning",
  "stdout",
];

interface Kind {
  readonly wanted: string;
  readonly fits: (value: unknown) => boolean;
  /** An option's name means the same kind of value in every function. */
  readonly options: readonly string[];
}

const isText = (value: unknown): boolean => typeof value === "string";
const isObject = (value: unknown): boolean => typeof value === "object" && value !== null;
const isTexts = (value: unknown): boolean => Array.isArray(value) && value.every(isText);

/** Scripts are not type-checked. Numbers and launches are checked where they are used. */
const KINDS: readonly Kind[] = [
  {
    wanted: "a string",
    fits: isText,
    options: [
      "output",
      "outDir",
      "report",
      "member",
      "kernel",
      "from",
      "to",
      "placement",
      "farJump",
      "sgprPolicy",
      "stepping",
      "baseline",
      "writeBaseline",
      "sarif",
      "bufferFolder",
      "llvm",
    ],
  },
  {
    wanted: "true or false",
    fits: (value) => typeof value === "boolean",
    options: [
      "inPlace",
      "dryRun",
      "listsSites",
      "dedup",
      "cache",
      "requireA0",
      "execute",
      "lanes",
      "ticks",
      "entryTrampolines",
      "strictMode",
      "ownCallers",
      "allowUnpatched",
      "force",
      "findHazards",
      "all",
      "code",
      "warningsAsErrors",
    ],
  },
  {
    wanted: "a function",
    fits: (value) => typeof value === "function",
    options: ["onStart", "onProgress", "onFile", "onEntry", "onWarning", "onNotice", "onError", "trace"],
  },
  {
    wanted: "a list of strings",
    fits: (value) => isTexts([value].flat()),
    options: ["exclude", "passes", "rules", "skip"],
  },
  { wanted: "a list of strings", fits: isTexts, options: ["processors", "kernels", "sources"] },
  { wanted: "a path, a name or a recipe", fits: (value) => isText(value) || isObject(value), options: ["recipe"] },
  { wanted: "{ index, count }", fits: isObject, options: ["shard"] },
];

export function checkOptions(options: object, known: readonly string[]): void {
  if (typeof options !== "object" || options === null) {
    throw new InputError(`Expected an object with options, such as ${known.slice(0, 3).join(", ")}`);
  }
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined) throw new InputError(unknownName("option", unknown, known));
  for (const [name, value] of Object.entries(options)) {
    const kind = KINDS.find((each) => each.options.includes(name));
    if (value !== undefined && kind?.fits(value) === false) {
      throw new InputError(`The option ${name} must be ${kind.wanted}`);
    }
  }
}

/** The options that are for `loadPlans`. `others` are the names of the caller's own. */
export function planOptionsOf<Options extends object>(options: Options, others: readonly string[]): Partial<Options> {
  checkOptions(options, [...PLAN_OPTIONS, ...others]);
  return Object.fromEntries(Object.entries(options).filter(([key]) => !others.includes(key))) as Partial<Options>;
}

export function launchOf(options: Partial<GivenLaunch>): GivenLaunch | undefined {
  if (LAUNCH_OPTIONS.every((name) => options[name] === undefined)) return undefined;
  const { kernel, groups, groupSize, clusterSize, args, dynamicLds, stackBytes } = options;
  if (groups === undefined || groupSize === undefined) throw new InputError("A launch needs groups and groupSize");
  return { kernel, groups, groupSize, clusterSize, args, dynamicLds, stackBytes };
}

export function pathsIn(inputs: string | readonly string[]): string[] {
  const paths = [inputs].flat();
  if (!isTexts(paths)) throw new InputError("The inputs must be paths");
  return paths;
}
