/**
 * `hotswap verify`: checks a rewrite from its two files.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { InputError } from "../lib/toolkit/errors.ts";
import { verifyEach, verifyFolders } from "../lib/toolkit/verifying.ts";
import { note } from "./_cli/failure.ts";
import { areFolders } from "./_cli/folders.ts";
import { ARGUMENT_FORMS } from "./_cli/kernel_arguments.ts";
import { addLaunchOptions, hasLaunch, readLaunch } from "./_cli/launch_options.ts";
import { parseCount, parsePositive } from "./_cli/number_options.ts";
import { excludeOption } from "./_cli/options.ts";
import { addPlanOptions, pickPlanOptions } from "./_cli/plan_options.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";
import { showCheck, showInFolder, summariseFolders } from "./_cli/verify_narrator.ts";

export function command(): CommandUnknownOpts {
  const verify = new Command("verify")
    .description(
      "Check that NEW is a sound rewrite of OLD: statically, then by running both in the emulator. Kernels run on " +
        "invented arguments, unless you give a launch. Give the recipe and options of the rewrite if it skipped " +
        "passes or ran your own. The exit status is 1 if a check fails or cannot be completed. " +
        "Of two folders, it also checks that nothing else is missing or changed, and says whether NEW is fit to " +
        "deploy; the exit status is 1 if it is not.",
    )
    .argument("<old>", "the source: a code object, a container or a folder")
    .argument("<new>", "what hotswap made of it")
    .option("--execute", "run every site and kernel of both in the emulator, and compare (default)")
    .option("--no-execute", "run only the static check, which compares no values")
    .option("--seed <n>", "the seed of random states and invented arguments (default: 1)", (text) => parseCount(text))
    .option("--states <n>", "how many states each site is run from (default: 3)", parsePositive)
    .option(
      "--step-budget <n>",
      "the instructions of one launch (default: 100000, and 100000000 for yours)",
      parsePositive,
    );
  return addPlanOptions(
    addLaunchOptions(verify)
      .option("--member <path>", "only this member of a container")
      .addOption(excludeOption("in folders, pass over the files or folders that match"))
      .option("--summary", "print only each object's outcome, and for folders only the verdict, the cost and counts")
      .option("-v, --verbose", "print the objects of a folder that passed too")
      .option("--json", "print one line of JSON for each object")
      .addHelpText("after", `${ARGUMENT_FORMS}\nThese are exec's forms, but verify saves nothing.`)
      .addHelpText(
        "after",
        examples(
          ["hotswap verify kernel.co kernel.a0.co", "Check a rewrite, and run it"],
          [
            "hotswap verify saxpy.co saxpy.a0.co --groups 4 --group-size 64 --arg inout:y.bin in:x.bin f32:2 u32:256",
            "Compare the two on real arguments",
          ],
          ["hotswap verify libfoo.so out/libfoo.so --recipe ci.yaml", "Check every object of a library"],
          ["hotswap verify lib lib-a0", "Check a whole tree before it is deployed"],
        ),
      )
      .action(async (oldPath, newPath, options) => {
        const { execute = true, seed, states, stepBudget, member, exclude } = options;
        if (!execute && (hasLaunch(options) || (seed ?? states ?? stepBudget) !== undefined)) {
          throw new InputError("--no-execute cannot go with a launch, --seed, --states or --step-budget");
        }
        const settings = { ...pickPlanOptions(options), execute, seed, states, stepBudget };
        if (areFolders(oldPath, newPath)) {
          if (hasLaunch(options) || member !== undefined) {
            throw new InputError("A launch and --member need two files, not folders");
          }
          const verdict = await verifyFolders(oldPath, newPath, {
            ...settings,
            exclude,
            onEntry: (check) => showInFolder(check, options),
          });
          raiseStatus(Exit[verdict.severity]);
          return summariseFolders(verdict, options);
        }
        if (exclude !== undefined) throw new InputError("--exclude needs two folders, not files");
        const launch = hasLaunch(options) ? readLaunch(options).launch : undefined;
        for await (const check of verifyEach(oldPath, newPath, { ...settings, ...launch, member, onNotice: note })) {
          showCheck(check, options);
        }
      }),
  );
}

if (import.meta.main) await runAlone(command);
