/**
 * Where the checks of sequences join the others.
 *
 * @module
 */

import { Trait } from "../../isa/types.ts";
import type { PassRules } from "../passes.ts";
import { modeAfterSource } from "../program/banks.ts";
import type { Graph } from "../program/graph.ts";
import type { Obligations } from "../program/obligations.ts";
import type { NamedRegisters } from "../registers/named.ts";
import { MODE_WRITES, type SiteRun } from "../sites/run.ts";
import { Usage } from "../sites/state.ts";
import { type Sequence, sequencesOf } from "./claims.ts";
import { checkOrder } from "./order.ts";
import { ResultCheck } from "./results.ts";
import { singleReplacements } from "./singles.ts";

/** Call when the sites have been checked. */
export function checkSequences(
  graph: Graph,
  passes: readonly PassRules[],
  named: NamedRegisters,
  obligations: Obligations,
): void {
  const { all } = sequencesOf(graph);
  const singles = singleReplacements(graph, passes);
  if (all.length + singles.length === 0) return;
  checkOrder(graph.listing, all);
  const results = new ResultCheck(graph, passes, named, obligations);
  for (const sequence of all) if (!graph.listing.findings.isFull) results.check(sequence);
  for (const single of singles) if (!graph.listing.findings.isFull) results.checkSingle(single);
}

/** Notes what a site's sequence reads and writes, in place of its own source. With null, it stands for nothing. */
export function prepareSequence(run: SiteRun, sequence: Sequence | null): void {
  const { listing, operands, state } = run;
  const { isa, table } = listing;
  run.isReplacedByUser = true;
  for (const { source, encoding, mode } of sequence?.members ?? []) {
    const id = table.ids[encoding];
    // The site's rights to store and to set modes go by this opcode.
    if (isa.traits[id] & Trait.Stores || MODE_WRITES[isa.roles[id]]) run.sourceId = id;
    operands.load(table, encoding, mode, run.agprBase);
    for (const register of operands.writes.subarray(0, operands.writeCount)) state.mark(register, Usage.SourceWrites);
    for (const register of operands.reads.subarray(0, operands.readCount)) {
      state.mark(register, Usage.SourceReads | (sequence!.dead.includes(register) ? Usage.SourceWrites : 0));
    }
    run.expectedMode = modeAfterSource(listing, run.expectedMode, source, encoding);
  }
}
