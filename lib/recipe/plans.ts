/**
 * Compiles a recipe to the engine's plans, one for each object, and notices rules that come to nothing.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import { BUILT_IN_PASSES, passesFor } from "../passes/list.ts";
import type { NamedPass } from "../passes/pass.ts";
import { DEFAULT_RECIPE_NAME, type Plan } from "../rewrite/plan.ts";
import { cached } from "../support/cached.ts";
import { InputError } from "../support/errors.ts";
import { printable } from "../support/text.ts";
import type { Conversion } from "../target/target.ts";
import { DEFAULT_PROCESSOR, PROCESSORS, targetsOf } from "../target/targets.ts";
import { ALL_PASSES, type Layer, type ObjectOrigin, type Recipe } from "./model.ts";
import { conversionOf, coveredProcessors, isForDefault, normalized, targetsFor } from "./processors.ts";
import { Resolution } from "./resolution.ts";
import { combine, ObjectResolver, Resolutions } from "./resolver.ts";

/** What one thread has learnt of the rules, as plain data. Layers are numbered, and objects named by their origin. */
export interface RuleUsage {
  readonly asked: readonly string[];
  readonly seen: readonly string[];
  readonly matched: readonly number[];
  readonly decisive: readonly number[];
}

/** The passes that switches turn on. They come first, so that `skip` can keep them from some kernels. */
function switchLayers({ entryTrampolines, strictMode }: Recipe, { targetsB0 }: Conversion): Layer[] {
  const layer = (source: string, pass: string): Layer => ({ source, skip: [], passes: [pass], settings: {} });
  return [
    ...entryTrampolines ? [layer("entry-trampolines", "entry-prologue")] : [],
    ...strictMode && targetsB0 ? [layer("strict-mode", "tensor-mask-b0")] : [],
  ];
}

/** Whoever selects a built-in pass wants its processor's code rewritten, and that code would be copied. */
function foreignPasses(passes: readonly NamedPass[], resolution: Resolution, processors: readonly string[]): Error {
  const names = passes.map(({ name }) => name);
  const which = names.length > 3 ? `${names.length} built-in passes` : names.join(", ");
  const owners = normalized(PROCESSORS.filter((name) => passesFor(targetsOf(name)[0]).includes(passes[0])));
  return new InputError(printable(
    `${resolution.runs.get(names[0])!.by.source}: ${which} cannot run, as the recipe is only for ` +
      `${processors.join(", ")}; add ${owners.join(" or ")} to its "processor", or leave out what selects ` +
      (names.length > 1 ? "them" : "it"),
  ));
}

export class Plans {
  /** Those that the recipe is for. */
  readonly processors: readonly string[];
  /** The same, as the recipe names them: without those that another's name covers. */
  readonly namedProcessors: readonly string[];
  /** For those of them that have steppings. */
  readonly conversion: Conversion;
  readonly layers: readonly Layer[];
  /** Every pass that may run somewhere, in order. */
  readonly passes: readonly NamedPass[];
  /** Whether one of them is a user's script. */
  readonly runsScripts: boolean;
  readonly #resolutions: Resolutions;
  readonly #numbers: ReadonlyMap<Layer, number>;
  /** Defined if every kernel of every object gets the same. */
  readonly #uniform: Plan | undefined;
  readonly #usage = {
    asked: new Set<string>(),
    seen: new Set<string>(),
    matched: new Set<number>(),
    decisive: new Set<number>(),
  };

  /** Throws `InputError` if `from` and `to` make no sense together, or a pass is for none of the processors. */
  constructor(readonly recipe: Recipe) {
    this.processors = coveredProcessors(recipe);
    this.namedProcessors = recipe.processors ?? [DEFAULT_PROCESSOR];
    this.conversion = conversionOf(recipe);
    const layers = this.layers = [...switchLayers(recipe, this.conversion), ...recipe.layers];
    this.#resolutions = new Resolutions(layers);
    this.#numbers = new Map(layers.map((layer, n) => [layer, n]));
    const widest = new Resolution(layers.map((layer) => layer.selector === undefined ? layer : { ...layer, skip: [] }));
    const available = new Set(targetsFor(recipe).flatMap(passesFor));
    const foreign = BUILT_IN_PASSES.filter((pass) => !available.has(pass) && widest.isOn(pass.name));
    if (foreign.length > 0) throw foreignPasses(foreign, widest, this.namedProcessors);
    this.passes = [
      ...recipe.defined.map(({ pass }) => pass),
      ...[...available].filter(({ role = "opt-in" }) => this.conversion.fixesErrata || role === "opt-in"),
    ].filter(({ name }) => widest.isOn(name));
    this.runsScripts = recipe.defined.some(({ pass, definition }) =>
      this.passes.includes(pass) && "code" in definition
    );
    if (layers.every(({ selector }) => selector === undefined)) {
      const everywhere = combine([widest]);
      this.#uniform = this.#plan({ path: "" }, () => everywhere);
    }
  }

  /** Whether the recipe rewrites code for a processor. Other code is copied. */
  isFor(processor: string | undefined): boolean {
    return this.processors.some((known) => known === processor);
  }

  planFor(origin: ObjectOrigin): Plan {
    if (this.#uniform !== undefined) return this.#uniform;
    this.#usage.asked.add(keyOf(origin));
    const resolverFor = cached((decoded: DecodedObject) => this.resolverFor(decoded, origin));
    return this.#plan(origin, (decoded, code) => resolverFor(decoded).planFor(code));
  }

  /** Also notes which rules the object uses. */
  resolverFor(decoded: DecodedObject, origin: ObjectOrigin): ObjectResolver {
    const resolver = new ObjectResolver(this.#resolutions, decoded, origin);
    const { seen, matched, decisive } = this.#usage;
    seen.add(keyOf(origin));
    for (const resolution of resolver.all()) {
      for (const layer of resolution.layers) matched.add(this.#numbers.get(layer)!);
      for (const layer of resolution.deciders()) decisive.add(this.#numbers.get(layer)!);
    }
    return resolver;
  }

  /** For a worker to send to the thread that prints the warnings. */
  usage(): RuleUsage {
    const { asked, seen, matched, decisive } = this.#usage;
    return { asked: [...asked], seen: [...seen], matched: [...matched], decisive: [...decisive] };
  }

  addUsage({ asked, seen, matched, decisive }: RuleUsage): void {
    for (const key of asked) this.#usage.asked.add(key);
    for (const key of seen) this.#usage.seen.add(key);
    for (const layer of matched) this.#usage.matched.add(layer);
    for (const layer of decisive) this.#usage.decisive.add(layer);
  }

  /** Rules are judged by the objects so far, unless some object's kernels were never looked at: it might match. */
  warnings(): string[] {
    const { asked, seen, matched, decisive } = this.#usage;
    const hasSeenAll = seen.size > 0 && [...asked].every((key) => seen.has(key));
    const alike = Map.groupBy(hasSeenAll ? [] : this.layers, selectorText);
    const ruleWarnings = this.layers.flatMap((layer, n) => {
      if (!layer.isRule) return [];
      if (hasSeenAll && !matched.has(n)) return `${layer.source}: this rule matches nothing`;
      const isOverridden = hasSeenAll ? !decisive.has(n) : this.#isAlwaysOverridden(layer, alike);
      return isOverridden ? `${layer.source}: this rule has no effect: all that it sets is overridden later` : [];
    });
    return [...this.recipe.warnings, ...ruleWarnings];
  }

  /** `alike` has the layers by the text of their selectors. */
  #isAlwaysOverridden(rule: Layer, alike: ReadonlyMap<string, readonly Layer[]>): boolean {
    // To skip all passes is to skip those that any earlier layer adds.
    const earlier = rule.skip.includes(ALL_PASSES) ? this.layers.slice(0, this.#numbers.get(rule)) : [];
    const alongside = new Set([...earlier, ...alike.get("") ?? [], ...alike.get(selectorText(rule))!]);
    const ordered = [...alongside].sort((a, b) => this.#numbers.get(a)! - this.#numbers.get(b)!);
    return !new Resolution(ordered).deciders().has(rule);
  }

  #plan(origin: ObjectOrigin, forFunction: Plan["forFunction"]): Plan {
    const { recipe: { name, ownCallers }, layers, passes, conversion: { targetsA0, fixesErrata, processor } } = this;
    return {
      name,
      processors: this.processors,
      description: this.#describe(origin),
      passes,
      skipped: BUILT_IN_PASSES.map(({ name }) => name).filter((name) => {
        const lastEverywhere = layers.findLastIndex(({ selector, passes }) => !selector && passes.includes(name));
        return layers.slice(lastEverywhere + 1).some(({ skip }) => skip.includes(name) || skip.includes(ALL_PASSES));
      }),
      runsScripts: this.runsScripts,
      assumesA0: targetsA0 && !fixesErrata,
      targetsA0,
      ownCallers,
      processor,
      forFunction,
    };
  }

  /** A key that has its default is left out, so that the built-in recipe reads as the engine's own default plan does. */
  #describe(origin: ObjectOrigin): string {
    const { recipe, layers, passes, conversion } = this;
    const isPlain = layers.every(({ selector, settings, passSettings }) =>
      selector === undefined && settings.maxGrowth === undefined && !passSettings?.size
    );
    const defined = recipe.defined.filter(({ pass }) => passes.includes(pass));
    return JSON.stringify({
      passes: passes.map(({ name }) => name),
      ...this.#resolutions.of(undefined).choices(),
      name: recipe.name === DEFAULT_RECIPE_NAME ? undefined : recipe.name,
      processors: isForDefault(recipe) ? undefined : recipe.processors,
      targetsA0: conversion.targetsA0 ? undefined : false,
      processor: conversion.processor,
      ownCallers: recipe.ownCallers || undefined,
      define: defined.length === 0 ? undefined : defined.map(({ pass, definition }) => [pass.name, definition]),
      layers: isPlain ? undefined : layers.map(({ selector, skip, passes, settings, passSettings = [] }) => ({
        selector: selector?.data,
        path: selector?.pathAnswers(origin),
        skip: skip.toSorted(),
        passes: passes.toSorted(),
        settings,
        passSettings: [...passSettings],
      })),
    });
  }
}

function selectorText({ selector }: Layer): string {
  return JSON.stringify(selector?.data) ?? "";
}

function keyOf({ path, member = "" }: ObjectOrigin): string {
  return `${path}\0${member}`;
}
