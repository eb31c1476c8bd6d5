/**
 * What LLVM's calling convention leaves free in a function whose callers are not known.
 *
 * The stack grows upwards from s32. A function that calls nothing may keep its frame above s32 without moving it, so
 * the free stack starts only after all that the function reaches from there.
 *
 * @module
 */

import { OPENCL_COPY } from "../analysis/exposure.ts";
import { BlockFlag, type CodeFunction } from "../analysis/graph.ts";
import { Instruction } from "../analysis/instruction.ts";
import type { Program } from "../analysis/program.ts";
import { fieldOf, operandOf, operandWords } from "../isa/fields.ts";
import { EXEC_LO } from "../isa/registers.ts";
import { Role } from "../isa/roles.ts";
import { inlineCode, integerOperand, readSignedField } from "../isa/scalar_operands.ts";
import { Flow, Trait } from "../isa/types.ts";

export const STACK_POINTER = 32;
/** The frame pointer and the base pointer. */
const FRAME_POINTERS: readonly number[] = [33, 34];
const RETURN_ADDRESS = 30;
/** A callee may change the VGPRs below this one, in its own lanes. */
export const FIRST_PRESERVED_VGPR = 40;
const SETS_MASK: readonly number[] = [Role.Move32, Role.Move64, Role.SaveExec];

/** Whether a callee may change an SGPR that holds no argument or result: s40 to s47, s56 to s63, and so on to s95. */
export function isCallerSavedSgpr(register: number): boolean {
  return register >= 40 && register < 96 && register % 16 >= 8;
}

/** Whether a function leaves only as the convention has it return. A tail call may pass on arguments unread. */
export function returnsByConvention(program: Program, { blocks }: CodeFunction): boolean {
  const exits = blocks.filter((block) => program.graph.flags[block] & BlockFlag.Returns);
  return exits.length > 0 && exits.every((block) => {
    const exit = new Instruction(program, program.blockStarts[block + 1] - 1, block);
    return exit.opcode.flow === Flow.IndirectJump && exit.scalar("src0") === RETURN_ADDRESS;
  });
}

function* instructionsOf(program: Program, { blocks }: CodeFunction): Generator<Instruction> {
  for (const block of blocks) {
    for (let index = program.blockStarts[block]; index < program.blockStarts[block + 1]; index++) {
      yield new Instruction(program, index, block);
    }
  }
}

/** The constant that an instruction adds to s32, if it does that. */
function addedToStackPointer(instruction: Instruction): number | undefined {
  if (instruction.role === Role.AddShort) return instruction.word(0) << 16 >> 16;
  if (instruction.role !== Role.AddSigned || instruction.scalar("src0") !== STACK_POINTER) return undefined;
  const constant = integerOperand(instruction.operand("src1"), instruction.words(), 0);
  return constant === undefined ? undefined : constant | 0;
}

function movesFramePointer(instruction: Instruction): boolean {
  return instruction.role === Role.Move32 &&
    ["sdst", "src0"].some((name) => FRAME_POINTERS.includes(instruction.scalar(name)));
}

/** How far above s32 the free stack starts, wherever the function is; undefined if its code does not show that. */
export function frameEnd(program: Program, code: CodeFunction): number | undefined {
  if (!returnsByConvention(program, code)) return undefined;
  let reserved = 0;
  let base = 0;
  let reach = 0;
  let takesAddress = false;
  for (const instruction of instructionsOf(program, code)) {
    const { opcode } = instruction;
    const isScratch = (opcode.traits & Trait.Private) !== 0;
    if (isScratch && !FRAME_POINTERS.includes(instruction.scalar("saddr"))) {
      const width = opcode.traits & Trait.IndexedVgpr ? 128 : 16;
      reach = Math.max(reach, readSignedField(fieldOf(opcode, "offset"), instruction.words(), 0) + width);
    }
    if (!program.namesScalar(instruction.index, STACK_POINTER)) continue;
    if (isScratch && operandWords(operandOf(opcode, "vaddr"), instruction.words(), 0) === 0) continue;
    const added = addedToStackPointer(instruction);
    if (added === undefined && !movesFramePointer(instruction)) return undefined;
    if (added !== undefined && instruction.scalar("sdst") === STACK_POINTER) reserved += Math.max(added, 0);
    else {
      takesAddress = true;
      base = Math.max(base, added ?? 0);
    }
  }
  // An address in a frame that was not reserved may be that of an array of any length.
  return takesAddress && reserved === 0 ? undefined : reserved + base + reach;
}

/**
 * Whether the VGPRs that a callee may change hold nothing for the caller, in the lanes that a function runs in. That is
 * known of clang's copy of an OpenCL kernel, which has no result, as long as it calls nothing and switches no further
 * lanes on.
 */
export function returnsNothing(program: Program, code: CodeFunction): boolean {
  const { object, graph, blockStarts } = program;
  const entry = program.addressOf(blockStarts[code.blocks[0]]);
  const setsAllLanes = (instruction: Instruction): boolean =>
    SETS_MASK.includes(instruction.role) && instruction.operand("src0") === inlineCode(-1) &&
    program.namesScalar(instruction.index, EXEC_LO);
  return object.symbols.some(({ name, address }) => address === entry && name.startsWith(OPENCL_COPY)) &&
    returnsByConvention(program, code) && !code.blocks.some((block) => graph.flags[block] & BlockFlag.Calls) &&
    !code.blocks.slice(1).some((block) => graph.flags[block] & BlockFlag.Named) &&
    ![...instructionsOf(program, code)].some(setsAllLanes);
}
