/**
 * Tensor copies between global memory and LDS. They run once for the wave, whatever EXEC holds, and are made at once.
 *
 * As on hardware, a copy does nothing if its descriptor has a count of 0, or a buffer's type.
 *
 * @module
 */

import { hex } from "../../support/text.ts";
import { Addresses, Space, storeToLds } from "../access.ts";
import { Stop } from "../fault.ts";
import { ARRIVE_ONCE } from "../common/atomics.ts";
import { updateCell } from "../common/transfers.ts";
import type { AccessSize } from "../memory.ts";
import { scalarReader } from "../operands.ts";
import { byName, type Compile, type Semantics } from "../semantics.ts";
import type { Wave } from "../wave.ts";
import { a0Of } from "./a0.ts";
import { TENSOR_COUNTER } from "./counters.ts";

/** The first word of each of the descriptor's groups. */
const GROUP_STARTS = [0, 4, 12, 16];
const DESCRIPTOR_WORDS = 20;
const BUFFER_TYPE = 0;
const TENSOR_TYPE = 2;

/** Far more than LDS holds, so only a descriptor made of garbage asks for more. */
const MOST_ELEMENTS = 2 ** 24;

/** Bits `low` to `high` of one group. */
type Fields = (group: number, high: number, low: number) => number;

function fieldsOf(descriptor: Uint32Array): Fields {
  const bits = descriptor.reduceRight((all, word) => all << 32n | BigInt(word), 0n);
  return (group, high, low) => Number(BigInt.asUintN(high - low + 1, bits >> BigInt(32 * GROUP_STARTS[group] + low)));
}

/** A run along the first dimension. Offsets count elements; those from `inside` on lie outside the tensor. */
interface Row {
  readonly global: number;
  readonly lds: number;
  readonly inside: number;
}

function* gatheredRows(field: Fields, length: number): Generator<Row> {
  const width = field(0, 30, 30) ? 32 : 16, count = Math.min(field(1, 143, 128), 256 / width);
  for (let at = 0; at < count; at++) {
    const row = field(2, width * at + width - 1, width * at);
    yield {
      global: row * field(1, 207, 160),
      lds: at * length,
      inside: row < field(1, 111, 80) ? field(1, 79, 48) : 0,
    };
  }
}

function* tiledRows(field: Fields, length: number): Generator<Row> {
  const iterates = field(1, 19, 19) === 1, used = iterates ? 2 : 4;
  const axes = [
    { tile: field(1, 143, 128), size: field(1, 111, 80), stride: field(1, 207, 160) },
    { tile: field(1, 159, 144), size: field(2, 31, 0), stride: field(1, 255, 208) },
    { tile: field(2, 127, 112), size: field(2, 63, 32), stride: field(2, 111, 64) },
    { tile: field(3, 95, 80), size: field(3, 79, 48), stride: field(3, 47, 0) },
  ].slice(0, used).filter(({ tile }) => tile > 0);
  const passes = iterates ? field(2, 127, 112) + 1 : 1, rows = axes.reduce((product, { tile }) => product * tile, 1);
  if (passes * rows * length > MOST_ELEMENTS) throw new Stop("illegal-instruction", "the tile is far larger than LDS");
  const width = field(1, 79, 48), globalStep = field(2, 111, 64), ldsStep = field(2, 63, 32);
  for (let pass = 0; pass < passes; pass++) {
    // A later pass starts further into the tensor, and so has less of it left.
    let skipped = pass * globalStep;
    const starts = axes.toReversed().map(({ stride }) => {
      const start = stride > 0 ? Math.floor(skipped / stride) : 0;
      skipped -= start * stride;
      return start;
    }).reverse();
    for (let row = 0; row < rows; row++) {
      let global = pass * globalStep, inside = width - skipped, rest = row;
      axes.forEach(({ tile, size, stride }, axis) => {
        global += rest % tile * stride;
        if (starts[axis] + rest % tile >= size) inside = 0;
        rest = Math.floor(rest / tile);
      });
      yield { global, lds: pass * ldsStep + row * length, inside };
    }
  }
}

const address = new Addresses();

function copy(wave: Wave, field: Fields, isStore: boolean): void {
  const length = field(1, 127, 112),
    elementBytes = 1 << field(1, 17, 16),
    size = Math.min(elementBytes, 4) as AccessSize;
  const interval = 8 << field(1, 24, 22), padding = !isStore && field(1, 20, 20) ? 4 * field(1, 31, 25) + 4 : 0;
  const high = field(0, 120, 96), low = field(0, 95, 64), ldsBase = field(0, 63, 32);
  if (length === 0) return;
  for (const row of field(0, 31, 31) ? gatheredRows(field, length) : tiledRows(field, length)) {
    address.set(0, Space.Global, high, low + row.global * elementBytes, row.inside * elementBytes);
    for (let at = 0; at < length * elementBytes; at += size) {
      const packed = row.lds * elementBytes + at,
        inLds = ldsBase + packed + padding * Math.floor(packed / interval) >>> 0;
      if (!isStore) storeToLds(wave, inLds, size, address.load(wave, 0, at, size));
      else {
        const value = wave.lds.load(0, inLds, size);
        if (value !== undefined) address.store(wave, 0, at, size, value);
      }
    }
  }
}

function tensorCopy(isStore: boolean): Compile {
  return (instruction) => {
    const { operands } = instruction.opcode, readers = operands.map((operand) => scalarReader(instruction, operand));
    return (wave) => {
      const descriptor = new Uint32Array(DESCRIPTOR_WORDS);
      operands.forEach(({ words }, group) => {
        for (let word = 0; word < words; word++) descriptor[GROUP_STARTS[group] + word] = readers[group](wave, word);
      });
      const mask = isStore ? 0 : descriptor[GROUP_STARTS[1]] & 0xffff;
      a0Of(wave)?.loadsTensor(mask);
      wave.issueCopy(TENSOR_COUNTER, isStore ? "out" : "in");
      if (wave.options.onTensor) return wave.options.onTensor({ isStore, descriptor });

      const field = fieldsOf(descriptor);
      // Hardware ignores a buffer's descriptor here. Kernels clear the type, or the count, to switch a prefetch off.
      const count = field(0, 1, 0), type = field(0, 127, 126);
      if (count === 0 || type === BUFFER_TYPE) return;
      if (type !== TENSOR_TYPE) throw new Stop("illegal-instruction", "the descriptor is not a tensor's");
      if (mask !== 0 && !wave.workgroup.cluster) {
        throw new Stop("illegal-instruction", `the multicast mask is ${hex(mask)}, but the wave is in no cluster`);
      }
      copy(wave, field, isStore);
      if (field(1, 18, 18) === 0) return;
      address.set(0, Space.Lds, 0, 8 * field(1, 47, 32));
      updateCell(wave, address, 0, 0, ARRIVE_ONCE, 0n);
    };
  };
}

export const tensor: Semantics = byName({
  tensor_load_to_lds: tensorCopy(false),
  tensor_store_from_lds: tensorCopy(true),
});
