/**
 * The encoding of WMMA instructions, as the lowerings need it. A scaled WMMA is an 8-byte prefix and an 8-byte body,
 * both in the VOP3P layout.
 *
 * @module
 */

import { hasTrait, type Instruction, memoize, type Opcode } from "../instruction.ts";
import { type Edit, type Objection, type Outcome, refuseAs } from "../pass.ts";
import { REBUILD } from "./_advice.ts";
import { endsPastLastVgpr, FIRST_VGPR_OPERAND, INLINE_ZERO } from "./_encoding.ts";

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
  return hasTrait(opcode, "matrix");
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

export function isVgpr(code: number): boolean {
  return code >= FIRST_VGPR_OPERAND;
}

function isInlineConstant(code: number): boolean {
  return (code >= INLINE_ZERO && code <= 208) || (code >= 240 && code <= 248);
}

/** A refusal for an encoding that the ISA does not define, and that a lowering could therefore get wrong. */
export function checkWmma(site: Instruction): Objection | undefined {
  return isWellFormed(site) ? undefined : flawOf(site);
}

const isWellFormed = memoize((site): boolean => flawOf(site) === undefined);

function flawOf(site: Instruction): Objection | undefined {
  const { d, a, b, c } = bodyOf(site);
  const malformed = (reason: string): Objection => refuseAs(site, "malformed-instruction", reason, REBUILD);
  if ((site.word(0) | (isScaled(site.opcode) ? site.word(2) : 0)) & CLAMP_BIT) {
    return malformed("it has the clamp bit set");
  }
  if (!isVgpr(a) || !isVgpr(b)) return malformed("matrix A or B is not in VGPRs");
  if (!isVgpr(c) && !isInlineConstant(c)) return malformed("matrix C is neither VGPRs nor an inline constant");
  if ((d | a | b | (isVgpr(c) ? c : 0)) & 1) return malformed("a matrix starts at an odd VGPR");

  const { vdst, src0, src1, src2 } = site.operands;
  if ([vdst, src0, src1, src2].some(endsPastLastVgpr)) {
    return refuseAs(site, "operand-out-of-range", "a matrix ends past v1023", REBUILD);
  }
  return undefined;
}

/**
 * Adds to `outcomes` an edit for each WMMA that asks to keep a matrix for one that they replace. Reuse is defined only
 * between identical instructions.
 */
export function withStaleReuseCleared(outcomes: Outcome[]): Outcome[] {
  const planned = new Set(outcomes.map(({ site }) => site.position));
  const cleared: Edit[] = [];
  for (const { site } of outcomes) {
    for (const earlier of previousWmmas(site)) {
      const hasReuseBits = isScaled(earlier.opcode) ||
        (earlier.opcode.code !== F8F6F4 && earlier.opcode.code !== F4_32X16);
      if (planned.has(earlier.position) || !hasReuseBits || (earlier.word(0) & REUSE_BITS) === 0) continue;
      planned.add(earlier.position);
      const replace = earlier.words();
      replace[0] &= ~REUSE_BITS;
      cleared.push({ kind: "edit", site: earlier, replace });
    }
  }
  return outcomes.concat(cleared);
}

/** The last matrix instruction before `site` on each path. */
function previousWmmas(site: Instruction): Instruction[] {
  const nearby = backToWmma(site.previous ?? site);
  if (site.previous !== undefined && nearby.is("matrix")) return [nearby];

  const found: Instruction[] = [];
  const seen = new Set<number>();
  const pending = [...nearby.predecessors];
  while (pending.length > 0) {
    const at = backToWmma(pending.pop()!);
    if (seen.has(at.position)) continue;
    seen.add(at.position);
    if (at.is("matrix")) found.push(at);
    else pending.push(...at.predecessors);
  }
  return found;
}

/** The nearest matrix instruction at or before `at`, or else the first instruction of its block. */
function backToWmma(at: Instruction): Instruction {
  for (let previous; !at.is("matrix") && (previous = at.previous) !== undefined;) at = previous;
  return at;
}
