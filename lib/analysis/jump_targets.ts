/**
 * Searches back from each unresolved jump and call for what made its target. An address that was only copied since a
 * call, a get-pc sequence or the loader made it will follow its code wherever that moves. One that went through
 * arithmetic may lead to any instruction.
 *
 * The search passes through registers, lanes, the stack frame, arguments and results. At a load it goes on from each
 * store of the function whose address has the same origin, which is how unoptimised code keeps its variables.
 *
 * A VGPR may hold a leftover on a path that no thread takes. So arithmetic behind a VGPR counts only if it starts from
 * something that can be an address: one that code made, or a pair of words from memory.
 *
 * @module
 */

import { isStackPlace } from "../isa/data_flow.ts";
import { Role } from "../isa/roles.ts";
import type { Calls } from "./calls.ts";
import { Instruction } from "./instruction.ts";
import { type Origin, OriginSearch } from "./origins.ts";
import type { Program } from "./program.ts";
import { isCall } from "./reach.ts";
import { flowAt } from "./value_search.ts";
import { Variables } from "./variables.ts";

export interface JumpTargets {
  /** If a target is computed: the word of an instruction that has a part in that. */
  readonly computedAt: number | undefined;
  /** Whether some target is loaded from memory. */
  readonly areLoaded: boolean;
  /** Whether some target may be made from a word of memory that is no known word of the stack frame. */
  readonly useMemory: boolean;
}

/** `formed` has the additions that make an address from the PC, and are corrected when its code moves. */
export function traceJumpTargets(program: Program, calls: Calls, formed: ReadonlyMap<number, number>): JumpTargets {
  const { isa, ids, at, blockStarts } = program;
  const search = new OriginSearch(program, calls);
  const variables = new Variables(program);
  for (const block of calls.unresolved) {
    const index = blockStarts[block + 1] - 1;
    search.from(index, new Instruction(program, index, block).scalar("src0"));
  }
  let areLoaded = false;
  let useMemory = false;
  for (const { kind, index, place, frame, value } of search.origins()) {
    const isAddress = kind === "other" &&
      (isCall(isa.flow[ids[index]]) || program.roleOf(index) === Role.GetPc || formed.has(at[index]));
    const loaded = kind === "loaded" ? flowAt(program, index).access?.loaded ?? [] : [];
    useMemory ||= kind === "loaded";
    const isWide = loaded.indexOf(place) % 2 === 0 && loaded.length > 1;
    if (value === "computed" ? isAddress || isWide : value === "scalar" && kind === "other" && !isAddress) {
      return { computedAt: at[index], areLoaded, useMemory };
    }
    if (kind === "other" && !isAddress) {
      for (const { from, to } of flowAt(program, index).moves) {
        if (to === place) search.from(index, from, frame, "computed");
      }
    } else if (value !== "computed" && (kind === "loaded" || isStackPlace(place))) {
      areLoaded = true;
      if (kind === "entry") continue;
      for (const store of variables.storesRead(index, place)) search.from(store.index, store.place, frame);
    }
  }
  return { computedAt: undefined, areLoaded, useMemory };
}

/** The addresses that the jump or call at the end of a block may get from its own function; -1 for any other. */
export function localTargets(program: Program, block: number, formed: ReadonlyMap<number, number>): number[] {
  const index = program.blockStarts[block + 1] - 1;
  const search = new OriginSearch(program);
  search.from(index, new Instruction(program, index, block).scalar("src0"));
  const addressFrom = ({ kind, index }: Origin): number => kind === "other" && formed.get(program.at[index]) || -1;
  return [...new Set(Array.from(search.origins(), addressFrom))];
}
