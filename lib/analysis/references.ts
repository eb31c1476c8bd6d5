/**
 * Classifies each get-pc by what becomes of its result. Relocation corrects addresses where they are made, not
 * where they are used, so that every indirect jump is right without our knowing where it goes. A get-pc that fits no
 * class pins the code that it may depend on.
 *
 * | Its result                                                   | When code moves                  |
 * | ------------------------------------------------------------ | -------------------------------- |
 * | Becomes one address of code                                  | It follows that instruction      |
 * | Becomes addresses of data                                    | It keeps its value               |
 * | Is only prefetched from, or is unused                        | The prefetches follow the code   |
 * | Is stored bare, reads code, or has something unknown added   | The function is pinned           |
 *
 * @module
 */

import { findField } from "../isa/fields.ts";
import { readSignedField } from "../isa/scalar_operands.ts";
import { lastAtOrBelow } from "../support/search.ts";
import { type AddressUse, type PcFlow, pcResult } from "./pc_flow.ts";
import type { Reach } from "./reach.ts";

export interface Reference {
  /** The word of the get-pc. */
  readonly source: number;
  /** `prefetch` also covers a result that is never used. */
  readonly kind: "code" | "data" | "prefetch" | "opaque";
  /** The instructions that its values point at: exactly one for the kind `code`. */
  readonly targets: readonly number[];
  readonly uses: readonly AddressUse[];
}

export interface Classification {
  readonly references: readonly Reference[];
  /** Words that calls, or jumps that are no edge of the graph, may go to. */
  readonly entries: readonly number[];
  /** Words of code sections that are read as data. */
  readonly dataWords: readonly number[];
}

/** Tells a function from a table, for an address in a code section that nothing is seen to jump to or load from. */
export type IsCode = (word: number) => boolean;

export function classifyReferences(reach: Reach, flow: PcFlow, isCode: IsCode): Classification {
  const references: Reference[] = [];
  const entries: number[] = [];
  const dataWords: number[] = [];
  const isLongBranch = ({ kind, word }: AddressUse): boolean => kind === "jump" && flow.jumps.has(word);
  const isCarried = ({ kind, word }: AddressUse): boolean => kind === "passed" && flow.jumps.has(word);
  for (const [source, uses] of flow.uses) {
    const pc = pcResult(reach, source);
    const targets = new Set<number>();
    const longBranches = new Set(uses.filter(isLongBranch).map((use) => use.delta));
    const isUsed = uses.some((use) => use.kind !== "prefetch" && !isCarried(use));
    let reachesData = false;
    let isOpaque = false;
    for (const use of uses) {
      if (use.kind === "prefetch") continue;
      // The verifier may lose sight of an address at another's long branch, so even an unused one must stay right.
      if (isCarried(use) && (use.delta === 0 || isUsed)) continue;
      const address = pc + use.delta + loadOffset(reach, use);
      const word = reach.space.wordAt(address - (address & 3));
      const isTransfer = use.kind === "jump" || use.kind === "call";
      const isRead = use.kind === "load" || use.kind === "arithmetic" || use.kind === "computed";
      isOpaque ||= use.kind === "computed" || (isTransfer && (word < 0 || address % 4 !== 0));
      if (word >= 0 && (isTransfer || reach.isCode(word) || (!isRead && address % 4 === 0 && isCode(word)))) {
        targets.add(word);
        const isInsideInstruction = address % 4 !== 0 || (reach.isCode(word) && !reach.startsInstruction(word));
        // The bare PC is no pointer to anything: whoever gets it will add an offset that we cannot see.
        const isBare = use.delta === 0 && !isTransfer && !longBranches.has(0);
        if (isRead || isBare || (isInsideInstruction && !isTransfer)) isOpaque = true;
        else if (!isLongBranch(use) && (use.kind !== "passed" || !longBranches.has(use.delta))) {
          entries.push(word);
        }
      } else {
        reachesData = true;
        if (word >= 0) dataWords.push(word);
      }
    }
    isOpaque ||= targets.size + Number(reachesData) > 1;
    const kind = isOpaque ? "opaque" : targets.size > 0 ? "code" : reachesData ? "data" : "prefetch";
    references.push({ source, kind, targets: [...targets], uses });
  }
  return { references: references.sort((a, b) => a.source - b.source), entries, dataWords };
}

function loadOffset(reach: Reach, use: AddressUse): number {
  if (use.kind !== "load" || !use.isExact) return 0;
  const field = findField(reach.isa.opcode(reach.idAt(use.word)), "offset");
  return field === undefined ? 0 : readSignedField(field, reach.space.words, use.word);
}

/** The reference made by the get-pc at `word`. */
export function referenceAt(references: readonly Reference[], word: number): Reference | undefined {
  const found = references[lastAtOrBelow(references.length, (n) => references[n].source, word)];
  return found?.source === word ? found : undefined;
}
