/**
 * An instruction, as passes and scripts see it. The engine's own objects have these types, and more members that may
 * change between releases.
 *
 * @module
 */

import { agprBase } from "../analysis/agprs.ts";
import type { EntryKind, FlowName, Instruction as EngineInstruction, LiveRegisters } from "../analysis/instruction.ts";
import { emptyMix, INSTRUCTION_CLASSES, type InstructionClass, type InstructionMix } from "../analysis/mix.ts";
import type { InstructionOperand as Operand } from "../analysis/operands.ts";
import { traitBit, type TraitName } from "../analysis/traits.ts";
import type { EncodingTable } from "../isa/encodings.ts";
import type { Opcode as TableOpcode } from "../isa/types.ts";
import { cached } from "../support/cached.ts";

export { INSTRUCTION_CLASSES };
export type { EntryKind, FlowName, InstructionClass, InstructionMix, LiveRegisters, Operand, TraitName };

/** An operation in one encoding. */
export interface Opcode {
  /** `v_add_f32`, whatever the encoding. */
  readonly name: string;
  /** As LLVM prints it: `v_add_f32_e64`. */
  readonly mnemonic: string;
  /** `SOP1`, `VOP3`, `DS`, `VGLOBAL`... */
  readonly format: string;
  /** The value of the opcode field. In a scaled WMMA, that of the body. */
  readonly code: number;
  /** Its length in words. Any literal comes after those. */
  readonly words: number;
  readonly dpp: "none" | "dpp8" | "dpp16";
  /** In assembly order, each with its usual or its greatest width in words. */
  readonly operands: readonly { readonly name: string; readonly words: number }[];
  /** The operands and modifiers that `Instruction.field()` can read. */
  readonly fields: readonly { readonly name: string }[];
}

/**
 * Registers by name: `s4`, `s[4:5]`, `v300`, `v[8:15]`, `a7`, `vcc`, `vcc_lo`, `exec`, `scc`, `m0`. VGPRs are numbered through
 * all banks. A number is a scalar register: 0 to 105 for SGPRs, 106 for VCC, 124 for SCC, 125 for M0.
 */
export type Register = string | number;

export interface Instruction {
  readonly opcode: Opcode;
  /** The opcode's name. */
  readonly name: string;
  /** The unit that it keeps busy: one of `INSTRUCTION_CLASSES`. */
  readonly class: InstructionClass;
  /** By LLVM's name, in assembly order: `operands.vdst`. One that is switched off is missing. */
  readonly operands: Readonly<Record<string, Operand>>;
  /** The VGPR banks in which it runs, as `s_set_vgpr_msb` sets them; 256 or more where paths disagree. */
  readonly bankMode: number;

  /** In the input. Code that a pass added has the address of the instruction that it was added for. */
  readonly address: number;
  /** Counts the instructions in address order, so it tells them apart. It holds only until the pass has run. */
  readonly position: number;
  /** Whether an earlier pass added it. */
  readonly isAdded: boolean;

  /** Its neighbours in its basic block. */
  readonly previous: Instruction | undefined;
  readonly next: Instruction | undefined;
  /** The next in address order, in whichever block. */
  readonly following: Instruction | undefined;
  /** What may run directly before and after it, within its function. A call leads to the instruction after it. */
  readonly predecessors: readonly Instruction[];
  readonly successors: readonly Instruction[];
  readonly flow: FlowName;
  /** The ways into it from outside its function. */
  readonly entries: readonly EntryKind[];
  /** The innermost loop that it is in. */
  readonly loop: Loop | undefined;

  is(trait: TraitName): boolean;
  /** Whether it may read any of the registers, even without naming them. What a callee does is not counted. */
  reads(register: Register): boolean;
  writes(register: Register): boolean;
  /** Whether some path may read any of the registers afterwards, before writing it. */
  isLiveAfter(register: Register): boolean;
  /** The same from just before it. */
  isLiveBefore(register: Register): boolean;
  /** All such registers. A vector register is live if any lane of it is, and before a call or a return all are. */
  liveBefore(): LiveRegisters;
  liveAfter(): LiveRegisters;

  /** In LLVM's syntax. */
  text(): string;
  /** The raw bits of an operand or modifier, by LLVM's name for it: `vdst`, `src0`, `offset`, `simm16`. */
  field(name: string): number;
  /** One word of its encoding. */
  word(n: number): number;
  /** A copy of its encoding. */
  words(): Uint32Array;
  /** A copy of its encoding, with other raw bits in some fields: `with({ offset: 16 })`. */
  with(fields: Readonly<Record<string, number>>): Uint32Array;
}

/**
 * Blocks of one function that can all reach each other. Loops that share a header are one loop. Until a pass has run,
 * the same loop is the same value.
 */
export interface Loop {
  /** Where it is entered. Of a loop with several ways in, one of them. */
  readonly header: Instruction;
  /** 1 for an outermost loop. */
  readonly depth: number;
  readonly parent: Loop | undefined;
  /** The loops directly inside it, by the address of their headers. */
  readonly children: readonly Loop[];
  /** The first instruction of each of its blocks, in address order. Here and below, the loops inside it count. */
  readonly blockStarts: readonly Instruction[];
  contains(instruction: Instruction): boolean;
  /** In address order. */
  instructions(): Iterable<Instruction>;
}

/**
 * Counts instructions by class. With `weightOf`, each counts so many times, such as how often it ran.
 *
 * ```ts
 * import { instructionMix, open } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const [kernel] = (await open("fixtures/kernels/lds.O2.co")).select({ name: "tiled_product" });
 * assert.ok(instructionMix(kernel.loops[0].instructions()).lds > 0);
 * ```
 */
export function instructionMix(
  instructions: Iterable<Instruction>,
  weightOf: (instruction: Instruction) => number = () => 1,
): InstructionMix {
  const mix = emptyMix();
  for (const instruction of instructions) mix[instruction.class] += weightOf(instruction);
  return mix;
}

/** `Instruction.is` for an opcode, as a pass's `matches` needs. */
export function hasTrait(opcode: Opcode, trait: TraitName): boolean {
  return ((opcode as TableOpcode).traits & traitBit(trait)) !== 0;
}

/** One result, and those for the same encoding in other banks or with other literals. */
interface Memo<Result> {
  readonly mode: number;
  /** The instruction's last two words, which hold any literal. */
  readonly last: number;
  readonly lastButOne: number;
  readonly result: Result;
  older: Memo<Result> | undefined;
}

const MOST_VARIANTS = 16;
/** After this many encodings, a function forgets them all. */
const MOST_MEMOS = 1 << 15;

/**
 * Makes a function remember its result for each distinct instruction, of which large kernels have few. The result may
 * depend on the instruction's words and its `bankMode`, but not on its place, and it must not hold the instruction.
 */
export function memoize<Result>(compute: (instruction: Instruction) => Result): (instruction: Instruction) => Result {
  let lastTable: EncodingTable | undefined;
  /** By encoding. */
  let memos = new Map<number, Memo<Result>>();
  const memosOf = cached((_table: EncodingTable) => new Map<number, Memo<Result>>());
  return (instruction) => {
    const { program, index, block, bankMode } = instruction as EngineInstruction;
    // The numbers of AGPRs depend on the function.
    const mode = bankMode + (agprBase(program, block) << 16);
    const { table, space: { words } } = program;
    if (table !== lastTable) memos = memosOf(lastTable = table);
    const encoding = program.encodings[index];
    const length = table.lengths[encoding];
    const end = program.at[index] + length;
    const last = words[end - 1] | 0;
    const lastButOne = length > 1 ? words[end - 2] | 0 : 0;
    for (let memo = memos.get(encoding), count = 1; memo !== undefined; memo = memo.older, count++) {
      if (memo.mode === mode && memo.last === last && memo.lastButOne === lastButOne) return memo.result;
      if (count === MOST_VARIANTS) memo.older = undefined;
    }
    const ours = memos;
    const result = compute(instruction);
    if (ours.size === MOST_MEMOS) ours.clear();
    ours.set(encoding, { mode, last, lastButOne, result, older: ours.get(encoding) });
    return result;
  };
}
