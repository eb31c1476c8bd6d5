/**
 * Gives each of the object's instructions the run of lines that takes its place.
 *
 * A branch from one run can reach another only at its start, so a label between two anchors needs a site of its own. If
 * a gap has too few sites, it is widened: an anchor is given up, and its line is written again as new code.
 *
 * @module
 */

import { Flow } from "../isa/types.ts";
import { entryOf } from "../support/cached.ts";
import type { Anchor } from "./anchors.ts";
import { NOWHERE } from "./code.ts";
import type { Edited } from "./edited.ts";
import type { Complaint } from "./places.ts";
import type { Source } from "./source.ts";

export const NOT_KEPT = -1;

export interface Groups {
  /** By site, and one more: its first line. */
  readonly starts: Int32Array;
  /** By site, the line that is its own instruction, or `NOT_KEPT`. */
  readonly kept: Int32Array;
}

/** A label's line, and the first and the last of that and the lines that branch to it. */
interface Reach {
  readonly label: number;
  first: number;
  last: number;
}

export function groupLines(source: Source, edited: Edited, anchors: readonly Anchor[]): Groups | Complaint {
  const reaches = new Map<number, Reach>();
  edited.targets.forEach((target, line) => {
    if (target === NOWHERE) return;
    const reach = entryOf(reaches, target, (): Reach => ({ label: target, first: target, last: target }));
    reach.first = Math.min(reach.first, line);
    reach.last = Math.max(reach.last, line);
  });
  const starts = new Int32Array(source.length + 1);
  const [first, ...others] = withoutSwaps(source, anchors);
  const taken = [first];
  for (const to of others) {
    const from = (back: number): number[] | undefined => startsBetween(source, edited, reaches, taken.at(-back)!, to);
    let found = from(1);
    // Labels that lie round one instruction need only its site.
    if (found === undefined && !taken.at(-1)!.isRequired && (found = from(2)) !== undefined) taken.pop();
    for (; found === undefined && to.isRequired; found = from(1)) {
      if (taken.at(-1)!.isRequired) return crowded(taken.at(-1)!, to, reaches);
      taken.pop();
    }
    if (found === undefined) continue;
    starts.set(found, taken.at(-1)!.site + 1);
    if (!to.isInstruction) starts[to.site] = to.line;
    taken.push(to);
  }
  const kept = new Int32Array(source.length).fill(NOT_KEPT);
  for (const { site, line, isInstruction } of taken) if (isInstruction) kept[site] = line;
  for (let site = 0; site < source.length; site++) {
    const [old, now] = [source.targets[site], edited.targets[kept[site]]];
    if (kept[site] !== NOT_KEPT && old !== NOWHERE && starts[old] !== now) kept[site] = NOT_KEPT;
  }
  return { starts, kept };
}

/** Two neighbours that are swapped replace each other, which needs no more room than they had. */
function withoutSwaps(source: Source, anchors: readonly Anchor[]): Anchor[] {
  const surplus = (from: Anchor, to: Anchor): number => (to.line - from.line) - (to.site - from.site);
  return anchors.filter((anchor, n) =>
    anchor.isRequired || !anchor.isInstruction || source.operations[anchor.site].flow !== Flow.Next ||
    surplus(anchors[n - 1], anchor) * surplus(anchor, anchors[n + 1]) >= 0
  );
}

/** The first line of each site after `from`, up to `to` if that is an instruction. Undefined if they are too few. */
function startsBetween(
  source: Source,
  edited: Edited,
  reaches: ReadonlyMap<number, Reach>,
  from: Anchor,
  to: Anchor,
): number[] | undefined {
  const count = to.site - from.site - Number(!to.isInstruction);
  if (count < 0) return undefined;
  const [low, high] = [from.line + Number(from.isInstruction), to.line];
  if (from.isInstruction && to.isInstruction && low === high) return count > 0 ? Array(count).fill(high) : undefined;
  // A start at any other line would leave a site without code.
  const lines: number[] = [];
  for (let line = from.line + 1; line < high + Number(to.isInstruction); line++) lines.push(line);
  // Nothing can follow a call within its site, and no branch can share the site that starts an address.
  const hasBranches = edited.operations.slice(low, high).some(({ flow }) => flow !== Flow.Next);
  const own = source.operations[from.site];
  const endsGroup = from.isInstruction && source.isFixed(own) && (own.flow !== Flow.Next || hasBranches);
  const startsGroup = to.isInstruction && to.isRequired && source.operations[to.site].flow === Flow.Next &&
    hasBranches && !endsGroup && count > 0;
  const isEdge = (line: number): boolean => (endsGroup && line === low) || (startsGroup && line === high);
  const labels = lines.filter((line) => reaches.has(line) || isEdge(line));

  const cuts = new Set(labels);
  const local: Reach[] = [];
  if (cuts.size > count) {
    const isInside = ({ label, first, last }: Reach): boolean => first >= low && (last < high || last === label);
    const inside = new Set(
      labels.filter((label) => !isEdge(label) && isInside(reaches.get(label)!)),
    );
    for (const label of inside) cuts.delete(label);
    for (const cut of cuts) {
      for (const label of inside) if (splits(cut, reaches.get(label)!) && inside.delete(label)) cuts.add(label);
    }
    if (cuts.size > count) return undefined;
    for (const label of inside) local.push(reaches.get(label)!);
  }
  // Spare lines go with the last instruction that is replaced, if there is one.
  for (const line of to.isInstruction && count > 1 && high > from.line ? [high, ...lines] : lines) {
    if (cuts.size < count && !local.some((reach) => splits(line, reach))) cuts.add(line);
  }
  const starts = [...cuts].sort((a, b) => a - b);
  const last = to.isInstruction ? starts.at(-1) ?? from.line + Number(from.isInstruction) : high;
  return [...starts, ...Array(count - starts.length).fill(last)];
}

/** Whether a site that starts at `cut` would leave a branch to the label coming from outside, and not to a start. */
function splits(cut: number, { label, first, last }: Reach): boolean {
  return first < cut && cut <= last && cut !== label;
}

function crowded(from: Anchor, to: Anchor, reaches: ReadonlyMap<number, Reach>): Complaint {
  const label = [...reaches.keys()].sort((a, b) => a - b).find((line) => line > from.line && line <= to.line);
  return {
    code: "unsupported-edit",
    line: label ?? from.line + Number(from.isInstruction),
    site: from.site,
    reason: "new code or a label cannot start here, between instructions or labels that must stay as they are",
    advice: "Put it among other instructions, away from calls, returns and what forms an address.",
  };
}
