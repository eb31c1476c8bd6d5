/**
 * The registers that one instruction reads and writes, one by one.
 *
 * @module
 */

import type { EncodingTable } from "../../isa/encodings.ts";
import { Access, effectAccess, effectCount, ScalarEffect } from "../../isa/types.ts";
import { FIRST_VGPR } from "../passes.ts";
import { physical } from "../program/banks.ts";

export class Operands {
  readonly reads: Uint16Array = new Uint16Array(512);
  readonly writes: Uint16Array = new Uint16Array(512);
  /** By index in `writes`, 1 where some of the old value may survive. */
  readonly isPartial: Uint8Array = new Uint8Array(512);
  readCount = 0;
  writeCount = 0;
  /** Whether the bank mode matters to it. */
  hasVgprs = false;

  load(table: EncodingTable, encoding: number, mode: number, agprBase?: number): void {
    const { reads, writes, isPartial } = this;
    const { scalarSets: scalars, vectorStarts, vectorEffects } = table;
    const start = table.scalarStarts[encoding];
    let readCount = 0;
    let writeCount = 0;
    for (let word = 0; word < 4; word++) {
      for (let bits = scalars[start + ScalarEffect.Reads + word]; bits !== 0; bits &= bits - 1) {
        reads[readCount++] = 32 * word + 31 - Math.clz32(bits & -bits);
      }
      for (let bits = scalars[start + ScalarEffect.Writes + word]; bits !== 0; bits &= bits - 1) {
        isPartial[writeCount] = scalars[start + ScalarEffect.Kills + word] & bits & -bits ? 0 : 1;
        writes[writeCount++] = 32 * word + 31 - Math.clz32(bits & -bits);
      }
    }
    for (let index = vectorStarts[encoding]; index < vectorStarts[encoding + 1]; index++) {
      const effect = vectorEffects[index];
      const access = effectAccess(effect);
      const first = FIRST_VGPR + physical(effect, mode, agprBase);
      for (let register = first, end = first + effectCount(effect); register < end; register++) {
        if (access & Access.Read) reads[readCount++] = register;
        if (!(access & Access.Write)) continue;
        isPartial[writeCount] = access & Access.Partial ? 1 : 0;
        writes[writeCount++] = register;
      }
    }
    this.readCount = readCount;
    this.writeCount = writeCount;
    this.hasVgprs = vectorStarts[encoding + 1] > vectorStarts[encoding];
  }
}
