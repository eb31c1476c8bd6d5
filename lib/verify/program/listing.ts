/**
 * The reachable instructions of the new code, as the walk found them, and how they relate to the old.
 *
 * @module
 */

import type { Isa } from "../../isa/types.ts";
import type { Code } from "./code.ts";
import type { Findings } from "./findings.ts";
import { opsOf } from "./opcodes.ts";
import type { Pieces } from "./pieces.ts";
import { Rows } from "./rows.ts";

/** Facts about the instruction that starts at a position of the new code. */
export const Mark = {
  /** Its length in words. */
  Length: 7,
  Added: 8,
  Route: 16,
  /** A jump whose one target is known, or a step of a route that has been followed to its end. */
  Resolved: 32,
  /** A jump or a call may arrive here. */
  Join: 64,
  /** Part of a site that saves a register and puts it back. */
  Preserves: 128,
} as const;

/** Facts about a word of the old code. */
export const SourceMark = {
  Target: 1,
  /** The target of more than one jump, or an entry. */
  SharedTarget: 2,
  FallenInto: 4,
} as const;

export const EntryKind = {
  Kernel: 0,
  Function: 1,
  /** Named by a relocation, so any call through a pointer may reach it. */
  Table: 2,
} as const;

/** The columns of `Listing.sites`. */
export const Site = { Start: 0, End: 1, Source: 2, Kept: 3, Piece: 4 } as const;
/** In place of the position of the kept instruction: the site stands for it. */
export const REPLACED = 0;
/** In place of the position of the kept instruction: it runs elsewhere. */
export const BESIDE = 1;

export class Listing {
  /** `Op` by opcode id. */
  readonly ops: Uint8Array;
  /** By position, the opcode id of the reachable instruction that starts there, else 0. */
  readonly ids: Uint16Array;
  readonly marks: Uint8Array;
  readonly sourceMarks: Uint8Array;
  instructions = 0;

  /** Stretches of added code; see `Site`. */
  readonly sites: Rows = new Rows(5);
  /** From, to: taken branches and resolved jumps. */
  readonly jumps: Rows = new Rows(2);
  /** From, to: calls, and addresses of code that an instruction makes. */
  readonly references: Rows = new Rows(2);
  /** From, to: the calls whose target is known. */
  readonly calls: Rows = new Rows(2);
  /** The get-pcs whose result serves for more than prefetching. */
  readonly getPcs: Rows = new Rows(1);
  /** Position, `EntryKind`. */
  readonly entries: Rows = new Rows(2);
  /** The get-pc and the set-pc of each route's far jump. */
  readonly farJumps: Rows = new Rows(2);

  constructor(
    readonly isa: Isa,
    readonly old: Code,
    readonly code: Code,
    readonly pieces: Pieces,
    readonly findings: Findings,
  ) {
    this.ops = opsOf(isa);
    this.ids = new Uint16Array(code.words.length + 1);
    this.marks = new Uint8Array(code.words.length + 1);
    this.sourceMarks = new Uint8Array(old.words.length + 1);
  }

  next(at: number): number {
    return at + (this.marks[at] & Mark.Length);
  }

  /** The reachable instruction that ends where `at` starts, or 0. */
  previous(at: number): number {
    for (let length = 1; length <= Mark.Length && length < at; length++) {
      if (this.ids[at - length] !== 0) return this.next(at - length) === at ? at - length : 0;
    }
    return 0;
  }

  op(at: number): number {
    return this.ops[this.ids[at]];
  }

  name(at: number): string {
    return this.isa.name(this.ids[at]);
  }

  /** `Isa.decode` of the old instruction at `oldAt`. */
  decodeSource(oldAt: number): number {
    return this.isa.decode(this.old.words, oldAt, this.old.extentOf(oldAt).end);
  }
}
