/**
 * Notices a recipe that is for none of the code that it was given. Such a run does nothing, and must not look done.
 *
 * @module
 */

import type { Plans } from "../recipe/plans.ts";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";

export class Fit {
  readonly #others = new Set<string>();
  #hasFit = false;

  constructor(private readonly plans: Plans) {}

  add(records: Iterable<{ readonly status: string; readonly processor?: string }>): this {
    for (const { status, processor } of records) {
      if (processor === undefined) continue;
      if (!this.plans.isFor(processor)) this.#others.add(processor);
      else if (status !== "copied") this.#hasFit = true;
    }
    return this;
  }

  /** @throws {InputError} If the recipe is for none of the objects that were added. */
  require(): void {
    if (this.#hasFit) return;
    const { recipe, namedProcessors } = this.plans;
    const found = this.#others.size === 0
      ? "no such code was found"
      : `the code found is for ${[...this.#others].sort().join(", ")}; check the inputs, and its "processor"`;
    throw new InputError(printable(`The recipe ${recipe.name} is for ${namedProcessors.join(", ")}, but ${found}`));
  }
}
