/**
 * Lends VGPRs. It looks in these places, in order:
 *
 * - `unnamed`: within the kernel's count, but named by no instruction that shares the wave.
 * - `dead`: proven dead at this point of the edited program.
 * - `growth`: above the count, as far as the largest workgroup can still launch.
 * - `spill`: live, and kept in new private memory meanwhile.
 *
 * All but `dead` need to know every kernel that runs the code.
 *
 * @module
 */

import { BANK_SIZE, VGPR_LIMIT } from "../analysis/banks.ts";
import type { DecodedObject } from "../analysis/decode.ts";
import { BlockFlag, type CodeFunction } from "../analysis/graph.ts";
import { owners } from "../analysis/owners.ts";
import type { Program } from "../analysis/program.ts";
import { addRegisters, hasAnyOf } from "../analysis/scalar_set.ts";
import { addNamedVgprs, VGPR_SET_WORDS } from "../analysis/vector_liveness.ts";
import { Trait } from "../isa/types.ts";
import { alignUp } from "../object/elf.ts";
import type { Kernel } from "../object/types.ts";

const GRANULE = 16;
const MOST_WAVES = 16;
/** A workgroup's waves are spread over four SIMDs of 32 lanes. */
const LANES = 4 * 32;
/** A scratch instruction's offset is a signed 24-bit number. */
const SPILL_LIMIT = 1 << 23;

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
  /** Called only if no register is unnamed. */
  live(): Int32Array;
}

export type LentVgprs =
  | { readonly source: "unnamed" | "dead" | "growth"; readonly first: number }
  | { readonly source: "spill"; readonly first: number; readonly offset: number }
  | { readonly source: "none"; readonly reason: string };

interface Usage {
  readonly named: Int32Array;
  /** Whether code that we cannot see, or an index, may reach registers that the function does not name. */
  readonly isOpen: boolean;
}

function wavesPerSimd(vgprs: number): number {
  return Math.min(MOST_WAVES, Math.floor(VGPR_LIMIT / vgprs));
}

/** The most VGPRs that a kernel can have and still launch every workgroup that it could before. */
export function vgprCeiling({ descriptor: { allocatedVgprs }, maxWorkgroupSize }: Kernel): number {
  if (maxWorkgroupSize === undefined) return allocatedVgprs;
  const waves = Math.max(1, Math.min(Math.ceil(maxWorkgroupSize / LANES), wavesPerSimd(allocatedVgprs)));
  return Math.floor(VGPR_LIMIT / waves / GRANULE) * GRANULE;
}

function least(kernels: readonly Kernel[], measure: (kernel: Kernel) => number): number {
  return kernels.reduce((value, kernel) => Math.min(value, measure(kernel)), Infinity);
}

export class VgprLender {
  readonly #decoded: DecodedObject;
  readonly #usages = new Map<CodeFunction, Usage>();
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

  /** Where a function's spill area starts: above the private memory, stack frames included, of all who run it. */
  spillStart(code: CodeFunction): number {
    const most = this.ownersOf(code).reduce((bytes, { descriptor }) => Math.max(bytes, descriptor.scratchBytes), 0);
    return alignUp(most, 16);
  }

  lend(request: VgprRequest): LentVgprs {
    const { owner, count, banks, held } = request;
    const find = (limit: number, taken: Int32Array, order: readonly number[] = banks): number | undefined => {
      for (const bank of order) {
        const end = Math.min(limit, (bank + 1) * BANK_SIZE);
        for (let first = bank * BANK_SIZE; first + count <= end; first += Math.min(count, 2)) {
          if (hasAnyOf(taken, first, count)) continue;
          if (!hasAnyOf(held, first, count) && !hasAnyOf(this.#claimed, first, count)) return first;
        }
      }
      return undefined;
    };
    const kernels = this.ownersOf(owner);
    const usage = this.#usageOf(owner);
    if (kernels.length === 0) {
      // Its callers have at least the registers that it names.
      const live = request.live();
      const first = find(VGPR_LIMIT, usage.named.map((named, word) => ~named | live[word]));
      return first !== undefined
        ? { source: "dead", first }
        : none("and the kernels that call its function are not known");
    }

    const allocated = least(kernels, ({ descriptor }) => descriptor.allocatedVgprs);
    const declared = Math.min(allocated, least(kernels, ({ vgprCount }) => vgprCount ?? Infinity));
    const named = usage.isOpen ? this.#namedAnywhere ??= this.#nameAll() : usage.named;
    let first = find(declared, named);
    if (first !== undefined) return { source: "unnamed", first };
    first = find(declared, request.live());
    if (first !== undefined) return { source: "dead", first };
    first = find(least(kernels, vgprCeiling), named, banks.toSorted());
    if (first !== undefined) return { source: "growth", first };

    const full = "the kernel cannot have more";
    if (request.spillObstacle !== undefined) return none(`${full}, and ${request.spillObstacle}`);
    if (kernels.some(({ descriptor }) => descriptor.usesDynamicStack)) {
      return none(`${full}, and its dynamic stack leaves no place for a spill`);
    }
    const offset = this.spillStart(owner) + request.spilledBytes;
    if (offset + 4 * count > SPILL_LIMIT) return none(`${full}, and its private memory is too large for a spill`);
    first = find(allocated, held);
    return first !== undefined ? { source: "spill", first, offset } : none(`${full}, and too few can be spilled`);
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
