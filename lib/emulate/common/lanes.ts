/**
 * Moves between lanes, and between VGPRs that are swapped or chosen by M0.
 *
 * @module
 */

import { operandHalf } from "../../isa/fields.ts";
import { M0 } from "../../isa/registers.ts";
import { Halves } from "../counters.ts";
import type { Instruction } from "../instruction.ts";
import { rowReader, scalarReader, scalarWriter, spareRow, vgprNumber } from "../operands.ts";
import { byName, type Compile, type Semantics } from "../semantics.ts";
import type { Wave } from "../wave.ts";
import { throughDpp, writtenLanes } from "./dpp.ts";

function copyOf(row: Int32Array): Int32Array {
  const copy = spareRow();
  copy.set(row);
  return copy;
}

function readLane(choose: (instruction: Instruction) => (wave: Wave) => number): Compile {
  return (instruction) => {
    const read = rowReader(instruction, instruction.operand("src0")), laneOf = choose(instruction);
    const write = scalarWriter(instruction, instruction.operand("vdst"));
    return (wave) => write(wave, 0, read(wave, 0)[laneOf(wave)]);
  };
}

function namedLane(instruction: Instruction): (wave: Wave) => number {
  const read = scalarReader(instruction, instruction.operand("src1"));
  return (wave) => read(wave, 0) & wave.size - 1;
}

const writeLane: Compile = (instruction) => {
  const read = scalarReader(instruction, instruction.operand("src0")), laneOf = namedLane(instruction);
  const target = vgprNumber(instruction, instruction.operand("vdst"));
  return (wave) => wave.writeVector(target(wave))[laneOf(wave)] = read(wave, 0);
};

/**
 * `sourceOf` is given the lane's values of the second and third sources. With `mindsExec`, a disabled source lane is
 * read only if `op_sel[0]` says so; else it gives 0 if `op_sel[1]` says so; else nothing is written.
 */
function permute(sourceOf: (lane: number, b: number, c: number, size: number) => number, mindsExec: boolean): Compile {
  return (instruction) => {
    const [result, ...sources] = instruction.opcode.operands, target = vgprNumber(instruction, result);
    const [readA, readB = readA, readC = readA] = sources.map((operand) => rowReader(instruction, operand));
    const fetchesInactive = !mindsExec || instruction.bit(11), takesZero = instruction.bit(12);
    return (wave) => {
      const values = copyOf(readA(wave, 0)), b = readB(wave, 0), c = readC(wave, 0);
      const row = wave.writeVector(target(wave));
      for (const lane of wave.activeLanes()) {
        const source = sourceOf(lane, b[lane], c[lane], wave.size) & wave.size - 1;
        if (fetchesInactive || wave.isActive(source)) row[lane] = values[source];
        else if (takesZero) row[lane] = 0;
      }
    };
  };
}

const nibbleFor = (lane: number, low: number, high: number) => (lane & 8 ? high : low) >> 4 * (lane & 7) & 15;

/** The odd groups of `size` lanes in the result trade places with the even groups in the source. */
const swapGroups = (size: number): Compile => (instruction) => {
  const [first, second] = instruction.opcode.operands.map((operand) => vgprNumber(instruction, operand));
  return (wave) => {
    const odd = copyOf(wave.readVector(first(wave))), even = copyOf(wave.readVector(second(wave)));
    const result = wave.writeVector(first(wave)), source = wave.writeVector(second(wave));
    for (const lane of wave.activeLanes()) {
      if (lane & size) result[lane] = even[lane - size];
      else source[lane] = odd[lane + size];
    }
  };
};

type Offset = (wave: Wave) => number;

const none: Offset = () => 0;
const wholeM0: Offset = (wave) => wave.readScalar(M0) >>> 0;
const lowM0: Offset = (wave) => wave.readScalar(M0) & 0x3ff;
const highM0: Offset = (wave) => wave.readScalar(M0) >> 16 & 0x3ff;

function moveRelative(from: Offset, to: Offset): Compile {
  return (instruction) => {
    const source = instruction.operand("src0"), read = throughDpp(instruction, rowReader(instruction, source));
    const target = vgprNumber(instruction, instruction.operand("vdst")), lanesOf = writtenLanes(instruction);
    return (wave) => {
      const values = read(wave, from(wave)), row = wave.writeVector(target(wave) + to(wave));
      for (const lane of lanesOf(wave)) row[lane] = values[lane];
    };
  };
}

function swap(bits: 16 | 32, from: Offset, to: Offset): Compile {
  return (instruction) => {
    const sides = instruction.opcode.operands.map((operand, index) => {
      const half = operandHalf(operand, instruction.words, 0), halves = bits === 16 ? Halves.Low << half : Halves.Both;
      return { number: vgprNumber(instruction, operand), offset: index === 0 ? to : from, halves, shift: 16 * half };
    });
    const mask = bits === 16 ? 0xffff : -1;
    return (wave) => {
      const [a, b] = sides.map(({ number, offset, halves }) => {
        wave.readVector(number(wave) + offset(wave), halves);
        return wave.writeVector(number(wave) + offset(wave), halves);
      });
      for (const lane of wave.activeLanes()) {
        const difference = (a[lane] >> sides[0].shift ^ b[lane] >> sides[1].shift) & mask;
        a[lane] ^= difference << sides[0].shift;
        b[lane] ^= difference << sides[1].shift;
      }
    };
  };
}

export const lanes: Semantics = byName({
  v_readlane_b32: readLane(namedLane),
  v_readfirstlane_b32: readLane(() => (wave) => wave.activeLanes()[0] ?? 0),
  v_writelane_b32: writeLane,

  v_permlane16_b32: permute((lane, low, high) => lane & ~15 | nibbleFor(lane, low, high), true),
  v_permlanex16_b32: permute((lane, low, high) => (lane ^ 16) & ~15 | nibbleFor(lane, low, high), true),
  v_permlane16_var_b32: permute((lane, chosen) => lane & ~15 | chosen & 15, true),
  v_permlanex16_var_b32: permute((lane, chosen) => (lane ^ 16) & ~15 | chosen & 15, true),
  v_permlane_bcast_b32: permute((lane, chosen, width) => lane & -width | chosen & width - 1, false),
  v_permlane_up_b32: permute((lane, by, width) => (lane & width - 1) < by >>> 0 ? lane : lane - by, false),
  v_permlane_down_b32: permute((lane, by, width) => (lane & width - 1) + (by >>> 0) < width ? lane + by : lane, false),
  v_permlane_xor_b32: permute(
    (lane, mask, width, size) => mask >>> 0 >= size || (lane ^ mask) >= (lane & -width) + width ? lane : lane ^ mask,
    false,
  ),
  v_permlane64_b32: (instruction) => {
    const exchange = permute((lane) => lane ^ 32, false)(instruction);
    return (wave) => wave.size === 64 && exchange(wave);
  },
  v_permlane16_swap_b32: swapGroups(16),
  v_permlane32_swap_b32: swapGroups(32),

  v_movrels_b32: moveRelative(wholeM0, none),
  v_movreld_b32: moveRelative(none, wholeM0),
  v_movrelsd_b32: moveRelative(wholeM0, wholeM0),
  v_movrelsd_2_b32: moveRelative(lowM0, highM0),
  v_swap_b32: swap(32, none, none),
  v_swap_b16: swap(16, none, none),
  v_swaprel_b32: swap(32, lowM0, highM0),
});
