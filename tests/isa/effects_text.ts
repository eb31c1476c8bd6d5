/**
 * An instruction's register effects, as text for a test to compare.
 *
 * @module
 */

import { assemble } from "../../lib/isa/assemble.ts";
import { tupleName } from "../../lib/isa/registers.ts";
import {
  decodedId,
  effectAccess,
  effectCount,
  effectFirst,
  effectSlot,
  type Isa,
  MAX_VECTOR_EFFECTS,
  ScalarEffect,
} from "../../lib/isa/types.ts";

/** The members of one set, with runs of numbered registers joined: `s[4:7] vcc_lo scc`. */
function names({ registers }: Isa, sets: Int32Array, set: number): string {
  const has = (register: number) => (sets[set + (register >> 5)] >> register & 1) === 1;
  const found = [];
  for (let first = 0, count = 1; first < 128; first += count, count = 1) {
    if (!has(first)) continue;
    const end = first < registers.sgprCount ? registers.sgprCount : first >= 108 && first < 124 ? 124 : 0;
    while (first + count < end && has(first + count)) count++;
    found.push(registers.nameOf(first, count));
  }
  return found.join(" ");
}

export function decode(isa: Isa, text: string) {
  const words = assemble(isa, text);
  return { words, id: decodedId(isa.decode(words, 0, words.length)) };
}

export function scalar(isa: Isa, text: string): string[] {
  const { words, id } = decode(isa, text);
  const sets = new Int32Array(ScalarEffect.Length).fill(-1);
  isa.scalarEffects(id, words, 0, sets);
  return [
    names(isa, sets, ScalarEffect.Reads),
    names(isa, sets, ScalarEffect.Writes),
    names(isa, sets, ScalarEffect.Kills),
  ];
}

/** Each vector operand as `registers access slot`; in the access, `p` is a partial write. */
export function vector(isa: Isa, text: string): string {
  const { words, id } = decode(isa, text);
  const out = new Int32Array(MAX_VECTOR_EFFECTS);
  return [...out.subarray(0, isa.vectorEffects(id, words, 0, out))].map((effect) => {
    const access = { 1: "r", 2: "w", 3: "rw", 6: "p", 7: "rp" }[effectAccess(effect)];
    const slot = ["src0", "src1", "src2", "dst", "none", "acc"][effectSlot(effect)];
    return `${tupleName(slot === "acc" ? "a" : "v", effectFirst(effect), effectCount(effect))} ${access} ${slot}`;
  }).join(", ");
}
