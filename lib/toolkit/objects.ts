/**
 * Code objects as scripts see them: kernels, blocks and instructions.
 *
 * @module
 */

import { costOf, type FunctionCost } from "../analysis/cost.ts";
import { type DecodedObject, decodeObject } from "../analysis/decode.ts";
import { type CodeFunction, NO_BLOCK } from "../analysis/graph.ts";
import { Instruction as EngineInstruction, loopsOf } from "../analysis/instruction.ts";
import { sizeOf } from "../analysis/instruction_count.ts";
import { scalarLiveness } from "../analysis/liveness.ts";
import type { Program } from "../analysis/program.ts";
import { emptySet, registersOf } from "../analysis/scalar_set.ts";
import { readCodeObject } from "../object/read.ts";
import type { CodeObject, Kernel as KernelRecord, KernelArgument } from "../object/types.ts";
import type { Instruction, Loop } from "../passes/instruction.ts";
import { documentOfValue, Mistakes } from "../recipe/document.ts";
import { nameOf } from "../recipe/model.ts";
import { type PatternSpec, selectorSchema, type SelectorSpec } from "../recipe/schema.ts";
import { parseWith } from "../recipe/schema_parts.ts";
import { type PatternMatch, readSearch, Search, type SearchScope } from "../recipe/search.ts";
import { compileSelector, picksAnyOf } from "../recipe/selector.ts";
import { stopRefusals } from "../rewrite/findings.ts";
import { cached } from "../support/cached.ts";
import { demangle } from "../support/demangle.ts";
import { InputError } from "../support/errors.ts";
import { hex, printable } from "../support/text.ts";
import type { Occupancy } from "../target/occupancy.ts";
import { kernelOccupancy, targetsOf } from "../target/targets.ts";
import { checkOptions } from "./options.ts";

export interface Block {
  readonly address: number;
  readonly instructions: readonly Instruction[];
  /** Within the function. A call leads to the block after it. */
  readonly successors: readonly Block[];
  readonly predecessors: readonly Block[];
}

/** A kernel's or a device function's own code, as far as it can be reached. */
export interface GpuFunction {
  readonly name: string;
  /** In address order. */
  readonly blocks: readonly Block[];
  /** Each comes directly before those inside it. */
  readonly loops: readonly Loop[];
  /** In bytes. */
  readonly codeSize: number;
  instructions(): Iterable<Instruction>;
  /** Its live registers and its mix of instructions, as a whole and by loop. */
  cost(): FunctionCost;
}

export interface Kernel extends GpuFunction {
  /** Of its first instruction. */
  readonly address: number;
  /** As the metadata declares them, if it does. */
  readonly sgprCount: number | undefined;
  readonly vgprCount: number | undefined;
  readonly waveSize: number;
  readonly ldsBytes: number;
  readonly scratchBytes: number;
  /** As the metadata lists them, with the hidden ones. */
  readonly arguments: readonly KernelArgument[];
  /** Undefined unless the processor is one of `PROCESSORS`. */
  readonly occupancy: Occupancy | undefined;
}

/** An object for any AMDGPU processor lists its kernels. Whatever needs their code throws unless it is for one of `PROCESSORS`. */
export interface GpuObject {
  /** Empty if it was opened from bytes. */
  readonly path: string;
  /** Its path inside a container. */
  readonly member: string | undefined;
  readonly bytes: Uint8Array;
  readonly processor: string;
  readonly kernels: readonly Kernel[];
  /** All its code, each part once: kernels and device functions. */
  readonly functions: readonly GpuFunction[];
  /** The kernels that a recipe's selector picks, whole or in part. */
  select(selector: SelectorSpec): Kernel[];
  /** What a recipe's pattern or sequence matches, function by function. */
  find(pattern: PatternSpec, scope?: SearchScope): PatternMatch[];
}

export interface Liveness {
  /** The scalar registers that some path reads before writing them: `s4`, `vcc_lo`, `scc`, `m0`, `exec_lo`. */
  readonly before: readonly string[];
  readonly after: readonly string[];
  /** The first register of each aligned pair of numbered SGPRs that is dead on both sides. */
  readonly deadPairs: readonly number[];
}

class BlockView implements Block {
  readonly #program: Program;
  readonly #index: number;

  constructor(program: Program, index: number) {
    this.#program = program;
    this.#index = index;
  }

  get address(): number {
    return this.#program.addressOf(this.#program.blockStarts[this.#index]);
  }

  get instructions(): Instruction[] {
    const [start, end] = this.#program.blockStarts.subarray(this.#index);
    return Array.from({ length: end - start }, (_, n) => new EngineInstruction(this.#program, start + n, this.#index));
  }

  get successors(): Block[] {
    const { next, taken } = this.#program.graph;
    return this.#views([next[this.#index], taken[this.#index]]);
  }

  get predecessors(): Block[] {
    const { graph } = this.#program;
    const length = graph.predecessorCount(this.#index);
    return this.#views(Array.from({ length }, (_, n) => graph.predecessor(this.#index, n)));
  }

  #views(blocks: readonly number[]): Block[] {
    return [...new Set(blocks)].filter((block) => block !== NO_BLOCK).map((block) => blocksOf(this.#program)[block]);
  }
}

const blocksOf = cached((program: Program): Block[] =>
  Array.from({ length: program.graph.blockCount }, (_, index) => new BlockView(program, index))
);

type Located = { readonly program: Program; readonly code: CodeFunction };

class FunctionView implements GpuFunction {
  readonly #locate: () => Located;

  constructor(readonly name: string, locate: () => Located) {
    this.#locate = locate;
  }

  get blocks(): Block[] {
    const { program, code } = this.#locate();
    return code.blocks.map((block) => blocksOf(program)[block]);
  }

  get loops(): Loop[] {
    const { program, code } = this.#locate();
    return loopsOf(program, code);
  }

  get codeSize(): number {
    const { program, code } = this.#locate();
    return sizeOf(program, code);
  }

  cost(): FunctionCost {
    const { program, code } = this.#locate();
    return costOf(program, code);
  }

  *instructions(): Generator<Instruction> {
    for (const block of this.blocks) yield* block.instructions;
  }
}

export class ObjectView implements GpuObject {
  readonly processor: string;
  readonly kernels: readonly Kernel[];
  readonly #records: readonly KernelRecord[];
  readonly #decode: () => DecodedObject;

  constructor(readonly bytes: Uint8Array, readonly path: string, readonly member: string | undefined = undefined) {
    const object = readCodeObject(bytes);
    this.processor = object.processor;
    this.#records = object.kernels;
    this.#decode = () => decodeWhole(object);
    this.kernels = object.kernels.map((kernel) => {
      const { name, entry: address, sgprCount, vgprCount, descriptor: { waveSize, ldsBytes, scratchBytes } } = kernel;
      const view = new FunctionView(name, () => this.#locate(kernel));
      const sizes = { sgprCount, vgprCount, waveSize, ldsBytes, scratchBytes };
      return Object.assign(view, {
        address,
        ...sizes,
        arguments: kernel.arguments,
        occupancy: kernelOccupancy(object, kernel),
      });
    });
  }

  get functions(): GpuFunction[] {
    const { program } = this.#decode();
    return program.graph.functions.map((code) => new FunctionView(nameOf(program, code), () => ({ program, code })));
  }

  select(spec: SelectorSpec): Kernel[] {
    const mistakes = new Mistakes(documentOfValue(spec, "selector"));
    const data = parseWith(selectorSchema, spec, mistakes);
    const selector = data && compileSelector(data, [], targetsOf(this.processor), mistakes);
    mistakes.throwIfAny();
    const decode = this.#decode;
    const locate = (kernel: KernelRecord): Located => this.#locate(kernel);
    // Names and register counts can be selected for any processor, so the code is decoded only on demand.
    return this.kernels.filter((_, n) =>
      picksAnyOf(selector!, {
        origin: this,
        kernel: this.#records[n],
        get decoded() {
          return decode();
        },
        get code() {
          return locate(this.kernel!).code;
        },
      })
    );
  }

  find(pattern: PatternSpec, scope: SearchScope = {}): PatternMatch[] {
    checkOptions(scope, ["kernel", "select"]);
    return new Search(readSearch(pattern, scope)).in(this.#decode(), this).matches;
  }

  #locate({ entry }: KernelRecord): Located {
    const { program } = this.#decode();
    return { program, code: program.functionOf(program.graph.blockStartingAt(program.space.wordAt(entry))) };
  }
}

/** A script would draw wrong conclusions from code that is cut short. */
const decodeWhole = cached((object: CodeObject): DecodedObject => {
  const decoded = decodeObject(object);
  const [stop] = stopRefusals(decoded);
  if (stop === undefined) return decoded;
  throw new InputError(printable(`Cannot decode ${demangle(stop.kernel)} at ${hex(stop.address)}: ${stop.reason}`));
});

/**
 * Which scalar registers hold a value that may still be read, around an instruction. Before a call or a return, all do.
 *
 * ```ts
 * import { liveness, open } from "hotswap";
 * import assert from "node:assert/strict";
 *
 * const [kernel] = (await open("fixtures/kernels/lds.O2.co")).kernels;
 * const last = [...kernel.instructions()].find(({ name }) => name === "s_endpgm")!;
 * assert.deepEqual(liveness(last).after, []);
 * ```
 */
export function liveness(instruction: Instruction): Liveness {
  const { program, index } = instruction as EngineInstruction;
  const before = registersOf(scalarLiveness(program).before(index, emptySet()));
  const after = registersOf(scalarLiveness(program).after(index, emptySet()));
  const livePairs = new Set([...before, ...after].map((register) => register & ~1));
  const names = (registers: number[]): string[] => registers.map((register) => program.isa.registers.nameOf(register));
  return {
    before: names(before),
    after: names(after),
    deadPairs: Array.from({ length: program.isa.registers.sgprCount / 2 }, (_, n) => 2 * n).filter((first) =>
      !livePairs.has(first)
    ),
  };
}
