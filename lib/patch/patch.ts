/**
 * Applies a listing to one code object. The listing becomes a pass, so the engine lays out the code and adds the wait
 * states, and the verifier checks the output. What only a listing can tell is checked here.
 *
 * @module
 */

import { CodeView } from "../explain/code_view.ts";
import type { Choices } from "../layout/choices.ts";
import { readCodeObject } from "../object/read.ts";
import { rewriteObject } from "../rewrite/rewrite.ts";
import { additionsIn, errataObjections, orderRefusals, placed, raisedCounts, trampolineNotices } from "./findings.ts";
import type { LineCounts } from "./lineage.ts";
import { Output } from "./output.ts";
import type { Part } from "./parse.ts";
import { Patch } from "./pass.ts";
import { patchingPlan } from "./plan.ts";
import type { PatchedObject, PatchRefusal } from "./result.ts";
import { revise, type Revision } from "./revision.ts";

const NO_LINES: LineCounts = { added: 0, removed: 0, changed: 0, moved: 0 };
const NOTHING = { lines: NO_LINES, additions: [], values: [], refusals: [], notices: [] };

export interface Settings extends Partial<Choices> {
  /** Lets a listing take away waits that only order accesses to memory. Those for registers are still checked. */
  readonly trustOrder?: boolean;
  /** Says that no kernel of another object calls these functions, so that an edit there may name more registers. */
  readonly ownCallers?: boolean;
}

/**
 * `parts` are those of the listing that are of this object. There are no bytes if it is refused.
 *
 * @throws {InputError} If they cannot be read as its code.
 */
export async function patchObject(
  bytes: Uint8Array,
  parts: readonly Part[],
  { trustOrder = false, ownCallers, ...choices }: Settings,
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

  const plan = { ...patchingPlan(patch.pass(trustOrder), patch.description(), choices), ownCallers };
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
