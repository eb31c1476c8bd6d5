/**
 * One kernel as a picture: live SGPRs along its code, borrowed SGPRs at their numbers, and a row of marks for each pass.
 *
 * @module
 */

import type { SiteRecord } from "../../rewrite/result.ts";
import type { Refusal } from "../../support/refusal.ts";
import { counted, hex } from "../../support/text.ts";
import type { KernelRecord, Pressure } from "../format.ts";
import { causeOf } from "../totals.ts";
import { type Markup, markup } from "./markup.ts";

const LEFT = 160;
const WIDTH = 820;
const TOP = 10;
const PLOT_HEIGHT = 106;
const ROW_HEIGHT = 14;
/** Marks that are closer than this become one. */
const MARK_SPACING = 4;
const SCALES = [16, 32, 64, 106];

export interface KernelView {
  readonly kernel: KernelRecord;
  readonly sites: readonly SiteRecord[];
  readonly refusals: readonly Refusal[];
}

interface Mark {
  readonly address: number;
  readonly label: string;
}

export function peakOf(pressure: Pressure | undefined): number {
  return pressure?.live.reduce((peak, live) => Math.max(peak, live), 0) ?? 0;
}

export function chartOf({ kernel, sites, refusals }: KernelView): Markup {
  const loans = sites.flatMap(({ address, borrowed }) =>
    borrowed.map(({ registers, source, use }) => ({
      address,
      label: `${registers} (${source}, ${use})`,
      sgpr: Number(/^s\[?(\d+)/.exec(registers)?.[1]),
    }))
  );
  const highest = loans.reduce((most, { sgpr }) => sgpr > most ? sgpr : most, peakOf(kernel.pressure));
  const scale = SCALES.find((scale) => scale >= Math.max(highest, kernel.sgprCount ?? 0)) ?? SCALES.at(-1)!;
  const x = (address: number): number => round(LEFT + WIDTH * (address - kernel.address) / (kernel.size || 1));
  const y = (count: number): number => round(TOP + PLOT_HEIGHT * (1 - Math.min(count, scale) / scale));

  const rows: [name: string, kind: string, marks: Mark[]][] = [];
  for (const [pass, own] of Map.groupBy(sites, ({ pass }) => pass)) {
    rows.push([pass, "site", own.map(({ address, placement }) => ({ address, label: placement }))]);
  }
  if (loans.length > 0) rows.push(["borrowed", "loan", loans]);
  if (refusals.length > 0) {
    rows.push([
      "refused",
      "refusal",
      refusals.map((refusal) => ({ address: refusal.address, label: causeOf(refusal) })),
    ]);
  }
  const bottom = y(0) + 6 + ROW_HEIGHT * rows.length;

  const grid = [0, scale / 2, scale].map((count) =>
    markup`<path class="grid" d="M${LEFT} ${y(count)}h${WIDTH}"/>${label(LEFT - 8, y(count) + 3, "end", count)}`
  );
  const dots = [...Map.groupBy(loans.filter(({ sgpr }) => sgpr >= 0), ({ sgpr }) => sgpr)].flatMap(([sgpr, own]) =>
    clusters(own, x).map(({ at, title }) =>
      markup`<circle class="loan" cx="${at}" cy="${y(sgpr)}" r="3">${title}</circle>`
    )
  );
  const marks = rows.map(([name, kind, marks], n) => {
    const top = y(0) + 8 + ROW_HEIGHT * n;
    const ticks = clusters(marks, x).map(({ at, title }) =>
      markup`<rect x="${at}" y="${top}" width="3" height="10">${title}</rect>`
    );
    return markup`${label(LEFT - 8, top + 9, "end", `${name} (${marks.length})`)}<g class="${kind}">${ticks}</g>\n`;
  });
  return markup`<svg viewBox="0 0 ${LEFT + WIDTH + 10} ${bottom + 18}" role="img" aria-label="SGPR pressure">
${grid}${label(0, y(scale / 2) + 3, "start", "live SGPRs")}
${kernel.pressure && markup`<path class="pressure" d="${outline(kernel, kernel.pressure, x, y)}"/>`}${dots}${marks}
${label(LEFT, bottom + 13, "start", hex(kernel.address))}
${label(LEFT + WIDTH, bottom + 13, "end", hex(kernel.address + kernel.size))}</svg>`;
}

type Scale = (value: number) => number;

function outline({ address, size }: KernelRecord, { step, live }: Pressure, x: Scale, y: Scale): string {
  const steps = live.map((count, n) => count === live[n - 1] ? "" : `H${x(address + n * step)}V${y(count)}`);
  return `M${x(address)} ${y(0)}${steps.join("")}H${x(address + size)}V${y(0)}Z`;
}

function clusters(marks: readonly Mark[], x: Scale): { at: number; title: Markup }[] {
  return Array.from(Map.groupBy(marks, ({ address }) => Math.floor(x(address) / MARK_SPACING)).values(), (near) => {
    const [{ address, label }] = near;
    const more = near.length > 1 ? `, and ${counted(near.length - 1, "other")} nearby` : "";
    return { at: x(address), title: markup`<title>${hex(address)}: ${label}${more}</title>` };
  });
}

function label(x: number, y: number, anchor: string, text: string | number): Markup {
  return markup`<text x="${x}" y="${y}" text-anchor="${anchor}">${text}</text>`;
}

function round(value: number): number {
  return Math.round(10 * value) / 10;
}
