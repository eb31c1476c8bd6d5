/**
 * A tensor copy as a loop of plain loads and stores, for targets that have none. The lanes of the source wave each move
 * one piece at a time: an element, or half of one of 8 bytes. The descriptor is decoded as the kernel runs, and LLVM
 * drops whatever its constant fields rule out. A multicast is an ordinary load, since every receiver asks for its own.
 *
 * @module
 */

import type { RaiseContext } from "./context.ts";
import { allocatedLds } from "./entry.ts";
import type { Builder } from "./ir/builder.ts";
import { Block, GLOBAL_POINTER, LDS_POINTER, type Value } from "./ir/graph.ts";
import { LANES } from "./projection.ts";

/** The count of arrivals that a barrier in LDS still waits for has this many bits. Its phase is above them. */
const PENDING_BITS = 29;

/** The fields of a descriptor. Sizes, strides and steps count elements; strides and `globalStep` are `i64`. */
function decodeDescriptor(b: Builder, groups: readonly (readonly Value[])[]) {
  const field = (group: number, first: number, width: number): Value => {
    const [low, high] = groups[group].slice(first >> 5), skipped = first & 31;
    const bits = b.field(skipped + width > 32 ? b.pair(low, high) : low, skipped, width);
    return width > 32 ? bits : b.resize(bits, "i32");
  };
  const isSet = (group: number, first: number, width: number = 1): Value =>
    b.compare("ne", field(group, first, width), 0);
  const gathers = isSet(0, 31), iterates = b.and(isSet(1, 19), b.not(gathers)), hasWideRows = isSet(0, 30);
  const isFlat = b.or(gathers, iterates), rows = field(1, 128, 16);
  return {
    isActive: b.and(isSet(0, 0, 2), isSet(0, 126, 2)),
    lds: field(0, 32, 32),
    global: field(0, 64, 57),
    elementShift: field(1, 16, 2),
    arrives: isSet(1, 18),
    barrier: b.mul(field(1, 32, 16), 8),
    padding: b.select(isSet(1, 20), b.mul(b.add(field(1, 25, 7), 1), 4), 0),
    padShift: b.add(field(1, 22, 3), 3),
    length: field(1, 112, 16),
    width: field(1, 48, 32),
    gathers,
    hasWideRows,
    rowNumbers: [...groups[2], ...groups[3]],
    passes: b.select(iterates, b.add(field(2, 112, 16), 1), 1),
    ldsStep: b.select(iterates, field(2, 32, 32), 0),
    globalStep: b.select(iterates, field(2, 64, 48), 0),
    /** The dimensions after the first. One whose tile is 0 is not used. */
    axes: [
      {
        tile: b.select(gathers, b.math("umin", rows, b.select(hasWideRows, 8, 16)), rows),
        size: field(1, 80, 32),
        stride: field(1, 160, 48),
      },
      { tile: b.select(gathers, 0, field(1, 144, 16)), size: field(2, 0, 32), stride: field(1, 208, 48) },
      { tile: b.select(isFlat, 0, field(2, 112, 16)), size: field(2, 32, 32), stride: field(2, 64, 48) },
      { tile: b.select(isFlat, 0, field(3, 80, 16)), size: field(3, 48, 32), stride: field(3, 0, 48) },
    ],
  };
}

type Descriptor = ReturnType<typeof decodeDescriptor>;

/** The quotient and the remainder. A divisor of 0 counts as 1. */
function divide(b: Builder, value: Value, divisor: Value): [Value, Value] {
  const safe = b.math("umax", divisor, 1), quotient = b.binary("udiv", value, safe);
  return [quotient, b.sub(value, b.mul(quotient, safe))];
}

function gatheredRow(b: Builder, { rowNumbers, hasWideRows }: Descriptor, index: Value): Value {
  const position = b.select(hasWideRows, index, b.shift("lshr", index, 1));
  const word = rowNumbers.reduce((found, each, n) => b.select(b.compare("eq", position, n), each, found));
  return b.select(hasWideRows, word, b.field(b.shift("lshr", word, b.mul(index, 16)), 0, 16));
}

/** Where element `index` of the tile is, counted in elements, and whether it is inside the tensor. */
function locate(b: Builder, descriptor: Descriptor, index: Value): { global: Value; lds: Value; isInside: Value } {
  const { axes, length } = descriptor, wide = (value: Value): Value => b.resize(value, "i64");
  const [row, column] = divide(b, index, length);
  let pass = row;
  const coordinates = axes.map(({ tile }) => {
    const [rest, coordinate] = divide(b, pass, tile);
    pass = rest;
    return coordinate;
  });
  coordinates[0] = b.select(descriptor.gathers, gatheredRow(b, descriptor, coordinates[0]), coordinates[0]);

  // A later pass starts further into the tensor, and so has less of it left.
  let skipped = b.mul(wide(pass), descriptor.globalStep), global = b.add(skipped, wide(column)), isInside = b.i1(true);
  for (const [n, { tile, size, stride }] of [...axes.entries()].reverse()) {
    const isUsed = b.compare("ne", tile, 0);
    const start = b.select(b.and(isUsed, b.compare("ne", stride, 0)), divide(b, skipped, stride)[0], 0);
    skipped = b.sub(skipped, b.mul(start, stride));
    global = b.add(global, b.mul(wide(coordinates[n]), stride));
    isInside = b.and(isInside, b.or(b.not(isUsed), b.compare("ult", b.add(start, wide(coordinates[n])), wide(size))));
  }
  const lds = b.add(index, b.mul(pass, b.sub(descriptor.ldsStep, elementsInPass(b, descriptor))));
  return {
    global,
    lds,
    isInside: b.and(isInside, b.compare("ult", b.add(skipped, wide(column)), wide(descriptor.width))),
  };
}

function elementsInPass(b: Builder, { axes, length, gathers }: Descriptor): Value {
  const count = axes.reduce((product, { tile }) => b.mul(product, b.math("umax", tile, 1)), length);
  return b.select(b.and(gathers, b.compare("eq", axes[0].tile, 0)), 0, count);
}

/** If `enters`, runs `body` until it says to stop. It is given the state, which starts as 0, and gives the next. */
function repeat(b: Builder, enters: Value, type: string, body: (state: Value) => [next: Value, goesOn: Value]): void {
  const loop = new Block(), after = new Block(), state = b.phi(loop, type);
  b.block.leave([loop, after], enters);
  b.block = loop;
  const [next, goesOn] = body(state);
  state.args.push(b.number(type, 0), next);
  loop.leave([loop, after], goesOn);
  b.block = after;
}

function access(b: Builder, guard: Value, type: string, pointer: Value, data?: Value): Value {
  const value = data
    ? b.emit("store", "void", [pointer, data], "store $1, $0, align 1", "effect")
    : b.emit("load", type, [pointer], `load ${type}, $0, align 1`, "read");
  return Object.assign(value, { guard, access: { writes: data !== undefined, isCoherent: false } });
}

function movePieces(context: RaiseContext, descriptor: Descriptor, isStore: boolean): void {
  const { b, projection } = context, { elementShift } = descriptor, ldsEnd = allocatedLds(context);
  const pieceShift = b.math("umin", elementShift, 2), splitShift = b.sub(elementShift, pieceShift);
  const count = b.shift("shl", b.mul(elementsInPass(b, descriptor), descriptor.passes), splitShift);
  repeat(b, b.and(descriptor.isActive, b.compare("ne", count, 0)), "i32", (done) => {
    const piece = b.add(done, projection.lane), within = b.mul(b.and(piece, splitShift), 4);
    const { global, lds, isInside } = locate(b, descriptor, b.shift("lshr", piece, splitShift));
    const packed = b.add(b.shift("shl", lds, elementShift), within);
    const padding = isStore ? 0 : b.mul(b.shift("lshr", packed, descriptor.padShift), descriptor.padding);
    const ldsAddress = b.add(b.add(descriptor.lds, packed), padding),
      inLds = b.cast("inttoptr", ldsAddress, LDS_POINTER);
    const offset = b.add(b.shift("shl", global, elementShift), b.resize(within, "i64"));
    const inGlobal = b.offset(b.cast("inttoptr", descriptor.global, GLOBAL_POINTER), offset);
    const exists = b.and(b.compare("ult", piece, count), b.compare("ult", ldsAddress, ldsEnd));
    for (const shift of [0, 1, 2]) {
      const type = `i${8 << shift}`, moves = b.and(exists, b.compare("eq", pieceShift, shift));
      const reads = b.and(moves, isInside), data = access(b, reads, type, isStore ? inLds : inGlobal);
      if (isStore) access(b, reads, type, inGlobal, data);
      else access(b, moves, type, inLds, b.select(reads, data, 0));
    }
    return [b.add(done, LANES), b.compare("ugt", b.sub(count, done), LANES)];
  });
}

/** One arrival, by compare-and-swap. That waits for no other wave, so it is not marked as an access that might. */
function arrive({ b, projection }: RaiseContext, { isActive, arrives, barrier }: Descriptor): void {
  const pending = 2 ** PENDING_BITS - 1;
  repeat(b, b.and(isActive, arrives), "i64", (guess) => {
    const [low, high] = b.split(guess), lowered = b.sub(low, 1), isFirstLane = b.compare("eq", projection.lane, 0);
    const isComplete = b.compare("ne", b.field(lowered, PENDING_BITS - 1, 1), 0);
    const next = b.pair(b.select(isComplete, b.or(b.and(lowered, ~pending), b.field(high, 0, 16)), lowered), high);
    const form = 'cmpxchg $0, $1, $2 syncscope("workgroup") acq_rel acquire';
    const swap = b.emit(
      "arrival",
      "{ i64, i1 }",
      [b.cast("inttoptr", barrier, LDS_POINTER), guess, next],
      form,
      "effect",
    );
    swap.guard = isFirstLane;
    const own = b.split(b.select(isFirstLane, b.member(swap, 0, "i64"), 0));
    const found = b.join(own.map((word) => b.emit("readlane", "i32", [word, b.i32(0)], "", "lanes")), "i64");
    return [found, b.compare("ne", found, guess)];
  });
}

/** `groups` are the descriptor's four groups of registers. The builder is in another block afterwards. */
export function copyTensor(context: RaiseContext, groups: readonly (readonly Value[])[], isStore: boolean): void {
  const descriptor = decodeDescriptor(context.b, groups);
  context.readsIdleLanes = true;
  movePieces(context, descriptor, isStore);
  arrive(context, descriptor);
}
