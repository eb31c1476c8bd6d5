/**
 * `hotswap recipe`: checks, shows, starts and tests recipes.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { InputError } from "../lib/toolkit/errors.ts";
import { exists, PIPE } from "../lib/toolkit/files.ts";
import { type Place, placeName } from "../lib/toolkit/finding.ts";
import { demangle } from "../lib/toolkit/names.ts";
import type { Plans } from "../lib/toolkit/plans.ts";
import {
  applyRules,
  type Assignment,
  type CaseResult,
  checkRecipe,
  flattenRecipe,
  recipeSchema,
  STARTER_RECIPE,
  testRecipe,
} from "../lib/toolkit/recipe_tools.ts";
import { counted, hex, printable } from "../lib/toolkit/text.ts";
import { complain, reportFailure } from "./_cli/failure.ts";
import { save } from "./_cli/files.ts";
import { forEachObject } from "./_cli/objects.ts";
import { message, print, printJson } from "./_cli/output.ts";
import { plansFrom } from "./_cli/plan_options.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";
import { table } from "./_cli/table.ts";

const RECIPE = ["<recipe>", "a file, or the name of a built-in recipe"] as const;

/** A container's code for other processors is passed over, as a rewrite would copy it. */
function applyToAll(
  plans: Plans,
  paths: readonly string[],
  use?: (functions: Assignment[], place: Place) => void,
): Promise<void> {
  return forEachObject(paths, async (found) => {
    const { processor, path, member } = found;
    if (member !== undefined && !plans.isFor(processor)) return;
    const functions = await applyRules(plans, found);
    use?.(functions, { path, member });
  });
}

function warn(warnings: readonly string[]): void {
  for (const warning of warnings) complain(`warning: ${printable(warning)}`);
}

async function check(recipe: string, objects: readonly string[], { json = false, strict = false }): Promise<void> {
  const plans = await plansFrom({ recipe });
  // Mistakes in the cases come before any object is read.
  await checkRecipe(plans);
  await applyToAll(plans, objects);
  const result = await checkRecipe(plans);
  const { name, passes, rules, tests, warnings } = result;
  if (strict && warnings.length > 0) raiseStatus(Exit.failed);
  if (json) return printJson(result);
  warn(warnings);
  const counts = [counted(passes.length, "pass", "passes"), counted(rules, "rule"), counted(tests, "test")];
  print(`${printable(name)}: valid, with ${counts.join(", ")}`);
}

function printAssignment({ name, kind, address, lastAddress, sharedBy, passes, skipped, settings }: Assignment): void {
  const others = sharedBy && [...sharedBy.slice(0, 4).map(demangle), ...sharedBy.length > 4 ? ["..."] : []].join(", ");
  const range = [address, lastAddress].flatMap((each) => each === undefined ? [] : hex(each)).join("..");
  print(printable(`  ${kind} ${demangle(name)}${range && ` at ${range}`}${others ? `, run by ${others}` : ""}`));
  const bySource = (label: string, entries: Assignment["passes"]): string[][] =>
    [...Map.groupBy(entries, ({ by }) => by)].map((
      [by, group],
    ) => [label, by, group.map(({ name }) => name).join(" ")]);
  const rows = [
    ...passes.length === 0 ? [["passes", "", "none"]] : bySource("passes", passes),
    ...bySource("skip", skipped),
    ...settings.map(({ key, pass, value, by }) => [
      pass === undefined ? key : `${key} of ${pass}`,
      by,
      typeof value === "string" ? value : JSON.stringify(value),
    ]),
  ];
  for (const line of table(rows, "    ")) print(printable(line));
}

async function show(recipe: string, objects: readonly string[], { json = false }): Promise<void> {
  const plans = await plansFrom({ recipe });
  const flat = await flattenRecipe(plans);
  if (!json) flat.yaml.trimEnd().split("\n").forEach((line) => print(printable(line)));
  else if (objects.length === 0) printJson(flat.recipe);
  await applyToAll(plans, objects, (functions, place) => {
    if (json) return printJson({ ...place, functions });
    print(`\n${printable(placeName(place))}`);
    functions.forEach(printAssignment);
  });
  warn(plans.warnings());
}

function init(path: string): void {
  if (path !== PIPE && exists(path)) throw new InputError(`Cannot write ${path}: it exists already`);
  if (/\.(json|m?[tj]s)$/i.test(path)) throw new InputError(`Cannot write ${path}: the starter recipe is YAML`);
  save(path, STARTER_RECIPE, []);
  if (path !== PIPE) message(printable(`Wrote ${path}. Next: hotswap recipe test ${path}`));
}

function printCase({ source, passed, skipped, expected, actual }: CaseResult, name: string): void {
  if (skipped !== undefined) return print(printable(`skipped ${name} (${skipped})`));
  print(printable(passed ? `ok      ${name}` : `FAILED  ${name} (${source})`));
  if (passed) return;
  const indented = (lines: readonly string[]): string[] => lines.map((line) => `    ${printable(line)}`);
  for (const line of ["  expected:", ...indented(expected), "  actual:", ...indented(actual)]) print(line);
}

async function test(recipe: string, json: boolean): Promise<void> {
  const results = await testRecipe(await plansFrom({ recipe }));
  if (results.length === 0) throw new InputError(`${recipe} has no cases under tests`);
  const targets = results.map(({ processor, waveSize }) => `[${processor} wave${waveSize}]`);
  const hasSeveral = new Set(targets).size > 1;
  results.forEach((result, n) => {
    if (!result.passed) raiseStatus(Exit.failed);
    if (json) printJson(result);
    else printCase(result, hasSeveral ? `${result.name} ${targets[n]}` : result.name);
  });
}

export function command(): CommandUnknownOpts {
  const recipe = new Command("recipe").description("Check, show, start and test recipes.").addHelpText(
    "after",
    examples(
      ["hotswap recipe init", "Start recipe.yaml"],
      ["hotswap recipe show recipe.yaml kernel.co", "See what each kernel gets, and from which rule"],
      ["hotswap recipe check --strict recipe.yaml *.co", "Fail if a rule matches nothing"],
    ),
  );
  recipe.command("check").description("Report the mistakes in a recipe, and its rules that come to nothing")
    .argument(...RECIPE).argument("[objects...]", "objects or containers that the rules should match")
    .option("--strict", "exit with status 1 if there are warnings").option("--json", "print one line of JSON")
    .action(check);
  recipe.command("show").description("Print the flattened recipe, and what each kernel gets from which rule")
    .argument(...RECIPE).argument("[objects...]", "objects or containers")
    .option("--json", "print the recipe as JSON; with objects, one line for each in its place")
    .action(show);
  recipe.command("init").description("Write a recipe to start from")
    .argument("[file]", "a new file, or - for standard output", "recipe.yaml").action(init);
  recipe.command("test").description("Run the before-and-after cases that recipes keep under tests")
    .argument("<recipes...>", "files").option("--json", "print one line of JSON for each case")
    .action(async (paths, { json = false }) => {
      for (const path of paths) await test(path, json).catch(reportFailure);
    });
  recipe.command("schema").description("Print the JSON Schema of recipes, for an editor")
    .action(async () => print(JSON.stringify(await recipeSchema(), undefined, 2)));
  return recipe;
}

if (import.meta.main) await runAlone(command);
