/**
 * Finds an instruction's modifiers, and the bits that modify each source.
 *
 * @module
 */

import type { Modifier } from "../../../lib/isa/types.ts";
import { type DraftOperand, type Identity, modifier, tokens } from "./draft.ts";
import type { Family } from "./family.ts";
import { operandName, OperandType, type ProbedOperand } from "./probe.ts";

const PLAIN =
  /^(offset[01]?|clamp|omod|format|dpp.*|.*_mask|bound_ctrl|fi|bitop3|.*_sel|index_key|matrix_.*|dst_unused|cbsz|abid|blgp)$/;

/** The value of a modifier that the text leaves out, unless that is 0. */
// deno-fmt-ignore
const PRESETS: Readonly<Record<string, number>> = {
  row_mask: 15, bank_mask: 15, format: 1, dst_sel: 6, src0_sel: 6, src1_sel: 6, dst_unused: 2,
};

/** The lists of source modifiers: the operand's member for an element, and the ISA guide's field in a VOP3P. */
const LISTS = {
  op_sel: { member: "opSel", bits: [11, 12, 13] },
  op_sel_hi: { member: "opSelHigh", bits: [59, 60, 14] },
  neg_lo: { member: "neg", bits: [61, 62, 63] },
  neg_hi: { member: "negHigh", bits: [8, 9, 10] },
} as const;
type ListName = keyof typeof LISTS;

function listIn(text: string, name: string): string[] | undefined {
  return text.match(new RegExp(` ${name}:\\[(.*?)\\]`))?.[1].split(",");
}

/** Sees what each bit of a source's modifier operand does to the text. */
function readSourceModifiers(
  row: Identity,
  probed: ProbedOperand,
  source: DraftOperand | undefined,
  lists: Map<ListName, number[]>,
): void {
  const { text } = row.probed;
  probed.texts!.forEach((changed, valueBit) => {
    const [bit] = probed.valueBits![valueBit];
    if (bit === undefined || changed === text) return;
    for (const name of Object.keys(LISTS) as ListName[]) {
      const after = listIn(changed, name);
      const before = listIn(text, name) ?? after?.map(() => "0");
      if (before === undefined || String(before) === String(after)) continue;
      const elements = lists.get(name) ?? before.map(() => -1);
      // A list of one element is back at its default, and so gone from the text.
      elements[after?.findIndex((value, index) => value !== before[index]) ?? 0] = bit;
      lists.set(name, elements);
      return;
    }
    const token = tokens(changed).find((token, index) => token !== tokens(text)[index])!;
    if (source !== undefined) source[token.startsWith("-") ? "neg" : token.startsWith("|") ? "abs" : "sext"] = bit;
  });
}

function listModifier(row: Identity, name: ListName, elements: number[], operands: DraftOperand[]): Modifier {
  const { member, bits } = LISTS[name];
  const sources = operands.filter((operand) => /^src\d/.test(operand.name));
  const isVop3 = row.format === "VOP3";
  // In the 16-lane permutes the two elements mean `fi` and `bound_ctrl`, and belong to no operand.
  if (!row.name.includes("permlane")) {
    elements.forEach((bit, index) => {
      const operand = isVop3 && bit === 14 ? operands[0] : sources[index];
      if (bit >= 0 && operand !== undefined) operand[member] = bit;
    });
  }
  const raw = isVop3 ? [...bits, 14] : bits.map((bit) => row.format === "VOP3PX2" ? bit + 64 : bit);
  return { ...modifier(name, raw), elements, preset: listIn(row.probed.text, name) ? 1 : undefined };
}

/** Also records each source's modifier bits in `operands`. */
export function modifiersOf(family: Family, row: Identity, operands: DraftOperand[]): Modifier[] {
  const { probed } = row;
  const modifiers: Modifier[] = [];
  const lists = new Map<ListName, number[]>();
  probed.operands.forEach((operand, index) => {
    if (operand.valueBits === undefined) return;
    const name = operandName(operand);
    const bits = operand.valueBits.flat();
    if (operand.type === OperandType.Modifiers) {
      const source = operands.find(({ name }) => name === operandName(probed.operands[index + 1]));
      if (source !== undefined || family.generation === 9) readSourceModifiers(row, operand, source, lists);
    } else if (name === "fi" && probed.llvmName.includes("dpp8")) modifiers.push(modifier(name, [bits[1]]));
    else if (PLAIN.test(name) && bits.length > 0 && !operands.some((other) => other.name === name)) {
      const shown = name === "blgp" && probed.fullText.includes(" neg:") ? "neg" : name;
      modifiers.push({ ...modifier(shown, bits), elements: shown === "neg" ? bits : undefined, preset: PRESETS[name] });
    }
  });
  for (const [name, elements] of lists) modifiers.push(listModifier(row, name, elements, operands));
  modifiers.push(...family.otherModifiers(row, operands));

  const rank = ({ name }: Modifier): number => {
    if (!row.format.startsWith("VOP")) return family.memoryOrder(row).indexOf(name);
    if (name === "fi") return probed.fullText.length;
    if (name === "op_sel" && row.format === "VOP3PX2") return 0;
    const shown = name === "omod" ? "mul" : name === "dpp_ctrl" ? "(quad_perm|/\\*)" : name;
    return probed.fullText.search(new RegExp(` ${shown}(:| |$)`));
  };
  return modifiers.filter((found) => rank(found) >= 0).sort((a, b) => rank(a) - rank(b));
}
