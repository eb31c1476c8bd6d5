/**
 * Options that several commands have.
 *
 * @module
 */

import { Option } from "@commander-js/extra-typings";

export function excludeOption(meaning: string): Option<"--exclude <glob>", undefined, undefined, string[]> {
  return new Option("--exclude <glob>", `${meaning}; may be repeated`)
    .argParser((pattern, earlier: string[] = []) => [...earlier, pattern]);
}
