/**
 * Hazards and their rules in words.
 *
 * @module
 */

import {
  type CheckFinding,
  countFindings,
  type HazardRule,
  type RuleTotal,
  type SourceLine,
  type SourceLocation,
} from "../../lib/toolkit/checking.ts";
import { type Place, placeName } from "../../lib/toolkit/finding.ts";
import { demangle } from "../../lib/toolkit/names.ts";
import { counted, hex, printable } from "../../lib/toolkit/text.ts";
import { table } from "./table.ts";

/** Of a long path, this many addresses are shown at each end. */
const PATH_END = 4;
const VGPRS_PER_BANK = 256;

const DOUBTS: Readonly<Record<CheckFinding["certainty"], string | undefined>> = {
  certain: undefined,
  disputed: "the rule is disputed, or has only one report",
  addresses: "it is a fault only if the two accesses meet in memory",
  doubtful: "something on the way may settle it",
};

/** Shows a few findings of each rule in a run, and counts the rest. */
export class HazardPrinter {
  /** How many findings it left out for lack of room. */
  hidden = 0;
  readonly #shown = new Map<string, number>();

  constructor(private readonly most: number, private readonly showsWarnings: boolean) {}

  /** Whether it would show the finding, given room. */
  wants({ severity }: CheckFinding): boolean {
    return severity === "error" || this.showsWarnings;
  }

  /** The lines that follow an object's own. */
  linesFor(place: Place, findings: readonly CheckFinding[]): string[] {
    const lines = countFindings(findings).filter(({ first }) => this.wants(first)).flatMap(({ first, count }) => {
      const key = `${first.severity} ${first.rule}`;
      const before = this.#shown.get(key) ?? 0;
      const isAlike = ({ severity, rule }: CheckFinding): boolean => severity === first.severity && rule === first.rule;
      const shown = before < this.most ? examplesOf(findings.filter(isAlike), this.most - before) : [];
      const more = count - shown.length;
      this.#shown.set(key, before + shown.length);
      this.hidden += more;
      return shown.length === 0 ? [] : [
        ...shown.flatMap((finding) => ["", ...describeHazard(place, finding)]),
        ...more > 0 ? ["", `... and ${more} more of ${first.rule}`] : [],
      ];
    });
    return lines.length > 0 ? [...lines, ""] : [];
  }
}

/** Unrolled code repeats a mistake, so each pair of mnemonics is shown once before any is shown twice. */
function examplesOf(findings: readonly CheckFinding[], count: number): CheckFinding[] {
  const pairOf = ({ cause, instruction }: CheckFinding): string =>
    [cause?.instruction, instruction].map((text) => text?.split(" ", 1)).join();
  const ranked = [...Map.groupBy(findings, pairOf).values()]
    .flatMap((alike) => alike.map((finding, rank) => ({ finding, rank }))).sort((a, b) => a.rank - b.rank);
  return ranked.slice(0, count).map(({ finding }) => finding).sort((a, b) => a.address - b.address);
}

/** It starts as a compiler's message does, so that an editor can go to the line. */
function describeHazard(place: Place, finding: CheckFinding): string[] {
  const { severity, rule, message, kernel, address, source, cause, register, path, mend, baseline } = finding;
  const where = source === undefined ? `${placeName(place)}:${hex(address)}` : describeLine(source);
  const rows = {
    in: demangle(kernel),
    after: cause && describeInstruction(cause, kernel),
    here: describeInstruction({ ...finding, source: undefined }, kernel),
    register: register && describeRegister(register),
    path: path.length > (cause === undefined ? 1 : 2) ? describePath(path) : undefined,
    mend: mend &&
      ("before" in mend ? `put ${oneLine(mend.before)} before it` : `replace it with ${oneLine(mend.replace)}`),
    doubt: DOUBTS[finding.certainty],
    baseline: baseline && `it has ${baseline.known} of this kind, and there are ${baseline.found}; any may be new`,
  };
  return [
    `${where}: ${severity}: ${message} [${rule}]`,
    ...Object.entries(rows).flatMap(([label, text]) => text === undefined ? [] : `  ${label.padEnd(8)}  ${text}`),
  ].map(printable);
}

function describeLine({ file, line, column }: SourceLine): string {
  return `${file}:${line}${column === undefined ? "" : `:${column}`}`;
}

function describeInstruction({ kernel, address, instruction, source }: SourceLocation, usualKernel: string): string {
  const remarks = [
    ...kernel === usualKernel ? [] : [`in ${demangle(kernel)}`],
    ...source ? [describeLine(source)] : [],
  ];
  return `${hex(address)}  ${instruction}${remarks.length > 0 ? `  ; ${remarks.join(", ")}` : ""}`;
}

/** An instruction names a VGPR within its bank. */
function describeRegister(name: string): string {
  const number = Number(/^v(\d+)$/.exec(name)?.[1] ?? 0);
  const bank = Math.floor(number / VGPRS_PER_BANK);
  return bank === 0 ? name : `${name}, which is v${number % VGPRS_PER_BANK} of bank ${bank}`;
}

function describePath(path: readonly number[]): string {
  const steps = path.map((address) => hex(address));
  const between = steps.length - 2 * PATH_END;
  if (between > 1) steps.splice(PATH_END, between, `(${between} more)`);
  return steps.join(" > ");
}

/** `3 x v_nop`, or `a; b`. */
function oneLine(code: string): string {
  const lines = code.split("\n");
  return lines.length > 1 && new Set(lines).size === 1 ? `${lines.length} x ${lines[0]}` : lines.join("; ");
}

function describeCounts(counts: readonly (readonly [string, number])[], noun: string): string {
  const sum = counts.reduce((sum, [, count]) => sum + count, 0);
  return `${counted(sum, noun)} (${counts.map((count) => count.join(" ")).join(", ")})`;
}

/** `3 errors (load-result 2, wmma-gap 1), 1 warning (half-write 1)`. */
export function describeHazards(findings: readonly CheckFinding[]): string {
  return Array.from(
    Map.groupBy(countFindings(findings), ({ first }) => first.severity),
    ([severity, own]) => describeCounts(own.map(({ first, count }) => [first.rule, count]), severity),
  ).join(", ");
}

export function describeFix(
  mended: Readonly<Record<string, number>>,
  left: readonly CheckFinding[],
  isDry: boolean,
): string {
  const counts = Object.entries(mended);
  const done = counts.length === 0
    ? "nothing mended"
    : `${isDry ? "would mend" : "mended"} ${describeCounts(counts, "finding")}`;
  return `${done}; ${left.length === 0 ? "no finding is left" : `left: ${describeHazards(left)}`}`;
}

export function totalsTable(totals: readonly RuleTotal[]): string[] {
  return table(totals.map(({ severity, rule, findings, objects }) => [
    severity,
    rule,
    findings,
    `in ${counted(objects, "object")}`,
  ]));
}

/** Processors with the same rules share a heading. */
export function describeRules(rules: readonly HazardRule[]): string[] {
  const width = Math.max(...rules.map(({ name }) => name.length));
  const describeRule = ({ name, certainty, summary, source, isRoutine, stepping }: HazardRule): string => {
    const traits = [certainty, isRoutine && "only with --all", stepping && `only on ${stepping.toUpperCase()}`];
    return [`${name.padEnd(width)}  ${summary}`, `${traits.filter((trait) => trait).join(", ")}; source: ${source}`]
      .join(`\n    ${" ".repeat(width)}`);
  };
  const lists = Array.from(Map.groupBy(rules, ({ processor }) => processor), ([processor, own]) => ({
    processor,
    text: own.map((rule) => `  ${describeRule(rule)}`).join("\n"),
  }));
  return Array.from(
    Map.groupBy(lists, ({ text }) => text),
    ([text, alike], n) => `${n > 0 ? "\n" : ""}${alike.map(({ processor }) => processor).join(", ")}:\n${text}`,
  );
}
