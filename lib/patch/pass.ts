/**
 * The revisions of one object as a pass, and the engine's refusals of that pass at their places in the listing.
 *
 * @module
 */

import { CodeView } from "../explain/code_view.ts";
import { OWN_CALLERS_ADVICE } from "../layout/vgpr_policy.ts";
import { provenanceOf } from "../object/provenance.ts";
import type { NamedPass } from "../passes/pass.ts";
import { STAY_ADVICE } from "../rewrite/verification.ts";
import type { Refusal } from "../support/refusal.ts";
import { editsOf, type FunctionEdits } from "./edits.ts";
import { NOT_KEPT } from "./groups.ts";
import { fail, placeOf } from "./places.ts";
import { changedState, passName } from "./plan.ts";
import type { PatchRefusal } from "./result.ts";
import type { Revision } from "./revision.ts";

/** The engine's advice is for the author of a pass. */
const ADVICE: Partial<Record<Refusal["code"], string>> = {
  "lost-wait":
    "Keep the wait, or put one before what needs it. If it only orders accesses that cannot meet, give --trust-order.",
  "unsupported-edit": "Take this change back.",
  "no-scratch-vgpr": "Use a lower register.",
  "failed-verification": "Take back the change at or before this line.",
};

function adviceFor({ code, advice }: Pick<Refusal, "code" | "advice">): string {
  if (advice.endsWith(OWN_CALLERS_ADVICE)) return `Use a lower register. ${OWN_CALLERS_ADVICE}`;
  return advice === STAY_ADVICE ? advice : ADVICE[code] ?? advice;
}

export class Patch {
  /** By the index of a function. */
  readonly #functions = new Map<number, FunctionEdits & { revision: Revision }>();

  constructor(readonly view: CodeView, readonly revisions: readonly Revision[]) {
    for (const revision of revisions) {
      for (const [code, edits] of editsOf(revision)) {
        const earlier = this.#functions.get(code)?.revision.edited.part;
        if (earlier !== undefined) {
          const name = view.ownerAt(edits.edits[0].site.address);
          fail(revision.edited.part, `${name} is edited both after this line and after line ${earlier.line}`);
        }
        this.#functions.set(code, { ...edits, revision });
      }
    }
  }

  pass(trustOrder: boolean): NamedPass {
    const functions = [...this.#functions.values()];
    return {
      name: passName(provenanceOf(this.view.object)),
      summary: "makes the edits of a listing",
      changes: [
        ...changedState(trustOrder || this.#onlyRewritesWaits()),
        ...new Set(functions.flatMap(({ registers }) => registers)),
      ],
      isVerbatim: true,
      plan: (_, context) => this.#editsAt(context.blockStarts()[0].address)?.edits ?? [],
    };
  }

  /** Equal for two listings that ask for the same. */
  description(): string {
    return JSON.stringify(
      [...this.#functions].sort(([a], [b]) => a - b).flatMap(([, { edits }]) =>
        edits.map(({ site, before, replace, after }) => [site.address, before, replace, after])
      ),
    );
  }

  /** The one that edits the function at a source address. */
  revisionAt(address: number): Revision | undefined {
    return this.#editsAt(address)?.revision;
  }

  /** Puts a refusal of the engine's at the first new line of its site. */
  place({ pass: _pass, ...refusal }: Refusal): PatchRefusal {
    const why = {
      ...refusal,
      reason: refusal.reason.replace(/^the pass\b/, "the listing"),
      advice: adviceFor(refusal),
    };
    const revision = this.revisionAt(refusal.address) ?? this.revisions[0];
    const { source, edited, starts, kept } = revision;
    const site = source.siteAt(refusal.address);
    if (site < 0) return { ...placeOf(edited.part), ...why };
    const isAfter = kept[site] !== NOT_KEPT && kept[site] === starts[site] && starts[site + 1] > starts[site] + 1;
    return { ...edited.place(starts[site] + Number(isAfter)), ...why };
  }

  /**
   * Whether the listing leaves every wait in its place, and some had to be written again all the same, to make room for
   * labels. The engine would take those for lost.
   */
  #onlyRewritesWaits(): boolean {
    const areInPlace = this.revisions.flatMap(({ source, kept, changedSites, lineage }) =>
      changedSites.filter((site) => kept[site] === NOT_KEPT && source.isWait(site)).map((site) =>
        lineage.isInPlace[site]
      )
    );
    return areInPlace.length > 0 && areInPlace.every(Boolean);
  }

  #editsAt(address: number): (FunctionEdits & { revision: Revision }) | undefined {
    const { program } = this.view;
    const index = this.view.indexAt(address);
    return index < 0 ? undefined : this.#functions.get(program.graph.functionOf[program.blockOf(index)]);
  }
}
