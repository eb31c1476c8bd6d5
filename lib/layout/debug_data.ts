/**
 * What layout may not do to an object whose debug data or link records cannot be remapped. They stay true as long as no
 * function moves, no body lies among the old code, and each instruction with a link record keeps its place.
 *
 * @module
 */

import type { Program } from "../analysis/program.ts";
import { readDebugData } from "../object/debug_data.ts";
import { linkedCode } from "../object/link_records.ts";
import { hex } from "../support/text.ts";
import type { Mobility } from "./mobility.ts";
import type { Obstacle } from "./patches.ts";

const STRIP = "remove that section first, with llvm-strip --strip-debug or llvm-objcopy --remove-section.";

export class DebugLimits {
  /** Why no function can move, if none can. */
  readonly pin: string | undefined;
  readonly #source: Program;
  /** The source instructions that have link records. */
  readonly #linked = new Set<number>();

  constructor(source: Program) {
    this.#source = source;
    const data = readDebugData(source.object);
    this.pin = "reason" in data ? data.reason : undefined;
    for (const { start, end } of linkedCode(source.object)) {
      const first = source.space.wordAt(start);
      const last = first + (end - start) / 4 - 1;
      for (let index = source.indexAtOrBefore(last); index >= 0; index--) {
        if (source.at[index] + source.wordCount(index) <= first) break;
        this.#linked.add(source.at[index]);
      }
    }
  }

  apply(mobility: Mobility): void {
    if (this.pin === undefined) return;
    for (const { index } of this.#source.graph.functions) mobility.pin(index, this.pin);
    for (const origin of this.#linked) {
      const address = hex(this.#source.space.addressOf(origin));
      mobility.fixedOrigins.set(origin, `the instruction at ${address} has a link record`);
    }
  }

  /** Adds what these limits have to do with an obstacle. */
  explain(obstacle: Obstacle): Obstacle {
    const { pin } = this;
    const { patch, reason, advice } = obstacle;
    if (pin === undefined) return obstacle;
    if (this.#linked.has(patch.origin) && !reason.includes(pin)) {
      return { ...obstacle, reason: `it cannot change: it has a link record`, advice: "Link without --emit-relocs." };
    }
    const cause = reason.includes(pin) ? reason : `${reason}; and code must stay where it is, as ${pin}`;
    return { ...obstacle, reason: cause, advice: `${advice} Or ${STRIP}` };
  }
}
