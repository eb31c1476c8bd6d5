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
import type { Execute, Wave } from "../wave.ts";
import { immediate, isZeroMask } from "./control.ts";
import type { Variant } from "./variant.ts";

export const Register = {
  Mode: 1,
  Status: 2,
  ExceptionFlags: 18,
  ScratchBaseLow: 20,
  ScratchBaseHigh: 21,
  HardwareId1: 23,
  HardwareId2: 24,
  SchedulingMode: 26,
  Cluster: 28,
  CyclesLow: 29,
  CyclesHigh: 30,
} as const;

/** Compilers take the base to be as aligned as any local, and no local is larger than 2^23 bytes. */
const FIRST_SCRATCH_BASE = 0x3ef * 2 ** 32 - 2 ** 23;
/** No wave has more scratch memory per lane than this. */
const SCRATCH_SPACING = 2 ** 24;

/** Bits 51:0 of the address of a wave's scratch memory. */
export function flatScratchBase({ workgroup, index }: Wave): number {
  return FIRST_SCRATCH_BASE + (32 * workgroup.position + index) * SCRATCH_SPACING;
}

function readRegister(wave: Wave, id: number): number {
  const { cluster, position, waves } = wave.workgroup;
  switch (id) {
    case Register.Mode:
      return wave.mode;
    case Register.Status:
      return +isZeroMask(wave, EXEC_LO) << 9 | +isZeroMask(wave, VCC_LO) << 10 | +(waves.length > 1) << 11 | 1 << 16 |
        +(wave.size === 64) << 29;
    case Register.ExceptionFlags:
      return wave.exceptionFlags;
    case Register.ScratchBaseLow:
      return flatScratchBase(wave) * 32 % 2 ** 32;
    case Register.ScratchBaseHigh:
      return flatScratchBase(wave) * 32 / 2 ** 32;
    case Register.SchedulingMode:
      return wave.schedulingMode;
    case Register.Cluster:
      return cluster ? 1 << 6 | position << 21 : 0;
    case Register.CyclesLow:
      return wave.executed;
    case Register.HardwareId1:
    case Register.HardwareId2:
    case Register.CyclesHigh:
      return 0;
    default:
      throw new Stop("unmodelled", `the emulator cannot read hardware register ${id}`);
  }
}

export function registerField(instruction: Instruction): { id: number; offset: number; size: number } {
  const bits = immediate(instruction);
  return { id: bits & 0x3f, offset: bits >> 6 & 0x1f, size: (bits >> 11) + 1 };
}

const getRegister: Compile = (instruction) => {
  const { id, offset, size } = registerField(instruction);
  const write = scalarWriter(instruction, instruction.operand("sdst"));
  return (wave) => write(wave, 0, lowBits(readRegister(wave, id) >>> offset, size));
};

function setRegister(instruction: Instruction, variant: Variant): Execute {
  const { id, offset, size } = registerField(instruction), { opcode, words } = instruction;
  const isImmediate = opcode.name === "s_setreg_imm32_b32";
  const read = isImmediate ? () => words[1] : scalarReader(instruction, instruction.operand("sdst"));
  const mask = lowBits(-1, size) << offset;
  return (wave) => {
    const value = read(wave, 0), merged = readRegister(wave, id) & ~mask | value << offset & mask;
    if (id === Register.SchedulingMode) wave.schedulingMode = merged;
    else if (id === Register.ExceptionFlags) wave.exceptionFlags = merged;
    else if (id !== Register.Mode) throw new Stop("unmodelled", `the emulator cannot write hardware register ${id}`);
    else wave.mode = variant.modeAfterWrite(merged, value);
  };
}

function setModeNibble(shift: number): Compile {
  return (instruction) => (wave) => wave.mode = wave.mode & ~(15 << shift) | (immediate(instruction) & 15) << shift;
}

export function hardwareRegisters(variant: Variant): Semantics {
  const set: Compile = (instruction) => setRegister(instruction, variant);
  return byName({
    s_getreg_b32: getRegister,
    s_setreg_b32: set,
    s_setreg_imm32_b32: set,
    s_round_mode: setModeNibble(0),
    s_denorm_mode: setModeNibble(4),
  });
}
