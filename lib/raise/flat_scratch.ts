/**
 * Flat pointers to scratch. The source makes one by adding an offset, and a lane's number at bit 52, to its wave's base.
 * The source's scratch is one `alloca` here, so each flat access translates such a pointer.
 *
 * gfx1250 keeps its own base, and so every lane's scratch stays within reach. Other targets cannot address another
 * lane's scratch. There the base lies where no memory is, and carries a tag of its wave; only the lane's own pointers
 * are translated, and any other faults.
 *
 * @module
 */

import type { Builder } from "./ir/builder.ts";
import { FLAT_POINTER, type Value } from "./ir/graph.ts";

export const FLAT_SCRATCH_BASE = 230;
export const FLAT_SCRATCH_BASE_HIGH = 231;

/** In the high word of a pointer. The bits above the lane's say that it is in scratch. */
const LANE_SHIFT = 20;
const APERTURE_SHIFT = 26;
const NO_MEMORY = 0x7c000000;
/** The low word of a made-up base, from which no offset carries or borrows. */
const MIDDLE = 0x80000000;

export interface FlatScratch {
  /** The wave's base, low word first. */
  readonly base: readonly Value[];
  pointerTo(address: Value): Value;
}

/** For a kernel without scratch, in which no address is private. */
export function withoutScratch(b: Builder): FlatScratch {
  return { base: [b.i32(MIDDLE), b.i32(NO_MEMORY)], pointerTo: (address) => b.cast("inttoptr", address, FLAT_POINTER) };
}

export function sharedScratch(b: Builder, scratch: Value): FlatScratch {
  const start = b.resize(b.cast("ptrtoint", scratch, "i32"), "i64");
  const ownBase = b.sub(b.cast("ptrtoint", b.cast("addrspacecast", scratch, FLAT_POINTER), "i64"), start);
  const base = b.split(ownBase).map((word) => b.emit("readlane", "i32", [word, b.i32(0)], "", "lanes"));
  return {
    base,
    pointerTo: (address) => {
      const isPrivate = b.compare("ult", b.xor(b.split(address)[1], base[1]), 1 << APERTURE_SHIFT);
      return b.cast("inttoptr", b.add(address, b.select(isPrivate, start, 0)), FLAT_POINTER);
    },
  };
}

/** The low 20 bits of `tag` tell waves apart. */
export function ownScratch(b: Builder, scratch: Value, lane: Value, tag: Value): FlatScratch {
  const baseHigh = b.or(b.field(tag, 0, LANE_SHIFT), NO_MEMORY);
  const ownHigh = b.or(baseHigh, b.shift("shl", lane, LANE_SHIFT));
  return {
    base: [b.i32(MIDDLE), baseHigh],
    pointerTo: (address) => {
      const [low, high] = b.split(address);
      const own = b.cast("addrspacecast", b.offset(scratch, b.sub(low, MIDDLE)), FLAT_POINTER);
      // LLVM 22 takes a constant pointer to be in the address space of whatever it is selected against.
      return b.select(b.compare("eq", high, ownHigh), own, b.cast("inttoptr", b.opaque(address), FLAT_POINTER));
    },
  };
}
