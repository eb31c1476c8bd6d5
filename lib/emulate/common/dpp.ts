/**
 * DPP: the first source of a vector instruction comes from another lane.
 *
 * @module
 */

import { hex } from "../../support/text.ts";
import { Stop } from "../fault.ts";
import type { Instruction } from "../instruction.ts";
import { MOST_LANES, type RowReader, spareRow } from "../operands.ts";
import type { Wave } from "../wave.ts";
import { generationOf } from "./generations.ts";

/** The lane of its row that a lane reads; outside 0 to 15 if there is none. */
function sourceInRow(control: number, lane: number): number {
  const amount = control & 15;
  if (control < 0x100) return lane & 12 | control >> 2 * (lane & 3) & 3;
  if (control === 0x140) return lane ^ 15;
  if (control === 0x141) return lane ^ 7;
  switch (control >> 4) {
    case 0x10:
      return lane + amount;
    case 0x11:
      return lane - amount;
    case 0x12:
      return lane - amount & 15;
    case 0x15:
      return amount;
    default:
      throw new Stop("illegal-instruction", `${hex(control)} is no DPP control`);
  }
}

/** The lane that each lane reads, or -1. */
function sourcesOf(instruction: Instruction): number[] {
  const selectors = instruction.field("dpp8"), control = instruction.field("dpp_ctrl");
  return Array.from({ length: MOST_LANES }, (_, lane) => {
    if (instruction.opcode.dpp === "dpp8") return lane & ~7 | selectors >> 3 * (lane & 7) & 7;
    const own = generationOf(instruction).dppSource(control, lane);
    if (own !== undefined) return own;
    const source = sourceInRow(control, lane & 15);
    return source >> 4 === 0 ? lane & ~15 | source : -1;
  });
}

function supplier(instruction: Instruction): (wave: Wave, lane: number) => number {
  const sources = sourcesOf(instruction), fetchesInactive = instruction.field("fi") === 1;
  return (wave, lane) => sources[lane] >= 0 && (fetchesInactive || wave.isActive(sources[lane])) ? sources[lane] : -1;
}

/** What the instruction sees of its first source, DPP or not. */
export function throughDpp(instruction: Instruction, read: RowReader): RowReader {
  if (instruction.opcode.dpp === "none") return read;
  const supplierOf = supplier(instruction);
  return (wave, word) => {
    const row = read(wave, word), moved = spareRow();
    for (let lane = 0; lane < wave.size; lane++) {
      const source = supplierOf(wave, lane);
      moved[lane] = source < 0 ? 0 : row[source];
    }
    return moved;
  };
}

/** The lanes that the instruction writes, DPP or not. */
export function writtenLanes(instruction: Instruction): (wave: Wave) => readonly number[] {
  if (instruction.opcode.dpp !== "dpp16") return (wave) => wave.activeLanes();
  const rows = instruction.field("row_mask"), banks = instruction.field("bank_mask");
  const supplierOf = supplier(instruction), takesZero = instruction.field("bound_ctrl") === 1;
  return (wave) =>
    wave.activeLanes().filter((lane) =>
      rows >> (lane >> 4) & banks >> (lane >> 2 & 3) & 1 && (takesZero || supplierOf(wave, lane) >= 0)
    );
}
