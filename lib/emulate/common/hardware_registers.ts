/**
 * The instructions that read and write MODE and the other hardware registers.
 *
 * @module
 */

import { EXEC_LO, VCC_LO } from "../../isa/registers.ts";
import { lowBits } from "../arithmetic.ts";
import { Stop } from "../fault.ts";
import type { Instruction } from "../instruction.ts";
import { scalarReader, scalarWriter } from "../operands.ts";
import { byName, type Compile, type Semantics } from "../semantics.ts";
import type { Wave } from "../wave.ts";
import { immediate, isZeroMask } from "./control.ts";

/** A family's hardware registers, by id. Each gives undefined, or false, for a register that is not modelled. */
export interface HardwareRegisters {
  read(wave: Wave, id: number): number | undefined;
  /** `merged` is the old value with the field replaced, and `source` is the whole operand. */
  write(wave: Wave, id: number, merged: number, source: number): boolean;
}

/** The bits of STATUS that all families have: EXECZ, VCCZ, IN_TG and VALID. */
export function commonStatus(wave: Wave): number {
  return +isZeroMask(wave, EXEC_LO) << 9 | +isZeroMask(wave, VCC_LO) << 10 | +(wave.workgroup.waves.length > 1) << 11 |
    1 << 16;
}

export function registerField(instruction: Instruction): { id: number; offset: number; size: number } {
  const bits = immediate(instruction);
  return { id: bits & 0x3f, offset: bits >> 6 & 0x1f, size: (bits >> 11) + 1 };
}

function unmodelled(verb: string, id: number): never {
  throw new Stop("unmodelled", `the emulator cannot ${verb} hardware register ${id}`);
}

export function registerAccesses({ read, write }: HardwareRegisters): Semantics {
  const get: Compile = (instruction) => {
    const { id, offset, size } = registerField(instruction);
    const writeResult = scalarWriter(instruction, instruction.operand("sdst"));
    return (wave) => writeResult(wave, 0, lowBits((read(wave, id) ?? unmodelled("read", id)) >>> offset, size));
  };
  const set: Compile = (instruction) => {
    const { id, offset, size } = registerField(instruction), { opcode, words } = instruction;
    const isImmediate = opcode.name === "s_setreg_imm32_b32", mask = lowBits(-1, size) << offset;
    const readSource = isImmediate ? () => words[1] : scalarReader(instruction, instruction.operand("sdst"));
    return (wave) => {
      const source = readSource(wave, 0), old = read(wave, id) ?? unmodelled("read", id);
      if (!write(wave, id, old & ~mask | source << offset & mask, source)) unmodelled("write", id);
    };
  };
  return byName({ s_getreg_b32: get, s_setreg_b32: set, s_setreg_imm32_b32: set });
}
