/**
 * An object's code by address, as text for people.
 *
 * @module
 */

import { bankModes, bankOf } from "../analysis/banks.ts";
import { type DecodedObject, decodeObject } from "../analysis/decode.ts";
import { type CodeFunction, NO_BLOCK } from "../analysis/graph.ts";
import { ownerName } from "../analysis/names.ts";
import { owners } from "../analysis/owners.ts";
import type { Program } from "../analysis/program.ts";
import { hasDirectTarget } from "../analysis/reach.ts";
import { NO_ENCODING } from "../isa/encodings.ts";
import { printInstruction } from "../isa/print.ts";
import { branchDistance, relativeJumpDistance } from "../isa/scalar_operands.ts";
import { effectSlot, Flow, type Isa } from "../isa/types.ts";
import type { CodeObject, Kernel } from "../object/types.ts";
import { InputError } from "../support/errors.ts";
import { namesMatching, noSuchName } from "../support/kernel_names.ts";
import { findTarget } from "../target/targets.ts";
import { labelAt, type Symbols } from "./labels.ts";
import { vectorEffectsOf } from "./registers.ts";

/** One instruction, or one word that is none. */
export interface Line {
  readonly address: number;
  /** In bytes. */
  readonly size: number;
  /** In LLVM's syntax, with a label for a branch's offset. */
  readonly text: string;
  /** Where it branches, jumps or calls to, if that is known. */
  readonly target?: number;
  /** Set if paths disagree about the bank of one of its VGPRs. */
  readonly hasUnknownBank?: true;
}

export class CodeView {
  readonly decoded: DecodedObject;
  readonly program: Program;
  readonly #names = new Map<number, string[]>();
  /** By word, where jumps and calls through registers go. */
  readonly #indirectTargets = new Map<number, number>();
  readonly #mixesWaveSizes: boolean;

  /** @throws {InputError} If there is no target for the object's processor. */
  constructor(readonly object: CodeObject) {
    // Code is worth showing even where no one target fits all of it.
    this.decoded = decodeObject(object, findTarget(object.processor, object.kernels[0]?.descriptor.waveSize ?? 32));
    const { space, isa } = this.program = this.decoded.program;
    this.#mixesWaveSizes = object.kernels.some(({ descriptor }) => descriptor.waveSize !== isa.waveSize);
    const name = (address: number, text: string): void => {
      const names = this.#names.get(address) ?? [];
      if (!names.includes(text)) this.#names.set(address, [...names, text]);
    };
    for (const kernel of object.kernels) name(kernel.entry, kernel.name);
    const kernelNames = new Set(object.kernels.map((kernel) => kernel.name));
    for (const symbol of object.symbols) {
      if (symbol.kind !== "function" || symbol.section === 0) continue;
      // Behind an entry stub, a kernel's symbol is not where the kernel starts.
      if (!kernelNames.has(symbol.name)) name(symbol.address, symbol.name);
    }
    for (const { kind, targets, uses } of this.decoded.references) {
      const transfers = uses.filter((use) => use.isExact && (use.kind === "call" || use.kind === "jump"));
      if (kind === "code") {
        for (const { word } of transfers) this.#indirectTargets.set(word, space.addressOf(targets[0]));
      }
    }
  }

  /** The reachable instruction that covers an address, or -1. */
  indexAt(address: number): number {
    const { program } = this;
    const word = program.space.wordAt(address - address % 4);
    const index = word < 0 ? -1 : program.indexAtOrBefore(word);
    return index >= 0 && word < program.at[index] + program.wordCount(index) ? index : -1;
  }

  holdsCode(address: number): boolean {
    return this.program.space.wordAt(address) >= 0;
  }

  /** The kernel or function that holds an address of the code. */
  ownerAt(address: number): string {
    return ownerName(this.program, this.program.space.wordAt(address));
  }

  get symbols(): Symbols {
    return this.#names;
  }

  /**
   * The kernels and functions that a pattern of `--kernel` picks, with their addresses.
   *
   * @throws {InputError} If there are none.
   */
  entriesNamed(pattern: string): { name: string; address: number }[] {
    const entries = [...this.#names].flatMap(([address, names]) => names.map((name) => ({ name, address })));
    const picked = new Set(namesMatching(pattern, entries.map(({ name }) => name)));
    if (picked.size === 0) throw new InputError(noSuchName("kernel or function", pattern, this.object.kernels));
    return entries.filter(({ name }) => picked.has(name));
  }

  /** The functions that a pattern picks, and those that its kernels may run. */
  functionsNamed(pattern: string): Set<CodeFunction> {
    const { program } = this;
    const entries = this.entriesNamed(pattern);
    const names = new Set(entries.map(({ name }) => name));
    const starts = entries.map(({ address }) => this.indexAt(address)).filter((index) => index >= 0);
    return new Set([
      ...starts.map((index) => program.functionOf(program.blockOf(index))),
      ...this.functionsRunBy(this.object.kernels.filter(({ name }) => names.has(name))),
    ]);
  }

  functionsRunBy(kernels: readonly Kernel[]): Set<CodeFunction> {
    const wanted = new Set(kernels);
    const isRun = (code: CodeFunction): boolean => owners(this.decoded).of(code).some((kernel) => wanted.has(kernel));
    return new Set(this.program.graph.functions.filter(isRun));
  }

  /** Of what starts at an address of the code; `NO_ENCODING` if that is no instruction. */
  encodingAt(address: number): number {
    const { table, space } = this.program;
    const word = space.wordAt(address);
    return table.find(space.words, word, space.sectionEnd(word));
  }

  /** How the instruction at an address of the code hands on control. A word that is none faults. */
  flowAt(address: number): Flow {
    const { isa, table } = this.program;
    const encoding = this.encodingAt(address);
    return encoding === NO_ENCODING ? Flow.Fault : isa.flow[table.ids[encoding]] as Flow;
  }

  /** What starts at an address of the code, whether or not anything reaches it. */
  lineAt(address: number): Line {
    const index = this.indexAt(address);
    return this.#line(address, index >= 0 && this.program.addressOf(index) === address ? index : -1);
  }

  lineOf(index: number): Line {
    return this.#line(this.program.addressOf(index), index);
  }

  /** The bank mode before a reachable instruction, in the form of `banks.ts`. */
  bankModeOf(index: number): number {
    return this.program.target.modes === undefined ? 0 : bankModes(this.program)[index];
  }

  /** The wave size decides how many registers an operand has, so code is printed in that of a kernel which runs it. */
  #isaOf(index: number): Isa {
    const { program } = this;
    if (!this.#mixesWaveSizes || index < 0) return program.isa;
    const [kernel] = owners(this.decoded).of(program.functionOf(program.blockOf(index)));
    return (kernel && findTarget(this.object.processor, kernel.descriptor.waveSize))?.isa ?? program.isa;
  }

  #line(address: number, index: number): Line {
    const { table, space } = this.program;
    const word = space.wordAt(address);
    const encoding = this.encodingAt(address);
    if (encoding === NO_ENCODING) {
      return { address, size: 4, text: `.long 0x${space.words[word].toString(16).padStart(8, "0")}` };
    }
    const target = this.#targetOf(address, encoding, index);
    const bankMode = index < 0 ? 0 : this.bankModeOf(index);
    const label = target !== undefined && this.holdsCode(target) ? labelAt(this.#names, target) : undefined;
    const text = printInstruction(this.#isaOf(index), space.words, word, { label, bankMode: bankMode & 0xff });
    const hasUnknownBank = bankMode > 0xff &&
      vectorEffectsOf(table, encoding).some((effect) => bankOf(bankMode, effectSlot(effect)) === undefined);
    return { address, size: 4 * table.lengths[encoding], text, target, hasUnknownBank: hasUnknownBank || undefined };
  }

  #targetOf(address: number, encoding: number, index: number): number | undefined {
    const { isa, table, space, graph } = this.program;
    const word = space.wordAt(address);
    const flow = isa.flow[table.ids[encoding]];
    if (flow === Flow.Next) return undefined;
    if (flow === Flow.RelativeJump) {
      const distance = relativeJumpDistance(space.words, word, table.lengths[encoding]);
      return distance === undefined ? undefined : address + distance;
    }
    if (hasDirectTarget(flow)) return address + branchDistance(space.words[word]);
    const taken = flow === Flow.IndirectJump && index >= 0 ? graph.taken[this.program.blockOf(index)] : NO_BLOCK;
    return taken === NO_BLOCK ? this.#indirectTargets.get(word) : space.addressOf(graph.firstWords[taken]);
  }
}
