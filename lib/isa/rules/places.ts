/**
 * The selections of operands, and the questions, that the tables of all families use.
 *
 * @module
 */

import { operandCode, operandWords } from "../fields.ts";
import { Access, type Opcode, type Operand } from "../types.ts";
import type { Question, Use } from "./types.ts";

export const named = (): boolean => true;
export const read = (use: Use): boolean => use.isRead;
export const written = (use: Use): boolean => use.isWritten;
export const vectors = (use: Use): boolean => use.isVector;
export const vectorsRead = (use: Use): boolean => use.isVector && use.isRead;
export const vectorsWritten = (use: Use): boolean => use.isVector && use.isWritten;
export const scalars = (use: Use): boolean => !use.isVector;
export const scalarsRead = (use: Use): boolean => !use.isVector && use.isRead;
export const scalarsWritten = (use: Use): boolean => !use.isVector && use.isWritten;
export const explicitlyRead = (use: Use): boolean => use.isRead && use.name !== "";
export const explicitlyWritten = (use: Use): boolean => use.isWritten && use.name !== "";

export function operandsNamed(...names: readonly string[]): (use: Use) => boolean {
  return (use) => names.includes(use.name);
}

/** Asks whether an operand, named or implicit, writes one of `count` scalar registers, whose codes are their numbers. */
export function writesScalars(first: number, count: number = 1): Question {
  const overlaps = (start: number, length: number): boolean => start < first + count && first < start + length;
  const question: Question = ({ operands, implicit }, words, at) => {
    for (const use of implicit) if (use.access & Access.Write && overlaps(use.first, use.count)) return 1;
    for (const operand of operands) {
      if (isScalarResult(operand) && overlaps(operandCode(operand, words, at), operandWords(operand, words, at))) {
        return 1;
      }
    }
    return 0;
  };
  return Object.assign(question, { isSettledBy: ({ operands }: Opcode) => !operands.some(isScalarResult) });
}

const isScalarResult = ({ access, kind }: Operand): boolean => (access & Access.Write) !== 0 && kind !== "vector";
const isSource = ({ kind }: Operand): boolean => kind === "source";

/** Asks whether a source has this code. */
export function readsSource(code: number): Question {
  const question: Question = ({ operands }, words, at) => {
    for (const operand of operands) if (isSource(operand) && operandCode(operand, words, at) === code) return 1;
    return 0;
  };
  return Object.assign(question, { isSettledBy: ({ operands }: Opcode) => !operands.some(isSource) });
}
