/**
 * The built-in passes of each family. Users' passes run before them, so that what those add is fixed too.
 *
 * @module
 */

import type { Target } from "../target/target.ts";
import { PACKED_FMA_RECIPE, packedFma } from "./cdna/packed_fma.ts";
import { GFX1250_PASSES } from "./gfx1250/list.ts";
import { hazards } from "./hazards.ts";
import { hints } from "./hints.ts";
import type { NamedPass } from "./pass.ts";

const BY_FAMILY: Readonly<Record<Target["family"], readonly NamedPass[]>> = {
  gfx1250: GFX1250_PASSES,
  rdna4: [],
  cdna: [packedFma],
};

/** In the order in which they run. */
export function passesFor({ family }: Target): readonly NamedPass[] {
  return BY_FAMILY[family];
}

export const BUILT_IN_PASSES: readonly NamedPass[] = Object.values(BY_FAMILY).flat();
/** Those that end every rewrite, and that no recipe selects. */
export const CLOSING_PASSES: readonly NamedPass[] = [hazards, hints];

export function isOurs(name: string): boolean {
  return [...BUILT_IN_PASSES, ...CLOSING_PASSES].some((pass) => pass.name === name);
}

/** What the default recipe runs. */
export const DEFAULT_PASSES: readonly NamedPass[] = BUILT_IN_PASSES.filter(({ role }) => role !== "opt-in");
/** Each mends the rule of the same name, where no wait or gap can. `check --fix` runs them. */
export const FIXING_PASSES: readonly NamedPass[] = [packedFma];
export const ERRATUM_PASSES: readonly NamedPass[] = BUILT_IN_PASSES.filter(({ role }) => role === "erratum");

/** A built-in recipe that runs one opt-in pass. */
export interface SinglePassRecipe {
  readonly name: string;
  readonly pass: NamedPass;
  readonly processors: readonly string[];
}

export const SINGLE_PASS_RECIPES: readonly SinglePassRecipe[] = [PACKED_FMA_RECIPE];
