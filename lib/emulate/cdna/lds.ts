/**
 * CDNA's DS instructions.
 *
 * Doubt: the layouts of `ds_read_b64_tr_b4` and `ds_read_b64_tr_b8` follow the pattern of `ds_read_b64_tr_b16`, and are
 * unconfirmed.
 *
 * @module
 */

import { addressedRoute, lds, ldsAtomic } from "../common/lds.ts";
import { transposingLoad } from "../common/transposing.ts";
import type { Compile, Semantics } from "../semantics.ts";
import { olderLdsAtomic } from "./atomics.ts";

/** Each 16 lanes read a matrix of 16 columns, row after row, and each lane gets one column. */
function transposing(width: number): Compile {
  const lanesInRow = width / 4, count = 64 / width;
  const supplierOf = (lane: number, row: number) => (lane & ~15) + row * lanesInRow + Math.floor((lane & 15) / count);
  return (instruction) =>
    transposingLoad(instruction, { width, bytes: 8, supplierOf }, addressedRoute(instruction), false);
}

/** With ECC, a load into half of a VGPR sets the other half to 0. */
export function cdnaLds(hasEcc: boolean): Semantics {
  const common = lds({ addtidMask: 0xffff, clearsRest: hasEcc });
  return (opcode) => {
    const [, bits, width] = /^ds_load_b(\d+)_tr_b(\d+)$/.exec(opcode.name) ?? [], older = olderLdsAtomic(opcode.name);
    // The guide does not say which lanes supply 6-bit elements.
    if (bits) return bits === "64" ? transposing(+width) : undefined;
    return older ? ldsAtomic(older) : common(opcode);
  };
}
