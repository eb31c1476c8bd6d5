/**
 * Which functions can move, and which must move together.
 *
 * Return addresses and function pointers follow their code, which is right as long as they are only copied and jumped
 * to. A function is *pinned* if its address is used in any other way, and then gets trampolines. The whole object is
 * pinned if such an address may lead anywhere: when a jump's target is computed, when code is read or stored through an
 * address with an offset, or when an address that cannot be followed meets calls or returns.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import { BlockFlag, NO_BLOCK } from "../analysis/graph.ts";
import { scalarLiveness } from "../analysis/liveness.ts";
import type { Program } from "../analysis/program.ts";
import { fieldOf } from "../isa/fields.ts";
import { Role } from "../isa/roles.ts";
import { readSignedField } from "../isa/scalar_operands.ts";
import { Flow } from "../isa/types.ts";
import { DisjointSets } from "../support/disjoint_sets.ts";
import { hex } from "../support/text.ts";
import { foldsOf } from "./folding.ts";

/** The offset of a relative prefetch has 24 signed bits. */
export const PREFETCH_REACH = 2 ** 23;
/** A bound on how much larger than the image the output's addresses are, used before they are known. */
const WORST_GROWTH = 8;

export class Mobility {
  /** The source instructions that must stay where and as they are, and why. */
  readonly fixedOrigins = new Map<number, string>();
  readonly #groups: DisjointSets;
  readonly #pins = new Map<number, string>();
  #objectPin: string | undefined;

  constructor(decoded: DecodedObject, edited: Program) {
    const { graph, space, object, isa } = edited;
    const functionAt = (word: number): number => graph.functionOf[graph.blockAtOrBefore(word)];
    const where = (word: number): string => hex(space.addressOf(word));

    // A short call, or an address sequence with no room for a new delta, ties two functions together.
    this.#groups = new DisjointSets(graph.functions.length);
    for (const [caller, callee] of graph.callees) this.#groups.join(graph.functionOf[caller], graph.functionOf[callee]);
    for (const { source, kind, targets } of decoded.references) {
      if (kind === "code" && !foldsOf(decoded).has(source)) {
        this.#groups.join(functionAt(source), functionAt(targets[0]));
      }
    }

    const { clobbers } = edited.target.emit.addToAddress;
    for (const { source } of clobbers.length > 0 ? decoded.references : []) {
      const index = edited.at.indexOf(source, edited.indexOfOrigin(source));
      if (!clobbers.some((register) => scalarLiveness(edited).isLiveAfter(index, register))) continue;
      const reason = `correcting the address made at ${where(source)} would destroy a live register`;
      this.fixedOrigins.set(source, reason);
      this.pin(functionAt(source), reason);
    }
    const { computedTarget, anchors, linkAnchors } = decoded;
    if (computedTarget !== undefined) {
      this.#objectPin = `the target of a jump is computed, from a value made at ${
        where(computedTarget)
      }, and may be any code`;
    } else if (anchors.length > 0) {
      this.#objectPin = `the access at ${where(anchors[0])} depends on where the code lies`;
    }
    if (computedTarget !== undefined || linkAnchors.length > 0) {
      const user = computedTarget === undefined
        ? `the access at ${where(linkAnchors[0])} uses one`
        : `a jump that is computed from a value made at ${where(computedTarget)} may use one`;
      decoded.program.graph.flags.forEach((flags, block) => {
        if (!(flags & BlockFlag.Calls)) return;
        const call = decoded.program.at[decoded.program.blockStarts[block + 1] - 1];
        this.fixedOrigins.set(call, `the call at ${where(call)} must keep its return address, as ${user}`);
      });
    }

    const jumpsBlindly = graph.flags.some((flags) => flags & (BlockFlag.Calls | BlockFlag.Returns));
    for (const { source, kind, targets } of decoded.references) {
      if (kind !== "opaque") continue;
      const reason = `the address made at ${where(source)} is used in a way that cannot be followed`;
      if (jumpsBlindly) this.#objectPin ??= `${reason}, and may lead to any code`;
      for (const word of [source, ...targets]) this.pin(functionAt(word), reason);
    }
    for (const word of decoded.tableTargets) {
      this.pin(functionAt(word), `a table without relocations holds the distance to ${where(word)}`);
    }
    for (const word of doubtfulTargets(decoded)) {
      this.pin(functionAt(word), `an address that points at ${where(word)} may be meant for data further on`);
    }
    for (const { address } of object.relocations) {
      for (const word of [address, address + 7].map((byte) => space.wordAt(byte - (byte & 3)))) {
        const origin = decoded.program.instructionCovering(word);
        if (origin === undefined) continue;
        this.fixedOrigins.set(origin, `the loader writes to the instruction at ${where(origin)}`);
        this.pin(functionAt(origin), `the loader writes to its code at ${hex(address)}`);
      }
    }
    for (const word of decoded.readWords) {
      const origin = decoded.program.instructionCovering(word);
      if (origin !== undefined) this.fixedOrigins.set(origin, `the code reads the instruction at ${where(origin)}`);
    }
    for (const word of decoded.relativePrefetches) {
      const opcode = isa.opcode(decoded.program.ids[decoded.program.indexOfOrigin(word)]);
      const distance = Math.abs(readSignedField(fieldOf(opcode, "offset"), space.words, word));
      if (opcode.role !== Role.PrefetchDataHere || distance + object.imageEnd * WORST_GROWTH < PREFETCH_REACH) {
        continue;
      }
      this.pin(functionAt(word), `the prefetch at ${where(word)} might no longer reach its data`);
    }
    for (let block = 0; block < graph.blockCount; block++) {
      const last = edited.blockStarts[block + 1] - 1;
      if (isa.flow[edited.ids[last]] !== Flow.RelativeJump) continue;
      this.pin(
        graph.functionOf[block],
        `it keeps the ${isa.name(edited.ids[last])} at ${where(edited.originOf(last))}`,
      );
    }
  }

  /** The lowest function of those that move with this one. */
  groupOf(functionIndex: number): number {
    return this.#groups.lowest(functionIndex);
  }

  pin(functionIndex: number, reason: string): void {
    const group = this.groupOf(functionIndex);
    if (!this.#pins.has(group)) this.#pins.set(group, reason);
  }

  /** Why the function cannot move, if it cannot. */
  pinOf(functionIndex: number): string | undefined {
    return this.#pins.get(this.groupOf(functionIndex)) ?? this.#objectPin;
  }
}

/**
 * Instructions that an address points at, though it is not seen to be jumped to and no function starts there. Compilers
 * fold offsets into the addresses of data, so `table - 9000` can land in the code by chance, and must keep its value.
 */
function doubtfulTargets({ program, references }: DecodedObject): number[] {
  const { graph, space, object, blockStarts } = program;
  const stored = references
    .filter(({ kind, uses }) => kind === "code" && !uses.some(({ kind }) => kind === "jump" || kind === "call"))
    .map(({ targets }) => targets[0]);
  return [...stored, ...object.relocations.map(({ target }) => space.wordAt(target ?? -1))].filter((word) => {
    const block = graph.blockStartingAt(word);
    if (block === NO_BLOCK || graph.flags[block] & BlockFlag.Named) return false;
    const next = graph.next[block];
    const leadsToFunction = next !== NO_BLOCK && (graph.flags[next] & BlockFlag.Named) !== 0;
    return graph.predecessorCount(block) > 0 || leadsToFunction || program.roleOf(blockStarts[block]) === Role.Nop;
  });
}
