/**
 * The decoded object, indexed for the questions that lifting asks of it.
 *
 * @module
 */

import { ANY_CALLEE } from "../analysis/calls.ts";
import { type DecodedObject, decodeObject } from "../analysis/decode.ts";
import { BlockFlag } from "../analysis/graph.ts";
import { type AddressUse, pcResult } from "../analysis/pc_flow.ts";
import type { Program } from "../analysis/program.ts";
import type { Stop } from "../analysis/reach.ts";
import { referenceAt } from "../analysis/references.ts";
import { operandCode } from "../isa/fields.ts";
import { Role } from "../isa/roles.ts";
import type { CodeObject, Kernel } from "../object/types.ts";
import { DataImage } from "./data.ts";

/** What is in the code that a kernel can reach. */
export interface KernelReach {
  /** The scalar operand codes that appear. */
  readonly scalars: ReadonlySet<number>;
  /** The first blocks of the functions that it may call through a pointer. */
  readonly pointees: readonly number[];
}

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
  readonly #reaches = new Map<Kernel, KernelReach>();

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

  /** Why a call through a pointer may go somewhere other than to the start of one of the object's functions. */
  get doubtAboutPointers(): string | undefined {
    if (this.decoded.computedTarget !== undefined || this.decoded.tableTargets.length > 0) {
      return "the object computes addresses of code";
    }
    const imported = this.object.relocations.find(({ target, symbol }) => target === undefined && symbol !== undefined);
    return imported && `it may go to ${imported.symbol!.name}, which another object defines`;
  }

  reachOf(kernel: Kernel): KernelReach {
    let reach = this.#reaches.get(kernel);
    if (reach === undefined) this.#reaches.set(kernel, reach = this.#walk(kernel));
    return reach;
  }

  #walk(kernel: Kernel): KernelReach {
    const { program, decoded: { calls, references } } = this, { graph, isa, ids, at, blockStarts, space } = program;
    const scalars = new Set<number>(), pointees = new Set<number>();
    const blocks = new Set([graph.blockStartingAt(space.wordAt(kernel.entry))]);
    const kernels = new Set(this.object.kernels.map(({ entry }) => graph.blockStartingAt(space.wordAt(entry))));
    let usesPointers = false;
    const addPointee = (block: number): void => {
      if (block < 0 || kernels.has(block)) return;
      pointees.add(block);
      if (usesPointers) blocks.add(block);
    };
    for (const block of blocks) {
      if (block < 0) continue;
      for (let index = blockStarts[block]; index < blockStarts[block + 1]; index++) {
        for (const operand of isa.opcode(ids[index]).operands) {
          if (operand.kind === "source" || operand.kind === "scalar") {
            const code = operandCode(operand, space.words, at[index]);
            scalars.add(code).add(code < 128 && operand.words > 1 ? code + 1 : code);
          }
        }
        const reference = isa.roles[ids[index]] === Role.GetPc ? referenceAt(references, at[index]) : undefined;
        if (reference?.kind !== "code") continue;
        const target = graph.blockStartingAt(reference.targets[0]);
        if (graph.flags[target] & BlockFlag.CallableEntry && reference.uses.some(mayBeKept)) addPointee(target);
      }
      const callee = this.calleeOf(block);
      const isIndirect = calls.calleeOf(block) !== undefined || this.addressedJumps.has(at[blockStarts[block + 1] - 1]);
      if (!usesPointers && callee === undefined && isIndirect) {
        usesPointers = true;
        [...pointees, ...calls.entriesOf(ANY_CALLEE)].forEach(addPointee);
      }
      blocks.add(callee ?? -1).add(graph.next[block]).add(graph.taken[block]);
    }
    return { scalars, pointees: [...pointees] };
  }
}

/** Whether the address may reach a call that is not known to go there. */
function mayBeKept({ kind, isExact }: AddressUse): boolean {
  return kind === "call" || kind === "jump" ? !isExact : kind !== "prefetch";
}
