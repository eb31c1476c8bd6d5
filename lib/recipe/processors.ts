/**
 * What a recipe's `processor`, `from` and `to` come to.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import type { Conversion, Steppings, Target } from "../target/target.ts";
import { DEFAULT_PROCESSOR, PROCESSORS, targetsOf } from "../target/targets.ts";
import type { Scope } from "./model.ts";

export const DEFAULT_TARGET: Target = targetsOf(DEFAULT_PROCESSOR)[0];

const NO_CONVERSION: Conversion = { fixesErrata: false, targetsA0: false, targetsB0: false, processor: undefined };

/** Each processor once, in one order, and without those that another covers. */
export function normalized(names: readonly string[]): string[] {
  const covered = names.flatMap((name) => targetsOf(name)[0].aliases ?? []);
  return PROCESSORS.filter((name) => names.includes(name) && !covered.includes(name));
}

/** The processor whose name also stands for this one, if there is one. */
export function coverOf(name: string): string | undefined {
  return PROCESSORS.find((other) => targetsOf(other)[0].aliases?.includes(name));
}

/** Each processor that a recipe names, in each of its wave sizes. */
export function targetsFor({ processors = [DEFAULT_PROCESSOR] }: Scope): Target[] {
  return processors.flatMap(targetsOf);
}

export function isForDefault({ processors = [DEFAULT_PROCESSOR] }: Scope): boolean {
  return processors.join() === DEFAULT_PROCESSOR;
}

/** The processors of the objects that a recipe rewrites. */
export function coveredProcessors(recipe: Scope): string[] {
  return [...new Set(targetsFor(recipe).flatMap(({ processor, aliases = [] }) => [processor, ...aliases]))];
}

/** @throws {InputError} If the recipe is for no processor that has steppings. */
export function requireSteppings(recipe: Scope): Steppings {
  const steppings = steppingsOf(recipe);
  if (steppings !== undefined) return steppings;
  throw new InputError(`from and to name steppings, and there are none of ${coveredProcessors(recipe).join(" or ")}`);
}

export function steppingsOf(recipe: Scope): Steppings | undefined {
  return targetsFor(recipe).find(({ steppings }) => steppings !== undefined)?.steppings;
}

/** For those of its processors that have steppings. Throws `InputError` if `from` and `to` make no sense together. */
export function conversionOf(recipe: Scope): Conversion {
  const steppings = steppingsOf(recipe);
  return steppings?.conversion(recipe.from ?? steppings.defaultSource, recipe.to ?? steppings.defaultTarget) ??
    NO_CONVERSION;
}
