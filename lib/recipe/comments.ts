/**
 * Comments in a recipe's assembly. `;` starts one for the assembler, but people also write it between two instructions,
 * and `#` before a number. A comment that reads like code is a mistake, so that no code is dropped unseen.
 *
 * @module
 */

import { DIALECTS } from "../isa/syntax/dialects.ts";
import { isModifier } from "../isa/syntax/modifiers.ts";
import type { Isa } from "../isa/types.ts";
import { cached } from "../support/cached.ts";
import { PROCESSORS, targetsOf } from "../target/targets.ts";
import { type Mistakes, type Path, TextMistake } from "./document.ts";

const GENERATIONS = Object.keys(DIALECTS).map(Number) as Isa["generation"][];
const COMMENT = /\/\*[^]*?\*\/|(?:[;#]|\/\/).*/g;

/** `#16`, `#-1` and `#$n`. */
export const HASH_BEFORE_VALUE = /^#(-?\d|\$)/;

/** `0`, `$n`, `_`, `v1` or `s[0:1]`, as all of a text or the first of a list. */
const OPERAND = /^\s*(-?\d\w*|\$\w+|_|[sva](\d+|\[.*?\]))\s*(,|$)/;

/** The first words of its mnemonics: `s`, `ds`, `global`. */
const prefixesOf = cached((isa: Isa) =>
  new Set(Array.from({ length: isa.opcodeCount - 1 }, (_, n) => isa.name(n + 1).split("_")[0]))
);

/** Whether `text` starts like an instruction or a pattern of any processor, even a misspelt one. */
export function startsInstruction(text: string): boolean {
  const word = /^\s*([$.]?[\w*?]+)/.exec(text)?.[1].toLowerCase() ?? "";
  if (/^(\$instruction|\$mnemonic|\.long)$|^\*+\w/.test(word)) return true;
  const [prefix] = word.split(/[_*]/);
  return prefix !== word && PROCESSORS.some((name) => targetsOf(name).some(({ isa }) => prefixesOf(isa).has(prefix)));
}

/** Whether whatever is put at the end of `line` becomes part of a comment. */
export function endsInComment(line: string): boolean {
  return [...line.matchAll(COMMENT)].some(([comment]) => !comment.startsWith("/*"));
}

/** Blanks out comments, keeping every other character in its line and column. */
export function withoutComments(text: string): string {
  return text.replace(COMMENT, (comment) => comment.replace(/[^\n]/g, " "));
}

function isOnlyModifiers(text: string): boolean {
  return text.trim().split(/\s+/).every((word) =>
    !word.endsWith(":") && GENERATIONS.some((generation) => isModifier({ text: word, column: 1 }, generation))
  );
}

/** The first comment that follows code on its line, and holds what was meant as more code. */
export function hiddenCodeIn(text: string): { line: string; mistake: TextMistake } | undefined {
  const code = withoutComments(text);
  for (const { 0: comment, index } of text.matchAll(COMMENT)) {
    if (comment.startsWith("/")) continue;
    const start = text.lastIndexOf("\n", index) + 1;
    const before = code.slice(start, index).trim();
    if (before === "") continue;
    // A mnemonic alone is a valid pattern, which matches any operands.
    const isCode = (part: string): boolean =>
      startsInstruction(part) || isOnlyModifiers(part) || !/\s/.test(before) && OPERAND.test(part);
    const hidden = comment.startsWith(";") ? comment.split(/\/\/|#/)[0].split(";").find(isCode) : undefined;
    const message = hidden !== undefined
      ? `";" starts a comment, which would hide "${hidden.trim()}"; give each instruction or pattern a line or a ` +
        `list item of its own, or start a real comment with //`
      : HASH_BEFORE_VALUE.test(comment)
      ? `"#" starts a comment, which would hide "${comment.trim()}"; write a number without it`
      : undefined;
    if (message === undefined) continue;
    return { line: text.slice(start, index + comment.length), mistake: new TextMistake(message, index - start + 1) };
  }
  return undefined;
}

/** Each line that holds an instruction, with the index of the string that it came from. */
export function linesOf(texts: readonly string[]): { text: string; index: number }[] {
  return texts.flatMap((block, index) =>
    withoutComments(block).split("\n").map((text) => ({ text: text.trim(), index }))
  )
    .filter(({ text }) => text !== "");
}

/** Notes each string of the list at `path` in which a comment hides code. */
export function checkComments(texts: readonly string[], path: Path, mistakes: Mistakes): void {
  texts.forEach((text, index) => {
    const found = hiddenCodeIn(text);
    if (found !== undefined) {
      mistakes.add([...path, index], found.mistake.message, { text: found.line, column: found.mistake.column });
    }
  });
}
