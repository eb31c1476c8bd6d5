/**
 * All that the engine knows of a processor beyond its instruction tables. Analysis, layout and rewriting ask a `Target`,
 * and so name no instruction and no processor.
 *
 * @module
 */

import type { Code, Isa } from "../isa/types.ts";
import type { Kernel } from "../object/types.ts";
import type { Probing } from "./probing.ts";
import type { ComputeUnit } from "./occupancy.ts";

/** The waits that free a scalar register for writing, as bits. A target ignores those that it has no need of. */
export const Wait = {
  /** For a scalar result that arrives late. */
  ScalarMemory: 1,
  /** For the source of a memory instruction, which may be replayed. A taken branch does as well. */
  Replay: 2,
  /** For a VALU's read or write. */
  VectorAlu: 4,
  All: 7,
} as const;

/** Code that works in a pair of SGPRs. */
interface PairSequence {
  /** The other scalar registers that it destroys. It can stand only where they are dead. */
  readonly clobbers: readonly number[];
}

export interface FarJump extends PairSequence {
  /** Whether VCC can serve as its pair. */
  readonly acceptsVcc: boolean;
  /** `waits` are performed first. */
  bytes(waits: number, isForward: boolean): number;
  words(from: number, to: number, pair: number, waits: number): number[];
}

export interface AddToAddress extends PairSequence {
  readonly bytes: number;
  words(pair: number, amount: number): number[];
}

export interface VgprLoan {
  readonly first: number;
  readonly count: number;
  /** Whether the source's instructions name the registers, and so may still be using them. */
  readonly isNamed: boolean;
  readonly mayFollowTranscendental: boolean;
  /** If they are live: where they are kept meanwhile. Without `base`, the offset is from the start of private memory. */
  readonly spill?: { readonly base: number | undefined; readonly offset: number; readonly allLanes: boolean };
  /** If they are live and not spilled: the first of the AGPRs that keep them meanwhile. */
  readonly parkedIn?: number;
  /** A free pair of SGPRs, if all lanes are kept and the emitter `needsPairForAllLanes`. */
  readonly pair?: number;
  /** The banks at the site. */
  readonly mode: number;
}

/** The code that the engine adds of its own accord. Unless it says so, none of it changes a register or a mode. */
export interface Emitter {
  readonly nop: number;
  readonly endProgram: number;
  /** A word that stops a wave which strays into it. */
  readonly fill: number;
  /** What compilers put between functions. */
  readonly padding: readonly number[];
  /** Instruction fetch runs ahead, so code ends at this alignment and then has so many bytes of fill. */
  readonly end: { readonly alignment: number; readonly bytes: number };
  branch(from: number, to: number): number;
  wait(waits: number): number[];
  readonly farJump: FarJump;
  readonly addToAddress: AddToAddress;
  /** Whether it takes a pair of SGPRs to reach the lanes that EXEC has off. */
  readonly needsPairForAllLanes?: boolean;
  /** What must run before and after an edit that borrows VGPRs. */
  vgprLoan(loan: VgprLoan): { readonly setup: Code; readonly cleanup: Code };
}

/** What a kernel may be given. */
export interface Limits {
  /** The most VGPRs, with any AGPRs, with which it can still launch every workgroup that it could before. */
  readonly vgprCeiling: number;
  /** Whether its waves ask for VGPRs as they run, so that the descriptor does not say what they own. */
  readonly hasDynamicVgprs: boolean;
}

/** An instruction, by its `Role` and its first word. */
type InstructionTest<Result> = (role: number, word: number) => Result;

/** The VGPR banks, which change what added code means. A mode has two bits for each `BankSlot`. */
export interface Modes {
  /** Of the instructions that may set them. */
  readonly roles: readonly number[];
  readonly areSetBy: InstructionTest<boolean>;
  /** Whether such an instruction is meant to, and does not merely load them along with another field. */
  readonly areNamedBy: InstructionTest<boolean>;
  /** The mode that such an instruction leaves; undefined if that is not known. */
  after(role: number, words: Uint32Array, at: number, previousRole: number, previousWord: number): number | undefined;
  /** If such an instruction also states the mode that it finds, and that is not `from`: the instruction that would. */
  restated(role: number, word: number, from: number): string | undefined;
  /** Goes from one mode, which may not be known, to another. */
  switch(from: number | undefined, to: number): Code;
}

/** States of a wave in which a vector instruction does not do what it says, as bits. */
export const VectorMode = {
  /** An index is added to the VGPR numbers of VALU instructions. */
  Indexed: 1,
  /** Vector instructions are skipped. */
  Skipped: 2,
} as const;

/** How a processor switches its `VectorMode`s. */
export interface VectorModes {
  /** Of the instructions that may switch them, or read them. */
  readonly roles: readonly number[];
  /** The modes that such an instruction switches or reads. */
  readonly touchedBy: InstructionTest<number>;
  /** The modes that may be on after it, given those that may be on before it. */
  after(role: number, words: Uint32Array, at: number, before: number): number;
  /** Turns modes off, with their state in an SGPR, and puts them back. */
  suspend(modes: number, sgpr: number): { readonly setup: Code; readonly cleanup: Code };
}

/** That code for the processor runs on some of its steppings only once built-in passes have mended it. */
export interface Errata {
  /** The stepping that has them, as metadata names it. */
  readonly stepping: string;
  /** The built-in recipe that mends them. */
  readonly recipe: string;
  /** What a recipe gives as `to` if the output is not for that stepping. */
  readonly otherStepping: string;
}

/** What a recipe's `from` and `to` ask for. */
export interface Conversion {
  /** Whether the passes for A0's errata run. */
  readonly fixesErrata: boolean;
  /** Whether the output must be free of errata, and is then tagged as A0. */
  readonly targetsA0: boolean;
  /** Whether strict mode adds the B0 tensor mask. */
  readonly targetsB0: boolean;
  /** The output's processor, if it is renamed. */
  readonly processor: string | undefined;
}

/** The names that a recipe gives as `from` and `to`. Both methods throw `InputError`. */
export interface Steppings {
  readonly defaultSource: string;
  readonly defaultTarget: string;
  check(name: string): void;
  conversion(from: string, to: string): Conversion;
}

/** Assembly for people to start from. */
export interface Examples {
  /** What `hotswap recipe init` writes. */
  readonly recipe: string;
  readonly pattern: string;
}

export interface Target {
  readonly processor: string;
  /** Other processor names that a recipe for this one covers. */
  readonly aliases?: readonly string[];
  /** The folder of this target, and of its passes. */
  readonly family: "gfx1250" | "rdna4" | "cdna";
  readonly isa: Isa;
  readonly emit: Emitter;
  readonly probing: Probing;
  limits(kernel: Kernel): Limits;
  /** A wave owns its VGPRs in blocks of this many, or of a multiple. */
  readonly vgprGranule: number;
  computeUnit(kernel: Kernel): ComputeUnit;
  /** The VGPRs that the calling convention makes any caller of an unknown function own, if that is more. */
  readonly callerVgprs?: number;
  /** Where a descriptor says how many SGPRs a wave gets, they come in blocks of this many. */
  readonly sgprGranule?: number;
  /** SGPRs that are never lent. */
  readonly reservedSgprs: readonly number[];
  /** Whether a loan may end with this VGPR. By default it may. */
  mayEndLoan?(vgpr: number): boolean;
  /** How many registers `.sgpr_count` counts besides the SGPRs: at most, and at least, by whether code names VCC. */
  readonly extraSgprs: { readonly most: number; least(namesVcc: boolean): number };
  /** How many bytes after a kernel's entry its waves may start instead, if they may. */
  secondEntry?(kernel: Kernel): number | undefined;
  /** A spill reaches this far into private memory; 0 if added code has no way to it. */
  readonly spillLimit: number;
  /** The `Wait`s that an instruction performs. */
  readonly waitsOf: InstructionTest<number>;
  /** Whether the wave has no VGPRs after an instruction. Only a message can have that effect. */
  readonly releasesVgprs: InstructionTest<boolean>;
  readonly modes?: Modes;
  readonly vectorModes?: VectorModes;
  readonly errata?: Errata;
  readonly steppings?: Steppings;
  /** The default processor has them. */
  readonly examples?: Examples;
}
