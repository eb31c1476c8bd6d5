/**
 * Settings given beside a recipe, on the command line or in a script. They win over it.
 *
 * @module
 */

import { type Choices, FAR_JUMPS, PLACEMENTS, SGPR_POLICIES } from "../layout/choices.ts";
import { BUILT_IN_PASSES } from "../passes/list.ts";
import { InputError } from "../support/errors.ts";
import { ALL_PASSES, definedOnly, type Layer, type ObjectSettings, type Recipe } from "./model.ts";
import { canonicalName, unknownName } from "./names.ts";
import { requireSteppings } from "./processors.ts";

export interface Overrides extends ObjectSettings, Partial<Choices> {
  /** Passes to add. */
  readonly passes?: readonly string[];
  /** Passes to remove, or `all`. */
  readonly skip?: readonly string[];
}

/** The member of `known` that `value` spells. */
export function oneOf<T extends string>(noun: string, value: string, known: readonly T[]): T {
  const name = canonicalName(value, known) as T;
  if (known.includes(name)) return name;
  throw new InputError(unknownName(noun, value, known));
}

export function passNames({ defined }: Pick<Recipe, "defined">): string[] {
  return [...defined.map(({ pass }) => pass), ...BUILT_IN_PASSES].map(({ name }) => name);
}

export function withOverrides(recipe: Recipe, overrides: Overrides, source: string): Recipe {
  const { from, to, entryTrampolines, strictMode, ownCallers, placement, farJump, sgprPolicy } = overrides;
  if (from !== undefined || to !== undefined) requireSteppings(recipe);
  const known = passNames(recipe);
  const passes = (overrides.passes ?? []).map((name) => oneOf("pass", name, known));
  const skip = (overrides.skip ?? []).map((name) => oneOf("pass", name, [...known, ALL_PASSES]));
  const contested = passes.find((name) => skip.includes(name));
  if (contested !== undefined) throw new InputError(`The pass ${contested} is both added and skipped`);
  const settings = definedOnly({
    placement: placement && oneOf("placement", placement, PLACEMENTS),
    farJump: farJump && oneOf("far jump", farJump, FAR_JUMPS),
    sgprPolicy: sgprPolicy && oneOf("SGPR policy", sgprPolicy, SGPR_POLICIES),
  });
  const isEmpty = passes.length + skip.length + Object.keys(settings).length === 0;
  const addsNothing = passes.length > 0 && skip.length === 0 &&
    passes.every((name) => runsOnEveryKernel(name, recipe.layers));
  return {
    ...recipe,
    ...definedOnly({ from, to, entryTrampolines, strictMode, ownCallers }),
    layers: isEmpty ? recipe.layers : [...recipe.layers, { source, skip, passes, settings }],
    warnings: addsNothing
      ? [...recipe.warnings, `the recipe already runs ${passes.join(", ")}; to run nothing else, skip "all" as well`]
      : recipe.warnings,
  };
}

export function runsOnEveryKernel(name: string, layers: readonly Layer[]): boolean {
  const added = layers.findLastIndex(({ selector, passes }) => selector === undefined && passes.includes(name));
  return added >= 0 && !layers.slice(added + 1).some(({ skip }) => skip.includes(name) || skip.includes(ALL_PASSES));
}
