/**
 * Draws a function's control flow: a row for each block in address order, with its branches as arcs on the left.
 *
 * @module
 */

import { INSTRUCTION_CLASSES } from "../../analysis/mix.ts";
import type { HotBlock, HotFunction, Work } from "../../profile/hot_code.ts";
import { counted, hex } from "../../support/text.ts";
import { type Markup, markup } from "./markup.ts";

const WIDTH = 1040;
const ROW = 17;
/** The arcs end here, and each column of text ends at its own place. */
const X = {
  arcs: 190,
  address: 262,
  instructions: 340,
  count: 440,
  lanes: 492,
  share: 552,
  bar: 562,
  end: 900,
} as const;
const WIDEST_LANE = 12;
/** Beyond these, the coldest blocks are folded like those that never ran. */
const MOST_BLOCKS = 300;

/** One block that is shown, or neighbours that are folded into one row. */
interface Row {
  readonly blocks: HotBlock[];
  readonly isFolded: boolean;
}

interface Arc {
  readonly from: number;
  readonly to: number;
  readonly isBackward: boolean;
  readonly isCold: boolean;
  readonly title: string;
}

export const figure = (value: number): string => Math.round(value).toLocaleString("en-US");
export const percent = (part: number, whole: number): string => `${(100 * part / whole).toFixed(1)}%`;

/** The classes side by side, from `x` on. */
export function mixBar({ mix, executed }: Work, x: number, y: number, width: number): Markup[] {
  return INSTRUCTION_CLASSES.filter((name) => mix[name] > 0).map((name) => {
    const [start, part] = [x, width * mix[name] / executed];
    x += part;
    return markup`<rect class="${name}" x="${start.toFixed(1)}" y="${y}" width="${
      part.toFixed(1)
    }" height="11"><title>${name}: ${figure(mix[name])}, ${percent(mix[name], executed)}</title></rect>`;
  });
}

function rowsOf(blocks: readonly HotBlock[]): Row[] {
  const hottest = blocks.filter(({ count }) => count > 0).sort((a, b) => b.executed - a.executed);
  const shown = new Set(hottest.slice(0, MOST_BLOCKS));
  const rows: Row[] = [];
  for (const block of blocks) {
    const isFolded = !shown.has(block);
    if (isFolded && rows.at(-1)?.isFolded) rows.at(-1)!.blocks.push(block);
    else rows.push({ blocks: [block], isFolded });
  }
  return rows;
}

/** The branches of the blocks that are shown. */
function arcsOf(rows: readonly Row[]): Arc[] {
  const places = new Map(rows.flatMap(({ blocks }, row) => blocks.map((block) => [block.address, { row, block }])));
  return rows.flatMap(({ isFolded, blocks: [{ address, taken }] }, from) => {
    const target = isFolded ? undefined : places.get(taken ?? -1);
    if (target === undefined) return [];
    const title = `${hex(address)} branches to ${hex(taken!)}`;
    return [{ from, to: target.row, isBackward: taken! <= address, isCold: target.block.count === 0, title }];
  });
}

/** Short arcs get the inner lanes, and no two in a lane overlap. */
function drawArcs(arcs: readonly Arc[]): Markup[] {
  const span = ({ from, to }: Arc): [number, number] => [Math.min(from, to), Math.max(from, to)];
  const lanes: Arc[][] = [];
  for (const arc of arcs.toSorted((a, b) => Math.abs(a.to - a.from) - Math.abs(b.to - b.from))) {
    const [top, bottom] = span(arc);
    const free = lanes.find((lane) => lane.map(span).every(([start, end]) => end < top || start > bottom));
    if (free === undefined) lanes.push([arc]);
    else free.push(arc);
  }
  const step = Math.min(WIDEST_LANE, (X.arcs - 12) / lanes.length);
  return lanes.flatMap((lane, n) =>
    lane.map(({ from, to, isBackward, isCold, title }) => {
      const [leaves, arrives] = [ROW * (from + 1) + 12, ROW * (to + 1) + 5];
      const line = `M${X.arcs} ${leaves}H${(X.arcs - 6 - step * (n + 1)).toFixed(1)}V${arrives}H${X.arcs}`;
      const kind = isCold ? "cold" : isBackward ? "backward" : "forward";
      return markup`<path class="arc ${kind}" d="${line}l-5-3v6l5-3"><title>${title}</title></path>`;
    })
  );
}

function cell(x: number, row: number, text: string, kind: string = ""): Markup {
  return markup`<text class="${kind}" x="${x}" y="${ROW * (row + 1) + 12}" text-anchor="end">${text}</text>`;
}

export function flowChartOf({ blocks, loops, executed, meanLanes }: HotFunction): Markup {
  const rows = rowsOf(blocks);
  const most = blocks.reduce((most, block) => Math.max(most, block.executed), 0);
  const headers = new Map(loops.map((loop) => [loop.address, loop]));
  const drawn = rows.map(({ blocks, isFolded }, row) => {
    const [block] = blocks;
    const y = ROW * (row + 1);
    if (isFolded) {
      const how = blocks.some(({ count }) => count > 0) ? "seldom" : "never";
      const text = `${counted(blocks.length, "block")} that ${how} ran`;
      return markup`${cell(X.address, row, hex(block.address))}<text x="${X.address + 24}" y="${
        y + 12
      }">${text}</text>`;
    }
    const loop = headers.get(block.address);
    const width = Math.max(1, (X.end - X.bar) * block.executed / most);
    // A tick joins a block to the one that it runs on into.
    const onward = block.next !== undefined && markup`<path class="arc forward" d="M${X.arcs + 5} ${y + 11}v11"/>`;
    return markup`<g class="block">${onward}${[
      cell(X.address, row, hex(block.address), loop ? "ink header" : "ink"),
      cell(X.instructions, row, figure(block.instructions)),
      cell(X.count, row, figure(block.count), "ink"),
      cell(X.lanes, row, block.meanLanes?.toFixed(1) ?? ""),
      cell(X.share, row, percent(block.executed, executed), "ink"),
      mixBar(block, X.bar, y + 3, width),
      loop && cell(WIDTH, row, `loop, ${percent(loop.executed, executed)} in all`, "header"),
    ]}</g>\n`;
  });
  const headings = [
    cell(X.address, -1, "Block"),
    cell(X.instructions, -1, "Instructions"),
    cell(X.count, -1, "Count"),
    meanLanes !== undefined && cell(X.lanes, -1, "Lanes"),
    cell(X.share, -1, "Share"),
  ];
  const box = `0 0 ${WIDTH} ${ROW * (rows.length + 1) + 6}`;
  return markup`<svg viewBox="${box}" role="img" aria-label="Control flow">${headings}${drawn}${
    drawArcs(arcsOf(rows))
  }</svg>`;
}
