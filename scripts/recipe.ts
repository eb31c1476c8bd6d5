/**
 * `hotswap recipe`: checks, shows, starts and tests recipes.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { Document, visit, type YAMLMap, type YAMLSeq } from "yaml";
import { type DecodedObject, decodeObject } from "../lib/analysis/decode.ts";
import { readCodeObject } from "../lib/object/read.ts";
import { ERRATUM_PASSES } from "../lib/passes/list.ts";
import { builtInRecipe } from "../lib/recipe/built_in.ts";
import { type CaseResult, readCases, runCase } from "../lib/recipe/cases.ts";
import { Plans } from "../lib/recipe/plans.ts";
import { recipeJsonSchema } from "../lib/recipe/schema.ts";
import { type Assignment, assignments, flatten } from "../lib/recipe/show.ts";
import { DEFAULT_TARGET } from "../lib/recipe/processors.ts";
import { InputError } from "../lib/support/errors.ts";
import { statIfAny } from "../lib/support/system/read.ts";
import { counted, hex, printable } from "../lib/support/text.ts";
import { PIPE } from "../lib/toolkit/files.ts";
import { type Place, placeName } from "../lib/toolkit/finding.ts";
import { readRecipe } from "../lib/toolkit/recipe_files.ts";
import { findRecipe } from "../lib/toolkit/recipes.ts";
import { complain, reportFailure } from "./_cli/failure.ts";
import { save } from "./_cli/files.ts";
import { forEachObject, isGfx1250 } from "./_cli/objects.ts";
import { message, print, printJson } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";
import { Exit, raiseStatus } from "./_cli/status.ts";
import { table } from "./_cli/table.ts";

const RECIPE = ["<recipe>", "a file, or the name of a built-in recipe"] as const;

function eachDecoded(paths: readonly string[], use: (decoded: DecodedObject, place: Place) => void): Promise<void> {
  return forEachObject(paths, ({ bytes, processor, path, member }) => {
    if (isGfx1250(processor) || member === undefined) use(decodeObject(readCodeObject(bytes)), { path, member });
  });
}

function warn(warnings: readonly string[]): void {
  for (const warning of warnings) complain(`warning: ${printable(warning)}`);
}

/** What is legal, but hardly meant. A rewrite says as much only where it matters to the object at hand. */
function omissions({ recipe, layers, passes, conversion }: Plans): string[] {
  const unused = recipe.defined.map(({ pass }) => pass.name).filter((name) =>
    !layers.some((layer) => layer.passes.includes(name))
  );
  const absent = conversion.targetsA0 ? ERRATUM_PASSES.filter((pass) => !passes.includes(pass)) : [];
  const names = absent.length === ERRATUM_PASSES.length ? "any fix" : absent.map(({ name }) => name).join(", ");
  return [
    ...unused.map((name) => `the pass ${name} is defined but never runs; list it under passes`),
    ...absent.length === 0 ? [] : [`the recipe does not run ${names}, so its output may not be fit for A0`],
  ];
}

async function check(name: string, objects: readonly string[], { json = false, strict = false }): Promise<void> {
  const loaded = builtInRecipe(name) === undefined ? await readRecipe(name) : undefined;
  const tests = loaded === undefined ? 0 : readCases(loaded).length;
  const plans = new Plans(loaded ?? await findRecipe(name));
  await eachDecoded(objects, (decoded, place) => plans.resolverFor(decoded, place));
  const warnings = [...plans.warnings(), ...omissions(plans)];
  const passes = plans.passes.map((pass) => pass.name);
  const rules = plans.layers.filter(({ isRule }) => isRule).length;
  if (strict && warnings.length > 0) raiseStatus(Exit.failed);
  if (json) return printJson({ name: plans.recipe.name, passes, rules, tests, warnings });
  warn(warnings);
  const counts = [counted(passes.length, "pass", "passes"), counted(rules, "rule"), counted(tests, "test")];
  print(`${printable(plans.recipe.name)}: valid, with ${counts.join(", ")}`);
}

function printFlattened(plans: Plans): void {
  const { recipe, sources } = flatten(plans);
  const document = new Document(recipe, { aliasDuplicateObjects: false });
  const rules = document.get("rules") as YAMLSeq<YAMLMap>;
  rules.items.forEach((rule, n) => rule.commentBefore = ` ${printable(sources[n])}`);
  visit(document, {
    Pair(_, { key, value }) {
      if (["kernels", "passes", "skip", "where"].includes(String(key))) Object.assign(value as object, { flow: true });
    },
  });
  for (const line of document.toString({ lineWidth: 0 }).trimEnd().split("\n")) print(printable(line));
}

function printAssignment({ name, kind, address, sharedBy, passes, skipped, settings }: Assignment): void {
  const others = sharedBy && [...sharedBy.slice(0, 4), ...sharedBy.length > 4 ? ["..."] : []].join(", ");
  print(printable(`  ${kind} ${name}${address ? ` at ${hex(address)}` : ""}${others ? `, run by ${others}` : ""}`));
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

async function show(name: string, objects: readonly string[], { json = false }): Promise<void> {
  const plans = new Plans(await findRecipe(name));
  if (!json) printFlattened(plans);
  else if (objects.length === 0) printJson(flatten(plans).recipe);
  await eachDecoded(objects, (decoded, place) => {
    const functions = assignments(plans, decoded, place);
    if (json) return printJson({ ...place, functions });
    print(`\n${printable(placeName(place))}`);
    functions.forEach(printAssignment);
  });
  warn(plans.warnings());
}

function init(path: string): void {
  if (path !== PIPE && statIfAny(path) !== undefined) throw new InputError(`Cannot write ${path}: it exists already`);
  if (/\.(json|m?[tj]s)$/i.test(path)) throw new InputError(`Cannot write ${path}: the starter recipe is YAML`);
  save(path, DEFAULT_TARGET.examples!.recipe, []);
  if (path !== PIPE) message(printable(`Wrote ${path}. Next: hotswap recipe test ${path}`));
}

function printCase({ name, source, passed, expected, actual }: CaseResult): void {
  print(printable(passed ? `ok      ${name}` : `FAILED  ${name} (${source})`));
  if (passed) return;
  const indented = (lines: readonly string[]): string[] => lines.map((line) => `    ${printable(line)}`);
  for (const line of ["  expected:", ...indented(expected), "  actual:", ...indented(actual)]) print(line);
}

async function test(path: string, json: boolean): Promise<void> {
  const recipe = builtInRecipe(path) === undefined ? await readRecipe(path) : undefined;
  const cases = recipe === undefined ? [] : readCases(recipe);
  if (cases.length === 0) throw new InputError(`${path} has no cases under tests`);
  const plans = new Plans(recipe!);
  for (const each of cases) {
    const result = await runCase(each, plans);
    if (!result.passed) raiseStatus(Exit.failed);
    (json ? printJson : printCase)(result);
  }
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
    .action(() => print(JSON.stringify(recipeJsonSchema(), undefined, 2)));
  return recipe;
}

if (import.meta.main) await runAlone(command);
