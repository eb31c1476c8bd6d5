/**
 * A comparison of two builds as lines for a terminal. Every line is escaped, since names come from the files.
 *
 * @module
 */

import { demangle } from "../support/demangle.ts";
import { counted, hex, printable } from "../support/text.ts";
import type { ChangedFact, Comparison, FunctionComparison } from "./compare.ts";
import type { DiffLine } from "./hunks.ts";

const MARKS = { same: " ", removed: "-", added: "+" } as const;
const TEXT_WIDTH = 56;

/** `sgpr-count 20 -> 22`. */
export function differenceText({ key, old, new: now }: ChangedFact): string {
  return `${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)} ${old ?? "none"} -> ${now ?? "none"}`;
}

function row({ kind, text, isLabel, oldAddress, newAddress, note }: DiffLine): string {
  const places = [oldAddress, newAddress].map((at) => (at === undefined || isLabel ? "" : hex(at)).padStart(7));
  const code = isLabel ? text : `  ${text}`;
  return `  ${MARKS[kind]} ${places.join(" ")} ${note === undefined ? code : `${code.padEnd(TEXT_WIDTH)} ; ${note}`}`;
}

function functionRows({ name, oldName, status, problem, values, loops, hunks }: FunctionComparison): string[] {
  const count = (kind: DiffLine["kind"]): number =>
    hunks.flat().filter((line) => line.kind === kind && !line.isLabel).length;
  const summary = status === "added" || status === "removed"
    ? status
    : hunks.length === 0
    ? `the same code${problem === undefined ? "" : ", as far as it was followed"}`
    : `${counted(count("removed"), "instruction")} removed, ${count("added")} added`;
  return [
    `${oldName === undefined ? "" : `${demangle(oldName)} -> `}${demangle(name)}: ${summary}`,
    ...problem === undefined ? [] : [`  incomplete: ${problem}`],
    ...values.map((value) => `  ${differenceText(value)}`),
    ...loops.map(({ newAddress, values }) => `  loop at ${hex(newAddress)}: ${values.map(differenceText).join(", ")}`),
    ...hunks.flatMap((hunk) => ["", ...hunk.map(row)]),
    "",
  ];
}

/** A comparison as `hotswap diff` shows it. What is the same is left out. */
export function describeComparison({ values, data, functions }: Comparison): string[] {
  return [
    ...functions.filter(({ status, isKernel, oldName }) => status !== "same" || (isKernel && oldName !== undefined))
      .flatMap(functionRows),
    ...data.map(({ kind, name }) => `${kind} ${demangle(name)}: its data differs`),
    ...values.map((value) => `object: ${differenceText(value)}`),
  ].map(printable);
}
