/**
 * What a pass is. It is pure: it sees an immutable program and says what should change. It names no address and picks
 * no register, so it works under every placement and policy. Passes run one after another, each on the program that
 * the ones before it left.
 *
 * @module
 */

import type { CodeFunction } from "../analysis/graph.ts";
import type { Instruction } from "../analysis/instruction.ts";
import type { Code, Isa, Opcode } from "../isa/types.ts";
import type { Kernel } from "../object/types.ts";
import type { RefusalCode } from "../support/refusal.ts";

export type { Code };

/** Registers lent to one edit. They hold nothing when it starts, and nobody reads them after it ends. */
export interface Loan {
  readonly kind: "loan";
  readonly file: "sgpr" | "vgpr";
  /** A scalar register number, or a VGPR out of 1024. */
  readonly first: number;
  readonly count: number;
  /** Why they are free. */
  readonly source: "watermark" | "unnamed" | "dead" | "growth" | "spill";
  /** What must run before and after the edit for that to hold. The engine adds it. */
  readonly setup: Code;
  readonly cleanup: Code;
  /** Where the private memory that holds spilled VGPRs ends. */
  readonly spillEnd?: number;
}

export interface Edit {
  readonly kind: "edit";
  readonly site: Instruction;
  /** Runs on every way into the instruction. */
  readonly before?: Code;
  /** Takes its place. Without it, the instruction stays. */
  readonly replace?: Code;
  readonly after?: Code;
  readonly borrowed?: readonly Loan[];
}

/** The site cannot be fixed, so the object is refused. */
export interface Objection {
  readonly kind: "refusal";
  readonly site: Instruction;
  readonly code: RefusalCode;
  readonly reason: string;
  /** What the user can try. */
  readonly advice: string;
}

/** Something worth knowing that changes nothing. */
export interface Remark {
  readonly kind: "warning";
  readonly site: Instruction;
  readonly message: string;
}

export type Outcome = Edit | Objection | Remark;

export interface VgprOptions {
  /** The edit's other loans, which this one must not overlap. */
  readonly held?: readonly Loan[];
  /** Whether the edit writes lanes that EXEC has off at the site, or leaves EXEC changed. */
  readonly allLanes?: boolean;
  /** The only bank that will do. By default the site's destination bank is tried first, and then the others. */
  readonly bank?: number;
}

/** One function, as a pass sees it. */
export interface PassContext {
  readonly isa: Isa;
  /** The first instruction of each kernel that starts in the function. */
  kernelEntries(): { kernel: Kernel; entry: Instruction }[];
  /** The first instruction of each basic block. */
  blockStarts(): Instruction[];
  /** Asks the SGPR policy for consecutive, aligned registers, other than those in `held`. */
  borrowSgprs(site: Instruction, count: number, held?: readonly Loan[]): Loan | Objection;
  /**
   * Asks for consecutive VGPRs within one bank, even-aligned if there are several: dead ones, else new ones, else live
   * ones that are spilled. The edit selects their bank itself, and waits for any load that it makes into them.
   */
  borrowVgprs(site: Instruction, count: number, options?: VgprOptions): Loan | Objection;
  /** The kernels that may run the function. Empty if they are not known. */
  owners(): readonly Kernel[];
  /** The function, and those that call it or that it calls, directly or not. They all get the same array. */
  companions(): readonly CodeFunction[];
}

export interface Pass {
  readonly name: string;
  /** One line, for `hotswap passes`. */
  readonly summary: string;
  /**
   * An `erratum` pass has sites that `scan` lists, and that hold back the A0 tag until they are fixed. An `opt-in` pass
   * runs only when a recipe names it. A `warning` pass only remarks. Users' passes are `opt-in`, which is the default.
   */
  readonly role?: "erratum" | "opt-in" | "warning";
  /** State that its edits mean to change, such as `scc` or `s[4:5]`. The verifier allows nothing else. */
  readonly changes?: readonly string[];
  /** Picks the sites. It is asked once per opcode. Without it, `plan` gets no sites and runs for every function. */
  matches?(opcode: Opcode): boolean;
  /** A quick look at the instruction at `words[at]`, to rule out sites where the opcodes are common. */
  mayApply?(words: Uint32Array, at: number): boolean;
  /** Whether its fix needs these neighbours to touch, so that no jump may be put between them. */
  mustTouch?(previous: Instruction, instruction: Instruction): boolean;
  /** Called for each function that has sites, with those sites in address order. */
  plan(sites: readonly Instruction[], context: PassContext): Iterable<Outcome>;
}

/** A `plan` that looks at one site at a time. */
export function eachSite(
  planSite: (site: Instruction, context: PassContext) => Outcome | undefined,
): Pass["plan"] {
  return (sites, context) => {
    const outcomes: Outcome[] = [];
    for (const site of sites) {
      const outcome = planSite(site, context);
      if (outcome !== undefined) outcomes.push(outcome);
    }
    return outcomes;
  };
}

export function refuse(site: Instruction, code: RefusalCode, reason: string, advice: string): Objection {
  return { kind: "refusal", site, code, reason, advice };
}

/** Advice for a site that only its author can change. */
export const REBUILD = "Rebuild the kernel for A0, or change this instruction in its source.";
