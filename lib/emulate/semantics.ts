/**
 * The shape in which instructions are given their meaning.
 *
 * @module
 */

import type { Opcode } from "../isa/types.ts";
import type { Instruction } from "./instruction.ts";
import type { Execute } from "./wave.ts";

/** Does all the work that the encoding alone decides, once for each address. */
export type Compile = (instruction: Instruction) => Execute;

/** The meaning of some operations. Gives undefined for the others. */
export type Semantics = (opcode: Opcode) => Compile | undefined;

export function byName(table: Readonly<Record<string, Compile>>): Semantics {
  return ({ name }) => table[name];
}

/** Asks each part in turn, once for each opcode. */
export function firstOf(...parts: readonly Semantics[]): Semantics {
  const known = new WeakMap<Opcode, Compile | undefined>();
  return (opcode) => {
    if (!known.has(opcode)) {
      known.set(opcode, parts.reduce<Compile | undefined>((found, part) => found ?? part(opcode), undefined));
    }
    return known.get(opcode);
  };
}

export const doNothing: Compile = () => () => {};
