/**
 * The walk over the code objects in files, containers and folders, for all that only reads them.
 *
 * @module
 */

import { identify } from "../container/identify.ts";
import type { Place } from "../container/place.ts";
import type { ObjectRecord } from "../report/format.ts";
import { LinkSurvey } from "./links.ts";
import type { Scope } from "./scope.ts";
import { type Survey, survey, surveyMember } from "./survey.ts";
import { coveredBy, type Item, type Listing } from "./walk.ts";

export interface FoundObject extends Place {
  readonly processor: string;
  /** Do not write to them. */
  readonly bytes: Uint8Array;
}

/** What is not looked into. It is `unopened` if it may be, or hold, code that is wanted. */
export interface PassedOver extends Place {
  readonly kind: "skipped" | "excluded" | "unopened";
  readonly processor: string | undefined;
  readonly reason: string | undefined;
  readonly notices: readonly string[];
  /** If it was read. */
  readonly bytes: Uint8Array | undefined;
}

export type Found =
  | FoundObject & { readonly kind: "object" }
  | PassedOver
  | Place & { readonly kind: "error"; readonly error: unknown };

/** A file or member that cannot be read is yielded too, and does not stop the others. */
export async function* visitListing(listing: Listing, scope: Scope): AsyncGenerator<Found, void> {
  const links = scope.seeksHiddenCode ? new LinkSurvey(coveredBy(listing), scope) : undefined;
  for (const item of listing.items) yield* visitItem(item, scope, links);
}

export async function* visitItem(item: Item, scope: Scope, links: LinkSurvey | undefined): AsyncGenerator<Found, void> {
  const { path, kind } = item;
  if (kind === "folder" || kind === "special") return;
  try {
    yield* visitFile(
      path,
      kind === "link" ? { record: await links?.recordOf(item) } : await survey(item, scope, true),
      scope,
    );
  } catch (error) {
    yield { kind: "error", path, error };
  }
}

export async function* visitFile(
  path: string,
  { bytes, container, record }: Survey,
  scope: Scope,
): AsyncGenerator<Found, void> {
  for (const member of container?.members ?? []) {
    const place = { path, member: member.path };
    try {
      const contents = member.read();
      yield found(place, contents, await surveyMember(member, contents, container!, scope), member.processor);
    } catch (error) {
      yield { kind: "error", ...place, error };
    }
  }
  const own = container === undefined && bytes instanceof Uint8Array ? bytes : undefined;
  if (own !== undefined || record !== undefined) yield found({ path }, own, record);
}

/** `claimed` is the processor that a container names, which stands for that of a broken member. */
function found(place: Place, bytes: Uint8Array | undefined, record: ObjectRecord | undefined, claimed?: string): Found {
  if (record === undefined) {
    const identity = identify(bytes!);
    return {
      kind: "object",
      ...place,
      processor: "processor" in identity ? identity.processor : claimed!,
      bytes: bytes!,
    };
  }
  const { status, processor, reason, notices = [] } = record;
  const kind = status === "unopened" || status === "excluded" ? status : "skipped";
  return { kind, ...place, processor, reason, notices, bytes };
}
