/**
 * Which code a run is about.
 *
 * @module
 */

import { membersOf } from "../object/processor.ts";

/** The processors that have errata, and so those that `scan` is for. */
export const ERRATA_PROCESSORS: readonly string[] = ["gfx1250", "gfx1250-strict", "gfx12-5-generic"];

export class Scope {
  /** Code for `gfx1250-strict` is read like any other, but it is no loss if some is missed: it needs nothing. */
  readonly #needed: readonly string[];

  /** With `readsAll`, objects for other processors are read too, though nobody is told of any that cannot be. */
  constructor(readonly processors: readonly string[], private readonly readsAll: boolean = false) {
    const needed = processors.filter((name) => !name.endsWith("-strict"));
    this.#needed = needed.length > 0 ? needed : processors;
  }

  /** `gfx1250`, or `gfx1200 or gfx1201`. */
  get name(): string {
    const isImplied = (name: string): boolean =>
      membersOf(name).every((member) => member !== name && this.#needed.includes(member));
    return this.#needed.filter((name) => !isImplied(name)).join(" or ");
  }

  /** The same, of those on which code for a generic processor may run. */
  nameFor(generic: string): string {
    return this.#needed.filter((name) => membersOf(generic).includes(name)).join(" or ");
  }

  /** Whether any code that cannot be opened is worth looking for. */
  get seeksHiddenCode(): boolean {
    return this.processors.length > 0;
  }

  wants(processor: string): boolean {
    return this.readsAll || this.processors.includes(processor);
  }

  /** Whether the user must be told of code for this processor that is left as it is. */
  mustNotMiss(processor: string): boolean {
    return [processor, ...membersOf(processor)].some((name) => this.#needed.includes(name));
  }

  /** Wants no code that may be missed. */
  narrowed(): Scope {
    return new Scope(this.#needed);
  }
}

/** Every code object, and nothing that may hide one. */
export const EVERY_OBJECT: Scope = new Scope([], true);
