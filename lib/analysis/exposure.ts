/**
 * Which code a kernel of another object may run. It is *exposed*: the functions with a global symbol, those whose address
 * is stored or handed on, and all that these call. Nothing in this object can give such a kernel more registers or stack.
 *
 * @module
 */

import { Trait } from "../isa/types.ts";
import type { CodeObject } from "../object/types.ts";
import { cached, entryOf } from "../support/cached.ts";
import type { DecodedObject } from "./decode.ts";
import { isJumpedTo } from "./entries.ts";
import { BlockFlag, type CodeFunction, NO_BLOCK } from "./graph.ts";
import type { AddressUse } from "./pc_flow.ts";

/** How the name of clang's callable copy of an OpenCL kernel starts. */
export const OPENCL_COPY = "__clang_ocl_kern_imp_";

/**
 * ROCm's loader binds no function's symbol, though a program may look up one of its own in the file. The copy of a kernel
 * is global only for the static linker, and no program names it.
 */
function isExported({ name, isGlobal, kind, section }: CodeObject["symbols"][number]): boolean {
  return isGlobal && section !== 0 && kind !== "object" && !name.startsWith(OPENCL_COPY);
}

/** The words of code whose addresses may get out of the object, other than by a symbol. */
function pointedAt(decoded: DecodedObject): number[] {
  const { program, program: { space, object }, references, tableTargets, storedPointers } = decoded;
  const isSpill = ({ word }: AddressUse): boolean =>
    (program.isa.traits[program.ids[program.indexOfOrigin(word)]] & Trait.Private) !== 0;
  const handedOn = references.filter(({ targets, uses }) => {
    const escapes = targets.length > 0 ? uses.filter(({ kind }) => kind === "escape") : [];
    // The target of a call may wait for it on the stack; if it is stored from there, it is in `storedPointers`. An address
    // that is neither copied nor called is an argument.
    return escapes.length > 0 ? !escapes.every(isSpill) : !uses.some(({ kind }) => kind === "call" || kind === "jump");
  });
  return [
    ...handedOn.flatMap(({ targets }) => targets),
    ...object.relocations.map(({ target }) => space.wordAt(target ?? -1)),
    ...tableTargets,
    ...storedPointers.map((address) => space.wordAt(address)),
  ];
}

class Exposure {
  readonly #decoded: DecodedObject;
  /** By an exposed block, its part. */
  readonly #parts = new Map<number, CodeFunction>();
  /** The indexes of the functions that code of this object may call. */
  readonly #called = new Set<number>();

  constructor(decoded: DecodedObject) {
    this.#decoded = decoded;
    const { program, program: { graph, space, object }, references, computedTarget } = decoded;
    const callees = new Map([...graph.callees].map(([from, to]) => [from, [to]]));
    for (const { source, targets } of references) {
      const entries = targets.map((word) => graph.blockStartingAt(word)).filter((block) => block !== NO_BLOCK);
      entryOf(callees, graph.blockAtOrBefore(source), () => []).push(...entries);
    }
    const pointers = pointedAt(decoded).map((word) => graph.blockStartingAt(word));
    for (const block of [...callees.values(), pointers].flat()) {
      if (graph.flags[block] & BlockFlag.CallableEntry) this.#called.add(graph.functionOf[block]);
    }

    const symbols = object.symbols.filter(isExported).map(({ address }) =>
      graph.blockStartingAt(space.wordAt(address))
    );
    // A place in a kernel's own code that is no function is a label, or where an address of data lands by chance.
    const exposed = new Set(
      [...symbols, ...pointers].filter((block) =>
        block !== NO_BLOCK && !(graph.flags[block] & BlockFlag.KernelEntry) &&
        (graph.flags[block] & BlockFlag.Named || program.functionOf(block).kernels.length === 0)
      ),
    );
    if (computedTarget !== undefined && exposed.size > 0) graph.flags.forEach((_, block) => exposed.add(block));
    for (const block of exposed) {
      const [next, taken] = [graph.next[block], graph.taken[block]];
      if (next !== NO_BLOCK && (!(graph.flags[next] & BlockFlag.KernelEntry) || isJumpedTo(program, next))) {
        exposed.add(next);
      }
      if (taken !== NO_BLOCK) exposed.add(taken);
      for (const callee of callees.get(block) ?? []) {
        if (graph.flags[callee] & BlockFlag.CallableEntry) exposed.add(callee);
      }
    }
    for (const code of new Set(Array.from(exposed, (block) => program.functionOf(block)))) this.#divide(code, exposed);
  }

  /** A function that ends in a trap or a call seems to run on into the next, though their callers may differ. */
  #divide(code: CodeFunction, exposed: ReadonlySet<number>): void {
    const { flags } = this.#decoded.program.graph;
    let part = { ...code, blocks: [] as number[] };
    for (const block of code.blocks) {
      if (flags[block] & BlockFlag.Named) part = { ...code, blocks: [] };
      part.blocks.push(block);
      if (exposed.has(block)) this.#parts.set(block, part);
    }
  }

  partAt(origin: number): CodeFunction | undefined {
    return this.#parts.size === 0 ? undefined : this.#parts.get(this.#decoded.program.graph.blockAtOrBefore(origin));
  }

  isCalled({ index }: CodeFunction): boolean {
    return this.#decoded.computedTarget !== undefined || this.#called.has(index);
  }
}

const exposureOf = cached((decoded: DecodedObject) => new Exposure(decoded));

/**
 * If the source word `origin` of a function is exposed, the blocks around it that belong to one symbol. Whoever runs it
 * has the registers that those name.
 */
export function exposedPart(decoded: DecodedObject, code: CodeFunction, origin: number): CodeFunction | undefined {
  return code.isCallable ? exposureOf(decoded).partAt(origin) : undefined;
}

/** Whether any code of the object may call a function. Such a caller may know which registers it leaves alone. */
export function isCalledHere(decoded: DecodedObject, code: CodeFunction): boolean {
  return exposureOf(decoded).isCalled(code);
}
