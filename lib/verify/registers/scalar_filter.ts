/**
 * A quick test that spares most instructions the work of listing their scalar registers.
 *
 * @module
 */

import { SCC } from "../../isa/registers.ts";
import type { Isa } from "../../isa/types.ts";

/** Per opcode: a state, then the bits of its first two words that are all set if every source is a VGPR. */
const WIDTH = 3;
const UNKNOWN = 0;
const BY_SOURCES = 1;
const ALWAYS = 2;

const filters = new WeakMap<Isa, ScalarFilter>();

export class ScalarFilter {
  readonly #isa: Isa;
  readonly #rows: Int32Array;

  private constructor(isa: Isa) {
    this.#isa = isa;
    this.#rows = new Int32Array(WIDTH * isa.opcodeCount);
  }

  static of(isa: Isa): ScalarFilter {
    if (!filters.has(isa)) filters.set(isa, new ScalarFilter(isa));
    return filters.get(isa)!;
  }

  /** False if the instruction uses no scalar registers but the SCC, M0 and EXEC that its opcode implies. */
  mayName(id: number, words: Uint32Array, at: number): boolean {
    const rows = this.#rows;
    const row = WIDTH * id;
    if (rows[row] === UNKNOWN) this.#learn(id);
    if (rows[row] === ALWAYS) return true;
    return (~words[at] & rows[row + 1]) !== 0 || (rows[row + 2] !== 0 && (~words[at + 1] & rows[row + 2]) !== 0);
  }

  #learn(id: number): void {
    const row = WIDTH * id;
    const { operands, implicit } = this.#isa.opcode(id);
    this.#rows[row] = implicit.some(({ first }) => first < SCC) ? ALWAYS : BY_SOURCES;
    for (const { kind, field, syntax } of operands) {
      const [range] = field.bits;
      if (kind === "source" && range.width === 9 && range.shift < 64) {
        this.#rows[row + 1 + (range.shift >> 5)] |= 1 << range.shift + 8;
      } else if (kind === "source" || kind === "scalar" || syntax === "hwreg") this.#rows[row] = ALWAYS;
    }
  }
}
