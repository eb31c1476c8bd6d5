/**
 * The part of the engine's pass interface that is public. The engine's own objects have these types, and more members
 * that may change between releases.
 *
 * @module
 */

import type { Code, Loan as EngineLoan } from "../passes/pass.ts";
import type { RefusalCode } from "../support/refusal.ts";

export type { Code };

/** An operation in one encoding. */
export interface Opcode {
  /** `v_add_f32`, whatever the encoding. */
  readonly name: string;
  /** As LLVM prints it: `v_add_f32_e64`. */
  readonly mnemonic: string;
  /** `SOP1`, `VOP3`, `DS`, `VGLOBAL`... */
  readonly format: string;
  /** The operands and modifiers that `Instruction.field()` can read. */
  readonly fields: readonly { readonly name: string }[];
}

export interface Instruction {
  readonly opcode: Opcode;
  /** The opcode's name. */
  readonly name: string;
  /** In the input. Code that a pass added has the address of the instruction that it was added for. */
  readonly address: number;
  /** Its neighbours in its basic block. */
  readonly previous: Instruction | undefined;
  readonly next: Instruction | undefined;
  /** The VGPR banks in which it runs, as `s_set_vgpr_msb` sets them; 256 or more where paths disagree. */
  readonly bankMode: number;
  /** A copy of its encoding. */
  words(): Uint32Array;
  /** The raw bits of an operand or modifier, by LLVM's name for it: `vdst`, `src0`, `offset`, `simm16`. */
  field(name: string): number;
  /** Whether some path reads a scalar register afterwards: s0 to s105, 106 for VCC, 124 for SCC, 125 for M0. */
  isLiveAfter(register: number): boolean;
  /** In LLVM's syntax. */
  text(): string;
}

/** Registers lent to one edit, which lists them in `borrowed`. A VGPR's number is out of 1024. */
export type Loan = Pick<EngineLoan, "kind" | "file" | "first" | "count" | "source">;

export interface Edit {
  readonly kind: "edit";
  readonly site: Instruction;
  readonly before?: Code;
  /** Without it, the instruction stays. */
  readonly replace?: Code;
  readonly after?: Code;
  readonly borrowed?: readonly Loan[];
}

/** Refuses the whole object. */
export interface Objection {
  readonly kind: "refusal";
  readonly site: Instruction;
  readonly code: RefusalCode;
  readonly reason: string;
  readonly advice: string;
}

export interface Remark {
  readonly kind: "warning";
  readonly site: Instruction;
  readonly message: string;
}

export type Outcome = Edit | Objection | Remark;

/** One function, as a pass sees it. */
export interface PassContext {
  /** The first instruction of each kernel that starts in the function. */
  kernelEntries(): { kernel: { readonly name: string }; entry: Instruction }[];
  blockStarts(): Instruction[];
  /** Asks the SGPR policy for consecutive, aligned registers, other than those in `held`. */
  borrowSgprs(site: Instruction, count: number, held?: readonly Loan[]): Loan | Objection;
  /**
   * Asks for consecutive VGPRs within one bank, which the edit selects itself. Set `allLanes` if the edit writes lanes
   * that EXEC has off, and `bank` if only that one will do.
   */
  borrowVgprs(
    site: Instruction,
    count: number,
    options?: { readonly held?: readonly Loan[]; readonly allLanes?: boolean; readonly bank?: number },
  ): Loan | Objection;
}

/** A pass in TypeScript. Its key in `define` is its name. It must be pure: equal code in, equal outcomes out. */
export interface Pass {
  readonly summary?: string;
  /** State that its edits mean to change, such as `scc` or `s[4:5]`. The verifier allows nothing else. */
  readonly changes?: readonly string[];
  /** Picks the sites. Without it, `plan` gets no sites and runs for every function. */
  matches?(opcode: Opcode): boolean;
  /** Called for each function that has sites, with those sites in address order. */
  plan(sites: readonly Instruction[], context: PassContext): Iterable<Outcome>;
}
