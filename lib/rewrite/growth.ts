/**
 * Holds functions to the recipe's limits on growth.
 *
 * @module
 */

import type { CodeFunction } from "../analysis/graph.ts";
import type { Instruction } from "../analysis/instruction.ts";
import { sizeOf } from "../analysis/instruction_count.ts";
import type { Program } from "../analysis/program.ts";
import type { NamedPass } from "../passes/pass.ts";
import type { Refusal } from "../support/refusal.ts";
import { locateSite } from "./findings.ts";
import type { FunctionPlan } from "./plan.ts";

/** How much a function may grow from the size that it had. */
interface Allowance {
  readonly code: CodeFunction;
  readonly size: number;
  readonly allowed: number;
  /** Where a refusal points. */
  readonly place: ReturnType<typeof locateSite>;
}

/** The growth that one pass causes, or without a `pass`, all together. */
export class Growth {
  /** By the index of each function that has been edited. Undefined if it has no limit. */
  readonly #allowances = new Map<number, Allowance | undefined>();

  constructor(private readonly planFor: (code: CodeFunction) => FunctionPlan, private readonly pass?: NamedPass) {}

  /** Call it before the edit is applied, as the old program may be gone afterwards. */
  noteEdit(site: Instruction): void {
    const code = site.program.functionOf(site.block);
    if (!this.#allowances.has(code.index)) this.#allowances.set(code.index, this.#allowanceAt(site, code));
  }

  refusalsFor(edited: Program): Refusal[] {
    const refusals: Refusal[] = [];
    for (const allowance of this.#allowances.values()) {
      if (allowance === undefined) continue;
      const { code, size, allowed, place } = allowance;
      const growth = sizeOf(edited, code) - size;
      if (growth <= allowed) continue;
      refusals.push({
        code: "growth-limit",
        ...place,
        pass: this.pass?.name,
        reason: `its function would grow by ${growth} bytes, and the recipe allows ${allowed}`,
        advice: "Raise the recipe's limit on growth.",
      });
    }
    return refusals;
  }

  #allowanceAt(site: Instruction, code: CodeFunction): Allowance | undefined {
    const limit = this.planFor(code).growthLimit?.(this.pass);
    if (limit === undefined) return undefined;
    const allowed = Math.min(
      limit.bytes ?? Infinity,
      Math.floor(sizeOf(site.program.source, code) * (limit.percent ?? Infinity) / 100),
    );
    return { code, size: sizeOf(site.program, code), allowed, place: locateSite(site) };
  }
}
