/**
 * Options that several commands have.
 *
 * @module
 */

import { InvalidArgumentError, Option } from "@commander-js/extra-typings";

const MOST_JOBS = 256;

export function excludeOption(meaning: string): Option<"--exclude <glob>", undefined, undefined, string[]> {
  return new Option("--exclude <glob>", `${meaning}; may be repeated`)
    .argParser((pattern, earlier: string[] = []) => [...earlier, pattern]);
}

export function jobsOption(): Option<"-j, --jobs <n>", undefined, undefined, number> {
  return new Option("-j, --jobs <n>", "threads (default: one per core, up to 8, for 16 MiB of input or more)")
    .argParser((text) => {
      if (/^[1-9]\d*$/.test(text) && Number(text) <= MOST_JOBS) return Number(text);
      throw new InvalidArgumentError(`It must be a whole number from 1 to ${MOST_JOBS}.`);
    });
}

/** Parses an option that may be repeated, or list names with commas. */
export function addToList(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(/[\s,]+/).filter((name) => name !== "")];
}
