/**
 * A code object in memory: its segments, placed and relocated as the ROCr loader does, and its instructions.
 *
 * @module
 */

import { isaFor } from "../isa/processors.ts";
import { decodedId, decodedWords, Flow, type Isa, UNDECODABLE } from "../isa/types.ts";
import { alignUp, PT_LOAD } from "../object/elf.ts";
import { sectionWords } from "../object/read.ts";
import { R_AMDGPU_ABS64, R_AMDGPU_RELATIVE64 } from "../object/symbols.ts";
import type { CodeObject } from "../object/types.ts";
import { InputError } from "../support/errors.ts";
import { hex, printable, unsupportedProcessor } from "../support/text.ts";
import { EMULATED_PROCESSORS, familyOf } from "./families.ts";
import type { Family } from "./family.ts";
import { Stop } from "./fault.ts";
import { Instruction } from "./instruction.ts";
import { RegionMemory } from "./memory.ts";
import type { Execute, FetchedInstruction, WaveProgram } from "./wave.ts";

const R_AMDGPU_ABS32_HI = 2;
const SEGMENT_WRITABLE = 2;
const LARGEST_IMAGE = 2 ** 30;

/** A multiple of 4 GiB, so that address arithmetic across it must carry. */
const CARRY_BOUNDARY = 0x7f00 * 2 ** 32;

/** What is known of a word of code. */
const Word = { Unknown: 0, Start: 1, Interior: 2 } as const;

class StoredInstruction extends Instruction implements FetchedInstruction {
  execute: Execute | undefined = undefined;
}

interface Code {
  readonly address: number;
  readonly words: Uint32Array;
  readonly marks: Uint8Array;
  readonly instructions: (FetchedInstruction | undefined)[];
}

export interface ProgramOptions {
  /** Default: that of the object's first kernel, or 32. */
  readonly waveSize?: 32 | 64;
  /** The address of the object's address 0. By default the middle of its first code section is at a 4 GiB boundary. */
  readonly base?: number;
}

function fallsThrough(flow: number): boolean {
  return flow === Flow.Next || flow === Flow.ConditionalBranch || flow === Flow.Call || flow === Flow.IndirectCall;
}

/** Holds no state of a run, so any number of waves and launches may share it, and its decoded instructions. */
export class Program implements WaveProgram {
  readonly isa: Isa;
  readonly base: number;
  readonly family: Family;
  readonly #sections: Code[];
  #recent: Code;
  /** No launch writes to it. */
  #image: Uint8Array | undefined;

  /** @throws {InputError} If the object has no code, or is for a processor that cannot be emulated. */
  constructor(readonly object: CodeObject, options: ProgramOptions = {}) {
    const waveSize = options.waveSize ?? object.kernels[0]?.descriptor.waveSize ?? 32;
    const isa = isaFor(object.processor, waveSize), family = familyOf(object.processor, object.sramecc);
    if (!family) throw new InputError(unsupportedProcessor(object.processor, EMULATED_PROCESSORS));
    if (!isa) throw new InputError(`Cannot emulate ${object.processor} with waves of ${waveSize}`);
    const [first] = object.codeSections;
    if (!first) throw new InputError("Cannot emulate an object that has no code");
    this.isa = isa;
    this.family = family;
    this.base = options.base ?? CARRY_BOUNDARY - alignUp(first.address + first.size / 2, 256);
    this.#sections = object.codeSections.map((section) => {
      const words = sectionWords(object, section);
      return {
        address: section.address,
        words,
        marks: new Uint8Array(words.length),
        instructions: new Array(words.length),
      };
    });
    this.#recent = this.#sections[0];
    const functions = object.symbols.filter((symbol) => symbol.kind === "function").map((symbol) => symbol.address);
    for (const address of [...object.kernels.map((kernel) => kernel.entry), ...functions]) {
      const code = this.#sectionAt(address);
      if (code && address % 4 === 0) this.#survey(code, (address - code.address) / 4);
    }
  }

  /** Global memory that holds a fresh copy of the object's segments, and nothing else. */
  load(): RegionMemory {
    const { object, base } = this;
    const image = this.#image ??= this.#relocatedImage();
    const memory = new RegionMemory();
    memory.map(base, image, false);
    for (const { type, flags, address, memorySize } of object.segments) {
      if (type !== PT_LOAD || !(flags & SEGMENT_WRITABLE)) continue;
      memory.mapCopy(base + address, image.subarray(address, address + memorySize));
    }
    return memory;
  }

  #relocatedImage(): Uint8Array {
    const { object, base } = this;
    if (object.imageEnd > LARGEST_IMAGE) throw new InputError(`Cannot load an image of ${object.imageEnd} bytes`);
    const image = new Uint8Array(object.imageEnd), view = new DataView(image.buffer);
    for (const { type, offset, address, fileSize } of object.segments) {
      if (type === PT_LOAD) image.set(object.bytes.subarray(offset, offset + fileSize), address);
    }
    for (const { address, type, target, symbol } of object.relocations) {
      if (target === undefined) {
        throw new InputError(`Cannot load the object: it needs ${printable(symbol?.name ?? "a symbol")} from another`);
      }
      const value = BigInt(base + target);
      if (type === R_AMDGPU_ABS64 || type === R_AMDGPU_RELATIVE64) view.setBigUint64(address, value, true);
      else view.setUint32(address, Number(BigInt.asUintN(32, type === R_AMDGPU_ABS32_HI ? value >> 32n : value)), true);
    }
    return image;
  }

  /** The instruction at an address in the object. Throws `Stop` if there is none. */
  fetch(address: number): FetchedInstruction {
    const { address: start, instructions } = this.#recent;
    const index = (address - start) / 4;
    return (index === index >>> 0 ? instructions[index] : undefined) ?? this.#decode(address);
  }

  /** Throws `Stop` if the instruction is illegal or not modelled. */
  compile(instruction: Instruction): Execute {
    const compile = this.family.instructions(instruction.opcode);
    if (!compile) throw new Stop("unmodelled", `the emulator does not model ${instruction.opcode.name}`);
    return compile(instruction);
  }

  #sectionAt(address: number): Code | undefined {
    return this.#sections.find((code) => address >= code.address && address < code.address + 4 * code.words.length);
  }

  #decode(address: number): FetchedInstruction {
    const code = this.#sectionAt(address);
    if (!code) throw new Stop("bad-jump", `execution reaches ${hex(address)}, which is outside the code`);
    this.#recent = code;
    const at = Math.floor((address - code.address) / 4);
    this.#survey(code, at);
    if (address % 4 !== 0 || code.marks[at] === Word.Interior) {
      throw new Stop("bad-jump", `execution reaches ${hex(address)}, which is inside an instruction`);
    }
    const decoded = this.isa.decode(code.words, at, code.words.length);
    if (decoded === UNDECODABLE) throw new Stop("illegal-instruction", `${hex(code.words[at])} is no instruction`);
    const words = code.words.subarray(at, at + decodedWords(decoded));
    return code.instructions[at] ??= new StoredInstruction(
      address,
      this.isa.opcode(decodedId(decoded)),
      words,
      this.isa,
    );
  }

  /** Finds where instructions start by following control flow, since a plain sweep would be misled by data. */
  #survey({ words, marks }: Code, start: number): void {
    const pending = [start];
    for (let at of pending) {
      while (marks[at] === Word.Unknown) {
        marks[at] = Word.Start;
        const decoded = this.isa.decode(words, at, words.length);
        if (decoded === UNDECODABLE) break;
        const flow = this.isa.flow[decodedId(decoded)], next = at + decodedWords(decoded);
        for (let inner = at + 1; inner < next; inner++) marks[inner] = Word.Interior;
        if (flow === Flow.Branch || flow === Flow.ConditionalBranch || flow === Flow.Call) {
          pending.push(next + (words[at] << 16 >> 16));
        }
        if (!fallsThrough(flow)) break;
        at = next;
      }
    }
  }
}
