/**
 * Visits the code objects in files, containers and folders, for the commands that only read.
 *
 * @module
 */

import type { ObjectRecord } from "../../lib/report/format.ts";
import { printable } from "../../lib/text.ts";
import { complain, reportFailure } from "../_cli/failure.ts";
import { type Place, placeName } from "../_cli/objects.ts";
import { flush } from "../_cli/output.ts";
import { survey, surveyMember } from "./survey.ts";
import { linkOutOf, type Listing } from "./walk.ts";

export interface Visitor {
  /** An object that the user named is visited whatever this says. */
  wants(processor: string): boolean;
  visit(place: Place, bytes: Uint8Array): void;
  /** For an object that is not wanted, and a file that cannot be opened or has notices. */
  passOver(place: Place, record: ObjectRecord): void;
  /** After the failure was reported. */
  fail?(place: Place, reason: string): void;
}

/** A failure is reported, and does not stop the others. */
export async function visitObjects({ items }: Listing, visitor: Visitor): Promise<void> {
  const passOver = (place: Place, record: ObjectRecord): void => {
    if (record.status === "unopened") complain(`not opened. ${printable(record.reason!)}`, placeName(place));
    for (const notice of record.notices ?? []) complain(`note: ${printable(notice)}`, placeName(place));
    visitor.passOver(place, record);
  };
  const attempt = async (place: Place, action: () => void | Promise<void>): Promise<void> => {
    try {
      await action();
    } catch (error) {
      const { message } = reportFailure(error, placeName(place));
      visitor.fail?.(place, message);
    }
    flush();
  };
  for (const item of items) {
    const { path, kind } = item;
    const notice = item.isExcluded ? undefined : linkOutOf(item);
    if (notice !== undefined) complain(`note: ${printable(notice)}`, path);
    if (kind !== "file" && kind !== "unreadable") continue;
    await attempt({ path }, async () => {
      const { bytes, container, record } = await survey(item, visitor.wants);
      if (bytes !== undefined && container === undefined) visitor.visit({ path }, bytes);
      for (const member of container?.members ?? []) {
        const place = { path, member: member.path };
        await attempt(place, () => {
          const contents = member.read();
          const record = surveyMember(member, contents, visitor.wants);
          if (record === undefined) visitor.visit(place, contents);
          else passOver(place, record);
        });
      }
      if (record !== undefined) passOver({ path }, record);
    });
  }
}
