/**
 * Splits a listing into its objects' parts, and those into labels and statements. It knows no processor.
 *
 * @module
 */

import { excerpt, fail, type ListingPlace } from "./places.ts";

export interface Label extends ListingPlace {
  /** As it is spelt, with any quotes. */
  readonly name: string;
  /** The number of statements before it. */
  readonly position: number;
}

/** A comment that gives a VGPR's number through all banks. */
export interface FullNumber {
  readonly column: number;
  /** The number that the operand has within its bank. */
  readonly named: number;
  readonly full: number;
}

export interface Statement extends ListingPlace {
  /** From `column` on, with blanks for comments. */
  readonly text: string;
  /** The one that its comment starts with. */
  readonly address: number | undefined;
  readonly fullNumbers: readonly FullNumber[];
}

/** What follows one `.ident` line. */
export interface Part extends ListingPlace {
  readonly hash: string;
  /** That line, with one space after the directive. */
  readonly identity: string;
  readonly labels: Label[];
  readonly statements: Statement[];
}

const STRING = /"(?:[^"\\]|\\.)*"/.source;
const NAME = `[a-z_.$][\\w.$]*|${STRING}`;
export const LABEL_NAME = new RegExp(`^(?:${NAME})$`, "i");
const LABEL = new RegExp(`\\s*(${NAME})\\s*:(?!:)`, "iy");
const STRING_OR_COMMENT = new RegExp(`${STRING}|/\\*.*?(?:\\*/|$)|(?:;|//|^\\s*#).*`, "gs");
const IDENTITY = /^\.ident\s+("sha256:([\da-f]{64})(?: .*)?")$/is;
const ADDRESS = /^;\s*(0x[\da-f]+)\b/i;
const FULL_NUMBER = /\bv\[?(\d+)(?::\d+\])?(?:\.[lh])?\s*\/\*\s*v\[?(\d+)(?::\d+\])?(?:\.[lh])?\s*\*\//gi;
const NO_NUMBERS: readonly FullNumber[] = [];
/** A comment may be of any length, but the assembler's time is not linear in what is left. */
const LONGEST_STATEMENT = 1000;
const LONGEST_LINE = 1 << 16;

/** @throws {InputError} If the text has no `.ident` line, or code before the first. */
export function parseListing(text: string, file: string): Part[] {
  const parts: Part[] = [];
  const comments = new Comments(file);
  text.split(/\r\n?|\n/).forEach((written, index) => {
    const line = index + 1;
    if (written.length > LONGEST_LINE) fail({ file, line, column: 1 }, "this line is too long for a listing");
    const code = comments.blank(written, line);
    const current = (column: number): Part => parts.at(-1) ?? noIdentity({ file, line, column });
    let start = 0;
    for (let label; (LABEL.lastIndex = start, label = LABEL.exec(code)) !== null; start = LABEL.lastIndex) {
      const column = start + label[0].search(/\S/) + 1;
      const { labels, statements } = current(column);
      labels.push({ file, line, column, name: label[1], position: statements.length });
    }
    const text = code.slice(start).trimStart();
    if (text === "") return;
    const column = code.length - text.length + 1;
    if (/^\.ident\b/i.test(text)) return void parts.push(startPart(text, { file, line, column }));
    const { statements } = current(column);
    if (text.length > LONGEST_STATEMENT && text.replace(/\s/g, "").length > LONGEST_STATEMENT) {
      fail({ file, line, column }, "this is too long for an instruction");
    }
    const fullNumbers = written.includes("/*") ? fullNumbersIn(written.slice(0, comments.lastStart)) : NO_NUMBERS;
    statements.push({ file, line, column, text, address: comments.address, fullNumbers });
  });
  if (comments.open !== undefined) fail(comments.open, "this comment is not closed");
  return parts.length > 0 ? parts : noIdentity({ file, line: 1, column: 1 });
}

function noIdentity(place: ListingPlace): never {
  fail(place, "expected the .ident line that hotswap disasm puts first, which says what object the listing is of");
}

function startPart(text: string, place: ListingPlace): Part {
  const [, quoted, hash] = IDENTITY.exec(text) ??
    fail(place, `expected .ident "sha256:..." as hotswap disasm wrote it, not ${excerpt(text)}`);
  return { ...place, hash: hash.toLowerCase(), identity: `.ident ${quoted}`, labels: [], statements: [] };
}

function fullNumbersIn(line: string): FullNumber[] {
  return Array.from(
    line.matchAll(FULL_NUMBER),
    ({ 1: named, 2: full, index }) => ({ column: index + 1, named: Number(named), full: Number(full) }),
  );
}

/** Takes the comments out of one line after another. */
class Comments {
  /** Where the block comment started that the last line left open. */
  open: ListingPlace | undefined;
  /** Of the comment that ran to the last line's end: where it started, and the address that it starts with. */
  lastStart = 0;
  address: number | undefined;

  constructor(readonly file: string) {}

  /** What is left keeps its columns. */
  blank(written: string, line: number): string {
    this.address = undefined;
    this.lastStart = written.length;
    if (this.open !== undefined) {
      const end = written.indexOf("*/");
      if (end < 0) return "";
      this.open = undefined;
      written = " ".repeat(end + 2) + written.slice(end + 2);
    }
    return written.replace(STRING_OR_COMMENT, (part, at: number) => {
      if (part.startsWith('"')) return part;
      if (!part.startsWith("/*")) {
        const address = ADDRESS.exec(part)?.[1];
        [this.lastStart, this.address] = [at, address === undefined ? undefined : Number(address)];
        return "";
      }
      if (part.length < 4 || !part.endsWith("*/")) this.open = { file: this.file, line, column: at + 1 };
      return " ".repeat(part.length);
    }).trimEnd();
  }
}
