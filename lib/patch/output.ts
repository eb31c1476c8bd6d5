/**
 * Traces the code of a patched object back to the listing, by the object's provenance.
 *
 * @module
 */

import type { CodeFunction } from "../analysis/graph.ts";
import { CodeView } from "../explain/code_view.ts";
import { originAt } from "../explain/origins.ts";
import { Role } from "../isa/roles.ts";
import { SpanKind } from "../object/address_map.ts";
import { provenanceOf } from "../object/provenance.ts";
import type { CodeObject } from "../object/types.ts";
import { hazards } from "../passes/hazards.ts";
import { hints } from "../passes/hints.ts";
import { isDroppedClause } from "./edits.ts";
import type { PatchAddition } from "./result.ts";
import type { Revision } from "./revision.ts";

/** One instruction of the output. */
export interface Traced {
  readonly revision: Revision;
  readonly site: number;
  /** The line that it is, or that it was added before. */
  readonly line: number;
  /** Undefined if it is that line. */
  readonly addition: PatchAddition["kind"] | undefined;
}

export class Output {
  readonly view: CodeView;
  /** By index, in order: the instructions of the functions that have changed, apart from layout's jumps. */
  readonly traced = new Map<number, Traced>();

  constructor(object: CodeObject, revisionAt: (address: number) => Revision | undefined) {
    const { program } = this.view = new CodeView(object);
    const provenance = provenanceOf(object)!;
    const { map } = provenance;
    const changed = new Set<CodeFunction>();
    for (let span = 0; span < map.count; span++) {
      const index = map.kind(span) === SpanKind.Added ? this.view.indexAt(map.newAddress(span)) : -1;
      if (index >= 0) changed.add(program.functionOf(program.blockOf(index)));
    }
    const seen = new Map<number, number>();
    for (const block of [...changed].flatMap(({ blocks }) => blocks)) {
      for (let index = program.blockStarts[block]; index < program.blockStarts[block + 1]; index++) {
        const origin = originAt(provenance, program.addressOf(index));
        if (origin.kind === "fill" || (origin.kind === "route" && program.roleOf(index) !== Role.Nop)) continue;
        const revision = revisionAt(origin.source);
        if (revision === undefined) continue;
        const site = revision.source.siteAt(origin.source);
        const [count, end] = [seen.get(origin.source) ?? 0, revision.starts[site + 1]];
        const line = Math.min(revision.starts[site] + (origin.kind === "route" ? 0 : count), end);
        const pass = origin.kind === "added" ? origin.pass : undefined;
        let addition: Traced["addition"];
        if (pass === hazards.name) addition = "wait";
        else if (origin.kind === "route" || (line === end && program.roleOf(index) === Role.Nop)) addition = "filler";
        else if (pass === hints.name || isDroppedClause(revision, line)) addition = "hint";
        if (addition === undefined || addition === "hint") seen.set(origin.source, count + 1);
        // What is left is a branch over a gap, where the listing goes straight on.
        if (addition !== undefined || line < end) this.traced.set(index, { revision, site, line, addition });
      }
    }
  }
}
