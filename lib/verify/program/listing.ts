/**
 * The reachable instructions of the new code, as the walk found them, and how they relate to the old.
 *
 * @module
 */

import { type EncodingTable, NO_ENCODING } from "../../isa/encodings.ts";
import type { Isa } from "../../isa/types.ts";
import type { Kernel } from "../../object/types.ts";
import type { BranchingSite } from "./branching.ts";
import type { Code } from "./code.ts";
import { type Encodings, encodingsFor } from "./encodings.ts";
import type { Findings } from "./findings.ts";
import type { Pieces } from "./pieces.ts";
import { Rows } from "./rows.ts";
import type { Rules } from "./rules.ts";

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
export const NOT_SOURCES = Mark.Added | Mark.Route;

/** Facts about a word of the old code. */
export const SourceMark = {
  Target: 1,
  /** The target of more than one jump, or an entry. */
  SharedTarget: 2,
  FallenInto: 4,
  /** A branch of its own site may skip it, or run it again. */
  Crossed: 8,
} as const;

export const EntryKind = {
  Kernel: 0,
  Function: 1,
  /** Named by a relocation, so any call through a pointer may reach it. */
  Table: 2,
  /** The code makes its address and hands it on. */
  Pointer: 3,
} as const;

export const Site = { Start: 0, End: 1, Source: 2, Kept: 3, Piece: 4 } as const;
/** In place of the position of the kept instruction: the site stands for it. */
export const REPLACED = 0;
/** In place of the position of the kept instruction: it runs elsewhere. */
export const BESIDE = 1;

export const Edge = { From: 0, To: 1 } as const;
export const Entry = { At: 0, Kind: 1 } as const;
/** `Carry` is the addition that writes SCC, or 0. */
export const FarJump = { GetPc: 0, SetPc: 1, Carry: 2 } as const;

/** Fresh memory is slow to touch, so listings of up to this size take turns with one buffer. */
const SPARE_BYTES = 1 << 20;
let spare: ArrayBufferLike | undefined;

function zeroedBuffer(bytes: number): ArrayBufferLike {
  if (spare === undefined || bytes > SPARE_BYTES) return new ArrayBuffer(Math.max(bytes, SPARE_BYTES));
  const { buffer } = new Uint8Array(spare, 0, bytes).fill(0);
  spare = undefined;
  return buffer;
}

export class Listing {
  readonly isa: Isa;
  readonly encodings: Encodings;
  readonly table: EncodingTable;
  /** By position, the encoding of the reachable instruction that starts there, else 0. */
  readonly encodingAt: Uint32Array;
  readonly marks: Uint8Array;
  readonly sourceMarks: Uint8Array;
  instructions = 0;

  /** Stretches of added code. */
  readonly sites: Rows = new Rows(Site);
  /** By site, the encoding of its source's instruction. */
  readonly siteEncodings: number[] = [];
  /** By their starts, those of them that are not straight-line. */
  readonly branching: Map<number, BranchingSite> = new Map();
  /** The old positions whose addresses the code makes, and is seen to store outside a stack frame. */
  readonly storedTargets: Set<number> = new Set();
  /** Taken branches and resolved jumps. */
  readonly jumps: Rows = new Rows(Edge);
  /** Calls, and addresses of code that an instruction makes. */
  readonly references: Rows = new Rows(Edge);
  /** The calls whose target is known. */
  readonly calls: Rows = new Rows(Edge);
  /** The get-pcs whose result serves for more than prefetching. */
  readonly getPcs: number[] = [];
  /** The words of routes that correct the result of a get-pc which moved. */
  readonly corrections: Set<number> = new Set();
  /** Those corrections that write SCC: from the addition that does, to the instruction after them. */
  readonly carries: Rows = new Rows(Edge);
  readonly entries: Rows = new Rows(Entry);
  /** Those of routes. */
  readonly farJumps: Rows = new Rows(FarJump);

  constructor(
    readonly rules: Rules,
    readonly old: Code,
    readonly code: Code,
    readonly pieces: Pieces,
    readonly findings: Findings,
  ) {
    this.isa = rules.isa;
    this.encodings = encodingsFor(rules);
    this.table = this.encodings.table;
    const positions = code.words.length + 1;
    const buffer = zeroedBuffer(5 * positions + old.words.length + 1);
    this.encodingAt = new Uint32Array(buffer, 0, positions);
    this.marks = new Uint8Array(buffer, 4 * positions, positions);
    this.sourceMarks = new Uint8Array(buffer, 5 * positions, old.words.length + 1);
  }

  /** Lets the next listing have the columns. Nothing may use this one afterwards. */
  release(): void {
    if (this.marks.buffer.byteLength === SPARE_BYTES) spare = this.marks.buffer;
  }

  /** The reachable positions at which the waves of a kernel of the new object may start. */
  entriesOf({ entry, descriptor }: Kernel): number[] {
    const offsets = new Set([0, this.rules.secondEntry?.(descriptor) ?? 0]);
    return [...offsets].map((offset) => this.code.position(entry + offset)).filter((at) => this.has(at));
  }

  /** The arguments are the columns of `Site`. */
  addSite(start: number, end: number, source: number, kept: number, piece: number): void {
    this.sites.add(start, end, source, kept, piece);
    this.siteEncodings.push(this.sourceEncoding(source));
  }

  /** Whether a reachable instruction starts at `at`. */
  has(at: number): boolean {
    return this.encodingAt[at] !== NO_ENCODING;
  }

  /** The opcode id of that instruction; 0 if there is none. */
  id(at: number): number {
    return this.table.ids[this.encodingAt[at]];
  }

  next(at: number): number {
    return at + (this.marks[at] & Mark.Length);
  }

  /** The reachable instruction that ends where `at` starts, or 0. */
  previous(at: number): number {
    for (let length = 1; length <= Mark.Length && length < at; length++) {
      if (this.has(at - length)) return this.next(at - length) === at ? at - length : 0;
    }
    return 0;
  }

  role(at: number): number {
    return this.isa.roles[this.id(at)];
  }

  facts(at: number): number {
    return this.encodings.facts[this.encodingAt[at]];
  }

  drains(at: number): number {
    return this.encodings.drains[this.encodingAt[at]];
  }

  name(at: number): string {
    return this.isa.name(this.id(at));
  }

  /** Of the old instruction at `oldAt`. All three are 0 if the words are no instruction. */
  sourceEncoding(oldAt: number): number {
    return this.encodings.find(this.old.words, oldAt, this.old.extentOf(oldAt).end);
  }

  sourceId(oldAt: number): number {
    const encoding = this.sourceEncoding(oldAt);
    return this.table.ids[encoding];
  }

  sourceLength(oldAt: number): number {
    const encoding = this.sourceEncoding(oldAt);
    return this.table.lengths[encoding];
  }
}
