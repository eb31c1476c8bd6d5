/**
 * A flattened recipe, and what it gives each kernel, as plain data and as YAML.
 *
 * @module
 */

import { Document, visit, type YAMLMap, type YAMLSeq } from "yaml";
import type { DecodedObject } from "../analysis/decode.ts";
import type { CodeFunction } from "../analysis/graph.ts";
import { DEFAULT_CHOICES } from "../layout/choices.ts";
import type { NamedPass } from "../passes/pass.ts";
import { type GrowthLimit, planForObject } from "../rewrite/plan.ts";
import { printable } from "../support/text.ts";
import { definedOnly, type Layer, nameOf, type ObjectOrigin, RECIPE_KEYS, type Settings } from "./model.ts";
import type { Stretch } from "./places.ts";
import type { Plans } from "./plans.ts";
import { steppingsOf } from "./processors.ts";
import { CHOICE_KEYS, type Resolution } from "./resolution.ts";
import { combine } from "./resolver.ts";
import { RECIPE_VERSION } from "./schema.ts";

const ON_ONE_LINE = ["processor", "kernels", "passes", "skip", "where"];

function inRecipeKeys(settings: Settings): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(settings).map(([key, value]) => [RECIPE_KEYS[key as keyof Settings], value]),
  );
}

/** A recipe without `extends` that does the same. Each top level that went into it is one of its rules. */
export interface FlatRecipe {
  /** In a recipe's keys. */
  readonly recipe: Readonly<Record<string, unknown>>;
  /** The same, with a comment before each rule that says where it came from. */
  readonly yaml: string;
}

export function flatten({ recipe, layers }: Plans): FlatRecipe {
  const { name, processors, from, to, defined } = recipe;
  const rules = layers.map((layer) => ({ source: layer.source, rule: ruleOf(layer) }))
    .filter(({ rule }) => Object.keys(rule).length > 0);
  const define = Object.fromEntries(defined.map(({ pass, definition }) => [pass.name, definition]));
  const flat = definedOnly({
    version: RECIPE_VERSION,
    name,
    processor: recipe.namesProcessors ? processors : undefined,
    ...steppingsOf(recipe) && { from, to },
    define: defined.length === 0 ? undefined : define,
    rules: rules.map(({ rule }) => rule),
  });
  return { recipe: flat, yaml: yamlOf(flat, rules.map(({ source }) => source)) };
}

function yamlOf(recipe: object, sources: readonly string[]): string {
  const document = new Document(recipe, { aliasDuplicateObjects: false });
  const rules = document.get("rules") as YAMLSeq<YAMLMap>;
  rules.items.forEach((rule, n) => rule.commentBefore = ` ${printable(sources[n])}`);
  visit(document, {
    Pair(_, { key, value }) {
      if (ON_ONE_LINE.includes(String(key))) Object.assign(value as object, { flow: true });
    },
  });
  return document.toString({ lineWidth: 0 });
}

function ruleOf({ selector, skip, passes, settings, passSettings }: Layer): object {
  const use = (name: string): unknown =>
    passSettings?.has(name) ? { name, ...inRecipeKeys(passSettings.get(name)!) } : name;
  return definedOnly({
    kernels: selector?.data,
    skip: skip.length === 0 ? undefined : skip,
    passes: passes.length === 0 ? undefined : passes.map(use),
    ...inRecipeKeys(settings),
  });
}

export interface Assigned {
  /** A recipe key. */
  readonly key: string;
  /** Given if the setting is for one pass alone. */
  readonly pass?: string;
  readonly value: string | GrowthLimit;
  /** The source of the rule that decided it. */
  readonly by: string;
}

/** What a function gets, or a part of it that an `at` or `loop` selector picks. */
export interface Assignment {
  readonly name: string;
  readonly kind: "kernel" | "function";
  /** Those of the part's first instruction and, if it has several, of its last. */
  readonly address?: number;
  readonly lastAddress?: number;
  /** The kernels that run it, if there are others than itself. */
  readonly sharedBy?: readonly string[];
  readonly passes: readonly { readonly name: string; readonly by: string }[];
  readonly skipped: readonly { readonly name: string; readonly by: string }[];
  readonly settings: readonly Assigned[];
}

function assignment(
  plans: Plans,
  passes: readonly NamedPass[],
  resolutions: readonly Resolution[],
): Pick<Assignment, "passes" | "skipped" | "settings"> {
  const plan = combine(resolutions);
  const decidedTo = (name: string, runs: boolean): { name: string; by: string }[] =>
    resolutions.flatMap((resolution) => resolution.runs.get(name) ?? []).filter(({ value }) => value === runs)
      .slice(0, 1).map(({ by }) => ({ name, by: by.source }));
  const running = passes.filter((pass) => plan.choicesAt(pass, 0) !== undefined);
  const settings = [undefined, ...running].flatMap((pass) => {
    const values = {
      ...pass === undefined ? plan.choices : plan.choicesAt(pass, 0)!,
      maxGrowth: plan.growthLimit!(pass),
    };
    return [...CHOICE_KEYS, "maxGrowth" as const].flatMap((key): Assigned[] => {
      const decisions = resolutions.flatMap(({ general, particular }) =>
        (pass ? particular.get(pass.name) : general)?.[key] ?? []
      );
      const value = values[key];
      const decision = decisions.find((each) => each.value === value) ??
        (key === "maxGrowth" ? decisions[0] : undefined);
      const isDefault = pass === undefined && key !== "maxGrowth" && value === DEFAULT_CHOICES[key];
      const by = decision?.by.source ?? (isDefault ? "default" : undefined);
      return by === undefined || value === undefined ? [] : [{ key: RECIPE_KEYS[key], pass: pass?.name, value, by }];
    });
  });
  const mentioned = new Set(plans.layers.flatMap(({ passes }) => passes));
  return {
    passes: running.flatMap(({ name }) => decidedTo(name, true)),
    skipped: [...mentioned].filter((name) => !running.some((pass) => pass.name === name)).flatMap((name) =>
      decidedTo(name, false)
    ),
    settings,
  };
}

export function assignments(plans: Plans, decoded: DecodedObject, origin: ObjectOrigin): Assignment[] {
  const { passes } = planForObject(plans.planFor(origin), decoded.program.object);
  const resolver = plans.resolverFor(decoded, origin);
  const describe = (code: CodeFunction, name: string, stretch?: Stretch): Assignment => {
    const { address } = stretch ?? {};
    const lastAddress = stretch?.lastAddress === address ? undefined : stretch?.lastAddress;
    const others = resolver.kernelsRunning(code).map((kernel) => kernel.name).filter((other) => other !== name);
    const kind = code.kernels.length > 0 ? "kernel" : "function";
    const sharedBy = others.length > 0 ? others : undefined;
    return {
      name,
      kind,
      address,
      ...definedOnly({ lastAddress }),
      sharedBy,
      ...assignment(plans, passes, resolver.resolve(code, address)),
    };
  };
  return decoded.program.graph.functions.flatMap((code) => {
    const names = code.kernels.length > 0 ? code.kernels.map(({ name }) => name) : [nameOf(decoded.program, code)];
    return [
      ...names.map((name) => describe(code, name)),
      ...resolver.stretchesIn(code).map((stretch) => describe(code, names[0], stretch)),
    ];
  });
}
