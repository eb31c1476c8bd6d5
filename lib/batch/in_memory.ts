/**
 * Rewrites a container from bytes to bytes.
 *
 * @module
 */

import { identify, isArchive } from "../container/identify.ts";
import { notCode } from "../container/open.ts";
import { sniffProcessor } from "../object/read.ts";
import type { Plans } from "../recipe/plans.ts";
import type { ObjectRecord } from "../report/format.ts";
import type { RewriteResult } from "../rewrite/result.ts";
import { rewriteObject } from "../rewrite/rewrite.ts";
import { wholeOf } from "../support/bytes.ts";
import { InputError } from "../support/errors.ts";
import { sha256 } from "../support/hash.ts";
import { Fit } from "./fit.ts";
import { rewriteMembers } from "./members.ts";
import { Scope } from "./scope.ts";
import { surveyBytes } from "./survey.ts";

export interface MemberRecord extends ObjectRecord {
  readonly member: string;
}

export interface ContainerResult extends RewriteResult {
  readonly members: readonly MemberRecord[];
}

const ONE_AT_A_TIME = { count: 1, bytes: Infinity };

/** `path` is for the recipe's selectors. Code that cannot be opened makes the result `partial`, and has a notice. */
export async function rewriteContainer(
  bytes: Uint8Array,
  path: string,
  plans: Plans,
  execute: boolean | undefined,
): Promise<ContainerResult> {
  const scope = new Scope(plans.processors);
  const { container, record: own } = await surveyBytes(bytes, scope);
  const identity = identify(bytes);
  const isEmpty = container === undefined && own?.status !== "unopened";
  if (isEmpty && !isArchive(identity.kind)) throw await notCode(bytes, identity, own?.notices);
  const members: MemberRecord[] = [];
  const rebuilt = container && await rewriteMembers(bytes, container, {
    scope,
    bounds: ONE_AT_A_TIME,
    async rewrite(source, member) {
      const { bytes, ...record } = await rewriteObject(source, plans.planFor({ path, member }), { execute });
      return { record: { ...record, processor: sniffProcessor(source) }, bytes: bytes === source ? undefined : bytes };
    },
    recordOf(error, member) {
      throw error instanceof InputError ? new InputError(`${member}: ${error.message}`) : error;
    },
    onMember: (record, member) => members.push({ member, ...record }),
  });
  const records = own === undefined ? members : [...members, own];
  const has = (status: ObjectRecord["status"]): boolean => records.some((record) => record.status === status);
  if (plans.recipe.namesProcessors && !has("unopened")) new Fit(plans).add(members).require();
  const isRefused = has("refused");
  const applied = isRefused ? [] : members;
  const siteCounts: Record<string, number> = {};
  for (const [pass, count] of applied.flatMap((member) => Object.entries(member.siteCounts ?? {}))) {
    siteCounts[pass] = (siteCounts[pass] ?? 0) + count;
  }
  const output = wholeOf(rebuilt?.bytes ?? bytes);
  const notices = records.flatMap(({ status, reason, notices = [] }) =>
    status === "unopened" ? [reason!, ...notices] : notices
  );
  return {
    status: isRefused
      ? "refused"
      : has("partial") || has("unopened")
      ? "partial"
      : output === bytes
      ? "unchanged"
      : "rewritten",
    bytes: isRefused ? undefined : output,
    sourceHash: await sha256(bytes),
    siteCounts,
    sites: applied.flatMap(({ sites = [] }) => sites),
    refusals: members.flatMap(({ member, refusals = [] }) => refusals.map((each) => ({ member, ...each }))),
    remaining: applied.flatMap(({ member, remaining = [] }) => remaining.map((each) => ({ member, ...each }))),
    warnings: members.flatMap(({ member, warnings = [] }) => warnings.map((each) => ({ member, ...each }))),
    notices: [...new Set([...notices, ...rebuilt?.notices ?? []])],
    members,
  };
}
