/**
 * Loads that exchange elements between lanes, as a matrix operand needs them.
 *
 * @module
 */

import { getElement, putElement } from "../arithmetic.ts";
import { Stop } from "../fault.ts";
import { addresses, begin, lateRows, type Route, run } from "./transfers.ts";
import type { Instruction } from "../instruction.ts";
import { vgprNumber } from "../operands.ts";
import type { Execute } from "../wave.ts";

export interface Transposition {
  /** Of an element, in bits. */
  readonly width: number;
  /** How many each lane reads. */
  readonly bytes: number;
  /** The lane that reads element `n` of a lane's result. */
  supplierOf(lane: number, n: number): number;
}

export function transposingLoad(
  instruction: Instruction,
  { width, bytes, supplierOf }: Transposition,
  route: Route,
  ignoresExec: boolean,
): Execute {
  const first = vgprNumber(instruction, instruction.operand("vdst"));
  const count = 8 * bytes / width, words = run(0, bytes / 4);
  return (wave) => {
    const lanes = ignoresExec ? run(0, wave.size) : wave.activeLanes();
    if (lanes.length % wave.size !== 0) {
      throw new Stop("illegal-instruction", "a transposing load needs all lanes enabled");
    }
    begin(wave, route, lanes);
    const loaded = lanes.map((lane) => new Int32Array(words.map((word) => addresses.load(wave, lane, 4 * word, 4))));
    const rows = lateRows(wave, lanes, run(first(wave), words.length)), result = new Int32Array(words.length);
    for (const lane of lanes) {
      result.fill(0);
      for (let n = 0; n < count; n++) {
        putElement(result, n, width, getElement(loaded[supplierOf(lane, n)], lane % count, width));
      }
      for (const word of words) rows[word][lane] = result[word];
    }
  };
}
