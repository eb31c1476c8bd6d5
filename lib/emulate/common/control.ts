/**
 * Program control: branches, calls, ends, messages and hints.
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
import type { Execute, Wave } from "../wave.ts";
import { Counter } from "./counters.ts";

const INTERRUPT = 1;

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

/** An interrupt tells the host something, and the wave goes on without an answer. No other message has a receiver. */
export function sendMessage(message: number): Execute {
  if (message !== INTERRUPT) throw new Stop("unmodelled", `nothing receives message ${hex(message)}`);
  return (wave) => wave.counters.issue(Counter.Scalar);
}

/** The only clock is the number of instructions that the wave has executed. */
export const readClock: Compile = (instruction) => {
  const result = instruction.operand("sdst"), write = lateScalarWriter(instruction, result);
  return (wave) => {
    wave.counters.issue(Counter.Scalar);
    for (let word = 0; word < result.words; word++) write(wave, word, word === 0 ? wave.executed : 0);
  };
};

/**
 * Ends the wave's turn even if the barrier is complete. Hardware releases waves together, and hand-written kernels rely
 * on no wave getting a whole barrier ahead of one that is ready to run. An `id` of 0 is the wave's named barrier.
 */
export function awaitBarrier(wave: Wave, id: number): void {
  if (!wave.workgroup.barrier(id || wave.namedBarrier)) return;
  wave.awaitedBarrier = id;
  wave.state = "waiting";
}

function stop(kind: "trap" | "illegal-instruction", reason: (operand: number) => string): Compile {
  return (instruction) => {
    throw new Stop(kind, reason(immediate(instruction)));
  };
}

const halt = stop("trap", () => "the wave halts, and nothing can resume it");
export const padding = stop("illegal-instruction", () => "execution has run into padding");

/** For instructions that change timing, caches or tracing, and no value. Each string has names with spaces between. */
export function hints(...names: readonly string[]): Record<string, Compile> {
  return Object.fromEntries(names.join(" ").split(" ").map((name) => [name, doNothing]));
}

const named = byName({
  ...hints("s_nop s_sleep s_wakeup s_setprio s_incperflevel s_decperflevel s_ttracedata s_icache_inv v_nop"),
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
});

/** Each processor has its own names for these. */
const BY_FLOW: Readonly<Record<number, Compile>> = {
  [Flow.Call]: call,
  [Flow.IndirectCall]: swap,
  [Flow.IndirectJump]: jump,
};

export const flow: Semantics = (opcode) => opcode.role === Role.GetPc ? linker : BY_FLOW[opcode.flow] ?? named(opcode);
