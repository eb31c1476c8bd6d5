/**
 * The pass behind `hotswap profile`. It uses only what a user's pass can.
 *
 * Each block adds 1 to its own counter as a wave enters it. A loop is timed by subtracting the clock from its counter on
 * the way in, and adding it on the way out, so no register is held meanwhile.
 *
 * A function that no kernel of the object calls gets no counters. Where a computed jump may land anywhere, every
 * instruction is a block, and such an object is refused if it also has calls, since those must keep their place.
 *
 * @module
 */

import type { Addition } from "../passes/data.ts";
import type { Instruction } from "../passes/instruction.ts";
import type { Outcome, Pass, PassContext } from "../passes/pass.ts";
import { entryOf } from "../support/cached.ts";
import { type Crossing, Junctions } from "./crossings.ts";

export interface ProfilePassOptions {
  /** Whether each block also adds up the lanes that are active as waves enter it. */
  readonly lanes?: boolean;
  /** Whether each loop also adds up the clock ticks that waves spend in it. */
  readonly ticks?: boolean;
}

/** What the provenance of an output of `hotswap profile` gives as its recipe. */
export const PROFILE_RECIPE_NAME = "hotswap profile";
/** For each block its count, and then perhaps its lanes. */
export const BLOCKS_BUFFER = "hotswap_profile_blocks";
/** For each loop its ticks, and if a wave may end within it, how often it was entered and left. The site is its header. */
export const LOOPS_BUFFER = "hotswap_profile_loops";
export const COUNTER_BYTES = 8;

/** By the position of each site, all that is added there. */
class Plan {
  readonly #sites = new Map<number, { site: Instruction; before: Addition[]; after: Addition[] }>();

  constructor(private readonly context: PassContext) {}

  atStart(blockStart: Instruction, addition: Addition): void {
    this.#at(this.context.pastOpening(blockStart)).before.push(addition);
  }

  atEnd(last: Instruction, addition: Addition): void {
    this.#at(last)[last.flow === "next" ? "after" : "before"].push(addition);
  }

  outcomes(): Outcome[] {
    return Array.from(this.#sites.values(), ({ site, ...additions }) => this.context.count(site, additions));
  }

  #at(site: Instruction): { before: Addition[]; after: Addition[] } {
    return entryOf(this.#sites, site.position, () => ({ site, before: [], after: [] }));
  }
}

function clockReadings(context: PassContext): (Crossing & Addition)[] {
  const loops = context.loops();
  if (loops.length === 0) return [];
  const junctions = new Junctions(context.blockStarts());
  return loops.flatMap((loop) => {
    const crossings = junctions.crossingsOf(loop);
    if (!crossings.every(({ site, isAtEnd }) => context.runsAt(isAtEnd ? site : context.pastOpening(site)))) return [];
    const buffer = context.buffer(LOOPS_BUFFER, { bytesPerSite: 3 * COUNTER_BYTES });
    const offset = buffer.offsetOf(loop.header);
    const mayEnd = [...loop.instructions()].some(({ flow }) => flow === "call" || flow === "trap");
    return crossings.flatMap((each): (Crossing & Addition)[] => [
      { ...each, buffer, offset, amount: each.enters ? "minus-clock" : "clock" },
      ...mayEnd ? [{ ...each, buffer, offset: offset + (each.enters ? 1 : 2) * COUNTER_BYTES }] : [],
    ]);
  });
}

/** The pass of `hotswap profile`, for a recipe of your own. */
export function profilePass({ lanes = false, ticks = false }: ProfilePassOptions = {}): Pass {
  return {
    summary: ["counts blocks", ...lanes ? ["active lanes"] : [], ...ticks ? ["the ticks of loops"] : []].join(", "),
    plan(_sites, context) {
      // No launch of this object can run such a function.
      if (context.owners().length === 0) return [];
      const plan = new Plan(context);
      const readings = ticks ? clockReadings(context) : [];
      // A block that is outside a loop counts itself while the loop's clock is stopped.
      for (const each of readings) if (!each.isAtEnd && !each.enters) plan.atStart(each.site, each);
      for (const start of context.blockStarts()) {
        if (!context.runsAt(context.pastOpening(start))) continue;
        const buffer = context.buffer(BLOCKS_BUFFER, { bytesPerSite: (lanes ? 2 : 1) * COUNTER_BYTES });
        const offset = buffer.offsetOf(start);
        plan.atStart(start, { buffer, offset });
        if (lanes) plan.atStart(start, { buffer, offset: offset + COUNTER_BYTES, amount: "active-lanes" });
      }
      for (const each of readings) if (!each.isAtEnd && each.enters) plan.atStart(each.site, each);
      for (const each of readings) if (each.isAtEnd) plan.atEnd(each.site, each);
      return plan.outcomes();
    },
  };
}
