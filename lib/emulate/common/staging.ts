/**
 * Moves the values of all lanes between registers and the arrays that vector operations work on, applying the input
 * and output modifiers and MODE on the way.
 *
 * @module
 */

import type { Operand } from "../../isa/types.ts";
import { f32FromBits, f32ToBits, saturate } from "../arithmetic.ts";
import { Halves } from "../counters.ts";
import { F32, FORMATS } from "../formats.ts";
import type { Instruction } from "../instruction.ts";
import { floatResult, type FloatType, flush, flushesInputs, flushesResults, isPlainF32 } from "../mode.ts";
import { MOST_LANES, rowReader, scalarReader, vgprNumber } from "../operands.ts";
import type { ValueType } from "../operation.ts";
import type { Execute, ScalarReader, Wave } from "../wave.ts";
import { throughDpp } from "./dpp.ts";
import { generationOf } from "./generations.ts";
import { intoSdwaPart, throughSdwa } from "./sdwa.ts";

/** A value for each lane: a number, or for 64-bit integers a big integer, in the same bytes. */
export class Stage {
  readonly numbers: Float64Array = new Float64Array(MOST_LANES);
  readonly words: Int32Array = new Int32Array(this.numbers.buffer);
  /** By lane, the bits of those NaNs among `numbers` that have particular ones. */
  nans: ReadonlyMap<number, bigint> | undefined = undefined;
  readonly #signed = new BigInt64Array(this.numbers.buffer);
  readonly #unsigned = new BigUint64Array(this.numbers.buffer);

  view(type: string): Float64Array | BigInt64Array | BigUint64Array {
    return type === "i64" ? this.#signed : type === "u64" || type === "b64" ? this.#unsigned : this.numbers;
  }
}

/** The part of an operand that holds one value. */
export interface Place {
  readonly operand: Operand;
  /** The first of its words, and for a 16-bit value the half of that word. */
  readonly word: number;
  readonly half: number;
  /** Whether a 16-bit result sets the other half to 0. */
  readonly clearsRest?: boolean;
}

export interface Source extends Place {
  readonly neg: number;
  readonly abs: number;
}

export type Commit = (wave: Wave, lanes: readonly number[]) => void;

export function isFloat(type: string): type is FloatType {
  return type.startsWith("f") || type === "bf16";
}

function bitsOf(type: ValueType): number {
  return Number(type.slice(-2));
}

/** The raw bits of a value of this type. */
export function bitTypeOf(type: ValueType): ValueType {
  return `b${bitsOf(type)}` as ValueType;
}

function smallestNormalOf(type: FloatType): number {
  return type === "f64" ? 2 ** -1022 : FORMATS[type].smallestNormal;
}

export function maskLoader(read: ScalarReader, { numbers }: Stage): Execute {
  return (wave) => {
    const low = read(wave, 0), high = wave.size === 64 ? read(wave, 1) : 0;
    for (let lane = 0; lane < wave.size; lane++) numbers[lane] = (lane < 32 ? low : high) >>> lane & 1;
  };
}

function rawLoader(instruction: Instruction, source: Source, type: ValueType, { numbers, words }: Stage): Execute {
  const { operand, word, half } = source, bits = bitsOf(type);
  const plain = rowReader(instruction, operand, bits === 16 ? Halves.Low << half : Halves.Both);
  const read = throughSdwa(instruction, operand, operand.name === "src0" ? throughDpp(instruction, plain) : plain);
  const signs = bits === 16 ? 0x8000 : operand.type === "v2f16" && type === "b32" ? 1 << 31 | 0x8000 : 1 << 31;
  const sign = type[0] === "i" || type[0] === "u" ? 0 : signs;
  const keep = ~(source.abs * sign), flip = source.neg * sign, shift = 16 * half;

  if (bits === 64) {
    return (wave) => {
      const low = read(wave, 0), high = read(wave, 1);
      for (let lane = 0, size = wave.size; lane < size; lane++) {
        words[2 * lane] = low[lane];
        words[2 * lane + 1] = high[lane] & keep ^ flip;
      }
    };
  }
  if (type === "f32") {
    return (wave) => {
      const row = read(wave, word);
      for (let lane = 0, size = wave.size; lane < size; lane++) numbers[lane] = f32FromBits(row[lane] & keep ^ flip);
    };
  }
  if (type === "u32") {
    return (wave) => {
      const row = read(wave, word);
      for (let lane = 0, size = wave.size; lane < size; lane++) numbers[lane] = row[lane] >>> 0;
    };
  }
  if (bits === 32) {
    return (wave) => {
      const row = read(wave, word);
      for (let lane = 0, size = wave.size; lane < size; lane++) numbers[lane] = row[lane] & keep ^ flip;
    };
  }
  const format = isFloat(type) ? FORMATS[type] : undefined, signBit = type === "i16" ? 0x8000 : 0;
  return (wave) => {
    const row = read(wave, word);
    for (let lane = 0, size = wave.size; lane < size; lane++) {
      const code = (row[lane] >> shift & keep ^ flip) & 0xffff;
      numbers[lane] = format ? format.decode(code) : (code ^ signBit) - signBit;
    }
  };
}

/** Gives the function that fills `stage` from a source. */
export function loader(instruction: Instruction, source: Source, type: ValueType, stage: Stage): Execute {
  if (type === "mask") return maskLoader(scalarReader(instruction, source.operand), stage);
  const load = rawLoader(instruction, source, type, stage);
  if (!isFloat(type)) return load;
  const { numbers } = stage, smallest = smallestNormalOf(type);
  return (wave) => {
    load(wave);
    if (!flushesInputs(wave.mode, type)) return;
    for (let lane = 0; lane < wave.size; lane++) numbers[lane] = flush(numbers[lane], smallest);
  };
}

/** The lowest and highest value of an integer type. */
export function rangeOf(type: ValueType): [bigint, bigint] {
  const count = 1n << BigInt(bitsOf(type));
  return type[0] === "i" ? [-count / 2n, count / 2n - 1n] : [0n, count - 1n];
}

/** What `omod` and `clamp` do to a result that is a number; undefined if they do nothing. */
export function outputModifier(
  instruction: Instruction,
  type: ValueType,
): ((x: number, mode: number) => number) | undefined {
  const clamps = instruction.field("clamp") === 1, omod = instruction.field("omod");
  if (isFloat(type) && (clamps || omod !== 0)) {
    const factor = [1, 2, 4, 0.5][omod], smallest = smallestNormalOf(type);
    const { obeysOmod, clampsNan } = generationOf(instruction);
    return (x, mode) => {
      const scaled = omod !== 0 && obeysOmod(mode, type) ? flush(x * factor, smallest) + 0 : x;
      return clamps && (scaled === scaled || clampsNan(mode)) ? saturate(scaled, 0, 1) + 0 : scaled;
    };
  }
  if (!clamps || !/^[iu](16|32)$/.test(type)) return undefined;
  const [low, high] = rangeOf(type).map(Number);
  return (x) => saturate(x, low, high);
}

function rawStorer(instruction: Instruction, place: Place, type: ValueType, { numbers, words }: Stage): Commit {
  const first = vgprNumber(instruction, place.operand), { word, half } = place, bits = bitsOf(type);
  if (bits === 64) {
    return (wave, lanes) => {
      const low = wave.writeVector(first(wave)), high = wave.writeVector(first(wave) + 1);
      const smallest = type === "f64" && flushesResults(wave.mode, type) ? smallestNormalOf(type) : 0;
      for (const lane of lanes) {
        if (smallest > 0) numbers[lane] = flush(numbers[lane], smallest);
        const isNan = type === "f64" && Number.isNaN(numbers[lane]);
        low[lane] = isNan ? 0 : words[2 * lane];
        high[lane] = isNan ? 0x7ff80000 : words[2 * lane + 1];
      }
    };
  }
  if (type === "f32") {
    return (wave, lanes) => {
      const row = wave.writeVector(first(wave) + word), { mode } = wave;
      if (!isPlainF32(mode)) {
        for (const lane of lanes) row[lane] = floatResult(F32, numbers[lane], mode);
      } else for (let i = 0; i < lanes.length; i++) row[lanes[i]] = f32ToBits(numbers[lanes[i]]);
    };
  }
  if (bits === 32) {
    return (wave, lanes) => {
      const row = wave.writeVector(first(wave) + word);
      for (let i = 0; i < lanes.length; i++) row[lanes[i]] = numbers[lanes[i]];
    };
  }
  const format = isFloat(type) ? FORMATS[type] : undefined,
    shift = 16 * half,
    kept = place.clearsRest ? 0 : ~(0xffff << shift);
  const halves = place.clearsRest ? Halves.Both : Halves.Low << half;
  return (wave, lanes) => {
    const row = wave.writeVector(first(wave) + word, halves);
    for (const lane of lanes) {
      const code = format ? floatResult(format, numbers[lane], wave.mode) : numbers[lane] & 0xffff;
      row[lane] = row[lane] & kept | code << shift;
    }
  };
}

const NAN_STAGE = new Stage();

/** Gives the function that writes a stage's NaNs again, with their own bits. A clamped one has become 0, and stays. */
function nanStorer(instruction: Instruction, place: Place, type: FloatType, stage: Stage): Execute {
  const store = rawStorer(instruction, place, bitTypeOf(type), NAN_STAGE), values = NAN_STAGE.view(bitTypeOf(type));
  return (wave) => {
    const nans = [...stage.nans!].filter(([lane]) => Number.isNaN(stage.numbers[lane]));
    for (const [lane, bits] of nans) values[lane] = type === "f64" ? bits : Number(bits);
    store(wave, nans.map(([lane]) => lane));
  };
}

/** Gives the function that writes some lanes of `stage` to a VGPR operand. */
export function storer(instruction: Instruction, place: Place, type: ValueType, stage: Stage): Commit {
  const store = rawStorer(instruction, place, type, stage), modify = outputModifier(instruction, type);
  if (!modify && !isFloat(type)) return intoSdwaPart(instruction, place.operand, store);
  const storeNans = isFloat(type) ? nanStorer(instruction, place, type, stage) : undefined;
  return intoSdwaPart(instruction, place.operand, (wave, lanes) => {
    if (modify) { for (const lane of lanes) stage.numbers[lane] = modify(stage.numbers[lane], wave.mode); }
    store(wave, lanes);
    if (stage.nans) storeNans?.(wave);
  });
}

/** Lanes that are left out get a 0. */
export function maskStorer(write: (wave: Wave, word: number, value: number) => void, { numbers }: Stage): Commit {
  return (wave, lanes) => {
    let low = 0, high = 0;
    for (let i = 0; i < lanes.length; i++) {
      const lane = lanes[i];
      if (lane < 32) low |= numbers[lane] << lane;
      else high |= numbers[lane] << lane;
    }
    write(wave, 0, low);
    if (wave.size === 64) write(wave, 1, high);
  };
}
