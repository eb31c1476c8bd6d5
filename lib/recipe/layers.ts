/**
 * Turns one file's top level and rules into layers.
 *
 * @module
 */

import type { Target } from "../target/target.ts";
import type { Mistakes, Path } from "./document.ts";
import { ALL_PASSES, definedOnly, type Layer, type Settings } from "./model.ts";
import { oneOf } from "./overrides.ts";
import type { LayerData, RecipeData, SettingsData } from "./schema.ts";
import { allOf, compileSelector } from "./selector.ts";

function settingsOf(data: SettingsData): Settings {
  const { placement, "far-jump": farJump, "sgpr-policy": sgprPolicy, "max-growth": maxGrowth } = data;
  return definedOnly({ placement, farJump, sgprPolicy, maxGrowth });
}

/** The top level comes first. `known` are the names of all the passes. */
export function layersOf(
  data: RecipeData,
  known: readonly string[],
  targets: readonly Target[],
  mistakes: Mistakes,
): Layer[] {
  function layer(given: LayerData, path: Path): Layer {
    const skip = (given.skip ?? []).flatMap((name, n) =>
      mistakes.attempt([...path, "skip", n], () => oneOf("pass", name, [...known, ALL_PASSES])) ?? []
    );
    const passSettings = new Map<string, Settings>();
    const passes = (given.passes ?? []).flatMap((use, n) => {
      const place = [...path, "passes", n, "name"];
      const name = mistakes.attempt(place, () => oneOf("pass", use.name, known));
      if (name === undefined) return [];
      if (skip.includes(name)) mistakes.add(place, `the pass ${name} is both added and skipped`);
      passSettings.set(name, { ...passSettings.get(name), ...settingsOf(use) });
      return name;
    });
    return {
      source: mistakes.document.locate(path),
      skip,
      passes,
      settings: settingsOf(given),
      passSettings: new Map([...passSettings].filter(([, settings]) => Object.keys(settings).length > 0)),
    };
  }

  const rules = (data.rules ?? []).map(({ kernels, at, loop, ...rule }, n): Layer => {
    const path = ["rules", n];
    const place = definedOnly({ at, loop });
    const [placeKey] = Object.keys(place);
    if (Object.keys(rule).length === 0) mistakes.add(path, "this rule sets nothing; give it passes, skip or a setting");
    if (placeKey !== undefined && "max-growth" in rule) {
      mistakes.add(
        [...path, "max-growth"],
        `max-growth is for a whole function, so it cannot go with ${placeKey}`,
        "key",
      );
    }
    const selectors = [
      ...kernels === undefined ? [] : [compileSelector(kernels, [...path, "kernels"], targets, mistakes)],
      ...placeKey === undefined ? [] : [compileSelector(place, path, targets, mistakes)],
    ];
    const selector = selectors.length === 0 ? undefined : allOf(selectors);
    return { ...layer(rule, path), isRule: true, selector };
  });
  return [layer(data, []), ...rules];
}
