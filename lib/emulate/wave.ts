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

import { BANK_SIZE, BankSlot, EXEC_HI, EXEC_LO, scalarName, SCC, TTMP0, VGPR_LIMIT } from "../isa/registers.ts";
import type { Isa, Operand } from "../isa/types.ts";
import { type CounterRule, Counters, Halves, NO_COUNTER } from "./counters.ts";
import { type Fault, type FaultKind, Stop } from "./fault.ts";
import type { Instruction } from "./instruction.ts";
import { BlockMemory, type Memory, UNSET_BYTE } from "./memory.ts";
import { DEFAULT_MODE } from "./mode.ts";
import { type Listener, type News, Workgroup } from "./workgroup.ts";

export type Stepping = "b0" | "a0";

/** Carries an instruction out. `wave.pc` already names the next one. */
export type Execute = (wave: Wave) => void;

/** Gives one 32-bit word of an operand that is the same in every lane, as a signed number. */
export type ScalarReader = (wave: Wave, word: number) => number;

/** Watches one wave for the errata of a stepping, and throws `Stop` where it meets one. */
export interface SteppingChecks {
  before(wave: Wave, instruction: Instruction): void;
  after(instruction: Instruction): void;
  readsVector(number: number): void;
  writesVector(number: number): void;
}

/** Into LDS, or out of it. */
export type CopyDirection = "in" | "out";

/** Watches one wave for broken rules, which do not stop it. */
export interface Watcher {
  readonly rules: Record<"before" | "after" | "skip", (instruction: Instruction) => void>;
  /** It stands between the wave and its LDS. */
  readonly copies: Memory & {
    before(instruction: Instruction): void;
    startsCopy(counter: number, direction: CopyDirection): void;
    /** Called before an atomic update of LDS. */
    updatesCell(address: number): void;
    news(): News;
    learn(news: News): void;
  };
}

/** The part of a `Family` that a wave needs. */
export interface WaveRules {
  readonly counters: readonly CounterRule[];
  /** Where MODE keeps the VGPR banks, if there are any. */
  readonly banks?: { inMode(mode: number): number; intoMode(mode: number, banks: number): number };
  /**
   * While MODE has one of these `bits`, `prepare` is called before each instruction. It sets the wave's `vgprOffsets`,
   * and gives false if the instruction is to be skipped.
   */
  readonly vectorModes?: { readonly bits: number; prepare(wave: Wave, instruction: Instruction): boolean };
  /** For each stepping that has errata. */
  readonly steppings?: Partial<Record<Stepping, () => SteppingChecks>>;
  /** Reads a source that is neither a register nor a constant. Undefined if its code means nothing. */
  specialSource(instruction: Instruction, operand: Operand): ScalarReader | undefined;
}

export interface FetchedInstruction extends Instruction {
  /** Set when it first runs. */
  execute: Execute | undefined;
}

/** What a wave needs of its `Program`. */
export interface WaveProgram {
  readonly isa: Isa;
  readonly family: WaveRules;
  readonly base: number;
  load(): Memory;
  fetch(address: number): FetchedInstruction;
  compile(instruction: Instruction): Execute;
}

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
  /** The SGPRs that it may name. Default: all. */
  readonly sgprCount?: number;
  /** The VGPR that is its first AGPR. Default: 0. */
  readonly accumOffset?: number;
  /** Default: the program's own segments. */
  readonly global?: Memory;
  /** By default it has none of this, or of the next. */
  readonly lds?: Memory;
  readonly scratch?: Memory;
  /** Default: a workgroup of its own, in no cluster, where barriers do nothing. */
  readonly workgroup?: Workgroup;
  /** Is given each tensor copy, which is then not carried out. */
  readonly onTensor?: (copy: TensorCopy) => void;
  /** Whether float matrix products that support it round to f32 after every term, as the hardware may. */
  readonly roundsEachTerm?: boolean;
  /** Only for a wave that starts at its kernel's entry. */
  readonly watch?: (wave: Wave) => Watcher;
  /** Called before each instruction. */
  readonly trace?: (wave: Wave, instruction: Instruction) => void;
}

const UNSET_WORD = UNSET_BYTE * 0x01010101 | 0;

/**
 * The fields are the whole state, and may be read and set between steps. The `read` and `write` methods are for
 * instructions: they throw `Stop` at a register that may not be touched.
 */
export class Wave implements Listener {
  /** Its lanes: 32 or 64. */
  readonly size: number;
  /** 0 once it has given them up. */
  vgprCount: number;
  /** The next instruction's address in the object. Registers hold addresses with `program.base` added. */
  pc: number = 0;
  /** By register number: the SGPRs, VCC, the trap temporaries, M0 and EXEC. */
  readonly sgprs: Int32Array = new Int32Array(128).fill(UNSET_WORD);
  /** Lane `l` of register `n` is at `n * size + l`. */
  readonly vgprs: Int32Array;
  /** 0 or 1. */
  scc: number = 0;
  /** By `BankSlot`, what is added to the number of a VGPR operand. It follows the banks in MODE. */
  readonly vgprOffsets: Int32Array = new Int32Array(BankSlot.Accumulator + 1);
  /** Two hardware registers that only a family's own instructions give a meaning. */
  schedulingMode: number = 0;
  exceptionFlags: number = 0;
  namedBarrier: number = 0;
  /** The barriers that have completed since it last waited for them. */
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
  readonly checks: SteppingChecks | undefined;
  readonly watcher: Watcher | undefined;

  /** By completed barrier, what it will learn there. */
  readonly #news = new Map<number, readonly News[]>();
  readonly #rows: (Int32Array | undefined)[];
  /** 1 for each SGPR beyond its allocation. */
  readonly #missingScalars = new Uint8Array(128);
  #mode = DEFAULT_MODE;
  #lanes: number[] = [];
  #lanesLow = 0;
  #lanesHigh = 0;

  constructor(readonly program: WaveProgram, readonly options: WaveOptions = {}) {
    this.size = program.isa.waveSize;
    this.vgprCount = options.vgprCount ?? VGPR_LIMIT;
    this.vgprs = new Int32Array(this.vgprCount * this.size).fill(UNSET_WORD);
    this.#rows = new Array(this.vgprCount);
    this.counters = new Counters(program.family.counters, this.vgprCount);
    this.#missingScalars.fill(1, options.sgprCount ?? Infinity, program.isa.registers.sgprCount);
    this.global = options.global ?? program.load();
    this.vgprOffsets[BankSlot.Accumulator] = options.accumOffset ?? 0;
    this.watcher = options.watch?.(this);
    this.lds = this.watcher?.copies ?? options.lds ?? new BlockMemory(0);
    this.scratch = options.scratch ?? new BlockMemory(0);
    this.workgroup = options.workgroup ?? new Workgroup();
    this.index = this.workgroup.add(this);
    this.checks = program.family.steppings?.[options.stepping ?? "b0"]?.();
    // SCC is kept apart, but an operand that runs past the trap temporaries reads its place here.
    this.sgprs[SCC] = 0;
    this.sgprs[EXEC_LO] = -1;
    this.sgprs[EXEC_HI] = this.size === 64 ? -1 : 0;
  }

  /** The MODE register, VGPR banks included. */
  get mode(): number {
    return this.#mode;
  }

  set mode(mode: number) {
    this.#mode = mode;
    const banks = this.program.family.banks?.inMode(mode) ?? 0;
    this.vgprOffsets[BankSlot.Accumulator] = this.options.accumOffset ?? 0;
    for (let slot = 0; slot < BankSlot.None; slot++) this.vgprOffsets[slot] = (banks >> 2 * slot & 3) * BANK_SIZE;
  }

  /** The VGPR banks, two bits for each `BankSlot`. Always 0 in a family that has none. */
  get banks(): number {
    return this.program.family.banks?.inMode(this.#mode) ?? 0;
  }

  set banks(banks: number) {
    this.mode = this.program.family.banks?.intoMode(this.#mode, banks) ?? this.#mode;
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
    const { program, watcher, options: { trace } } = this, { vectorModes } = program.family;
    if (this.state === "waiting" && this.completedBarriers.delete(this.awaitedBarrier)) {
      this.state = "running";
      for (const news of this.#news.get(this.awaitedBarrier) ?? []) watcher?.copies.learn(news);
    }
    let instruction: FetchedInstruction | undefined;
    try {
      for (let count = 0; count < limit && this.state === "running"; count++) {
        if (stopAt?.(this.pc)) break;
        instruction = undefined;
        instruction = program.fetch(this.pc);
        trace?.(this, instruction);
        if (vectorModes && this.#mode & vectorModes.bits && !vectorModes.prepare(this, instruction)) {
          watcher?.rules.skip(instruction);
          this.pc += 4 * instruction.words.length;
        } else this.#execute(instruction);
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

  #execute(instruction: FetchedInstruction): void {
    const { checks, watcher } = this;
    watcher?.rules.before(instruction);
    watcher?.copies.before(instruction);
    checks?.before(this, instruction);
    this.pc += 4 * instruction.words.length;
    (instruction.execute ??= this.program.compile(instruction))(this);
    checks?.after(instruction);
    watcher?.rules.after(instruction);
  }

  complete(barrier: number, news: readonly News[]): void {
    this.completedBarriers.add(barrier);
    if (this.watcher) this.#news.set(barrier, news);
  }

  /** Counts a copy to or from LDS. The running instruction's accesses to LDS are then the copy's. */
  issueCopy(counter: number, direction: CopyDirection): void {
    this.counters.issue(counter);
    this.watcher?.copies.startsCopy(counter, direction);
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

  readScalar(number: number): number {
    if (this.counters.lateScalars[number] !== 0 || this.#missingScalars[number]) this.#badScalar(number, "read");
    return this.sgprs[number];
  }

  writeScalar(number: number, value: number): void {
    if (this.counters.lateScalars[number] !== 0 || this.#missingScalars[number]) this.#badScalar(number, "overwritten");
    // Only a trap handler can write its temporaries.
    if (number < TTMP0 || number > SCC) this.sgprs[number] = value;
  }

  /** For a result that arrives later, under the scalar counter. */
  writeScalarLate(number: number, value: number): void {
    this.writeScalar(number, value);
    if (number < TTMP0) this.counters.lateScalars[number] = 1;
  }

  readScc(): number {
    if (this.counters.lateScalars[SCC] !== 0) this.#badScalar(SCC, "read");
    return this.scc;
  }

  writeScc(value: boolean): void {
    if (this.counters.lateScalars[SCC] !== 0) this.#badScalar(SCC, "overwritten");
    this.scc = value ? 1 : 0;
  }

  #badScalar(number: number, verb: string): never {
    if (number >= this.sgprs.length) throw new Stop("register-range", `there is no scalar register ${number}`);
    if (this.#missingScalars[number]) {
      throw new Stop("register-range", `s${number} is ${verb}, but the wave has ${this.options.sgprCount} SGPRs`);
    }
    const { wait } = this.counters.rules.find((rule) => rule.scalars)!;
    throw new Stop("outstanding-load", `${scalarName(number)} is ${verb} before ${wait}`);
  }

  readVector(number: number, halves: number = Halves.Both): Int32Array {
    if (number >= this.vgprCount || this.counters.hasLateVectors) this.#checkVector(number, halves, "read", NO_COUNTER);
    this.checks?.readsVector(number);
    return this.vgpr(number);
  }

  writeVector(number: number, halves: number = Halves.Both): Int32Array {
    if (number >= this.vgprCount || this.counters.hasLateVectors) {
      this.#checkVector(number, halves, "overwritten", NO_COUNTER);
    }
    this.checks?.writesVector(number);
    return this.vgpr(number);
  }

  /** For the result of the instruction last issued under `counter`. */
  writeVectorLate(number: number, halves: number, counter: number): Int32Array {
    this.#checkVector(number, halves, "overwritten", counter);
    this.counters.expect(number, halves, counter);
    return this.vgpr(number);
  }

  #vectorName(number: number): string {
    const { accumOffset = Infinity } = this.options;
    return number < accumOffset ? `v${number}` : `v${number} (a${number - accumOffset})`;
  }

  #checkVector(number: number, halves: number, verb: string, own: number): void {
    if (number >= this.vgprCount) {
      const has = this.vgprCount === 0 ? "given up its" : this.vgprCount;
      throw new Stop("register-range", `${this.#vectorName(number)} is ${verb}, but the wave has ${has} VGPRs`);
    }
    const wait = this.counters.awaited(number, halves, own)?.wait;
    if (wait) {
      throw new Stop("outstanding-load", `${this.#vectorName(number)} is ${verb} before the ${wait} for its load`);
    }
  }
}
