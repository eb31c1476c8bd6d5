/**
 * `hotswap extract`: unpacks a container.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { InputError } from "../lib/toolkit/errors.ts";
import { extract } from "../lib/toolkit/extracting.ts";
import { PIPE } from "../lib/toolkit/files.ts";
import { placeName } from "../lib/toolkit/finding.ts";
import { printable } from "../lib/toolkit/text.ts";
import { note, reportFailure } from "./_cli/failure.ts";
import { CHANNELS, outputName } from "./_cli/files.ts";
import { print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { table } from "./_cli/table.ts";

interface Options {
  readonly outDir?: string;
  readonly output?: string;
  readonly list?: boolean;
  readonly processor?: string;
  readonly member?: string;
  readonly json?: boolean;
}

const EXAMPLES = examples(
  ["hotswap extract libfoo.so --list", "See what it holds"],
  ["hotswap extract libfoo.so --out-dir foo --processor gfx1250", "One file for each gfx1250 member"],
  ["hotswap extract gemm.co --processor gfx1250 -o - | hotswap disasm -", "The only such member, into a pipe"],
);

export function command(): CommandUnknownOpts {
  return new Command("extract")
    .description("Take the GPU code out of a bundle, a host library or program, a kpack file, or an archive.")
    .usage("IN (--out-dir DIR | -o OUT | --list) [options]")
    .argument("<in>", "the container, or - for standard input")
    .option("--out-dir <dir>", "write each member here, under its path")
    .option("-o, --output <out>", "write the single chosen member to this file, or - for standard output", outputName)
    .option("--list", "write nothing, only list the members")
    .option("--processor <name>", "choose the members for this processor")
    .option("--member <path>", "choose the member of this path")
    .option("--json", "print one line of JSON for each member")
    .addHelpText("after", EXAMPLES)
    .action(run);
}

async function run(path: string, { list, json, ...options }: Options): Promise<void> {
  const { outDir, output } = options;
  if ([outDir, output, list].filter(Boolean).length !== 1) {
    throw new InputError("Give exactly one of --out-dir, -o and --list");
  }
  if (output === PIPE && json) throw new InputError("Only one of -o - and --json can have standard output");
  const rows: (string | number)[][] = [];
  try {
    for (const { error, ...each } of await extract(path, { ...options, ...CHANNELS, onNotice: note })) {
      if (error !== undefined) reportFailure(error, placeName({ path, member: each.member }));
      else if (json) printJson({ path, ...each });
      else if (output !== PIPE) rows.push([each.size, printable(each.output ?? each.member)]);
    }
  } catch (error) {
    reportFailure(error, path);
  }
  for (const line of table(rows)) print(line);
}

if (import.meta.main) await runAlone(command);
