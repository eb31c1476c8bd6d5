/**
 * All that the checks know of a processor beyond its instruction tables. Each family's folder fills this in for itself,
 * from the ISA guide and LLVM, and takes nothing from the engine's description of the same processor.
 *
 * @module
 */

import type { Isa, Opcode } from "../../isa/types.ts";
import type { Descriptor } from "../../object/types.ts";

/** What a wait leaves with nothing outstanding, as bits. */
export const Drain = {
  ScalarMemory: 1,
  /** Memory instructions that may be replayed, and read their sources again. */
  Replay: 2,
  Load: 4,
  Lds: 8,
  VectorResults: 16,
  VectorUseOfScalars: 32,
  ScalarResults: 64,
  All: 127,
} as const;

/** What a built-in pass may do besides borrowing registers. */
export interface BuiltIn {
  /** The names of the instructions that it may replace, and which of those. Without it, none. */
  readonly replaces?: RegExp;
  readonly replacesOnly?: (opcode: Opcode, words: Uint32Array, at: number) => boolean;
  /** It also adds code around an instruction that stays, so only an instruction with such a name shows a replacement. */
  readonly replacementSign?: RegExp;
  /** Where another pass of the site may replace the instruction too, that one did. */
  readonly defersToOthers?: boolean;
  /** Its memory instructions are no part of another pass's replacement. */
  readonly standsApart?: boolean;
  /** It adds a site of its own at a kernel's entry, and may write this pair, which holds nothing at launch. */
  readonly prologuePair?: number;
  /** It changes these bits of the second word, in an instruction of this length, and nothing else. */
  readonly changesField?: { readonly length: number; readonly bits: number };
  /** How many accesses or barrier signals stand for the source, if not just as many as it makes. */
  readonly accesses?: number;
  /** What is wrong with the last access, given the source. */
  readonly accessFault?: (words: Uint32Array, at: number, oldWords: Uint32Array, oldAt: number) => string | undefined;
  /** It signals the source's barrier in a way that gives no result in SCC. */
  readonly signalsBarrier?: boolean;
  /** It clears the low half of a register for the length of one instruction. */
  readonly masksRegister?: boolean;
  readonly mayIgnoreM0?: boolean;
  /** Where the source uses only some words of its operands: those, as in a list of state. */
  readonly selectedSources?: (oldWords: Uint32Array, oldAt: number) => readonly number[];
  /** What it replaces has no result, so the replacement need not read its sources. */
  readonly replacesHint?: boolean;
  /** A later part of its replacement goes on from the result of an earlier one. */
  readonly chainsResults?: boolean;
  readonly changesRounding?: boolean;
  /** Whether two words differ only in a NaN that it may make in its own way, and the sites where that can show. */
  readonly differInNan?: (a: number, b: number) => boolean;
  readonly makesNanFor?: RegExp;
}

/** The pass that ends every rewrite. */
export const HAZARDS: readonly [string, BuiltIn] = ["hazards", { standsApart: true }];

/** States in which a vector instruction has other operands than it names, or does not run, as bits. */
export const VectorMode = { Indexed: 1, Skipped: 2 } as const;

/** The `VectorMode`s that an instruction reads or writes. */
export interface ModeAccess {
  readonly modes: number;
  /** Those of them that a write may leave on. */
  readonly mayBeOn: number;
  /** Whether it touches no other bit of their register. */
  readonly isWhole: boolean;
}

/** How instructions select VGPR banks. `banks.ts` says what a mode is. */
export interface BankRules {
  areSetBy(role: number, word: number): boolean;
  /** Whether such an instruction means to. Otherwise it loads them as a side effect of setting something else. */
  areNamedBy(role: number, word: number): boolean;
  /** Whether a read or a write of a hardware register, by its word, covers the banks and no mode above them. */
  areSavedBy(word: number): boolean;
  /** The mode that such an instruction leaves. `previousRole` is that of one directly before it that set them too. */
  after(role: number, words: Uint32Array, at: number, previousRole: number): number;
  /** What is wrong with an added switch, which runs in `mode`. */
  switchFault(word: number, mode: number, mayReplay: boolean): string | undefined;
}

/** How an object says that it is fit for the stepping that has errata. */
export interface Tags {
  readonly metadataKey: string;
  readonly stepping: string;
  readonly processor: string;
}

export interface Rules {
  readonly isa: Isa;
  /** A word that stops a wave, and those that compilers put between functions. */
  readonly fill: number;
  readonly padding: readonly number[];
  /** The bytes of fill that instruction fetch may run on into. */
  readonly endPadding: number;

  /** The `Drain`s of an instruction, by its `Role` and its first word. */
  drainsOf(role: number, word: number): number;
  /** By `Drain`, the instruction to name in a message. A processor has no need of a wait that is missing here. */
  readonly waitNames: Readonly<Record<number, string>>;
  /** Whether a route must wait for its scalar results before it reads them, or lets other code read them. */
  readonly waitsForScalarResults: boolean;
  /** A pair of SGPRs that nothing may borrow. */
  readonly reservedPair?: number;
  readonly banks?: BankRules;
  /** Absent if the processor has no such modes. */
  modeAccess?(role: number, words: Uint32Array, at: number): ModeAccess | undefined;
  /** The bits of MODE that turn these `VectorMode`s on. */
  modeBits?(modes: number): number;
  /** How many instructions after it a clause covers. */
  clauseLength(word: number): number;

  /** Whether it only copies, selects or compares its sources. */
  passesOn(id: number): boolean;
  /** Whether it writes EXEC without naming it: with a subset of the lanes, or with those and its source's. */
  narrowsExec(id: number): boolean;
  widensExec(id: number): boolean;
  /** Whether it is a branch that is taken only if no lane is active. */
  skipsIdleWave(id: number): boolean;
  /** Whether its result is undefined unless every lane is active. */
  needsAllLanes(id: number): boolean;
  /** The `Drain`s after which a vector load has landed; 0 if only the table of hazards can tell. */
  countersOf(id: number): number;

  /** These two are for scalar memory instructions, prefetches included. */
  scalarOffset(words: Uint32Array, at: number): number;
  hasOffsetRegister(words: Uint32Array, at: number): boolean;
  /** The addresses of the first and the last line that a prefetch from `base` is known to fetch. */
  prefetchedLines(words: Uint32Array, at: number, base: number): readonly [number, number];
  differsOnlyInRange(words: Uint32Array, at: number, oldWords: Uint32Array, oldAt: number): boolean;

  /** The bytes that a launch prefetches from the entry. */
  entryPrefetch(descriptor: Descriptor): number;
  /** How far after its entry a wave may start instead, if it may. */
  secondEntry?(descriptor: Descriptor): number | undefined;
  /** Whether two descriptors differ in more than their resources, entry and prefetch. */
  changesLaunch(before: Descriptor, after: Descriptor): boolean;
  hasPrivateMemory(descriptor: Descriptor): boolean;
  hasDynamicVgprs(descriptor: Descriptor): boolean;
  /** How many such waves fit in a SIMD, and over how many SIMDs a workgroup is spread. */
  wavesPerSimd(descriptor: Descriptor): number;
  simdsPerWorkgroup(descriptor: Descriptor): number;
  /** Where the descriptor counts SGPRs: the size of a block, how many are not numbered ones, and the most. */
  readonly sgprAllocation?: { readonly block: number; readonly special: number; readonly most: number };
  /** A wave owns VGPRs from v0 up, in blocks: of the first size by its descriptor, of the second if it allocates them. */
  readonly vgprGranule: number;
  readonly dynamicVgprBlock: number;
  /** The VGPRs that a caller which follows the convention owns, whatever it calls. */
  readonly callerVgprs?: number;
  /** How many VGPRs an allocation with this operand asks for. */
  allocatedBy(operand: number): number;
  /** Whether an instruction leaves the wave without VGPRs. */
  releasesVgprs(role: number, word: number): boolean;

  readonly builtIn: ReadonlyMap<string, BuiltIn>;
  readonly tags?: Tags;
  /** False if the errata search can pass over every instruction with these words, whatever its literal. */
  mayTriggerErratum?(id: number, words: Uint32Array, at: number): boolean;
}
