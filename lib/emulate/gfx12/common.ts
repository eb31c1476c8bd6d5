/**
 * Finds the family that gives an instruction its meaning.
 *
 * @module
 */

import type { Opcode } from "../../isa/types.ts";
import { Stop } from "../fault.ts";
import type { Compile, Execute, Family, Instruction } from "../instruction.ts";
import { barriers } from "./barriers.ts";
import { control } from "./control.ts";
import { lanes } from "./lanes.ts";
import { lds } from "./lds.ts";
import { matrix } from "../gfx1250/matrix.ts";
import { scalarAlu } from "./scalar_alu.ts";
import { scalarMemory } from "./scalar_memory.ts";
import { tensor } from "../gfx1250/tensor.ts";
import { vectorAlu } from "./vector_alu.ts";
import { vectorMemory } from "./vector_memory.ts";
import { wide } from "./wide.ts";

const FAMILIES: readonly Family[] = [
  control,
  barriers,
  scalarAlu,
  scalarMemory,
  lanes,
  vectorAlu,
  wide,
  matrix,
  lds,
  vectorMemory,
  tensor,
];

const compilers = new WeakMap<Opcode, Compile | undefined>();

function compilerOf(opcode: Opcode): Compile | undefined {
  if (!compilers.has(opcode)) {
    compilers.set(opcode, FAMILIES.reduce<Compile | undefined>((found, family) => found ?? family(opcode), undefined));
  }
  return compilers.get(opcode);
}

/** Whether the emulator knows what this operation does. */
export function isModelled(opcode: Opcode): boolean {
  return compilerOf(opcode) !== undefined;
}

/** Throws `Stop` if the instruction is illegal or not modelled. */
export function compile(instruction: Instruction): Execute {
  const compiler = compilerOf(instruction.opcode);
  if (!compiler) throw new Stop("unmodelled", `the emulator does not model ${instruction.opcode.name}`);
  return compiler(instruction);
}
