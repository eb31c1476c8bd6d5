/**
 * Program control: branches, calls, waits, messages and hints.
 *
 * @module
 */

import { EXEC_LO, VCC_LO } from "../../isa/registers.ts";
import { Role } from "../../isa/roles.ts";
import { Flow } from "../../isa/types.ts";
import { hex } from "../../support/text.ts";
import { Stop } from "../fault.ts";
import type { Instruction } from "../instruction.ts";
import { lateScalarWriter, scalarReader, scalarWriter } from "../operands.ts";
import { byName, type Compile, doNothing, type Semantics } from "../semantics.ts";
import type { Wave } from "../wave.ts";
import { Counter } from "./counters.ts";

const INTERRUPT = 1;
const DEALLOCATE_VGPRS = 3;
const GET_REAL_TIME = 0x83;

export const immediate = ({ words }: Instruction): number => words[0] & 0xffff;
const branchTarget = ({ address, words }: Instruction): number => address + 4 + 4 * (words[0] << 16 >> 16);

export function isZeroMask(wave: Wave, first: number): boolean {
  return wave.readScalar(first) === 0 && (wave.size === 32 || wave.readScalar(first + 1) === 0);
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

export function addressReader(instruction: Instruction): (wave: Wave) => number {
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

const end: Compile = () => (wave) => {
  wave.state = "ended";
  wave.workgroup.waveEnded(wave.watcher?.copies.news());
};

export function wait(...counters: readonly number[]): Compile {
  return (instruction) => {
    const allowed = immediate(instruction);
    return (wave) => {
      for (const counter of counters) wave.counters.wait(counter, allowed);
    };
  };
}

function waitWithLds(counter: number): Compile {
  return (instruction) => {
    const allowed = immediate(instruction);
    return (wave) => {
      wave.counters.wait(counter, allowed >> 8 & 0x3f);
      wave.counters.wait(Counter.Lds, allowed & 0x3f);
    };
  };
}

/** The only clock is the number of instructions that the wave has executed. */
const askForTime: Compile = (instruction) => {
  const result = instruction.operand("sdst"), message = instruction.words[0] & 0xff;
  if (message !== GET_REAL_TIME) throw new Stop("unmodelled", `nothing answers message ${hex(message)}`);
  const write = lateScalarWriter(instruction, result);
  return (wave) => {
    wave.counters.issue(Counter.Scalar);
    for (let word = 0; word < result.words; word++) write(wave, word, word === 0 ? wave.executed : 0);
  };
};

/** An interrupt tells the host something, and the wave goes on without an answer. */
const sendMessage: Compile = (instruction) => {
  const message = immediate(instruction) & 0xff;
  if (message !== INTERRUPT && message !== DEALLOCATE_VGPRS) {
    throw new Stop("unmodelled", `nothing receives message ${hex(message)}`);
  }
  return (wave) => {
    wave.counters.issue(Counter.Scalar);
    if (message === DEALLOCATE_VGPRS) wave.vgprCount = 0;
  };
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

const named = byName({
  ...Object.fromEntries(HINTS.map((name) => [name, doNothing])),
  s_branch: branchIf(() => true),
  s_cbranch_scc0: branchIf((wave) => wave.readScc() === 0),
  s_cbranch_scc1: branchIf((wave) => wave.readScc() === 1),
  s_cbranch_vccz: branchIf((wave) => isZeroMask(wave, VCC_LO)),
  s_cbranch_vccnz: branchIf((wave) => !isZeroMask(wave, VCC_LO)),
  s_cbranch_execz: branchIf((wave) => isZeroMask(wave, EXEC_LO)),
  s_cbranch_execnz: branchIf((wave) => !isZeroMask(wave, EXEC_LO)),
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
  s_wait_loadcnt_dscnt: waitWithLds(Counter.Load),
  s_wait_storecnt_dscnt: waitWithLds(Counter.Store),
  s_wait_idle: () => (wave) => wave.counters.waitForAll(),

  s_sendmsg_rtn_b32: askForTime,
  s_sendmsg_rtn_b64: askForTime,
  s_sendmsg: sendMessage,
});

/** Each processor has its own names for these. */
const BY_FLOW: Readonly<Record<number, Compile>> = {
  [Flow.Call]: call,
  [Flow.IndirectCall]: swap,
  [Flow.IndirectJump]: jump,
};

export const control: Semantics = (opcode) =>
  opcode.role === Role.GetPc ? linker : BY_FLOW[opcode.flow] ?? named(opcode);
