/**
 * Rewrites the code objects in a container, and builds it again around them.
 *
 * @module
 */

import type { Container, RebuiltContainer } from "../container/types.ts";
import type { ObjectRecord } from "../report/format.ts";
import { InternalError } from "../support/errors.ts";
import { type Bounds, inOrder } from "./in_order.ts";
import type { ObjectResult } from "./object_job.ts";
import type { Scope } from "./scope.ts";
import { surveyMember } from "./survey.ts";

export interface MemberWork {
  readonly scope: Scope;
  readonly bounds: Bounds;
  rewrite(bytes: Uint8Array, member: string): Promise<ObjectResult>;
  /** Makes a record of a member's error, or throws it to stop. */
  recordOf(error: unknown, member: string): ObjectRecord;
  /** Called for every member, in order. */
  onMember(record: ObjectRecord, member: string): void;
}

/** Undefined if no member changed, or if one was refused or failed. The result is checked against `bytes`. */
export async function rewriteMembers(
  bytes: Uint8Array,
  container: Container,
  work: MemberWork,
): Promise<RebuiltContainer | undefined> {
  const replacements = new Map<string, Uint8Array>();
  let hasFailed = false;
  await inOrder(container.members, work.bounds, async (member): Promise<ObjectResult> => {
    try {
      const contents = member.read();
      const record = await surveyMember(member, contents, container, work.scope);
      return record === undefined ? await work.rewrite(contents, member.path) : { record, bytes: undefined };
    } catch (error) {
      return { record: work.recordOf(error, member.path), bytes: undefined };
    }
  }, ({ record, bytes }, { path }) => {
    work.onMember(record, path);
    hasFailed ||= record.status === "refused" || record.status === "error";
    if (bytes !== undefined) replacements.set(path, bytes);
  });
  if (hasFailed || replacements.size === 0) return undefined;
  const rebuilt = container.rebuild(replacements);
  await checkRebuilt(bytes, rebuilt.bytes);
  return rebuilt;
}

/** `added` has the new members, by group. */
export async function checkRebuilt(
  source: Uint8Array,
  rebuilt: Uint8Array,
  added?: ReadonlyMap<string, Uint8Array>,
): Promise<void> {
  const [difference] = await (await import("../verify/container.ts")).compareContainers(source, rebuilt, added);
  if (difference !== undefined) {
    throw new InternalError(`The rebuilt container failed verification: ${difference.message}`);
  }
}
