/**
 * Rewrites one code object: a correct object, or a refusal that says why.
 *
 * @module
 */

import type { DecodedObject } from "../analysis/decode.ts";
import { encodeProvenance, type Provenance, PROVENANCE_SECTION, provenanceOf } from "../object/provenance.ts";
import { readCodeObject } from "../object/read.ts";
import type { CodeObject } from "../object/types.ts";
import { writeCodeObject } from "../object/write.ts";
import { cached } from "../support/cached.ts";
import { sha256 } from "../support/hash.ts";
import { release } from "../support/release.ts";
import { costOfRewrite, type DraftCounts } from "./cost.ts";
import { type Draft, draftRewrite } from "./draft.ts";
import { type Leftovers, refuseLeftovers } from "./leftovers.ts";
import { type Plan, planForObject, uniformPlan } from "./plan.ts";
import { appliedPasses, planForOwnOutput, refuseRepeats } from "./repeats.ts";
import type { RewriteResult } from "./result.ts";
import { checkAndExecute, checkRewrite } from "./verification.ts";

export interface RewriteOptions {
  /** Whether the result lists every site, which costs time and memory in a large object. The default is true. */
  readonly listsSites?: boolean;
  /** Which errata the output may keep; others refuse it. `none` holds even for a plan whose target is B0. */
  readonly leftovers?: Leftovers;
  /** Whether the output is also run beside its source in the emulator. */
  readonly execute?: boolean;
  /** The source, if the caller has decoded it for its own use. */
  readonly decoded?: DecodedObject;
  /** The source's SHA-256, if the caller has it. */
  readonly hash?: string;
}

type Settings = RewriteOptions & Required<Omit<RewriteOptions, "decoded" | "hash">>;

const hashOfPlan = cached((plan: Plan) => sha256(plan.description));

const NO_OUTPUT = {
  status: "refused",
  bytes: undefined,
  siteCounts: {},
  sites: [],
  remaining: [],
  notices: [],
} as const;
const ALREADY_APPLIED = "This recipe has rewritten it before, so the recipe's own passes do not run again";

/**
 * @throws {InputError} If `source` is no code object that the plan is for.
 * @throws {InternalError} If the output fails verification.
 */
export async function rewriteObject(
  source: Uint8Array,
  plan: Plan = uniformPlan(),
  { listsSites = true, leftovers = "skipped", execute = false, decoded, hash }: RewriteOptions = {},
): Promise<RewriteResult> {
  const object = decoded?.program.object ?? readCodeObject(source);
  plan = planForObject(leftovers === "none" ? { ...plan, targetsA0: true } : plan, object);
  const earlier = provenanceOf(object);
  const isOwnOutput = earlier !== undefined && earlier.recipeHash === await hashOfPlan(plan);
  const repeats = earlier === undefined ? [] : refuseRepeats(object, plan, earlier, isOwnOutput);
  if (repeats.length > 0) {
    return { sourceHash: hash ?? await sha256(source), ...NO_OUTPUT, refusals: repeats, warnings: [] };
  }

  const options = { listsSites, leftovers, execute, decoded, hash };
  if (!isOwnOutput) return await rewriteChecked(object, plan, earlier, options);
  const result = await rewriteChecked(object, planForOwnOutput(plan), earlier, options);
  return appliedPasses(earlier).length === 0 ? result : { ...result, notices: [...result.notices, ALREADY_APPLIED] };
}

async function rewriteChecked(
  object: CodeObject,
  plan: Plan,
  earlier: Provenance | undefined,
  options: Settings,
): Promise<RewriteResult> {
  const { result, mayRemain, counts } = await rewriteUnchecked(object, plan, earlier, options);
  // A plan with nothing to do for this object does not even decode it.
  if (result.bytes === undefined || mayRemain === "unread") return result;
  let output: CodeObject | undefined;
  const { refusals, notices } = options.execute
    ? await checkAndExecute(object, result.bytes, plan, mayRemain)
    : { refusals: checkRewrite(object, result.bytes, plan, mayRemain, (checked) => output = checked), notices: [] };
  if (refusals.length > 0) return { ...result, ...NO_OUTPUT, refusals };
  const cost = counts && costOfRewrite(object, output ?? readCodeObject(result.bytes), counts);
  return { ...result, notices: [...result.notices, ...notices], ...cost && { cost } };
}

/** A function of its own, so that the draft can be freed before the verifier starts. */
async function rewriteUnchecked(
  object: CodeObject,
  plan: Plan,
  earlier: Provenance | undefined,
  { listsSites, leftovers, decoded, hash }: Settings,
): Promise<{ result: RewriteResult; mayRemain: Draft["mayRemain"]; counts?: DraftCounts }> {
  const hashes = Promise.all([hash ?? sha256(object.bytes), hashOfPlan(plan)]);
  const { output, mayRemain, ...findings } = draftRewrite(object, plan, listsSites, decoded);
  const [sourceHash, recipeHash] = await hashes;
  const refusals = [...findings.refusals, ...refuseLeftovers(object, plan, findings.remaining, leftovers)];
  if (refusals.length > 0) return { result: { sourceHash, ...findings, ...NO_OUTPUT, refusals }, mayRemain };

  const status = findings.remaining.length > 0 ? "partial" : output === undefined ? "unchanged" : "rewritten";
  const written = output === undefined
    ? { bytes: object.bytes, notices: [] }
    : writeOutput(object, output, { sourceHash, recipe: plan.name, recipeHash }, earlier);
  const notices = [...written.notices, ...findings.notices];
  const result = { status, sourceHash, ...findings, bytes: written.bytes, notices } as const;
  return { result, mayRemain, counts: output?.counts };
}

/** Uses the draft up. */
function writeOutput(
  object: CodeObject,
  output: NonNullable<Draft["output"]>,
  origin: Pick<Provenance, "sourceHash" | "recipe" | "recipeHash">,
  earlier: Provenance | undefined,
): ReturnType<typeof writeCodeObject> {
  const { changes, changes: { sections, appended }, buffers, passes, map } = output;
  const provenance = encodeProvenance({
    ...origin,
    ...output,
    // The address map refers only to the first ones.
    passes: [...passes, ...appliedPasses(earlier).filter((name) => !passes.includes(name))],
  });
  const written = writeCodeObject(object, {
    ...changes,
    buffers: buffers?.map((buffer) => ({ ...buffer, sourceHash: origin.sourceHash })),
    attachments: new Map([[PROVENANCE_SECTION, provenance]]),
  });
  release(provenance, ...sections?.values() ?? [], ...appended ? [appended.bytes] : []);
  map.release();
  return written;
}
