/**
 * The wave projection: how a source wave of 32 lanes lives in a wave of the target.
 *
 * In a wave32 a mask is the target's own kind of mask. A wave64 holds two source waves side by side, and each lane
 * keeps the mask of its own half, so "scalars" may differ between the halves. No instruction that takes a scalar
 * operand sees one: lanes are read through `ds_bpermute`. The wave64 form is also right when it runs as wave32.
 *
 * @module
 */

import type { Builder } from "./ir/builder.ts";
import type { Value } from "./ir/graph.ts";
import type { Profile } from "./profile.ts";

export const LANES = 32;

/** How far a mask is taken apart in search of the comparisons that it was made from. */
const BIT_DEPTH = 3;

export interface Projection {
  /** This lane's number in its source wave. */
  readonly lane: Value;
  /** Where its source wave starts in the target's: 0 or 32. */
  readonly firstLane: Value;
  /** What the source lane `lane`, which may differ from lane to lane, holds. It is taken modulo 32. */
  permute(value: Value, lane: Value): Value;
  /** How many lanes of the mask are below this one, plus `addend`. */
  countBelow(mask: Value, addend: Value): Value;
  /** The lines that the entry block must begin with. */
  prologue(isWholeWave: boolean): string[];
  /** The text of an operation on masks or lanes. See `Spelling`. */
  spell(value: Value, nameOf: (value: Value) => string): string;
}

/** Adds its own values to the builder's block, which must be the entry. */
export function project(b: Builder, profile: Profile): Projection {
  return profile.waveSize === LANES ? new SameWave(b) : new TwoWaves(b);
}

/** `%live` says whether the lane holds a work-item. A whole wave runs its other lanes too, for the data in them. */
function liveLanes(isWholeWave: boolean): string {
  return `%live = ${isWholeWave ? "call i1 @llvm.amdgcn.init.whole.wave()" : "or i1 true, true"}`;
}

class SameWave implements Projection {
  readonly lane: Value;
  readonly firstLane: Value;

  constructor(readonly b: Builder) {
    this.lane = this.countBelow(b.i32(-1), b.i32(0));
    this.firstLane = b.i32(0);
  }

  permute(value: Value, lane: Value): Value {
    const { b } = this;
    return b.call("amdgcn.ds.bpermute", "i32", [b.shift("shl", b.and(lane, LANES - 1), 2), value], "lanes");
  }

  countBelow(mask: Value, addend: Value): Value {
    return this.b.math("amdgcn.mbcnt.lo", mask, addend);
  }

  prologue(isWholeWave: boolean): string[] {
    return [liveLanes(isWholeWave)];
  }

  spell({ op, args }: Value): string {
    switch (op) {
      case "launched":
        return "call i32 @llvm.amdgcn.ballot(i1 %live)";
      case "ballot":
        return args.length === 1
          ? "call i32 @llvm.amdgcn.ballot($0)"
          : "%@.all = call i32 @llvm.amdgcn.ballot($0)\nand i32 %@.all, #1";
      case "on":
        return "call i1 @llvm.amdgcn.inverse.ballot($0)";
      case "readlane":
        return "call i32 @llvm.amdgcn.readlane($0, $1)";
      default:
        return "call i32 @llvm.amdgcn.writelane($0, $1, $2)";
    }
  }
}

class TwoWaves implements Projection {
  readonly lane: Value;
  readonly firstLane: Value;

  constructor(readonly b: Builder) {
    const inTarget = b.math("amdgcn.mbcnt.hi", b.i32(-1), b.math("amdgcn.mbcnt.lo", b.i32(-1), 0));
    this.lane = b.and(inTarget, LANES - 1);
    this.firstLane = b.and(inTarget, LANES);
  }

  permute(value: Value, lane: Value): Value {
    const { b } = this;
    const address = b.shift("shl", b.or(b.and(lane, LANES - 1), this.firstLane), 2);
    return b.call("amdgcn.ds.bpermute", "i32", [address, value], "lanes");
  }

  countBelow(mask: Value, addend: Value): Value {
    const { b } = this;
    if (mask.isConstant(-1)) return b.add(this.lane, addend);
    return b.add(b.math("ctpop", b.and(mask, b.sub(b.shift("shl", b.i32(1), this.lane), 1))), addend);
  }

  prologue(isWholeWave: boolean): string[] {
    return [
      liveLanes(isWholeWave),
      "%lane.low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)",
      "%lane.target = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %lane.low)",
      "%lane = and i32 %lane.target, 31",
      "%lane.bit = shl i32 1, %lane",
      "%base = and i32 %lane.target, 32",
      "%base.wide = zext i32 %base to i64",
    ];
  }

  spell({ op, args }: Value, nameOf: (value: Value) => string): string {
    const ownHalf = (condition: string): string =>
      `%@.both = call i64 @llvm.amdgcn.ballot(${condition})\n%@.own = lshr i64 %@.both, %base.wide\n`;
    switch (op) {
      case "launched":
        return `${ownHalf("i1 %live")}trunc i64 %@.own to i32`;
      case "ballot":
        return ownHalf("$0") +
          (args.length === 1 ? "trunc i64 %@.own to i32" : "%@.all = trunc i64 %@.own to i32\nand i32 %@.all, #1");
      case "on": {
        const lines: string[] = [];
        const bit = spellBit(args[0], BIT_DEPTH, lines, nameOf);
        return [...lines, `or i1 ${bit}, false`].join("\n");
      }
      case "readlane":
        return "%@.lane = or $1, %base\n%@.at = shl i32 %@.lane, 2\n" +
          "call i32 @llvm.amdgcn.ds.bpermute(i32 %@.at, $0)";
      default:
        return "%@.here = icmp eq $1, %lane\nselect i1 %@.here, $0, $2";
    }
  }
}

/** This lane's bit of a mask. Where the mask came from comparisons, their results spare the trip through an integer. */
function spellBit(mask: Value, depth: number, lines: string[], nameOf: (value: Value) => string): string {
  const define = (text: string): string => {
    lines.push(`%@.${lines.length} = ${text}`);
    return `%@.${lines.length - 1}`;
  };
  const bitOf = (part: Value): string => spellBit(part, depth - 1, lines, nameOf);
  const { op, args } = mask;
  if (mask.isConstant(0) || mask.isConstant(-1)) return `${mask.isConstant(-1)}`;
  if (op === "launched") return "%live";
  // Float tests stay behind their masks, for the reason in `handlers/compare.ts`.
  const isOpen = op === "ballot" && !args[0].op.startsWith("fcmp") && args[0].op !== "amdgcn.class";
  if (isOpen && args.length === 1) return nameOf(args[0]);
  if (isOpen && depth > 0) return define(`and i1 ${bitOf(args[1])}, ${nameOf(args[0])}`);
  if (depth > 0 && (op === "and" || op === "or" || op === "xor")) {
    return define(`${op} i1 ${bitOf(args[0])}, ${bitOf(args[1])}`);
  }
  return define(`icmp ne i32 ${define(`and i32 ${nameOf(mask)}, %lane.bit`)}, 0`);
}
