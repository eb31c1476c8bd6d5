/**
 * Applies a recipe's selectors to the functions of an object.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import type { CodeFunction } from "../analysis/graph.ts";
import { owners } from "../analysis/owners.ts";
import { type Choices, stricter } from "../layout/choices.ts";
import type { Kernel } from "../object/types.ts";
import type { NamedPass } from "../passes/pass.ts";
import type { FunctionPlan, GrowthLimit } from "../rewrite/plan.ts";
import { cached, entryOf } from "../support/cached.ts";
import { itemAtOrBelow } from "../support/search.ts";
import { type Layer, type NameFilter, type ObjectOrigin, type Subject, subjectName } from "./model.ts";
import { type Stretch, stretchesOf } from "./places.ts";
import { Resolution, shared } from "./resolution.ts";

const NOWHERE = { address: undefined, owners: [] };

/**
 * Resolves each combination of matching layers once, as thousands of kernels share a few. A recipe may also have a rule
 * for each of them, so a layer that keeps to some names or ranges is asked only about those.
 */
export class Resolutions {
  readonly #known = new Map<string, Resolution>();
  /** By their way of spelling names: the numbers of layers by the start of their names, and the lengths of those. */
  readonly #indexes = new Map<NameFilter["spell"], { byPrefix: Map<string, number[]>; lengths: Set<number> }>();

  constructor(readonly layers: readonly Layer[]) {
    layers.forEach(({ selector }, n) => {
      if (selector?.keepsToRanges) return;
      const { prefixes = [""], spell } = selector?.names ?? {};
      const { byPrefix, lengths } = entryOf(
        this.#indexes,
        spell,
        () => ({ byPrefix: new Map(), lengths: new Set<number>() }),
      );
      for (const prefix of prefixes) {
        entryOf(byPrefix, prefix, () => []).push(n);
        lengths.add(prefix.length);
      }
    });
  }

  /** `covering` are the numbers of the layers in whose ranges the subject is. */
  of(subject: Subject | undefined, covering: readonly number[] = []): Resolution {
    const name = subject === undefined ? "" : subjectName(subject);
    const named = [...this.#indexes].flatMap(([spell, { byPrefix, lengths }]) =>
      (spell?.(name) ?? [name]).flatMap((form) =>
        [...lengths].flatMap((length) => byPrefix.get(form.slice(0, length)) ?? [])
      )
    );
    const applying = [...new Set([...named, ...covering])].sort((a, b) => a - b).filter((n) => {
      const { selector } = this.layers[n];
      return selector === undefined || (subject !== undefined && selector.matches(subject));
    });
    return entryOf(this.#known, `${applying}`, () => new Resolution(applying.map((n) => this.layers[n])));
  }
}

/** What a function gets from the kernels that run it: every pass of any of them, under the stricter choices. */
export function combine(resolutions: readonly Resolution[]): FunctionPlan {
  const strictest = (choices: Choices[]): Choices => shared(choices.reduce(stricter));
  const choicesOf = cached(({ name }: NamedPass) => {
    const isOn = resolutions.some((resolution) => resolution.isOn(name));
    return { choices: isOn ? strictest(resolutions.map((resolution) => resolution.choices(name))) : undefined };
  });
  return {
    choices: strictest(resolutions.map((resolution) => resolution.choices())),
    choicesAt: (pass) => choicesOf(pass).choices,
    overlooks: (pass) => resolutions.some((resolution) => !resolution.mentions(pass)),
    growthLimit: (pass) => tightest(resolutions.flatMap((resolution) => resolution.growthLimit(pass?.name) ?? [])),
  };
}

function tightest(limits: readonly GrowthLimit[]): GrowthLimit | undefined {
  if (limits.length <= 1) return limits[0];
  const least = (key: keyof GrowthLimit): number => Math.min(...limits.map((limit) => limit[key] ?? Infinity));
  return { bytes: least("bytes"), percent: least("percent") };
}

export class ObjectResolver {
  readonly #starts = new Map<Kernel, CodeFunction>();
  readonly #known = new Map<Kernel, Resolution>();
  readonly #stretches: ReadonlyMap<CodeFunction, readonly Stretch[]>;

  constructor(readonly resolutions: Resolutions, readonly decoded: DecodedObject, readonly origin: ObjectOrigin) {
    const { program } = decoded;
    for (const code of program.graph.functions) for (const kernel of code.kernels) this.#starts.set(kernel, code);
    this.#stretches = stretchesOf(program, resolutions.layers.map(({ selector }) => selector?.ranges?.(decoded) ?? []));
  }

  /** The parts of a function that `at` and `loop` selectors pick, in order. */
  stretchesIn(code: CodeFunction): readonly Stretch[] {
    return this.#stretches.get(code) ?? [];
  }

  kernelsRunning(code: CodeFunction): readonly Kernel[] {
    return code.isCallable ? owners(this.decoded).of(code) : code.kernels;
  }

  /** One for each distinct outcome among the kernels that run the function, or one instruction of it. */
  resolve(code: CodeFunction, at?: number): Resolution[] {
    const { origin, decoded } = this;
    const { address, owners: covering } = at === undefined ? NOWHERE : this.#stretchAt(code, at) ?? NOWHERE;
    const kernels = this.kernelsRunning(code);
    const resolveKernel = (kernel: Kernel | undefined): Resolution =>
      this.resolutions.of(
        { origin, decoded, kernel, code: kernel && this.#starts.get(kernel) || code, address },
        covering,
      );
    if (kernels.length === 0) return [resolveKernel(undefined)];
    if (address !== undefined) return [...new Set(kernels.map(resolveKernel))];
    return [...new Set(kernels.map((kernel) => entryOf(this.#known, kernel, () => resolveKernel(kernel))))];
  }

  planFor(code: CodeFunction): FunctionPlan {
    const whole = combine(this.resolve(code));
    if (this.stretchesIn(code).length === 0) return whole;
    const planOf = cached(({ address }: Stretch) => combine(this.resolve(code, address)));
    const planAt = (address: number): FunctionPlan => {
      const stretch = this.#stretchAt(code, address);
      return stretch === undefined ? whole : planOf(stretch);
    };
    return {
      ...whole,
      choicesAt: (pass, address) => planAt(address).choicesAt(pass, address),
      overlooks: (pass, address) => planAt(address).overlooks!(pass, address),
    };
  }

  /** Every outcome anywhere in the object. */
  all(): Set<Resolution> {
    return new Set(
      this.decoded.program.graph.functions.flatMap((code) =>
        [NOWHERE, ...this.stretchesIn(code)].flatMap(({ address }) => this.resolve(code, address))
      ),
    );
  }

  #stretchAt(code: CodeFunction, address: number): Stretch | undefined {
    const stretch = itemAtOrBelow(this.stretchesIn(code), address);
    return stretch !== undefined && address <= stretch.lastAddress ? stretch : undefined;
  }
}
