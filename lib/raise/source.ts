/**
 * The decoded object, indexed for the questions that lifting asks of it.
 *
 * @module
 */

import { type DecodedObject, decodeObject } from "../analysis/decode.ts";
import { pcResult } from "../analysis/pc_flow.ts";
import type { Program } from "../analysis/program.ts";
import type { Stop } from "../analysis/reach.ts";
import { operandCode } from "../isa/fields.ts";
import type { CodeObject, Kernel } from "../object/types.ts";
import { DataImage } from "./data.ts";

export class Source {
  readonly decoded: DecodedObject;
  readonly program: Program;
  readonly data: DataImage;
  /** By word. */
  readonly stops: ReadonlyMap<number, Stop>;
  /** By the word of an `s_swap_pc_i64`, or of a tail call, that always goes to one function: its first block. */
  readonly callees: Map<number, number> = new Map();
  /** The words of the jumps through an address that was made from the PC, and so is no return address. */
  readonly addressedJumps: Set<number> = new Set();
  readonly #names = new Map<Kernel, ReadonlySet<number>>();

  constructor(readonly object: CodeObject) {
    this.decoded = decodeObject(object);
    const program = this.program = this.decoded.program;
    this.data = new DataImage(object);
    this.stops = new Map(this.decoded.stops.map((stop) => [stop.word, stop]));
    for (const { source, uses } of this.decoded.references) {
      for (const { kind, word, delta, isExact } of uses) {
        if (kind === "jump" || kind === "computed") this.addressedJumps.add(word);
        if ((kind !== "call" && kind !== "jump") || !isExact) continue;
        const block = program.graph.blockStartingAt(program.space.wordAt(pcResult(program, source) + delta));
        if (block >= 0) this.callees.set(word, block);
      }
    }
  }

  /** The block that the call or tail call at the end of `block` goes to; undefined if that is not known. */
  calleeOf(block: number): number | undefined {
    const { graph, at, blockStarts } = this.program;
    return graph.callees.get(block) ?? this.callees.get(at[blockStarts[block + 1] - 1]);
  }

  /** The scalar operand codes that appear in the code that a kernel can reach. */
  scalarsNamedBy(kernel: Kernel): ReadonlySet<number> {
    const known = this.#names.get(kernel);
    if (known) return known;
    const { graph, isa, ids, at, blockStarts, space } = this.program;
    const codes = new Set<number>();
    const blocks = new Set([graph.blockStartingAt(space.wordAt(kernel.entry))]);
    for (const block of blocks) {
      if (block < 0) continue;
      for (let index = blockStarts[block]; index < blockStarts[block + 1]; index++) {
        for (const operand of isa.opcode(ids[index]).operands) {
          if (operand.kind === "source" || operand.kind === "scalar") {
            const code = operandCode(operand, space.words, at[index]);
            codes.add(code).add(code < 128 && operand.words > 1 ? code + 1 : code);
          }
        }
      }
      blocks.add(this.calleeOf(block) ?? -1).add(graph.next[block]).add(graph.taken[block]);
    }
    this.#names.set(kernel, codes);
    return codes;
  }
}
