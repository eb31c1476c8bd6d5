/**
 * The page's style sheet.
 *
 * @module
 */

import { Markup } from "./markup.ts";

export const STYLE: Markup = new Markup(`
:root { color-scheme: light dark; --ink: #1d2430; --soft: #5b6675; --line: #d9dee6; --paper: #fff; --card: #f5f7fa;
  --good: #17753d; --bad: #c22f2f; --live: #2f6fc2; --loan: #d97500; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ee; --soft: #9aa5b4; --line: #39424f; --paper: #161a20; --card: #1f252e;
    --good: #58c483; --bad: #ff7a7a; --live: #6ea8f5; --loan: #ffb054; }
}
body { font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 1040px;
  margin: 24px auto; padding: 0 16px; overflow-wrap: anywhere; }
h1 { font-size: 22px; margin: 0; }
h2 { font-size: 17px; margin: 28px 0 8px; }
h3 { font: 600 13px ui-monospace, monospace; margin: 14px 0 0; }
code { font: 12px ui-monospace, monospace; }
p { margin: 4px 0; }
.aside { color: var(--soft); }
.good { color: var(--good); }
.bad { color: var(--bad); }
.verdict { background: var(--card); border-left: 6px solid var(--tone); border-radius: 6px; padding: 12px 18px; }
.verdict h1 { color: var(--tone); margin-bottom: 4px; }
.verdict.fit { --tone: var(--good); }
.verdict.unfit { --tone: var(--bad); }
.verdict.unknown { --tone: var(--loan); }
.advice { border: 1px solid var(--line); border-radius: 6px; padding: 8px 18px 8px 23px; margin-top: 10px; }
ul { margin: 4px 0; }
.tiles { display: flex; flex-wrap: wrap; gap: 10px; }
.tiles div { background: var(--card); border-radius: 6px; padding: 8px 16px; min-width: 80px; }
.tiles b { display: block; font-size: 22px; }
table { border-collapse: collapse; }
th, td { text-align: left; vertical-align: top; padding: 3px 20px 3px 0; border-bottom: 1px solid var(--line);
  min-width: 6em; }
th { color: var(--soft); font-weight: 500; }
.number { text-align: right; font-variant-numeric: tabular-nums; min-width: 4em; }
details { border-top: 1px solid var(--line); padding: 6px 0; }
summary { cursor: pointer; }
svg { width: 100%; }
svg text { font-size: 11px; fill: var(--soft); }
.grid { stroke: var(--line); }
.pressure { fill: var(--live); fill-opacity: .2; stroke: var(--live); }
.site { fill: var(--soft); }
.loan { fill: var(--loan); }
.refusal { fill: var(--bad); }
`);
