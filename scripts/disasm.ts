/**
 * `hotswap disasm`: lists code in LLVM's syntax.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { describeEntry, disasm } from "../lib/toolkit/debugging.ts";
import { type FoundObject, placeName } from "../lib/toolkit/finding.ts";
import { PROCESSORS } from "../lib/toolkit/plans.ts";
import { findProfiled, type Profile, readProfile } from "../lib/toolkit/profiling.ts";
import { counted, printable, printableJson, unsupportedProcessor } from "../lib/toolkit/text.ts";
import { note, warn } from "./_cli/failure.ts";
import { KERNEL_HELP, MemberFilter } from "./_cli/members.ts";
import { forEachObject, readOneObject } from "./_cli/objects.ts";
import { isOutputClosed, print, write } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";

interface Options {
  readonly kernel?: string;
  readonly member?: string;
  readonly profile?: Profile;
  readonly json?: true;
}

export function command(): CommandUnknownOpts {
  return new Command("disasm")
    .description(
      "List GPU code in LLVM's syntax, with labels and addresses. A VGPR outside " +
        "bank 0 is followed by its full number. In a rewritten object, each line says where it came from. " +
        "hotswap patch applies edits to the listing.",
    )
    .argument("<in>", "a code object, a container, or -")
    .option("--kernel <glob>", KERNEL_HELP)
    .option("--member <path>", "only this member of a container")
    .option("--profile <file>", "add the counts of a profile of this object to the comments")
    .option("--json", "print one line of JSON for each object")
    .addHelpText(
      "after",
      examples(
        ["hotswap disasm kernel.co --kernel gemm", "Read one kernel"],
        ["hotswap disasm kernel.co --json | jq -r '.code[].text // empty' | sort | uniq -c", "Count instructions"],
      ),
    )
    .action((path, { profile, ...options }) =>
      disassemble(path, { ...options, profile: profile === undefined ? undefined : readProfile(profile) })
    );
}

async function disassemble(path: string, options: Options): Promise<void> {
  const { kernel, member, profile } = options;
  if (member !== undefined) return list(await readOneObject(path, member), options);
  const members = new MemberFilter(kernel);
  const visit = async (found: FoundObject): Promise<void> => {
    const canDecode = PROCESSORS.includes(found.processor);
    if (members.takes(found, canDecode)) await list(found, options);
    else if (!canDecode) note(`skipped: ${unsupportedProcessor(found.processor, PROCESSORS)}`, placeName(found));
  };
  if (profile === undefined) await forEachObject([path], visit);
  else for (const found of await findProfiled(path, profile)) await visit(found);
  members.requireAny(path, kernel === undefined ? "code that hotswap can decode" : `a kernel or function ${kernel}`);
}

async function list(found: FoundObject, { kernel, profile, json }: Options): Promise<void> {
  const { target, identity, symbols, code } = await disasm(found, { kernel, profile });
  const { path, member, processor } = found;
  // The listing of a large object is too long to hold, so its JSON is written in pieces.
  if (json) write(`${printableJson(JSON.stringify({ path, member, processor })).slice(0, -1)},"code":[`);
  else print(`${printable(`; ${placeName(found)}: ${target}`)}\n${identity}`);
  let [entries, stops] = [0, 0];
  for (const entry of code) {
    if (isOutputClosed()) return;
    if (json) write((entries++ > 0 ? "," : "") + printableJson(JSON.stringify(entry)));
    else for (const line of describeEntry(entry, symbols)) print(line);
    if (entry.kind === "stop") stops++;
  }
  if (json) print("]}");
  if (stops > 0) warn(`decoding stopped in ${counted(stops, "place")}, so code may be missing`, placeName(found));
}

if (import.meta.main) await runAlone(command);
