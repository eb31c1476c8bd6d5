/**
 * Writes the recipe that is the bad one, except at the sites that a bisection blamed.
 *
 * @module
 */

import { builtInRecipe } from "../recipe/built_in.ts";
import { DEFAULT_RECIPE_NAME } from "../rewrite/plan.ts";
import { resolve } from "../support/system/paths.ts";
import { hex, printable } from "../support/text.ts";
import type { Suspect } from "./mixture.ts";

/** YAML reads a JSON string, and also the escapes that keep it safe for a terminal. */
function quoted(text: string): string {
  return printable(JSON.stringify(text));
}

/** From the kernel's start where that is possible, so that the rule touches no other object that the recipe meets. */
function placeOf({ kernel, address, subject: { object } }: Suspect): string {
  const start = object.kernels.find(({ name }) => name === kernel)?.entry ??
    object.symbols.find(({ name, kind }) => name === kernel && kind === "function")?.address;
  return start === undefined || start > address
    ? hex(address)
    : `{ kernel: ${quoted(kernel)}, offset: ${hex(address - start)} }`;
}

function remedyOf({ good, pass, subject: { member } }: Suspect): string[] {
  const settings = good && `placement: ${good.placement}, far-jump: ${good.farJump}, sgpr-policy: ${good.sgprPolicy}`;
  return [
    ...member === undefined ? [] : [`    kernels: { member: ${quoted(member)} }`],
    settings === undefined ? `    skip: [${quoted(pass)}]` : `    passes: [{ name: ${quoted(pass)}, ${settings} }]`,
  ];
}

/** In YAML. `badRecipe` is what the result extends: a built-in name, or a path. */
export function avoidingRecipe(sites: readonly Suspect[], badRecipe: string = DEFAULT_RECIPE_NAME): string {
  const rules = [...Map.groupBy(sites, (site) => remedyOf(site).join()).values()].flatMap((alike) => [
    ...alike.length === 1
      ? [`  - at: ${placeOf(alike[0])}`]
      : ["  - at:", ...alike.map((site) => `      - ${placeOf(site)}`)],
    ...remedyOf(alike[0]),
  ]);
  const base = builtInRecipe(badRecipe) === undefined ? resolve(badRecipe) : badRecipe;
  return ["version: 1", `extends: ${quoted(base)}`, "rules:", ...rules, ""].join("\n");
}
