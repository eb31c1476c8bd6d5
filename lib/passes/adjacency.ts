/**
 * Where layout may put a jump between two instructions. Some fixes work, or are recognised, only while their
 * instructions touch.
 *
 * @module
 */

import { Instruction } from "../analysis/instruction.ts";
import type { Program } from "../analysis/program.ts";
import { continuesPrologue } from "./entry_prologue.ts";
import { continuesClause } from "./hints.ts";
import { continuesModeWrite } from "./mode_write.ts";
import { clearsLowHalf, continuesTensorGuard } from "./tensor_multicast.ts";
import { continuesWmmaRun } from "./wmma_hazard.ts";
import { M0 } from "../isa/registers.ts";

/** Whether the instruction at `index` must directly follow the one before it in `block`. */
export function mustFollow(program: Program, index: number, block: number): boolean {
  if (index <= program.blockStarts[block] || index >= program.blockStarts[block + 1]) return false;
  if (program.originOf(index) === program.originOf(index - 1)) return true;
  const instruction = new Instruction(program, index, block);
  const previous = new Instruction(program, index - 1, block);
  return continuesWmmaRun(instruction) || continuesModeWrite(previous, instruction) ||
    continuesTensorGuard(previous, instruction) || clearsLowHalf(previous, M0) || continuesClause(instruction) ||
    continuesPrologue(instruction);
}
