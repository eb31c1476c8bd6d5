/**
 * Lends VGPRs. It looks in these places, in order:
 *
 * - `unnamed`: within the kernel's count, but named by no instruction that shares the wave.
 * - `dead`: proven dead at this point of the edited program.
 * - `growth`: above the count, as far as the largest workgroup can still launch.
 * - `parked`: live, and kept meanwhile in AGPRs that are unnamed, dead or new.
 * - `spill`: live, and kept in new private memory meanwhile.
 *
 * A kernel of another object may hold anything in any register, and has no room set aside. So an exposed function gets
 * only registers that it shows any caller to own, and that are dead or can be parked in its own AGPRs. One that
 * nothing reaches at all may also spill to the stack.
 *
 * With dynamic VGPRs the descriptor does not say what a wave owns, so a loan keeps to the blocks that the site shows.
 *
 * A spill goes above the private memory of every kernel that can reach the site, so none may have a dynamic stack. Nor
 * may the site itself change the banks.
 *
 * @module
 */

import { agprBase, vectorExtent } from "../analysis/agprs.ts";
import { bankModes } from "../analysis/banks.ts";
import type { DecodedObject } from "../analysis/decode.ts";
import { isCalledHere } from "../analysis/exposure.ts";
import { BlockFlag, type CodeFunction } from "../analysis/graph.ts";
import { owners } from "../analysis/owners.ts";
import type { Program } from "../analysis/program.ts";
import { addRegisters, hasAnyOf } from "../analysis/scalar_set.ts";
import { addNamedVgprs, VGPR_SET_WORDS } from "../analysis/vector_liveness.ts";
import { hasVectorModes } from "../analysis/vector_modes.ts";
import { BANK_SIZE, VGPR_LIMIT } from "../isa/registers.ts";
import { Trait } from "../isa/types.ts";
import { alignUp } from "../object/elf.ts";
import type { Kernel } from "../object/types.ts";
import { entryOf } from "../support/cached.ts";
import type { Target } from "../target/target.ts";
import { FIRST_PRESERVED_VGPR, frameEnd, returnsByConvention, returnsNothing } from "./stack_frames.ts";
import { type VectorRoom, vectorRoom } from "./vector_room.ts";

const NO_SPILLS = "added code has no way to private memory on this processor";
export const EXPOSED = "a kernel of another object may call its function";
export const OWN_CALLERS_ADVICE = "If only the object's own kernels call it, say so with --own-callers.";

export interface VgprRequest {
  readonly owner: CodeFunction;
  /** The site's `exposedPart`. */
  readonly exposed: CodeFunction | undefined;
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
  | { readonly source: "parked"; readonly first: number; readonly agpr: number }
  | { readonly source: "spill"; readonly first: number; readonly offset: number; readonly isOnStack: boolean }
  | { readonly source: "none"; readonly reason: string };

type Count = Exclude<keyof VectorRoom, "covering" | "overlap">;

interface Usage {
  readonly named: Int32Array;
  /** Whether code that we cannot see, or an index, may reach registers that the function does not name. */
  readonly isOpen: boolean;
}

interface Convention {
  readonly frameEnd: number | undefined;
  readonly returnsNothing: boolean;
}

/** The VGPRs that a wave must own to use those in a set. */
export function blocksCovering(set: Int32Array, { vgprGranule, isa }: Target): number {
  const word = set.subarray(0, isa.registers.vgprCount / 32).findLastIndex((bits) => bits !== 0);
  return word < 0 ? 0 : alignUp(32 * word + 32 - Math.clz32(set[word]), vgprGranule);
}

/** How far an index may reach: to the last register that any kernel has. */
export function indexLimit({ object }: Program): number {
  return object.kernels.reduce((count, { descriptor }) => Math.max(count, descriptor.allocatedVgprs), 0) || VGPR_LIMIT;
}

export class VgprLender {
  readonly #decoded: DecodedObject;
  readonly #usages = new Map<CodeFunction, Usage>();
  readonly #conventions = new Map<CodeFunction, Convention>();
  readonly #owned = new Map<CodeFunction, number>();
  #namedAnywhere: Int32Array | undefined;
  /** Registers that users' passes keep values in. */
  readonly #claimed = new Int32Array(VGPR_SET_WORDS);
  readonly #claimedAgprs = new Set<number>();
  readonly #rooms = new Map<Kernel, VectorRoom>();

  constructor(decoded: DecodedObject) {
    this.#decoded = decoded;
  }

  claim(first: number, count: number): void {
    addRegisters(this.#claimed, first, count);
  }

  claimAgprs(first: number, count: number): void {
    for (let n = 0; n < count; n++) this.#claimedAgprs.add(first + n);
  }

  /** Ask only when all claims have been made. */
  roomOf(kernel: Kernel): VectorRoom {
    return entryOf(
      this.#rooms,
      kernel,
      () => vectorRoom(this.#decoded, kernel, Math.max(-1, ...this.#claimedAgprs) + 1),
    );
  }

  /** The number of a VGPR that is an AGPR too, where a pass claims it by one name and the other may be in use. */
  aliasedClaim(kernel: Kernel): number | undefined {
    const { overlap } = this.roomOf(kernel);
    if (overlap === undefined) return undefined;
    const { accumOffset, vgprEnd, agprEnd } = overlap;
    for (let vgpr = accumOffset; vgpr < BANK_SIZE; vgpr++) {
      const isAgprClaimed = this.#claimedAgprs.has(vgpr - accumOffset);
      const isVgprClaimed = hasAnyOf(this.#claimed, vgpr, 1);
      if (isVgprClaimed ? isAgprClaimed || vgpr - accumOffset < agprEnd : isAgprClaimed && vgpr < vgprEnd) return vgpr;
    }
    return undefined;
  }

  ownersOf(code: CodeFunction): readonly Kernel[] {
    return code.isCallable ? owners(this.#decoded).of(code) : code.kernels;
  }

  /** How many registers of one kind any kernel that runs some code has, in whatever object it is. */
  ownedByAnyCaller(code: CodeFunction, file: "v" | "a"): number {
    const { program, program: { target } } = this.#decoded;
    if (file === "a") return vectorExtent(program, [code]).agprEnd;
    return entryOf(this.#owned, code, () => {
      const whole = program.graph.functions[code.index];
      const byConvention = target.callerVgprs !== undefined && returnsByConvention(program, whole);
      // An index may reach as far as this object's kernels let it, which says nothing of others.
      const { named } = measure(program, code, 0);
      return Math.max(byConvention ? target.callerVgprs : target.vgprGranule, blocksCovering(named, target));
    });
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
    if (request.exposed !== undefined) return this.#lendExposed(request, request.exposed, kernels);
    if (kernels.length === 0) return this.#lendUnreached(request);

    const { target } = this.#decoded.program;
    const usage = this.#usageOf(owner);
    const isDynamic = kernels.some((kernel) => target.limits(kernel).hasDynamicVgprs);
    const owned = isDynamic ? request.owned() : VGPR_LIMIT;
    const least = (key: Count): number => this.#least(kernels, key, owned);
    const [allocated, declared] = [least("allocated"), least("declared")];
    const named = usage.isOpen ? this.#namedAnywhere ??= this.#nameAll() : usage.named;
    let first = this.#find(request, declared, named);
    if (first !== undefined) return { source: "unnamed", first };
    const live = request.live();
    first = this.#find(request, declared, live);
    if (first !== undefined) return { source: "dead", first };
    first = this.#find(request, least("ceiling"), named, banks.toSorted());
    if (first !== undefined) return { source: "growth", first };
    first = this.#find(request, allocated, held);
    const agprCeiling = least("agprCeiling");
    if (first !== undefined) {
      const agpr = this.#findAgprs(request, first, agprCeiling, named) ??
        this.#findAgprs(request, first, agprCeiling, live);
      if (agpr !== undefined) return { source: "parked", first, agpr };
    }

    const full = isDynamic ? `a wave with dynamic VGPRs may own only ${owned}` : "the kernel cannot have more";
    if (kernels.some(({ descriptor }) => descriptor.usesDynamicStack)) {
      return none(`${full}, and its dynamic stack leaves no place for a spill`);
    }
    return this.#spill(request, first, false, full);
  }

  #lendExposed(request: VgprRequest, part: CodeFunction, kernels: readonly Kernel[]): LentVgprs {
    const { target } = this.#decoded.program;
    const isDynamic = kernels.some((kernel) => target.limits(kernel).hasDynamicVgprs);
    const owned = Math.min(this.ownedByAnyCaller(part, "v"), isDynamic ? request.owned() : VGPR_LIMIT);
    const declared = this.#least(kernels, "declared", owned);
    const dead = this.#find(request, declared, request.live());
    if (dead !== undefined) return { source: "dead", first: dead };
    const first = this.#find(request, this.#least(kernels, "allocated", owned), request.held);
    if (first !== undefined) {
      const agprs = this.#least(kernels, "agprCeiling", this.ownedByAnyCaller(part, "a"));
      const agpr = this.#findAgprs(request, first, agprs, request.live());
      if (agpr !== undefined) return { source: "parked", first, agpr };
    }
    return none(`and ${EXPOSED} with no more registers or stack than that needs now`);
  }

  #lendUnreached(request: VgprRequest): LentVgprs {
    const { target } = this.#decoded.program;
    const { frameEnd } = this.#conventionOf(request.owner);
    const owned = this.ownedByAnyCaller(request.owner, "v");
    const dead = this.#find(request, owned, request.live());
    if (dead !== undefined) return { source: "dead", first: dead };
    const unknown = "the kernels that call its function are not known";
    if (frameEnd !== undefined && target.spillLimit > 0) {
      return this.#spill(request, this.#find(request, owned, request.held), true, unknown);
    }
    const first = this.#findByConvention(request, owned);
    if (first !== undefined) return { source: "dead", first };
    return none(
      `${unknown}, and ${target.spillLimit > 0 ? "its code does not show where its stack frame ends" : NO_SPILLS}`,
    );
  }

  /** Registers below `limit` that the convention leaves to a function. */
  #findByConvention(request: VgprRequest, limit: number): number | undefined {
    const { owner } = request;
    if (request.touchesInactiveLanes || !this.#conventionOf(owner).returnsNothing) return undefined;
    // A caller that was compiled with the function may keep values in all that it does not write.
    const named = isCalledHere(this.#decoded, owner)
      ? this.#namedAnywhere ??= this.#nameAll()
      : this.#usageOf(owner).named;
    return this.#find(request, Math.min(limit, FIRST_PRESERVED_VGPR), named);
  }

  #least(kernels: readonly Kernel[], key: Count, most: number): number {
    for (const kernel of kernels) most = Math.min(most, this.roomOf(kernel)[key]);
    return most;
  }

  #spill(request: VgprRequest, first: number | undefined, isOnStack: boolean, need: string): LentVgprs {
    const { spillLimit } = this.#decoded.program.target;
    const obstacle = spillLimit === 0 ? NO_SPILLS : request.spillObstacle;
    if (obstacle !== undefined) return none(`${need}, and ${obstacle}`);
    const offset = this.spillStart(request.owner) + request.spilledBytes;
    if (offset + 4 * request.count > spillLimit) {
      return none(`${need}, and its private memory is too large for a spill`);
    }
    return first === undefined
      ? none(`${need}, and too few can be spilled`)
      : { source: "spill", first, offset, isOnStack };
  }

  /** The first of enough registers below `limit` that are not `taken`. */
  #find(request: VgprRequest, limit: number, taken: Int32Array, banks = request.banks): number | undefined {
    const { count } = request;
    const { mayEndLoan } = this.#decoded.program.target;
    for (const bank of banks) {
      const end = Math.min(limit, (bank + 1) * BANK_SIZE);
      for (let first = bank * BANK_SIZE; first + count <= end; first += Math.min(count, 2)) {
        while (taken[first >> 5] === -1 && (first | 31) + 1 + count <= end) first = (first | 31) + 1;
        if (hasAnyOf(taken, first, count) || mayEndLoan?.(first + count - 1) === false) continue;
        if (!this.#isSpokenFor(request, first)) return first;
      }
    }
    return undefined;
  }

  /** The same among AGPRs, to keep the VGPRs from `parked` on. It gives an a-number. */
  #findAgprs(request: VgprRequest, parked: number, limit: number, taken: Int32Array): number | undefined {
    const { count } = request;
    const base = agprBase(this.#decoded.program, request.owner.blocks[0]);
    for (let first = base; first + count <= base + limit; first++) {
      if (hasAnyOf(taken, first, count) || Math.abs(first - parked) < count) continue;
      if (!this.#isSpokenFor(request, first)) return first - base;
    }
    return undefined;
  }

  #isSpokenFor({ owner, count, held }: VgprRequest, first: number): boolean {
    if (hasAnyOf(held, first, count) || hasAnyOf(this.#claimed, first, count)) return true;
    if (this.#claimedAgprs.size === 0) return false;
    const agpr = first - agprBase(this.#decoded.program, owner.blocks[0]);
    return [...this.#claimedAgprs].some((claimed) => claimed >= agpr && claimed < agpr + count);
  }

  #conventionOf(code: CodeFunction): Convention {
    const { program } = this.#decoded;
    return entryOf(
      this.#conventions,
      code,
      () => ({ frameEnd: frameEnd(program, code), returnsNothing: returnsNothing(program, code) }),
    );
  }

  #usageOf(code: CodeFunction): Usage {
    const { program } = this.#decoded;
    let usage = this.#usages.get(code);
    if (usage === undefined) this.#usages.set(code, usage = measure(program, code, indexLimit(program)));
    return usage;
  }

  #nameAll(): Int32Array {
    const { program } = this.#decoded;
    const named = new Int32Array(VGPR_SET_WORDS);
    for (const code of program.graph.functions) {
      this.#usageOf(code).named.forEach((bits, word) => named[word] |= bits);
      // Its AGPRs stand among its VGPRs, and other functions number them apart.
      if (agprBase(program, code.blocks[0]) === BANK_SIZE) continue;
      addRegisters(named, BANK_SIZE, vectorExtent(program, [code]).agprEnd);
    }
    return named;
  }
}

function none(reason: string): LentVgprs {
  return { source: "none", reason };
}

const RECENT = 1024;
const recentEncodings = new Uint32Array(RECENT);
const recentModes = new Uint16Array(RECENT);

/** An index is taken to reach the first `limit` registers. */
function measure(program: Program, { blocks, isSelfContained }: CodeFunction, limit: number): Usage {
  const { isa, ids, encodings, blockStarts, graph } = program;
  const named = new Int32Array(VGPR_SET_WORDS);
  const modes = bankModes(program);
  // In one function, what an instruction names depends on its encoding and the banks alone, unless there is an index.
  const remembers = !hasVectorModes(program);
  recentEncodings.fill(0);
  let traits = 0;
  for (const block of blocks) {
    for (let index = blockStarts[block]; index < blockStarts[block + 1]; index++) {
      const slot = encodings[index] % RECENT;
      if (remembers && recentEncodings[slot] === encodings[index] && recentModes[slot] === modes[index]) continue;
      recentEncodings[slot] = encodings[index];
      recentModes[slot] = modes[index];
      traits |= isa.traits[ids[index]];
      addNamedVgprs(program, index, block, named, limit);
    }
  }
  const isIndexed = (traits & Trait.IndexedVgpr) !== 0;
  if (isIndexed) addRegisters(named, 0, limit);
  const mayLeave = !isSelfContained || blocks.some((block) => graph.flags[block] & BlockFlag.Open);
  return { named, isOpen: isIndexed || mayLeave };
}
