/**
 * Matches a listing's lines with the object's instructions, by their text alone.
 *
 * Any match that keeps the order gives the code that was asked for. A better one leaves more instructions untouched.
 * What no edit can move is matched first, and must be matched. Then, within the gaps that leaves, come labels and
 * branches, and last all other lines.
 *
 * @module
 */

import { Flow } from "../isa/types.ts";
import { commonSubsequence } from "../support/subsequence.ts";
import { hex } from "../support/text.ts";
import { type Code, NOWHERE } from "./code.ts";
import type { Edited } from "./edited.ts";
import { type Complaint, excerpt, fail } from "./places.ts";
import type { Source, SourceLabel } from "./source.ts";

export interface Anchor {
  readonly site: number;
  readonly line: number;
  /** Whether the line is the site's instruction. Otherwise it is where the site's code starts, as a label says. */
  readonly isInstruction: boolean;
  /** Whether it may not be given up. */
  readonly isRequired: boolean;
}

/** A label or an instruction, on one side. */
interface Item {
  readonly key: string;
  readonly position: number;
  readonly isInstruction: boolean;
}

/** The positions between two anchors, each from its first to before its end. */
interface Gap {
  readonly sites: readonly [number, number];
  readonly lines: readonly [number, number];
}

function matched(old: readonly Item[], now: readonly Item[], isRequired: boolean): Anchor[] {
  return commonSubsequence(old.map(({ key }) => key), now.map(({ key }) => key)).map(([m, n]) => (
    { site: old[m].position, line: now[n].position, isInstruction: old[m].isInstruction, isRequired }
  ));
}

function instructionsIn([first, end]: readonly [number, number], keyAt: (at: number) => string | false): Item[] {
  const items: Item[] = [];
  for (let position = first; position < end; position++) {
    const key = keyAt(position);
    if (key !== false) items.push({ key, position, isInstruction: true });
  }
  return items;
}

/** Adds anchors within each gap. */
function refined(anchors: readonly Anchor[], within: (gap: Gap) => Anchor[]): Anchor[] {
  return anchors.flatMap((to, n) => {
    if (n === 0) return to;
    const { site, line, isInstruction } = anchors[n - 1];
    const skip = Number(isInstruction);
    return site + skip >= to.site
      ? to
      : [...within({ sites: [site + skip, to.site], lines: [line + skip, to.line] }), to];
  });
}

/**
 * The anchors that must be there, from one before all the code to one after it.
 *
 * @throws {InputError} If the label of a kernel, a function or a long jump is missing or out of order.
 */
export function requiredAnchors(source: Source, edited: Edited): { anchors: Anchor[]; complaints: Complaint[] } {
  const complaints: Complaint[] = [];
  const withFixed = refined(pinnedLabels(source, edited), ({ sites, lines }) => {
    const [old, now] = ([[source, sites], [edited, lines]] as const).map(([{ operations }, range]) =>
      instructionsIn(range, (at) => source.isFixed(operations[at]) && operations[at].key)
    );
    const found = matched(old, now, true);
    if (found.length < Math.max(old.length, now.length)) {
      complaints.push(fixedComplaint(source, edited, { sites, lines }));
    }
    return found;
  });
  const anchors = refined(withFixed, (gap) => {
    const found: Anchor[] = [];
    for (let [site, line] = [gap.sites[0], gap.lines[0]]; site < gap.sites[1] && complaints.length === 0; site++) {
      if (!source.formsAddress(site)) continue;
      while (line < gap.lines[1] && edited.operations[line].key !== source.operations[site].key) line++;
      if (line === gap.lines[1]) complaints.push(fixedComplaint(source, edited, gap, site));
      else found.push({ site, line: line++, isInstruction: true, isRequired: true });
    }
    return found;
  });
  return { anchors, complaints };
}

function pinnedLabels(source: Source, edited: Edited): Anchor[] {
  const anchors: Anchor[] = [{ site: 0, line: 0, isInstruction: false, isRequired: true }];
  let previous: SourceLabel | undefined;
  for (const label of source.labels) {
    const { name, site, isPinned } = label;
    // Trampolines put pieces of one function among those of others.
    if (!isPinned && (site === 0 || source.functionOf(site) === source.functionOf(site - 1))) continue;
    const last = anchors.at(-1)!;
    const found = edited.labels.get(name) ??
      fail(edited.place(last.line), `the label ${excerpt(name)} is missing after this line; it cannot be removed`);
    if (site === last.site ? found.position !== last.line : found.position < last.line) {
      const after = previous === undefined ? "before all code" : site === last.site ? "beside" : "after";
      fail(found, `the label ${excerpt(name)} must stay ${after} ${excerpt(previous?.name ?? "")}`.trimEnd());
    }
    if (site > last.site) anchors.push({ site, line: found.position, isInstruction: false, isRequired: true });
    previous = label;
  }
  return [...anchors, { site: source.length, line: edited.length, isInstruction: false, isRequired: true }];
}

/** Equal calls cannot be told apart by themselves, so all the lines of the gap say which is new or `missing`. */
function fixedComplaint(source: Source, edited: Edited, { sites, lines }: Gap, missing?: number): Complaint {
  const [old, now] = ([[source, sites], [edited, lines]] as const).map(([{ operations }, range]) =>
    instructionsIn(range, (at) => operations[at].key)
  );
  const same = matched(old, now, false);
  const strayIn = ({ operations }: Code, items: readonly Item[], side: "site" | "line"): number | undefined => {
    const kept = new Set(same.map((anchor) => anchor[side]));
    return items.find(({ position }) => !kept.has(position) && source.isFixed(operations[position]))?.position;
  };
  const why = {
    code: "unsupported-edit",
    advice: "Leave calls, returns, traps and what forms an address from the PC as they were, and edit around them.",
  } as const;
  const line = missing === undefined ? strayIn(edited, now, "line") : undefined;
  if (line !== undefined) {
    const site = (same.findLast((anchor) => anchor.line < line)?.site ?? sites[0] - 1) + 1;
    const reason = "an instruction that reads the PC or leaves the function cannot be added, changed or reordered";
    return { ...why, line, site, reason };
  }
  const site = missing ?? strayIn(source, old, "site")!;
  const quoted = `${source.instruction(site).text()} at ${hex(source.address(site))}`;
  return {
    ...why,
    line: (same.findLast((anchor) => anchor.site < site)?.line ?? lines[0] - 1) + 1,
    site,
    reason: `${quoted} is part of an address, a call or a return, so it cannot be changed, moved or removed`,
  };
}

/** Adds the labels and instructions that are unchanged. Instructions are the same only if their `keys` are. */
export function withOptionalAnchors(
  required: readonly Anchor[],
  source: Source,
  edited: Edited,
  keys: { readonly old: readonly string[]; readonly now: readonly string[] },
): Anchor[] {
  const labelsBySite = Map.groupBy(source.labels, ({ site }) => site);
  const anchored = new Set(required.flatMap(({ site, isInstruction }) => isInstruction ? [] : site));
  const withLabels = refined(required, ({ sites, lines }) => {
    const [old, now]: Item[][] = [[], []];
    for (let site = sites[0]; site <= sites[1]; site++) {
      const name = anchored.has(site) ? undefined : labelsBySite.get(site)?.[0].name;
      const line = name === undefined ? -1 : edited.labels.get(name)?.position ?? -1;
      if (line < lines[0] || line > lines[1]) continue;
      old.push({ key: name!, position: site, isInstruction: false });
      now.push({ key: name!, position: line, isInstruction: false });
    }
    return matched(old, now.sort((a, b) => a.position - b.position), false);
  });
  // A branch is the same if it leads to the same label. Failing that, it may be one whose label has another name.
  const lineOf = (site: number): number | undefined => edited.labels.get(labelsBySite.get(site)![0].name)?.position;
  const oldKey = (site: number): string =>
    source.targets[site] === NOWHERE ? keys.old[site] : `${keys.old[site]} ${lineOf(source.targets[site])}`;
  const newKey = (line: number): string =>
    edited.targets[line] === NOWHERE ? keys.now[line] : `${keys.now[line]} ${edited.targets[line]}`;
  const withBranches = refined(withLabels, ({ sites, lines }) => {
    const old = instructionsIn(sites, (site) => source.operations[site].flow !== Flow.Next && oldKey(site));
    const now = instructionsIn(lines, (line) => edited.operations[line].flow !== Flow.Next && newKey(line));
    // Where one was added or removed, only the lines around them can tell which.
    return old.length === now.length && old.every(({ key }, n) => key === now[n].key) ? matched(old, now, false) : [];
  });
  const withLines = (anchors: Anchor[], old: (site: number) => string, now: (line: number) => string): Anchor[] =>
    refined(anchors, ({ sites, lines }) => matched(instructionsIn(sites, old), instructionsIn(lines, now), false));
  const withAll = withLines(
    withLines(withBranches, oldKey, newKey),
    (site) => keys.old[site],
    (line) => keys.now[line],
  );
  // A wait with another count starts at its old site, or the engine would take it for one that was removed.
  const nameIn = ({ operations }: Code, at: number): string => operations[at].key.split(" ", 1)[0];
  return refined(withAll, ({ sites, lines }) => {
    const old = instructionsIn(sites, (site) => source.isWait(site) && nameIn(source, site));
    const waits = matched(old, instructionsIn(lines, (line) => nameIn(edited, line)), false);
    return waits.map((anchor) => ({ ...anchor, isInstruction: false }));
  });
}
