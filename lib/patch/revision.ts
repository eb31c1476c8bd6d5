/**
 * What one part of a listing asks of its object: which lines take each instruction's place, and where each came from.
 *
 * @module
 */

import { owners } from "../analysis/owners.ts";
import { fallsThrough, isCall } from "../analysis/reach.ts";
import type { CodeView } from "../explain/code_view.ts";
import { Flow, Trait } from "../isa/types.ts";
import { lastAtOrBelow } from "../support/search.ts";
import { addressComplaints } from "./addresses.ts";
import { type Anchor, requiredAnchors, withOptionalAnchors } from "./anchors.ts";
import { bankObjection, type Banks, banksOf, switchObjection } from "./banks.ts";
import { NOWHERE } from "./code.ts";
import { Edited } from "./edited.ts";
import { groupLines, type Groups, NOT_KEPT } from "./groups.ts";
import { Lineage, NEW } from "./lineage.ts";
import type { Part } from "./parse.ts";
import { type Complaint, fail } from "./places.ts";
import { Source } from "./source.ts";

export interface Revision extends Groups {
  readonly source: Source;
  readonly edited: Edited;
  readonly banks: { readonly old: Banks; readonly now: Banks };
  readonly lineage: Lineage;
  /** In order, those whose lines are anything but their own instruction. */
  readonly changedSites: readonly number[];
}

export interface Rejection {
  readonly source: Source;
  readonly edited: Edited;
  readonly complaints: readonly Complaint[];
}

/** @throws {InputError} If the part cannot be read as code for the object. */
export function revise(view: CodeView, part: Part): Revision | Rejection {
  const source = new Source(view, part);
  const edited = new Edited(part, source);
  const { anchors: required, complaints: unmatched } = requiredAnchors(source, edited);
  if (unmatched.length > 0) return { source, edited, complaints: unmatched };
  const banks = banksOf(source, edited, required);
  const anchors = withOptionalAnchors(required, source, edited, { old: banks.old.keys, now: banks.now.keys });
  requireReached(edited, banks.now, anchors);
  const groups = groupLines(source, edited, anchors);
  if ("reason" in groups) return { source, edited, complaints: [groups] };

  const { starts, kept } = groups;
  const dead = deadEnds(source, edited, groups);
  const changedSites = [...kept.keys()].filter((site) =>
    kept[site] === NOT_KEPT ? !dead.has(site) : starts[site + 1] > starts[site] + 1
  );
  const lineage = new Lineage(source, edited, banks, anchors, (line) => siteOf(groups, line));
  const revision = { ...groups, source, edited, banks, lineage, changedSites };
  const complaints = changedSites.length === 0 ? [] : [
    ...flowComplaints(revision),
    ...addressComplaints(source, edited, view.decoded.references, required),
    ...bankComplaints(revision, required),
    ...privateComplaints(revision, view),
  ];
  return complaints.length > 0 ? { source, edited, complaints } : revision;
}

/** The site among whose lines a line is. */
export function siteOf({ starts, kept }: Groups, line: number): number {
  return lastAtOrBelow(kept.length, (site) => starts[site], line);
}

/**
 * The jumps and ends that were removed along with every way to them. They stay, since filler in their place would run on.
 * A branch that is kept leads where it did, whatever its label is now called, and must get through to its line.
 */
function deadEnds(source: Source, edited: Edited, { starts, kept }: Groups): Set<number> {
  const entered = new Set([
    ...source.labels.flatMap(({ site, isPinned }) => isPinned ? site : []),
    ...source.targets.filter((_, site) => kept[site] !== NOT_KEPT),
  ]);
  const found = new Set<number>();
  for (let site = 0, isReached = true; site < source.length; site++) {
    isReached ||= entered.has(site);
    if (starts[site] < starts[site + 1]) isReached = fallsThrough(edited.operations[starts[site + 1] - 1].flow);
    else if (!isReached && !fallsThrough(source.operations[site].flow)) found.add(site);
  }
  return found;
}

/** New code that nothing leads to is a slip, such as a kernel's label that is misspelt. */
function requireReached(edited: Edited, { isReached }: Banks, anchors: readonly Anchor[]): void {
  const excused = isReached.slice();
  for (const { line, isInstruction } of anchors) if (isInstruction) excused[line] = 1;
  const line = excused.indexOf(0);
  if (line >= 0) fail(edited.place(line), "nothing leads to this line; a listing cannot add a kernel or a function");
}

/** Whether control goes on from a site's lines to the next site's, where the object's code does not. */
export function runsOn({ source, edited, starts }: Revision, site: number): boolean {
  const isEmpty = starts[site] === starts[site + 1];
  return !fallsThrough(source.operations[site].flow) &&
    (isEmpty || fallsThrough(edited.operations[starts[site + 1] - 1].flow));
}

function* flowComplaints(revision: Revision): Generator<Complaint> {
  const { source, edited, starts, changedSites } = revision;
  const code = "bad-control-flow";
  for (const site of changedSites) {
    const own = source.functionOf(site);
    if (runsOn(revision, site) && (site + 1 === source.length || source.functionOf(site + 1) !== own)) {
      const reason = "execution runs on past the end of the function after this line";
      const advice = "End the code with a branch or the end of the program. Check that the listing is whole.";
      yield { code, line: Math.max(0, starts[site + 1] - 1), site, reason, advice };
      return;
    }
    for (let line = starts[site]; line < starts[site + 1]; line++) {
      const target = edited.targets[line];
      if (target === NOWHERE || source.functionOf(siteOf(revision, target)) === own) continue;
      const advice = "Branch to a label of the same function.";
      yield { code, line, site, reason: "this branch leads into another function", advice };
    }
  }
}

function* bankComplaints(revision: Revision, required: readonly Anchor[]): Generator<Complaint> {
  const { source, edited, banks: { old, now }, lineage, starts, kept } = revision;
  const { program } = source;
  if (program.target.modes === undefined) return;
  for (let site = 0; site < source.length; site++) {
    for (let line = starts[site]; line < starts[site + 1]; line++) {
      if (!now.isReached[line]) continue;
      const [operation, origin, mode] = [edited.operations[line], lineage.origins[line], now.modes[line]];
      const oldMode = origin !== NEW && source.operations[origin].key === operation.key ? old.modes[origin] : undefined;
      const objection = switchObjection(program, operation, mode, oldMode) ??
        (line === kept[site]
          ? undefined
          : bankObjection(program, operation, edited.part.statements[line], mode, oldMode));
      if (objection !== undefined) yield { ...objection, line, site };
    }
  }
  for (const { site, line, isInstruction } of required) {
    const flow = isInstruction ? source.operations[site].flow : Flow.Next;
    const leaves = isCall(flow) || (flow === Flow.IndirectJump && source.targets[site] === NOWHERE);
    if (!leaves || !now.isReached[line] || now.modes[line] === old.modes[site]) continue;
    const reason = "the code that this leads to would run in other VGPR banks than it did";
    yield { code: "wrong-bank", line, site, reason, advice: "Set the banks back before it." };
  }
}

/** How much private memory a line needs cannot be read from it, so none is added. */
function* privateComplaints(revision: Revision, view: CodeView): Generator<Complaint> {
  const { source, edited, lineage } = revision;
  const { isa, table, graph } = source.program;
  for (const [line, { encoding }] of edited.operations.entries()) {
    if (lineage.origins[line] !== NEW || !(isa.traits[table.ids[encoding]] & Trait.Private)) continue;
    const site = siteOf(revision, line);
    const kernels = owners(view.decoded).of(graph.functions[source.functionOf(site)]);
    if (kernels.every(({ descriptor }) => descriptor.scratchBytes > 0 || descriptor.usesDynamicStack)) continue;
    const reason = "this accesses private memory, and its kernel has none";
    yield { code: "unsupported-edit", line, site, reason, advice: "Keep the value in a register." };
  }
}
