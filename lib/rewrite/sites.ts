/**
 * Finds a pass's sites, function by function. Each distinct encoding is judged once, and one sweep of a program serves
 * all the built-in passes.
 *
 * @module
 */

import type { CodeFunction } from "../analysis/graph.ts";
import { Instruction } from "../analysis/instruction.ts";
import { perProgram, type Program } from "../analysis/program.ts";
import type { EncodingTable } from "../isa/encodings.ts";
import type { Isa, Opcode } from "../isa/types.ts";
import { passesFor } from "../passes/list.ts";
import type { Pass } from "../passes/pass.ts";
import { cached, entryOf } from "../support/cached.ts";

type Selector = Pick<Pass, "matches" | "mayApply">;

/** In a mask of passes: it has been worked out. The other bits are all that one sweep can serve. */
const ASKED = 1;
const MOST_PASSES = 30;
const NO_SITES: readonly number[] = [];

/** Finds the sites of several passes at once, in programs that share a table of encodings. */
class Sweep {
  readonly #passes: readonly Selector[];
  /** Masks of the passes that match each opcode, and that want each encoding. */
  readonly #byOpcode: Int32Array;
  #byEncoding = new Int32Array(0);
  /** The passes that have a `mayApply`. */
  readonly #picky: number;
  /** The passes that match some opcode of a program. */
  readonly #matched = perProgram(({ isa, opcodes }: Program) =>
    opcodes.reduce((mask, id) => mask | this.#matching(isa, id), 0)
  );
  /** By pass, the indexes of its sites, if a sweep has looked for them. */
  readonly #found = perProgram((): (number[] | undefined)[] => this.#passes.map(() => undefined));

  constructor(passes: readonly Selector[], { isa }: EncodingTable) {
    this.#passes = passes;
    this.#byOpcode = new Int32Array(isa.opcodeCount);
    this.#picky = passes.reduce((mask, { mayApply }, n) => mayApply === undefined ? mask : mask | bitOf(n), 0);
  }

  /** Where the sites of the `n`th pass are. */
  indexes(program: Program, n: number): readonly number[] {
    if ((this.#matched(program) & bitOf(n)) === 0) return NO_SITES;
    const found = this.#found(program);
    if (found[n] === undefined) this.#run(program, n, found);
    return found[n]!;
  }

  /** Passes run in order, so it leaves out those before the `first`. */
  #run(program: Program, first: number, found: (number[] | undefined)[]): void {
    const { encodings, ids, table } = program;
    for (let n = first; n < found.length; n++) found[n] = [];
    const later = -bitOf(first);
    // The opcodes are enough unless a pass looks further, and their table is far smaller.
    const isPicky = (this.#matched(program) & this.#picky) !== 0;
    if (isPicky && this.#byEncoding.length < table.count) {
      const old = this.#byEncoding;
      (this.#byEncoding = new Int32Array(2 * table.count)).set(old);
    }
    const masks = isPicky ? this.#byEncoding : this.#byOpcode;
    const keys = isPicky ? encodings : ids;
    for (let index = 0; (index = nextWanted(masks, keys, index)) < keys.length; index++) {
      const wanting = masks[keys[index]] ||= this.#wanting(program, index);
      for (let rest = wanting & later; rest !== 0; rest &= rest - 1) found[firstPassIn(rest)]!.push(index);
    }
  }

  #matching(isa: Isa, id: number): number {
    return this.#byOpcode[id] ||= this.#ask(isa.opcode(id));
  }

  #ask(opcode: Opcode): number {
    return this.#passes.reduce((mask, pass, n) => pass.matches?.(opcode) ? mask | bitOf(n) : mask, ASKED);
  }

  #wanting({ isa, ids, at, space }: Program, index: number): number {
    let mask = this.#matching(isa, ids[index]);
    if ((mask & this.#picky) === 0) return mask;
    const words: number[] = [];
    for (let n = 0, count = isa.opcode(ids[index]).words; n < count; n++) words.push(space.words[at[index] + n]);
    for (let rest = mask & this.#picky; rest !== 0; rest &= rest - 1) {
      const n = firstPassIn(rest);
      if (!this.#passes[n].mayApply!(words)) mask &= ~bitOf(n);
    }
    return mask;
  }
}

/** The next instruction that some pass wants, or that has not been asked about. */
function nextWanted(masks: Int32Array, keys: Uint16Array | Uint32Array, index: number): number {
  while (index < keys.length && masks[keys[index]] === ASKED) index++;
  return index;
}

function bitOf(n: number): number {
  return 2 << n;
}

function firstPassIn(mask: number): number {
  return 30 - Math.clz32(mask & -mask);
}

const ownSweep = cached((pass: Selector) => cached((table: EncodingTable) => new Sweep([pass], table)));
const sharedSweep = cached((passes: readonly Selector[]) =>
  cached((table: EncodingTable) => new Sweep(passes.slice(0, MOST_PASSES), table))
);

function indexesOf(program: Program, pass: Selector): readonly number[] {
  const builtIn: readonly Selector[] = passesFor(program.target);
  const n = builtIn.indexOf(pass);
  return n >= 0 && n < MOST_PASSES
    ? sharedSweep(builtIn)(program.table).indexes(program, n)
    : ownSweep(pass)(program.table).indexes(program, 0);
}

/** False if `sitesByFunction` would give nothing. */
export function mayHaveSites(program: Program, pass: Selector): boolean {
  return pass.matches === undefined || indexesOf(program, pass).length > 0;
}

/** In address order. It keeps nothing, since a pass may search any number of times. */
export function instructionsMatching(program: Program, matches: (opcode: Opcode) => boolean): Instruction[] {
  const { isa, ids, opcodes } = program;
  const wanted = opcodes.filter((id) => matches(isa.opcode(id)));
  if (wanted.length === 0) return [];
  const isWanted = new Uint8Array(isa.opcodeCount);
  for (const id of wanted) isWanted[id] = 1;
  const indexes: number[] = [];
  for (let index = 0; index < ids.length; index++) if (isWanted[ids[index]]) indexes.push(index);
  return instructionsAt(program, indexes);
}

function instructionsAt(program: Program, indexes: readonly number[]): Instruction[] {
  const { blockStarts } = program;
  let block = 0;
  return indexes.map((index) => {
    if (blockStarts[block + 1] <= index) block = program.blockOf(index);
    return new Instruction(program, index, block);
  });
}

/** Each function that the pass should see, with its sites. Those are made only when they are due, as they can be many. */
export function* sitesByFunction(program: Program, pass: Selector): Generator<[CodeFunction, Instruction[]]> {
  if (pass.matches === undefined) {
    for (const code of program.graph.functions) yield [code, []];
    return;
  }
  for (const [code, stretches] of byFunction(program, indexesOf(program, pass))) {
    yield [code, instructionsAt(program, stretches.length === 1 ? stretches[0] : stretches.flat())];
  }
}

/** A function's blocks need not be adjacent, so each gets a list for each stretch of them. */
function byFunction(program: Program, indexes: readonly number[]): Map<CodeFunction, number[][]> {
  const { graph: { functionOf }, blockStarts } = program;
  const groups = new Map<CodeFunction, number[][]>();
  for (let n = 0; n < indexes.length;) {
    const first = n;
    let block = program.blockOf(indexes[n]);
    const code = program.functionOf(block);
    while (block + 1 < functionOf.length && functionOf[block + 1] === code.index) block++;
    while (n < indexes.length && indexes[n] < blockStarts[block + 1]) n++;
    entryOf(groups, code, () => []).push(indexes.slice(first, n));
  }
  return groups;
}
