/**
 * Vector instructions whose operands are arrays in several VGPRs.
 *
 * @module
 */

import type { Instruction } from "../instruction.ts";
import { readRows, rowReader, vgprNumber } from "../operands.ts";
import { byName, type Compile, type Semantics } from "../semantics.ts";
import type { Wave } from "../wave.ts";
import { maskedByteDistance } from "./vector_integer.ts";

/** The words of source `index` in a lane. */
type Words = (index: number, lane: number) => Int32Array;

/** Fills one lane's result, which starts as zeros. */
type PerLane = (result: Int32Array, source: Words, lane: number, wave: Wave) => void;

export function perLane(prepare: (instruction: Instruction) => PerLane): Compile {
  return (instruction) => {
    const [target, ...operands] = instruction.opcode.operands;
    const compute = prepare(instruction), first = vgprNumber(instruction, target);
    const readers = operands.map((operand) => rowReader(instruction, operand));
    return (wave) => {
      const rows = operands.map((operand, index) => readRows(wave, readers[index], operand.words));
      const source: Words = (index, lane) => new Int32Array(rows[index].map((row) => row[lane]));
      const lanes = wave.activeLanes(), results = lanes.map(() => new Int32Array(target.words));
      lanes.forEach((lane, at) => compute(results[at], source, lane, wave));
      for (let word = 0; word < target.words; word++) {
        const row = wave.writeVector(first(wave) + word);
        lanes.forEach((lane, at) => row[lane] = results[at][word]);
      }
    };
  };
}

const quadDistance = perLane(() => (result, source, lane) => {
  const [low, high] = source(0, lane), [reference] = source(1, lane);
  result.set(
    source(2, lane).map((sum, at) => sum + maskedByteDistance(low >>> 8 * at | high << 1 << 31 - 8 * at, reference)),
  );
});

export const wide: Semantics = byName({ v_mqsad_u32_u8: quadDistance });
