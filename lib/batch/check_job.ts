/**
 * The unit of work of `check`: one code object in, its findings out.
 *
 * @module
 */

import { type DecodedObject, decodeObject } from "../analysis/decode.ts";
import { findHazards, type RuleChoice, steppingOf } from "../hazard/check.ts";
import { sourceLinesOf } from "../object/dwarf/source_lines.ts";
import { readCodeObject } from "../object/read.ts";
import type { ObjectRecord } from "../report/format.ts";
import type { CheckFinding, CheckResult } from "../report/hazards.ts";
import { tally } from "../report/totals.ts";
import { stopRefusals } from "../rewrite/findings.ts";
import type { Location } from "../support/refusal.ts";

const CERTAINTIES: readonly CheckFinding["certainty"][] = ["certain", "disputed", "addresses", "doubtful"];

/** @throws {InputError} If `bytes` are no object for a processor that has a target. */
export function checkObject(bytes: Uint8Array, choice: RuleChoice): CheckResult {
  const decoded = decodeObject(readCodeObject(bytes));
  const { program } = decoded;
  const [findings, refusals] = [hazardsIn(decoded, choice), stopRefusals(decoded)];
  return {
    status: refusals.length > 0 ? "incomplete" : findings.length > 0 ? "hazards" : "clean",
    processor: program.object.processor,
    stepping: program.target.steppings && (choice.stepping ?? steppingOf(program)),
    findings,
    refusals,
  };
}

/** What is left in the output of `check --fix`, and by how many findings each rule has fewer than in the source. */
export function compareHazards(
  source: Uint8Array,
  output: Uint8Array,
  choice: RuleChoice,
): Required<Pick<ObjectRecord, "mended" | "findings">> {
  const { findings } = checkObject(output, choice);
  if (output === source) return { mended: {}, findings };
  const [before, after] = [checkObject(source, choice).findings, findings].map((all) =>
    tally(all.map(({ rule }) => rule))
  );
  const gone = Array.from(before, ([rule, count]) => [rule, count - (after.get(rule) ?? 0)] as const);
  return { mended: Object.fromEntries(gone.filter(([, count]) => count > 0)), findings };
}

function hazardsIn(decoded: DecodedObject, choice: RuleChoice): CheckFinding[] {
  const found = findHazards(decoded, choice);
  if (found.length === 0) return [];
  const lineAt = sourceLinesOf(decoded.program.object);
  const withLine = <Place extends Location>(place: Place): Place => {
    const source = lineAt(place.address);
    return source === undefined ? place : { ...place, source };
  };
  const byCertainty = Map.groupBy(found, ({ certainty }) => certainty);
  return CERTAINTIES.flatMap((certainty) => {
    const byRule = Map.groupBy(byCertainty.get(certainty) ?? [], ({ rule }) => rule);
    return [...byRule.keys()].sort().flatMap((rule) => byRule.get(rule)!);
  }).map((finding) => {
    const cause = finding.cause && withLine(finding.cause);
    return withLine(cause === finding.cause ? finding : { ...finding, cause });
  });
}
