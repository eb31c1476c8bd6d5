/**
 * The two bits of MODE that change what vector instructions do: VSKIP, and GPR indexing.
 *
 * @module
 */

import { isAgpr } from "../../isa/fields.ts";
import { BankSlot, M0 } from "../../isa/registers.ts";
import { Trait } from "../../isa/types.ts";
import { immediate } from "../common/control.ts";
import { Stop } from "../fault.ts";
import type { Instruction } from "../instruction.ts";
import { scalarReader } from "../operands.ts";
import { byName, type Semantics } from "../semantics.ts";
import type { Wave, WaveRules } from "../wave.ts";

const INDEXING = 1 << 27;
const SKIPPING = 1 << 28;

/** In M0: the index, and a bit for each `BankSlot` that it applies to. */
const INDEX_BITS = 0xff;
const SLOT_SHIFT = 12;

/** By `BankSlot`. */
const OPERAND_NAMES = ["src0", "src1", "src2", "vdst"];

function indexFor(m0: number, slot: number): number {
  return m0 >> SLOT_SHIFT + slot & 1 && m0 & INDEX_BITS;
}

/** AGPRs are indexed like VGPRs, as AITER's kernels expect. A wave keeps one offset for them all. */
function agprIndex(m0: number, { opcode, words }: Instruction): number {
  const [first = 0, ...others] = opcode.operands.filter((operand) => isAgpr(operand, words, 0))
    .map(({ name }) => indexFor(m0, OPERAND_NAMES.indexOf(name)));
  if (others.every((index) => index === first)) return first;
  throw new Stop("unmodelled", "GPR indexing applies to only some of the instruction's AGPRs");
}

export const VECTOR_MODES: WaveRules["vectorModes"] = {
  bits: INDEXING | SKIPPING,
  prepare({ mode, sgprs, vgprOffsets, options }, instruction) {
    const { traits } = instruction.opcode, m0 = mode & INDEXING && traits & Trait.Valu ? sgprs[M0] : 0;
    if (mode & SKIPPING && traits & (Trait.Valu | Trait.Vmem | Trait.Lds)) return false;
    for (let slot = 0; slot < BankSlot.None; slot++) vgprOffsets[slot] = indexFor(m0, slot);
    vgprOffsets[BankSlot.Accumulator] = (options.accumOffset ?? 0) + (m0 && agprIndex(m0, instruction));
    return true;
  },
};

function setSlots(wave: Wave, slots: number): void {
  wave.writeScalar(M0, wave.readScalar(M0) & ~(15 << SLOT_SHIFT) | (slots & 15) << SLOT_SHIFT);
}

function indexSetter(instruction: Instruction): (wave: Wave) => void {
  const read = scalarReader(instruction, instruction.operand("src0"));
  return (wave) => wave.writeScalar(M0, wave.readScalar(M0) & ~INDEX_BITS | read(wave, 0) & INDEX_BITS);
}

export const modeSwitches: Semantics = byName({
  s_set_gpr_idx_on(instruction) {
    const setIndex = indexSetter(instruction), slots = instruction.code(instruction.operand("src1"));
    return (wave) => {
      setIndex(wave);
      setSlots(wave, slots);
      wave.mode |= INDEXING;
    };
  },
  s_set_gpr_idx_idx: indexSetter,
  s_set_gpr_idx_mode: (instruction) => (wave) => setSlots(wave, immediate(instruction)),
  s_set_gpr_idx_off: () => (wave) => wave.mode &= ~INDEXING,
  s_setvskip(instruction) {
    const [readMask, readBit] = instruction.opcode.operands.map((operand) => scalarReader(instruction, operand));
    return (wave) => wave.mode = wave.mode & ~SKIPPING | (readMask(wave, 0) >> readBit(wave, 0) & 1) * SKIPPING;
  },
});
