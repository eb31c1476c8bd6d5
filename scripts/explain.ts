/**
 * `hotswap explain`: why a rewrite does what it does, and where an address in a rewritten object came from.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { describeExplanation, explain, isRewritten } from "../lib/toolkit/debugging.ts";
import { InputError } from "../lib/toolkit/errors.ts";
import { type FoundObject, placeName } from "../lib/toolkit/finding.ts";
import { PROCESSORS } from "../lib/toolkit/plans.ts";
import { printable } from "../lib/toolkit/text.ts";
import { KERNEL_HELP, MemberFilter } from "./_cli/members.ts";
import { parseAddress } from "./_cli/number_options.ts";
import { forEachObject, readOneObject } from "./_cli/objects.ts";
import { print, printJson } from "./_cli/output.ts";
import { addPlanOptions, pickPlanOptions, plansFrom } from "./_cli/plan_options.ts";
import { examples, runAlone } from "./_cli/run.ts";

interface Options {
  readonly kernel?: string;
  readonly at?: bigint;
  readonly loadBase?: bigint;
  readonly member?: string;
  readonly json?: true;
}

export function command(): CommandUnknownOpts {
  const parser = new Command("explain")
    .description(
      "For a source, say which rule and pass apply at each site, where its new code goes, which registers it borrows " +
        "and why they are free, or why it is refused. For a rewritten object, say where an address came from; with " +
        "any option of rewrite, such an object counts as a source.",
    )
    .argument("<in>", "a code object, a container, or -")
    .option("--kernel <glob>", KERNEL_HELP)
    .option("--at <address>", "only this address, such as a faulting wave's PC", parseAddress)
    .option("--load-base <address>", "where the runtime loaded the object; it is taken from --at", parseAddress)
    .option("--member <path>", "only this member of a container")
    .option("--json", "print one line of JSON for each object")
    .addHelpText(
      "after",
      examples(
        ["hotswap explain kernel.co --kernel gemm --placement trampoline", "What would a rewrite do, and why?"],
        ["hotswap explain kernel.a0.co --at 0x7f3a00041a40 --load-base 0x7f3a00000000", "Where did this PC come from?"],
      ),
    )
    .action(run);
  return addPlanOptions(parser);
}

async function run(path: string, options: Options): Promise<void> {
  const { kernel, at, loadBase, member, json } = options;
  if (loadBase !== undefined && at === undefined) throw new InputError("--load-base needs --at");
  if (kernel !== undefined && at !== undefined) throw new InputError("Give either --kernel or --at, not both");
  const plans = await plansFrom(options);
  const hasPlanOptions = Object.values(pickPlanOptions(options)).some((value) => value !== undefined);
  const show = async (found: FoundObject): Promise<void> => {
    const explanation = await explain(found, { kernel, at, loadBase, plans: hasPlanOptions ? plans : undefined });
    if (json) return printJson({ path: found.path, member: found.member, ...explanation });
    if (found.member !== undefined) print(`${printable(placeName(found))}:`);
    for (const line of describeExplanation(explanation)) print(line);
  };
  if (at !== undefined || member !== undefined) return show(await readOneObject(path, member, plans.processors));

  const members = new MemberFilter(kernel);
  await forEachObject([path], async (found) => {
    const isWanted = plans.isFor(found.processor) ||
      (!hasPlanOptions && PROCESSORS.includes(found.processor) && isRewritten(found));
    if (members.takes(found, isWanted)) await show(found);
  });
  const code = plans.namedProcessors.join(" or ");
  members.requireAny(path, kernel === undefined ? `${code} code` : `a ${code} kernel or function ${kernel}`);
}

if (import.meta.main) await runAlone(command);
