/**
 * Rewrites one code object: a correct object, or a refusal that says why.
 *
 * @module
 */

import { sha256 } from "../hash.ts";
import { encodeProvenance, PROVENANCE_SECTION } from "../object/provenance.ts";
import { readCodeObject } from "../object/read.ts";
import { writeCodeObject } from "../object/write.ts";
import { draftRewrite } from "./draft.ts";
import { type Plan, uniformPlan } from "./plan.ts";
import type { RewriteResult } from "./result.ts";

export interface RewriteOptions {
  /** Whether the result lists every site, which costs time and memory in a large object. The default is true. */
  readonly listsSites?: boolean;
}

/** Throws `InputError` if `source` is no gfx1250 code object, and `InternalError` if the output fails verification. */
export async function rewriteObject(
  source: Uint8Array,
  plan: Plan = uniformPlan(),
  { listsSites = true }: RewriteOptions = {},
): Promise<RewriteResult> {
  const object = readCodeObject(source);
  const hashes = Promise.all([sha256(source), sha256(plan.description)]);
  const { output, mayRemain, ...findings } = draftRewrite(object, plan, listsSites);
  const [sourceHash, recipeHash] = await hashes;
  if (findings.refusals.length > 0) {
    return { status: "refused", bytes: undefined, sourceHash, ...findings, notices: [] };
  }

  const { bytes, notices } = output === undefined ? { bytes: source, notices: [] } : writeCodeObject(object, {
    ...output.changes,
    attachments: new Map([[
      PROVENANCE_SECTION,
      encodeProvenance({ sourceHash, recipe: plan.name, recipeHash, ...output }),
    ]]),
  });
  const status = findings.remaining.length > 0 ? "partial" : output === undefined ? "unchanged" : "rewritten";
  return { status, bytes, sourceHash, ...findings, notices };
}
