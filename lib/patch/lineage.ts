/**
 * Which of the object's instructions each line is: the one that it is anchored to, one with the same text that is gone
 * from elsewhere in its function, or else one with the same opcode.
 *
 * @module
 */

import type { Anchor } from "./anchors.ts";
import type { Banks } from "./banks.ts";
import type { Code } from "./code.ts";
import type { Edited } from "./edited.ts";
import type { Source } from "./source.ts";

export const NEW = -1;

/** Counts of instructions. */
export interface LineCounts {
  readonly added: number;
  readonly removed: number;
  readonly changed: number;
  readonly moved: number;
}

export class Lineage {
  /** By line, its site, or `NEW`. */
  readonly origins: Int32Array;
  /** By site, whether the listing has it untouched. */
  readonly isInPlace: Uint8Array;
  readonly counts: LineCounts;
  readonly #removed: ReadonlySet<number>;

  constructor(
    private readonly source: Source,
    private readonly edited: Edited,
    banks: { readonly old: Banks; readonly now: Banks },
    anchors: readonly Anchor[],
    siteOf: (line: number) => number,
  ) {
    const origins = this.origins = new Int32Array(edited.length).fill(NEW);
    const isTaken = new Uint8Array(source.length);
    for (const { site, line, isInstruction } of anchors) if (isInstruction) [origins[line], isTaken[site]] = [site, 1];
    this.isInPlace = isTaken.slice();
    let sites = [...isTaken.keys()].filter((site) => !isTaken[site]);
    let lines = [...origins.keys()].filter((line) => origins[line] === NEW);

    /** Pairs what is left in order, and gives the number of pairs. */
    const pair = (old: (site: number) => unknown, now: (line: number) => unknown, mustBeEven: boolean): number => {
      const gone = Map.groupBy(sites, (site) => `${source.functionOf(site)} ${old(site)}`);
      for (const [key, own] of Map.groupBy(lines, (line) => `${source.functionOf(siteOf(line))} ${now(line)}`)) {
        const candidates = gone.get(key) ?? [];
        if (mustBeEven && candidates.length !== own.length) continue;
        candidates.slice(0, own.length).forEach((site, n) => [origins[own[n]], isTaken[site]] = [site, 1]);
      }
      const before = lines.length;
      [sites, lines] = [sites.filter((site) => !isTaken[site]), lines.filter((line) => origins[line] === NEW)];
      return before - lines.length;
    };
    const { isa, table } = source.program;
    const nameIn = ({ operations }: Code) => (at: number): string => isa.name(table.ids[operations[at].encoding]);
    const [oldName, newName] = [nameIn(source), nameIn(edited)];
    const moved = pair((site) => banks.old.keys[site], (line) => banks.now.keys[line], false);
    const changed = pair((site) => source.operations[site].key, (line) => edited.operations[line].key, false) +
      pair((site) => `${site} ${oldName(site)}`, (line) => `${siteOf(line)} ${newName(line)}`, false) +
      pair(oldName, newName, true);
    this.#removed = new Set(sites);
    this.counts = { added: lines.length, removed: sites.length, changed, moved };
  }

  /** The instructions that no line is, among the changed ones that adjoin a site. The nearest come first. */
  removedAround(site: number): number[] {
    let [first, last] = [site, site];
    while (this.isInPlace[first - 1] === 0) first--;
    while (this.isInPlace[last + 1] === 0) last++;
    return Array.from({ length: last - first + 1 }, (_, n) => first + n).filter((each) => this.#removed.has(each))
      .sort((a, b) => Math.abs(a - site) - Math.abs(b - site));
  }

  /** Like `origins`, but the address in a line's comment tells equal instructions apart, and a copy has one too. */
  likeliestOrigin(line: number): number {
    const { source, edited } = this;
    const site = source.siteAt(edited.part.statements[line].address ?? -1);
    return site >= 0 && source.operations[site].key === edited.operations[line].key ? site : this.origins[line];
  }

  /** Bits that an instruction ignores are not in its text, so they come from the object. */
  wordsOf(line: number): Uint32Array {
    const [own, site] = [this.edited.operations[line], this.likeliestOrigin(line)];
    return site !== NEW && this.source.operations[site].key === own.key
      ? this.source.operations[site].words
      : own.words;
  }
}
