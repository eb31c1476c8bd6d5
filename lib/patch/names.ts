/**
 * Looks up labels in any letter case.
 *
 * @module
 */

import { entryOf } from "../support/cached.ts";

export class Names<Value> {
  readonly #exact = new Map<string, Value>();
  readonly #folded = new Map<string, Value[]>();

  /** Gives what was there under this very spelling, and then changes nothing. */
  add(name: string, value: Value): Value | undefined {
    if (this.#exact.has(name)) return this.#exact.get(name);
    this.#exact.set(name, value);
    entryOf(this.#folded, name.toLowerCase(), () => []).push(value);
    return undefined;
  }

  /** Whether several names differ from this one in case at most. */
  isAmbiguous(name: string): boolean {
    return (this.#folded.get(name.toLowerCase())?.length ?? 0) > 1;
  }

  /** Case counts only among names that differ in nothing else. */
  get(name: string): Value | undefined {
    const alike = this.#folded.get(name.toLowerCase());
    return alike?.length === 1 ? alike[0] : this.#exact.get(name);
  }
}
