/**
 * Builds instructions from field values, for code that is made too often to go through text.
 *
 * @module
 */

import { fieldOf, writeField } from "./fields.ts";
import type { Isa } from "./types.ts";

/** Making a typed array costs more than the rest of encoding. */
const words = new Uint32Array(4);

/** One instruction without its literal. Fields that are left out are zero. */
export function encode(isa: Isa, mnemonic: string, fields: Readonly<Record<string, number>> = {}): number[] {
  const opcode = isa.opcode(isa.id(mnemonic));
  words.set(opcode.template);
  for (const name in fields) writeField(fieldOf(opcode, name), words, 0, fields[name]);
  return opcode.template.map((_, n) => words[n]);
}
