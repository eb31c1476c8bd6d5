/**
 * Rewrites the code objects in a container, and builds it again around them.
 *
 * @module
 */

import { isArchive } from "../container/identify.ts";
import type { AnyContainer, RebuiltContainer } from "../container/types.ts";
import type { ObjectRecord } from "../report/format.ts";
import { type ByteSource, wholeOf } from "../support/bytes.ts";
import { InternalError } from "../support/errors.ts";
import { Spool } from "../support/system/spool.ts";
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
  bytes: ByteSource,
  container: AnyContainer,
  work: MemberWork,
): Promise<RebuiltContainer<ByteSource> | undefined> {
  const replacements = new Map<string, ByteSource>();
  const spool = isArchive(container.kind) ? new Spool() : undefined;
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
    if (bytes !== undefined && !hasFailed) replacements.set(path, spool?.add(bytes) ?? bytes);
  });
  if (hasFailed || replacements.size === 0) return undefined;
  const rebuilt = await container.rebuild({
    get: (path) => replacements.get(path) && wholeOf(replacements.get(path)!),
  });
  await checkRebuilt(bytes, rebuilt.bytes);
  return rebuilt;
}

/** `added` has the new members, by group. */
export async function checkRebuilt(
  source: ByteSource,
  rebuilt: ByteSource,
  added?: ReadonlyMap<string, Uint8Array>,
): Promise<void> {
  const [difference] = await (await import("../verify/container.ts")).compareContainers(source, rebuilt, added);
  if (difference !== undefined) {
    throw new InternalError(`The rebuilt container failed verification: ${difference.message}`);
  }
}
