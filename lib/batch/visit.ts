/**
 * Visits the code objects in files, containers and folders, for the commands that only read.
 *
 * @module
 */

import type { ObjectRecord } from "../report/format.ts";
import { printable } from "../support/text.ts";
import { complain, reportFailure } from "../../scripts/_cli/failure.ts";
import { type Place, placeName } from "../../scripts/_cli/objects.ts";
import { flush } from "../../scripts/_cli/output.ts";
import { LinkSurvey } from "./links.ts";
import { survey, surveyMember } from "./survey.ts";
import { coveredBy, type Listing } from "./walk.ts";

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
export async function visitObjects(listing: Listing, visitor: Visitor): Promise<void> {
  const links = new LinkSurvey(coveredBy(listing));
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
  for (const item of listing.items) {
    const { path, kind } = item;
    if (kind === "folder" || kind === "special") continue;
    await attempt({ path }, async () => {
      const { bytes, container, record } = kind === "link"
        ? { record: await links.recordOf(item) }
        : await survey(item, visitor.wants);
      if (bytes !== undefined && container === undefined && record === undefined) visitor.visit({ path }, bytes);
      for (const member of container?.members ?? []) {
        const place = { path, member: member.path };
        await attempt(place, async () => {
          const contents = member.read();
          const record = await surveyMember(member, contents, container!, visitor.wants);
          if (record === undefined) visitor.visit(place, contents);
          else passOver(place, record);
        });
      }
      if (record !== undefined) passOver({ path }, record);
    });
  }
}
