/**
 * Holds LLVM's output to the rules of `check`, and mends it as `check --fix` does.
 *
 * @module
 */

import { decodeObject } from "../analysis/decode.ts";
import { findHazards, type HazardFinding } from "../hazard/check.ts";
import { readCodeObject } from "../object/read.ts";
import type { RaiseFailure } from "../raise/failure.ts";
import { tally } from "../report/totals.ts";
import { stopRefusals } from "../rewrite/findings.ts";
import { fixingPlan } from "../rewrite/plan.ts";
import { rewriteObject } from "../rewrite/rewrite.ts";
import type { Location } from "../support/refusal.ts";
import { hex } from "../support/text.ts";

export interface Mended {
  readonly bytes: Uint8Array;
  /** By rule, the errors that were mended. */
  readonly mended: Readonly<Record<string, number>>;
  /** If there are any, `bytes` must not be used. */
  readonly failures: readonly RaiseFailure[];
}

/** The place is in the output, which is not written, so it is part of the detail. */
function failure({ kernel, address, instruction }: Location, problem: string): RaiseFailure {
  return { reason: "output-hazard", kernel, detail: `in LLVM's output, ${instruction} at ${hex(address)} ${problem}` };
}

function check(bytes: Uint8Array): { errors: HazardFinding[]; unfollowed: RaiseFailure[] } {
  const decoded = decodeObject(readCodeObject(bytes));
  return {
    errors: findHazards(decoded, {}).filter(({ severity }) => severity === "error"),
    unfollowed: stopRefusals(decoded).map((refusal) => failure(refusal, `cannot be followed: ${refusal.reason}`)),
  };
}

export async function mendHazards(built: Uint8Array): Promise<Mended> {
  const { errors, unfollowed } = check(built);
  if (errors.length === 0 || unfollowed.length > 0) return { bytes: built, mended: {}, failures: unfollowed };
  const counts = tally(errors.map(({ rule }) => rule));
  const { bytes, refusals } = await rewriteObject(built, fixingPlan({ rules: [...counts.keys()].sort() }));
  const failures = bytes === undefined
    ? refusals.map((refusal) => failure(refusal, `keeps a hazard from being mended: ${refusal.reason}`))
    : check(bytes).errors.map((error) => failure(error, `${error.message} (${error.rule}), and no wait mends it`));
  return { bytes: bytes ?? built, mended: Object.fromEntries(counts), failures };
}
