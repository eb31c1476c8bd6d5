/**
 * A recipe's data, and the place in its file of every part of it.
 *
 * @module
 */

import { InputError } from "../support/errors.ts";
import { lastAtOrBelow } from "../support/search.ts";
import { printable } from "../support/text.ts";

/** Keys and indices, as the schema spells them. */
export type Path = readonly PropertyKey[];

/** Narrows a path to its last key, or to a column in one line of its text. */
export type Detail = "key" | { readonly text: string; readonly column: number };

export interface RecipeDocument {
  readonly data: unknown;
  /** For a recipe in TypeScript, the hash of its modules. */
  readonly codeHash?: string;
  /** `file:line:column` */
  locate(path: Path, detail?: Detail): string;
}

/** A mistake in one string of a recipe. The caller knows where the string is. */
export class TextMistake extends InputError {
  constructor(message: string, readonly column: number = 1) {
    super(message);
  }
}

const MOST_LISTED = 20;

export interface Mistake {
  /** `file:line:column` */
  readonly place: string;
  readonly message: string;
}

export function lineOf({ place, message }: Mistake): string {
  return printable(`${place}: ${message}`);
}

/** Gathers the mistakes of one file, so that its author hears of them all at once. */
export class Mistakes {
  readonly found: Mistake[] = [];

  constructor(readonly document: RecipeDocument) {}

  add(path: Path, message: string, detail?: Detail): void {
    this.found.push({ place: this.document.locate(path, detail), message });
  }

  /** Gives undefined, and notes the mistake, if `read` throws `InputError`. `text` is the line that it reads. */
  attempt<T>(path: Path, read: () => T, text?: string): T | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      const column = error instanceof TextMistake ? error.column : 1;
      this.add(path, error.message, text === undefined ? undefined : { text, column });
      return undefined;
    }
  }

  throwIfAny(): void {
    if (this.found.length === 0) return;
    const lines = [...new Set(this.found.map(lineOf))].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    if (lines.length > MOST_LISTED) lines.splice(MOST_LISTED, Infinity, `and ${lines.length - MOST_LISTED} more`);
    throw new InputError(lines.join("\n"));
  }
}

/** Gives `file:line:column` for an offset in a text. */
export function placesIn(file: string, text: string): (offset: number) => string {
  const starts = [0, ...Array.from(text.matchAll(/\n/g), ({ index }) => index + 1)];
  return (offset) => {
    const line = lastAtOrBelow(starts.length, (n) => starts[n], offset);
    return `${file}:${line + 1}:${offset - starts[line] + 1}`;
  };
}

/** A recipe that code built. Its parts are found by searching the code's text, if there is any, for their keys. */
export function documentOfValue(data: unknown, file: string, text: string = "", codeHash?: string): RecipeDocument {
  const placeAt = placesIn(file, text);
  const locate = (path: Path, detail?: Detail): string => {
    let offset = -1;
    let value = data;
    const advance = (word: unknown): void => {
      const found = typeof word === "string" && word !== "" ? text.indexOf(word, Math.max(offset, 0)) : -1;
      if (found >= 0) offset = found;
    };
    offset = text.indexOf("export default");
    for (const step of path) {
      advance(step);
      if (typeof value === "object" && value !== null) value = Reflect.get(value, step) ?? value;
    }
    if (detail !== "key") advance(detail?.text ?? value);
    return offset >= 0 ? placeAt(offset) : [file, path.join(".")].filter(Boolean).join(" at ");
  };
  return { data, codeHash, locate };
}
