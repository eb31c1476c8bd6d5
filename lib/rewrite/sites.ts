/**
 * Finds a pass's sites, function by function. Each distinct encoding is judged once, and one sweep of a program serves
 * all the built-in passes.
 *
 * @module
 */

import type { CodeFunction } from "../analysis/graph.ts";
import { Instruction } from "../analysis/instruction.ts";
import type { Program } from "../analysis/program.ts";
import type { EncodingTable } from "../isa/encodings.ts";
import type { Isa, Opcode } from "../isa/types.ts";
import { passesFor } from "../passes/list.ts";
import type { Pass } from "../passes/pass.ts";
import { cached, entryOf } from "../support/cached.ts";

type Selector = Pick<Pass, "matches" | "mayApply">;

/** In a mask of passes: it has been worked out. The other bits are all that one sweep can serve. */
const ASKED = 1;
const MOST_PASSES = 30;

/** The instructions that some of a sweep's passes want. */
interface Found {
  readonly indexes: readonly number[];
  /** The passes that want any. */
  readonly mask: number;
}

/** Finds the sites of several passes at once, in programs that share a table of encodings. */
class Sweep {
  readonly #passes: readonly Selector[];
  /** Masks of the passes that match each opcode, and that want each encoding. */
  readonly #byOpcode: Int32Array;
  #byEncoding = new Int32Array(0);
  readonly #found = cached((program: Program) => this.#run(program));

  constructor(passes: readonly Selector[], { isa }: EncodingTable) {
    this.#passes = passes;
    this.#byOpcode = new Int32Array(isa.opcodeCount);
  }

  /** Those of the `n`th pass. */
  sites(program: Program, n: number): Instruction[] {
    const bit = bitOf(n);
    if (!program.opcodes.some((id) => this.#matching(program.isa, id) & bit)) return [];
    const { indexes, mask } = this.#found(program);
    if (!(mask & bit)) return [];
    const { encodings, blockStarts } = program;
    const masks = this.#byEncoding;
    const sites: Instruction[] = [];
    for (let m = 0, block = 0; m < indexes.length; m++) {
      const index = indexes[m];
      if (!(masks[encodings[index]] & bit)) continue;
      while (blockStarts[block + 1] <= index) block++;
      sites.push(new Instruction(program, index, block));
    }
    return sites;
  }

  #run(program: Program): Found {
    const { encodings, table } = program;
    if (this.#byEncoding.length < table.count) {
      const old = this.#byEncoding;
      (this.#byEncoding = new Int32Array(2 * table.count)).set(old);
    }
    const indexes: number[] = [];
    let mask = 0;
    for (let index = 0; (index = this.#nextWanted(encodings, index)) < encodings.length; index++) {
      const wanting = this.#byEncoding[encodings[index]] ||= this.#wanting(program, index);
      if (wanting !== ASKED) indexes.push(index);
      mask |= wanting;
    }
    return { indexes, mask };
  }

  /** The next instruction that some pass wants, or that has not been asked about. */
  #nextWanted(encodings: Uint32Array, index: number): number {
    const masks = this.#byEncoding;
    while (index < encodings.length && masks[encodings[index]] === ASKED) index++;
    return index;
  }

  #matching(isa: Isa, id: number): number {
    return this.#byOpcode[id] ||= this.#ask(isa.opcode(id));
  }

  #ask(opcode: Opcode): number {
    return this.#passes.reduce((mask, pass, n) => pass.matches?.(opcode) ? mask | bitOf(n) : mask, ASKED);
  }

  #wanting({ isa, ids, at, space }: Program, index: number): number {
    let mask = this.#matching(isa, ids[index]);
    if (mask === ASKED) return mask;
    const words = isa.opcode(ids[index]).template.map((_, n) => space.words[at[index] + n]);
    for (let n = 0; n < this.#passes.length; n++) {
      const pass = this.#passes[n];
      if (mask & bitOf(n) && pass.mayApply !== undefined && !pass.mayApply(words)) mask &= ~bitOf(n);
    }
    return mask;
  }
}

function bitOf(n: number): number {
  return 2 << n;
}

const ownSweep = cached((pass: Selector) => cached((table: EncodingTable) => new Sweep([pass], table)));
const sharedSweep = cached((passes: readonly Selector[]) =>
  cached((table: EncodingTable) => new Sweep(passes.slice(0, MOST_PASSES), table))
);

/** A pass's sites in address order. */
export function sitesOf(program: Program, pass: Selector): Instruction[] {
  const builtIn: readonly Selector[] = passesFor(program.target);
  const n = builtIn.indexOf(pass);
  return n >= 0 && n < MOST_PASSES
    ? sharedSweep(builtIn)(program.table).sites(program, n)
    : ownSweep(pass)(program.table).sites(program, 0);
}

/** Each function that the pass should see, with its sites. */
export function sitesByFunction(program: Program, pass: Selector): Iterable<[CodeFunction, Instruction[]]> {
  if (pass.matches === undefined) return program.graph.functions.map((code) => [code, []]);
  const groups = new Map<CodeFunction, Instruction[]>();
  let group: Instruction[] = [];
  for (const site of sitesOf(program, pass)) {
    if (site.block !== group.at(-1)?.block) group = entryOf(groups, program.functionOf(site.block), () => []);
    group.push(site);
  }
  return groups;
}
