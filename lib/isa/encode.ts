/**
 * Builds instructions from field values, for code that is made too often to go through text.
 *
 * @module
 */

import { fieldOf, writeField } from "./fields.ts";
import type { Isa } from "./types.ts";

/** One instruction without its literal. Fields that are left out are zero. */
export function encode(isa: Isa, mnemonic: string, fields: Readonly<Record<string, number>> = {}): Uint32Array {
  const opcode = isa.opcode(isa.id(mnemonic));
  const words = new Uint32Array(opcode.template);
  for (const name in fields) writeField(fieldOf(opcode, name), words, 0, fields[name]);
  return words;
}
