/**
 * Rewrites one code object: a correct object, or a refusal that says why.
 *
 * @module
 */

import { cached } from "../cached.ts";
import { sha256 } from "../hash.ts";
import { encodeProvenance, PROVENANCE_SECTION } from "../object/provenance.ts";
import { readCodeObject } from "../object/read.ts";
import type { CodeObject } from "../object/types.ts";
import { writeCodeObject } from "../object/write.ts";
import { release } from "../release.ts";
import { type Draft, draftRewrite } from "./draft.ts";
import { type Plan, uniformPlan } from "./plan.ts";
import type { RewriteResult } from "./result.ts";
import { checkRewrite } from "./verification.ts";

export interface RewriteOptions {
  /** Whether the result lists every site, which costs time and memory in a large object. The default is true. */
  readonly listsSites?: boolean;
}

const hashOfPlan = cached((plan: Plan) => sha256(plan.description));

const NO_OUTPUT = { status: "refused", bytes: undefined, siteCounts: {}, sites: [], notices: [] } as const;

/** Throws `InputError` if `source` is no gfx1250 code object, and `InternalError` if the output fails verification. */
export async function rewriteObject(
  source: Uint8Array,
  plan: Plan = uniformPlan(),
  { listsSites = true }: RewriteOptions = {},
): Promise<RewriteResult> {
  const object = readCodeObject(source);
  const { result, mayRemain } = await rewriteUnchecked(object, plan, listsSites);
  // A plan with nothing to do for this object does not even decode it.
  if (result.bytes === undefined || mayRemain === "unread") return result;
  const refusals = checkRewrite(object, result.bytes, plan, mayRemain);
  return refusals.length === 0 ? result : { ...result, ...NO_OUTPUT, refusals };
}

/** A function of its own, so that the draft can be freed before the verifier starts. */
async function rewriteUnchecked(
  object: CodeObject,
  plan: Plan,
  listsSites: boolean,
): Promise<{ result: RewriteResult; mayRemain: Draft["mayRemain"] }> {
  const hashes = Promise.all([sha256(object.bytes), hashOfPlan(plan)]);
  const { output, mayRemain, ...findings } = draftRewrite(object, plan, listsSites);
  const [sourceHash, recipeHash] = await hashes;
  if (findings.refusals.length > 0) return { result: { sourceHash, ...findings, ...NO_OUTPUT }, mayRemain };

  const status = findings.remaining.length > 0 ? "partial" : output === undefined ? "unchanged" : "rewritten";
  const written = output === undefined ? { bytes: object.bytes, notices: [] } : writeCodeObject(object, {
    ...output.changes,
    attachments: new Map([[
      PROVENANCE_SECTION,
      encodeProvenance({ sourceHash, recipe: plan.name, recipeHash, ...output }),
    ]]),
  });
  const { sections, appended } = output?.changes ?? {};
  release(...sections?.values() ?? [], ...appended ? [appended.bytes] : []);
  return { result: { status, sourceHash, ...findings, ...written }, mayRemain };
}
