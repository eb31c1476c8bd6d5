/**
 * Checks the objects in files and folders. The main thread reads and unpacks every file; only objects go to other
 * threads. Results come in the order of the inputs.
 *
 * @module
 */

import type { RuleChoice } from "../hazard/check.ts";
import type { CheckEntry, CheckResult } from "../report/hazards.ts";
import { InputError } from "../support/errors.ts";
import { describeError } from "../support/system/failure.ts";
import { printable } from "../support/text.ts";
import { PROCESSORS } from "../target/targets.ts";
import { checkObject } from "./check_job.ts";
import { mapInOrder } from "./in_order.ts";
import { LinkSurvey } from "./links.ts";
import { boundsFor, Pool, type PoolSettings } from "./pool.ts";
import { Scope } from "./scope.ts";
import type { Severity } from "./severity.ts";
import { type Found, visitItem } from "./visit.ts";
import { coveredBy, type Item, type Listing } from "./walk.ts";

export interface Checked {
  readonly item: Item;
  readonly entry: CheckEntry;
  /** Whether all its code could be checked, whatever was found. */
  readonly severity: Severity;
}

interface Work {
  readonly item: Item;
  readonly found: Found;
  readonly size: number;
}

export async function* checkListing(
  listing: Listing,
  choice: RuleChoice,
  settings: PoolSettings,
): AsyncGenerator<Checked, void> {
  const pool = new Pool<CheckResult>(settings);
  const check = async ({ item, found }: Work): Promise<Checked> => {
    const place = { path: found.path, name: item.name, member: found.member };
    try {
      if (found.kind === "error") throw found.error;
      if (found.kind !== "object") {
        const { kind, processor, reason, notices } = found;
        const [status, severity] = kind === "unopened" ? [kind, "failed"] as const : ["skipped", "done"] as const;
        return { item, entry: { ...place, status, processor, reason, notices, findings: [] }, severity };
      }
      const { bytes, member } = found;
      const result = await pool.run({
        bytes,
        order: { kind: "check", choice },
        runHere: () => checkObject(bytes, choice),
      }, listing.items.length === 1 && member === undefined);
      return { item, entry: { ...place, ...result }, severity: result.status === "incomplete" ? "failed" : "done" };
    } catch (error) {
      const { severity, message } = describeError(error);
      return { item, entry: { ...place, status: "error", reason: message, findings: [] }, severity };
    }
  };
  try {
    yield* mapInOrder(workIn(listing), boundsFor(settings.jobs), check);
  } finally {
    pool.close();
  }
}

async function* workIn(listing: Listing): AsyncGenerator<Work, void> {
  const scope = new Scope(PROCESSORS);
  const links = new LinkSurvey(coveredBy(listing), scope);
  for (const item of listing.items) {
    const skipped = new Set<string>();
    let isAllSkipped = true;
    for await (const found of visitItem(item, scope, links)) {
      if (found.kind !== "skipped") isAllSkipped = false;
      else if (found.processor !== undefined && !scope.wants(found.processor)) skipped.add(found.processor);
      yield { item, found, size: found.kind === "object" ? found.bytes.length : 0 };
    }
    // A container that the user named is wanted for its code, as an object is.
    if (item.root !== undefined || !isAllSkipped || skipped.size === 0) continue;
    const error = new InputError(
      printable(`Cannot decode code for ${[...skipped].join(", ")}: hotswap works on ${PROCESSORS.join(", ")}`),
    );
    yield { item, found: { kind: "error", path: item.path, error }, size: 0 };
  }
}
