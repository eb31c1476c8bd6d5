/**
 * A thin view of one instruction. Passes and scripts get it as the `Instruction` of `passes/instruction.ts`, which
 * documents what they may use. The other members are the engine's. The view of a loop is here too, as each leads to the
 * other.
 *
 * @module
 */

import { fieldOf, operandCode, operandOf, readField, writeField } from "../isa/fields.ts";
import { printInstruction } from "../isa/print.ts";
import {
  Access,
  effectAccess,
  effectCount,
  effectFirst,
  Flow,
  type Opcode,
  ScalarEffect,
  Trait,
} from "../isa/types.ts";
import { cached, entryOf } from "../support/cached.ts";
import { agprBase } from "./agprs.ts";
import { bankModes, physicalVgpr } from "./banks.ts";
import { BlockFlag, type CodeFunction, NO_BLOCK } from "./graph.ts";
import { scalarLiveness } from "./liveness.ts";
import { type BlockLoop, type LoopForest, loopForest } from "./loops.ts";
import { classOf, type InstructionClass } from "./mix.ts";
import {
  decodeOperands,
  type InstructionOperand,
  type NamedRegisters,
  rangesMayOverlap,
  registersNamed,
} from "./operands.ts";
import type { Program } from "./program.ts";
import { emptySet, hasAnyOf, hasRegister } from "./scalar_set.ts";
import { traitBit, type TraitName } from "./traits.ts";
import { vectorLiveness, VGPR_SET_WORDS } from "./vector_liveness.ts";
import { mayBeIndexed } from "./vector_modes.ts";

/**
 * Where execution goes after an instruction. A `jump` is always taken, and a `branch` on a condition. A `return` is any
 * jump whose target is not known.
 */
export type FlowName = "next" | "jump" | "branch" | "call" | "return" | "trap" | "end";
/** A kernel's launch, a call or a jump that is not known, or a symbol's name for the place. */
export type EntryKind = "launch" | "call" | "symbol";

/** By number, in ascending order. VGPRs are numbered through all banks. */
export interface LiveRegisters {
  readonly sgprs: readonly number[];
  readonly vgprs: readonly number[];
  readonly agprs: readonly number[];
}

const FLOW_NAMES: Readonly<Record<number, FlowName>> = {
  [Flow.Next]: "next",
  [Flow.Branch]: "jump",
  [Flow.ConditionalBranch]: "branch",
  [Flow.Call]: "call",
  [Flow.IndirectCall]: "call",
  [Flow.IndirectJump]: "jump",
  [Flow.RelativeJump]: "jump",
  [Flow.End]: "end",
  [Flow.Trap]: "trap",
  [Flow.Leave]: "return",
  [Flow.Fault]: "end",
} satisfies Record<Flow, FlowName>;

const ENTRY_FLAGS: readonly (readonly [number, EntryKind])[] = [
  [BlockFlag.KernelEntry, "launch"],
  [BlockFlag.CallableEntry, "call"],
  [BlockFlag.Named, "symbol"],
];

export class Instruction {
  #operands: Readonly<Record<string, InstructionOperand>> | undefined;

  constructor(readonly program: Program, readonly index: number, readonly block: number = program.blockOf(index)) {}

  get opcode(): Opcode {
    return this.program.isa.opcode(this.program.ids[this.index]);
  }

  get name(): string {
    return this.program.isa.name(this.program.ids[this.index]);
  }

  get class(): InstructionClass {
    return classOf(this.program.isa, this.program.ids[this.index]);
  }

  get role(): number {
    return this.program.roleOf(this.index);
  }

  get address(): number {
    return this.program.addressOf(this.index);
  }

  get position(): number {
    return this.index;
  }

  get isAdded(): boolean {
    return this.program.isAdded(this.index);
  }

  get previous(): Instruction | undefined {
    const { program, index, block } = this;
    return index > program.blockStarts[block] ? new Instruction(program, index - 1, block) : undefined;
  }

  get next(): Instruction | undefined {
    const { program, index, block } = this;
    return index + 1 < program.blockStarts[block + 1] ? new Instruction(program, index + 1, block) : undefined;
  }

  get following(): Instruction | undefined {
    return this.next ?? (this.index + 1 < this.program.length ? this.#firstOf(this.block + 1) : undefined);
  }

  get successors(): Instruction[] {
    const next = this.next;
    if (next !== undefined) return [next];
    const { graph } = this.program;
    const [fallen, taken] = [graph.next[this.block], graph.taken[this.block]];
    const successors = fallen === NO_BLOCK ? [] : [this.#firstOf(fallen)];
    if (taken !== NO_BLOCK && taken !== fallen) successors.push(this.#firstOf(taken));
    return successors;
  }

  get predecessors(): Instruction[] {
    const previous = this.previous;
    if (previous !== undefined) return [previous];
    const { program, program: { graph, blockStarts } } = this;
    const blocks = Array.from(
      { length: graph.predecessorCount(this.block) },
      (_, n) => graph.predecessor(this.block, n),
    );
    return [...new Set(blocks)].map((block) => new Instruction(program, blockStarts[block + 1] - 1, block));
  }

  get flow(): FlowName {
    const { isa, ids, graph } = this.program;
    const flow = isa.flow[ids[this.index]];
    return flow === Flow.IndirectJump && graph.flags[this.block] & BlockFlag.Returns ? "return" : FLOW_NAMES[flow];
  }

  get entries(): EntryKind[] {
    const { graph, blockStarts } = this.program;
    const flags = this.index === blockStarts[this.block] ? graph.flags[this.block] : 0;
    return ENTRY_FLAGS.filter(([flag]) => flags & flag).map(([, kind]) => kind);
  }

  get loop(): Loop | undefined {
    const { program, block } = this;
    const loop = loopForest(program.graph, program.functionOf(block)).innermostAt(block);
    return loop && viewOf(program, loop);
  }

  get operands(): Readonly<Record<string, InstructionOperand>> {
    const { isa, space, at, encodings, table: { vectorStarts } } = this.program;
    // An instruction without VGPRs is spared the analysis of banks.
    const encoding = encodings[this.index];
    const hasVgprs = vectorStarts[encoding] < vectorStarts[encoding + 1];
    const [mode, agprs] = hasVgprs ? [this.bankMode, this.#agprBase] : [0, 0];
    return this.#operands ??= decodeOperands(isa, this.opcode, space.words, at[this.index], mode, agprs);
  }

  get bankMode(): number {
    return bankModes(this.program)[this.index];
  }

  word(n: number): number {
    return this.program.space.words[this.program.at[this.index] + n];
  }

  words(): Uint32Array {
    const words = new Uint32Array(this.program.wordCount(this.index));
    for (let n = 0; n < words.length; n++) words[n] = this.word(n);
    return words;
  }

  with(fields: Readonly<Record<string, number>>): Uint32Array {
    const words = this.words();
    for (const name in fields) writeField(fieldOf(this.opcode, name), words, 0, fields[name]);
    return words;
  }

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

  is(trait: TraitName): boolean {
    return (this.#traits & traitBit(trait)) !== 0;
  }

  reads(register: string | number): boolean {
    return this.#uses(register, ScalarEffect.Reads, Access.Read);
  }

  writes(register: string | number): boolean {
    return this.#uses(register, ScalarEffect.Writes, Access.Write);
  }

  liveBefore(): LiveRegisters {
    return this.#listLive(scalarLiveness(this.program).before(this.index, emptySet()), this.#vgprsBefore());
  }

  liveAfter(): LiveRegisters {
    return this.#listLive(scalarLiveness(this.program).after(this.index, emptySet()), this.#vgprsAfter());
  }

  isLiveBefore(register: string | number): boolean {
    const { isVector, first, count } = this.#named(register);
    const live = isVector ? this.#vgprsBefore() : scalarLiveness(this.program).before(this.index, emptySet());
    return hasAnyOf(live, first, count);
  }

  isLiveAfter(register: string | number): boolean {
    const named = this.#named(register);
    if (named.isVector) return hasAnyOf(this.#vgprsAfter(), named.first, named.count);
    for (let scalar = named.first; scalar < named.first + named.count; scalar++) {
      if (scalarLiveness(this.program).isLiveAfter(this.index, scalar)) return true;
    }
    return false;
  }

  text(): string {
    return printInstruction(this.program.isa, this.program.space.words, this.program.at[this.index]);
  }

  get #traits(): number {
    return this.program.isa.traits[this.program.ids[this.index]];
  }

  get #agprBase(): number {
    return agprBase(this.program, this.block);
  }

  #named(register: string | number): NamedRegisters {
    const named = registersNamed(register);
    return named.isAgpr ? { ...named, first: this.#agprBase + named.first } : named;
  }

  #firstOf(block: number): Instruction {
    return new Instruction(this.program, this.program.blockStarts[block], block);
  }

  #uses(register: string | number, scalarSet: number, access: number): boolean {
    const { program, index } = this;
    const named = this.#named(register);
    if (!named.isVector) return program.hasScalar(index, scalarSet, named.first, named.count);
    const { vectorStarts, vectorEffects } = program.table;
    const encoding = program.encodings[index];
    return vectorEffects.subarray(vectorStarts[encoding], vectorStarts[encoding + 1]).some((effect) => {
      if (!(effectAccess(effect) & access)) return false;
      if (this.#traits & Trait.IndexedVgpr) return true;
      const first = physicalVgpr(effect, this.bankMode, this.#agprBase);
      if (mayBeIndexed(program, index)) return named.first + named.count > first!;
      const range = {
        first: first ?? effectFirst(effect),
        count: effectCount(effect),
        isPhysical: first !== undefined,
      };
      return rangesMayOverlap(range, named);
    });
  }

  #vgprsBefore(): Int32Array {
    return vectorLiveness(this.program).before(this.index, true);
  }

  #vgprsAfter(): Int32Array {
    const isOpen = this.next === undefined && this.program.graph.flags[this.block] & BlockFlag.Open;
    const live = new Int32Array(VGPR_SET_WORDS).fill(isOpen ? -1 : 0);
    for (const successor of this.successors) successor.#vgprsBefore().forEach((bits, word) => live[word] |= bits);
    return live;
  }

  #listLive(scalars: Int32Array, vectors: Int32Array): LiveRegisters {
    const { sgprCount, vgprCount, agprCount } = this.program.isa.registers;
    const list = (set: Int32Array, first: number, length: number): number[] =>
      Array.from({ length }, (_, n) => n).filter((n) => hasRegister(set, first + n));
    return {
      sgprs: list(scalars, 0, sgprCount),
      vgprs: list(vectors, 0, vgprCount),
      agprs: list(vectors, this.#agprBase, agprCount),
    };
  }
}

export class Loop {
  readonly #program: Program;
  readonly #forest: LoopForest;
  readonly #loop: BlockLoop;

  constructor(program: Program, loop: BlockLoop) {
    this.#program = program;
    this.#forest = loopForest(program.graph, program.functionOf(loop.header));
    this.#loop = loop;
  }

  get header(): Instruction {
    return this.#firstOf(this.#loop.header);
  }

  get depth(): number {
    return this.#loop.depth;
  }

  get parent(): Loop | undefined {
    return this.#loop.parent && viewOf(this.#program, this.#loop.parent);
  }

  get children(): Loop[] {
    return this.#loop.children.map((child) => viewOf(this.#program, child));
  }

  get blockStarts(): Instruction[] {
    return this.#forest.blocksOf(this.#loop).map((block) => this.#firstOf(block));
  }

  contains({ program, block }: Instruction): boolean {
    return program.graph === this.#program.graph && this.#forest.contains(this.#loop, block);
  }

  *instructions(): Generator<Instruction> {
    for (const start of this.blockStarts) {
      for (let at: Instruction | undefined = start; at !== undefined; at = at.next) yield at;
    }
  }

  #firstOf(block: number): Instruction {
    return new Instruction(this.#program, this.#program.blockStarts[block], block);
  }
}

const loopViews = cached((_: Program) => new Map<BlockLoop, Loop>());

function viewOf(program: Program, loop: BlockLoop): Loop {
  return entryOf(loopViews(program), loop, () => new Loop(program, loop));
}

/** Each comes directly before those inside it. */
export function loopsOf(program: Program, code: CodeFunction): Loop[] {
  return loopForest(program.graph, code).loops.map((loop) => viewOf(program, loop));
}
