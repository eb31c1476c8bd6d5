/**
 * Merges LLVM's opcodes into table rows, and classifies each row.
 *
 * @module
 */

import { EXEC_LO, FLAT_SCRATCH_LO, M0, SCC, VCC_LO } from "../../../lib/isa/registers.ts";
import { Role } from "../../../lib/isa/roles.ts";
import { Variant } from "../../../lib/isa/schema.ts";
import { Access, Flow, type ImplicitUse, topOf, Trait, withoutSuffix } from "../../../lib/isa/types.ts";
import type { Draft, Identity } from "./draft.ts";
import type { Family } from "./family.ts";
import { modifiersOf } from "./modifiers.ts";
import { completeTypes, operandsOf } from "./operands.ts";
import { type Probed, wordsOf } from "./probe.ts";

function identify(family: Family, probed: Probed, processor: string, waveSize: number): Identity {
  const words = wordsOf(probed);
  const isScaled = words.length === 4;
  const top = topOf(words[0]);
  const encodings = family.encodings(processor);
  const encoding = encodings.findIndex((
    { format, firstTop, lastTop, select: { mask, value } = { mask: 0, value: 0 } },
  ) => isScaled ? format === "VOP3PX2" : firstTop <= top && top <= lastTop && (words[0] & mask) === value);
  if (encoding < 0) throw new Error(`${probed.llvmName} has no known format`);
  const { format, opcodeShift, opcodeWidth } = encodings[encoding];
  const mnemonic = probed.text.split(" :: ").map((half) => half.split(" ")[0]).join(" :: ");
  const name = withoutSuffix(mnemonic);
  const isDpp = probed.llvmName.includes("_dpp");
  let variant: number = isDpp ? (probed.llvmName.includes("_dpp8") ? Variant.Dpp8 : Variant.Dpp16) : Variant.Plain;
  const isSdwa = probed.llvmName.includes("_sdwa");
  if (isSdwa) variant = Variant.Sdwa;
  if (isScaled && (words[0] >>> 16 & 255) === family.scale16Prefix) variant = Variant.Scale16;
  const code = words[opcodeShift >> 5] >>> opcodeShift & (1 << opcodeWidth) - 1;
  const suffix = mnemonic.slice(name.length);
  return { probed, name, suffix, format, encoding, code, variant, isDpp, isSdwa, processor, waveSize };
}

function implicitUses({ probed, waveSize }: Identity, sgprCount: number): ImplicitUse[] {
  const registers = {
    VCC: VCC_LO,
    SCC,
    M0,
    EXEC: EXEC_LO,
    ...sgprCount <= FLAT_SCRATCH_LO && { FLAT_SCR: FLAT_SCRATCH_LO },
  };
  return Object.entries(registers).map(([name, first]) => ({
    first,
    // LLVM names the whole pair in either wave size.
    count: first === VCC_LO || first === EXEC_LO ? waveSize / 32 : first === FLAT_SCRATCH_LO ? 2 : 1,
    access: (probed.uses.includes(name) ? Access.Read : 0) | (probed.defines.includes(name) ? Access.Write : 0),
  })).filter(({ access }) => access !== 0);
}

/** Sorted by name, and within a name the plain encodings first, the shortest first. */
export function draftRows(family: Family, all: readonly Probed[], processor: string, waveSize: number): Draft[] {
  const chosen = new Map<string, Identity>();
  for (const probed of family.select(all, processor)) {
    const row = identify(family, probed, processor, waveSize);
    const key = `${row.format} ${row.encoding} ${row.code} ${row.variant}`;
    const rival = chosen.get(key);
    if (rival !== undefined && rival.name !== row.name) {
      throw new Error(`${rival.name} and ${row.name} are both ${key}`);
    }
    if (rival === undefined || family.generality(probed) > family.generality(rival.probed)) chosen.set(key, row);
  }

  const anyTuple = !all.some(({ operands }) => operands.some((operand) => operand.class?.endsWith("Align2")));
  const { sgprCount } = family.registers(processor, waveSize);
  const rows = [...chosen.values()].map((row): Draft => {
    const operands = operandsOf(family, row, anyTuple);
    return { ...row, operands, modifiers: modifiersOf(family, row, operands), implicit: implicitUses(row, sgprCount) };
  });
  const order = (row: Draft) =>
    (row.isDpp || row.isSdwa ? 100 : 0) + 4 * row.probed.bytes + (row.format === "VOPD3" ? 1 : 0) + row.variant;
  rows.sort((a, b) => a.name === b.name ? order(a) - order(b) || a.encoding - b.encoding : a.name < b.name ? -1 : 1);

  const widest = new Map(rows.filter((row) => /^VOP3/.test(row.format) && !row.isDpp).map((row) => [row.name, row]));
  for (const row of rows) {
    completeTypes(family, row, row.operands, widest.get(row.name)?.operands ?? []);
    for (const { names, apply } of family.corrections) {
      if (row.name.split(" :: ").some((half) => names.test(half))) apply(row);
    }
  }
  return rows;
}

export function roleOf(family: Family, name: string): Role {
  const found = Object.entries(family.roles).find(([, names]) => names.test(name));
  return found === undefined ? Role.None : Role[found[0] as keyof typeof Role];
}

export function flowOf(family: Family, row: Draft): Flow {
  return family.flows.find(([names]) => names.test(row.name))?.[1] ?? Flow.Next;
}

const TRAITS_BY_FORMAT: readonly (readonly [RegExp, number])[] = [
  [/^SOP/, Trait.Salu],
  [/^VOP/, Trait.Valu],
  [/^SMEM/, Trait.Smem],
  [/^DS/, Trait.Lds],
  [/^VIMAGE/, Trait.Tensor],
  [/./, Trait.Vmem],
];

export function traitsOf(family: Family, row: Draft): number {
  let traits = TRAITS_BY_FORMAT.find(([formats]) => formats.test(row.format))![1];
  if (!(traits & (Trait.Salu | Trait.Valu)) && !family.movesNoData.test(row.name)) {
    traits |= (row.probed.loads ? Trait.Loads : 0) | (row.probed.stores ? Trait.Stores : 0);
  }
  for (const [names, bits] of family.traits) if (names.test(row.name)) traits |= bits;
  if (row.isSdwa) traits |= Trait.Sdwa;
  if (family.isLdsDma?.(row)) traits |= Trait.LdsDma;
  return row.isDpp ? traits | Trait.CrossLane : traits;
}
