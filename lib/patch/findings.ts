/**
 * What there is to say of a patched object, by the listing's lines.
 *
 * @module
 */

import { CodeView } from "../explain/code_view.ts";
import type { ChangedValue } from "../explain/diff.ts";
import { locateIndex } from "../hazard/locator.ts";
import type { CodeObject, Kernel } from "../object/types.ts";
import type { SiteRecord } from "../rewrite/result.ts";
import { demangle } from "../support/demangle.ts";
import { counted } from "../support/text.ts";
import { newErrata } from "./errata.ts";
import { lostWaits } from "./memory_order.ts";
import { Output, type Traced } from "./output.ts";
import type { Complaint } from "./places.ts";
import type { PatchAddition, PatchRefusal } from "./result.ts";
import type { Rejection, Revision } from "./revision.ts";

export function placed({ source, edited }: Revision | Rejection, { line, site, ...why }: Complaint): PatchRefusal {
  const index = source.indexes[Math.min(site, source.length - 1)];
  return { ...edited.place(line), ...locateIndex(source.program, index), ...why };
}

export function orderRefusals(view: CodeView, output: Output): PatchRefusal[] {
  return lostWaits(view.program, output).map(({ access, second: { revision, site, line }, isLater, rule, mend }) => {
    const cause = access.revision.edited.place(access.line).line;
    const when = isLater ? "an iteration sooner" : "first";
    return placed(revision, {
      code: "lost-wait",
      line,
      site,
      reason: `this ${rule.summary} (${rule.name}): that of line ${cause}, which the object waits for ${when}`,
      advice: `Put ${mend ?? "a wait"} before this line, or give --trust-order if the two cannot meet in memory.`,
    });
  });
}

export function errataObjections(view: CodeView, output: Output): { refusals: PatchRefusal[]; notices: string[] } {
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

export function raisedCounts(source: CodeObject, output: CodeObject): ChangedValue[] {
  const countsOf = (
    { sgprCount, vgprCount, descriptor: { allocatedVgprs, accumOffset } }: Kernel,
  ): [string, number | undefined][] => Object.entries({ sgprCount, vgprCount, allocatedVgprs, accumOffset });
  return source.kernels.flatMap((kernel, n) => {
    const now = countsOf(output.kernels[n]);
    return countsOf(kernel).map(([key, old], m) => ({ subject: kernel.name, key, old, new: now[m][1] }));
  }).filter((value) => value.old !== value.new);
}

export function additionsIn({ view, traced }: Output): PatchAddition[] {
  return [...traced].flatMap(([index, { revision, line, addition: kind }]): PatchAddition | [] => {
    if (kind === undefined) return [];
    const { text, address } = view.lineOf(index);
    return { ...revision.edited.place(line), kind, instruction: text, address };
  }).sort((a, b) => a.line - b.line);
}

export function trampolineNotices(sites: readonly SiteRecord[]): string[] {
  const far = sites.filter(({ placement }) => placement !== "in-place" && placement !== "relocated");
  return Array.from(
    Map.groupBy(far, ({ kernel }) => kernel),
    ([kernel, own]) =>
      `${demangle(kernel)} stays where it is, and jumps to the new code at ${
        counted(new Set(own.map(({ address }) => address)).size, "place")
      }`,
  );
}
