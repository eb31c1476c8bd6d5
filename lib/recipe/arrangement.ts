/**
 * The order in which a function's instructions will run, once the matches so far are each gathered at one of their
 * instructions. Every match is judged in the order that those before it leave, so matches may interleave.
 *
 * @module
 */

import { BlockFlag } from "../analysis/graph.ts";
import { Instruction } from "../analysis/instruction.ts";
import { scalarLiveness } from "../analysis/liveness.ts";
import type { NamedRegisters } from "../analysis/operands.ts";
import type { Program } from "../analysis/program.ts";
import { emptySet, hasRegister } from "../analysis/scalar_set.ts";
import { vectorLiveness } from "../analysis/vector_liveness.ts";
import { Access } from "../isa/types.ts";
import { type Footprint, footprintOf, maySwap, overlap } from "./footprint.ts";

const liveScalars = emptySet();

export class Arrangement {
  /** By index, what will run there, if that is not the instruction itself. */
  readonly #changed = new Map<number, readonly Footprint[]>();
  /** Nothing has moved beyond this index. */
  #horizon = -1;

  isTaken({ index }: Instruction): boolean {
    return this.#changed.has(index);
  }

  /** Whether each of the others could run at `anchor`, in their order. They are in one block. */
  canGather(members: readonly Instruction[], anchor: Instruction): boolean {
    const { program, block } = anchor;
    return members.every((member) => {
      const own = footprintOf(member);
      const isEarlier = member.index < anchor.index;
      const [from, to] = isEarlier ? [member.index, anchor.index] : [anchor.index, member.index];
      for (let index = from + 1; index < to; index++) {
        if (members.some((other) => other.index === index)) continue;
        for (const other of this.#at(new Instruction(program, index, block))) {
          if (!(isEarlier ? maySwap(own, other) : maySwap(other, own))) return false;
        }
      }
      return true;
    });
  }

  /** New code may write the `dead` registers, so no later match may carry a use of one past it. */
  gather(members: readonly Instruction[], anchor: Instruction, dead: readonly NamedRegisters[]): void {
    const uses = dead.map((registers) => ({ ...registers, access: Access.Write | Access.Partial }));
    for (const { index } of members) this.#changed.set(index, []);
    this.#changed.set(anchor.index, [
      ...members.map(footprintOf),
      { kind: "arithmetic", uses, writesExec: false, ignoresExec: false },
    ]);
    this.#horizon = Math.max(this.#horizon, members.at(-1)!.index);
  }

  /** For instructions that stay where they are. */
  take(members: readonly Instruction[]): void {
    for (const member of members) this.#changed.set(member.index, [footprintOf(member)]);
  }

  /**
   * Whether one register may be read after the members have run at `anchor`. For a vector register that is asked of the
   * lanes that are on there, or with `allLanes` of any.
   */
  isLive(register: NamedRegisters, members: readonly Instruction[], anchor: Instruction, allLanes: boolean): boolean {
    const { program, block } = anchor;
    const last = Math.max(this.#horizon, members.at(-1)!.index);
    for (let index = anchor.index + 1; index <= last; index++) {
      if (members.some((member) => member.index === index)) continue;
      for (const { kind, uses, writesExec } of this.#at(new Instruction(program, index, block))) {
        const own = uses.filter((use) => overlap(use, register));
        if (kind === "other" || own.some(({ access }) => access & (Access.Read | Access.Partial))) return true;
        if (own.some(({ isPhysical }) => isPhysical) && !(register.isVector && allLanes)) return false;
        allLanes ||= writesExec;
      }
    }
    const end = new Instruction(program, last, block);
    if (!register.isVector) return hasRegister(scalarLiveness(program).after(last, liveScalars), register.first);
    if (end.next === undefined && program.graph.flags[block] & BlockFlag.Open) return true;
    return end.successors.some(({ index }) =>
      hasRegister(vectorLiveness(program).before(index, allLanes), register.first)
    );
  }

  #at(instruction: Instruction): readonly Footprint[] {
    return this.#changed.get(instruction.index) ?? [footprintOf(instruction), ...replacedBy(instruction)];
  }
}

/** The verifier judges a gap by the input, so what an earlier pass took out of it still counts. */
function replacedBy({ program, index, isAdded }: Instruction): Footprint[] {
  if (!isAdded || keepsSource(program, index)) return [];
  const { source } = program;
  return [footprintOf(new Instruction(source, source.indexOfOrigin(program.originOf(index))))];
}

function keepsSource(program: Program, index: number): boolean {
  const origin = program.originOf(index);
  for (let at = program.indexOfOrigin(origin); at < program.length && program.originOf(at) === origin; at++) {
    if (!program.isAdded(at)) return true;
  }
  return false;
}
