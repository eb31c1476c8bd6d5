/**
 * Loads, stores and atomics between VGPRs and memory. They are the same in every family, once the lanes have their
 * addresses.
 *
 * @module
 */

import { M0 } from "../../isa/registers.ts";
import type { Operand } from "../../isa/types.ts";
import { getElement, putElement, signExtend } from "../arithmetic.ts";
import { type Counter, Halves } from "../counters.ts";
import { Stop } from "../fault.ts";
import type { Execute, Instruction } from "../instruction.ts";
import type { AccessSize } from "../memory.ts";
import { readRows, rowReader, vgprNumber } from "../operands.ts";
import type { Wave } from "../wave.ts";
import { Addresses, type Locate } from "../access.ts";
import type { Atomic } from "./atomics.ts";

/** What the end of a load's or store's mnemonic says. */
export interface Shape {
  readonly bytes: number;
  readonly isSigned: boolean;
  /** Set if only this half of the VGPR takes part. */
  readonly half: number | undefined;
}

export function shapeOf(name: string): Shape | undefined {
  const [, kind, bits] = /_([biu])(8|16|32|64|96|128|256|512)(_d16(_hi)?)?$/.exec(name) ?? [];
  const half = name.includes("_d16") ? +name.includes("_d16_hi") : undefined;
  return kind ? { bytes: +bits / 8, isSigned: kind === "i", half } : undefined;
}

/** How an instruction finds its addresses, and the counters that it raises. */
export interface Route {
  readonly locate: Locate;
  readonly counters: readonly Counter[];
}

const addresses = new Addresses();

function begin(
  wave: Wave,
  { locate, counters }: Route,
  lanes: readonly number[] = wave.activeLanes(),
): readonly number[] {
  locate(wave, lanes, addresses);
  for (const counter of counters) wave.counters.issue(counter);
  return lanes;
}

/** The VGPRs of a result, marked as still to arrive. */
function lateRows(
  wave: Wave,
  lanes: readonly number[],
  numbers: readonly number[],
  halves: number = Halves.Both,
): Int32Array[] {
  const [counter, other] = addresses.countersOf(lanes);
  if (counter === undefined) return [];
  return numbers.map((number) => {
    const row = wave.writeVectorLate(number, halves, counter);
    if (other !== undefined) wave.counters.expect(number, halves, other);
    return row;
  });
}

function run(first: number, count: number): number[] {
  const numbers = [];
  for (let word = 0; word < count; word++) numbers.push(first + word);
  return numbers;
}

/** `offsetOf` gives each word's distance from the lane's address. */
export function load(
  instruction: Instruction,
  target: Operand,
  { bytes, isSigned, half }: Shape,
  route: Route,
  offsetOf: (word: number) => number = (word) => 4 * word,
): Execute {
  const first = vgprNumber(instruction, target), size = Math.min(bytes, 4) as AccessSize;
  const halves = half === undefined ? Halves.Both : Halves.Low << half;
  const shift = 16 * (half ?? 0), mask = half === undefined ? -1 : 0xffff << shift;
  return (wave) => {
    const lanes = begin(wave, route);
    lateRows(wave, lanes, run(first(wave), Math.ceil(bytes / 4)), halves).forEach((row, word) => {
      const offset = offsetOf(word);
      for (const lane of lanes) {
        const value = addresses.load(wave, lane, offset, size);
        row[lane] = row[lane] & ~mask | (isSigned ? signExtend(value, 8 * size) : value) << shift & mask;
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

/** Each bit of M0 asks for one VGPR and its word of memory. */
export function block(instruction: Instruction, data: Operand, isStore: boolean, route: Route): Execute {
  const first = vgprNumber(instruction, data);
  return (wave) => {
    const lanes = begin(wave, route);
    for (const word of run(0, 32).filter((bit) => wave.readScalar(M0) >> bit & 1)) {
      const [row] = isStore ? [wave.readVector(first(wave) + word)] : lateRows(wave, lanes, [first(wave) + word]);
      for (const lane of lanes) {
        if (isStore) addresses.store(wave, lane, 4 * word, 4, row[lane]);
        else row[lane] = addresses.load(wave, lane, 4 * word, 4);
      }
    }
  };
}

/** For each width: the bytes that a lane reads, and the lane that supplies element `n` of lane `l`. */
const TRANSPOSITIONS: Readonly<Record<string, [number, (l: number, n: number) => number]>> = {
  16: [16, (l, n) => (l & 24) + n],
  8: [8, (l, n) => (l & 16) + (l >> 1 & 4) + (n & 3) + 8 * (n >> 2)],
  6: [12, (l, n) => (l >> 2 & 4) + (n & 3) + 8 * (n >> 2)],
  4: [8, (l, n) => (l >> 1 & 8) + (n & 7) + 16 * (n >> 3)],
};

const ALL_LANES = run(0, 32);

export function transposingLoad(instruction: Instruction, width: number, route: Route, ignoresExec: boolean): Execute {
  const first = vgprNumber(instruction, instruction.operand("vdst"));
  const [bytes, supplierOf] = TRANSPOSITIONS[width], count = 8 * bytes / width, words = run(0, bytes / 4);
  return (wave) => {
    const lanes = ignoresExec ? ALL_LANES : wave.activeLanes();
    if (lanes.length % 32 !== 0) throw new Stop("illegal-instruction", "a transposing load needs all lanes enabled");
    begin(wave, route, lanes);
    const loaded = lanes.map((lane) => new Int32Array(words.map((word) => addresses.load(wave, lane, 4 * word, 4))));
    const rows = lateRows(wave, lanes, run(first(wave), words.length)), result = new Int32Array(words.length);
    for (const lane of lanes) {
      result.fill(0);
      for (let n = 0; n < count; n++) {
        putElement(result, n, width, getElement(loaded[supplierOf(lane, n)], lane % count, width));
      }
      for (const word of words) rows[word][lane] = result[word];
    }
  };
}

function joined(low: number, high: number): bigint {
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
