/**
 * What a rewrite should do: which passes run where, and under which choices. A recipe compiles to a plan, so the engine
 * knows nothing of recipes.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import type { CodeFunction } from "../analysis/graph.ts";
import type { RuleChoice } from "../hazard/check.ts";
import { type Choices, DEFAULT_CHOICES } from "../layout/choices.ts";
import type { CodeObject } from "../object/types.ts";
import { BUILT_IN_PASSES, DEFAULT_PASSES, FIXING_PASSES, isOurs, passesFor } from "../passes/list.ts";
import type { NamedPass } from "../passes/pass.ts";
import { InputError } from "../support/errors.ts";
import { printable, unsupportedProcessor } from "../support/text.ts";
import { DEFAULT_PROCESSOR, PROCESSORS, targetsOf } from "../target/targets.ts";

export const DEFAULT_RECIPE_NAME: string = targetsOf(DEFAULT_PROCESSOR)[0].errata!.recipe;

/** How much a function may grow. If both are given, both hold. */
export interface GrowthLimit {
  readonly bytes?: number;
  readonly percent?: number;
}

export interface FunctionPlan {
  /** For the function as a whole, and for edits that the engine makes of its own accord. */
  readonly choices: Choices;
  /**
   * The choices for a pass at a source address; undefined if it does not run there. Equal choices should be the same
   * object, as only then do neighbouring sites share a trampoline.
   */
  choicesAt(pass: NamedPass, address: number): Choices | undefined;
  /** Whether the user neither selected nor skipped the pass at a source address. Without this, no pass is overlooked. */
  overlooks?(pass: string, address: number): boolean;
  /** For one pass, or for all of them together. */
  growthLimit?(pass: NamedPass | undefined): GrowthLimit | undefined;
}

export interface Plan {
  readonly name: string;
  /** Those whose objects it is for. Without this, any. */
  readonly processors?: readonly string[];
  /** Canonical text that differs whenever the output might, unless it `runsScripts`. The output records its hash. */
  readonly description: string;
  /** Every pass that runs anywhere, on any processor, in order. */
  readonly passes: readonly NamedPass[];
  /** The names of the built-in passes that the user skips, anywhere. */
  readonly skipped?: readonly string[];
  /** Whether a pass is a user's script, which may read what the description does not cover. */
  readonly runsScripts?: boolean;
  /** Whether the input is said to be A0 code already, so that no erratum pass runs. */
  readonly assumesA0?: boolean;
  /** Whether the output is for A0, so that errata left in it are reported, and it is retagged if there are none. */
  readonly targetsA0: boolean;
  /** Whether the user says that no kernel of another object calls its functions, so that none is exposed. */
  readonly ownCallers?: boolean;
  /** The hazards of the input that are to be mended, as by `check --fix`. */
  readonly fixes?: RuleChoice;
  /** Set if it applies a listing, and so leaves errata on purpose. With `mayRace`, its pass declares `races`. */
  readonly patch?: { readonly mayRace: boolean };
  /** Likewise, whether it adds counters. */
  readonly isProfile?: boolean;
  /** Another name for the processor of an object that is fit for A0. */
  readonly processor?: string;
  /** Asked at most once for each function, and only for those where it matters. */
  forFunction(decoded: DecodedObject, code: CodeFunction): FunctionPlan;
}

/** The same passes and choices for every function. With no arguments, the main job. */
export function uniformPlan(passes: readonly NamedPass[] = DEFAULT_PASSES, overrides: Partial<Choices> = {}): Plan {
  const choices = { ...DEFAULT_CHOICES, ...overrides };
  const everywhere: FunctionPlan = { choices, choicesAt: (pass) => passes.includes(pass) ? choices : undefined };
  return {
    name: DEFAULT_RECIPE_NAME,
    description: JSON.stringify({ passes: passes.map(({ name }) => name), ...choices }),
    passes,
    targetsA0: true,
    forFunction: () => everywhere,
  };
}

/** Mends what `check` finds, and does nothing else. */
export function fixingPlan(fixes: RuleChoice, overrides: Partial<Choices> = {}): Plan {
  const { stepping, rules, skip, all } = fixes;
  const passes = FIXING_PASSES.filter(({ name }) => rules?.includes(name) !== false && !skip?.includes(name));
  const plan = uniformPlan(passes, overrides);
  const description = JSON.stringify({ stepping, rules, skip, all, of: plan.description });
  return { ...plan, name: "check --fix", description, targetsA0: false, fixes };
}

/** @throws {InputError} If the plan is not for the processor. */
export function requireProcessor({ name, processors }: Plan, processor: string): void {
  if (processors === undefined || processors.includes(processor)) return;
  throw new InputError(printable(
    PROCESSORS.includes(processor)
      ? `The object is for ${processor}, and the recipe ${name} is for ${processors.join(", ")}; ` +
        `use a recipe that lists ${processor} under "processor"`
      : unsupportedProcessor(processor, PROCESSORS),
  ));
}

/**
 * A plan without what is for other processors: their built-in passes, and their steppings. The description stays.
 *
 * @throws {InputError} If the plan is not for the object.
 */
export function planForObject(plan: Plan, { processor }: Pick<CodeObject, "processor">): Plan {
  requireProcessor(plan, processor);
  const [target] = targetsOf(processor);
  if (target === undefined) return plan;
  const own = passesFor(target);
  const passes = plan.passes.filter((pass) => own.includes(pass) || !BUILT_IN_PASSES.includes(pass));
  if (target.steppings === undefined) {
    return { ...plan, passes, targetsA0: false, assumesA0: false, processor: undefined };
  }
  return passes.length === plan.passes.length ? plan : { ...plan, passes };
}

/**
 * Of the passes that changed an object, those whose results nothing has checked. The static check compares no values,
 * and execution overlooks what a pass declares that it changes.
 */
export function trustedPasses({ passes }: Plan, applied: readonly string[], isExecuted: boolean): string[] {
  const declares = (name: string): boolean => passes.some((pass) => pass.name === name && pass.changes?.length);
  return applied.filter((name) => !isOurs(name) && (!isExecuted || declares(name)));
}

/** Asks a plan about the functions of one object, once each. */
export function functionPlans(plan: Plan, decoded: DecodedObject): (code: CodeFunction) => FunctionPlan {
  const plans: (FunctionPlan | undefined)[] = Array(decoded.program.graph.functions.length).fill(undefined);
  return (code) => plans[code.index] ??= plan.forFunction(decoded, decoded.program.graph.functions[code.index]);
}
