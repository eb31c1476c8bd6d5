/**
 * `hotswap patch`: puts an edited listing back into its object.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { describeValue } from "../lib/toolkit/debugging.ts";
import { InputError } from "../lib/toolkit/errors.ts";
import { PIPE } from "../lib/toolkit/files.ts";
import { placeName } from "../lib/toolkit/finding.ts";
import { patch, type PatchAddition, type PatchedObject, type PatchOptions } from "../lib/toolkit/patching.ts";
import { counted, printable } from "../lib/toolkit/text.ts";
import { complain, note } from "./_cli/failure.ts";
import { isSameFile, outputName, saveCode } from "./_cli/files.ts";
import { describeLocation, showSome } from "./_cli/findings.ts";
import { message, print, printJson } from "./_cli/output.ts";
import { addPlacementOptions, ownCallersOption } from "./_cli/plan_options.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";

interface Options extends PatchOptions {
  readonly output?: string;
  readonly dryRun?: true;
  readonly json?: true;
}

const SHOWN_PER_KIND = 20;
const ADDITIONS: Readonly<Record<PatchAddition["kind"], (instruction: string) => string>> = {
  wait: (instruction) => `added ${instruction} before this line`,
  filler: (instruction) => `${instruction} fills the room left before this line`,
  hint: (instruction) => `this hint became ${instruction}, as what it counts has changed`,
};

export function command(): CommandUnknownOpts {
  const patching = new Command("patch")
    .description(
      "Apply the edits made in disasm's listing of a file. Lines may be changed, added, removed and reordered, and " +
        "branches and labels too. Register counts and wait states follow. It mends no erratum.",
    )
    .usage("IN LISTING (-o OUT | --dry-run) [options]")
    .argument("<in>", "a code object, a container, or -")
    .argument("<listing>", "what hotswap disasm printed for it, with your edits, or -")
    .option("-o, --output <out>", "write the result to this file, or - for standard output", outputName)
    .option("--dry-run", "do everything but write")
    .option("--trust-order", "allow the loss of a wait that only orders accesses to memory")
    .addOption(ownCallersOption())
    .option("--json", "print one line of JSON for each object of the listing")
    .addHelpText(
      "after",
      examples(
        ["hotswap disasm kernel.co --kernel gemm > gemm.s", "List one kernel, to edit it"],
        ["hotswap patch kernel.co gemm.s -o tuned.co", "Apply the edits"],
        ["hotswap disasm k.co | sed 's/s_setprio 3/s_setprio 1/' | hotswap patch k.co - -o new.co", "As a filter"],
      ),
    );
  return addPlacementOptions(patching).action(run);
}

async function run(path: string, listing: string, { output, dryRun, json, ...options }: Options): Promise<void> {
  if ((output === undefined) === (dryRun === undefined)) throw new InputError("Give exactly one of -o and --dry-run");
  if (output === PIPE && json) throw new InputError("Only one of -o - and --json can have standard output");
  if (output !== undefined && isSameFile(output, listing)) {
    throw new InputError(`The output would replace the listing ${printable(listing)}`);
  }
  const { bytes, objects, notices } = await patch(path, listing, options);
  if (bytes === undefined) raiseStatus(Exit.failed);
  else if (output !== undefined) await saveCode(output, bytes, path);
  for (const object of objects) {
    const name = placeName({ path, member: object.member });
    if (json) printJson({ path, ...object });
    explainRefusals(name, object);
    if (bytes === undefined) continue;
    const isWorthSaying = !json && (object.status === "patched" || objects.length === 1);
    for (const line of isWorthSaying ? describe(name, object) : []) {
      (output === PIPE ? message : print)(printable(line));
    }
    for (const notice of object.notices) note(notice, name);
  }
  if (!json && objects.length > 1 && objects.every(({ status }) => status === "unchanged")) {
    (output === PIPE ? message : print)(printable(`${path}: unchanged`));
  }
  for (const notice of notices) note(notice, path);
}

function describe(name: string, { status, lines, values, additions }: PatchedObject): string[] {
  const counts = Object.entries(lines).flatMap(([what, count]) =>
    count === 0 ? [] : `${counted(count, "line")} ${what}`
  );
  return [
    `${name}: ${status}${counts.length === 0 ? "" : `: ${counts.join(", ")}`}`,
    ...[...values.map(describeValue), ...describeAdditions(additions)].map((line) => `  ${line}`),
  ];
}

function describeAdditions(additions: readonly PatchAddition[]): string[] {
  const shown = new Set(
    [...Map.groupBy(additions, ({ kind }) => kind).values()].flatMap((own) => own.slice(0, SHOWN_PER_KIND)),
  );
  return [
    ...additions.filter((each) => shown.has(each)).map(({ file, line, column, kind, instruction }) =>
      `${file}:${line}:${column}: ${ADDITIONS[kind](instruction)}`
    ),
    ...shown.size < additions.length ? [`... and ${additions.length - shown.size} more; --json lists them all`] : [],
  ];
}

function explainRefusals(name: string, { refusals }: PatchedObject): void {
  if (refusals.length === 0) return;
  complain(`refused at ${counted(refusals.length, "place")}`, name);
  showSome(refusals, ({ code }) => code, (refusal) => {
    const { file, line, column, code, reason, advice } = refusal;
    message(printable(`${file}:${line}:${column}: ${code}: ${reason}`));
    message(`    the object has there: ${describeLocation(refusal)}`);
    message(`    ${printable(advice)}`);
  });
}

if (import.meta.main) await runAlone(command);
