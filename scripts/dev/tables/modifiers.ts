/**
 * Finds an instruction's modifiers, and the bits that modify each source.
 *
 * @module
 */

import { type BitRange, type Modifier, Sizing } from "../../../lib/isa/types.ts";
import { type DraftOperand, type Identity, tokens } from "./draft.ts";
import { operandName, OperandType, type ProbedOperand } from "./probe.ts";

const PLAIN = /^(offset[01]?|clamp|omod|format|dpp.*|.*_mask|bound_ctrl|fi|bitop3|.*_sel|index_key|matrix_.*)$/;
const MEMORY_ORDER = "format idxen offen offset offset0 offset1 scale_offset th scope nv tfe".split(" ");

/** The lists of source modifiers: the operand's member for an element, and the ISA guide's field in a VOP3P. */
const LISTS = {
  op_sel: { member: "opSel", bits: [11, 12, 13] },
  op_sel_hi: { member: "opSelHigh", bits: [59, 60, 14] },
  neg_lo: { member: "neg", bits: [61, 62, 63] },
  neg_hi: { member: "negHigh", bits: [8, 9, 10] },
} as const;
type ListName = keyof typeof LISTS;

function ranges(bits: readonly number[]): BitRange[] {
  const found: { shift: number; width: number }[] = [];
  for (const bit of bits) {
    const last = found.at(-1);
    if (last !== undefined && last.shift + last.width === bit && bit % 32 !== 0) last.width++;
    else found.push({ shift: bit, width: 1 });
  }
  return found;
}

function modifier(name: string, bits: readonly number[]): Modifier {
  return { name, bits: ranges(bits) };
}

function cachePolicy(row: Identity, bits: readonly (readonly number[])[]): Modifier[] {
  const isAtomic = row.name.includes("_atomic_");
  const isStore = row.name.includes("store") || (row.probed.stores && !row.probed.loads);
  const policy = isAtomic ? "atomic" : isStore ? "store" : "load";
  const takesScale = /^(s_load|(flat|global|scratch|cluster)_(load|store|atomic|prefetch))/.test(row.name) &&
    !row.name.includes("addtid");
  const found: Modifier[] = [
    // LLVM fixes the lowest bit in an atomic, where it tells two of its opcodes apart.
    { ...modifier("th", [bits[1][0] - 1, ...bits[1], ...bits[2]]), policy },
    modifier("scope", [...bits[3], ...bits[4]]),
    modifier("nv", bits[5]),
    modifier("scale_offset", takesScale ? bits[11] : []),
  ];
  // LLVM encodes the last two on every processor, but its assembler takes them only on gfx1250.
  return found.slice(0, row.processor === "gfx1250" ? 4 : 2).filter(({ bits }) => bits.length > 0);
}

function listIn(text: string, name: string): string[] | undefined {
  return text.match(new RegExp(` ${name}:\\[(.*?)\\]`))?.[1].split(",");
}

/** Sees what each bit of a source's modifier operand does to the text. */
function readSourceModifiers(
  row: Identity,
  probed: ProbedOperand,
  source: DraftOperand,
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
    source[token.startsWith("-") ? "neg" : token.startsWith("|") ? "abs" : "sext"] = bit;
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
export function modifiersOf(row: Identity, operands: DraftOperand[]): Modifier[] {
  const { probed } = row;
  const modifiers: Modifier[] = [];
  const lists = new Map<ListName, number[]>();
  probed.operands.forEach((operand, index) => {
    if (operand.valueBits === undefined) return;
    const name = operandName(operand);
    const bits = operand.valueBits.flat();
    if (name === "cpol") modifiers.push(...cachePolicy(row, operand.valueBits));
    else if (operand.type === OperandType.Modifiers) {
      const source = operands.find(({ name }) => name === operandName(probed.operands[index + 1]));
      if (source !== undefined) readSourceModifiers(row, operand, source, lists);
    } else if (name === "fi" && probed.llvmName.includes("dpp8")) modifiers.push(modifier(name, [bits[1]]));
    else if (PLAIN.test(name) && bits.length > 0 && !operands.some((other) => other.name === name)) {
      modifiers.push({
        ...modifier(name, bits),
        preset: name.endsWith("_mask") ? 15 : name === "format" ? 1 : undefined,
      });
    }
  });
  for (const [name, elements] of lists) modifiers.push(listModifier(row, name, elements, operands));
  if (row.format === "VBUFFER") modifiers.push(modifier("offen", [62]), modifier("idxen", [63]));
  if (operands.some(({ sizing }) => sizing === Sizing.Tfe)) modifiers.push(modifier("tfe", [22]));

  const rank = ({ name }: Modifier): number => {
    if (!row.format.startsWith("VOP")) return MEMORY_ORDER.indexOf(name);
    if (name === "fi") return probed.fullText.length;
    const shown = name === "omod" ? "mul" : name === "dpp_ctrl" ? "(quad_perm|/\\*)" : name;
    return probed.fullText.search(new RegExp(` ${shown}(:| |$)`));
  };
  return modifiers.filter((found) => rank(found) >= 0).sort((a, b) => rank(a) - rank(b));
}
