/**
 * The encoding of WMMA instructions, as the lowerings need it. A scaled WMMA is an 8-byte prefix and an 8-byte body,
 * both in the VOP3P layout.
 *
 * @module
 */

import { Instruction } from "../../analysis/instruction.ts";
import { BankSlot, FIRST_VGPR_OPERAND, INLINE_ZERO } from "../../isa/registers.ts";
import { type Opcode, Trait } from "../../isa/types.ts";
import { operandOf, operandWords } from "../../isa/fields.ts";
import { endsPastLastVgpr, type VgprRange, vgprRange } from "./_banks.ts";
import { type Edit, type Objection, type Outcome, REBUILD, refuse } from "../pass.ts";

/** Body opcodes. A0's opcode field has seven bits, so it lacks those from 0x80. */
export const F8F6F4 = 0x33;
export const FIRST_K128_F32 = 0x80;
export const FIRST_K128_F16 = 0x84;
export const F4_32X16 = 0x88;

export const MatrixFormat = { Fp8: 0, Bf8: 1, Fp4: 4 } as const;

/** In the first word of a prefix, and of a body that has no format fields. */
export const REUSE_BITS = 3 << 13;
const CLAMP_BIT = 1 << 15;
const ABS_C_BIT = 1 << 10;
/** In the second word of a body. */
const NEGATE_C_BIT = 1 << 31;
const SOURCE_MASK = 0x1ff;
const SRC2_SHIFT = 18;
const VOP3P = 0xcc000000;

/** Scales of 1.0, and a spare source field that names v0. */
export const NEUTRAL_PREFIX: readonly number[] = [0xcc350000, 0x04010080];

/** The hardware takes a prefix's unused third source for an SGPR unless it names a VGPR. */
export function withSpareSourceFixed(secondWord: number): number {
  return (secondWord & ~(SOURCE_MASK << SRC2_SHIFT) | FIRST_VGPR_OPERAND << SRC2_SHIFT) >>> 0;
}

export function isMatrix(opcode: Opcode): boolean {
  return (opcode.traits & Trait.Matrix) !== 0;
}

export function isScaled(opcode: Opcode): boolean {
  return opcode.format === "VOP3PX2";
}

/** A body's operands. `d` is a register within its bank; the sources are nine-bit codes. */
export interface Body {
  readonly d: number;
  readonly a: number;
  readonly b: number;
  readonly c: number;
  readonly absC: boolean;
  readonly negateC: boolean;
}

export function bodyOf(site: Instruction): Body {
  const at = isScaled(site.opcode) ? 2 : 0;
  const first = site.word(at);
  const second = site.word(at + 1);
  return {
    d: first & 0xff,
    a: second & SOURCE_MASK,
    b: second >> 9 & SOURCE_MASK,
    c: second >> SRC2_SHIFT & SOURCE_MASK,
    absC: (first & ABS_C_BIT) !== 0,
    negateC: (second & NEGATE_C_BIT) !== 0,
  };
}

/** A scaled 16x16x128 WMMA. The body is built afresh, since other bodies' spare bits would turn into formats. */
export function scaledWmma(prefix: readonly number[], body: Body, formatA: number, formatB: number): number[] {
  return [
    prefix[0],
    prefix[1],
    VOP3P | F8F6F4 << 16 | formatB >> 2 << 14 | formatA << 11 | (body.absC ? ABS_C_BIT : 0) | body.d,
    (body.negateC ? NEGATE_C_BIT : 0) | (formatB & 3) << 27 | body.c << SRC2_SHIFT | body.b << 9 | body.a,
  ];
}

/** The formats of A and B in an f8f6f4 WMMA. */
export function formatsOf(site: Instruction): [number, number] {
  const at = isScaled(site.opcode) ? 2 : 0;
  return [site.word(at) >> 11 & 7, site.word(at) >> 12 & 4 | site.word(at + 1) >> 27 & 3];
}

export function isVgpr(code: number): boolean {
  return code >= FIRST_VGPR_OPERAND;
}

/** The registers of a source operand. */
export function sourceRange(mode: number, slot: BankSlot, code: number, count: number): VgprRange {
  return vgprRange(mode, slot, code - FIRST_VGPR_OPERAND, count);
}

function isInlineConstant(code: number): boolean {
  return (code >= INLINE_ZERO && code <= 208) || (code >= 240 && code <= 248);
}

/** A refusal for an encoding that the ISA does not define, and that a lowering could therefore get wrong. */
export function checkWmma(site: Instruction, { d, a, b, c }: Body): Objection | undefined {
  const malformed = (reason: string): Objection => refuse(site, "malformed-instruction", reason, REBUILD);
  if ((site.word(0) | (isScaled(site.opcode) ? site.word(2) : 0)) & CLAMP_BIT) {
    return malformed("it has the clamp bit set");
  }
  if (!isVgpr(a) || !isVgpr(b)) return malformed("matrix A or B is not in VGPRs");
  if (!isVgpr(c) && !isInlineConstant(c)) return malformed("matrix C is neither VGPRs nor an inline constant");
  if ((d | a | b | (isVgpr(c) ? c : 0)) & 1) return malformed("a matrix starts at an odd VGPR");

  const mode = site.bankMode;
  const { opcode, program: { space, at } } = site;
  const isPastEnd = (name: string, slot: BankSlot, code: number): boolean =>
    // No matrix is wider than 16 registers, so most need no closer look.
    code > FIRST_VGPR_OPERAND + 240 &&
    endsPastLastVgpr(sourceRange(mode, slot, code, operandWords(operandOf(opcode, name), space.words, at[site.index])));
  if (
    isPastEnd("vdst", BankSlot.Dst, FIRST_VGPR_OPERAND + d) || isPastEnd("src0", BankSlot.Src0, a) ||
    isPastEnd("src1", BankSlot.Src1, b) || isPastEnd("src2", BankSlot.Src2, c)
  ) return refuse(site, "operand-out-of-range", "a matrix ends past v1023", REBUILD);
  return undefined;
}

/**
 * Adds to `outcomes` an edit for each WMMA that asks to keep a matrix for one that they replace. Reuse is defined only
 * between identical instructions.
 */
export function withStaleReuseCleared(outcomes: Outcome[]): Outcome[] {
  const planned = new Set(outcomes.map(({ site }) => site.index));
  const cleared: Edit[] = [];
  for (const { site } of outcomes) {
    for (const earlier of previousWmmas(site)) {
      const hasReuseBits = isScaled(earlier.opcode) ||
        (earlier.opcode.code !== F8F6F4 && earlier.opcode.code !== F4_32X16);
      if (planned.has(earlier.index) || !hasReuseBits || (earlier.word(0) & REUSE_BITS) === 0) continue;
      planned.add(earlier.index);
      const replace = earlier.words();
      replace[0] &= ~REUSE_BITS;
      cleared.push({ kind: "edit", site: earlier, replace });
    }
  }
  return outcomes.concat(cleared);
}

/** The last matrix instruction before `site` on each path. */
function previousWmmas({ program, index, block }: Instruction): Instruction[] {
  const { graph, blockStarts, ids, isa } = program;
  const lastBefore = (end: number, within: number): number => {
    for (let i = end - 1; i >= blockStarts[within]; i--) if (isa.traits[ids[i]] & Trait.Matrix) return i;
    return -1;
  };
  const nearby = lastBefore(index, block);
  if (nearby >= 0) return [new Instruction(program, nearby, block)];

  const found: Instruction[] = [];
  const seen = new Set<number>();
  const pending = [block];
  for (let from = pending.pop(); from !== undefined; from = pending.pop()) {
    for (let n = 0; n < graph.predecessorCount(from); n++) {
      const predecessor = graph.predecessor(from, n);
      if (seen.has(predecessor)) continue;
      seen.add(predecessor);
      const last = lastBefore(blockStarts[predecessor + 1], predecessor);
      if (last < 0) pending.push(predecessor);
      else found.push(new Instruction(program, last, predecessor));
    }
  }
  return found;
}
