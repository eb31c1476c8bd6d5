/**
 * What an instruction touches, and whether two instructions may change places.
 *
 * An instruction is taken to do only what its operands say if it is arithmetic or a memory access. Anything else, such
 * as a barrier, a message or a write to MODE, passes nothing and is passed by nothing.
 *
 * @module
 */

import { agprBase } from "../analysis/agprs.ts";
import { physicalVgpr } from "../analysis/banks.ts";
import type { Instruction } from "../analysis/instruction.ts";
import { type NamedRegisters, rangesMayOverlap } from "../analysis/operands.ts";
import { hasRegister, registersOf } from "../analysis/scalar_set.ts";
import { writesExec } from "../analysis/vector_liveness.ts";
import type { EncodingTable } from "../isa/encodings.ts";
import { Role } from "../isa/roles.ts";
import { Access, effectAccess, effectCount, effectFirst, Flow, type Isa, ScalarEffect, Trait } from "../isa/types.ts";
import { memoize } from "../passes/instruction.ts";

/** Registers, and the `Access` bits of what is done with them. */
export interface Use extends NamedRegisters {
  readonly access: number;
}

/** `padding` only spaces other instructions out, and the engine adds what is missing of that afterwards. */
type Kind = "arithmetic" | "matrix" | "memory" | "padding" | "wait" | "bank-switch" | "other";

export interface Footprint {
  readonly kind: Kind;
  readonly uses: readonly Use[];
  readonly writesExec: boolean;
  /** Whether it may write lanes that are off, or turn them on. */
  readonly ignoresExec: boolean;
}

const KINDS: ReadonlyMap<number, Kind> = new Map([
  ...kindOfAll("padding", Role.Nop, Role.VectorNop, Role.Delay, Role.WaitAlu, Role.Clause),
  ...kindOfAll("wait", Role.WaitIdle, Role.WaitScalarMemory, Role.WaitReplay, Role.WaitOther),
  ...kindOfAll("wait", Role.WaitLoad, Role.WaitLds, Role.WaitLoadAndLds),
  ...kindOfAll("bank-switch", Role.SetBanks),
  ...kindOfAll("other", Role.GetRegister, Role.AllocateVgprs, Role.GprIndexOn, Role.GprIndexChange),
]);

function kindOfAll(kind: Kind, ...roles: Role[]): [number, Kind][] {
  return roles.map((role) => [role, kind]);
}

function kindOf({ role, opcode: { traits, flow } }: Instruction, uses: readonly Use[]): Kind {
  if (KINDS.has(role)) return KINDS.get(role)!;
  if (flow !== Flow.Next || traits & (Trait.ReadsPc | Trait.IndexedSgpr | Trait.IndexedVgpr)) return "other";
  if (traits & (Trait.Smem | Trait.Vmem | Trait.Lds | Trait.Tensor)) return "memory";
  if (traits & Trait.LateScalarWrite || !uses.some(({ access }) => access & Access.Write)) return "other";
  return traits & Trait.Matrix ? "matrix" : "arithmetic";
}

export function scalarUses({ scalarSets, scalarStarts }: EncodingTable, encoding: number): Use[] {
  const sets = scalarStarts[encoding];
  const scalar = (first: number, access: number): Use => ({
    isVector: false,
    first,
    count: 1,
    isPhysical: true,
    access,
  });
  return [
    ...registersOf(scalarSets, sets + ScalarEffect.Reads).map((register) => scalar(register, Access.Read)),
    ...registersOf(scalarSets, sets + ScalarEffect.Writes).map((register) =>
      scalar(
        register,
        Access.Write | (hasRegister(scalarSets, register, sets + ScalarEffect.Kills) ? 0 : Access.Partial),
      )
    ),
  ];
}

function usesOf({ program, index, block, bankMode }: Instruction): Use[] {
  const { vectorStarts, vectorEffects } = program.table;
  const encoding = program.encodings[index];
  return [
    ...scalarUses(program.table, encoding),
    ...Array.from(vectorEffects.subarray(vectorStarts[encoding], vectorStarts[encoding + 1]), (effect): Use => {
      const first = physicalVgpr(effect, bankMode, agprBase(program, block));
      return {
        isVector: true,
        first: first ?? effectFirst(effect),
        count: effectCount(effect),
        isPhysical: first !== undefined,
        access: effectAccess(effect),
      };
    }),
  ];
}

export function ignoresExec(isa: Isa, id: number): boolean {
  return (isa.traits[id] & (Trait.WritesExec | Trait.Matrix)) !== 0 || isa.roles[id] === Role.WriteLane;
}

/** It does not allow for GPR indexing or VSKIP. */
export const footprintOf: (instruction: Instruction) => Footprint = memoize((given) => {
  const instruction = given as Instruction;
  const { program, index } = instruction;
  const uses = usesOf(instruction);
  const changesLanes = writesExec(program, index);
  return {
    kind: kindOf(instruction, uses),
    uses,
    writesExec: changesLanes,
    ignoresExec: changesLanes || ignoresExec(program.isa, program.ids[index]),
  };
});

export function overlap(a: NamedRegisters, b: NamedRegisters): boolean {
  return a.isVector === b.isVector && rangesMayOverlap(a, b);
}

/** Whether the later of two instructions could as well run first. */
export function maySwap(earlier: Footprint, later: Footprint): boolean {
  const isEither = (kind: Kind): boolean => earlier.kind === kind || later.kind === kind;
  if (isEither("padding")) return true;
  // New code sets the banks that it needs, if it can be told which those are.
  if (isEither("bank-switch")) return [...earlier.uses, ...later.uses].every(({ isPhysical }) => isPhysical);
  if (isEither("other") || earlier.kind === "wait") return false;
  if (earlier.kind === "memory" && (later.kind === "memory" || later.kind === "wait")) return false;
  if (earlier.kind === "matrix" && later.kind === "matrix") return false;
  return !earlier.uses.some((a) => later.uses.some((b) => (a.access | b.access) & Access.Write && overlap(a, b)));
}
