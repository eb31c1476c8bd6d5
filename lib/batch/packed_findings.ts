/**
 * Findings as they travel between threads. An object may have hundreds, which the runtime is slow to clone, so they go as
 * one list of numbers, and each distinct text goes once.
 *
 * @module
 */

import type { CheckFinding, CheckResult, SourceLocation } from "../report/hazards.ts";

interface PackedFindings {
  readonly numbers: readonly number[];
  readonly texts: readonly (string | undefined)[];
}

/** Findings that have source lines, which few objects do, go as they are. */
export type PackedResult = CheckResult & { readonly packed?: PackedFindings };

export function packFindings(result: CheckResult): PackedResult {
  if (result.findings.some(({ source, cause }) => source !== undefined || cause?.source !== undefined)) return result;
  const numbers: number[] = [];
  const ids = new Map<string | undefined, number>();
  const idOf = (text: string | undefined): number => {
    let id = ids.get(text);
    if (id === undefined) ids.set(text, id = ids.size);
    return id;
  };
  for (
    const { rule, severity, certainty, kernel, address, instruction, message, cause, register, path, mend } of result
      .findings
  ) {
    numbers.push(idOf(rule), idOf(severity), idOf(certainty), idOf(kernel), address, idOf(instruction), idOf(message));
    numbers.push(idOf(cause?.kernel));
    if (cause !== undefined) numbers.push(cause.address, idOf(cause.instruction));
    numbers.push(idOf(register), path.length);
    for (const step of path) numbers.push(step);
    numbers.push(idOf(mend && "before" in mend ? mend.before : undefined));
    numbers.push(idOf(mend && "replace" in mend ? mend.replace : undefined));
  }
  return { ...result, findings: [], packed: { numbers, texts: [...ids.keys()] } };
}

export function unpackFindings({ packed, ...result }: PackedResult): CheckResult {
  if (packed === undefined) return result;
  const { numbers, texts } = packed;
  let at = 0;
  const number = (): number => numbers[at++];
  const optionalText = (): string | undefined => texts[number()];
  const text = <Text extends string>(): Text => optionalText() as Text;
  const cause = (kernel: string | undefined): SourceLocation | undefined =>
    kernel === undefined ? undefined : { kernel, address: number(), instruction: text() };
  const path = (length: number): number[] => numbers.slice(at, at += length);
  const mend = (before: string | undefined, replace: string | undefined): CheckFinding["mend"] =>
    before !== undefined ? { before } : replace !== undefined ? { replace } : undefined;
  const findings: CheckFinding[] = [];
  while (at < numbers.length) {
    findings.push({
      rule: text(),
      severity: text(),
      certainty: text(),
      kernel: text(),
      address: number(),
      instruction: text(),
      message: text(),
      cause: cause(optionalText()),
      register: optionalText(),
      path: path(number()),
      mend: mend(optionalText(), optionalText()),
    });
  }
  return { ...result, findings };
}
