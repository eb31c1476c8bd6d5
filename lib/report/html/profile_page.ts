/**
 * A profile as one page, without scripts or anything to fetch.
 *
 * @module
 */

import { INSTRUCTION_CLASSES, type InstructionClass } from "../../analysis/mix.ts";
import type { HotCode, HotFunction, Work } from "../../profile/hot_code.ts";
import { demangle } from "../../support/demangle.ts";
import { counted, hex } from "../../support/text.ts";
import { figure, flowChartOf, mixBar, percent } from "./flow_chart.ts";
import { type Content, Markup, markup, tableOf } from "./markup.ts";
import { STYLE } from "./style.ts";

const MOST_LOOPS = 20;
const MOST_FUNCTIONS = 100;
const UNFOLDED_FUNCTIONS = 5;
const MIX_WIDTH = 240;
/** A loop's row names so many of its classes. */
const NAMED_CLASSES = 4;

const COLOURS: Readonly<Record<InstructionClass, string>> = {
  matrix: "#7b4fd1",
  valu: "#2f7fd9",
  transcendental: "#7cc4f0",
  lds: "#2fa360",
  vmem: "#e8802a",
  smem: "#f0c04a",
  salu: "#b07c5c",
  branch: "#e377c2",
  wait: "#d9413d",
  barrier: "#8c1d40",
  nop: "#a3abb8",
};

const PROFILE_STYLE = new Markup(`
${INSTRUCTION_CLASSES.map((name) => `.${name} { fill: ${COLOURS[name]}; background: ${COLOURS[name]}; }`).join("\n")}
.legend span { white-space: nowrap; margin-right: 12px; }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 4px; }
td svg { width: ${MIX_WIDTH}px; display: block; margin-top: 4px; }
td small { color: var(--soft); font-size: 11px; }
th, .number { white-space: nowrap; }
svg text { font-variant-numeric: tabular-nums; }
svg .ink { fill: var(--ink); }
svg .header { fill: var(--loan); font-weight: 600; }
.arc { fill: none; stroke: var(--soft); }
.arc.backward { stroke: var(--loan); stroke-width: 1.8; }
.arc.cold { stroke: var(--line); }
`);

function mixCell(work: Work): Markup {
  const largest = INSTRUCTION_CLASSES.filter((name) => work.mix[name] > 0).sort((a, b) => work.mix[b] - work.mix[a]);
  const words = largest.slice(0, NAMED_CLASSES).map((name) =>
    `${name} ${Math.round(100 * work.mix[name] / work.executed)}%`
  );
  return markup`<svg viewBox="0 0 ${MIX_WIDTH} 11">${mixBar(work, 0, 0, MIX_WIDTH)}</svg><small>${
    words.join(", ")
  }</small>`;
}

function loopsSection(functions: readonly HotFunction[], { executed, meanLanes }: HotCode): Content {
  const loops = functions.flatMap(({ name, loops }) => loops.map((loop) => ({ ...loop, name })))
    .filter((loop) => loop.executed > 0).sort((a, b) => b.executed - a.executed);
  if (loops.length === 0) return markup`<p class="aside">No loop ran.</p>`;
  const hasTicks = loops.some(({ ticks }) => ticks !== undefined);
  const rows = loops.map((loop) => [
    markup`<code>${hex(loop.address)}</code>${loop.depth > 1 && `, depth ${loop.depth}`}${
      functions.length > 1 && markup`<br><small>${demangle(loop.name)}</small>`
    }`,
    percent(loop.executed, executed),
    loop.instructions,
    loop.iterations,
    ...meanLanes === undefined ? [] : [Number(loop.meanLanes!.toFixed(1))],
    ...!hasTicks ? [] : [loop.ticks === undefined ? "" : Math.round(loop.ticks / loop.iterations)],
    mixCell(loop),
  ]);
  const optional = [...meanLanes === undefined ? [] : ["Lanes"], ...hasTicks ? ["Ticks per iteration"] : []];
  return tableOf(["Header", "Share", "Instructions", "Iterations", ...optional, "Mix"], rows, MOST_LOOPS);
}

function functionFold(code: HotFunction, total: number, isOpen: boolean): Markup {
  const facts = `${percent(code.executed, total)}, ${figure(code.executed)} instructions executed`;
  return markup`<details${isOpen && markup` open`}><summary><code>${demangle(code.name)}</code>
<span class="aside">${facts}</span></summary>${flowChartOf(code)}</details>\n`;
}

/** `functions` are those of `hot` that are to be drawn. */
export function profilePage(title: string, hot: HotCode, functions: readonly HotFunction[]): string {
  const ran = functions.filter(({ executed }) => executed > 0);
  const blocks = hot.functions.flatMap(({ blocks }) => blocks);
  const tile = (value: string, name: string): Markup => markup`<div><b>${value}</b>${name}</div>`;
  const tiles = [
    tile(figure(hot.executed), "instructions executed"),
    tile(`${figure(blocks.filter(({ count }) => count > 0).length)} of ${figure(blocks.length)}`, "blocks ran"),
    hot.meanLanes !== undefined && tile(`${hot.meanLanes.toFixed(1)} of ${hot.waveSize}`, "lanes active"),
  ];
  const legend = INSTRUCTION_CLASSES.filter((name) => hot.mix[name] > 0)
    .map((name) => markup`<span><i class="${name}"></i>${name} ${percent(hot.mix[name], hot.executed)}</span> `);
  const hidden = ran.length - MOST_FUNCTIONS;
  return markup`<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>hotswap profile</title><style>${STYLE}${PROFILE_STYLE}</style></head><body>
<h1>hotswap profile</h1>
<p class="aside">${
    title && `${title}, `
  }${hot.processor}. Figures are over all waves. Only ticks include the counters' own work.</p>
<div class="tiles">${tiles}</div>
<h2>Instruction mix</h2>
<svg viewBox="0 0 1040 11">${mixBar(hot, 0, 0, 1040)}</svg>
<p class="legend">${legend}</p>
<h2>Hot loops</h2>
<p class="aside">By their share of the instructions executed, with the loops inside them.</p>
${loopsSection(ran, hot)}
<h2>Control flow</h2>
<p class="aside">A row for each block, in address order. An orange arc is a branch backwards. A bar is as long as the
block's share of its function. Point at a bar or an arc for more.</p>
${ran.slice(0, MOST_FUNCTIONS).map((code, n) => functionFold(code, hot.executed, n < UNFOLDED_FUNCTIONS))}
${hidden > 0 && markup`<p class="aside">${counted(hidden, "function")} not drawn: see --kernel.</p>`}
</body></html>
`.source;
}
