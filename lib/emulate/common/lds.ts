/**
 * DS instructions: LDS memory, and the lane permutations that use its crossbar.
 *
 * @module
 */

import { findOperand } from "../../isa/fields.ts";
import { M0 } from "../../isa/registers.ts";
import type { Operand } from "../../isa/types.ts";
import { Addresses, Space } from "../access.ts";
import { countOnes, reverseBits } from "../arithmetic.ts";
import { Halves } from "../counters.ts";
import type { Instruction } from "../instruction.ts";
import { MOST_LANES, rowReader, vgprNumber } from "../operands.ts";
import type { Compile, Semantics } from "../semantics.ts";
import type { Wave } from "../wave.ts";
import { type Atomic, atomicNamed } from "./atomics.ts";
import { Counter } from "./counters.ts";
import { atomic, load, type Route, shapeOf, store, updateCell } from "./transfers.ts";

function dataOperands({ opcode }: Instruction): Operand[] {
  return opcode.operands.filter(({ name }) => name.startsWith("data"));
}

export function addressedRoute(instruction: Instruction): Route {
  const read = rowReader(instruction, instruction.operand("addr")), offset = instruction.field("offset");
  return {
    counters: [Counter.Lds],
    locate: (wave, lanes, addresses) => {
      const row = read(wave, 0);
      for (const lane of lanes) addresses.set(lane, Space.Lds, 0, row[lane] + offset);
    },
  };
}

function laneIdRoute(instruction: Instruction, mask: number): Route {
  const offset = instruction.field("offset");
  return {
    counters: [Counter.Lds],
    locate: (wave, lanes, addresses) => {
      for (const lane of lanes) addresses.set(lane, Space.Lds, 0, (wave.readScalar(M0) & mask) + offset + 4 * lane);
    },
  };
}

/** With equal offsets the second value is stored last, as in the pseudocode of both processors' guides. */
function twoAddresses(verb: string, bytes: number, stride: number): Compile {
  return (instruction) => {
    const offsets = ["offset0", "offset1"].map((name) => instruction.field(name) * bytes * stride);
    const words = bytes / 4, offsetOf = (word: number) => offsets[Math.floor(word / words)] + 4 * (word % words);
    const route = addressedRoute(instruction);
    const shape = { bytes, isSigned: false, half: undefined }, data = dataOperands(instruction);
    if (verb === "store") {
      return store(instruction, data, shape, route, offsetOf);
    }
    const target = instruction.operand("vdst");
    if (verb === "load") return load(instruction, target, { ...shape, bytes: 2 * bytes }, route, offsetOf);
    return atomic(instruction, data, target, atomicNamed(`swap_b${8 * bytes}`)!, route, offsets);
  };
}

/** `fill` is given the rows of the instruction's VGPR sources, and sets each active lane's result. */
function computed(fill: (wave: Wave, result: Int32Array, offset: number, ...rows: Int32Array[]) => void): Compile {
  return (instruction) => {
    const [target, ...sources] = instruction.opcode.operands, first = vgprNumber(instruction, target);
    const readers = sources.map((source) => rowReader(instruction, source)), offset = instruction.field("offset");
    return (wave) => {
      const result = new Int32Array(MOST_LANES);
      fill(wave, result, offset, ...readers.map((read) => read(wave, 0)));
      wave.counters.issue(Counter.Lds);
      const row = wave.writeVectorLate(first(wave), Halves.Both, Counter.Lds);
      for (const lane of wave.activeLanes()) row[lane] = result[lane];
    };
  };
}

function gather(fetchesInactive: boolean): Compile {
  return computed((wave, result, offset, addresses, data) => {
    for (const lane of wave.activeLanes()) {
      const source = addresses[lane] + offset >> 2 & wave.size - 1;
      if (fetchesInactive || wave.isActive(source)) result[lane] = data[source];
    }
  });
}

const scatter = computed((wave, result, offset, addresses, data) => {
  for (const lane of wave.activeLanes()) result[addresses[lane] + offset >> 2 & wave.size - 1] = data[lane];
});

/** The source of a lane, among its 32. */
function swizzled(pattern: number, lane: number): number {
  const mask = pattern & 31, second = pattern >> 5 & 31;
  if (pattern >= 0xe000) return reverseBits(lane) >>> 27 >> countOnes(mask) | lane & mask;
  if (pattern >= 0xc000) return lane & mask | lane + (pattern & 0x400 ? -second : second) & ~mask & 31;
  if (pattern >= 0x8000) return lane & 28 | pattern >> 2 * (lane & 3) & 3;
  return (lane & mask | second) ^ pattern >> 10;
}

const swizzle = computed((wave, result, pattern, data) => {
  for (const lane of wave.activeLanes()) {
    const source = lane & 32 | swizzled(pattern, lane & 31);
    if (wave.isActive(source)) result[lane] = data[source];
  }
});

const counterCell = new Addresses();

/** One update for the whole wave, by the number of its active lanes. */
function countLanes(operation: string): Compile {
  return computed((wave, result, offset) => {
    counterCell.set(0, Space.Lds, 0, offset);
    result.fill(updateCell(wave, counterCell, 0, 0, atomicNamed(operation)!, BigInt(wave.activeLanes().length))[0]);
  });
}

const SPECIAL: Readonly<Record<string, Compile>> = {
  ds_nop: () => (wave) => wave.counters.issue(Counter.Lds),
  ds_bpermute_b32: gather(false),
  ds_bpermute_fi_b32: gather(true),
  ds_permute_b32: scatter,
  ds_swizzle_b32: swizzle,
  ds_append: countLanes("add_u32"),
  ds_consume: countLanes("sub_u32"),
};

export interface LdsVariant {
  /** The bits of M0 that `ds_*_addtid` adds. */
  readonly addtidMask: number;
  /** Whether a load into one half of a VGPR sets the other to 0. */
  readonly clearsRest?: boolean;
}

export function ldsAtomic(operation: Atomic): Compile {
  return (instruction) => {
    const target = findOperand(instruction.opcode, "vdst");
    return atomic(instruction, dataOperands(instruction), target, operation, addressedRoute(instruction));
  };
}

export const lds = ({ addtidMask, clearsRest }: LdsVariant): Semantics => ({ name, format }) => {
  if (format !== "DS" || name in SPECIAL) return SPECIAL[name];
  const [, verb, stride64, bits] = /^ds_(\w+)_2addr(_stride64)?(?:_rtn)?_b(\d+)$/.exec(name) ?? [];
  if (verb) return twoAddresses(verb, +bits / 8, stride64 ? 64 : 1);
  if (name.startsWith("ds_load_tr")) return undefined;

  const shape = shapeOf(name);
  const routeOf = (instruction: Instruction): Route =>
    name.includes("_addtid") ? laneIdRoute(instruction, addtidMask) : addressedRoute(instruction);
  if (shape && name.startsWith("ds_load_")) {
    return (instruction) =>
      load(instruction, instruction.operand("vdst"), { ...shape, clearsRest }, routeOf(instruction));
  }
  if (shape && name.startsWith("ds_store_")) {
    return (instruction) => store(instruction, dataOperands(instruction), shape, routeOf(instruction));
  }
  const operation = atomicNamed(name.replace(/^ds_(atomic_)?|_rtn/g, ""), true);
  return operation && ldsAtomic(operation);
};
