/**
 * Lends scalar registers. A policy is an ordered list of places to look:
 *
 * - `watermark`: above every register that the code names or the kernel declares.
 * - `unnamed`: lower, but named by no instruction that shares the wave.
 * - `dead`: proven dead at this point of the edited program, after any waits that it needs.
 *
 * In a function that is exposed, or that no kernel reaches, a caller may hold anything in the first two, but for the
 * registers that the calling convention gives the callee. Where a descriptor says how many SGPRs a wave gets, an exposed
 * function also keeps to those that it shows any caller to own.
 *
 * Every loan ends within one replacement or one jump, with nothing outstanding on it. So loans do not get in each
 * other's way, and the first two places need no dataflow however many sites have used them.
 *
 * @module
 */

import { addNamedScalars } from "../analysis/block_effects.ts";
import type { DecodedObject } from "../analysis/decode.ts";
import { exposedPart } from "../analysis/exposure.ts";
import { BlockFlag, type CodeFunction } from "../analysis/graph.ts";
import { OUTSTANDING_WORDS, waitsFor } from "../analysis/outstanding.ts";
import { owners } from "../analysis/owners.ts";
import type { Program } from "../analysis/program.ts";
import { addRegisters, emptySet, hasAnyOf, registersOf, SET_WORDS } from "../analysis/scalar_set.ts";
import { TTMP0, VCC_LO } from "../isa/registers.ts";
import { alignUp } from "../object/elf.ts";
import { entryOf } from "../support/cached.ts";
import type { SgprPolicy } from "./choices.ts";
import { NO_RUN, TakenSgprs } from "./free_sgprs.ts";
import { isCallerSavedSgpr, returnsByConvention, STACK_POINTER } from "./stack_frames.ts";

export const SGPR_SOURCES = ["watermark", "unnamed", "dead"] as const;

const EVERY_SGPR = emptySet().fill(-1);
/** What a caller that follows the convention may hold values in. */
const PRESERVED = EVERY_SGPR.map((_, word) => {
  let bits = 0;
  for (let bit = 0; bit < 32; bit++) if (!isCallerSavedSgpr(32 * word + bit)) bits |= 1 << bit;
  return bits;
});

export interface SgprRequest {
  readonly owner: CodeFunction;
  /** The source word at which it is used; undefined for a reservation, which keeps out of exposed code. */
  readonly origin: number | undefined;
  readonly count: number;
  readonly policy: SgprPolicy;
  /** Registers that are spoken for, though the source does not say so. */
  readonly held?: Int32Array;
  /** Whether VCC will do, as it does for a far jump. */
  readonly acceptsVcc?: boolean;
  /** These two are called only if the cheap places have nothing. */
  live(): Int32Array;
  outstanding(): Int32Array;
}

export interface LentSgprs {
  readonly first: number;
  readonly count: number;
  readonly source: typeof SGPR_SOURCES[number];
  /** The `Wait` bits to perform before the first write. */
  readonly waits: number;
}

/** What the code that shares a function's wave does with SGPRs. */
interface Usage {
  readonly named: Int32Array;
  readonly namesAll: boolean;
  /** One more than the highest SGPR among them. */
  readonly namedEnd: number;
  readonly watermark: number;
  /** Whether code that we cannot see, such as a trap handler or another object's caller, may own unnamed registers. */
  readonly hasStrangers: boolean;
}

export class SgprLender {
  readonly #source: Program;
  readonly #decoded: DecodedObject;
  readonly #unowned = new Map<CodeFunction, Int32Array>();
  readonly #followsConvention = new Map<CodeFunction, boolean>();
  /** What no place may give for the request at hand, and what the place at hand may not. */
  readonly #barred = new TakenSgprs();
  readonly #taken = new TakenSgprs();
  readonly #usages = new Map<CodeFunction | undefined, Usage>();
  /** Registers that the target reserves, or that users' passes keep values in. */
  readonly #claimed = emptySet();
  /** The same within one wave's code, with the keys of `#usages`. */
  readonly #claimedIn = new Map<CodeFunction | undefined, Int32Array>();

  /** With `ownCallers`, no code counts as exposed. */
  constructor(decoded: DecodedObject, readonly ownCallers: boolean = false) {
    this.#decoded = decoded;
    this.#source = decoded.program;
    for (const register of decoded.program.target.reservedSgprs) this.claim(register, 1);
  }

  exposedPart(code: CodeFunction, origin: number): CodeFunction | undefined {
    return this.ownCallers ? undefined : exposedPart(this.#decoded, code, origin);
  }

  claim(first: number, count: number): void {
    addRegisters(this.#claimed, first, count);
  }

  /** Claims registers only in the code that shares a function's wave. */
  claimFor(owner: CodeFunction, first: number, count: number): void {
    addRegisters(entryOf(this.#claimedIn, owner.isSelfContained ? owner : undefined, emptySet), first, count);
  }

  lend(request: SgprRequest): LentSgprs | undefined {
    const { owner, origin, count } = request;
    const { named, namesAll, watermark, hasStrangers } = this.#usageFor(owner);
    const { sgprCount } = this.#source.isa.registers;
    const exposed = origin === undefined ? undefined : this.exposedPart(owner, origin);
    const barred = this.#barred.reset().add(this.#claimed).add(request.held).add(exposed && this.unownedIn(exposed));
    if (this.#claimedIn.size > 0) barred.add(this.#claimedIn.get(owner.isSelfContained ? owner : undefined));

    const taken = this.#taken.reset(barred);
    if (exposed !== undefined || (owner.isCallable && owners(this.#decoded).of(owner).length === 0)) {
      taken.add(this.#hasConvention(owner) ? PRESERVED : EVERY_SGPR);
    }
    let first = taken.lowest(count, watermark, sgprCount);
    // A trap handler counts as reading whatever any code of the object names.
    while (
      first !== NO_RUN && hasStrangers && hasAnyOf(this.#usageFor(undefined).named, first, count) &&
      hasAnyOf(request.live(), first, count)
    ) first = taken.lowest(count, first + 1, sgprCount);
    if (first !== NO_RUN) return { first, count, source: "watermark", waits: 0 };
    if (request.policy === "watermark-only") return undefined;

    first = hasStrangers || namesAll ? NO_RUN : this.#fromTop(request, taken.add(named));
    if (first !== NO_RUN) return { first, count, source: "unnamed", waits: 0 };

    const dead = this.#fromTop(request, taken.reset(barred).add(request.live()));
    if (dead === NO_RUN) return undefined;
    const outstanding = request.outstanding();
    for (let base = 0; base < OUTSTANDING_WORDS; base += SET_WORDS) taken.add(outstanding, base);
    first = this.#fromTop(request, taken);
    return first === NO_RUN
      ? { first: dead, count, source: "dead", waits: waitsFor(outstanding, dead, count) }
      : { first, count, source: "dead", waits: 0 };
  }

  #fromTop({ count, acceptsVcc }: SgprRequest, taken: TakenSgprs): number {
    const first = taken.highest(count, this.#source.isa.registers.sgprCount);
    return first === NO_RUN && acceptsVcc && !taken.hasAnyOf(VCC_LO, count) ? VCC_LO : first;
  }

  /** Of the whole function, if it is given a part. */
  #hasConvention({ index }: CodeFunction): boolean {
    const whole = this.#source.graph.functions[index];
    return entryOf(this.#followsConvention, whole, () => returnsByConvention(this.#source, whole));
  }

  /** The registers that a kernel of another object may run exposed code without, if there are any. */
  unownedIn(code: CodeFunction): Int32Array | undefined {
    const { sgprGranule, extraSgprs, isa: { registers: { sgprCount } } } = this.#source.target;
    if (sgprGranule === undefined) return undefined;
    return entryOf(this.#unowned, code, () => {
      const { named, namedEnd } = this.#measure(code);
      const shown = Math.max(namedEnd, this.#hasConvention(code) ? STACK_POINTER + 1 : 0);
      const owned = Math.max(shown, alignUp(shown, sgprGranule) - extraSgprs.most);
      const unowned = emptySet();
      addRegisters(unowned, owned, sgprCount - owned);
      // VCC is one of the last registers that a wave gets, and a kernel that has no use for it may number those too.
      if (!hasAnyOf(named, VCC_LO, 2)) addRegisters(unowned, VCC_LO, 2);
      return unowned;
    });
  }

  /** The `.sgpr_count` that covers registers used in a function. */
  countCovering(owner: CodeFunction, first: number, count: number): number {
    const { isa, object, target } = this.#source;
    const { namedEnd } = this.#usageFor(owner);
    const end = first < isa.registers.sgprCount ? first + count : namedEnd;
    // Where the count decides what a wave is given, it must not repeat metadata that understates the source.
    const isAllocated = object.kernels[0]?.descriptor.allocatedSgprs !== undefined;
    return Math.max(end, isAllocated ? namedEnd : 0) + target.extraSgprs.most;
  }

  #usageFor(owner: CodeFunction | undefined): Usage {
    // A callee must preserve what it never names, so anything that calls or is called answers to the whole object.
    const key = owner?.isSelfContained ? owner : undefined;
    let usage = this.#usages.get(key);
    if (usage === undefined) this.#usages.set(key, usage = this.#measure(key));
    return usage;
  }

  #measure(only: CodeFunction | undefined): Usage {
    const { graph, object, target, isa: { registers: { sgprCount: limit } } } = this.#source;
    const named = emptySet();
    const kernels = only?.kernels ?? object.kernels;
    let hasStrangers = kernels.length === 0;
    for (const { blocks } of only === undefined ? graph.functions : [only]) {
      addNamedScalars(this.#source, blocks, named);
      for (const block of blocks) {
        const way = graph.flags[block] & (BlockFlag.Open | BlockFlag.Calls | BlockFlag.Returns);
        hasStrangers ||= way === BlockFlag.Open;
      }
    }
    const extra = target.extraSgprs.least(hasAnyOf(named, VCC_LO, 2));
    const declared = kernels.reduce((most, { sgprCount }) => Math.max(most, (sgprCount ?? Infinity) - extra), 0);
    const registers = registersOf(named);
    const namedEnd = (registers.findLast((register) => register < limit) ?? -1) + 1;
    const watermark = kernels.length === 0 ? limit : Math.max(namedEnd, Math.min(declared, limit));
    const namesAll = registers[TTMP0 - 1] === TTMP0 - 1;
    return { named, namesAll, namedEnd, watermark, hasStrangers };
  }
}
