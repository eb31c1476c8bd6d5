/**
 * Listings, changes and explanations as lines for a terminal. Every line is escaped, since names come from the file.
 *
 * @module
 */

import { RECIPE_KEYS } from "../recipe/model.ts";
import { demangle } from "../support/demangle.ts";
import { counted, hex, printable } from "../support/text.ts";
import type { Change } from "./changes.ts";
import { type CountedEntry, describeCounts } from "./counts.ts";
import { differenceText } from "./describe_comparison.ts";
import type { ChangedValue } from "./diff.ts";
import type { Explanation } from "./explain.ts";
import type { PathEnd } from "./fate.ts";
import type { ExplainedChange, ExplainedRefusal, Forecast, JustifiedLoan, Ruling } from "./forecast.ts";
import { labelAt, type Symbols } from "./labels.ts";
import type { Located } from "./locate.ts";
import { describeOrigin } from "./origins.ts";
import { type Step, stepsOf } from "./paths.ts";

const PLACEMENTS: Readonly<Record<Change["placement"], string>> = {
  "in-place": "in place",
  "relocated": "in a relocated function",
  "branch": "in a trampoline, by a branch",
  "islands": "in a trampoline, by a chain of branches",
  "set-pc": "in a trampoline, by set-PC",
  "gateway": "in a trampoline, by set-PC from a gateway",
};
const MARKS = { original: " ", added: "+", route: ">", fill: "!" } as const;
const USES = {
  "scratch": "as scratch",
  "written": "as scratch",
  "jump in": "for the jump in",
  "jump back": "for the jump back",
} as const;
const GROUNDS: Readonly<Record<NonNullable<JustifiedLoan["source"]>, string>> = {
  watermark: "above every register that the code names or declares",
  unnamed: "named by no instruction that shares the wave",
  dead: "dead here",
  growth: "above the kernel's old register count, which is raised",
  parked: "kept in other registers meanwhile",
  spill: "saved before and restored after",
};
const ENDS_SHOWN = 6;
const TEXT_WIDTH = 56;
const COMMENT_COLUMN = 72;

/** A label must stay the real name, so the demangled one goes in a comment. */
function demangledRows(names: readonly string[]): string[] {
  return names.filter((name) => demangle(name) !== name).map((name) => printable(`; ${demangle(name)}`));
}

/** An entry of a listing, in lines that an assembler accepts. */
export function describeEntry(entry: CountedEntry, symbols: Symbols): string[] {
  const place = hex(entry.address);
  if (entry.kind === "gap") {
    const content = entry.padding === undefined ? "that nothing reaches" : `of ${entry.padding}`;
    return [`  ; ${place}: ${entry.size} bytes ${content}`];
  }
  if (entry.kind === "stop") return [printable(`  ; ${place}: decoding stopped at "${entry.text}": ${entry.reason}`)];
  const { text, target, origin, labels } = entry;
  const label = target === undefined ? undefined : labelAt(symbols, target);
  const notes = [
    place,
    label !== undefined && !text.endsWith(label) ? `to ${label}` : undefined,
    entry.hasUnknownBank ? "bank unknown" : undefined,
    origin && describeOrigin(origin, entry.address),
    ...describeCounts(entry),
  ];
  return [
    ...labels.length > 0 && symbols.has(entry.address) ? ["", ...demangledRows(symbols.get(entry.address)!)] : [],
    ...labels.map((name) => `${name}:`),
    printable(`  ${text}`.padEnd(COMMENT_COLUMN - 1) + ` ; ${notes.filter((note) => note !== undefined).join("  ")}`),
  ];
}

function row(mark: string, address: number, text: string, note: string = "", isHere: boolean = false): string {
  const code = `${isHere ? "=>" : "  "}${mark} ${hex(address).padStart(7)}  `;
  return printable(note === "" ? code + text : `${code}${text.padEnd(TEXT_WIDTH)} ; ${note}`);
}

function stepRow(step: Step, here: number | undefined, note = describeOrigin(step.origin, step.address)): string {
  return row(MARKS[step.origin.kind], step.address, step.text, note, step.address === here);
}

function heading({ kernel, address, sites, placement }: Change): string {
  const passes = [...new Set(sites.flatMap(({ passes }) => passes))].join(", ") || "moved to make room for routes";
  const count = sites.length > 1 ? ` (${sites.length} sites)` : "";
  return printable(
    `${demangle(kernel)} ${hex(sites[0]?.address ?? address)}: ${passes}${count}, ${PLACEMENTS[placement]}`,
  );
}

/** The instructions in the order in which they run: `-` removed, `+` added, `>` route. */
function changeRows(change: Change, here?: number): string[] {
  const removed = new Map(change.sites.filter(({ isKept }) => !isKept).map((site) => [site.address, site]));
  const namesPasses = new Set(change.sites.flatMap(({ passes }) => passes)).size > 1;
  return stepsOf(change).flatMap((step) => {
    const { origin } = step;
    if (origin.kind === "route") {
      const leaves = step.target !== undefined && !step.text.startsWith("s_branch");
      return stepRow(step, here, leaves ? `to ${hex(step.target!)}` : "");
    }
    if (origin.kind !== "added") return stepRow(step, here);
    const site = removed.get(origin.source);
    removed.delete(origin.source);
    return [
      ...site === undefined ? [] : [row("-", site.address, site.instruction ?? "(not recorded)")],
      stepRow(step, here, namesPasses ? origin.pass : ""),
    ];
  });
}

/** A change as `hotswap diff` shows it. */
export function describeChange(change: Change): string[] {
  return [heading(change), ...changeRows(change), ...loanRows(change.borrowed.map((loan) => ({ ...loan, fate: [] })))];
}

/** `gemm: sgpr-count 20 -> 22`. */
export function describeValue(value: ChangedValue): string {
  const text = (fact: ChangedValue["old"]): string =>
    value.key === "entry" && typeof fact === "number" ? hex(fact) : String(fact ?? "none");
  const difference = differenceText({ key: value.key, old: text(value.old), new: text(value.new) });
  return printable(`${demangle(value.subject ?? "object")}: ${difference}`);
}

function fateRows(ends: readonly PathEnd[]): string[] {
  const rows = ends.slice(0, ENDS_SHOWN).map(({ kind, registers, address, instruction, pass }) => {
    const event = {
      read: "is READ at",
      leaves: "reaches other code at",
      overwritten: "is overwritten at",
      ends: "is unread when the wave ends at",
    }[kind];
    const author = pass === undefined ? "" : ` (added by ${pass})`;
    return printable(`    ${registers} ${event} ${hex(address)}: ${instruction}${author}`);
  });
  const more = ends.length - ENDS_SHOWN;
  return more > 0 ? [...rows, `    and ${counted(more, "more path")}; --json has them all`] : rows;
}

function rulingRows({ pass, summary, by, settings }: Ruling): string[] {
  const choices = settings.map(({ key, value, by }) => `${RECIPE_KEYS[key]} ${value}${by ? ` (${by})` : ""}`);
  return [
    `  ${pass}: ${summary}`,
    ...by === undefined ? [] : [`    turned on by ${by}; ${choices.join(", ")}`],
  ].map(printable);
}

/** Loans of the same registers on the same grounds are shown as one. */
function loanRows(loans: readonly (Omit<JustifiedLoan, "source"> & Partial<JustifiedLoan>)[]): string[] {
  const alike = Map.groupBy(
    loans,
    ({ registers, source, fate, isRestored }) => JSON.stringify([registers, source, fate, isRestored]),
  );
  return [...alike.values()].flatMap((group) => {
    const [{ registers, use, source, fate, isRestored }] = group;
    const uses = [...new Set(group.map(({ use }) => USES[use]))].join(" and ");
    const isEndless = source === "dead" && fate.length === 0;
    return [
      use === "written"
        ? `  writes ${registers}`
        : `  borrows ${registers} ${uses}${source === undefined ? "" : `: ${GROUNDS[source]}`}`,
      ...isRestored && source === undefined ? [`    ${registers} is saved first, and restored`] : [],
      ...isEndless ? ["    no path reads it again"] : fateRows(fate),
    ];
  });
}

function explainedRows(change: ExplainedChange): string[] {
  return [heading(change), ...changeRows(change), ...change.rulings.flatMap(rulingRows), ...loanRows(change.borrowed)];
}

function refusalRows(refusal: ExplainedRefusal): string[] {
  const { kernel, address, code, instruction, reason, advice, ruling, obstacles } = refusal;
  return [
    printable(`${demangle(kernel)} ${hex(address)}: refused (${code})`),
    row(" ", address, instruction),
    ...ruling === undefined ? [] : rulingRows(ruling),
    printable(`  why: ${reason}`),
    ...fateRows(obstacles),
    printable(`  try: ${advice}`),
  ];
}

const OUTCOMES: Readonly<Record<Forecast["status"], string>> = {
  rewritten: "rewrites the object",
  unchanged: "leaves the object unchanged",
  partial: "leaves errata in the object, so it is not fit for A0",
  refused: "refuses the object",
};

function describeForecast(forecast: Forecast): string[] {
  const { recipe, status, instruction, changes, refusals, remaining, warnings } = forecast;
  const paragraphs = [
    ...changes.map(explainedRows),
    ...refusals.map(refusalRows),
    ...remaining.map(({ kernel, address, instruction, ruling: { pass, by } }) => [
      printable(
        `${demangle(kernel)} ${hex(address)}: ${pass} is not fixed: ${by ? `skipped by ${by}` : "the recipe lacks it"}`,
      ),
      row(" ", address, instruction),
    ]),
    ...warnings.map(({ kernel, address, instruction, message }) => [
      printable(`${demangle(kernel)} ${hex(address)}: warning: ${message}`),
      row(" ", address, instruction),
    ]),
  ];
  if (paragraphs.length === 0 && instruction !== undefined) {
    paragraphs.push(["No pass changes this instruction:", row(" ", instruction.address, instruction.text)]);
  }
  return [printable(`The recipe ${recipe} ${OUTCOMES[status]}.`), ...paragraphs.flatMap((lines) => ["", ...lines])];
}

function originSentence({ origin, original, address, kernel }: Located): string {
  if (origin.kind === "fill") {
    return "This is fill, where code used to be or between new code. No path leads here: a wave that arrives took a " +
      "stray jump, or a code address that was computed before the rewrite.";
  }
  const source = `${hex(origin.source)}${original === undefined ? "" : `: ${original}`}`;
  if (origin.kind === "added") return `The pass ${origin.pass} put it there, for the source's ${source}`;
  if (origin.kind === "route") return `It is part of a route that hotswap added, on the way to the source's ${source}`;
  if (kernel === undefined) return "These bytes are the source's own, and no known path leads here.";
  return origin.source === address
    ? "It is the source's own instruction, at its old address."
    : `It is the source's own instruction, moved from ${hex(origin.source)}.`;
}

function describeLocated(located: Located): string[] {
  const { address, offset, instruction, kernel, change, borrowed, context } = located;
  const rows = change === undefined
    ? context.map((step) => stepRow(step, address))
    : [heading(change), ...changeRows(change, address)];
  return [
    printable(`${hex(address)}${kernel === undefined ? "" : ` in ${demangle(kernel)}`}: ${instruction}`),
    ...offset === 0
      ? []
      : [`The address is ${counted(offset, "byte")} into it: check the load base, or a jump went astray.`],
    printable(originSentence(located)),
    ...rows.length > 0 ? ["", ...rows] : [],
    ...loanRows(borrowed),
  ];
}

/** An explanation as `hotswap explain` shows it. */
export function describeExplanation(explanation: Explanation): string[] {
  if (explanation.kind === "source") return describeForecast(explanation);
  if (!("changes" in explanation)) return describeLocated(explanation);
  const { recipe, sourceHash, changes } = explanation;
  return [
    printable(`Rewritten by the recipe ${recipe}, from a source with SHA-256 ${sourceHash}.`),
    ...changes.flatMap((change) => ["", ...describeChange(change)]),
  ];
}
