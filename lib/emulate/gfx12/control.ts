/**
 * Program control: branches, calls, waits, hardware registers, messages and hints.
 *
 * @module
 */

import { EXEC_LO, LITERAL32, VCC_LO } from "../../isa/registers.ts";
import { hex } from "../../support/text.ts";
import { lowBits } from "../arithmetic.ts";
import { Counter } from "../counters.ts";
import { Stop } from "../fault.ts";
import { type Compile, doNothing, type Family, familyOf, type Instruction } from "../instruction.ts";
import { BANK_BITS } from "../mode.ts";
import { scalarReader, scalarWriter } from "../operands.ts";
import type { Wave } from "../wave.ts";

const Register = {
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

const INTERRUPT = 1;
const DEALLOCATE_VGPRS = 3;
const GET_REAL_TIME = 0x83;

const immediate = ({ words }: Instruction): number => words[0] & 0xffff;
const branchTarget = ({ address, words }: Instruction): number => address + 4 + 4 * (words[0] << 16 >> 16);

function isZeroMask(wave: Wave, code: number): boolean {
  return wave.readScalar(code) === 0 && (wave.size === 32 || wave.readScalar(code + 1) === 0);
}

function branchIf(condition: (wave: Wave) => boolean): Compile {
  return (instruction) => {
    const target = branchTarget(instruction);
    return (wave) => {
      if (condition(wave)) wave.pc = target;
    };
  };
}

/** Writes the address of the next instruction. */
function linker(instruction: Instruction): (wave: Wave) => void {
  const write = scalarWriter(instruction, instruction.operand("sdst"));
  return (wave) => {
    const address = wave.program.base + wave.pc;
    write(wave, 0, address % 2 ** 32);
    write(wave, 1, address / 2 ** 32);
  };
}

function addressReader(instruction: Instruction): (wave: Wave) => number {
  const read = scalarReader(instruction, instruction.operand("src0"));
  return (wave) => read(wave, 1) * 2 ** 32 + (read(wave, 0) >>> 0);
}

const call: Compile = (instruction) => {
  const link = linker(instruction), target = branchTarget(instruction);
  return (wave) => {
    link(wave);
    wave.pc = target;
  };
};

const jump: Compile = (instruction) => {
  const read = addressReader(instruction);
  return (wave) => wave.pc = read(wave) - wave.program.base;
};

const swap: Compile = (instruction) => {
  const link = linker(instruction), read = addressReader(instruction);
  return (wave) => {
    const target = read(wave) - wave.program.base;
    link(wave);
    wave.pc = target;
  };
};

const jumpBy: Compile = (instruction) => {
  const read = addressReader(instruction), { words } = instruction;
  if ((words[0] & 0xff) === LITERAL32) return (wave) => wave.pc += words[1] | 0;
  return (wave) => wave.pc += read(wave);
};

const end: Compile = () => (wave) => {
  wave.state = "ended";
  wave.workgroup.waveEnded();
};

function wait(counter: Counter): Compile {
  return (instruction) => {
    const allowed = immediate(instruction);
    return (wave) => wave.counters.wait(counter, allowed);
  };
}

function waitWithLds(counter: Counter): Compile {
  return (instruction) => {
    const allowed = immediate(instruction);
    return (wave) => {
      wave.counters.wait(counter, allowed >> 8 & 0x3f);
      wave.counters.wait(Counter.Lds, allowed & 0x3f);
    };
  };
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
      return wave.flatScratchBase * 32 % 2 ** 32;
    case Register.ScratchBaseHigh:
      return wave.flatScratchBase * 32 / 2 ** 32;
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

function registerField(instruction: Instruction): { id: number; offset: number; size: number } {
  const bits = immediate(instruction);
  return { id: bits & 0x3f, offset: bits >> 6 & 0x1f, size: (bits >> 11) + 1 };
}

const getRegister: Compile = (instruction) => {
  const { id, offset, size } = registerField(instruction);
  const write = scalarWriter(instruction, instruction.operand("sdst"));
  return (wave) => write(wave, 0, lowBits(readRegister(wave, id) >>> offset, size));
};

const setRegister: Compile = (instruction) => {
  const { id, offset, size } = registerField(instruction), { opcode, words, isGfx1250 } = instruction;
  const isImmediate = opcode.name === "s_setreg_imm32_b32";
  const read = isImmediate ? () => words[1] : scalarReader(instruction, instruction.operand("sdst"));
  const mask = lowBits(-1, size) << offset;
  return (wave) => {
    const value = read(wave, 0), merged = readRegister(wave, id) & ~mask | value << offset & mask;
    if (id === Register.SchedulingMode) wave.schedulingMode = merged;
    else if (id === Register.ExceptionFlags) wave.exceptionFlags = merged;
    else if (id !== Register.Mode) throw new Stop("unmodelled", `the emulator cannot write hardware register ${id}`);
    else if (!isGfx1250) wave.mode = merged & ~BANK_BITS;
    // Any write loads the banks from bits 19:12 of its source, whichever field it names.
    else wave.mode = merged & ~BANK_BITS | value & BANK_BITS;
  };
};

const setBanks: Compile = (instruction) => {
  const banks = immediate(instruction) & 0xff;
  return (wave) => {
    const { previous } = wave;
    if (previous?.opcode.name.startsWith("s_setreg") && registerField(previous).id === Register.Mode) {
      if (banks !== wave.banks) throw new Stop("hazard", "a bank switch directly after a write to MODE is lost");
    }
    wave.banks = banks;
  };
};

function setModeNibble(shift: number): Compile {
  return (instruction) => (wave) => wave.mode = wave.mode & ~(15 << shift) | (immediate(instruction) & 15) << shift;
}

/** The only clock is the number of instructions that the wave has executed. */
function readClock(isLate: boolean): Compile {
  return (instruction) => {
    const result = instruction.operand("sdst"), code = instruction.code(result), message = instruction.words[0] & 0xff;
    if (isLate && message !== GET_REAL_TIME) throw new Stop("unmodelled", `nothing answers message ${hex(message)}`);
    const write = isLate
      ? (wave: Wave, word: number, value: number) => wave.writeScalarLate(code + word, value)
      : scalarWriter(instruction, result);
    return (wave) => {
      if (isLate) wave.counters.issue(Counter.Scalar);
      for (let word = 0; word < result.words; word++) write(wave, word, word === 0 ? wave.executed : 0);
    };
  };
}

/** An interrupt tells the host something, and the wave goes on without an answer. */
const sendMessage: Compile = (instruction) => {
  const message = immediate(instruction) & 0xff;
  if (message !== INTERRUPT && message !== DEALLOCATE_VGPRS) {
    throw new Stop("unmodelled", `nothing receives message ${hex(message)}`);
  }
  return (wave) => wave.counters.issue(Counter.Scalar);
};

function stop(kind: "trap" | "illegal-instruction", reason: (operand: number) => string): Compile {
  return (instruction) => {
    throw new Stop(kind, reason(immediate(instruction)));
  };
}

const halt = stop("trap", () => "the wave halts, and nothing can resume it");
const padding = stop("illegal-instruction", () => "execution has run into padding");

/** They change timing, caches or tracing, and no value. */
const HINTS = [
  "s_nop s_sleep s_sleep_var s_monitor_sleep s_wakeup s_wakeup_barrier s_clause s_delay_alu s_version",
  "s_setprio s_setprio_inc_wg s_incperflevel s_decperflevel s_ttracedata s_ttracedata_imm s_icache_inv",
  "s_wait_alu s_wait_xcnt s_wait_expcnt s_wait_samplecnt s_wait_bvhcnt s_wait_event v_nop v_pipeflush",
].flatMap((names) => names.split(" "));

export const control: Family = familyOf({
  ...Object.fromEntries(HINTS.map((name) => [name, doNothing])),
  s_branch: branchIf(() => true),
  s_cbranch_scc0: branchIf((wave) => wave.readScc() === 0),
  s_cbranch_scc1: branchIf((wave) => wave.readScc() === 1),
  s_cbranch_vccz: branchIf((wave) => isZeroMask(wave, VCC_LO)),
  s_cbranch_vccnz: branchIf((wave) => !isZeroMask(wave, VCC_LO)),
  s_cbranch_execz: branchIf((wave) => isZeroMask(wave, EXEC_LO)),
  s_cbranch_execnz: branchIf((wave) => !isZeroMask(wave, EXEC_LO)),
  s_get_pc_i64: linker,
  s_set_pc_i64: jump,
  s_swap_pc_i64: swap,
  s_call_i64: call,
  s_add_pc_i64: jumpBy,
  // gfx1201's names for the same four.
  s_getpc_b64: linker,
  s_setpc_b64: jump,
  s_swappc_b64: swap,
  s_call_b64: call,
  s_endpgm: end,
  s_endpgm_saved: end,
  s_trap: stop("trap", (id) => `the kernel raises trap ${id}`),
  s_sethalt: (instruction) => (immediate(instruction) & 1 ? halt : doNothing)(instruction),
  s_sendmsghalt: halt,
  s_code_end: padding,
  v_illegal: padding,

  s_wait_loadcnt: wait(Counter.Load),
  s_wait_storecnt: wait(Counter.Store),
  s_wait_dscnt: wait(Counter.Lds),
  s_wait_kmcnt: wait(Counter.Scalar),
  s_wait_asynccnt: wait(Counter.Async),
  s_wait_tensorcnt: wait(Counter.Tensor),
  s_wait_loadcnt_dscnt: waitWithLds(Counter.Load),
  s_wait_storecnt_dscnt: waitWithLds(Counter.Store),
  s_wait_idle: () => (wave) => wave.counters.waitForAll(),

  s_getreg_b32: getRegister,
  s_setreg_b32: setRegister,
  s_setreg_imm32_b32: setRegister,
  s_set_vgpr_msb: setBanks,
  s_round_mode: setModeNibble(0),
  s_denorm_mode: setModeNibble(4),
  s_get_shader_cycles_u64: readClock(false),
  s_sendmsg_rtn_b32: readClock(true),
  s_sendmsg_rtn_b64: readClock(true),
  s_sendmsg: sendMessage,
});
