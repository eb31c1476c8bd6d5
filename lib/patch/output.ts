/**
 * Traces the code of a patched object back to the listing, by the object's provenance.
 *
 * @module
 */

import type { CodeFunction } from "../analysis/graph.ts";
import { CodeView } from "../explain/code_view.ts";
import { originAt } from "../explain/origins.ts";
import { SpanKind } from "../object/address_map.ts";
import { provenanceOf } from "../object/provenance.ts";
import type { CodeObject } from "../object/types.ts";
import { hazards } from "../passes/hazards.ts";
import type { Revision } from "./revision.ts";

/** One instruction of the output. */
export interface Traced {
  readonly revision: Revision;
  readonly site: number;
  /** The line that it is, or that it was added before. */
  readonly line: number;
  /** The pass that made it, if that is not the patch's. */
  readonly addedBy: string | undefined;
}

export class Output {
  readonly view: CodeView;
  /** By index, in order: the instructions of the functions that have changed, apart from layout's own. */
  readonly traced = new Map<number, Traced>();

  constructor(object: CodeObject, revisionAt: (address: number) => Revision | undefined) {
    const { program } = this.view = new CodeView(object);
    const provenance = provenanceOf(object)!;
    const { map, passes: [own] } = provenance;
    const changed = new Set<CodeFunction>();
    for (let span = 0; span < map.count; span++) {
      const index = map.kind(span) === SpanKind.Added ? this.view.indexAt(map.newAddress(span)) : -1;
      if (index >= 0) changed.add(program.functionOf(program.blockOf(index)));
    }
    const seen = new Map<number, number>();
    for (const block of [...changed].flatMap(({ blocks }) => blocks)) {
      for (let index = program.blockStarts[block]; index < program.blockStarts[block + 1]; index++) {
        const origin = originAt(provenance, program.addressOf(index));
        const revision = origin.kind === "original" || origin.kind === "added" ? revisionAt(origin.source) : undefined;
        if (revision === undefined || origin.kind === "fill") continue;
        const addedBy = origin.kind === "added" && origin.pass !== own ? origin.pass : undefined;
        const count = seen.get(origin.source) ?? 0;
        if (addedBy !== hazards.name) seen.set(origin.source, count + 1);
        const site = revision.source.siteAt(origin.source);
        const line = Math.min(revision.starts[site] + count, revision.starts[site + 1]);
        this.traced.set(index, { revision, site, line, addedBy });
      }
    }
  }
}
