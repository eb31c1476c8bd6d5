/**
 * LLVM's letter case, for text that may have any.
 *
 * @module
 */

import { looksLikeRegister } from "./tokens.ts";

/** A string, a bracket, or a word with what stands on either side of it. */
const PART = /"[^"]*"|[()[\]]|(:\s*)?\b([a-z]\w*)(\s*\()?/g;

/** Symbolic values are in capitals: `scope:SCOPE_SE`, `hwreg(HW_REG_MODE)`. Every character keeps its column. */
export function inLlvmCase(line: string): string {
  let depth = 0;
  return line.replace(/[A-Z]+/g, (letters) => letters.toLowerCase()).replace(
    PART,
    (part, colon: string | undefined, word: string | undefined, call: string | undefined, at: number) => {
      if (call !== undefined || part === "(" || part === "[") depth++;
      else if (part === ")" || part === "]") depth--;
      if (word === undefined || call !== undefined || looksLikeRegister(word)) return part;
      const isValue = depth > 0 || (colon !== undefined && line[at - 1] !== ":") || word.startsWith("uc_version_");
      return isValue && !isRegisterFile(word, line[at + part.length]) ? part.toUpperCase() : part;
    },
  );
}

function isRegisterFile(word: string, next: string | undefined): boolean {
  return next === "[" && looksLikeRegister(`${word}0`);
}
