/**
 * Loads, stores and atomics between VGPRs and memory. They are the same in every encoding, once the lanes have their
 * addresses.
 *
 * @module
 */

import type { Operand } from "../../isa/types.ts";
import { Addresses, type Locate } from "../access.ts";
import { signExtend } from "../arithmetic.ts";
import { Halves } from "../counters.ts";
import type { Instruction } from "../instruction.ts";
import type { AccessSize } from "../memory.ts";
import { readRows, rowReader, vgprNumber } from "../operands.ts";
import type { Execute, Wave } from "../wave.ts";
import type { Atomic } from "./atomics.ts";
import { Counter } from "./counters.ts";

/** What the end of a load's or store's mnemonic says. */
export interface Shape {
  readonly bytes: number;
  readonly isSigned: boolean;
  /** Set if only this half of the VGPR takes part. */
  readonly half: number | undefined;
  /** Whether a load of one half sets the other to 0. */
  readonly clearsRest?: boolean;
}

export function shapeOf(name: string): Shape | undefined {
  const [, kind, bits] = /_([biu])(8|16|32|64|96|128|256|512)(_d16(_hi)?)?$/.exec(name) ?? [];
  const half = name.includes("_d16") ? +name.includes("_d16_hi") : undefined;
  return kind ? { bytes: +bits / 8, isSigned: kind === "i", half } : undefined;
}

/** How an instruction finds its addresses, and the counters that it raises. */
export interface Route {
  readonly locate: Locate;
  readonly counters: readonly number[];
}

/** Those of the instruction that last called `begin`. */
export const addresses = new Addresses();

export function begin(
  wave: Wave,
  { locate, counters }: Route,
  lanes: readonly number[] = wave.activeLanes(),
): readonly number[] {
  locate(wave, lanes, addresses);
  for (const counter of counters) wave.counters.issue(counter);
  return lanes;
}

/** The VGPRs of a result, marked as still to arrive. */
export function lateRows(
  wave: Wave,
  lanes: readonly number[],
  numbers: readonly number[],
  halves: number = Halves.Both,
): Int32Array[] {
  if (lanes.length === 0) return [];
  // The lanes of a flat instruction may reach both LDS and other memory.
  const inLds = lanes.some((lane) => addresses.isLds(lane)), elsewhere = lanes.some((lane) => !addresses.isLds(lane));
  return numbers.map((number) => {
    const row = wave.writeVectorLate(number, halves, inLds ? Counter.Lds : Counter.Load);
    if (inLds && elsewhere) wave.counters.expect(number, halves, Counter.Load);
    return row;
  });
}

export function run(first: number, count: number): number[] {
  const numbers = [];
  for (let word = 0; word < count; word++) numbers.push(first + word);
  return numbers;
}

/** `offsetOf` gives each word's distance from the lane's address. */
export function load(
  instruction: Instruction,
  target: Operand,
  { bytes, isSigned, half, clearsRest }: Shape,
  route: Route,
  offsetOf: (word: number) => number = (word) => 4 * word,
): Execute {
  const first = vgprNumber(instruction, target), size = Math.min(bytes, 4) as AccessSize;
  const halves = half === undefined || clearsRest ? Halves.Both : Halves.Low << half;
  const shift = 16 * (half ?? 0), mask = half === undefined ? -1 : 0xffff << shift, kept = clearsRest ? 0 : ~mask;
  return (wave) => {
    const lanes = begin(wave, route);
    lateRows(wave, lanes, run(first(wave), Math.ceil(bytes / 4)), halves).forEach((row, word) => {
      const offset = offsetOf(word);
      for (const lane of lanes) {
        const value = addresses.load(wave, lane, offset, size);
        row[lane] = row[lane] & kept | (isSigned ? signExtend(value, 8 * size) : value) << shift & mask;
      }
    });
  };
}

/** Stores the words of all of `sources`, in order. */
export function store(
  instruction: Instruction,
  sources: readonly Operand[],
  { bytes, half }: Shape,
  route: Route,
  offsetOf: (word: number) => number = (word) => 4 * word,
): Execute {
  const size = Math.min(bytes, 4) as AccessSize, shift = 16 * (half ?? 0);
  const readers = sources.map((source) =>
    rowReader(instruction, source, size < 4 ? Halves.Low << (half ?? 0) : Halves.Both)
  );
  return (wave) => {
    const lanes = begin(wave, route);
    readers.flatMap((read) => readRows(wave, read, Math.ceil(bytes / 4))).forEach((row, word) => {
      const offset = offsetOf(word);
      for (const lane of lanes) addresses.store(wave, lane, offset, size, row[lane] >>> shift);
    });
  };
}

export function joined(low: number, high: number): bigint {
  return BigInt(high >>> 0) << 32n | BigInt(low >>> 0);
}

/** Applies an update to the cell `offset` bytes from a lane's address, and gives the cell's old words. */
export function updateCell(
  wave: Wave,
  cells: Addresses,
  lane: number,
  offset: number,
  { words, update }: Atomic,
  data: bigint,
  second: bigint = 0n,
): number[] {
  cells.announceUpdate(wave, lane, offset);
  if (!cells.hasCell(wave, lane, offset, 4 * words)) return [0, 0];
  cells.requireAlignment(lane, 4 * words);
  const old = [cells.load(wave, lane, offset, 4), words === 2 ? cells.load(wave, lane, offset + 4, 4) : 0];
  const value = update(joined(old[0], old[1]), data, second, wave.mode);
  for (let word = 0; word < words; word++) {
    cells.store(wave, lane, offset + 4 * word, 4, Number(BigInt.asUintN(32, value >> BigInt(32 * word))));
  }
  return old;
}

/**
 * Lanes go in order. The words of `sources` are the data and then the second value; with two `offsets`, they are the
 * data for each of two cells.
 */
export function atomic(
  instruction: Instruction,
  sources: readonly Operand[],
  target: Operand | undefined,
  operation: Atomic,
  route: Route,
  offsets: readonly number[] = [0],
): Execute {
  const readers = sources.map((source) => rowReader(instruction, source)), { words } = operation;
  const first = target && vgprNumber(instruction, target);
  return (wave) => {
    const lanes = begin(wave, route);
    const rows = readers.flatMap((read, index) => readRows(wave, read, sources[index].words));
    const results = first ? lateRows(wave, lanes, run(first(wave), words * offsets.length)) : [];
    for (const lane of lanes) {
      const values = [0, words].map((at) => joined(rows[at]?.[lane] ?? 0, words === 2 ? rows[at + 1]?.[lane] ?? 0 : 0));
      const old = offsets.flatMap((offset, cell) =>
        updateCell(wave, addresses, lane, offset, operation, values[cell], values[1]).slice(0, words)
      );
      results.forEach((row, word) => row[lane] = old[word]);
    }
  };
}
