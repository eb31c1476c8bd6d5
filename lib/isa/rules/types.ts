/**
 * The form of a family's table of hazards: the waits and wait states that its hardware leaves to software. The engine,
 * the verifier and the emulator all read these tables, each with a walk of its own.
 *
 * An instruction that is still at work leaves a *mark* on a *track*: on some of its registers, or on the wave as a
 * whole. Each track belongs to a *clock*. A mark has a length, and is *pending* until its clock has ticked that often or
 * a wait has retired it. A rule says which instructions may not meet a pending mark.
 *
 * A wait counter is a clock that ticks for each instruction that it counts, with marks as long as the counter is large:
 * issue stalls at a full counter, so that many younger instructions prove the oldest done. A wait for N retires the marks
 * that are N ticks old. Where one counter serves instructions that return in no common order, each kind has a clock.
 *
 * An instruction first waits, then meets the marks, then ticks, and then marks.
 *
 * A table may have 32 tracks of registers; a tag, a `slack` or a track of the wave can often stand in for another. Put
 * a rule that waits before any gap that its wait may shorten. A rule that shipped code breaks all the time is
 * `disputed`.
 *
 * @module
 */

import type { Opcode } from "../types.ts";

/** Something that an instruction's bits tell. Equal answers share one `Timing`, so ask for no more than is needed. */
export interface Question {
  (opcode: Opcode, words: Uint32Array, at: number): number;
  /** Whether the opcode alone settles the answer, so that its other instructions need not be asked. */
  readonly isSettledBy?: (opcode: Opcode) => boolean;
}

/** The instruction that a table is asked about. */
export interface Subject {
  readonly opcode: Opcode;
  readonly name: string;
  readonly role: number;
  /** Whether it has any of these `Trait`s. */
  is(traits: number): boolean;
  /** 0 if it has no such field. */
  field(name: string): number;
  /** The word after the instruction proper. Only for opcodes that always have one. */
  literal(): number;
  /** `question` must be a constant, and must not look at a literal. */
  ask(question: Question): number;
}

/** One register operand. An operand that may be in either file is offered as both. */
export interface Use {
  /** LLVM's name; empty for an implicit one. */
  readonly name: string;
  readonly isVector: boolean;
  readonly isRead: boolean;
  readonly isWritten: boolean;
  /** Of an implicit operand, the number of its first register. */
  readonly register?: number;
}

/** Stands for the wave as a whole on a track without registers, and for every register on another. */
export const EVERYTHING = "everything";

/** The operands that are meant; false for none. */
export type Places = ((use: Use) => boolean) | typeof EVERYTHING | false;

/** As a length: as long as the clock's longest pending mark, so no mark at all if none is pending. */
export const WHILE_BUSY = -1;

export interface Clock {
  readonly name: string;
  /** Set for a counter whose instructions return in order. Any other clock heeds only a wait for 0. */
  readonly capacity?: number;
  ticks?(instruction: Subject): number | boolean;
  /** The count that the instruction waits for, if it waits. */
  waits?(instruction: Subject): number | undefined;
  /**
   * Whether some hold that the instruction retires every mark, or at least that compilers count on it. The marks stay,
   * and become *doubtful*: a rewrite still respects them, but `check` gives no error for them.
   */
  mayDrain?(instruction: Subject): boolean;
  /** Whether a jump that is taken, a call or a return retires every mark. */
  readonly isDrainedByJump?: boolean;
  /** While the track has a pending mark, these instructions do not tick, and leave the clock's marks doubtful. */
  readonly pause?: { readonly track: () => Track; affects(instruction: Subject): boolean };
}

export interface Track {
  readonly name: string;
  readonly clock: Clock;
  /**
   * - `registers`: a mark on each register. A longer mark takes the place of a shorter one.
   * - `wave`: one mark.
   * - `count`: how many of its instructions may be in flight, up to `length`. A wait for N leaves at most N.
   */
  readonly kind: "registers" | "wave" | "count";
  marks(instruction: Subject): Places | boolean;
  /**
   * On a counter the default is its capacity, or one more for an instruction that it does not count: such a mark is
   * retired with the next instruction that it does. Elsewhere the default is 1.
   */
  readonly length?: number | ((instruction: Subject) => number);
  /** From 1 to 255 for a mark that some instructions may meet: see `Demand.except`. Marks with different tags merge to 0. */
  tag?(instruction: Subject): number;
  /** Whether a mark covers the whole of each aligned pair of scalar registers that it touches. */
  readonly coversPairs?: boolean;
  /** Only scalar registers in these ranges, each from its first to its last, are marked. */
  readonly within?: readonly (readonly [number, number])[];
  /** A register is marked only if it is pending on that track. The wave is, if the wave is. */
  readonly onlyIf?: Track;
  /**
   * Tracks on other clocks, which its instructions also mark in the same places, and which serve no other purpose. A
   * mark is retired for good as soon as one of these is: settle that before they are marked again, and before paths meet.
   */
  readonly companions?: readonly Track[];
  /** Where marks that no instruction of the object made may be pending: at launch, or, doubtful, from other code. */
  readonly startsPending?: readonly ("launch" | "call" | "return")[];
}

/** What an instruction needs of a track. */
export interface Demand {
  readonly places: Places;
  /** It may come this many ticks before the mark's end. On a `count` track, this many may be in flight. */
  readonly slack?: number;
  /** It may meet marks with this tag. */
  readonly except?: number;
}

/** One way to break a rule. */
export interface Case {
  /** Without one, the instruction is wrong by itself. */
  readonly after?: Track;
  second?(instruction: Subject): Demand | readonly Demand[] | Places | boolean;
  /** In place of `second`: no mark may be pending at a call, or at a jump that leaves the function. */
  readonly at?: readonly ("call" | "return")[];
  /** These must be pending too: for the same register, or else for the wave. */
  readonly also?: readonly Track[];
  /** Unless this track of the wave is pending, the marks are doubtful. */
  readonly certainIf?: Track;
  /** The code to put before the instruction, if the mark has `missing` more ticks to go. */
  mend?(missing: number): string;
  /** In place of `mend`: what should replace the instruction. */
  readonly instead?: string;
}

/**
 * - `certain`: the ISA guide or LLVM demands it, and nobody disputes it.
 * - `disputed`: the sources disagree, or there is only one report.
 * - `addresses`: it is broken only if two accesses meet in memory, which the code does not tell.
 */
export type Certainty = "certain" | "disputed" | "addresses";

export interface Rule {
  readonly name: string;
  /** What goes wrong, as a phrase about the second instruction. */
  readonly summary: string;
  readonly source: string;
  readonly certainty: Certainty;
  /** Whether code that works breaks it all the time, so that `check` lists it only on request. */
  readonly isRoutine?: boolean;
  /** If it is a fault of the hardware that older compilers do not know: the pass that mends it in every input. */
  readonly erratum?: string;
  readonly cases: readonly Case[];
}

/** Where an instruction meets a mark, the hardware is believed to hold it back, so that marks become doubtful. */
export interface Interlock {
  readonly after: Track;
  second(instruction: Subject): Places;
  /** The clock all of whose marks do. Without it: those of the track's clock, up to the one that was met. */
  readonly frees?: Clock;
}

export interface RuleTable {
  /** A wait that may settle another rule comes before it. */
  readonly rules: readonly Rule[];
  readonly interlocks: readonly Interlock[];
}

/** `a0` is the stepping that needs the most, on any processor that has steppings. Rewrites keep to its rules. */
export type Stepping = "a0" | "b0";

/** What an object's header says of XNACK, under which a memory instruction may be replayed. */
export type Xnack = "unsupported" | "any" | "off" | "on";
