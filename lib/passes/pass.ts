/**
 * What a pass is. It is pure: it sees an immutable program and says what should change. It names no address and picks
 * no register, so it works under every placement and policy. Passes run one after another, each on the program that
 * the ones before it left.
 *
 * This file, `data.ts`, `instruction.ts` and `vgprs.ts` are public, and all that a built-in pass may use.
 *
 * @module
 */

import type { Code } from "../isa/types.ts";
import type { RefusalCode } from "../support/refusal.ts";
import type { Additions, BufferShape, PassBuffer, Probe, Reserved } from "./data.ts";
import type { Instruction, Loop, Opcode, Register } from "./instruction.ts";

export type { Code };

/** Registers lent to one edit, which lists them in `borrowed`. They hold nothing when it starts, and nobody reads them after it ends. */
export interface Loan {
  readonly kind: "loan";
  readonly file: "sgpr" | "vgpr";
  /** A scalar register number, or a VGPR out of 1024. */
  readonly first: number;
  readonly count: number;
  /** As an instruction names them, so without a bank: `s4`, `v[8:15]`. */
  readonly name: string;
  /** Why they are free. */
  readonly source: "watermark" | "unnamed" | "dead" | "growth" | "parked" | "spill";
  /** What must run before and after the edit for that to hold. The engine adds it. */
  readonly setup: Code;
  readonly cleanup: Code;
  /** Where the private memory that holds spilled VGPRs ends. */
  readonly spillEnd?: number;
  /** The first of the AGPRs that hold parked VGPRs. */
  readonly parkedIn?: number;
  /** SGPRs that `setup` and `cleanup` work in. */
  readonly helper?: Loan;
}

/**
 * New code at one instruction. Its assembly text may define labels, each on a line of its own as in `skip:`, and branch
 * to them. A label is local to the edit, whose three parts share it.
 *
 * If its pass lists `flow` under `changes`, an edit may also branch to its `targets`, replace or remove a direct branch,
 * and add or remove an end of the program.
 *
 * New code cannot call, return, trap or read the PC. An edit is also refused, as `unsupported-edit`, if it would:
 *
 * - run on past the end of its function;
 * - skip or repeat a call, a return, a trap or a part of an address by a label of its own;
 * - lead into or out of the instructions between a get-pc and the sum that finishes its address;
 * - lead to a place where GPR indexing or VSKIP differs, unless its pass declares `mode`;
 * - leave from the middle of an earlier pass's code, or enter it there or at a kernel's entry;
 * - leave the replacement of a sequence, or keep a loan past a branch of the source.
 */
export interface Edit<Site = Instruction> {
  readonly kind: "edit";
  readonly site: Site;
  /** Runs on every way into the instruction. */
  readonly before?: Code;
  /** Takes its place. Without it, the instruction stays. */
  readonly replace?: Code;
  readonly after?: Code;
  readonly borrowed?: readonly Loan[];
  /** By label, instructions of the same function. A branch to one arrives at the start of its `before`. */
  readonly targets?: Readonly<Record<string, Site>>;
  /**
   * Other instructions of the input, in the same block, that `replace` stands for too. They are removed. The verifier
   * requires that they could all have run at the site, and that nothing reads a result which `replace` leaves out.
   * The edit's loans must keep clear of their registers.
   */
  readonly absorbs?: readonly Site[];
  /** Registers in which `replace` may leave anything, such as `s4` or `v[2:3]`. The verifier requires that they are dead. */
  readonly dead?: readonly string[];
  /** Those of the registers under the pass's `changes` that the kernel's counts must cover for it. By default, all. */
  readonly allocates?: readonly string[];
}

/** The site cannot be fixed, so the object is refused. */
export interface Objection<Site = Instruction> {
  readonly kind: "refusal";
  readonly site: Site;
  readonly code: RefusalCode;
  readonly reason: string;
  /** What the user can try. */
  readonly advice: string;
}

/** Something worth knowing that changes nothing. */
export interface Remark<Site = Instruction> {
  readonly kind: "warning";
  readonly site: Site;
  readonly message: string;
}

export type Outcome<Site = Instruction> = Edit<Site> | Objection<Site> | Remark<Site>;

export interface VgprOptions {
  /** The edit's other loans, which this one must not overlap. */
  readonly held?: readonly Loan[];
  /** Whether the edit writes lanes that EXEC has off at the site, or leaves EXEC changed. */
  readonly allLanes?: boolean;
  /** The only bank that will do. By default the site's destination bank is tried first, and then the others. */
  readonly bank?: number;
}

/** A kernel, as a pass sees it. */
export interface PassKernel {
  readonly name: string;
  /** The size of its clusters, if the metadata says. */
  readonly clusterDims?: readonly number[];
  /** The words of its descriptor that set up a wave. */
  readonly descriptor: { readonly rsrc1: number; readonly rsrc2: number; readonly rsrc3: number };
}

/** The whole object. It is the same value for all its functions while a pass runs, so it can be a `WeakMap`'s key. */
export interface PassObject {
  readonly processor: string;
  readonly waveSize: 32 | 64;
  readonly kernels: readonly PassKernel[];
  /** Whether a call may lead into another object. */
  readonly hasImports: boolean;
  /** Whether the base address of a memory instruction is in the buffer of some pass, of this rewrite or an earlier one. */
  accessesBuffer(instruction: Instruction): boolean;
  /** The instructions with such an opcode, in address order. */
  find(matches: (opcode: Opcode) => boolean): Instruction[];
}

/** One function, as a pass sees it. */
export interface PassContext {
  readonly object: PassObject;
  /**
   * The first instruction of each kernel that starts in the function. If it preloads arguments, that is the first after
   * the code that stands in for preloading.
   */
  kernelEntries(): { kernel: PassKernel; entry: Instruction }[];
  /** The kernels that may run the function. Empty if they are not known. */
  owners(): readonly PassKernel[];
  /** Whether kernels of other objects may run a site too, through a global symbol or a pointer. */
  isExposed(site: Instruction): boolean;
  /** The first instruction of each basic block. */
  blockStarts(): Instruction[];
  /** The same for the function and those that call it or that it calls, directly or not. They all get one array. */
  companionBlockStarts(): readonly Instruction[];
  /** The function's loops. Each comes directly before those inside it. */
  loops(): readonly Loop[];

  /** Asks the SGPR policy for consecutive, aligned registers, other than those in `held`. */
  borrowSgprs(site: Instruction, count: number, held?: readonly Loan[]): Loan | Objection;
  /**
   * Asks for consecutive VGPRs within one bank, even-aligned if there are several: dead ones, else new ones, else live
   * ones that are parked or spilled. The edit selects their bank itself, and waits for any load that it makes into them.
   */
  borrowVgprs(site: Instruction, count: number, options?: VgprOptions): Loan | Objection;

  /** Declares a buffer in the object, with a symbol of this name. The same name gives the same buffer. */
  buffer(name: string, shape: BufferShape): PassBuffer;
  /** The edit that runs a probe's code beside an instruction, with all that it needs borrowed, saved and restored. */
  probe(site: Instruction, probe: Probe): Edit | Objection;
  /**
   * The edit that adds to counters, atomically and once for each wave, even if no lane is active. An instruction can
   * have one such edit from each pass, so give all its additions together. A counter orders no other access.
   */
  count(site: Instruction, additions: Additions): Edit | Objection;
  /** Where code for the start of a block goes: there, unless it is a kernel's entry whose first instructions must stay first. */
  pastOpening(blockStart: Instruction): Instruction;
  /** Whether the recipe runs the pass at an instruction. A pass without `matches` loses its edits at any other. */
  runsAt(site: Instruction): boolean;
  /**
   * SGPRs that the pass keeps for the whole kernel; set them at `kernelEntries()`. In all functions that share a wave,
   * a name gives the same ones. It is refused if the kernel uses all that it may have, or calls into another object.
   */
  reserveSgprs(site: Instruction, name: string, count: number): Reserved | Objection;
  /** The same for VGPRs, by default in bank 0. A kernel that allocates them dynamically can have none. */
  reserveVgprs(site: Instruction, name: string, count: number, bank?: number): Reserved | Objection;

  /** Whether a result may still be on its way to a scalar register when the site starts, under KMCNT. */
  mayBeLoading(site: Instruction, register: Register): boolean;
  /** Whether the last VALU before the site may be a transcendental, which goes on using its registers. */
  mayFollowTranscendental(site: Instruction): boolean;

  /** The words of assembly text. An edit takes text too, so this is for code that will change their bits. */
  assemble(text: string): Uint32Array;
  /** One instruction without its literal, from the raw bits of its fields. Those that are left out are zero. */
  encode(mnemonic: string, fields?: Readonly<Record<string, number>>): number[];
}

/** A pass. In a recipe, its key in `define` is its name. It must be pure: equal code in, equal outcomes out. */
export interface Pass {
  /** One line that says what it does. */
  readonly summary?: string;
  /**
   * State that its edits mean to change, such as `scc`, `s[4:5]`, `waits` or `flow`. The verifier allows no other. A
   * VGPR that is listed is never lent, and the kernel grows to cover it.
   */
  readonly changes?: readonly string[];
  /**
   * Whether its code is meant to run as written, under the modes that hold at its site. The engine then neither turns
   * GPR indexing and VSKIP off around it, nor puts the VGPR banks back. Such a pass lists `mode` under `changes`.
   */
  readonly isVerbatim?: boolean;
  /** The names of rules that `check` knows. Before it asks `plan`, the engine mends each instruction that breaks one. */
  readonly mends?: readonly string[];
  /** Picks the sites. It is asked once per opcode. Without it, `plan` gets no sites and runs for every function. */
  matches?(opcode: Opcode): boolean;
  /**
   * Rules out sites where the opcodes are common. It gets an instruction's words without any literal, and is asked once
   * for each distinct list of them.
   */
  mayApply?(words: readonly number[]): boolean;
  /** Whether its fix needs these neighbours to touch, so that layout may put no jump between them. */
  mustTouch?(previous: Instruction, instruction: Instruction): boolean;
  /** Called for each function that has sites, with those sites in address order. */
  plan(sites: readonly Instruction[], context: PassContext): Iterable<Outcome>;
}

/** A pass as the engine runs it. */
export interface NamedPass extends Pass {
  readonly name: string;
  readonly summary: string;
  /**
   * An `erratum` pass has sites that `scan` lists, and that hold back the A0 tag until they are fixed. An `opt-in` pass
   * runs only when a recipe names it. A `warning` pass only remarks. Users' passes are `opt-in`, which is the default.
   */
  readonly role?: "erratum" | "opt-in" | "warning";
}

/** A `plan` that looks at one site at a time, and leaves it alone by giving undefined. */
export function eachSite(
  planSite: (site: Instruction, context: PassContext) => Outcome | undefined,
): Pass["plan"] {
  return (sites, context) => sites.flatMap((site) => planSite(site, context) ?? []);
}

/** The outcome for a site that cannot be made right. It refuses the object, with the code `pass-refused`. */
export function refuse(site: Instruction, reason: string, advice: string = "See the pass in the recipe."): Objection {
  return refuseAs(site, "pass-refused", reason, advice);
}

/** Like `refuse`, with any code. */
export function refuseAs<Site>(site: Site, code: RefusalCode, reason: string, advice: string): Objection<Site> {
  return { kind: "refusal", site, code, reason, advice };
}
