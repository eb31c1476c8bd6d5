/**
 * Corrects LLVM's description of an instruction's effects, where that is wrong for liveness or says too little. Each
 * family lists its entries, which follow AMD's ISA guides. When in doubt, an entry adds a read or takes away a kill, as
 * neither can make a live register look dead.
 *
 * Effects that depend on an operand's value are in `lib/isa/effects.ts`.
 *
 * @module
 */

import { EXEC_LO, VCC_LO } from "../../../lib/isa/registers.ts";
import type { Draft, DraftOperand } from "./draft.ts";

export interface Correction {
  readonly names: RegExp;
  readonly reason: string;
  apply(row: Draft): void;
}

export function change(names: RegExp, operandNames: RegExp, to: Partial<DraftOperand>, reason: string): Correction {
  const apply = (row: Draft) => {
    const halves = row.name.split(" :: ");
    for (const operand of row.operands) {
      const belongs = names.test(halves[operand.component === "Y" ? 1 : 0]);
      if (belongs && operandNames.test(operand.name)) Object.assign(operand, to);
    }
  };
  return { names, reason, apply };
}

/** Replaces the implicit use of a register. Without `count`, VCC and EXEC are as wide as a lane mask. */
export function implicit(names: RegExp, first: number, access: number, reason: string, count?: number): Correction {
  const apply = (row: Draft) => {
    row.implicit = row.implicit.filter((use) => use.first !== first);
    const width = count ?? (first === VCC_LO || first === EXEC_LO ? row.waveSize / 32 : 1);
    if (access !== 0) row.implicit.push({ first, count: width, access });
  };
  return { names, reason, apply };
}
