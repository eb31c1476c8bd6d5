/**
 * A matrix instruction of a wave64 spans all its lanes, so each of the two source waves gets one in turn. A pair of
 * registers, of which each holds data of both source waves, is exchanged for one register per source wave.
 *
 * The halves may have parted ways, and one may hold no source wave. So the exchanges and the instruction run in LLVM's
 * whole-wave mode, which switches all lanes on and keeps the registers of those that were off.
 *
 * @module
 */

import type { Builder } from "../ir/builder.ts";
import type { Value } from "../ir/graph.ts";
import type { Profile } from "../profile.ts";

export const ENTER_WHOLE_WAVE = "whole_wave.enter";
export const LEAVE_WHOLE_WAVE = "whole_wave.leave";
export const SPREAD_SUMS = "sums.spread";
export const GATHER_SUMS = "sums.gather";

const PAIR = "{ i32, i32 }";
const SWIZZLE_XOR_16 = 0x401f;

/** Each exchange is one value of the graph, whose arguments are `#0` and `#1`, so that two of them can cancel. */
class Exchange {
  readonly #lines: string[] = [];

  constructor(readonly profile: Profile) {}

  define(text: string): string {
    this.#lines.push(`%@.${this.#lines.length} = ${text}`);
    return `%@.${this.#lines.length - 1}`;
  }

  /** `upper` in the lanes whose number has the bit `distance`, and `lower` in the rest. */
  choose(distance: 16 | 32, lower: string, upper: string): string {
    const mask = distance === 16 ? "u0xffff0000ffff0000" : "u0xffffffff00000000";
    const isUpper = this.define(`call i1 @llvm.amdgcn.inverse.ballot(i64 ${mask})`);
    return this.define(`select i1 ${isUpper}, i32 ${upper}, i32 ${lower}`);
  }

  /** Group `g` of 16 lanes gets what group `sources[g]` has. */
  moveGroups(word: string, sources: readonly number[]): string {
    const low = this.define("call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)");
    const lane = this.define(`call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 ${low})`);
    const table = sources.reduce((all, source, group) => all | (source ^ group) << 4 * group + 6, 0);
    const place = this.define(`and i32 ${this.define(`lshr i32 ${lane}, 2`)}, 12`);
    const flipped = this.define(`and i32 ${this.define(`lshr i32 ${table}, ${place}`)}, 192`);
    const address = this.define(`xor i32 ${this.define(`shl i32 ${lane}, 2`)}, ${flipped}`);
    return this.define(`call i32 @llvm.amdgcn.ds.bpermute(i32 ${address}, i32 ${word})`);
  }

  fromOtherHalf(word: string): string {
    if (this.profile.isGfx12) return this.define(`call i32 @llvm.amdgcn.permlane64(i32 ${word})`);
    return this.moveGroups(word, [2, 3, 0, 1]);
  }

  fromOtherGroup(word: string): string {
    return this.define(`call i32 @llvm.amdgcn.ds.swizzle(i32 ${word}, i32 ${SWIZZLE_XOR_16})`);
  }

  /** gfx950's swap of the upper lanes of `x` with the lower lanes of `y`. */
  swap(distance: 16 | 32, [x, y]: readonly string[]): string[] {
    const both = this.define(
      `call ${PAIR} @llvm.amdgcn.permlane${distance}.swap(i32 ${x}, i32 ${y}, i1 false, i1 false)`,
    );
    return [0, 1].map((n) => this.define(`extractvalue ${PAIR} ${both}, ${n}`));
  }

  /** The same for halves, on RDNA4. */
  swapHalves([x, y]: readonly string[]): string[] {
    const far = this.fromOtherHalf(this.choose(32, y, x));
    return [this.choose(32, x, far), this.choose(32, far, y)];
  }

  emit(b: Builder, op: string, args: Value[], [x, y]: readonly string[]): Value[] {
    const first = this.define(`insertvalue ${PAIR} poison, i32 ${x}, 0`);
    const both = b.emit(
      op,
      PAIR,
      args,
      [...this.#lines, `insertvalue ${PAIR} ${first}, i32 ${y}, 1`].join("\n"),
      "lanes",
    );
    return [0, 1].map((n) => b.member(both, n, "i32"));
  }
}

const ARGUMENTS = ["#0", "#1"];

/**
 * Gives a register for each source wave, with its `x` in one half of the lanes and its `y` in the other. On gfx950 `x`
 * always comes first. Elsewhere it stays where it is, which is cheaper, and as good if A and B are treated alike.
 */
export function spreadFactors(b: Builder, profile: Profile, x: Value, y: Value): Value[] {
  if (x.constant !== undefined && x === y) return [x, y];
  const text = new Exchange(profile), op = "factors.spread";
  if (profile.processor === "gfx950") return text.emit(b, op, [x, y], text.swap(32, ARGUMENTS));
  const far = text.fromOtherHalf("#1");
  return text.emit(b, op, [x, y], [text.choose(32, "#0", far), text.choose(32, far, "#0")]);
}

/**
 * `x` has rows r and 8 + r of a sum, and `y` rows 4 + r and 12 + r. Each group of 16 lanes gets one row: CDNA wants
 * them in order, and RDNA4 as they come.
 */
export function spreadSums(b: Builder, profile: Profile, x: Value, y: Value): Value[] {
  if (x.constant !== undefined && x === y) return [x, y];
  const text = new Exchange(profile), finish = (pair: string[]): Value[] => text.emit(b, SPREAD_SUMS, [x, y], pair);
  if (profile.isGfx12) return finish(text.swapHalves(ARGUMENTS));
  if (profile.processor === "gfx950") return finish(text.swap(32, text.swap(16, ARGUMENTS)));
  const ofX = text.moveGroups("#0", [0, 2, 1, 3]), ofY = text.moveGroups("#1", [2, 0, 3, 1]);
  return finish([text.choose(16, ofX, ofY), text.fromOtherGroup(text.choose(16, ofY, ofX))]);
}

/** The inverse of `spreadSums`. */
export function gatherSums(b: Builder, profile: Profile, first: Value, second: Value): Value[] {
  const text = new Exchange(profile);
  const finish = (pair: string[]): Value[] => text.emit(b, GATHER_SUMS, [first, second], pair);
  if (profile.isGfx12) return finish(text.swapHalves(ARGUMENTS));
  if (profile.processor === "gfx950") return finish(text.swap(16, text.swap(32, ARGUMENTS)));
  const turned = text.fromOtherGroup("#1"), ofX = text.choose(16, "#0", turned), ofY = text.choose(16, turned, "#0");
  return finish([text.moveGroups(ofX, [0, 2, 1, 3]), text.moveGroups(ofY, [1, 3, 0, 2])]);
}

export function enterWholeWave(b: Builder, word: Value): Value {
  if (word.constant !== undefined) return word;
  return b.emit(ENTER_WHOLE_WAVE, "i32", [word], "call i32 @llvm.amdgcn.set.inactive($0, i32 poison)", "lanes");
}

export function leaveWholeWave(b: Builder, word: Value): Value {
  return b.emit(LEAVE_WHOLE_WAVE, "i32", [word], "call i32 @llvm.amdgcn.strict.wwm($0)", "lanes");
}
