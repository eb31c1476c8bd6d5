/**
 * Runs a whole launch, and keeps what it stored. A port has other instructions and perhaps other waves than its source,
 * so the two cannot run in step, and only finished runs can be compared.
 *
 * @module
 */

import { describeFault, type Fault } from "../../emulate/fault.ts";
import { Launch, type LaunchOptions } from "../../emulate/launch.ts";
import { type Memory, UNSET_BYTE } from "../../emulate/memory.ts";
import type { Wave } from "../../emulate/wave.ts";
import type { Opcode } from "../../isa/types.ts";
import { isLoaded, SHT_NOBITS, SHT_PROGBITS } from "../../object/elf.ts";
import type { CodeObject, Kernel } from "../../object/types.ts";
import { Random } from "../../support/random.ts";
import { counted } from "../../support/text.ts";
import type { WatchedProgram } from "../execute/watched_memory.ts";
import { LaneOrder } from "./lane_order.ts";

const UNSET_WORD = UNSET_BYTE * 0x01010101 | 0;
/** A tensor copy is one instruction, and moves thousands of words. This many count as one step of the budget. */
const ACCESSES_PER_STEP = 128;

/** What a kernel cannot rely on. */
export interface Circumstances {
  /** A wave's turn is this many instructions, and up to as many again. Default: 384. */
  readonly turn?: number;
  /** Whether the last wave and the last workgroup go first. */
  readonly isReversed?: boolean;
  /** Whether registers and scratch memory start as zeros. */
  readonly isZeroed?: boolean;
  readonly clock?: number;
  /** Whether the first of the lanes that store to one byte in one instruction wins, where otherwise the last does. */
  readonly firstLaneWins?: boolean;
  /** Whether a matrix product rounds after every term, where otherwise it rounds once. */
  readonly roundsEachTerm?: boolean;
}

export interface Run {
  readonly stop: "ended" | "deadlock" | "unfinished" | Fault;
  readonly instructions: number;
  readonly opcodes: ReadonlySet<Opcode>;
  /** Whether it read its own object outside the code and data, as an index that is out of range may. */
  readonly hasStrayed: boolean;
  /** The addresses of the words that it stored to, outside its object and inside. */
  readonly stored: readonly bigint[];
  readonly storedInObject: readonly number[];
  /** The final memory. `address` need not be aligned, and a byte that does not exist is 0. */
  wordAt(address: bigint): number;
  readonly base: number;
}

export function describeStop({ stop, instructions }: Run): string {
  if (typeof stop === "object") return `stops with ${describeFault(stop)}`;
  if (stop === "unfinished") return `has not ended after ${counted(instructions, "instruction")}`;
  return stop === "ended" ? "ends" : "deadlocks";
}

/** @throws {InputError} If the launch does not suit the kernel. */
export function runLaunch(
  program: WatchedProgram,
  kernel: Kernel,
  options: LaunchOptions,
  budget: number,
  { turn = 384, isReversed = false, isZeroed = false, clock = 0, firstLaneWins = false, roundsEachTerm }:
    Circumstances = {},
): Run {
  const opcodes = new Set<Opcode>();
  const lanes = firstLaneWins ? new LaneOrder() : undefined;
  const launch = new Launch(program, kernel, {
    ...options,
    roundsEachTerm,
    trace(wave, { opcode }) {
      opcodes.add(opcode);
      lanes?.before(wave.global, opcode);
    },
  });
  const { memory, object, base } = program;
  memory.onStore = lanes?.note;
  let hasStrayed = false;
  memory.onObjectLoad = (address) => hasStrayed ||= !isInContents(object, address);
  // Turns of one length can fall in step with a loop, so that one wave holds a lock whenever the others run.
  const random = Random.of(turn);
  let instructions = 0;
  const runTogether = (waves: readonly Wave[]): Run["stop"] => {
    for (let live = waves; live.length > 0; live = live.filter(({ state }) => state !== "ended")) {
      const ready = live.filter((wave) => wave.state === "running" || wave.completedBarriers.has(wave.awaitedBarrier));
      if (ready.length === 0) return "deadlock";
      for (const wave of ready) {
        const left = budget - instructions - Math.floor(memory.accesses / ACCESSES_PER_STEP);
        if (left <= 0) return "unfinished";
        const before = wave.executed;
        const fault = wave.run(Math.min(turn + random.word() % (turn + 1), left));
        instructions += wave.executed - before;
        if (fault !== undefined) return fault;
      }
    }
    return "ended";
  };

  let stop: Run["stop"] = "ended";
  let global: Memory = memory;
  for (let index = 0; index < launch.length && stop === "ended"; index++) {
    const waves = launch.waves(isReversed ? launch.length - 1 - index : index);
    for (const wave of waves) {
      wave.executed = clock;
      if (isZeroed) zeroUnset(wave);
    }
    global = waves[0].global;
    stop = runTogether(isReversed ? waves.toReversed() : waves);
  }
  memory.onObjectLoad = undefined;

  const stored: bigint[] = [], storedInObject: number[] = [];
  for (const { high, low } of memory.storedCells()) {
    const inObject = high * 2 ** 32 + low - base;
    if (inObject >= 0 && inObject < object.imageEnd) storedInObject.push(inObject);
    else stored.push(BigInt(high) << 32n | BigInt(low));
  }
  const load = (address: bigint, size: 1 | 4): number | undefined =>
    global.load(Number(address >> 32n), Number(address & 0xffffffffn), size);
  const wordAt = (address: bigint): number =>
    load(address, 4) ?? [2n, 1n, 0n].reduce((word, byte) => word << 8 | (load(address + byte, 1) ?? 0), 0);
  return { stop, instructions, opcodes, hasStrayed, stored, storedInObject, wordAt, base };
}

function isInContents({ sections }: CodeObject, address: number): boolean {
  return sections.some((section) =>
    isLoaded(section) && (section.type === SHT_PROGBITS || section.type === SHT_NOBITS) &&
    address >= section.address && address < section.address + section.size
  );
}

function zeroUnset({ sgprs, vgprs, scratch, size }: Wave): void {
  for (const file of [sgprs, vgprs]) file.set(file.map((word) => word === UNSET_WORD ? 0 : word));
  for (let lane = 0; lane < size; lane++) for (let at = 0; scratch.store(lane, at, 4, 0);) at += 4;
}
