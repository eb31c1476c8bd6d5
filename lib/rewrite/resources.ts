/**
 * Raises the register counts and the private memory of kernels to cover what added code uses.
 *
 * @module
 */

import { companions } from "../analysis/companions.ts";
import type { DecodedObject } from "../analysis/decode.ts";
import type { CodeFunction } from "../analysis/graph.ts";
import type { Instruction } from "../analysis/instruction.ts";
import { VCC_LO, VGPR_LIMIT } from "../isa/registers.ts";
import type { SgprLender } from "../layout/sgpr_policy.ts";
import { VgprLender } from "../layout/vgpr_policy.ts";
import type { Kernel, KernelChanges } from "../object/types.ts";
import { type Loan, type NamedPass, refuseAs } from "../passes/pass.ts";
import type { Objection } from "./outcomes.ts";
import { printable } from "../support/text.ts";

interface RegisterRange {
  readonly first: number;
  readonly count: number;
}

type Needs = Record<"sgprCount" | "vgprCount" | "scratchBytes", number>;

/** The registers of one file among the state that a pass means to change. */
function declared({ changes = [] }: NamedPass, file: "s" | "v"): RegisterRange[] {
  return changes.flatMap((name): RegisterRange[] => {
    if (name.startsWith("vcc")) return file === "s" ? [{ first: VCC_LO, count: 2 }] : [];
    const [, prefix, first, last = first] = /^([sv])\[?(\d+)(?::(\d+))?\]?$/.exec(name) ?? [];
    return prefix === file && Number(last) < VGPR_LIMIT
      ? [{ first: Number(first), count: Number(last) - Number(first) + 1 }]
      : [];
  });
}

export class Resources {
  readonly vgprs: VgprLender;
  readonly #decoded: DecodedObject;
  readonly #needs = new Map<CodeFunction, Needs>();

  constructor(decoded: DecodedObject, readonly sgprs: SgprLender) {
    this.#decoded = decoded;
    this.vgprs = new VgprLender(decoded);
  }

  companionsOf(code: CodeFunction): readonly CodeFunction[] {
    return companions(this.#decoded)[code.index];
  }

  /** Keeps the registers in which a pass holds its own state from being lent. */
  declare(pass: NamedPass): void {
    for (const { first, count } of declared(pass, "s")) this.sgprs.claim(first, count);
    for (const { first, count } of declared(pass, "v")) this.vgprs.claim(first, count);
  }

  /** Covers those registers in the function of a site that the pass has edited, or says why a kernel cannot. */
  coverDeclared(pass: NamedPass, site: Instruction): Objection | undefined {
    const code = site.program.functionOf(site.block);
    for (const range of declared(pass, "s")) this.coverSgprs(code, range);
    const needed = Math.max(0, ...declared(pass, "v").map(({ first, count }) => first + count));
    if (needed === 0) return undefined;
    this.#raise(code, "vgprCount", needed);
    const vgprCeiling = (kernel: Kernel): number => site.program.target.limits(kernel).vgprCeiling;
    const full = this.#kernelsRunning(code).find((kernel) => needed > vgprCeiling(kernel));
    return full && refuseAs(
      site,
      "no-scratch-vgpr",
      `the pass declares v${needed - 1}, and ${printable(full.name)} can have only ${vgprCeiling(full)} VGPRs`,
      "Declare a lower register, or borrow one.",
    );
  }

  cover(code: CodeFunction, loan: Loan): void {
    if (loan.file === "sgpr") this.coverSgprs(code, loan);
    else if (loan.source !== "dead" && this.vgprs.ownersOf(code).length > 0) {
      this.#raise(code, "vgprCount", loan.first + loan.count);
    }
    if (loan.spillEnd !== undefined) this.#raise(code, "scratchBytes", loan.spillEnd);
  }

  coverSgprs(code: CodeFunction, { first, count }: RegisterRange): void {
    this.#raise(code, "sgprCount", this.sgprs.countCovering(code, first, count));
  }

  /** The end of the private memory that a function's spills use so far. */
  spillEnd(code: CodeFunction): number {
    return this.#needs.get(code)?.scratchBytes ?? 0;
  }

  kernelChanges(): Map<Kernel, KernelChanges> {
    const changes = new Map<Kernel, KernelChanges>();
    for (const [code, needs] of this.#needs) {
      for (const kernel of this.#kernelsRunning(code)) {
        const raise = (key: keyof Needs, old: number): void => {
          const soFar = changes.get(kernel);
          if (needs[key] > (soFar?.[key] ?? old)) changes.set(kernel, { ...soFar, [key]: needs[key] });
        };
        const { allocatedVgprs, scratchBytes } = kernel.descriptor;
        raise("sgprCount", kernel.sgprCount ?? Infinity);
        raise("vgprCount", Math.min(kernel.vgprCount ?? Infinity, allocatedVgprs));
        // Without a kernel to reach it, a function spills to the stack of whoever calls it.
        if (this.vgprs.ownersOf(code).length > 0) raise("scratchBytes", scratchBytes);
      }
    }
    return changes;
  }

  #raise(code: CodeFunction, key: keyof Needs, value: number): void {
    let needs = this.#needs.get(code);
    if (needs === undefined) this.#needs.set(code, needs = { sgprCount: 0, vgprCount: 0, scratchBytes: 0 });
    needs[key] = Math.max(needs[key], value);
  }

  /** Any kernel might call a function whose callers we cannot see. */
  #kernelsRunning(code: CodeFunction): readonly Kernel[] {
    const known = this.vgprs.ownersOf(code);
    return known.length > 0 ? known : this.#decoded.program.object.kernels;
  }
}
