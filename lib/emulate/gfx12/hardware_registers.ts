/**
 * MODE and GFX12's other hardware registers.
 *
 * @module
 */

import { immediate } from "../common/control.ts";
import { commonStatus, registerAccesses } from "../common/hardware_registers.ts";
import { byName, type Compile, firstOf, type Semantics } from "../semantics.ts";
import type { Wave } from "../wave.ts";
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

function readRegister(wave: Wave, id: number): number | undefined {
  const { cluster, position } = wave.workgroup;
  switch (id) {
    case Register.Mode:
      return wave.mode;
    case Register.Status:
      return commonStatus(wave) | +(wave.size === 64) << 29;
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
  }
}

function setModeNibble(shift: number): Compile {
  return (instruction) => (wave) => wave.mode = wave.mode & ~(15 << shift) | (immediate(instruction) & 15) << shift;
}

export function hardwareRegisters(variant: Variant): Semantics {
  const write = (wave: Wave, id: number, merged: number, source: number): boolean => {
    if (id === Register.SchedulingMode) wave.schedulingMode = merged;
    else if (id === Register.ExceptionFlags) wave.exceptionFlags = merged;
    else if (id === Register.Mode) wave.mode = variant.modeAfterWrite(merged, source);
    else return false;
    return true;
  };
  return firstOf(
    registerAccesses({ read: readRegister, write }),
    byName({ s_round_mode: setModeNibble(0), s_denorm_mode: setModeNibble(4) }),
  );
}
