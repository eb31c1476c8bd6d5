/**
 * `hotswap cache`: manages what `rewrite --cache` has stored.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { cacheStats, clearCache } from "../lib/toolkit/cache.ts";
import { counted, printable } from "../lib/toolkit/text.ts";
import { print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";

const EXAMPLES = examples(
  ["hotswap cache stats", "Where it is, and how full"],
  ["HOTSWAP_CACHE_SIZE=500M hotswap rewrite in.co -o out.co --cache", "Use it, with a smaller limit than 4G"],
);

export function command(): CommandUnknownOpts {
  const root = new Command("cache")
    .description("Manage the results that rewrite --cache keeps in $XDG_CACHE_HOME/hotswap, or ~/.cache/hotswap.")
    .addHelpText("after", EXAMPLES);
  root.command("stats").description("Show the cache's folder, entries, size and limit")
    .option("--json", "print them as JSON, with sizes in bytes")
    .action(async ({ json }) => {
      const { folder, entries, bytes, limit } = await cacheStats();
      if (json) printJson({ folder, entries, bytes, limit });
      else print(`${printable(folder)}: ${describe(entries, bytes)} of at most ${mebibytes(limit)}`);
    });
  root.command("clear").description("Remove every entry")
    .action(async () => {
      const { entries, bytes } = await clearCache();
      print(`Removed ${describe(entries, bytes)}`);
    });
  return root;
}

function describe(entries: number, bytes: number): string {
  return `${counted(entries, "entry", "entries")}, ${mebibytes(bytes)}`;
}

function mebibytes(bytes: number): string {
  return `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

if (import.meta.main) await runAlone(command);
