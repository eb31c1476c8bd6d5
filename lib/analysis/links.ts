/**
 * Finds return addresses that serve as more than that. They follow their call wherever it moves, so an offset from one
 * would lead astray. Compilers never do this, and do not use `s_call_i64`, so only its callees are searched.
 *
 * @module
 */

import { ScalarEffect, Trait } from "../isa/types.ts";
import { BlockFlag, NO_BLOCK } from "./graph.ts";
import { Instruction } from "./instruction.ts";
import type { Program } from "./program.ts";
import type { Stop } from "./reach.ts";
import { hasRegister } from "./scalar_set.ts";

const ADDS = /^s_(add|sub|lshl\d_add)/;
const COPIES = /^s_mov_b(32|64)$/;

/** The instructions that add to the low half of a return address, or load from it. */
export function findLinkOffsets(program: Program): Stop[] {
  const { graph, isa, ids, at, blockStarts, space } = program;
  const effects = new Int32Array(ScalarEffect.Length);
  const stops: Stop[] = [];
  const seen = new Set<number>();
  const pending: { block: number; index: number; register: number }[] = [];
  const follow = (block: number, register: number, index: number = blockStarts[block]): void => {
    if (block === NO_BLOCK || seen.has(index * 128 + register)) return;
    seen.add(index * 128 + register);
    pending.push({ block, index, register });
  };
  for (const [caller, callee] of graph.callees) {
    follow(callee, new Instruction(program, blockStarts[caller + 1] - 1, caller).operand("sdst"));
  }
  while (pending.length > 0) {
    const { block, index: first, register } = pending.pop()!;
    const end = blockStarts[block + 1];
    let isHeld = true;
    for (let index = first; index < end && isHeld; index++) {
      isa.scalarEffects(ids[index], space.words, at[index], effects);
      isHeld = !hasRegister(effects, register, ScalarEffect.Kills);
      // An M0-indexed move reads every register, and is neither an add nor a copy.
      if (!hasRegister(effects, register, ScalarEffect.Reads)) continue;
      const reader = new Instruction(program, index, block);
      const loads = isa.traits[ids[index]] & (Trait.Smem | Trait.Vmem) && !reader.name.startsWith("s_prefetch");
      if (loads || ADDS.test(reader.name)) stops.push({ word: at[index], cause: "offsets-return-address" });
      if (!COPIES.test(reader.name)) continue;
      const copy = reader.operand("sdst") + register - reader.operand("src0");
      if (index + 1 < end) follow(block, copy, index + 1);
      else follow(graph.next[block], copy);
    }
    if (!isHeld || graph.flags[block] & BlockFlag.Calls) continue;
    follow(graph.next[block], register);
    follow(graph.taken[block], register);
  }
  return stops;
}
