/**
 * The unit of work that a thread does: one code object in, its record and its new bytes out.
 *
 * @module
 */

import { type DecodedObject, decodeObject } from "../analysis/decode.ts";
import { readCodeObject, sniffProcessor } from "../object/read.ts";
import type { ObjectRecord } from "../report/format.ts";
import type { Leftovers } from "../rewrite/leftovers.ts";
import { type Plan, requireProcessor, trustedPasses } from "../rewrite/plan.ts";
import { rewriteObject } from "../rewrite/rewrite.ts";
import { once } from "../support/cached.ts";
import { sha256 } from "../support/hash.ts";

/** How much a record says: site counts only; also hashes, sites and kernels; also their SGPR pressure. */
export type Detail = "counts" | "sites" | "pressure";

/** All but the plan that decides an object's result. */
export interface JobSettings {
  readonly detail: Detail;
  readonly leftovers: Leftovers;
  readonly execute: boolean;
}

export interface ObjectResult {
  readonly record: ObjectRecord;
  /** Undefined if the object is refused, or stays as it is. */
  readonly bytes: Uint8Array | undefined;
}

const checkJob = once(() => import("./check_job.ts"));
const kernelRecords = once(() => import("../report/kernels.ts"));

function decodeFor(plan: Plan, source: Uint8Array): DecodedObject {
  const object = readCodeObject(source);
  requireProcessor(plan, object.processor);
  return decodeObject(object);
}

export async function runObjectJob(
  source: Uint8Array,
  plan: Plan,
  settings: JobSettings,
  hash?: string,
): Promise<ObjectResult> {
  const { detail, ...options } = settings;
  const listsSites = detail !== "counts";
  const decoded = listsSites ? decodeFor(plan, source) : undefined;
  const { bytes, status, sourceHash, ...findings } = await rewriteObject(source, plan, {
    listsSites,
    decoded,
    hash,
    ...options,
  });
  const isChanged = bytes !== undefined && bytes !== source;
  const trusted = trustedPasses(plan, Object.keys(findings.siteCounts), options.execute);
  const record: ObjectRecord = {
    status,
    processor: sniffProcessor(source),
    recipe: plan.name,
    sourceHash,
    sourceSize: source.length,
    outputHash: bytes === undefined || !listsSites ? undefined : isChanged ? await sha256(bytes) : sourceHash,
    outputSize: bytes?.length,
    ...findings,
    isForA0: plan.targetsA0 || options.leftovers === "none",
    trusted: trusted.length > 0 ? trusted : undefined,
    ...plan.fixes && bytes && (await checkJob()).compareHazards(source, bytes, plan.fixes),
    kernels: decoded &&
      (await kernelRecords()).describeKernels(decoded, plan, findings.sites, detail === "pressure"),
  };
  return { record, bytes: isChanged ? bytes : undefined };
}
