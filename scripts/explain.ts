/**
 * `hotswap explain`: why a rewrite does what it does, and where an address in a rewritten object came from.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { Changes } from "../lib/explain/changes.ts";
import { CodeView } from "../lib/explain/code_view.ts";
import { describeChange, describeForecast, describeLocated } from "../lib/explain/describe.ts";
import { addressFilter } from "../lib/explain/diff.ts";
import { forecast } from "../lib/explain/forecast.ts";
import { addressInObject, locate } from "../lib/explain/locate.ts";
import { type Provenance, provenanceOf } from "../lib/object/provenance.ts";
import { readCodeObject } from "../lib/object/read.ts";
import type { CodeObject } from "../lib/object/types.ts";
import { InputError } from "../lib/support/errors.ts";
import { printable } from "../lib/support/text.ts";
import { type FoundObject, placeName } from "../lib/toolkit/finding.ts";
import type { Plans } from "../lib/toolkit/plans.ts";
import { parseAddress } from "./_cli/number_options.ts";
import { forEachObject, isGfx1250, readOneObject } from "./_cli/objects.ts";
import { isOutputClosed, print, printJson } from "./_cli/output.ts";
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
  const explain = new Command("explain")
    .description(
      "For a source, say which rule and pass apply at each site, where its new code goes, which registers it borrows " +
        "and why they are free, or why it is refused. For a rewritten object, say where an address came from; with " +
        "any option of rewrite, such an object counts as a source.",
    )
    .argument("<in>", "a code object, a container, or -")
    .option("--kernel <name>", "only this kernel and what it calls, or only this device function")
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
  return addPlanOptions(explain);
}

async function run(path: string, options: Options): Promise<void> {
  const { kernel, at, loadBase, member } = options;
  if (loadBase !== undefined && at === undefined) throw new InputError("--load-base needs --at");
  if (kernel !== undefined && at !== undefined) throw new InputError("Give either --kernel or --at, not both");
  const plans = await plansFrom(options);
  if (at !== undefined || member !== undefined) {
    const found = await readOneObject(path, member);
    return explainObject(found, readCodeObject(found.bytes), plans, options);
  }
  let [passedOver, taken] = [0, 0];
  await forEachObject([path], (found) => {
    if (found.member !== undefined && !isGfx1250(found.processor)) return void passedOver++;
    const object = readCodeObject(found.bytes);
    const lacksKernel = kernel !== undefined &&
      ![...object.kernels, ...object.symbols].some(({ name }) => name === kernel);
    if (found.member !== undefined && lacksKernel) return void passedOver++;
    taken++;
    return explainObject(found, object, plans, options);
  });
  if (taken === 0 && passedOver > 0) {
    const wanted = kernel === undefined ? "gfx1250 code" : `a gfx1250 kernel or function ${printable(kernel)}`;
    throw new InputError(`No member of ${printable(path)} has ${wanted}`);
  }
}

async function explainObject(found: FoundObject, object: CodeObject, plans: Plans, options: Options): Promise<void> {
  const { kernel, at, loadBase, json } = options;
  const { path, member } = found;
  const address = at === undefined ? undefined : addressInObject(object, at, loadBase);
  const provenance = Object.keys(pickPlanOptions(options)).length === 0 ? provenanceOf(object) : undefined;
  if (member !== undefined && !json) print(`${printable(placeName(found))}:`);
  if (provenance !== undefined) return explainRewritten(found, object, provenance, address, options);
  const result = await forecast(object, plans, { path, member }, { kernel, address });
  if (json) printJson({ path, member, kind: "source", ...result });
  else for (const line of describeForecast(result)) print(line);
}

function explainRewritten(
  { path, member }: FoundObject,
  object: CodeObject,
  provenance: Provenance,
  address: number | undefined,
  { kernel, json }: Options,
): void {
  const { sourceHash, recipe, recipeHash } = provenance;
  const heading = { path, member, kind: "rewritten", sourceHash, recipe, recipeHash };
  const changes = new Changes(new CodeView(object), provenance);
  if (address !== undefined) {
    const located = locate(changes, address);
    if (json) return printJson({ ...heading, ...located });
    return describeLocated(located).forEach((line) => print(line));
  }
  const wanted = changes.all(addressFilter(changes.view, kernel));
  if (json) return printJson({ ...heading, changes: [...wanted] });
  print(printable(`Rewritten by the recipe ${recipe}, from a source with SHA-256 ${sourceHash}.`));
  for (const change of wanted) {
    if (isOutputClosed()) return;
    for (const line of ["", ...describeChange(change)]) print(line);
  }
}

if (import.meta.main) await runAlone(command);
