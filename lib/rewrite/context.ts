/**
 * What the engine gives a pass for one function.
 *
 * @module
 */

import type { CodeFunction } from "../analysis/graph.ts";
import { Instruction } from "../analysis/instruction.ts";
import { scalarLiveness } from "../analysis/liveness.ts";
import { outstandingUses } from "../analysis/outstanding.ts";
import type { Program } from "../analysis/program.ts";
import { addRegisters, addSet, emptySet } from "../analysis/scalar_set.ts";
import { type Isa, ScalarEffect } from "../isa/types.ts";
import type { SgprPolicy } from "../layout/choices.ts";
import { jumpsFor } from "../layout/jumps.ts";
import type { SgprLender } from "../layout/sgpr_policy.ts";
import type { Kernel } from "../object/types.ts";
import { type Loan, type Objection, type PassContext, refuse } from "../passes/pass.ts";
import { counted } from "../text.ts";

export class FunctionContext implements PassContext {
  readonly isa: Isa;
  readonly #program: Program;
  readonly #code: CodeFunction;
  readonly #lender: SgprLender;
  readonly #policyAt: (site: Instruction) => SgprPolicy;

  constructor(program: Program, code: CodeFunction, lender: SgprLender, policyAt: (site: Instruction) => SgprPolicy) {
    this.isa = program.isa;
    this.#program = program;
    this.#code = code;
    this.#lender = lender;
    this.#policyAt = policyAt;
  }

  kernelEntries(): { kernel: Kernel; entry: Instruction }[] {
    const { graph, space } = this.#program;
    return this.#code.kernels.map((kernel) => ({
      kernel,
      entry: this.#firstOf(graph.blockStartingAt(space.wordAt(kernel.entry))),
    }));
  }

  blockStarts(): Instruction[] {
    return this.#code.blocks.map((block) => this.#firstOf(block));
  }

  borrowSgprs(site: Instruction, count: number, held: readonly Loan[] = []): Loan | Objection {
    const program = this.#program;
    const policy = this.#policyAt(site);
    const lent = this.#lender.lend({
      owner: this.#code,
      count,
      policy,
      held: this.#spokenFor(site, held),
      live: () => scalarLiveness(program).before(site.index, emptySet()),
      outstanding: () => outstandingUses(program).before(site.index),
    });
    if (lent !== undefined) {
      const setup = lent.waits === 0 ? [] : new Uint32Array(jumpsFor(this.isa).waits(lent.waits));
      return { kind: "loan", file: "sgpr", first: lent.first, count, source: lent.source, setup, cleanup: [] };
    }
    const needs = `its replacement needs ${counted(count, "scratch SGPR")}`;
    return policy === "watermark-only"
      ? refuse(
        site,
        "no-scratch-sgpr",
        `${needs}, and there is no room above the watermark`,
        "Use --sgpr-policy dead-pair.",
      )
      : refuse(
        site,
        "no-scratch-sgpr",
        `${needs}, and too few are dead here`,
        "Rebuild the kernel with fewer SGPRs, or for A0.",
      );
  }

  #firstOf(block: number): Instruction {
    return new Instruction(this.#program, this.#program.blockStarts[block], block);
  }

  /** The site's own registers, and those of any replacement that it is part of, which may have a loan running. */
  #spokenFor({ index }: Instruction, held: readonly Loan[]): Int32Array {
    const program = this.#program;
    const set = emptySet();
    const effects = new Int32Array(ScalarEffect.Length);
    const origin = program.originOf(index);
    while (index > 0 && program.originOf(index - 1) === origin) index--;
    for (; index < program.length && program.originOf(index) === origin; index++) {
      this.isa.scalarEffects(program.ids[index], program.space.words, program.at[index], effects);
      addSet(set, 0, effects, ScalarEffect.Reads);
      addSet(set, 0, effects, ScalarEffect.Writes);
    }
    for (const { file, first, count } of held) if (file === "sgpr") addRegisters(set, first, count);
    return set;
  }
}
