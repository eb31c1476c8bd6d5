/**
 * CDNA's scalar loads, stores and atomics. Stores take effect at once, with no write-back.
 *
 * @module
 */

import { findOperand } from "../../isa/fields.ts";
import { Addresses, Space } from "../access.ts";
import { signExtend } from "../arithmetic.ts";
import type { Atomic } from "../common/atomics.ts";
import { Counter } from "../common/counters.ts";
import { joined, updateCell } from "../common/transfers.ts";
import { counts, isReturnedIn } from "../common/vector_memory.ts";
import type { Instruction } from "../instruction.ts";
import { lateScalarWriter, scalarReader } from "../operands.ts";
import type { Compile, Semantics } from "../semantics.ts";
import type { Execute } from "../wave.ts";
import { memoryAtomic } from "./atomics.ts";
import { descriptorReader } from "./buffers.ts";

const address = new Addresses();
const aligned = (term: number): number => term - (term & 3);

/** Gives the function that sets `address`, and counts the instruction. */
function starter(instruction: Instruction): Execute {
  const base = instruction.operand("sbase"), soffset = findOperand(instruction.opcode, "soffset");
  const readBase = scalarReader(instruction, base), readOffset = soffset && scalarReader(instruction, soffset);
  const readBuffer = base.words === 4 ? descriptorReader(instruction, base) : undefined;
  const fixed = aligned(signExtend(instruction.field("offset"), 21));
  return (wave) => {
    const offset = fixed + aligned((readOffset?.(wave, 0) ?? 0) >>> 0), buffer = readBuffer?.(wave);
    const room = buffer ? buffer.records * Math.max(buffer.stride, 1) - offset : Infinity;
    address.set(
      0,
      Space.Global,
      buffer?.high ?? readBase(wave, 1) >>> 0,
      aligned(readBase(wave, 0) >>> 0) + offset,
      room,
    );
    wave.counters.issue(Counter.Scalar);
  };
}

const load: Compile = (instruction) => {
  const start = starter(instruction),
    result = instruction.operand("sdst"),
    write = lateScalarWriter(instruction, result);
  return (wave) => {
    start(wave);
    for (let word = 0; word < result.words; word++) write(wave, word, address.load(wave, 0, 4 * word, 4));
  };
};

const store: Compile = (instruction) => {
  const start = starter(instruction), data = instruction.operand("sdata"), read = scalarReader(instruction, data);
  return (wave) => {
    start(wave);
    for (let word = 0; word < data.words; word++) address.store(wave, 0, 4 * word, 4, read(wave, word));
  };
};

function atomic(operation: Atomic): Compile {
  return (instruction) => {
    const start = starter(instruction), data = instruction.operand("sdata"), read = scalarReader(instruction, data);
    const write = isReturnedIn(instruction, data) ? lateScalarWriter(instruction, data) : undefined,
      { words } = operation;
    return (wave) => {
      const [value, second] = [0, words].map((at) =>
        at < data.words ? joined(read(wave, at), words === 2 ? read(wave, at + 1) : 0) : 0n
      );
      start(wave);
      const old = updateCell(wave, address, 0, 0, operation, value, second);
      for (let word = 0; word < words; word++) write?.(wave, word, old[word]);
    };
  };
}

export const scalarMemory: Semantics = ({ name }) => {
  if (/^s_(dcache|atc_probe)/.test(name)) return counts(Counter.Scalar);
  const [, verb, rest] = /^s_(?:buffer_)?(load|store|atomic)_(.*)/.exec(name) ?? [];
  if (verb !== "atomic") return verb === "load" ? load : verb === "store" ? store : undefined;
  const operation = memoryAtomic(rest);
  return operation && atomic(operation);
};
