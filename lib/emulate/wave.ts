/**
 * One wave: its registers, its memories, and `step()`.
 *
 * ```ts ignore
 * const wave = new Wave(new Program(object), { stepping: "a0", global, lds, scratch });
 * wave.pc = start;
 * wave.sgprs[4] = 7;
 * const fault = wave.run(1000, (pc) => pc === end);
 * ```
 *
 * @module
 */

import { EXEC_HI, EXEC_LO, NULL_OPERAND, scalarName, SCC, SGPR_LIMIT, TTMP0 } from "../isa/registers.ts";
import { A0 } from "./gfx1250/a0.ts";
import { Counter, Counters, Halves, type VectorCounter } from "./counters.ts";
import { compile } from "./gfx12/common.ts";
import { type Fault, type FaultKind, Stop } from "./fault.ts";
import type { Instruction } from "./instruction.ts";
import { BlockMemory, type Memory, UNSET_BYTE } from "./memory.ts";
import { BANK_BITS, DEFAULT_MODE } from "./mode.ts";
import type { Program } from "./program.ts";
import { type Listener, Workgroup } from "./workgroup.ts";

export type Stepping = "b0" | "a0";

/** A tensor instruction, as the copy engine sees it. */
export interface TensorCopy {
  readonly isStore: boolean;
  /** The four groups of 4, 8, 4 and 4 words, in order. A null group is zeros. */
  readonly descriptor: Uint32Array;
}

export interface WaveOptions {
  /** Default: `b0`. On `a0`, every erratum is a fault. */
  readonly stepping?: Stepping;
  /** The VGPRs that it is given. Default: 1024. */
  readonly vgprCount?: number;
  /** Default: the program's own segments. */
  readonly global?: Memory;
  /** By default it has none of this, or of the next. */
  readonly lds?: Memory;
  readonly scratch?: Memory;
  /** Default: a workgroup of its own, in no cluster, where barriers do nothing. */
  readonly workgroup?: Workgroup;
  /** Is given each tensor copy, which is then not carried out. */
  readonly onTensor?: (copy: TensorCopy) => void;
  /** Called before each instruction. */
  readonly trace?: (wave: Wave, instruction: Instruction) => void;
}

const UNSET_WORD = UNSET_BYTE * 0x01010101 | 0;
/** Compilers take the base to be as aligned as any local, and no local is larger than 2^23 bytes. */
const FIRST_SCRATCH_BASE = 0x3ef * 2 ** 32 - 2 ** 23;
/** No wave has more scratch memory per lane than this. */
const SCRATCH_SPACING = 2 ** 24;

/**
 * The fields are the whole state, and may be read and set between steps. The `read` and `write` methods are for
 * instructions: they throw `Stop` at a register that may not be touched.
 */
export class Wave implements Listener {
  /** Its lanes: 32 or 64. */
  readonly size: number;
  readonly vgprCount: number;
  /** The next instruction's address in the object. Registers hold addresses with `program.base` added. */
  pc: number = 0;
  /** By operand code: s0 to s105, VCC, the trap temporaries, M0 and EXEC. */
  readonly sgprs: Int32Array = new Int32Array(128).fill(UNSET_WORD);
  /** Lane `l` of register `n` is at `n * size + l`. */
  readonly vgprs: Int32Array;
  /** 0 or 1. */
  scc: number = 0;
  /** The MODE register, VGPR banks included. */
  mode: number = DEFAULT_MODE;
  /** The SCHED_MODE register; 2 in its low bits is expert scheduling. */
  schedulingMode: number = 0;
  exceptionFlags: number = 0;
  namedBarrier: number = 0;
  readonly completedBarriers: Set<number> = new Set();
  readonly counters: Counters;
  /** While it is `waiting`, steps do nothing until `awaitedBarrier` completes. */
  state: "running" | "waiting" | "ended" = "running";
  awaitedBarrier: number = 0;
  executed: number = 0;
  /** The last instruction that it completed. */
  previous: Instruction | undefined = undefined;

  readonly global: Memory;
  readonly lds: Memory;
  readonly scratch: Memory;
  readonly workgroup: Workgroup;
  /** Its number in the workgroup. */
  readonly index: number;
  /** Bits 51:0 of a flat pointer to its scratch memory. */
  readonly flatScratchBase: number;
  readonly a0: A0 | undefined;

  readonly #rows: (Int32Array | undefined)[];
  #lanes: number[] = [];
  #lanesLow = 0;
  #lanesHigh = 0;

  constructor(readonly program: Program, readonly options: WaveOptions = {}) {
    this.size = program.isa.waveSize;
    this.vgprCount = options.vgprCount ?? 1024;
    this.vgprs = new Int32Array(this.vgprCount * this.size).fill(UNSET_WORD);
    this.#rows = new Array(this.vgprCount);
    this.counters = new Counters(this.vgprCount);
    this.global = options.global ?? program.load();
    this.lds = options.lds ?? new BlockMemory(0);
    this.scratch = options.scratch ?? new BlockMemory(0);
    this.workgroup = options.workgroup ?? new Workgroup();
    this.index = this.workgroup.add(this);
    this.flatScratchBase = FIRST_SCRATCH_BASE + (32 * this.workgroup.position + this.index) * SCRATCH_SPACING;
    this.a0 = options.stepping === "a0" ? new A0() : undefined;
    this.sgprs[NULL_OPERAND] = 0;
    this.sgprs[EXEC_LO] = -1;
    this.sgprs[EXEC_HI] = this.size === 64 ? -1 : 0;
  }

  /** The VGPR banks, in the order of `s_set_vgpr_msb`: src0, src1, src2, dst. */
  get banks(): number {
    return this.mode >> 14 & 0x3f | (this.mode >> 12 & 3) << 6;
  }

  set banks(banks: number) {
    this.mode = this.mode & ~BANK_BITS | (banks & 0x3f) << 14 | (banks >> 6 & 3) << 12;
  }

  /** The lanes of one VGPR, as a view of `vgprs`. */
  vgpr(number: number): Int32Array {
    return this.#rows[number] ??= this.vgprs.subarray(number * this.size, (number + 1) * this.size);
  }

  /** Runs one instruction, if the wave can. After a fault `pc` stays, and the other state is unreliable. */
  step(): Fault | undefined {
    return this.run(1);
  }

  /** Runs `limit` instructions, or until it ends, comes to a barrier, faults, or `stopAt` accepts the next address. */
  run(limit: number, stopAt?: (pc: number) => boolean): Fault | undefined {
    if (this.state === "waiting" && this.completedBarriers.delete(this.awaitedBarrier)) this.state = "running";
    const { program, a0, options: { trace } } = this;
    let instruction: Instruction | undefined;
    try {
      for (let count = 0; count < limit && this.state === "running"; count++) {
        if (stopAt?.(this.pc)) break;
        instruction = undefined;
        instruction = program.fetch(this.pc);
        trace?.(this, instruction);
        a0?.before(this, instruction);
        this.pc += 4 * instruction.words.length;
        (instruction.execute ??= compile(instruction))(this);
        a0?.after(instruction);
        this.previous = instruction;
        this.executed++;
      }
    } catch (error) {
      if (!(error instanceof Stop)) throw error;
      if (instruction) this.pc = instruction.address;
      const culprit = error.kind === "bad-jump" ? this.previous : instruction;
      return { ...this.fault(error.kind, error.message, culprit), ...error.erratum && { erratum: error.erratum } };
    }
  }

  /** A fault of this wave, at an instruction or else at `pc`. */
  fault(kind: FaultKind, reason: string, instruction: Instruction | undefined): Fault {
    const place = { address: instruction?.address ?? this.pc, instruction: instruction?.opcode.mnemonic };
    return { kind, reason, ...place, workgroup: this.workgroup.id, wave: this.index };
  }

  /** The lanes that EXEC enables, in order. */
  activeLanes(): readonly number[] {
    const low = this.sgprs[EXEC_LO], high = this.size === 64 ? this.sgprs[EXEC_HI] : 0;
    if (low !== this.#lanesLow || high !== this.#lanesHigh) {
      this.#lanes = [];
      this.#lanesLow = low;
      this.#lanesHigh = high;
      for (let lane = 0; lane < this.size; lane++) if (this.isActive(lane)) this.#lanes.push(lane);
    }
    return this.#lanes;
  }

  isActive(lane: number): boolean {
    return (this.sgprs[EXEC_LO + (lane >> 5)] >>> lane & 1) === 1;
  }

  readScalar(code: number): number {
    if (this.counters.lateScalars[code] !== 0) this.#badScalar(code, "read");
    return this.sgprs[code];
  }

  writeScalar(code: number, value: number): void {
    if (this.counters.lateScalars[code] !== 0) this.#badScalar(code, "overwritten");
    // Only a trap handler can write its temporaries.
    if (code < TTMP0 || code > NULL_OPERAND) this.sgprs[code] = value;
  }

  /** For a result that arrives under KMCNT. */
  writeScalarLate(code: number, value: number): void {
    this.writeScalar(code, value);
    if (code < SGPR_LIMIT + 2) this.counters.lateScalars[code] = 1;
  }

  readScc(): number {
    if (this.counters.lateScalars[SCC] !== 0) this.#badScalar(SCC, "read");
    return this.scc;
  }

  writeScc(value: boolean): void {
    if (this.counters.lateScalars[SCC] !== 0) this.#badScalar(SCC, "overwritten");
    this.scc = value ? 1 : 0;
  }

  #badScalar(code: number, verb: string): never {
    if (code >= this.sgprs.length) throw new Stop("register-range", `there is no scalar register ${code}`);
    throw new Stop("outstanding-load", `${scalarName(code)} is ${verb} before s_wait_kmcnt 0`);
  }

  readVector(number: number, halves: number = Halves.Both): Int32Array {
    if (number >= this.vgprCount || this.counters.hasLateVectors) this.#checkVector(number, halves, "read", true);
    this.a0?.matrices.reads(number);
    return this.vgpr(number);
  }

  writeVector(number: number, halves: number = Halves.Both): Int32Array {
    if (number >= this.vgprCount || this.counters.hasLateVectors) {
      this.#checkVector(number, halves, "overwritten", true);
    }
    this.a0?.matrices.writes(number);
    return this.vgpr(number);
  }

  /** For the result of the instruction last issued under `counter`. */
  writeVectorLate(number: number, halves: number, counter: VectorCounter): Int32Array {
    // LDS results are written in order, so one may follow another. Those of vector memory are not.
    this.#checkVector(number, halves, "overwritten", counter !== Counter.Lds);
    this.counters.expect(number, halves, counter);
    return this.vgpr(number);
  }

  #checkVector(number: number, halves: number, verb: string, mindsLds: boolean): void {
    if (number >= this.vgprCount) {
      throw new Stop("register-range", `v${number} is ${verb}, but the wave has ${this.vgprCount} VGPRs`);
    }
    const wait = this.counters.awaits(number, halves, Counter.Load)
      ? "s_wait_loadcnt"
      : mindsLds && this.counters.awaits(number, halves, Counter.Lds) && "s_wait_dscnt";
    if (wait) throw new Stop("outstanding-load", `v${number} is ${verb} before the ${wait} for its load`);
  }
}
