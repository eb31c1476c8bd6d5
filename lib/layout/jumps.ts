/**
 * The instructions that layout adds. None of them changes SCC, EXEC, M0 or the bank mode. `s_add_pc_i64` would make a
 * shorter far jump, but it is broken on A0.
 *
 * @module
 */

import { Wait } from "../analysis/outstanding.ts";
import { cached } from "../cached.ts";
import { encode } from "../isa/encode.ts";
import { LITERAL32, LITERAL64 } from "../isa/registers.ts";
import { withBranchTarget, writeInteger64 } from "../isa/scalar_operands.ts";
import type { Isa } from "../isa/types.ts";
import { AluWait } from "../isa/wave_control.ts";
import type { LentSgprs } from "./sgpr_policy.ts";

export const BRANCH_BYTES = 4;
/** An add of a 64-bit literal. */
export const BIAS_BYTES = 12;
/** `s_wait_alu` with no counter drained. */
const NO_ALU_WAIT = 0xff9f;

function waitCount(waits: number): number {
  return (waits & 1) + (waits >> 1 & 1) + (waits >> 2 & 1);
}

/** A 32-bit literal is zero-extended, so only a forward jump can use one. */
export function farJumpBytes(waits: number, isForward: boolean): number {
  return 4 * waitCount(waits) + (isForward ? 16 : 20);
}

export class Jumps {
  readonly nop: number;
  readonly codeEnd: number;
  readonly #branch: number;
  readonly #waits: readonly (readonly [number, number])[];
  readonly #byPair = new Map<number, { getPc: number; addShort: number; addLong: number; setPc: number }>();

  constructor(readonly isa: Isa) {
    this.nop = encode(isa, "s_nop")[0];
    this.codeEnd = encode(isa, "s_code_end")[0];
    this.#branch = encode(isa, "s_branch")[0];
    this.#waits = [
      [Wait.ScalarMemory, encode(isa, "s_wait_kmcnt")[0]],
      [Wait.Replay, encode(isa, "s_wait_xcnt")[0]],
      [Wait.VectorAlu, encode(isa, "s_wait_alu", { simm16: NO_ALU_WAIT & ~AluWait.VectorUseOfScalars })[0]],
    ];
  }

  branch(from: number, to: number): number {
    return withBranchTarget(this.#branch, from, to);
  }

  waits(waits: number): number[] {
    return waits === 0 ? [] : this.#waits.filter(([bit]) => waits & bit).map(([, word]) => word);
  }

  /** A jump through a register pair, `farJumpBytes` long. */
  far(from: number, to: number, { first, waits }: LentSgprs): number[] {
    const { getPc, addShort, addLong, setPc } = this.#wordsFor(first);
    const words = this.waits(waits);
    const delta = to - (from + 4 * words.length + 4);
    if (to > from) words.push(getPc, addShort, delta, setPc);
    else words.push(getPc, addLong, delta, Math.floor(delta / 2 ** 32), setPc);
    return words;
  }

  /** Adds a constant to a pair, in `BIAS_BYTES`. */
  bias(pair: number, amount: number): Uint32Array {
    const words = Uint32Array.of(this.#wordsFor(pair).addLong, 0, 0);
    writeInteger64(words, 1, amount);
    return words;
  }

  #wordsFor(pair: number): { getPc: number; addShort: number; addLong: number; setPc: number } {
    let words = this.#byPair.get(pair);
    if (words === undefined) {
      const add = (src1: number): number => encode(this.isa, "s_add_nc_u64", { sdst: pair, src0: pair, src1 })[0];
      words = {
        getPc: encode(this.isa, "s_get_pc_i64", { sdst: pair })[0],
        addShort: add(LITERAL32),
        addLong: add(LITERAL64),
        setPc: encode(this.isa, "s_set_pc_i64", { src0: pair })[0],
      };
      this.#byPair.set(pair, words);
    }
    return words;
  }
}

export const jumpsFor: (isa: Isa) => Jumps = cached((isa: Isa) => new Jumps(isa));
