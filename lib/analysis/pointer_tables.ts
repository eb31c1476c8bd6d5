/**
 * Data from which a load may get an address of code: function tables, vtables, the GOT, and pointers to those.
 *
 * @module
 */

import type { Relocation } from "../object/types.ts";
import { lastAtOrBelow } from "../support/search.ts";
import type { ProgramBase } from "./program.ts";

/** Without a symbol, a table is taken to end at a gap of this many bytes between its pointers. */
const TABLE_GAP = 256;

const POINTER_BYTES = 8;

function gcd(a: number, b: number): number {
  return b === 0 ? a : gcd(b, a % b);
}

export class PointerTables {
  /** The addresses in code sections that relocations give. */
  readonly codeTargets: readonly number[];
  /** The relocations that lead to code in one step or more, by address. */
  #pointers: readonly Relocation[];
  readonly #variables: readonly { address: number; size: number }[];

  constructor({ object, space }: ProgramBase) {
    const relocations = object.relocations.filter(({ target }) => target !== undefined)
      .sort((a, b) => a.address - b.address);
    const isCode = ({ target }: Relocation): boolean => space.wordAt(target! - (target! & 3)) >= 0;
    this.#pointers = relocations.filter(isCode);
    this.codeTargets = this.#pointers.map(({ target }) => target!);
    this.#variables = this.#pointers.length === 0 ? [] : object.symbols
      .filter(({ kind, size, section }) => kind === "object" && size > 0 && section !== 0)
      .sort((a, b) => a.address - b.address);
    for (let known = 0; this.#pointers.length > known;) {
      known = this.#pointers.length;
      this.#pointers = relocations.filter((each) => isCode(each) || this.mayLeadToCode(each.target!));
    }
  }

  mayLeadToCode(address: number): boolean {
    const { first, end } = this.#tableAt(address);
    return first < end;
  }

  /** What a load from exactly this address gives, if that leads to code. */
  targetsAt(address: number): number[] {
    const pointer = this.#pointers[this.#firstFrom(address)];
    return pointer?.address === address ? [pointer.target!] : [];
  }

  /** The same, for the word at `offset` in any element of the table at `address`. */
  targetsInColumn(address: number, offset: number): number[] {
    const { first, end } = this.#tableAt(address);
    const pointers = this.#pointers.slice(first, end);
    const stride = pointers.reduce((divisor, each) => gcd(divisor, each.address - pointers[0].address), 0) ||
      POINTER_BYTES;
    return pointers.filter((each) => (each.address - address - offset) % stride === 0).map(({ target }) => target!);
  }

  #tableAt(address: number): { first: number; end: number } {
    const [variables, pointers] = [this.#variables, this.#pointers];
    const variable = variables[lastAtOrBelow(variables.length, (n) => variables[n].address, address)];
    if (variable !== undefined && address < variable.address + variable.size) {
      return { first: this.#firstFrom(variable.address), end: this.#firstFrom(variable.address + variable.size) };
    }
    const first = this.#firstFrom(address);
    let end = first;
    for (let last = address; end < pointers.length && pointers[end].address - last < TABLE_GAP;) {
      last = pointers[end++].address;
    }
    return { first, end };
  }

  #firstFrom(address: number): number {
    return lastAtOrBelow(this.#pointers.length, (n) => this.#pointers[n].address, address - 1) + 1;
  }
}
