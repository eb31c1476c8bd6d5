/**
 * `hotswap extract`: unpacks a container.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { type Container, identify, type Member, openContainer } from "../lib/container/container.ts";
import { notCode } from "../lib/container/open.ts";
import type { Access } from "../lib/support/system/access.ts";
import { accessFor, makeFolder, writeAtomically, writeOutput } from "../lib/support/system/files.ts";
import { folderOf, isInside } from "../lib/support/system/paths.ts";
import { InputError } from "../lib/toolkit/errors.ts";
import { PIPE, readInput, realPath } from "../lib/toolkit/files.ts";
import { placeName } from "../lib/toolkit/finding.ts";
import { printable } from "../lib/toolkit/text.ts";
import { complain, reportFailure } from "./_cli/failure.ts";
import { outputName } from "./_cli/files.ts";
import { print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { table } from "./_cli/table.ts";

interface ExtractOptions {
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
    .description("Unpack an offload bundle, a host library or program, or a kpack archive.")
    .usage("IN (--out-dir DIR | -o OUT | --list) [options]")
    .argument("<in>", "the container, or - for standard input")
    .option("--out-dir <dir>", "write each member here, under its path")
    .option("-o, --output <out>", "write the single chosen member to this file, or - for standard output", outputName)
    .option("--list", "write nothing, only list the members")
    .option("--processor <name>", "choose the members for this processor")
    .option("--member <path>", "choose the member of this path")
    .option("--json", "print one line of JSON for each member")
    .addHelpText("after", EXAMPLES)
    .action(extract);
}

async function extract(path: string, options: ExtractOptions): Promise<void> {
  const { outDir, output, list, json } = options;
  if ([outDir, output, list].filter(Boolean).length !== 1) {
    throw new InputError("Give exactly one of --out-dir, -o and --list");
  }
  if (output === PIPE && json) throw new InputError("Only one of -o - and --json can have standard output");
  const rows: (string | number)[][] = [];
  try {
    const members = choose(await open(path), options);
    const access = list ? undefined : accessFor([path], output ?? `${outDir}/member`);
    for (const member of members) {
      try {
        const written = list ? undefined : save(member, path, access!, options);
        const { target, processor, size } = member;
        if (json) printJson({ path, member: member.path, target, processor, size, output: written });
        else if (output !== PIPE) rows.push([size, printable(written ?? member.path)]);
      } catch (error) {
        reportFailure(error, placeName({ path, member: member.path }));
      }
    }
  } catch (error) {
    reportFailure(error, path);
  }
  for (const line of table(rows)) print(line);
}

async function open(path: string): Promise<Container> {
  const bytes = readInput(path);
  const container = await openContainer(bytes);
  const notices = [...container.notices, ...container.strays.map(({ description }) => `It holds ${description}`)];
  if (container.members.length === 0) throw await notCode(bytes, identify(bytes), notices);
  for (const notice of notices) complain(`note: ${printable(notice)}`, path);
  return container;
}

function choose({ members }: Container, { processor, member, output }: ExtractOptions): Member[] {
  const chosen = members.filter((candidate) =>
    (processor ?? candidate.processor) === candidate.processor && (member ?? candidate.path) === candidate.path
  );
  if (chosen.length === 0) throw new InputError("No member fits the choice; --list shows them all");
  if (output !== undefined && chosen.length > 1) {
    throw new InputError(`-o takes one member, and ${chosen.length} fit: choose with --member, or use --out-dir`);
  }
  return chosen;
}

/** Returns where it went. */
function save(member: Member, input: string, access: Access, { outDir, output }: ExtractOptions): string {
  const path = output ?? `${outDir!.replace(/\/+$/, "")}/${member.path}`;
  if (path !== PIPE && realPath(path) === realPath(input)) throw new InputError("It would overwrite the container");
  if (outDir === undefined) writeOutput(path, member.read(), { access });
  else {
    // The path is tame, but the folder may already hold a symbolic link of that name.
    if (!isInside(realPath(folderOf(path)), realPath(outDir))) {
      throw new InputError(`Cannot write ${printable(path)}: a link leads out of the folder`);
    }
    const bytes = member.read();
    // The members' names are part of what the container holds.
    makeFolder(folderOf(path), access.mode & 0o004 ? undefined : 0o700);
    writeAtomically(path, bytes, { access });
  }
  return path;
}

if (import.meta.main) await runAlone(command);
