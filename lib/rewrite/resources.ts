/**
 * Raises the register counts and the private memory of kernels to cover what added code uses.
 *
 * @module
 */

import { companions } from "../analysis/companions.ts";
import type { DecodedObject } from "../analysis/decode.ts";
import type { CodeFunction } from "../analysis/graph.ts";
import type { Instruction } from "../analysis/instruction.ts";
import { hasAnyOf } from "../analysis/scalar_set.ts";
import { scalarName, VCC_LO, VGPR_LIMIT } from "../isa/registers.ts";
import type { SgprLender } from "../layout/sgpr_policy.ts";
import { EXPOSED, OWN_CALLERS_ADVICE, VgprLender } from "../layout/vgpr_policy.ts";
import type { Kernel, KernelChanges } from "../object/types.ts";
import { type Loan, type NamedPass, refuseAs } from "../passes/pass.ts";
import { entryOf } from "../support/cached.ts";
import { demangle } from "../support/demangle.ts";
import { printable } from "../support/text.ts";
import { Buffers } from "./buffers.ts";
import type { Objection } from "./outcomes.ts";
import { Reservations } from "./reservations.ts";

interface RegisterRange {
  readonly first: number;
  readonly count: number;
}

const NEEDS = ["sgprCount", "vgprCount", "agprCount", "scratchBytes"] as const;
type Needs = Record<typeof NEEDS[number], number>;

function noNeeds(): Needs {
  return { sgprCount: 0, vgprCount: 0, agprCount: 0, scratchBytes: 0 };
}

function raiseTo(total: Needs, needs: Needs): void {
  for (const key of NEEDS) total[key] = Math.max(total[key], needs[key]);
}

/** The registers of one file among the state that a pass means to change. */
function declared({ changes = [] }: NamedPass, file: "s" | "v" | "a"): RegisterRange[] {
  return changes.flatMap((name): RegisterRange[] => {
    if (name.startsWith("vcc")) return file === "s" ? [{ first: VCC_LO, count: 2 }] : [];
    const [, prefix, first, last = first] = /^([sva])\[?(\d+)(?::(\d+))?\]?$/.exec(name) ?? [];
    return prefix === file && Number(last) < VGPR_LIMIT
      ? [{ first: Number(first), count: Number(last) - Number(first) + 1 }]
      : [];
  });
}

export class Resources {
  readonly vgprs: VgprLender;
  readonly buffers: Buffers;
  readonly reservations: Reservations;
  /** The source words of the sites at which a register that seems dead may come to be read, through a new branch. */
  sitesWithoutDead: ReadonlySet<number> = new Set();
  readonly #decoded: DecodedObject;
  readonly #needs = new Map<CodeFunction, Needs>();

  constructor(decoded: DecodedObject, readonly sgprs: SgprLender) {
    this.#decoded = decoded;
    this.vgprs = new VgprLender(decoded);
    this.buffers = new Buffers(decoded.program.object);
    this.reservations = new Reservations(decoded.program, sgprs, this.vgprs);
  }

  companionsOf(code: CodeFunction): readonly CodeFunction[] {
    return companions(this.#decoded)[code.index];
  }

  /** Keeps the registers in which a pass holds its own state from being lent. */
  declare(pass: NamedPass): void {
    if (pass.changes === undefined) return;
    for (const { first, count } of declared(pass, "s")) this.sgprs.claim(first, count);
    for (const { first, count } of declared(pass, "v")) this.vgprs.claim(first, count);
    for (const { first, count } of declared(pass, "a")) this.vgprs.claimAgprs(first, count);
  }

  /** Covers those registers in the function of a site that the pass has edited, or says why a kernel cannot. */
  coverDeclared(pass: NamedPass, site: Instruction): Objection | undefined {
    const code = site.program.sourceFunctionOf(site.block);
    for (const range of declared(pass, "s")) this.coverSgprs(code, range);
    for (const [file, need, ceiling] of [["v", "vgprCount", "ceiling"], ["a", "agprCount", "agprCeiling"]] as const) {
      const needed = Math.max(0, ...declared(pass, file).map(({ first, count }) => first + count));
      if (needed === 0) continue;
      this.#raise(code, need, needed);
      const most = (kernel: Kernel): number => this.vgprs.roomOf(kernel)[ceiling];
      const full = this.#kernelsRunning(code).find((kernel) => needed > most(kernel));
      if (full === undefined) continue;
      const has = `${printable(full.name)} can have only ${most(full)} ${file.toUpperCase()}GPRs`;
      const reason = `the pass declares ${file}${needed - 1}, and ${has}`;
      return refuseAs(site, "no-scratch-vgpr", reason, "Declare a lower register, or borrow one.");
    }
    return declared(pass, "v").length + declared(pass, "a").length > 0 ? this.#aliasObjection(code, site) : undefined;
  }

  /** Says why those registers cannot be used at a site that a kernel of another object may run, if they cannot. */
  exposedObjection(pass: NamedPass, site: Instruction): Objection | undefined {
    const { program, index, block } = site;
    const part = this.sgprs.exposedPart(program.sourceFunctionOf(block), program.originOf(index));
    if (part === undefined) return undefined;
    const refuse = (file: Loan["file"], name: string): Objection => {
      const reason = `the pass declares ${name}, and ${EXPOSED} without having that register`;
      return refuseAs(site, `no-scratch-${file}`, reason, `Declare a lower one. ${OWN_CALLERS_ADVICE}`);
    };
    const unowned = this.sgprs.unownedIn(part);
    const scalar = unowned && declared(pass, "s").find(({ first, count }) => hasAnyOf(unowned, first, count));
    if (scalar !== undefined) return refuse("sgpr", scalarName(scalar.first, scalar.count));
    for (const file of ["v", "a"] as const) {
      const needed = Math.max(0, ...declared(pass, file).map(({ first, count }) => first + count));
      if (needed > this.vgprs.ownedByAnyCaller(part, file)) return refuse("vgpr", `${file}${needed - 1}`);
    }
    return undefined;
  }

  #aliasObjection(code: CodeFunction, site: Instruction): Objection | undefined {
    for (const kernel of this.#kernelsRunning(code)) {
      const vgpr = this.vgprs.aliasedClaim(kernel);
      if (vgpr === undefined) continue;
      const names = `v${vgpr} and a${vgpr - kernel.descriptor.accumOffset!}`;
      const reason = `${names} are one register in ${
        printable(demangle(kernel.name))
      }, and a pass declares one of them`;
      return refuseAs(site, "no-scratch-vgpr", reason, "Declare another register, or borrow one.");
    }
    return undefined;
  }

  cover(code: CodeFunction, loan: Loan): void {
    const { file, count, source, parkedIn, spillEnd, helper } = loan;
    if (file === "sgpr") this.coverSgprs(code, loan);
    else if (source !== "dead" && this.vgprs.ownersOf(code).length > 0) this.coverVgprs(code, loan);
    if (parkedIn !== undefined) this.#raise(code, "agprCount", parkedIn + count);
    if (spillEnd !== undefined) this.#raise(code, "scratchBytes", spillEnd);
    if (helper !== undefined) this.cover(code, helper);
  }

  coverVgprs(code: CodeFunction, { first, count }: RegisterRange): void {
    this.#raise(code, "vgprCount", first + count);
  }

  coverSgprs(code: CodeFunction, { first, count }: RegisterRange): void {
    this.#raise(code, "sgprCount", this.sgprs.countCovering(code, first, count));
  }

  /** The end of the private memory that a function's spills use so far. */
  spillEnd(code: CodeFunction): number {
    return this.#needs.get(code)?.scratchBytes ?? 0;
  }

  kernelChanges(): Map<Kernel, KernelChanges> {
    // All functions whose address is taken have one list of kernels.
    const byList = new Map<readonly Kernel[], Needs>();
    for (const [code, own] of this.#needs) {
      // A function that nothing reaches spills to the stack, and costs no kernel anything.
      const needs = this.vgprs.ownersOf(code).length > 0 ? own : { ...own, scratchBytes: 0 };
      raiseTo(entryOf(byList, this.#kernelsRunning(code), noNeeds), needs);
    }
    const byKernel = new Map<Kernel, Needs>();
    for (const [kernels, needs] of byList) {
      for (const kernel of kernels) raiseTo(entryOf(byKernel, kernel, noNeeds), needs);
    }
    const changes = new Map<Kernel, KernelChanges>();
    for (const [kernel, { sgprCount, vgprCount, agprCount, scratchBytes }] of byKernel) {
      const { descriptor } = kernel;
      // Where the descriptor counts SGPRs too, it may have fewer than the metadata.
      const sgprsCovered = descriptor.allocatedSgprs === undefined ? kernel.sgprCount ?? Infinity : 0;
      const change = {
        ...sgprCount > sgprsCovered && { sgprCount },
        ...vgprCount + agprCount > 0 && this.vgprs.roomOf(kernel).covering(vgprCount, agprCount),
        ...scratchBytes > descriptor.scratchBytes && { scratchBytes },
      };
      if (Object.keys(change).length > 0) changes.set(kernel, change);
    }
    return changes;
  }

  #raise(code: CodeFunction, key: keyof Needs, value: number): void {
    const needs = entryOf(this.#needs, code, noNeeds);
    needs[key] = Math.max(needs[key], value);
  }

  /** Any kernel might call a function whose callers we cannot see. */
  #kernelsRunning(code: CodeFunction): readonly Kernel[] {
    const known = this.vgprs.ownersOf(code);
    return known.length > 0 ? known : this.#decoded.program.object.kernels;
  }
}
