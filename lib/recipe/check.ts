/**
 * What `hotswap recipe check` says of a recipe that has been read without a mistake.
 *
 * @module
 */

import { ERRATUM_PASSES } from "../passes/list.ts";
import { readCases } from "./cases.ts";
import { runsOnEveryKernel } from "./overrides.ts";
import type { Plans } from "./plans.ts";

export interface RecipeCheck {
  readonly name: string;
  /** Those whose objects it rewrites. */
  readonly processors: readonly string[];
  /** Those that may run, in order. */
  readonly passes: readonly string[];
  /** How many rules it has, with those of the recipes that it extends. */
  readonly rules: number;
  /** How many cases it has under `tests`. */
  readonly tests: number;
  readonly warnings: readonly string[];
}

/** What is legal, but hardly meant. A rewrite says as much only where it matters to the object at hand. */
function omissions({ recipe, layers, passes, conversion }: Plans): string[] {
  const unused = recipe.defined.map(({ pass }) => pass.name).filter((name) =>
    !layers.some((layer) => layer.passes.includes(name))
  );
  const unsuited = recipe.defined.flatMap(({ pass: { name }, unsuited = [] }) =>
    runsOnEveryKernel(name, layers)
      ? unsuited.map((cause) =>
        `${cause}; the pass ${name} refuses such code, unless a rule with wave-size keeps it away`
      )
      : []
  );
  const absent = conversion.targetsA0 ? ERRATUM_PASSES.filter((pass) => !passes.includes(pass)) : [];
  const names = absent.length === ERRATUM_PASSES.length ? "any fix" : absent.map(({ name }) => name).join(", ");
  return [
    ...unused.map((name) => `the pass ${name} is defined but never runs; list it under passes`),
    ...unsuited,
    ...recipe.defined.flatMap(({ pass, ownOutput }) => passes.includes(pass) && ownOutput?.() || []),
    ...absent.length === 0 ? [] : [`the recipe does not run ${names}, so its output may not be fit for A0`],
  ];
}

/** @throws {InputError} For mistakes in the recipe's cases. */
export function check(plans: Plans): RecipeCheck {
  return {
    name: plans.recipe.name,
    processors: plans.processors,
    passes: plans.passes.map(({ name }) => name),
    rules: plans.layers.filter(({ isRule }) => isRule).length,
    tests: new Set(readCases(plans.recipe).map(({ data }) => data)).size,
    warnings: [...plans.warnings(), ...omissions(plans)],
  };
}
