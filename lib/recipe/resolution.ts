/**
 * What a list of layers comes to, and which layer decided each part.
 *
 * @module
 */

import { type Choices, DEFAULT_CHOICES } from "../layout/choices.ts";
import type { GrowthLimit } from "../rewrite/plan.ts";
import { ALL_PASSES, type Layer, type Settings } from "./model.ts";

export interface Decision<T> {
  readonly value: T;
  readonly by: Layer;
}

export type Decisions = { -readonly [Key in keyof Settings]?: Decision<NonNullable<Settings[Key]>> };

export const CHOICE_KEYS = ["placement", "farJump", "sgprPolicy"] as const;

const sharedChoices = new Map<string, Choices>();

/** Equal choices must be one object, for neighbouring sites to share a trampoline. */
export function shared({ placement, farJump, sgprPolicy }: Choices): Choices {
  const key = `${placement} ${farJump} ${sgprPolicy}`;
  if (!sharedChoices.has(key)) sharedChoices.set(key, { placement, farJump, sgprPolicy });
  return sharedChoices.get(key)!;
}

function decide(decisions: Decisions, settings: Settings, by: Layer): Decisions {
  return Object.assign(
    decisions,
    Object.fromEntries(Object.entries(settings).map(([key, value]) => [key, { value, by }])),
  );
}

export class Resolution {
  /** By pass, whether it runs. A pass that no layer names is absent. */
  readonly runs = new Map<string, Decision<boolean>>();
  readonly general: Decisions = {};
  /** By pass, what was set for it alone, and not overridden since. */
  readonly particular = new Map<string, Decisions>();

  constructor(readonly layers: readonly Layer[]) {
    for (const layer of layers) this.#apply(layer);
  }

  #apply(by: Layer): void {
    for (const name of by.skip.includes(ALL_PASSES) ? [...this.runs.keys()] : by.skip) {
      this.runs.set(name, { value: false, by });
    }
    for (const name of by.passes) this.runs.set(name, { value: true, by });
    decide(this.general, by.settings, by);
    for (const decisions of this.particular.values()) {
      for (const key of CHOICE_KEYS) if (key in by.settings) delete decisions[key];
    }
    for (const [name, settings] of by.passSettings ?? []) {
      this.particular.set(name, decide(this.particular.get(name) ?? {}, settings, by));
    }
  }

  isOn(pass: string): boolean {
    return this.runs.get(pass)?.value ?? false;
  }

  /** Whether a layer selects or skips the pass. To skip `all` is to name every pass. */
  mentions(pass: string): boolean {
    return this.runs.has(pass) || this.layers.some(({ skip }) => skip.includes(ALL_PASSES));
  }

  choices(pass?: string): Choices {
    const decisions = { ...this.general, ...this.particular.get(pass ?? "") };
    return shared({
      placement: decisions.placement?.value ?? DEFAULT_CHOICES.placement,
      farJump: decisions.farJump?.value ?? DEFAULT_CHOICES.farJump,
      sgprPolicy: decisions.sgprPolicy?.value ?? DEFAULT_CHOICES.sgprPolicy,
    });
  }

  /** For one pass, or for all together. */
  growthLimit(pass: string | undefined): GrowthLimit | undefined {
    return (pass === undefined ? this.general : this.particular.get(pass))?.maxGrowth?.value;
  }

  /** The layers that decided something. */
  deciders(): Set<Layer> {
    const settings = [this.general, ...this.particular.values()].flatMap((decisions) => Object.values(decisions));
    return new Set([...this.runs.values(), ...settings].map(({ by }) => by));
  }
}
