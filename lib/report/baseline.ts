/**
 * A baseline: how many findings of each kind are accepted. `docs/formats.md` describes the stored format.
 *
 * A kind holds nothing that a rebuild or another working folder changes: no address, register, source line, place in a
 * container, or folder above the one that was checked. So findings of one kind cannot be told apart, only counted.
 *
 * @module
 */

import { entryOf } from "../support/cached.ts";
import { printableJson } from "../support/text.ts";
import type { CheckEntry, CheckFinding } from "./hazards.ts";

export const BASELINE_FORMAT = "hotswap-baseline";
export const BASELINE_VERSION = 1;

export interface Kind {
  readonly object: string;
  readonly processor: string;
  readonly kernel: string;
  readonly rule: string;
  readonly severity: string;
  /** The mnemonics of the two instructions. */
  readonly cause?: string;
  readonly instruction: string;
}

export interface BaselineRow extends Kind {
  readonly count: number;
}

/** The choice of registers may decide between the short encoding and the long one. */
function mnemonicOf(instruction: string): string {
  return instruction.split(" ", 1)[0].replace(/_e(32|64)(?=_|$)/, "");
}

/** Equal for equal kinds. It is the kind as JSON. */
function keyOf({ object, processor, kernel, rule, severity, cause, instruction }: Kind): string {
  return JSON.stringify({ object, processor, kernel, rule, severity, cause, instruction });
}

export function kindOf({ name, processor }: CheckEntry, finding: CheckFinding): string {
  return keyOf({
    ...finding,
    object: name,
    processor: processor!,
    // A stripped function is named by its address.
    kernel: finding.kernel.replace(/^function_0x[0-9a-f]+$/, "function_*"),
    cause: finding.cause && mnemonicOf(finding.cause.instruction),
    instruction: mnemonicOf(finding.instruction),
  });
}

export class Baseline {
  readonly #counts = new Map<string, number>();

  constructor(rows: readonly BaselineRow[] = []) {
    for (const row of rows) this.#add(keyOf(row), row.count);
  }

  /** How many findings it holds. */
  get size(): number {
    return [...this.#counts.values()].reduce((sum, count) => sum + count, 0);
  }

  add(entry: CheckEntry): void {
    for (const finding of entry.findings) this.#add(kindOf(entry, finding), 1);
  }

  /** Takes the findings that it covers out of an entry, and out of itself, since objects may share a name. */
  subtractFrom(entry: CheckEntry): CheckEntry {
    if (entry.status !== "hazards" && entry.status !== "incomplete") return entry;
    const kinds = entry.findings.map((finding) => kindOf(entry, finding));
    const counts = new Map<string, { known: number; found: number }>();
    for (const kind of kinds) entryOf(counts, kind, () => ({ known: this.#counts.get(kind) ?? 0, found: 0 })).found++;
    for (const [kind, { known, found }] of counts) this.#add(kind, -Math.min(known, found));
    const findings = entry.findings.flatMap((finding, n) => {
      const baseline = counts.get(kinds[n])!;
      return baseline.found <= baseline.known ? [] : baseline.known === 0 ? finding : { ...finding, baseline };
    });
    const status = entry.status === "hazards" && findings.length === 0 ? "clean" : entry.status;
    return { ...entry, status, findings, known: entry.findings.length - findings.length };
  }

  /** In pieces. It is sorted, with one kind to a line. */
  *text(): Generator<string> {
    yield `{"format":"${BASELINE_FORMAT}","version":${BASELINE_VERSION},"findings":[`;
    let separator = "\n";
    for (const kind of [...this.#counts.keys()].sort()) {
      yield separator + printableJson(JSON.stringify({ ...JSON.parse(kind), count: this.#counts.get(kind) }));
      separator = ",\n";
    }
    yield "\n]}\n";
  }

  #add(kind: string, count: number): void {
    this.#counts.set(kind, (this.#counts.get(kind) ?? 0) + count);
  }
}
