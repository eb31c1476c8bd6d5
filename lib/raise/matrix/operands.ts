/**
 * Reads a WMMA's or an SWMMAC's operands as dense matrices, and writes its result.
 *
 * @module
 */

import { INLINE_ZERO } from "../../isa/registers.ts";
import type { Operand } from "../../isa/types.ts";
import { decode, encode, FORMATS, pack, unpack } from "../float_formats.ts";
import type { Value } from "../ir/graph.ts";
import type { Operation } from "../operands.ts";
import { chunksOf } from "./unit.ts";

/** What a mnemonic says. Types have the names that they have there. */
export interface Shape {
  readonly isSparse: boolean;
  readonly rows: number;
  readonly depth: number;
  readonly inputs: readonly string[];
  readonly addend: string;
  readonly result: string;
}

/** A or B. Lanes `i` and `16 + i` take turns to hold `run` elements of row `i`. */
export interface Factor {
  readonly type: string;
  readonly words: readonly Value[];
  readonly run: number;
}

/** By the value of `matrix_a_fmt` or `matrix_b_fmt`. */
export const SELECTED_TYPES: readonly string[] = ["fp8", "bf8", "fp6", "bf6", "fp4"];
const SCALE_TYPES = ["e8m0", "e5m3", "fp8"];
const SIDES = ["a", "b"];
export const ROW_LANES = 16;
export const EVERY_BYTE = 0x01010101;

export function shapeOf(name: string): Shape {
  const [, sums, rows, depth, a, b = a] = /_([a-z\d]+)_(\d+)x16x(\d+)_([a-z\d]+)(?:_([a-z\d]+))?$/.exec(name)!;
  // `bf16f32` takes f32 and gives bf16.
  const [result, addend = result] = sums.match(/b?f\d\d|i32/g)!;
  return { isSparse: name.includes("swmmac"), rows: +rows, depth: +depth, inputs: [a, b], addend, result };
}

export function widthOf(type: string): number {
  return type === "iu8" ? 8 : FORMATS[type].bits;
}

/** What lane `16 * half + i` holds, in lanes `i` and `16 + i`. */
export function fromHalf({ b, context: { projection } }: Operation, word: Value, half: number): Value {
  return projection.permute(word, b.add(b.and(projection.lane, ROW_LANES - 1), ROW_LANES * half));
}

export function isUpperLane({ b, context }: Operation): Value {
  return b.compare("uge", context.projection.lane, ROW_LANES);
}

/** Puts each two elements of a sparse A in their places among four. It then has the layout of its B. */
function expand(operation: Operation, words: readonly Value[], bits: number): Value[] {
  const { b, context } = operation, [own] = operation.allLanes(operation.sources[2]), wide = `i${4 * bits}`;
  if (bits === 8) {
    context.refuse(
      "unsupported-on-target",
      "AMD's guide and its libraries disagree on the layout of 8-bit sparse matrices",
    );
  }
  if (operation.field("index_key") !== 0) operation.unsupported("its index_key modifier is not supported");
  return chunksOf(words, words.length / 2).flatMap((run, half) => {
    const both = fromHalf(operation, own, half);
    const places = [b.select(isUpperLane(operation), b.shift("lshr", both, 16), both)];
    const placed = Array.from({ length: 32 * run.length / bits }, (_, n) => {
      return b.shift("shl", b.resize(unpack(b, run, bits, n), wide), b.mul(unpack(b, places, 2, n), bits));
    });
    return chunksOf(placed, 2).flatMap(([first, second], pair) => {
      // Two elements should not share a place. If they do, the second has it.
      const [here, next] = [0, 1].map((n) => unpack(b, places, 2, 2 * pair + n));
      return b.split(b.select(b.compare("eq", here, next), second, b.or(first, second)));
    });
  });
}

export function readFactor(operation: Operation, { isSparse, depth, rows, inputs }: Shape, side: number): Factor {
  const { b } = operation, operand = operation.sources[side], isSelected = inputs[side] === "f8f6f4";
  const type = isSelected
    ? SELECTED_TYPES[operation.field(`matrix_${SIDES[side]}_fmt`)] ?? operation.unsupported("it names no matrix format")
    : inputs[side].replace(/^f4/, "fp4");
  const bits = widthOf(type), isPacked = isSparse && side === 0;
  let words = operation.allLanes(operand, (side === 0 ? rows : 16) * depth * bits / (isPacked ? 2048 : 1024));
  const [low, high] = [operand.neg, operand.negHigh].map((position) => operation.bit(position));
  const signs = bits === 32 ? low << 31 : bits === 16 ? low << 15 | high << 31 : 0;
  if (signs !== 0) words = words.map((word) => b.xor(word, signs));
  const run = isSparse ? 256 / bits : bits < 8 ? 32 : isSelected ? 16 : bits === 32 ? 2 : 8;
  return { type, words: isPacked ? expand(operation, words, bits) : words, run };
}

/** A byte for each block of a row. */
export interface Scales {
  readonly type: string;
  readonly words: readonly Value[];
  /** Which 16 lanes hold them, if the matrix has 16 rows. */
  readonly half: number;
}

/** A scale operand's registers. One that is no VGPR gives its low byte to every block. */
export function scaleWords(operation: Operation, operand: Operand): Value[] {
  const { b } = operation;
  if (operation.vgpr(operand) !== undefined) return operation.allLanes(operand);
  return Array(operand.words).fill(b.mul(b.and(operation.allLanes(operand, 1)[0], 0xff), EVERY_BYTE));
}

/** Undefined if every scale is 1. */
export function readScales(operation: Operation, side: number): Scales | undefined {
  const operand = operation.named(`scale_src${side}`), field = `matrix_${SIDES[side]}_scale`;
  if (operand === undefined || operation.code(operand) === INLINE_ZERO) return undefined;
  const type = SCALE_TYPES[operation.field(`${field}_fmt`)] ?? operation.unsupported("it names no scale format");
  return { type, words: scaleWords(operation, operand), half: operation.field(field) };
}

/** C after its modifiers, with 32 bits to an element. */
export function readAddend(operation: Operation, { isSparse, rows, addend }: Shape): Value[] {
  const { b } = operation, operand = isSparse ? operation.destination : operation.sources[2];
  const words = operation.allLanes(operand), isVector = operation.vgpr(operand) !== undefined;
  if (addend === "i32") return words;
  return Array.from({ length: rows / 2 }, (_, n) => {
    const single = addend === "f32" ? words[n] : decode(b, unpack(b, words, 16, isVector ? n : 0), FORMATS[addend]);
    return operation.signed(single, operation.bit(operand.negHigh), operation.bit(operand.neg));
  });
}

export function writeResult(operation: Operation, { result }: Shape, sums: readonly Value[]): void {
  const { b, context } = operation, first = operation.vgpr(operation.destination)!;
  const words = result.endsWith("32") ? sums : pack(b, sums.map((sum) => encode(b, sum, FORMATS[result])), 16);
  words.forEach((word, n) => context.write(first + n, word));
}
