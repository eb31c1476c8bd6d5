/**
 * Loads that exchange elements between lanes, as a matrix operand needs them.
 *
 * @module
 */

import { getElement, putElement } from "../arithmetic.ts";
import { Stop } from "../fault.ts";
import { addresses, begin, lateRows, type Route, run } from "../gfx12/transfers.ts";
import type { Instruction } from "../instruction.ts";
import { vgprNumber } from "../operands.ts";
import type { Execute } from "../wave.ts";

/** For each width: the bytes that a lane reads, and the lane that supplies element `n` of lane `l`. */
const TRANSPOSITIONS: Readonly<Record<string, [number, (l: number, n: number) => number]>> = {
  16: [16, (l, n) => (l & 24) + n],
  8: [8, (l, n) => (l & 16) + (l >> 1 & 4) + (n & 3) + 8 * (n >> 2)],
  6: [12, (l, n) => (l >> 2 & 4) + (n & 3) + 8 * (n >> 2)],
  4: [8, (l, n) => (l >> 1 & 8) + (n & 7) + 16 * (n >> 3)],
};

const ALL_LANES = run(0, 32);

export function transposingLoad(instruction: Instruction, width: number, route: Route, ignoresExec: boolean): Execute {
  const first = vgprNumber(instruction, instruction.operand("vdst"));
  const [bytes, supplierOf] = TRANSPOSITIONS[width], count = 8 * bytes / width, words = run(0, bytes / 4);
  return (wave) => {
    const lanes = ignoresExec ? ALL_LANES : wave.activeLanes();
    if (lanes.length % 32 !== 0) throw new Stop("illegal-instruction", "a transposing load needs all lanes enabled");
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
