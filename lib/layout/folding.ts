/**
 * Address sequences whose delta can be changed where it stands: a get-pc followed by a 64-bit add of a literal, or by
 * a carry chain. Any other sequence is corrected by an extra add, which needs room.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import { Instruction } from "../analysis/instruction.ts";
import { fieldOf, readField, writeField } from "../isa/fields.ts";
import { LITERAL32, LITERAL64 } from "../isa/registers.ts";
import { Role } from "../isa/roles.ts";
import { inlineCode, integerOperand, readInteger64, writeInteger64 } from "../isa/scalar_operands.ts";
import type { Field } from "../isa/types.ts";
import { cached } from "../support/cached.ts";

/** The source words of the adds that hold a delta. */
export type Fold =
  | { readonly kind: "literal64" | "literal32"; readonly add: number }
  | { readonly kind: "chain"; readonly add: number; readonly highAdd: number; readonly highField: Field };

/** The operand that is added to `register` in place, if that is what the instruction does. */
function addend(instruction: Instruction | undefined, role: Role, register: number): string | undefined {
  if (instruction?.role !== role || instruction.scalar("sdst") !== register) return undefined;
  return instruction.scalar("src0") === register
    ? "src1"
    : instruction.scalar("src1") === register
    ? "src0"
    : undefined;
}

function findFold(getPc: Instruction, additions: ReadonlySet<number>): Fold | undefined {
  const { program } = getPc;
  const { at, space } = program;
  const pair = getPc.scalar("sdst");
  let add = getPc.next;
  while (add !== undefined && (add.role === Role.SignExtend || !program.namesScalar(add.index, pair, 2))) {
    add = add.next;
  }
  if (add === undefined || !additions.has(at[add.index])) return undefined;

  const wide = addend(add, Role.Add64, pair);
  if (wide !== undefined) {
    if (add.operand(wide) === LITERAL64) return { kind: "literal64", add: at[add.index] };
    return add.operand(wide) === LITERAL32 && add.word(1) < 2 ** 31
      ? { kind: "literal32", add: at[add.index] }
      : undefined;
  }
  const low = addend(add, Role.AddLow, pair);
  const high = add.next?.role === Role.WaitAlu ? add.next.next : add.next;
  const highOperand = addend(high, Role.AddHigh, pair + 1);
  if (low === undefined || add.operand(low) !== LITERAL32 || highOperand === undefined) return undefined;
  const highPart = integerOperand(high!.operand(highOperand), space.words, at[high!.index]);
  const isSignOnly = highPart !== undefined && ((highPart | 0) === 0 || (highPart | 0) === -1);
  if (!isSignOnly) return undefined;
  return { kind: "chain", add: at[add.index], highAdd: at[high!.index], highField: fieldOf(high!.opcode, highOperand) };
}

/** By the word of the get-pc, for those that have one. */
export const foldsOf: (decoded: DecodedObject) => ReadonlyMap<number, Fold> = cached((decoded: DecodedObject) => {
  const { program, references, additions } = decoded;
  const folds = new Map<number, Fold>();
  for (const { source, kind } of references) {
    if (kind !== "code" && kind !== "data") continue;
    const fold = findFold(new Instruction(program, program.indexOfOrigin(source)), additions);
    if (fold !== undefined) folds.set(source, fold);
  }
  return folds;
});

/** Adds `amount` to the delta. `wordsOf` gives the output's copy of a source instruction. */
export function applyFold(fold: Fold, amount: number, wordsOf: (origin: number) => Uint32Array): void {
  const add = wordsOf(fold.add);
  if (fold.kind === "literal64") return writeInteger64(add, 1, readInteger64(add, 1) + amount);
  if (fold.kind !== "chain") {
    add[1] += amount;
    return;
  }
  const high = wordsOf(fold.highAdd);
  const field = fold.highField;
  const oldHigh = integerOperand(readField(field, high, 0), high, 0)! | 0;
  const delta = oldHigh * 2 ** 32 + add[1] + amount;
  const newHigh = Math.floor(delta / 2 ** 32);
  add[1] = delta;
  if (high.length > 1) high[1] = newHigh;
  else writeField(field, high, 0, inlineCode(newHigh));
}
