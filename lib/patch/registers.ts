/**
 * The registers that some code names, in the words of a pass's `changes`.
 *
 * @module
 */

import { physicalVgpr } from "../analysis/banks.ts";
import type { Program } from "../analysis/program.ts";
import { addSet, emptySet, hasAnyOf } from "../analysis/scalar_set.ts";
import { vectorEffectsOf } from "../explain/registers.ts";
import { BankSlot, SGPR_LIMIT, VCC_LO } from "../isa/registers.ts";
import { effectCount, effectFirst, effectSlot, ScalarEffect } from "../isa/types.ts";
import type { Operation } from "./code.ts";

const FILES = ["s", "v", "a"] as const;
type File = typeof FILES[number];

export class NamedRegisters {
  readonly #scalars = emptySet();
  readonly #vectors = { v: new Set<number>(), a: new Set<number>() };

  constructor(private readonly program: Program) {}

  /** An operand whose bank is not known is left out. */
  add({ encoding }: Operation, bankMode: number): void {
    const { table } = this.program;
    for (const set of [ScalarEffect.Reads, ScalarEffect.Writes]) {
      addSet(this.#scalars, 0, table.scalarSets, table.scalarStarts[encoding] + set);
    }
    for (const effect of vectorEffectsOf(table, encoding)) {
      const isAgpr = effectSlot(effect) === BankSlot.Accumulator;
      const first = isAgpr ? effectFirst(effect) : physicalVgpr(effect, bankMode);
      for (let n = 0; first !== undefined && n < effectCount(effect); n++) {
        this.#vectors[isAgpr ? "a" : "v"].add(first + n);
      }
    }
  }

  names(): string[] {
    return [...FILES.flatMap((file) => this.#numbers(file).map((n) => `${file}${n}`)), ...this.#vcc()];
  }

  /** The highest of each file, where that is above all of `other`'s. */
  beyond(other: NamedRegisters): string[] {
    const highest = FILES.flatMap((file) => {
      const [own, others] = [this.#highest(file), other.#highest(file)];
      return own > others ? `${file}${own}` : [];
    });
    return [...highest, ...other.#vcc().length > 0 ? [] : this.#vcc()];
  }

  #numbers(file: File): number[] {
    if (file !== "s") return [...this.#vectors[file]];
    return [...Array(SGPR_LIMIT).keys()].filter((register) => hasAnyOf(this.#scalars, register, 1));
  }

  /** Some processors keep special pairs where others have their last SGPRs. */
  #highest(file: File): number {
    const limit = file === "s" ? this.program.isa.registers.sgprCount : Infinity;
    return Math.max(-1, ...this.#numbers(file).filter((n) => n < limit));
  }

  #vcc(): string[] {
    return hasAnyOf(this.#scalars, VCC_LO, 2) ? ["vcc"] : [];
  }
}
