/**
 * Refusals, warnings and leftover errata in words. An object may have thousands, so each cause is shown a few times.
 *
 * @module
 */

import { demangle } from "../../lib/toolkit/names.ts";
import { causeOf } from "../../lib/toolkit/reports.ts";
import type { Finding, Location, Refusal, Warning } from "../../lib/toolkit/rewriting.ts";
import { counted, hex, printable } from "../../lib/toolkit/text.ts";
import { complain } from "./failure.ts";
import { message } from "./output.ts";

const SHOWN_PER_CAUSE = 3;
const MOST_SHOWN = 15;

/** `gemm at 0x1c00: s_clause 0x1`. */
export function describeLocation({ kernel, address, instruction }: Location): string {
  return printable(`${demangle(kernel)} at ${hex(address)}: ${instruction}`);
}

/** In order of first appearance. */
export function countsByPass(findings: readonly Finding[]): [string, number][] {
  return Array.from(Map.groupBy(findings, ({ pass }) => pass), ([pass, own]) => [pass, own.length]);
}

/** `5 sites (clause 3, ds-2addr 2)`. */
export function describeCounts(byPass: Iterable<readonly [string, number]>): string {
  const counts = [...byPass];
  const sites = counted(counts.reduce((sum, [, count]) => sum + count, 0), "site");
  return counts.length === 0 ? sites : printable(`${sites} (${counts.map((count) => count.join(" ")).join(", ")})`);
}

/** `subject` is the object's name, and `verdict` what the refusals mean for it. With `isBrief` they are only counted. */
export function explainRefusals(
  subject: string,
  verdict: string,
  refusals: readonly Refusal[],
  isBrief: boolean = false,
): void {
  if (refusals.length === 0) return;
  complain(`${verdict} at ${counted(refusals.length, "place")}`, subject);
  showSome(isBrief ? [] : refusals, causeOf, (refusal) => {
    message(`  ${refusal.member === undefined ? "" : `${printable(refusal.member)}: `}${describeLocation(refusal)}`);
    message(`    ${printable(`${causeOf(refusal)}: ${refusal.reason}`)}`);
    message(`    ${printable(refusal.advice)}`);
  });
}

export function explainWarnings(subject: string, warnings: readonly Warning[], isBrief: boolean = false): void {
  if (isBrief && warnings.length > 0) complain(counted(warnings.length, "warning"), subject);
  showSome(isBrief ? [] : warnings, ({ pass }) => pass, (warning) => {
    complain(`warning: ${describeLocation(warning)}: ${printable(warning.message)}`, subject);
  });
}

export function explainRemaining(subject: string, remaining: readonly Finding[]): void {
  if (remaining.length === 0) return;
  const sites = describeCounts(countsByPass(remaining));
  complain(`warning: the output is NOT fit for A0: the chosen passes leave errata at ${sites}`, subject);
}

export function showSome<T>(findings: readonly T[], causeOf: (finding: T) => string, show: (finding: T) => void): void {
  const seen = new Map<string, number>();
  let shown = 0;
  for (const finding of findings) {
    const count = (seen.get(causeOf(finding)) ?? 0) + 1;
    seen.set(causeOf(finding), count);
    if (count > SHOWN_PER_CAUSE || shown === MOST_SHOWN) continue;
    shown++;
    show(finding);
  }
  if (shown < findings.length) message(`  ... and ${findings.length - shown} more; --json lists them all`);
}
