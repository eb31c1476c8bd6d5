/**
 * RDNA4's transposing loads. Each eight of lanes 0 to 31 read a matrix of 8 by 8, a row to a lane, and get its columns.
 * In a wave64 the second half of each column goes to the lane 32 further on, as WMMA's operands have it.
 *
 * Doubt: the layout of `global_load_tr_b64` is an unconfirmed reading of the guide.
 *
 * @module
 */

import { getElement, putElement } from "../arithmetic.ts";
import { addresses, begin, lateRows, run } from "../common/transfers.ts";
import { Stop } from "../fault.ts";
import type { Variant } from "../gfx12/variant.ts";
import { pointerRouter } from "../gfx12/vector_memory.ts";
import { vgprNumber } from "../operands.ts";
import { byName, type Compile, type Semantics } from "../semantics.ts";

const SIDE = 8;
const READERS = 32;

function transposingLoad(variant: Variant, bits: number): Compile {
  const bytes = SIDE * bits / 8;
  return (instruction) => {
    const route = pointerRouter(variant)(instruction, bytes, true);
    const first = vgprNumber(instruction, instruction.operand("vdst"));
    return (wave) => {
      const lanes = wave.activeLanes(), readers = lanes.slice(0, READERS), count = SIDE * READERS / wave.size;
      if (lanes.length % wave.size !== 0) {
        throw new Stop("illegal-instruction", "a transposing load needs all lanes enabled");
      }
      begin(wave, route, readers);
      const read = readers.map((lane) =>
        Int32Array.from(run(0, bytes / 4), (n) => addresses.load(wave, lane, 4 * n, 4))
      );
      const rows = lateRows(wave, lanes, run(first(wave), count * bits / 32));
      for (const lane of lanes) {
        const column = new Int32Array(rows.length), top = (lane & 24) + (lane >> 5) * count;
        for (let n = 0; n < count; n++) putElement(column, n, bits, getElement(read[top + n], lane % SIDE, bits));
        rows.forEach((row, word) => row[lane] = column[word]);
      }
    };
  };
}

export const transposing = (variant: Variant): Semantics =>
  byName({ global_load_tr_b128: transposingLoad(variant, 16), global_load_tr_b64: transposingLoad(variant, 8) });
