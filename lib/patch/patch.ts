/**
 * Applies a listing to one code object. The listing becomes a pass, so the engine lays out the code and adds the wait
 * states, and the verifier checks the output. What only a listing can tell is checked here.
 *
 * @module
 */

import { locateIndex } from "../hazard/check.ts";
import { CodeView } from "../explain/code_view.ts";
import type { ChangedValue } from "../explain/diff.ts";
import { timed } from "../hazard/steps.ts";
import { timingsFor } from "../isa/rules/tables.ts";
import { Trait } from "../isa/types.ts";
import type { Choices } from "../layout/choices.ts";
import { provenanceOf } from "../object/provenance.ts";
import { readCodeObject } from "../object/read.ts";
import type { CodeObject, Kernel } from "../object/types.ts";
import type { NamedPass } from "../passes/pass.ts";
import type { SiteRecord } from "../rewrite/result.ts";
import { rewriteObject } from "../rewrite/rewrite.ts";
import { demangle } from "../support/demangle.ts";
import type { Refusal } from "../support/refusal.ts";
import { counted } from "../support/text.ts";
import { editsOf, type FunctionEdits } from "./edits.ts";
import { newErrata } from "./errata.ts";
import { NOT_KEPT } from "./groups.ts";
import type { LineCounts } from "./lineage.ts";
import { lostWaits } from "./memory_order.ts";
import { Output, type Traced } from "./output.ts";
import type { Part } from "./parse.ts";
import { type Complaint, fail, placeOf } from "./places.ts";
import { changedState, passName, patchingPlan } from "./plan.ts";
import type { PatchAddition, PatchedObject, PatchRefusal } from "./result.ts";
import { type Rejection, revise, type Revision } from "./revision.ts";

const NO_LINES: LineCounts = { added: 0, removed: 0, changed: 0, moved: 0 };
const NOTHING = { lines: NO_LINES, additions: [], values: [], refusals: [], notices: [] };

/** The engine's advice is for the author of a pass. */
const ADVICE: Partial<Record<Refusal["code"], string>> = {
  "lost-wait":
    "Keep the wait, or put one before what needs it. If it only orders accesses that cannot meet, give --trust-order.",
  "unsupported-edit": "Take this change back.",
  "no-scratch-vgpr": "Use a lower register.",
  "failed-verification": "Take back the change at or before this line.",
};

export interface Settings extends Partial<Choices> {
  /** Lets a listing take away waits that only order accesses to memory. Those for registers are still checked. */
  readonly trustOrder?: boolean;
}

/**
 * `parts` are those of the listing that are of this object. There are no bytes if it is refused.
 *
 * @throws {InputError} If they cannot be read as its code.
 */
export async function patchObject(
  bytes: Uint8Array,
  parts: readonly Part[],
  { trustOrder = false, ...choices }: Settings,
): Promise<PatchedObject & { readonly bytes?: Uint8Array }> {
  const view = new CodeView(readCodeObject(bytes));
  const revised = parts.filter(({ labels, statements }) => labels.length + statements.length > 0).map((part) =>
    revise(view, part)
  );
  const rejected = revised.flatMap((each) =>
    "complaints" in each ? each.complaints.map((one) => placed(each, one)) : []
  );
  if (rejected.length > 0) return refused(rejected);
  const patch = new Patch(view, (revised as Revision[]).filter(({ changedSites }) => changedSites.length > 0));
  if (patch.revisions.length === 0) return { ...NOTHING, status: "unchanged", bytes };

  const plan = patchingPlan(patch.pass(trustOrder), patch.description(), choices);
  const result = await rewriteObject(bytes, plan, { decoded: view.decoded });
  if (result.bytes === undefined) return refused(result.refusals.map((refusal) => patch.place(refusal)));
  if (result.bytes === bytes) return { ...NOTHING, status: "unchanged", bytes };

  const output = new Output(readCodeObject(result.bytes), (address) => patch.revisionAt(address));
  const errata = errataObjections(view, output);
  const refusals = [...trustOrder ? [] : orderRefusals(view, output), ...errata.refusals];
  if (refusals.length > 0) return refused(refusals);
  return {
    status: "patched",
    bytes: result.bytes,
    lines: patch.revisions.reduce((sum, { lineage: { counts } }) => ({
      added: sum.added + counts.added,
      removed: sum.removed + counts.removed,
      changed: sum.changed + counts.changed,
      moved: sum.moved + counts.moved,
    }), NO_LINES),
    additions: additionsIn(output),
    values: raisedCounts(view.object, output.view.object),
    refusals: [],
    notices: [...result.notices, ...trampolineNotices(result.sites), ...errata.notices],
  };
}

function refused(refusals: PatchRefusal[]): PatchedObject {
  return { ...NOTHING, status: "refused", refusals: refusals.sort((a, b) => a.line - b.line) };
}

function placed({ source, edited }: Revision | Rejection, { line, site, ...why }: Complaint): PatchRefusal {
  const index = source.indexes[Math.min(site, source.length - 1)];
  return { ...edited.place(line), ...locateIndex(source.program, index), ...why };
}

class Patch {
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
      advice: ADVICE[refusal.code] ?? refusal.advice,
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
    const { program } = this.view;
    const timings = timingsFor(program.isa, "a0", program.object.xnack);
    const { ids } = timed(program)(timings);
    const isWait = (index: number): boolean =>
      (program.isa.traits[program.ids[index]] & Trait.Salu) !== 0 &&
      timings.all[ids[index]].waits.some(({ clock }) => "mend" in clock);
    const areInPlace = this.revisions.flatMap(({ source, kept, changedSites, lineage }) =>
      changedSites.filter((site) => kept[site] === NOT_KEPT && isWait(source.indexes[site])).map((site) =>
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

function orderRefusals(view: CodeView, output: Output): PatchRefusal[] {
  return lostWaits(view.program, output).map(({ access, second: { revision, site, line }, rule, mend }) => {
    const cause = access.revision.edited.place(access.line).line;
    return placed(revision, {
      code: "lost-wait",
      line,
      site,
      reason: `this ${rule.summary} (${rule.name}): that of line ${cause}, which the object waits for first`,
      advice: `Put ${mend ?? "a wait"} before this line, or give --trust-order if the two cannot meet in memory.`,
    });
  });
}

function errataObjections(view: CodeView, output: Output): { refusals: PatchRefusal[]; notices: string[] } {
  const { findings, isTagged } = newErrata(view.decoded, output.view.decoded);
  if (findings.length === 0) return { refusals: [], notices: [] };
  if (!isTagged) {
    const passes = [...new Set(findings.map(({ pass }) => pass))].join(", ");
    return { refusals: [], notices: [`It was fit for A0, and now has errata (${passes}); hotswap rewrite mends them`] };
  }
  const [first] = output.traced.values();
  const refusals = findings.map(({ pass, address }) => {
    const { revision, site, line }: Traced = output.traced.get(output.view.indexAt(address)) ?? first;
    return placed(revision, {
      code: "erratum-left",
      line,
      site,
      reason: `the object is for A0, which would get this wrong (${pass})`,
      advice: "Write it as hotswap rewrite would; or patch the object for B0, and rewrite the result.",
    });
  });
  return { refusals, notices: [] };
}

function raisedCounts(source: CodeObject, output: CodeObject): ChangedValue[] {
  const countsOf = ({ sgprCount, vgprCount, descriptor: { allocatedVgprs } }: Kernel): [string, number | undefined][] =>
    Object.entries({ sgprCount, vgprCount, allocatedVgprs });
  return source.kernels.flatMap((kernel, n) => {
    const now = countsOf(output.kernels[n]);
    return countsOf(kernel).map(([key, old], m) => ({ subject: kernel.name, key, old, new: now[m][1] }));
  }).filter((value) => value.old !== value.new);
}

function additionsIn({ view, traced }: Output): PatchAddition[] {
  return [...traced].flatMap(([index, { revision, line, addition: kind }]): PatchAddition | [] => {
    if (kind === undefined) return [];
    const { text, address } = view.lineOf(index);
    return { ...revision.edited.place(line), kind, instruction: text, address };
  }).sort((a, b) => a.line - b.line);
}

function trampolineNotices(sites: readonly SiteRecord[]): string[] {
  const far = sites.filter(({ placement }) => placement !== "in-place" && placement !== "relocated");
  return Array.from(
    Map.groupBy(far, ({ kernel }) => kernel),
    ([kernel, own]) =>
      `${demangle(kernel)} stays where it is, and jumps to the new code at ${
        counted(new Set(own.map(({ address }) => address)).size, "place")
      }`,
  );
}
