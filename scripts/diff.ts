/**
 * `hotswap diff`: shows what a rewrite changed.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { describeChange, describeValue } from "../lib/explain/describe.ts";
import { type Difference, diffObjects } from "../lib/explain/diff.ts";
import { readCodeObject } from "../lib/object/read.ts";
import { isSameBytes } from "../lib/support/bytes.ts";
import { InputError } from "../lib/support/errors.ts";
import { counted, printable } from "../lib/support/text.ts";
import { type FoundObject, placeName } from "../lib/toolkit/finding.ts";
import { forEachPair, isGfx1250 } from "./_cli/objects.ts";
import { isOutputClosed, print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";

export function command(): CommandUnknownOpts {
  return new Command("diff")
    .description(
      "Show what a rewrite changed, site by site, in the order in which the instructions run: - is removed, + is " +
        "added by a pass, and > is a route to or from a trampoline. It checks nothing; verify does.",
    )
    .argument("<old>", "the source: a code object or a container")
    .argument("<new>", "what hotswap made of it")
    .option("--kernel <name>", "only this kernel and what it calls, or only this device function")
    .option("--member <path>", "only this member of a container")
    .option("--json", "print one line of JSON for each object")
    .addHelpText(
      "after",
      examples(
        ["hotswap diff kernel.co kernel.a0.co --kernel gemm", "See what happened to one kernel"],
        ["hotswap diff kernel.co kernel.a0.co --json | jq -c '.changes[].borrowed[]'", "List borrowed registers"],
      ),
    )
    .action(async (oldPath, newPath, { kernel, member, json }) => {
      let [passedOver, taken] = [0, 0];
      await forEachPair(oldPath, newPath, member, async (old, rewritten) => {
        const isSame = isSameBytes(old.bytes, rewritten.bytes);
        if (!isGfx1250(old.processor) && isSame) return show(rewritten, { values: [], changes: [] }, json);
        const source = readCodeObject(old.bytes);
        const lacksKernel = kernel !== undefined &&
          ![...source.kernels, ...source.symbols].some(({ name }) => name === kernel);
        if (old.member !== undefined && lacksKernel) return void passedOver++;
        taken++;
        show(rewritten, await diffObjects(source, readCodeObject(rewritten.bytes), kernel), json);
      });
      if (taken === 0 && passedOver > 0) {
        throw new InputError(`No member of ${printable(oldPath)} has a kernel or function ${printable(kernel!)}`);
      }
    });
}

function show(found: FoundObject, { values, changes }: Difference, json: boolean | undefined): void {
  if (json) return printJson({ path: found.path, member: found.member, values, changes: [...changes] });
  let sites = 0;
  for (const change of changes) {
    if (isOutputClosed()) return;
    sites += change.sites.length;
    for (const line of [...describeChange(change), ""]) print(line);
  }
  for (const value of values) print(describeValue(value));
  print(
    `${printable(placeName(found))}: ${
      sites + values.length === 0 ? "no change" : `${counted(sites, "site")} changed`
    }`,
  );
}

if (import.meta.main) await runAlone(command);
