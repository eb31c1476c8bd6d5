/**
 * Makes legal-looking instructions for any table row, by writing seeded values into its fields.
 *
 * @module
 */

import {
  droppedBits,
  fieldWidth,
  findField,
  halfIsInField,
  operandWords,
  SADDR_OFF,
  writeField,
} from "../../lib/isa/fields.ts";
import { M0 } from "../../lib/isa/registers.ts";
import { Accepts, type Isa, type Modifier, type Opcode, type Operand, Sizing } from "../../lib/isa/types.ts";
import type { Random } from "../../lib/support/random.ts";

function setBit(bit: number | undefined, words: Uint32Array, value: number) {
  if (bit !== undefined && bit >= 0) words[bit >> 5] = words[bit >> 5] & ~(1 << bit) | value << bit;
}

const GFX9_CONTROLS = [0x101, 0x11f, 0x128, 0x130, 0x134, 0x138, 0x13c, 0x140, 0x141, 0x142, 0x143, 0x153];

function modifierValue(isa: Isa, opcode: Opcode, modifier: Modifier, random: Random): number {
  const { name } = modifier;
  if (name === "dpp_ctrl" && isa.generation === 9) {
    const isWide = opcode.operands.some(({ kind, words }) => kind === "vector" && words === 2);
    return isWide ? 0x150 + random.below(16) : random.pick([random.below(256), ...GFX9_CONTROLS]);
  }
  if (/^(dst|src.)_sel$/.test(name)) return random.below(7);
  if (name === "dst_unused") return random.below(3);
  if (/^(cbsz|blgp)$/.test(name) && opcode.name.endsWith("f8f6f4")) return random.below(5);
  if (name === "dpp_ctrl") return random.pick([random.below(256), 0x101, 0x11f, 0x128, 0x140, 0x141, 0x153, 0x16c]);
  if (random.below(3) === 0) return modifier.preset ?? 0;
  if (name.endsWith("scale_fmt")) return random.below(3);
  if (name.endsWith("_fmt")) return random.below(5);
  if (name === "offset" && opcode.name.includes("buffer")) {
    return random.below(2 ** (fieldWidth(modifier) - +(opcode.format !== "MUBUF")));
  }
  return random.below(2 ** fieldWidth(modifier));
}

function scalarCode(isa: Isa, operand: Operand, count: number, random: Random): number {
  const alignment = count > 2 ? 4 : count;
  const from = (first: number, size: number) =>
    first + alignment * random.below(Math.floor((size - count) / alignment) + 1);
  const { sgprCount } = isa.registers;
  const codes = [from(0, sgprCount), from(0, sgprCount), from(0, sgprCount)];
  if (sgprCount < 106 && count <= 2) codes.push(from(sgprCount, 4));
  if (count !== 3) codes.push(from(108, 16));
  if (count <= 2) codes.push(from(106, 2));
  if (operand.accepts & Accepts.Null) codes.push(124);
  if (operand.accepts & Accepts.M0) codes.push(isa.registers.codeOf(M0));
  if (operand.sizing === Sizing.UnlessOff) codes.push(SADDR_OFF, SADDR_OFF, SADDR_OFF);
  if (operand.accepts & Accepts.Exec) codes.push(126);
  if (operand.kind === "source" && operand.accepts & Accepts.Inline && count <= 2) codes.push(random.pick([235, 253]));
  return random.pick(codes);
}

function sourceCode(isa: Isa, operand: Operand, count: number, mayBeLong: boolean, random: Random): number {
  const { accepts } = operand;
  const codes: number[] = [];
  if (accepts & (Accepts.Vgpr | Accepts.Agpr)) {
    const first = random.below(halfIsInField(operand) ? 128 : 257 - count);
    const code = 256 + (count > 1 && !(accepts & Accepts.OddTuple) ? first & ~1 : first);
    codes.push(code, code, code);
  }
  if (accepts & Accepts.Sgpr) codes.push(scalarCode(isa, operand, count, random));
  else if (accepts & Accepts.M0) codes.push(125);
  if (accepts & Accepts.Inline) codes.push(random.below(2) ? 128 + random.below(81) : 240 + random.below(9));
  if (accepts & Accepts.Literal) codes.push(mayBeLong && count === 2 && random.below(2) ? 254 : 255);
  return random.pick(codes);
}

function immediateValue(isa: Isa, opcode: Opcode, operand: Operand, random: Random): number {
  const limit = 2 ** fieldWidth(operand.field);
  if (operand.syntax === "signed-hex" && opcode.name.includes("buffer")) return random.below(limit / 2);
  if (operand.syntax === "depctr") return random.word() & 0xff9f;
  if (operand.syntax === "waitcnt") return random.word() & (isa.generation === 9 ? 0xcf7f : 0xfff7);
  if (operand.syntax === "gpr_idx") return random.below(18);
  if (operand.syntax === "sendmsg" && isa.generation === 9) return random.word() & random.pick([0xf, 0x3f, 0x37f]);
  if (operand.syntax === "delay") return random.below(12) | random.below(6) << 4 | random.below(12) << 7;
  if (operand.syntax === "sendmsg") return random.pick([0, 128]) + random.below(12);
  if (operand.syntax === "version") return random.below(12) | random.below(8) << 13;
  return random.below(random.below(2) ? limit : Math.min(limit, 80));
}

/** One instruction of the row. It obeys each operand's own rules, but maybe not those that span operands. */
export function sample(isa: Isa, opcode: Opcode, random: Random): Uint32Array {
  const words = new Uint32Array(opcode.words + 2);
  words.set(opcode.template);
  // Some instructions are legal only with these lists at their presets.
  const keepsLists = isa.generation === 9 && random.below(4) === 0;
  for (const modifier of opcode.modifiers) {
    if (modifier.bits.length === 0) continue;
    if (modifier.elements) {
      for (const bit of modifier.elements) setBit(bit, words, keepsLists ? modifier.preset ?? 0 : random.below(2));
    } else if (modifier.name === "fi" && opcode.dpp === "dpp8") {
      words[modifier.bits[0].shift >> 5] ^= (words[modifier.bits[0].shift >> 5] & 3) ^ random.pick([1, 2]);
    } else writeField(modifier, words, 0, modifierValue(isa, opcode, modifier, random));
  }
  const sve = findField(opcode, "sve");
  if (sve) writeField(sve, words, 0, random.below(2));

  const trailing = opcode.operands.find(({ kind }) => kind === "literal");
  let literalLength = trailing?.words ?? 0;
  let literalBits = trailing?.type === "f16" ? 16 : 32;
  const isAddress = ({ sizing }) => +[Sizing.Saddr, Sizing.WiderIfOff, Sizing.OnlyIfOff].includes(sizing);
  const addressLast = opcode.operands.toSorted((a, b) => isAddress(a) - isAddress(b));
  for (const operand of addressLast) {
    const { kind, field } = operand;
    const count = operandWords(operand, words, 0);
    if (kind === "immediate") writeField(field, words, 0, immediateValue(isa, opcode, operand, random));
    if (kind === "immediate" || kind === "vcc" || kind === "literal" || count === 0) continue;
    let code = sourceCode(isa, operand, count, opcode.words === 1 && isa.processor === "gfx1250", random);
    if (code === 254 || code === 255) {
      literalLength ||= 256 - code;
      code = literalLength === 2 && count === 1 ? 128 : 256 - literalLength;
      if (/^(i|f|bf)16$/.test(operand.type)) literalBits = 15;
    }
    const isVgpr = kind === "vector" || (operand.isScalar !== undefined && code >= 256);
    writeField(field, words, 0, (isVgpr ? code - 256 : code) >> droppedBits(operand));
    if (operand.isScalar !== undefined) setBit(operand.isScalar, words, kind === "scalar" ? random.below(2) : +!isVgpr);
    if (operand.acc !== undefined) setBit(operand.acc, words, random.below(2));
    if (code >= 256) setBit(operand.half, words, random.below(2));
    if (findField(opcode, "neg_lo")) continue;
    for (const bit of [operand.neg, operand.abs, operand.sext]) setBit(bit, words, +(random.below(3) === 0));
  }
  words[opcode.words] = random.word() >>> 32 - literalBits;
  words[opcode.words + 1] = random.word();
  return words.slice(0, opcode.words + literalLength);
}
