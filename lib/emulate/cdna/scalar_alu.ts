/**
 * The scalar operations that GFX12 has dropped.
 *
 * @module
 */

import { trailingZeros } from "../arithmetic.ts";
import { immediate } from "../common/control.ts";
import { INTEGER_COMPARISONS } from "../comparisons.ts";
import { scalarReader, scalarWriter } from "../operands.ts";
import type { Compile, Semantics } from "../semantics.ts";

function compareWithConstant(relation: string, isSigned: boolean): Compile {
  const holds = INTEGER_COMPARISONS[relation === "lg" ? "ne" : relation];
  return (instruction) => {
    const read = scalarReader(instruction, instruction.operand("sdst")), bits = immediate(instruction);
    return (wave) =>
      wave.writeScc(isSigned ? holds(read(wave, 0), bits << 16 >> 16) : holds(read(wave, 0) >>> 0, bits));
  };
}

const findZero: Compile = (instruction) => {
  const source = instruction.operand("src0"), read = scalarReader(instruction, source);
  const write = scalarWriter(instruction, instruction.operand("sdst"));
  return (wave) => {
    const low = trailingZeros(~read(wave, 0)), high = source.words === 2 ? trailingZeros(~read(wave, 1)) : -1;
    write(wave, 0, low >= 0 || high < 0 ? low : 32 + high);
  };
};

export const olderScalarAlu: Semantics = ({ name }) => {
  const [, relation, sign] = /^s_cmpk_(\w+)_([iu])32$/.exec(name) ?? [];
  return relation ? compareWithConstant(relation, sign === "i") : name.startsWith("s_ff0_") ? findZero : undefined;
};
