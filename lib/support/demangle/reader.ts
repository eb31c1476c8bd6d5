/**
 * A place in a mangled name.
 *
 * @module
 */

import { MAX_DEPTH, NotReadable } from "./printer.ts";

const DIGITS = /\d*/y;

export class Reader {
  readonly #text: string;
  #at = 0;
  #depth = 0;

  constructor(text: string) {
    this.#text = text;
  }

  get isAtEnd(): boolean {
    return this.#at >= this.#text.length;
  }

  get isAtDigit(): boolean {
    return /\d/.test(this.peek());
  }

  peek(length: number = 1): string {
    return this.#text.slice(this.#at, this.#at + length);
  }

  take(length: number): string {
    if (length > this.#text.length - this.#at) throw new NotReadable();
    return this.#text.slice(this.#at, this.#at += length);
  }

  accept(code: string): boolean {
    return this.#text.startsWith(code, this.#at) && this.take(code.length) !== "";
  }

  expect(code: string): void {
    if (!this.accept(code)) throw new NotReadable();
  }

  /** Takes what a sticky pattern matches here, if it does. */
  match(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.#at;
    const found = pattern.exec(this.#text) ?? undefined;
    this.#at += found?.[0].length ?? 0;
    return found;
  }

  /** Takes a code of one or two letters that the table has, and gives its entry. */
  lookUp<Entry>(table: ReadonlyMap<string, Entry>): Entry | undefined {
    const code = [this.peek(2), this.peek()].find((code) => table.has(code));
    return code === undefined ? undefined : table.get(this.take(code.length));
  }

  digits(): string {
    return this.match(DIGITS)![0];
  }

  /** A length, and so many letters. */
  identifier(): string {
    const length = Number(this.digits());
    if (length === 0) throw new NotReadable();
    return this.take(length);
  }

  until<Item>(end: string, read: () => Item): Item[] {
    const items: Item[] = [];
    while (!this.accept(end)) items.push(read());
    return items;
  }

  /** Every rule that can lead back to itself goes through here. */
  nested<Result>(read: () => Result): Result {
    if (++this.#depth > MAX_DEPTH) throw new NotReadable();
    const result = read();
    this.#depth--;
    return result;
  }
}
