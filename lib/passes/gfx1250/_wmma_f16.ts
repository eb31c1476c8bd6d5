/**
 * Runs a K=128 WMMA with an f16 accumulator through f32: widen C, multiply, round once.
 *
 * A WMMA keeps denormals whatever MODE says, and conversions may not. So each conversion is backed by an integer one
 * for denormals, and the larger magnitude wins.
 *
 * @module
 */

import { hex } from "../../support/text.ts";
import type { Instruction, Operand } from "../instruction.ts";
import { type Loan, type Objection, type Outcome, type PassContext, refuseAs } from "../pass.ts";
import { VectorCode, vgprName } from "../vgprs.ts";
import { REBUILD } from "./_advice.ts";
import { BANK_SIZE, INLINE_ZERO, vgprCode } from "./_encoding.ts";
import { watchesExceptions } from "./_exceptions.ts";
import { READ_FP16_OVERFLOW, VALU_WAIT } from "./_sequences.ts";
import { type Body, isVgpr, NEUTRAL_PREFIX, scaledWmma } from "./_wmma.ts";

/** In each lane, of C and of D. */
const ELEMENTS = 8;
/** The f32 accumulator and one more. */
const VGPRS = ELEMENTS + 1;
/** What A0 needs between a WMMA with 8-bit inputs and a VALU that reads its result. */
const SLOTS = 8;
const FIRST_INLINE_FLOAT = 240;
const INVERSE_TWO_PI = 248;
const SMALLEST_NORMAL_F16 = 113 << 23;
const TWO_TO_THE_24 = 151 << 23;

/** Frees a live SGPR by keeping its value in a lane of a scratch VGPR. */
function parked(site: Instruction, sgpr: number, vgpr: number): Loan {
  const name = `s${sgpr}`;
  const waits = ["s_wait_kmcnt 0", "s_wait_xcnt 0", "s_wait_alu depctr_va_sdst(0) depctr_va_ssrc(0) depctr_va_vcc(0)"];
  const setup = [waits, new VectorCode(site.bankMode).valu("v_writelane_b32", vgpr, name, `${sgpr}`).finish()];
  const cleanup = new VectorCode(site.bankMode).select(undefined, vgpr)
    .add(`v_readlane_b32 ${name}, ${vgprName(vgpr)}, ${sgpr}`).finish();
  return { kind: "loan", file: "sgpr", first: sgpr, count: 1, name, source: "spill", setup, cleanup };
}

/** The VGPRs, then two SGPRs. */
function borrow(site: Instruction, context: PassContext): Loan[] | Objection {
  const first = context.borrowSgprs(site, 1);
  const second = first.kind === "loan" ? context.borrowSgprs(site, 1, [first]) : first;
  const hasSgprs = first.kind === "loan" && second.kind === "loan";
  const vgprs = context.borrowVgprs(site, hasSgprs ? VGPRS : VGPRS + 1, { allLanes: true });
  if (vgprs.kind === "refusal") return vgprs;
  return hasSgprs ? [vgprs, first, second] : [vgprs, ...[0, 1].map((sgpr) => parked(site, sgpr, vgprs.first + VGPRS))];
}

/** Whether an inline constant has one value in both formats. */
function isSameAsF32(constant: number): boolean {
  return constant === INLINE_ZERO || (constant >= FIRST_INLINE_FLOAT && constant < INVERSE_TWO_PI);
}

/** The bits of the f32 that another inline constant stands for as an f16. An integer gives the bits of the f16. */
function widenedConstant({ code, value: pattern }: Operand): string {
  const bits = code === INVERSE_TWO_PI ? 0x3118 : Number(BigInt.asIntN(16, pattern!));
  // The negative ones are NaNs, whose payload the host need not keep.
  if (bits < 0) return hex((0xff800000 | (bits & 0x3ff) << 13) >>> 0);
  // The standalone binary's runtime has no `Float16Array`.
  const exponent = bits >> 10;
  const value = exponent === 0 ? bits * 2 ** -24 : (1 + (bits & 0x3ff) / 0x400) * 2 ** (exponent - 15);
  return hex(new Uint32Array(Float32Array.of(value).buffer)[0]);
}

function widen(code: VectorCode, source: number, half: number, result: number, spare: number): void {
  code.select(result, source).add(`v_cvt_f32_f16_e64 ${vgprName(result)}, ${vgprName(source)}.${"lh"[half]}`)
    .valu("v_bfe_u32", spare, source, `${16 * half}`, "10")
    .valu("v_cvt_f32_u32", spare, spare)
    .valu("v_sub_nc_u32 clamp", spare, spare, hex(24 << 23))
    .valu("v_and_or_b32", spare, result, "0x80000000", spare)
    .valu("v_max_u32", result, result, spare);
}

/** Packs `low` and the register after it, and destroys both. */
function narrow(code: VectorCode, low: number, result: number, packed: number, saturates: string): void {
  code.valu("v_cvt_pk_f16_f32", packed, low, low + 1);
  for (const value of [low, low + 1]) {
    code.valu("v_and_b32", value, "0x7fffffff", value)
      .valu("v_min_u32", value, hex(SMALLEST_NORMAL_F16), value)
      .valu("v_mul_f32", value, hex(TWO_TO_THE_24), value)
      .valu("v_rndne_f32", value, value)
      .valu("v_cvt_u32_f32", value, value);
  }
  code.valu("v_lshl_or_b32", low, low + 1, "16", low)
    .valu("v_and_or_b32", low, packed, "0x80008000", low)
    .valu("v_pk_max_u16", packed, packed, low)
    // Under FP16_OVFL a WMMA saturates infinities too, which is to take 1 from their bits.
    .valu("v_and_b32", low, "0x7fff7fff", packed)
    .valu("v_xor_b32", low, "0x7c007c00", low)
    .valu("v_pk_sub_u16 op_sel_hi:[0,1] clamp", low, saturates, low)
    .valu("v_sub_nc_u32", result, packed, low);
}

export function throughF32(
  site: Instruction,
  body: Body,
  [formatA, formatB]: readonly number[],
  context: PassContext,
): Outcome {
  if (watchesExceptions(context.object)) {
    const reason = "the object watches floating-point exceptions, which its replacement would raise";
    return refuseAs(site, "no-lowering", reason, `Use wmma-k-split. ${REBUILD}`);
  }
  const borrowed = borrow(site, context);
  if (!Array.isArray(borrowed)) return borrowed;
  const sums = borrowed[0].first;
  const spare = sums + ELEMENTS;
  const [savedExec, saturates] = borrowed.slice(1).map(({ name }) => name);
  const { vdst, src0, src1, src2 } = site.operands;

  // A WMMA works in every lane, so the conversions must.
  const code = new VectorCode(site.bankMode)
    .add(`s_mov_b32 ${savedExec}, exec_lo`, "s_wait_xcnt 0", "s_mov_b32 exec_lo, -1")
    .add(`s_getreg_b32 ${saturates}, ${READ_FP16_OVERFLOW}`);
  if (isVgpr(body.c)) {
    code.workIn(sums);
    for (let n = 0; n < ELEMENTS; n++) widen(code, src2.first + (n >> 1), n & 1, sums + n, spare);
    code.add(VALU_WAIT);
  } else if (!isSameAsF32(body.c)) {
    for (let n = 0; n < ELEMENTS; n++) code.valu("v_mov_b32", sums + n, widenedConstant(src2));
    code.add(VALU_WAIT);
  }
  const d = sums % BANK_SIZE;
  const wide = { ...body, d, c: isSameAsF32(body.c) ? body.c : vgprCode(d) };
  code.select(sums, src0.first, src1.first, sums)
    .add(scaledWmma(NEUTRAL_PREFIX, wide, formatA, formatB), VALU_WAIT, Array(SLOTS).fill("v_nop"))
    .workIn(sums);
  for (let n = 0; n < ELEMENTS; n += 2) narrow(code, sums + n, vdst.first + n / 2, spare, saturates);
  return { kind: "edit", site, replace: [code.finish(), `s_mov_b32 exec_lo, ${savedExec}`], borrowed };
}
