/**
 * One wave in a seeded random state, with memories that remember what it stores.
 *
 * @module
 */

import { DEFAULT_MODE, FP16_OVERFLOW } from "../../emulate/mode.ts";
import type { Program } from "../../emulate/program.ts";
import { type TensorCopy, Wave } from "../../emulate/wave.ts";
import { BANK_SIZE, EXEC_HI, EXEC_LO, M0, SCC, VGPR_LIMIT } from "../../isa/registers.ts";
import { Random } from "../../support/random.ts";
import { execHalves } from "../program/operands.ts";
import { SeededMemory } from "./seeded_memory.ts";

/** How registers are filled. Few instructions accept any bits as an address, so `small` is the fallback. */
export type Fill = "any" | "small";

/** A state is a window onto one long array of random words, which is much cheaper than drawing each again. */
const WINDOWS = 4096;
/** The group-1 word of a tensor descriptor, whose low half is the multicast mask. */
const MASK_WORD = 4;
/** Without it, `M0 + 4 * lane` cannot wrap at 20 bits, far past the end of LDS, where it would not matter. */
const M0_TOP_LDS_BIT = 1 << 19;
const M0_LARGE_INDEX = 0xfc;

export class StatePool {
  readonly #words = new Map<Fill, Int32Array>();

  constructor(readonly seed: number) {}

  /** Random values for all VGPRs of a wave with `size` lanes. One pool serves one size. */
  vgprs(fill: Fill, size: number, random: Random): Int32Array {
    let words = this.#words.get(fill);
    if (words === undefined) {
      const source = Random.of(this.seed);
      // Small values keep lanes far apart, since the order in which two lanes store to one place is undefined.
      const draw = (index: number): number =>
        fill === "any" ? source.word() : index % size << 19 | source.word() & 0x3ff0;
      this.#words.set(fill, words = new Int32Array((VGPR_LIMIT + WINDOWS) * size).map((_, index) => draw(index)));
    }
    const start = random.word() % WINDOWS * size;
    return words.subarray(start, start + VGPR_LIMIT * size);
  }
}

export class Machine {
  readonly wave: Wave;
  readonly global: SeededMemory;
  readonly lds: SeededMemory;
  readonly scratch: SeededMemory;
  /** Each tensor copy as text, without its multicast mask. */
  readonly tensors: string[] = [];

  /** `accumOffset` is the VGPR that a0 is. */
  constructor(program: Program, private readonly seed: number, private readonly accumOffset: number) {
    const global = this.global = new SeededMemory(seed);
    const lds = this.lds = new SeededMemory(seed + 1);
    const scratch = this.scratch = new SeededMemory(seed + 2);
    this.wave = new Wave(program, {
      global,
      lds,
      scratch,
      accumOffset,
      onTensor: (copy) => this.tensors.push(describeTensor(copy)),
    });
  }

  /** `mode` is the bank mode as the graph has it; its unknown fields become random too. */
  randomise(pool: StatePool, fill: Fill, mode: number, allLanes: boolean, random: Random): void {
    const { wave } = this;
    const { isa } = wave.program;
    const { registers } = isa;
    wave.vgprs.set(pool.vgprs(fill, wave.size, random));
    for (let register = 0; register < wave.sgprs.length; register++) {
      wave.sgprs[register] = register === SCC ? 0 : random.word() & (fill === "any" ? -1 : 0x3ff0);
    }
    wave.sgprs[M0] &= ~M0_TOP_LDS_BIT;
    wave.sgprs[EXEC_LO] = allLanes ? -1 : random.word();
    wave.sgprs[EXEC_HI] = execHalves(isa) === 1 ? 0 : allLanes ? -1 : random.word();
    wave.scc = random.word() & 1;
    wave.mode = DEFAULT_MODE | random.word() & FP16_OVERFLOW;
    if (registers.vgprCount > BANK_SIZE) wave.banks = mode & 0xff | random.word() & mode >> 8;
  }

  /** Sets bits of MODE. An index in M0 is kept small, so that it stays among the registers that the code has. */
  turnOn(modeBits: number): void {
    this.wave.mode |= modeBits;
    this.wave.sgprs[M0] &= ~M0_LARGE_INDEX;
  }

  /** The same state, in another program. */
  twin(program: Program): Machine {
    const twin = new Machine(program, this.seed, this.accumOffset);
    twin.wave.vgprs.set(this.wave.vgprs);
    twin.wave.sgprs.set(this.wave.sgprs);
    twin.wave.scc = this.wave.scc;
    twin.wave.mode = this.wave.mode;
    return twin;
  }
}

export function describeTensor({ isStore, descriptor }: TensorCopy): string {
  const words = Array.from(descriptor, (word, index) => index === MASK_WORD && !isStore ? word >>> 16 : word);
  return `${isStore ? "store" : "load"} ${words.join()}`;
}
