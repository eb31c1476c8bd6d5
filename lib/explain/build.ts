/**
 * An object's kernels and functions in a form that does not depend on where anything lies.
 *
 * An instruction stands for its bits. Where those hold a distance, it stands for what the distance leads to instead: a
 * label, a function, a variable, or what a constant without a symbol holds.
 *
 * @module
 */

import { type CodeFunction, NO_BLOCK } from "../analysis/graph.ts";
import { pcResult } from "../analysis/pc_flow.ts";
import type { Program } from "../analysis/program.ts";
import { type Reference, referenceAt } from "../analysis/references.ts";
import { Role } from "../isa/roles.ts";
import { Flow } from "../isa/types.ts";
import { sectionAt } from "../object/read.ts";
import type { CodeObject, Kernel, ObjectSymbol, Relocation } from "../object/types.ts";
import { cached, entryOf } from "../support/cached.ts";
import { demangle } from "../support/demangle.ts";
import { itemAtOrBelow } from "../support/search.ts";
import { hex } from "../support/text.ts";
import { CodeView } from "./code_view.ts";
import { InitialData, type Stretch } from "./initial_data.ts";
import { labelAt } from "./labels.ts";

/** A kernel or a device function. */
export interface Routine {
  /** Unique in the object: a name that is used again is numbered, and a function without one is named by its address. */
  readonly name: string;
  readonly hasSymbol: boolean;
  readonly entry: number;
  readonly kernel: Kernel | undefined;
  /** Undefined if its first word is no instruction. */
  readonly code: CodeFunction | undefined;
}

/** An instruction, or the label before one. */
export interface Token {
  /** Equal for tokens that mean the same, if any labels that they go to do. */
  readonly key: string;
  readonly index: number;
  readonly isLabel: boolean;
  /** The block that a label starts, or that a branch goes to. */
  readonly block?: number;
  /** What it goes to or makes the address of, if its text does not say. */
  readonly note?: string;
}

export type Naming = (routine: Routine) => string;

const FOR_PEOPLE: Naming = ({ name }) => demangle(name);
const BYTES_SHOWN = 8;
const NUMBER_OPERAND = /(?<=[ (])-?(?:0x[0-9a-f]+|\d+)(?=[,)]|$)/g;
const LITERAL_WRAPPER = /lit(?:64)?\(#\)/g;

export class Build {
  readonly view: CodeView;
  readonly data: InitialData;
  readonly routines = new Map<string, Routine>();
  readonly #routineAt = new Map<number, Routine>();
  readonly #routineOf = new Map<CodeFunction | undefined, Routine>();
  /** By address, what a constant holds. */
  readonly #held = cached((_: Naming) => new Map<number, string>());
  readonly #variables: readonly ObjectSymbol[];

  /** With `usesText`, an instruction stands for its text, as it must if the other build has other encodings. */
  constructor(readonly object: CodeObject, readonly usesText: boolean) {
    const { program, symbols } = this.view = new CodeView(object);
    const { graph, space } = program;
    const kernels = new Map(object.kernels.map((kernel) => [`${kernel.entry} ${kernel.name}`, kernel]));
    const uses = new Map<string, number>();
    const add = (given: string, entry: number, hasSymbol: boolean): void => {
      uses.set(given, (uses.get(given) ?? 0) + 1);
      const name = uses.get(given) === 1 ? given : `${given}.${uses.get(given)}`;
      const block = graph.blockStartingAt(space.wordAt(entry));
      const code = block === NO_BLOCK ? undefined : program.functionOf(block);
      const routine = { name, hasSymbol, entry, kernel: kernels.get(`${entry} ${given}`), code };
      this.routines.set(name, routine);
      if (!this.#routineAt.has(entry)) this.#routineAt.set(entry, routine);
      if (!this.#routineOf.has(code)) this.#routineOf.set(code, routine);
    };
    for (const [entry, names] of [...symbols].sort(([a], [b]) => a - b)) {
      for (const name of this.view.holdsCode(entry) ? names : []) add(name, entry, true);
    }
    for (const code of graph.functions.filter((code) => !this.#routineOf.has(code))) {
      const entry = space.addressOf(
        graph.firstWords[code.blocks.find((block) => graph.isEntry(block)) ?? code.blocks[0]],
      );
      add(`function_${hex(entry)}`, entry, false);
    }
    this.#variables = object.symbols.filter(({ kind, section }) => kind === "object" && section !== 0)
      .sort((a, b) => a.address - b.address);
    const used = this.view.decoded.references.flatMap((each) => this.#addressesOf(each));
    this.data = new InitialData(object, [...used, ...startsAfterGaps(program)]);
  }

  /** `keyOf` must give a routine and its match in the other build the same text. */
  tokensOf({ code, entry }: Routine, keyOf: Naming): Token[] {
    const { program, program: { graph, blockStarts } } = this.view;
    const blocks = code?.blocks ?? [];
    const targets = new Set(blocks.map((block) => graph.taken[block]));
    const tokens: Token[] = [];
    for (const block of blocks) {
      const [first, end] = [blockStarts[block], blockStarts[block + 1]];
      const isEntry = program.addressOf(first) === entry;
      if (isEntry || targets.has(block)) {
        tokens.push({ key: isEntry ? "entry:" : "label:", index: first, isLabel: true, block });
      }
      for (let index = first; index < end; index++) {
        tokens.push(this.#token(index, index === end - 1 ? graph.taken[block] : NO_BLOCK, keyOf));
      }
    }
    return tokens;
  }

  addressOf({ index }: Token): number {
    return this.view.program.addressOf(index);
  }

  textOf(token: Token): string {
    if (!token.isLabel) return this.view.lineOf(token.index).text;
    return `${labelAt(this.view.symbols, this.addressOf(token))}:`;
  }

  /** Where its pointers are, and what they point at. */
  pointersOf({ address, pointers }: Stretch, nameOf: Naming): string {
    return pointers.map((each) => `${hex(each.address - address)}: ${this.#pointee(each, nameOf)}`).join(", ");
  }

  #token(index: number, taken: number, keyOf: Naming): Token {
    const { program, program: { isa, ids, space, at }, decoded } = this.view;
    const word = at[index];
    if (isa.flow[ids[index]] !== Flow.Next || decoded.additions.has(word)) {
      const { text, target } = this.view.lineOf(index);
      const label = target === undefined ? "" : labelAt(this.view.symbols, target);
      const hasLabel = label !== "" && text.endsWith(label);
      const bare = hasLabel ? text.slice(0, -label.length) : text;
      const holdsDistance = target !== undefined || decoded.additions.has(word);
      const key = holdsDistance ? bare.replace(NUMBER_OPERAND, "#").replace(LITERAL_WRAPPER, "#") : bare;
      if (target === undefined) return { key, index, isLabel: false };
      if (taken !== NO_BLOCK) return { key, index, isLabel: false, block: taken, note: hasLabel ? undefined : label };
      const note = hasLabel ? undefined : this.#codeAt(target, FOR_PEOPLE);
      return { key: `${key} ${this.#codeAt(target, keyOf)}`, index, isLabel: false, note };
    }
    let key = this.usesText ? this.view.lineOf(index).text : `${space.words[word]}`;
    for (let n = 1; n < program.wordCount(index) && !this.usesText; n++) key += ` ${space.words[word + n]}`;
    const reference = isa.roles[ids[index]] === Role.GetPc ? referenceAt(decoded.references, word) : undefined;
    if (reference === undefined) return { key, index, isLabel: false };
    const note = this.#placesOf(reference, FOR_PEOPLE).join(", ") || undefined;
    return { key: `${key} ${this.#placesOf(reference, keyOf)}`, index, isLabel: false, note };
  }

  /** A prefetch changes no result, and is left out. */
  #addressesOf({ source, uses }: Reference): number[] {
    return uses.filter(({ kind }) => kind !== "prefetch").map(({ delta }) =>
      pcResult(this.view.program, source) + delta
    );
  }

  /** A long branch has its label at the jump. */
  #placesOf(reference: Reference, nameOf: Naming): string[] {
    const { view, view: { program } } = this;
    const functionAt = (address: number): CodeFunction => program.functionOf(program.blockOf(view.indexAt(address)));
    const home = functionAt(program.space.addressOf(reference.source));
    const addresses = this.#addressesOf(reference);
    const data = addresses.filter((address) => view.indexAt(address) < 0).sort((a, b) => a - b);
    const code = addresses.filter((address) =>
      view.indexAt(address) >= 0 && (this.#routineAt.has(address) || functionAt(address) !== home)
    );
    return [
      ...new Set([
        ...code.map((address) => this.#codeAt(address, nameOf)),
        ...data.map((address) => this.#dataAt(address, data[0], nameOf)),
      ]),
    ].sort();
  }

  /** A constant without a symbol moves whenever another comes or goes, so its offset counts from `base`. */
  #dataAt(address: number, base: number, nameOf: Naming): string {
    const variable = this.#variableAt(address);
    if (variable !== undefined) return variable;
    const section = sectionAt(this.object, address)?.name ?? "outside";
    const constant = this.data.constantAt(address);
    if (constant?.pointers[0]?.address === address && section.startsWith(".got")) {
      return `the address of ${this.#pointee(constant.pointers[0], nameOf)}`;
    }
    const held = constant && entryOf(
      this.#held(nameOf),
      address,
      () => [spell(constant.bytes, nameOf), this.pointersOf(constant, nameOf)].filter(Boolean).join("; "),
    );
    return withOffset(section, address - base) + (held ? ` (${held})` : "");
  }

  #pointee({ symbol, addend, target }: Relocation, nameOf: Naming): string {
    if (target === undefined) return withOffset(symbol?.name ?? "outside", addend);
    if (this.view.indexAt(target) >= 0) return this.#codeAt(target, nameOf);
    return this.#variableAt(target) ?? `(${spell(this.data.constantAt(target)?.bytes ?? new Uint8Array(), nameOf)})`;
  }

  #variableAt(address: number): string | undefined {
    const variable = itemAtOrBelow(this.#variables, address);
    const offset = address - (variable?.address ?? 0);
    return variable && offset < Math.max(variable.size, 1) ? withOffset(demangle(variable.name), offset) : undefined;
  }

  #codeAt(address: number, nameOf: Naming): string {
    const { program } = this.view;
    const routine = this.#routineAt.get(address);
    if (routine !== undefined) return nameOf(routine);
    const index = this.view.indexAt(address);
    if (index < 0) return "outside";
    const block = program.blockOf(index);
    const code = program.functionOf(block);
    const entries = code.blocks.filter((each) => each <= block && program.graph.isEntry(each));
    return `entry ${entries.length} of ${nameOf(this.#routineOf.get(code)!)}`;
  }
}

function withOffset(name: string, offset: number): string {
  return offset === 0 ? name : `${name}+${hex(offset)}`;
}

/** Where code goes on after words that are none, which may be data. */
function startsAfterGaps(program: Program): number[] {
  const { at, blockStarts, graph } = program;
  return Array.from(blockStarts.subarray(0, graph.blockCount))
    .filter((index) => index === 0 || at[index - 1] + program.wordCount(index - 1) !== at[index])
    .map((index) => program.addressOf(index));
}

/** People get only the first few. */
function spell(bytes: Uint8Array, nameOf: Naming): string {
  const shown = nameOf === FOR_PEOPLE ? bytes.subarray(0, BYTES_SHOWN) : bytes;
  return Array.from(shown, (byte) => byte.toString(16).padStart(2, "0")).join(" ") +
    (shown.length < bytes.length ? " ..." : "");
}
