/**
 * Lends VGPRs. It looks in these places, in order:
 *
 * - `unnamed`: within the kernel's count, but named by no instruction that shares the wave.
 * - `dead`: proven dead at this point of the edited program.
 * - `growth`: above the count, as far as the largest workgroup can still launch.
 * - `spill`: live, and kept in new private memory meanwhile.
 *
 * In a function that no kernel reaches, a caller may hold anything in any register and has no room set aside. Only
 * `dead` is the same there; the rest is what the calling convention gives, above all a spill to the stack.
 *
 * With dynamic VGPRs the descriptor does not say what a wave owns, so a loan keeps to the blocks that the site shows.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import { BlockFlag, type CodeFunction } from "../analysis/graph.ts";
import { owners } from "../analysis/owners.ts";
import type { Program } from "../analysis/program.ts";
import { addRegisters, hasAnyOf } from "../analysis/scalar_set.ts";
import { addNamedVgprs, VGPR_SET_WORDS } from "../analysis/vector_liveness.ts";
import { BANK_SIZE, VGPR_LIMIT } from "../isa/registers.ts";
import { Trait } from "../isa/types.ts";
import { alignUp } from "../object/elf.ts";
import type { Kernel } from "../object/types.ts";
import type { Target } from "../target/target.ts";
import { callerSavedVgprs, frameEnd } from "./stack_frames.ts";

export interface VgprRequest {
  readonly owner: CodeFunction;
  readonly count: number;
  /** The banks that will do, the best first. */
  readonly banks: readonly number[];
  /** Registers that are spoken for. */
  readonly held: Int32Array;
  /** The bytes of the spill area that other loans may be using. */
  readonly spilledBytes: number;
  /** Why the site rules out a spill, if it does. */
  readonly spillObstacle: string | undefined;
  /** Whether the edit may write lanes that are off at the site. */
  readonly touchesInactiveLanes: boolean;
  /** How many VGPRs a wave with dynamic VGPRs surely owns at the site. */
  owned(): number;
  /** Called only if no register is unnamed. */
  live(): Int32Array;
}

export type LentVgprs =
  | { readonly source: "unnamed" | "dead" | "growth"; readonly first: number }
  | { readonly source: "spill"; readonly first: number; readonly offset: number; readonly isOnStack: boolean }
  | { readonly source: "none"; readonly reason: string };

interface Usage {
  readonly named: Int32Array;
  /** Whether code that we cannot see, or an index, may reach registers that the function does not name. */
  readonly isOpen: boolean;
}

interface Convention {
  readonly frameEnd: number | undefined;
  readonly callerSaved: number;
}

/** The VGPRs that a wave must own to use those in a set. */
export function blocksCovering(set: Int32Array, { vgprGranule }: Target): number {
  const word = set.findLastIndex((bits) => bits !== 0);
  return word < 0 ? 0 : alignUp(32 * word + 32 - Math.clz32(set[word]), vgprGranule);
}

function least(kernels: readonly Kernel[], measure: (kernel: Kernel) => number): number {
  return kernels.reduce((value, kernel) => Math.min(value, measure(kernel)), Infinity);
}

export class VgprLender {
  readonly #decoded: DecodedObject;
  readonly #usages = new Map<CodeFunction, Usage>();
  readonly #conventions = new Map<CodeFunction, Convention>();
  #namedAnywhere: Int32Array | undefined;
  /** Registers that users' passes keep values in. */
  readonly #claimed = new Int32Array(VGPR_SET_WORDS);

  constructor(decoded: DecodedObject) {
    this.#decoded = decoded;
  }

  claim(first: number, count: number): void {
    addRegisters(this.#claimed, first, count);
  }

  ownersOf(code: CodeFunction): readonly Kernel[] {
    return code.isCallable ? owners(this.#decoded).of(code) : code.kernels;
  }

  /**
   * Where a function's spill area starts: above the private memory, stack frames included, of all who run it. If
   * they are not known, it is counted from the stack pointer.
   */
  spillStart(code: CodeFunction): number {
    const kernels = this.ownersOf(code);
    if (kernels.length === 0) return alignUp(this.#conventionOf(code).frameEnd ?? 0, 16);
    return alignUp(kernels.reduce((bytes, { descriptor }) => Math.max(bytes, descriptor.scratchBytes), 0), 16);
  }

  lend(request: VgprRequest): LentVgprs {
    const { owner, banks, held } = request;
    const kernels = this.ownersOf(owner);
    if (kernels.length === 0) return this.#lendUncalled(request);

    const { target } = this.#decoded.program;
    const usage = this.#usageOf(owner);
    const isDynamic = kernels.some((kernel) => target.limits(kernel).hasDynamicVgprs);
    const owned = isDynamic ? request.owned() : VGPR_LIMIT;
    const allocated = Math.min(owned, least(kernels, ({ descriptor }) => descriptor.allocatedVgprs));
    const declared = Math.min(allocated, least(kernels, ({ vgprCount }) => vgprCount ?? Infinity));
    const named = usage.isOpen ? this.#namedAnywhere ??= this.#nameAll() : usage.named;
    let first = this.#find(request, declared, named);
    if (first !== undefined) return { source: "unnamed", first };
    first = this.#find(request, declared, request.live());
    if (first !== undefined) return { source: "dead", first };
    first = this.#find(
      request,
      Math.min(owned, least(kernels, (kernel) => target.limits(kernel).vgprCeiling)),
      named,
      banks.toSorted(),
    );
    if (first !== undefined) return { source: "growth", first };

    const full = isDynamic ? `a wave with dynamic VGPRs may own only ${owned}` : "the kernel cannot have more";
    if (kernels.some(({ descriptor }) => descriptor.usesDynamicStack)) {
      return none(`${full}, and its dynamic stack leaves no place for a spill`);
    }
    return this.#spill(request, this.#find(request, allocated, held), false, full);
  }

  #lendUncalled(request: VgprRequest): LentVgprs {
    const { named } = this.#usageOf(request.owner);
    // Its callers have at least the registers that it names.
    const { target } = this.#decoded.program;
    const owned = Math.max(target.vgprGranule, blocksCovering(named, target));
    const dead = this.#find(request, owned, request.live());
    if (dead !== undefined) return { source: "dead", first: dead };
    const { frameEnd, callerSaved } = this.#conventionOf(request.owner);
    const unknown = "the kernels that call its function are not known";
    if (frameEnd !== undefined) return this.#spill(request, this.#find(request, owned, request.held), true, unknown);
    const first = request.touchesInactiveLanes ? undefined : this.#find(request, Math.min(owned, callerSaved), named);
    return first !== undefined
      ? { source: "dead", first }
      : none(`${unknown}, and its code does not show where its stack frame ends`);
  }

  #spill(request: VgprRequest, first: number | undefined, isOnStack: boolean, need: string): LentVgprs {
    if (request.spillObstacle !== undefined) return none(`${need}, and ${request.spillObstacle}`);
    const offset = this.spillStart(request.owner) + request.spilledBytes;
    if (offset + 4 * request.count > this.#decoded.program.target.spillLimit) {
      return none(`${need}, and its private memory is too large for a spill`);
    }
    return first === undefined
      ? none(`${need}, and too few can be spilled`)
      : { source: "spill", first, offset, isOnStack };
  }

  /** The first of enough registers below `limit` that are not `taken`. */
  #find(request: VgprRequest, limit: number, taken: Int32Array, banks = request.banks): number | undefined {
    const { count, held } = request;
    for (const bank of banks) {
      const end = Math.min(limit, (bank + 1) * BANK_SIZE);
      for (let first = bank * BANK_SIZE; first + count <= end; first += Math.min(count, 2)) {
        if (hasAnyOf(taken, first, count)) continue;
        if (!hasAnyOf(held, first, count) && !hasAnyOf(this.#claimed, first, count)) return first;
      }
    }
    return undefined;
  }

  #conventionOf(code: CodeFunction): Convention {
    const { program } = this.#decoded;
    if (!this.#conventions.has(code)) {
      this.#conventions.set(code, { frameEnd: frameEnd(program, code), callerSaved: callerSavedVgprs(program, code) });
    }
    return this.#conventions.get(code)!;
  }

  #usageOf(code: CodeFunction): Usage {
    let usage = this.#usages.get(code);
    if (usage === undefined) this.#usages.set(code, usage = measure(this.#decoded.program, code));
    return usage;
  }

  #nameAll(): Int32Array {
    const { program } = this.#decoded;
    const named = new Int32Array(VGPR_SET_WORDS);
    for (const code of program.graph.functions) this.#usageOf(code).named.forEach((bits, word) => named[word] |= bits);
    return named;
  }
}

function none(reason: string): LentVgprs {
  return { source: "none", reason };
}

function measure(program: Program, { blocks, isSelfContained }: CodeFunction): Usage {
  const { isa, ids, blockStarts, graph, object } = program;
  const named = new Int32Array(VGPR_SET_WORDS);
  let traits = 0;
  for (const block of blocks) {
    for (let index = blockStarts[block]; index < blockStarts[block + 1]; index++) {
      traits |= isa.traits[ids[index]];
      addNamedVgprs(program, index, named);
    }
  }
  const isIndexed = (traits & Trait.IndexedVgpr) !== 0;
  if (isIndexed) {
    const most = object.kernels.reduce((count, { descriptor }) => Math.max(count, descriptor.allocatedVgprs), 0);
    addRegisters(named, 0, most || VGPR_LIMIT);
  }
  const mayLeave = !isSelfContained || blocks.some((block) => graph.flags[block] & BlockFlag.Open);
  return { named, isOpen: isIndexed || mayLeave };
}
