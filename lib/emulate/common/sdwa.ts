/**
 * SDWA: a vector instruction reads a byte or a half of each source, and may write one of its result.
 *
 * @module
 */

import { findField } from "../../isa/fields.ts";
import type { Operand } from "../../isa/types.ts";
import { lowBits, signExtend } from "../arithmetic.ts";
import { Stop } from "../fault.ts";
import type { Instruction } from "../instruction.ts";
import { type RowReader, spareRow, vgprNumber } from "../operands.ts";
import type { Wave } from "../wave.ts";

const WHOLE = 6;
const Unused = { Pad: 0, SignExtend: 1, Preserve: 2 } as const;

/** Undefined for a whole register, which is all that other encodings have. */
function partOf(instruction: Instruction, field: string): { shift: number; width: number } | undefined {
  const selector = findField(instruction.opcode, field) ? instruction.field(field) : WHOLE;
  if (selector > WHOLE) throw new Stop("illegal-instruction", `${selector} is no value of ${field}`);
  if (selector === WHOLE) return undefined;
  return selector < 4 ? { shift: 8 * selector, width: 8 } : { shift: 16 * (selector - 4), width: 16 };
}

/** What the instruction sees of a source, SDWA or not. */
export function throughSdwa(instruction: Instruction, operand: Operand, read: RowReader): RowReader {
  const part = partOf(instruction, `${operand.name}_sel`);
  if (!part) return read;
  const extend = instruction.bit(operand.sext) ? signExtend : lowBits;
  return (wave, word) => {
    const row = read(wave, word), parts = spareRow();
    for (let lane = 0; lane < wave.size; lane++) parts[lane] = extend(row[lane] >> part.shift, part.width);
    return parts;
  };
}

type Store = (wave: Wave, lanes: readonly number[]) => void;

/** Moves what `store` writes to the low bits of the result into the selected part, SDWA or not. */
export function intoSdwaPart(instruction: Instruction, result: Operand, store: Store): Store {
  const part = partOf(instruction, "dst_sel"), unused = instruction.field("dst_unused");
  if (!part) return store;
  const number = vgprNumber(instruction, result), { shift, width } = part;
  const extend = unused === Unused.SignExtend ? signExtend : lowBits;
  const kept = unused === Unused.Preserve ? ~(lowBits(-1, width) << shift) : 0;
  return (wave, lanes) => {
    const row = wave.writeVector(number(wave)), old = spareRow();
    old.set(row);
    store(wave, lanes);
    for (const lane of lanes) row[lane] = old[lane] & kept | extend(row[lane], width) << shift;
  };
}
