/**
 * A report as one page, without scripts or anything to fetch.
 *
 * @module
 */

import { demangle } from "../../support/demangle.ts";
import { counted, hex } from "../../support/text.ts";
import { type Entry, entryName, isPassing, type Report } from "../format.ts";
import { fitnessOf } from "../run_fitness.ts";
import { causeOf, describeStatuses, tally, Totals } from "../totals.ts";
import { chartOf, type KernelView, peakOf } from "./chart.ts";
import { type Content, type Markup, markup, tableOf } from "./markup.ts";
import { STYLE } from "./style.ts";
import { adviceSection, costSection, verdictSection } from "./verdict.ts";

export const DEFAULT_MOST_KERNELS = 500;
/** Objects start unfolded until the page shows this many charts. */
const UNFOLDED_KERNELS = 40;
const MOST_OBJECTS = 5000;
const MOST_REFUSALS_LISTED = 10;

export interface PageOptions {
  /** Those with refusals are drawn first, then those that borrow registers, then those with the most sites. */
  readonly mostKernels?: number;
  showsKernel?(name: string): boolean;
}

export function reportPage(report: Report, options: PageOptions = {}): string {
  const { entries } = report;
  const totals = new Totals();
  for (const entry of entries) totals.add(entry);
  const fitness = fitnessOf(report);
  const outputs = entries.filter(({ status }) => ["rewritten", "partial", "unchanged"].includes(status));
  const isDryRun = outputs.length > 0 && entries.every(({ output }) => output === undefined);
  const recipes = [...new Set(entries.flatMap(({ recipe }) => recipe ?? []))];
  const sites = totals.passes.reduce((sum, [, { sites }]) => sum + sites, 0);
  const tile = (count: number, words: string, kind: string): Markup =>
    markup`<div><b class="${kind}">${count.toLocaleString("en-US")}</b>${words.replace(/^\S+ /, "")}</div>`;
  const tiles = totals.statuses.map(([status, count]) =>
    tile(count, describeStatuses([[status, count]]), toneOf({ status }))
  );
  const passes = totals.passes.map(([pass, { sites, objects }]) => [pass, sites, objects]);
  return markup`<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>hotswap report</title><style>${STYLE}</style></head><body>
<p class="aside">Report of hotswap ${report.hotswap}${recipes.length > 0 && `, recipe ${recipes.join(", ")}`}</p>
${verdictSection(fitness, isDryRun)}
${fitness.isAboutA0 && outputs.some(({ isForA0 }) => isForA0) && adviceSection()}
${costSection(totals.cost)}
<h2>Totals</h2>
<div class="tiles">${tiles}${tile(sites, counted(sites, "site"), "")}</div>
${section("Refusals by cause", ["Cause", "Places", "Objects", "For example"], refusalRows(entries, totals))}
${section("Sites by pass", ["Pass", "Sites", "Objects"], passes)}
${objectsSection(entries, options)}
</body></html>
`.source;
}

function section(title: string, headings: readonly string[], rows: readonly (readonly Content[])[]): Content {
  return rows.length > 0 && markup`<h2>${title}</h2>${tableOf(headings, rows)}`;
}

function toneOf(entry: Pick<Entry, "status">): string {
  return !isPassing(entry) ? "bad" : entry.status === "rewritten" ? "good" : "";
}

function refusalRows(entries: readonly Entry[], totals: Totals): Content[][] {
  const examples = new Map(
    entries.flatMap((entry) => (entry.refusals ?? []).map((refusal) => ({ ...refusal, entry }))).reverse()
      .map((refusal) => [causeOf(refusal), refusal]),
  );
  return totals.refusals.map(([cause, { sites, objects }]) => {
    const { entry, kernel, address, instruction, reason, advice } = examples.get(cause)!;
    const place = `${entryName(entry)}: ${demangle(kernel)} at ${hex(address)}`;
    const example = markup`${place}<p><code>${instruction}</code>: ${reason}</p><p class="aside">${advice}</p>`;
    return [cause, sites, objects, example];
  });
}

function objectsSection(entries: readonly Entry[], options: PageOptions): Content {
  const { mostKernels = DEFAULT_MOST_KERNELS, showsKernel } = options;
  const all = entries.filter(({ sourceHash }) => sourceHash !== undefined)
    .sort((a, b) => Number(isPassing(a)) - Number(isPassing(b)))
    .map((entry) => ({ entry, views: viewsOf(entry).filter(({ kernel }) => showsKernel?.(kernel.name) ?? true) }))
    .filter(({ views }) => showsKernel === undefined || views.length > 0);
  if (all.length === 0) return undefined;
  const objects = all.slice(0, MOST_OBJECTS);
  const ranked = all.flatMap(({ views }) => views)
    .map((view) => ({ view, borrows: Number(view.sites.some(({ borrowed }) => borrowed.length > 0)) }))
    .sort((a, b) =>
      b.view.refusals.length - a.view.refusals.length || b.borrows - a.borrows ||
      b.view.sites.length - a.view.sites.length
    );
  const drawn = new Set(ranked.slice(0, mostKernels).map(({ view }) => view));
  let charts = 0;
  const folds = objects.map(({ entry, views }) => {
    const shown = views.filter((view) => drawn.has(view));
    const isOpen = charts < UNFOLDED_KERNELS;
    charts += shown.length || 1;
    return objectFold(entry, shown, views.length - shown.length, isOpen);
  });
  return markup`<h2>Objects</h2>
<p class="aside">Each chart shows how many of s0 to s105 are live along the original code; before a call or a return,
all count as live. An orange dot is a borrowed SGPR, at its number. Point at a mark for its address.</p>
${folds}${
    all.length > objects.length && markup`<p class="aside">The report has ${all.length - objects.length} more.</p>`
  }`;
}

function viewsOf({ kernels = [], sites = [], refusals = [] }: Entry): KernelView[] {
  const sitesOf = Map.groupBy(sites, ({ kernel }) => kernel);
  const refusalsOf = Map.groupBy(refusals, ({ kernel }) => kernel);
  return kernels.map((kernel) => (
    { kernel, sites: sitesOf.get(kernel.name) ?? [], refusals: refusalsOf.get(kernel.name) ?? [] }
  ));
}

function objectFold(entry: Entry, views: readonly KernelView[], hidden: number, isOpen: boolean): Markup {
  const { refusals = [], notices = [], sites = [], kernels = [] } = entry;
  const rows = refusals.map(({ kernel, address, instruction, reason }) => [
    `${demangle(kernel)} at ${hex(address)}`,
    markup`<code>${instruction}</code>`,
    reason,
  ]);
  const facts = `${counted(kernels.length, "function")}, ${counted(sites.length, "site")}`;
  const rest = `${counted(hidden, "function")} not drawn: see --max-kernels and --kernel.`;
  return markup`<details${isOpen && markup` open`}><summary>${entryName(entry)}
<b class="${toneOf(entry)}">${entry.status}</b> <span class="aside">${facts}</span></summary>
${notices.map((notice) => markup`<p class="aside">${notice}</p>`)}
${rows.length > 0 && tableOf(["Refused", "Instruction", "Why"], rows, MOST_REFUSALS_LISTED)}
${views.map(kernelFigure)}${hidden > 0 && markup`<p class="aside">${rest}</p>`}</details>\n`;
}

function kernelFigure(view: KernelView): Markup {
  const { kernel, sites } = view;
  const loans = [
    ...tally(sites.flatMap(({ borrowed }) => borrowed.map((loan) => `${loan.registers} (${loan.source})`))),
  ];
  const facts = [
    `${kernel.size.toLocaleString("en-US")} bytes`,
    ...kernel.sgprCount === undefined ? [] : [`${kernel.sgprCount} SGPRs`],
    ...kernel.pressure === undefined ? [] : [`at most ${peakOf(kernel.pressure)} live`],
    `placement ${kernel.placement}`,
    `policy ${kernel.sgprPolicy}`,
    ...loans.length === 0 ? [] : [`borrows ${loans.slice(0, 6).map(([name]) => name).join(", ")}`],
    ...loans.length > 6 ? [`and ${loans.length - 6} more`] : [],
  ];
  return markup`<h3>${demangle(kernel.name)}</h3><p class="aside">${facts.join(" · ")}</p>${chartOf(view)}\n`;
}
