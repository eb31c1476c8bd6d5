/**
 * A thin view of one instruction, for passes and scripts.
 *
 * @module
 */

import { fieldOf, operandCode, operandOf, readField } from "../isa/fields.ts";
import { printInstruction } from "../isa/print.ts";
import type { Opcode } from "../isa/types.ts";
import { bankModes } from "./banks.ts";
import { scalarLiveness } from "./liveness.ts";
import type { Program } from "./program.ts";

export class Instruction {
  constructor(readonly program: Program, readonly index: number, readonly block: number = program.blockOf(index)) {}

  get opcode(): Opcode {
    return this.program.isa.opcode(this.program.ids[this.index]);
  }

  /** The operation, whatever its encoding. */
  get name(): string {
    return this.program.isa.name(this.program.ids[this.index]);
  }

  get role(): number {
    return this.program.roleOf(this.index);
  }

  /** Its address in the source; for added code, that of the instruction it was added for. */
  get address(): number {
    return this.program.addressOf(this.index);
  }

  /** The instruction before it in its basic block. */
  get previous(): Instruction | undefined {
    const { program, index, block } = this;
    return index > program.blockStarts[block] ? new Instruction(program, index - 1, block) : undefined;
  }

  /** The instruction after it in its basic block. */
  get next(): Instruction | undefined {
    const { program, index, block } = this;
    return index + 1 < program.blockStarts[block + 1] ? new Instruction(program, index + 1, block) : undefined;
  }

  /** The VGPR bank mode in which it runs, in the form of `banks.ts`. */
  get bankMode(): number {
    return bankModes(this.program)[this.index];
  }

  word(n: number): number {
    return this.program.space.words[this.program.at[this.index] + n];
  }

  /** A copy of its words, free to change. */
  words(): Uint32Array {
    const words = new Uint32Array(this.program.wordCount(this.index));
    for (let n = 0; n < words.length; n++) words[n] = this.word(n);
    return words;
  }

  /** The raw bits of an operand or modifier. */
  field(name: string): number {
    return readField(fieldOf(this.opcode, name), this.program.space.words, this.program.at[this.index]);
  }

  /** An operand as a source code: a scalar register below 128, a constant below 256, then the VGPRs of a bank. */
  operand(name: string): number {
    return operandCode(operandOf(this.opcode, name), this.program.space.words, this.program.at[this.index]);
  }

  /** The number of the scalar register that an operand names, or `NO_REGISTER`. */
  scalar(name: string): number {
    return this.program.isa.registers.scalarOf(this.operand(name));
  }

  /** Whether some path reads the scalar register afterwards, before writing it. */
  isLiveAfter(register: number): boolean {
    return scalarLiveness(this.program).isLiveAfter(this.index, register);
  }

  /** In LLVM's syntax. */
  text(): string {
    return printInstruction(this.program.isa, this.program.space.words, this.program.at[this.index]);
  }
}
