/**
 * `fp8-e5m3`
 *
 * Trigger: the three FP8 conversions with the clamp bit, which selects unsigned E5M3 on B0. A0 ignores it.
 * Rewrite: integer code, so that no rounding or denormal mode matters. It has no compare, so it needs no lane mask. It
 * writes the destination last. A DPP form fetches its source with a move, and writes its result under the same control,
 * so that the same lanes are left out.
 * Source: the format is the ISA guide's. Dropping the sign, and the details of stochastic rounding, are rocjitsu's.
 * comgr rounds twice, clamps negative values to 0, and always saturates.
 * Doubt: which NaN the hardware gives. This gives the one that both AMD tools do.
 *
 * @module
 */

import { hex } from "../../support/text.ts";
import type { Instruction } from "../instruction.ts";
import { type Code, eachSite, type Loan, type NamedPass, type Outcome, type PassContext } from "../pass.ts";
import { VectorCode, vgprName } from "../vgprs.ts";
import { BANK_SIZE, FIRST_VGPR_OPERAND, LITERAL32 } from "./_encoding.ts";
import { watchesExceptions } from "./_exceptions.ts";
import { READ_FP16_OVERFLOW } from "./_sequences.ts";

const CLAMP_BIT = 1 << 15;
const HIGH_HALF_BIT = 1 << 14;
const WIDEN = "v_cvt_f32_fp8";
const PACK = "v_cvt_pk_fp8_f32";
const STOCHASTIC = "v_cvt_sr_fp8_f32";

const MAGNITUDE = "0x7fffffff";
const INFINITY = "0x7f800000";
const WIDE_NAN = 0x7fa3d000;
/** What code 0xff would be if it were a number. */
const WIDE_0XFF = 0x47f00000;

/** `v_bitop3` with this table gives its second source. */
const SECOND_SOURCE = "bitop3:0xcc";
const SRC0_MASK = 0x1ff;

/** The code for one site, with all that it takes to write more. */
interface Lowering {
  readonly code: VectorCode;
  readonly site: Instruction;
  readonly context: PassContext;
}

/** A VOP3 instruction with the site's DPP control and first source. */
function withDpp(site: Instruction, text: string, context: PassContext): Code {
  const [first, second] = context.assemble(text);
  return Uint32Array.of(first, second & ~SRC0_MASK | site.word(1) & SRC0_MASK, site.word(2));
}

/** Copies `value` to the result, or to one half of it, in the lanes that the site's DPP control lets write. */
function writeWithDpp({ code, site, context }: Lowering, result: number, value: number): void {
  const [to, from] = [vgprName(result), vgprName(value)];
  const copy = site.name === PACK
    ? `v_bitop3_b16 ${to}.${resultHalf(site)}, v0.l, ${from}.l, 0`
    : `v_bitop3_b32 ${to}, v0, ${from}, 0`;
  code.select(result, site.operands.src0.first, value).add(withDpp(site, `${copy} ${SECOND_SOURCE}`, context));
}

function resultHalf(site: Instruction): string {
  return site.word(0) & HIGH_HALF_BIT ? "h" : "l";
}

/** The VGPR that holds a source: its own, or `spare` once the value has been moved there. */
function read({ code, site, context }: Lowering, name: string, spare: number): number {
  const source = site.operands[name].code;
  if (name === "src0" && site.opcode.dpp !== "none") {
    // The lanes that the control leaves out keep this.
    code.valu("v_mov_b32", spare, "0");
    code.select(spare, site.operands[name].first).add(withDpp(site, `v_mov_b32_e64 ${vgprName(spare)}, v0`, context));
    return spare;
  }
  if (source >= FIRST_VGPR_OPERAND) return site.operands[name].first;
  const move = context.encode("v_mov_b32_e32", { vdst: spare % BANK_SIZE, src0: source });
  code.select(spare).add(move, source === LITERAL32 ? Uint32Array.of(site.word(site.opcode.words)) : []);
  return spare;
}

/** Codes up to 8 count steps of 2^-17. From there on, each adds 2^20 to the bits of the float. */
function widen(lowering: Lowering, result: number, byte: number, bits: number): void {
  const { code, site } = lowering;
  code.valu("v_bfe_u32", byte, read(lowering, "src0", byte), `${8 * site.field("byte_sel")}`, "8")
    .valu("v_min_u32", bits, "8", byte)
    .valu("v_cvt_f32_u32", bits, bits)
    .valu("v_sub_nc_u32 clamp", bits, bits, hex(17 << 23))
    .valu("v_sub_nc_u32 clamp", byte, byte, "8")
    .valu("v_lshl_add_u32", bits, byte, "20", bits)
    // 1 for code 0xff, else 0.
    .valu("v_add_nc_u32", byte, "9", byte)
    .valu("v_lshrrev_b32", byte, "8", byte)
    .valu("v_mul_lo_u32", byte, hex(WIDE_NAN - WIDE_0XFF), byte)
    .valu("v_add_nc_u32", result, bits, byte);
}

/**
 * Leaves the unrounded code in `value`, with `shift` bits of fraction: 20 for a normal result, up to 24 for a denormal
 * one, and 25 for less than half the smallest.
 */
function toFixedPoint(lowering: Lowering, name: string, value: number, shift: number): void {
  const { code } = lowering;
  code.valu("v_and_b32", value, MAGNITUDE, read(lowering, name, value))
    .valu("v_lshrrev_b32", shift, "23", value)
    .valu("v_sub_nc_u32", shift, "133", shift)
    .valu("v_med3_i32", shift, shift, "20", "25")
    .valu("v_lshl_add_u32", value, shift, "23", value)
    .valu("v_sub_nc_u32 clamp", value, value, hex(132 << 23));
}

function roundToEven(code: VectorCode, value: number, shift: number, spare: number): void {
  code.valu("v_bfe_u32", spare, value, shift, "1")
    .valu("v_add_nc_u32", value, value, spare)
    .valu("v_bfm_b32", spare, shift, "0")
    .valu("v_lshrrev_b32", spare, "1", spare)
    .valu("v_add_nc_u32", value, value, spare)
    .valu("v_lshrrev_b32", value, shift, value);
}

function roundBySeed(code: VectorCode, seed: number, value: number, shift: number, spare: number): void {
  code.valu("v_sub_nc_u32", spare, "32", shift)
    .valu("v_lshrrev_b32", spare, spare, seed)
    .valu("v_add_nc_u32", value, value, spare)
    .valu("v_lshrrev_b32", value, shift, value)
    // No seed lifts less than half the smallest value.
    .valu("v_sub_nc_u32", spare, "24", shift)
    .valu("v_ashrrev_i32", spare, "31", spare)
    .valu("v_bfi_b32", value, spare, "0", value);
}

/** The code for an overflow: 0xfe, the largest number, under FP16_OVFL, and otherwise 0xff, which is NaN. */
function overflowCode(code: VectorCode, limit: number, sgpr: Loan | undefined): void {
  if (sgpr !== undefined) {
    const flag = sgpr.name;
    code.add(`s_getreg_b32 ${flag}, ${READ_FP16_OVERFLOW}`).valu("v_sub_nc_u32", limit, "0xff", flag);
    return;
  }
  // With no SGPR to read MODE into, see what it does to 65536.0: 0x7bff or 0x7c00.
  code.valu("v_cvt_pk_f16_f32", limit, "0x47800000", "0")
    .valu("v_and_b32", limit, "1", limit)
    .valu("v_sub_nc_u32", limit, "0xff", limit);
}

/** A NaN has overflowed like any large number, and then gets the last bit of 0xff. */
function saturate(lowering: Lowering, name: string, value: number, limit: number, spare: number): void {
  const { code } = lowering;
  code.valu("v_min_u32", value, value, limit)
    .valu("v_and_b32", spare, MAGNITUDE, read(lowering, name, spare))
    .valu("v_sub_nc_u32", spare, INFINITY, spare)
    .valu("v_lshrrev_b32", spare, "31", spare)
    .valu("v_or_b32", value, value, spare);
}

function narrow(lowering: Lowering, target: number, scratch: number, sgpr: Loan | undefined): void {
  const { code, site } = lowering;
  const result = site.operands.vdst.first;
  const [value, other, shift, spare] = [0, 1, 2, 3].map((n) => scratch + n);
  toFixedPoint(lowering, "src0", value, shift);
  if (site.name === PACK) {
    roundToEven(code, value, shift, spare);
    toFixedPoint(lowering, "src1", other, shift);
    roundToEven(code, other, shift, spare);
  } else {
    roundBySeed(code, read(lowering, "src1", other), value, shift, spare);
  }
  const limit = shift;
  overflowCode(code, limit, sgpr);
  saturate(lowering, "src0", value, limit, spare);
  if (site.name === PACK) {
    saturate(lowering, "src1", other, limit, spare);
    code.valu("v_lshl_or_b32", value, other, "8", value);
    if (target === value) return;
    // A 16-bit move, because a load may be on its way to the other half.
    code.select(result, value).add(`v_mov_b16_e64 ${vgprName(result)}.${resultHalf(site)}, ${vgprName(value)}.l`);
  } else {
    const at = 8 * site.field("byte_sel");
    code.valu("v_perm_b32", target, value, result, hex(0x03020100 & ~(0xff << at) | 4 << at));
  }
}

function emulate(site: Instruction, context: PassContext): Outcome {
  const vgprs = context.borrowVgprs(site, site.name === WIDEN ? 2 : 4);
  if (vgprs.kind === "refusal") return vgprs;
  const result = site.operands.vdst.first;
  const hasDpp = site.opcode.dpp !== "none";
  const target = hasDpp ? vgprs.first : result;
  const code = new VectorCode(site.bankMode).workIn(vgprs.first);
  const lowering = { code, site, context };
  const borrowed = [vgprs];
  if (site.name === WIDEN) {
    widen(lowering, target, vgprs.first, vgprs.first + 1);
  } else {
    const sgpr = context.borrowSgprs(site, 1);
    if (sgpr.kind === "loan") borrowed.push(sgpr);
    // Without one, the code raises an overflow.
    else if (watchesExceptions(context.object)) return sgpr;
    narrow(lowering, target, vgprs.first, borrowed.at(1));
  }
  if (hasDpp) writeWithDpp(lowering, result, target);
  return { kind: "edit", site, replace: code.finish(), borrowed };
}

export const fp8E5m3: NamedPass = {
  name: "fp8-e5m3",
  summary: "emulates E5M3 conversions, which A0 takes for E4M3",
  role: "erratum",
  matches: (opcode) => opcode.format === "VOP3" && [WIDEN, PACK, STOCHASTIC].includes(opcode.name),
  mayApply: (words) => (words[0] & CLAMP_BIT) !== 0,
  plan: eachSite(emulate),
};
