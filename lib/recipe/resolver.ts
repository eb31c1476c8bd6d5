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
import { cached } from "../support/cached.ts";
import type { Layer, ObjectOrigin, Subject } from "./model.ts";
import { Resolution, shared } from "./resolution.ts";

/** Resolves each combination of matching layers once, as thousands of kernels share a few. */
export class Resolutions {
  readonly #known = new Map<string, Resolution>();

  constructor(readonly layers: readonly Layer[]) {}

  of(subject: Subject | undefined): Resolution {
    const applies = this.layers.map(({ selector }) =>
      selector === undefined || (subject !== undefined && selector.matches(subject))
    );
    const key = applies.map(Number).join("");
    if (!this.#known.has(key)) this.#known.set(key, new Resolution(this.layers.filter((_, n) => applies[n])));
    return this.#known.get(key)!;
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
  readonly #addresses = new Map<CodeFunction, Set<number>>();

  constructor(readonly resolutions: Resolutions, readonly decoded: DecodedObject, readonly origin: ObjectOrigin) {
    const { program } = decoded;
    for (const code of program.graph.functions) for (const kernel of code.kernels) this.#starts.set(kernel, code);
    for (const address of resolutions.layers.flatMap(({ selector }) => selector?.addresses(decoded) ?? [])) {
      const word = address % 4 === 0 ? program.space.wordAt(address) : -1;
      const index = word < 0 ? -1 : program.indexOfOrigin(word);
      if (index < 0) continue;
      const code = program.functionOf(program.blockOf(index));
      this.#addresses.set(code, (this.#addresses.get(code) ?? new Set<number>()).add(address));
    }
  }

  /** The instructions of a function that `at` selectors name. */
  addressesIn(code: CodeFunction): number[] {
    return [...this.#addresses.get(code) ?? []];
  }

  kernelsRunning(code: CodeFunction): readonly Kernel[] {
    return code.isCallable ? owners(this.decoded).of(code) : code.kernels;
  }

  /** One for each distinct outcome among the kernels that run the function. */
  resolve(code: CodeFunction, address?: number): Resolution[] {
    const { origin, decoded } = this;
    const kernels = this.kernelsRunning(code);
    if (kernels.length === 0) return [this.resolutions.of({ origin, decoded, kernel: undefined, code, address })];
    const resolveKernel = (kernel: Kernel): Resolution =>
      this.resolutions.of({ origin, decoded, kernel, code: this.#starts.get(kernel) ?? code, address });
    if (address !== undefined) return [...new Set(kernels.map(resolveKernel))];
    for (const kernel of kernels) if (!this.#known.has(kernel)) this.#known.set(kernel, resolveKernel(kernel));
    return [...new Set(kernels.map((kernel) => this.#known.get(kernel)!))];
  }

  planFor(code: CodeFunction): FunctionPlan {
    const whole = combine(this.resolve(code));
    const sites = new Map(this.addressesIn(code).map((address) => [address, combine(this.resolve(code, address))]));
    if (sites.size === 0) return whole;
    return {
      ...whole,
      choicesAt: (pass, address) => (sites.get(address) ?? whole).choicesAt(pass, address),
      overlooks: (pass, address) => (sites.get(address) ?? whole).overlooks!(pass, address),
    };
  }

  /** Every outcome anywhere in the object. */
  all(): Set<Resolution> {
    return new Set(
      this.decoded.program.graph.functions.flatMap((code) =>
        [undefined, ...this.addressesIn(code)].flatMap((address) => this.resolve(code, address))
      ),
    );
  }
}
