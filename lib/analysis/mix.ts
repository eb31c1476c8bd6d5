/**
 * Sorts instructions into classes, by the unit that they keep busy.
 *
 * @module
 */

import { Role } from "../isa/roles.ts";
import { Flow, type Isa, Trait } from "../isa/types.ts";
import { cached } from "../support/cached.ts";

/**
 * The classes, in the order in which they are shown. Each instruction is in exactly one.
 *
 * - `matrix`, `transcendental`, and `valu` for the rest of the vector ALU.
 * - `lds`, `vmem` with tensor copies, and `smem`.
 * - `branch` is all control flow, `wait` a wait on a counter, and `salu` the rest of the scalar ALU.
 * - `nop` is padding and hints: the no-ops, delays and clauses.
 */
export const INSTRUCTION_CLASSES = [
  "matrix",
  "valu",
  "transcendental",
  "lds",
  "vmem",
  "smem",
  "salu",
  "branch",
  "wait",
  "barrier",
  "nop",
] as const;

export type InstructionClass = typeof INSTRUCTION_CLASSES[number];

/** How many instructions there are of each class. */
export type InstructionMix = Record<InstructionClass, number>;

const BY_ROLE: ReadonlyMap<number, InstructionClass> = new Map([
  [Role.Nop, "nop"],
  [Role.VectorNop, "nop"],
  [Role.Delay, "nop"],
  [Role.Clause, "nop"],
  [Role.WaitAlu, "wait"],
  [Role.WaitIdle, "wait"],
  [Role.WaitScalarMemory, "wait"],
  [Role.WaitReplay, "wait"],
  [Role.WaitLoad, "wait"],
  [Role.WaitLds, "wait"],
  [Role.WaitLoadAndLds, "wait"],
  [Role.WaitOther, "wait"],
  [Role.BarrierSignal, "barrier"],
  [Role.BarrierWait, "barrier"],
]);

/** The first that fits. */
const BY_TRAIT: readonly (readonly [number, InstructionClass])[] = [
  [Trait.Matrix, "matrix"],
  [Trait.Transcendental, "transcendental"],
  [Trait.Valu, "valu"],
  [Trait.Lds, "lds"],
  [Trait.Vmem | Trait.Tensor, "vmem"],
  [Trait.Smem, "smem"],
];

function findClass(isa: Isa, id: number): InstructionClass {
  if (isa.flow[id] !== Flow.Next) return "branch";
  return BY_ROLE.get(isa.roles[id]) ?? BY_TRAIT.find(([traits]) => isa.traits[id] & traits)?.[1] ?? "salu";
}

const knownClasses = cached((isa: Isa) => new Array<InstructionClass | undefined>(isa.opcodeCount));

export function classOf(isa: Isa, id: number): InstructionClass {
  return knownClasses(isa)[id] ??= findClass(isa, id);
}

export function emptyMix(): InstructionMix {
  return Object.fromEntries(INSTRUCTION_CLASSES.map((name) => [name, 0])) as InstructionMix;
}
