/**
 * Flat pointers to scratch. The source makes one by adding an offset, and a lane's number at bit 52, to its wave's base.
 * The source's scratch is one `alloca` here, so each flat access translates such a pointer.
 *
 * gfx1250 keeps its own base, and so every lane's scratch stays within reach. Other targets cannot address another
 * lane's scratch. There the base lies where no memory is, and carries the address of the target wave's own scratch,
 * which no other running wave has. Only the lane's own pointers are translated, and any other faults.
 *
 * @module
 */

import type { Builder } from "./ir/builder.ts";
import { FLAT_POINTER, type Value } from "./ir/graph.ts";

export const FLAT_SCRATCH_BASE = 230;
export const FLAT_SCRATCH_BASE_HIGH = 231;

/** In the high word of a pointer. The bits above the lane's say that it is in scratch. */
export const LANE_SHIFT = 20;
const HALF_SHIFT = 25;
const APERTURE_SHIFT = 26;
const NO_MEMORY = 0x7c000000;
/** The low word of the base of a kernel without scratch, from which no offset carries or borrows. */
const MIDDLE = 0x80000000;
/** The first of gfx12's two hardware registers with the address of a wave's scratch. */
const SCRATCH_BASE_REGISTER = 20;

/** The operations that mark the high word of a made-up base, and an address that may be translated. */
export const MADE_UP_BASE = "made_up_base";
export const FLAT_ADDRESS = "flat_address";

export interface FlatScratch {
  /** The wave's base, low word first. */
  readonly base: readonly Value[];
  pointerTo(address: Value, offset: number): Value;
}

/** For a kernel without scratch, in which no address is private. */
export function withoutScratch(b: Builder): FlatScratch {
  return {
    base: [b.i32(MIDDLE), b.i32(NO_MEMORY)],
    pointerTo: (address, offset) => b.offset(b.cast("inttoptr", address, FLAT_POINTER), offset),
  };
}

export function sharedScratch(b: Builder, scratch: Value): FlatScratch {
  const start = b.resize(b.cast("ptrtoint", scratch, "i32"), "i64");
  const ownBase = b.sub(b.cast("ptrtoint", b.cast("addrspacecast", scratch, FLAT_POINTER), "i64"), start);
  const base = b.split(ownBase).map((word) => b.emit("readlane", "i32", [word, b.i32(0)], "", "lanes"));
  return {
    base,
    pointerTo: (address, offset) => {
      const isPrivate = b.compare("ult", b.xor(b.split(address)[1], base[1]), 1 << APERTURE_SHIFT);
      return b.offset(b.cast("inttoptr", b.add(address, b.select(isPrivate, start, 0)), FLAT_POINTER), offset);
    },
  };
}

/** Word `n` of the address of the target wave's scratch. The assembler picks the line, so the IR suits any target. */
function waveAddress(b: Builder, n: 0 | 1): Value {
  const lines = [
    ".if .amdgcn.gfx_generation_number == 9",
    `s_mov_b32 \\240, flat_scratch_${["lo", "hi"][n]}`,
    ".else",
    `s_getreg_b32 \\240, hwreg(${SCRATCH_BASE_REGISTER + n})`,
    ".endif",
  ];
  return b.emit(
    "wave_address",
    "i32",
    [],
    `call i32 asm "${lines.join("\\0A")}", "=s"() nounwind willreturn memory(none)`,
  );
}

/** `size` is that of a lane's scratch, and `wave` the source wave's number, whose low bit tells two halves apart. */
export function ownScratch(b: Builder, scratch: Value, size: Value, lane: Value, wave: Value): FlatScratch {
  // Compilers take the base to be as aligned as any local. Waves lie 32 sizes apart or more, so they stay apart.
  const sizeBits = b.sub(b.i32(32), b.call("ctlz", "i32", [size, b.i1(false)]));
  const low = b.and(waveAddress(b, 0), b.shift("shl", b.i32(-1), sizeBits));
  const half = b.shift("shl", b.and(wave, 1), HALF_SHIFT);
  const high = b.emit(
    MADE_UP_BASE,
    "i32",
    [b.or(b.field(waveAddress(b, 1), 0, LANE_SHIFT), half)],
    `or $0, ${NO_MEMORY}`,
  );
  const start = b.pair(low, b.or(high, b.shift("shl", lane, LANE_SHIFT)));
  return {
    base: [low, high],
    pointerTo: (address, offset) => {
      const whole = b.emit(FLAT_ADDRESS, "i64", [address], `add $0, ${offset}`), within = b.sub(whole, start);
      const own = b.cast("addrspacecast", b.offset(scratch, b.resize(within, "i32")), FLAT_POINTER);
      // LLVM 22 takes a constant pointer to be in the address space of whatever it is selected against.
      const other = b.cast("inttoptr", b.opaque(whole), FLAT_POINTER);
      return b.select(b.compare("ult", within, b.resize(size, "i64")), own, other);
    },
  };
}
