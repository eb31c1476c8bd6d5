/**
 * What AITER's two families of GEMM share: `D = A * transpose(B)` in bf16, where each block of a row has a scale.
 *
 * The inputs keep every partial sum exact in f32, so the order of summation cannot matter, and each answer must be the
 * exact product rounded once.
 *
 * @module
 */

import type { Argument } from "../../../../lib/emulate/arguments.ts";
import { type Draw, fromE8M0, fromFp4, fromFp8, roundToBf16 } from "./numbers.ts";
import { type Damage, type Output, u32s } from "./problem.ts";

/** One row after another. */
export interface Matrix {
  readonly rows: number;
  readonly codes: Uint8Array;
  readonly values: Float64Array;
}

export interface Factor {
  readonly elements: Matrix;
  readonly scales: Matrix;
}

/** Selects the other 16 lanes' scales for A. */
export const WRONG_SCALE_LANES: Damage = { mnemonic: /^v_wmma_scale/, word: 0, bits: 1 << 11 };

function matrixOf(
  rows: number,
  columns: number,
  codeIn: (row: number) => number,
  decode: (code: number) => number,
): Matrix {
  const codes = new Uint8Array(rows * columns).map((_, at) => codeIn(Math.floor(at / columns)));
  return { rows, codes, values: Float64Array.from(codes, decode) };
}

/** Any codes, two to a byte, with the first in the low half. */
export function fp4Elements(draw: Draw, rows: number, depth: number): Matrix {
  const { codes, values } = matrixOf(rows, depth, () => draw(16), fromFp4);
  return {
    rows,
    values,
    codes: new Uint8Array(codes.length / 2).map((_, at) => codes[2 * at] | codes[2 * at + 1] << 4),
  };
}

/** A row draws from 16 neighbouring sizes, which keeps its sums exact. Together the rows have every finite code. */
export function fp8Elements(draw: Draw, rows: number, depth: number): Matrix {
  return matrixOf(rows, depth, (row) => draw(2) << 7 | row * 37 % 112 + draw(16), fromFp8);
}

/** 1/2, 1 or 2, times a power of two for the row. */
export function e8m0Scales(draw: Draw, rows: number, blocks: number): Matrix {
  return matrixOf(rows, blocks, (row) => 120 + row % 13 + draw(3), fromE8M0);
}

/** From 1 to 1.875, times a power of two for the row. */
export function e4m3Scales(draw: Draw, rows: number, blocks: number): Matrix {
  return matrixOf(rows, blocks, (row) => 4 + row % 7 << 3 | draw(8), fromFp8);
}

/** The layout that the kernels read: tiles of `height` rows by `width` bytes, in row order, and each in row order. */
export function tiled({ rows, codes }: Matrix, height: number, width: number): Uint8Array {
  const columns = codes.length / rows, result = new Uint8Array(codes.length);
  let next = 0;
  for (let top = 0; top < rows; top += height) {
    for (let left = 0; left < columns; left += width) {
      for (let row = top; row < top + height; row++, next += width) {
        result.set(codes.subarray(row * columns + left, row * columns + left + width), next);
      }
    }
  }
  return result;
}

export function scaled({ elements, scales }: Factor): Float64Array {
  const blockSize = elements.values.length / scales.values.length;
  return elements.values.map((value, at) => value * scales.values[Math.floor(at / blockSize)]);
}

export function exactProduct(a: Factor, b: Factor): Float64Array {
  const left = scaled(a), right = scaled(b), columns = b.elements.rows, depth = right.length / columns;
  return new Float64Array(a.elements.rows * columns).map((_, at) => {
    const row = Math.floor(at / columns) * depth, column = at % columns * depth;
    let sum = 0;
    for (let k = 0; k < depth; k++) sum += left[row + k] * right[column + k];
    return sum;
  });
}

export function product(a: Factor, b: Factor, overallScale: number = 1): Output {
  const expected = exactProduct(a, b).map((sum) => roundToBf16(sum * overallScale));
  return { buffer: new Uint16Array(expected.length), expected };
}

/** The arguments that follow the five pointers: the bytes in a row of D, A, B and their scales, then M, N and K. */
export function sizeArguments(a: Factor, b: Factor): Argument[] {
  const [m, n] = [a.elements.rows, b.elements.rows];
  const strides = [a.elements, b.elements, a.scales, b.scales].map(({ rows, codes }) => codes.length / rows);
  return u32s(2 * n, ...strides, m, n, a.elements.values.length / m);
}
