/**
 * Makes different code of the same kind, and measures how different code is. hotswap looks at each encoding once, so
 * plain copies of an object would flatter it.
 *
 * @module
 */

import { bankModes, bankOf } from "../../../lib/analysis/banks.ts";
import { decodeObject } from "../../../lib/analysis/decode.ts";
import type { Program } from "../../../lib/analysis/program.ts";
import { halfIsInField, operandCode, operandWords, readField, writeField } from "../../../lib/isa/fields.ts";
import { BANK_SIZE, FIRST_VGPR_OPERAND, VGPR_LIMIT } from "../../../lib/isa/registers.ts";
import { type Operand, Trait } from "../../../lib/isa/types.ts";
import { readCodeObject } from "../../../lib/object/read.ts";
import { Random } from "../../../lib/support/random.ts";

/** Registers move by multiples of this, which keeps the alignment of tuples and the ports that a VOPD reads by. */
const QUAD = 4;

/** A VGPR operand of the instruction at the word `at`. Without a `bank`, it may be in any. */
type Visit = (operand: Operand, at: number, first: number, count: number, bank: number | undefined) => void;

function eachVgprOperand(program: Program, visit: Visit): void {
  const { isa, ids, at, space: { words } } = program;
  const modes = bankModes(program);
  for (let index = 0; index < program.length; index++) {
    for (const operand of isa.opcode(ids[index]).operands) {
      if (operand.kind !== "vector" && operand.kind !== "source") continue;
      const first = operandCode(operand, words, at[index]) - FIRST_VGPR_OPERAND;
      const count = operandWords(operand, words, at[index]);
      if (first >= 0 && count > 0) visit(operand, at[index], first, count, bankOf(modes[index], operand.slot));
    }
  }
}

/** By quad of registers, how many quads further it goes. Quads that a tuple spans move as one, within their bank. */
function chooseShifts(program: Program, seed: number): Int32Array {
  const quads = VGPR_LIMIT / QUAD;
  const [isJoined, isPinned] = [new Uint8Array(quads + 1), new Uint8Array(quads + 1)];
  // A launch fills v0, and a wave may have no register past its kernel's count.
  const counts = program.object.kernels.map(({ vgprCount = 0 }) => vgprCount);
  const isIndexed = program.ids.some((id) => program.isa.traits[id] & Trait.IndexedVgpr);
  isPinned.fill(1, isIndexed ? 0 : Math.floor(Math.min(VGPR_LIMIT, ...counts) / QUAD))[0] = 1;
  eachVgprOperand(program, (operand, _, first, count, known) => {
    for (const bank of known === undefined ? [0, 1, 2, 3] : [known]) {
      const [low, high] = [first, first + count - 1].map((vgpr) => Math.floor((bank * BANK_SIZE + vgpr) / QUAD));
      isJoined.fill(1, low + 1, high + 1);
      if (known === undefined || halfIsInField(operand) || first + count > BANK_SIZE) isPinned.fill(1, low, high + 1);
    }
  });

  const shifts = new Int32Array(quads);
  let runs: { start: number; end: number; key: number }[] = [];
  const shuffle = (): void => {
    let next = runs[0]?.start;
    for (const { start, end } of runs.sort((a, b) => a.key - b.key)) {
      shifts.fill(next - start, start, end);
      next += end - start;
    }
    runs = [];
  };
  for (let start = 0, end = 1; start < quads; start = end++) {
    while (isJoined[end]) end++;
    const stays = isPinned.subarray(start, end).includes(1);
    if (stays || start % (BANK_SIZE / QUAD) === 0) shuffle();
    // Related kernels use their registers alike, and with these keys they stay related.
    if (!stays) runs.push({ start, end, key: Random.of(seed, start).word() });
  }
  shuffle();
  return shifts;
}

/** The object with its VGPRs renamed. A gfx1250 kernel that calls no other object computes what it did. */
export function withRenamedVgprs(bytes: Uint8Array, seed: number): Uint8Array {
  const { program, program: { space } } = decodeObject(readCodeObject(bytes));
  const shifts = chooseShifts(program, seed);
  const words = space.words.slice();
  eachVgprOperand(program, ({ field }, at, first, _, bank = 0) => {
    const shift = QUAD * shifts[Math.floor((bank * BANK_SIZE + first) / QUAD)];
    // The second result of a VOPD leaves out its lowest bit.
    writeField(field, words, at, readField(field, space.words, at) + (field.bits[0].width === 7 ? shift / 2 : shift));
  });
  const renamed = bytes.slice();
  space.sections.forEach(({ offset }, n) =>
    renamed.set(new Uint8Array(words.slice(space.sectionStarts[n], space.sectionStarts[n + 1]).buffer), offset)
  );
  return renamed;
}

/** The share of the instructions of some files that are the first with their words, literals aside. */
export function distinctShare(paths: readonly string[]): number {
  const seen = new Set<string>();
  let instructions = 0;
  for (const path of paths) {
    const { isa, ids, at, encodings, length, space } = decodeObject(readCodeObject(Deno.readFileSync(path))).program;
    const seenHere = new Set<number>();
    instructions += length;
    for (let index = 0; index < length; index++) {
      if (seenHere.has(encodings[index])) continue;
      seenHere.add(encodings[index]);
      seen.add(space.words.subarray(at[index], at[index] + isa.opcode(ids[index]).words).join());
    }
  }
  return seen.size / instructions;
}
