/**
 * Raises the register counts of kernels to cover what added code uses.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import type { CodeFunction } from "../analysis/graph.ts";
import { owners } from "../analysis/owners.ts";
import { VCC_LO } from "../isa/registers.ts";
import type { SgprLender } from "../layout/sgpr_policy.ts";
import type { Kernel, KernelChanges } from "../object/types.ts";
import type { Loan, Pass } from "../passes/pass.ts";

interface RegisterRange {
  readonly first: number;
  readonly count: number;
}

/** The SGPRs among the state that a pass means to change. */
function declaredSgprs({ changes = [] }: Pass): RegisterRange[] {
  return changes.flatMap((name): RegisterRange[] => {
    if (name.startsWith("vcc")) return [{ first: VCC_LO, count: 2 }];
    const [, first, last = first] = /^s\[?(\d+)(?::(\d+))?\]?$/.exec(name) ?? [];
    return first === undefined ? [] : [{ first: Number(first), count: Number(last) - Number(first) + 1 }];
  });
}

export class Resources {
  readonly #decoded: DecodedObject;
  readonly #lender: SgprLender;
  readonly #sgprCounts = new Map<CodeFunction, number>();

  constructor(decoded: DecodedObject, lender: SgprLender) {
    this.#decoded = decoded;
    this.#lender = lender;
  }

  /** Keeps the registers in which a pass holds its own state from being lent. */
  declare(pass: Pass): void {
    for (const { first, count } of declaredSgprs(pass)) this.#lender.claim(first, count);
  }

  coverDeclared(code: CodeFunction, pass: Pass): void {
    for (const range of declaredSgprs(pass)) this.coverSgprs(code, range);
  }

  cover(code: CodeFunction, loan: Loan): void {
    if (loan.file === "sgpr") this.coverSgprs(code, loan);
  }

  coverSgprs(code: CodeFunction, { first, count }: RegisterRange): void {
    const needed = this.#lender.countCovering(code, first, count);
    this.#sgprCounts.set(code, Math.max(this.#sgprCounts.get(code) ?? 0, needed));
  }

  kernelChanges(): Map<Kernel, KernelChanges> {
    const changes = new Map<Kernel, KernelChanges>();
    for (const [code, sgprCount] of this.#sgprCounts) {
      for (const kernel of this.#kernelsRunning(code)) {
        if (sgprCount > (changes.get(kernel)?.sgprCount ?? kernel.sgprCount ?? Infinity)) {
          changes.set(kernel, { sgprCount });
        }
      }
    }
    return changes;
  }

  /** Any kernel might call a function whose callers we cannot see. */
  #kernelsRunning(code: CodeFunction): readonly Kernel[] {
    const known = code.isCallable ? owners(this.#decoded).of(code) : code.kernels;
    return known.length > 0 ? known : this.#decoded.program.object.kernels;
  }
}
