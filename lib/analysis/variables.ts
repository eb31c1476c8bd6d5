/**
 * Pairs the stores and loads of a function whose addresses have the same origin, as unoptimised code keeps its variables.
 *
 * @module
 */

import type { MemoryAccess } from "../isa/data_flow.ts";
import { Trait } from "../isa/types.ts";
import { entryOf } from "../support/cached.ts";
import type { CodeFunction } from "./graph.ts";
import { OriginSearch } from "./origins.ts";
import type { Program } from "./program.ts";
import { flowAt } from "./value_search.ts";

type Direction = "stored" | "loaded";

/** The register that an instruction stores or loads. */
interface Transfer {
  readonly index: number;
  readonly place: number;
}

/** Words of memory that one function stores and loads through the same address. */
export class Variables {
  readonly #transfers = {
    stored: new Map<CodeFunction, Map<string, Transfer[]>>(),
    loaded: new Map<CodeFunction, Map<string, Transfer[]>>(),
  };

  constructor(readonly program: Program) {}

  /** The stores that the load at `index` may read into `place`. */
  storesRead(index: number, place: number): readonly Transfer[] {
    return this.#partners(index, place, "loaded", "stored");
  }

  /** The loads that may read what the store at `index` takes from `place`. */
  loadsOf(index: number, place: number): readonly Transfer[] {
    return this.#partners(index, place, "stored", "loaded");
  }

  #partners(index: number, place: number, own: Direction, other: Direction): readonly Transfer[] {
    const { program } = this;
    const { access } = flowAt(program, index);
    if (access === undefined) return [];
    const code = program.functionOf(program.blockOf(index));
    const byName = entryOf(this.#transfers[other], code, () => this.#list(code, other));
    return byName.get(this.#name(index, access)(access[own].indexOf(place))) ?? [];
  }

  #list({ blocks }: CodeFunction, direction: Direction): Map<string, Transfer[]> {
    const { isa, ids, blockStarts } = this.program;
    const trait = direction === "stored" ? Trait.Stores : Trait.Loads;
    const transfers = new Map<string, Transfer[]>();
    for (const block of blocks) {
      for (let index = blockStarts[block]; index < blockStarts[block + 1]; index++) {
        const access = isa.traits[ids[index]] & trait ? flowAt(this.program, index).access : undefined;
        if (access === undefined) continue;
        const nameOf = this.#name(index, access);
        access[direction].forEach((place, word) => entryOf(transfers, nameOf(word), () => []).push({ index, place }));
      }
    }
    return transfers;
  }

  /** Names the words of an access by the instructions that made its address. */
  #name(index: number, { terms, offset = 0, isGlobal }: MemoryAccess): (word: number) => string {
    const search = new OriginSearch(this.program);
    for (const { place } of terms) search.from(index, place);
    const origins = new Set(Array.from(search.origins(), ({ index, place }) => `${index}:${place}`));
    const address = `${isGlobal} ${[...origins].sort()}`;
    return (word) => `${address} ${offset + 4 * word}`;
  }
}
