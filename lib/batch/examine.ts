/**
 * Does one job on each code object in files and folders, and writes nothing. The main thread reads and unpacks every
 * file; only objects go to other threads. Results come in the order of the inputs.
 *
 * @module
 */

import type { Place } from "../container/place.ts";
import { InputError } from "../support/errors.ts";
import { describeError } from "../support/system/failure.ts";
import { printable } from "../support/text.ts";
import { PROCESSORS } from "../target/targets.ts";
import { mapInOrder } from "./in_order.ts";
import { LinkSurvey } from "./links.ts";
import { boundsFor, Pool, type PoolSettings, type Task } from "./pool.ts";
import { Scope } from "./scope.ts";
import type { Severity } from "./severity.ts";
import { type Found, type FoundObject, visitItem } from "./visit.ts";
import { coveredBy, type Item, type Listing } from "./walk.ts";

/** What stands for the result where there is none. */
interface Omission {
  /** `unopened`: it may hold code that is out of reach. `error`: it cannot be read. */
  readonly status: "skipped" | "unopened" | "error";
  readonly processor?: string;
  readonly reason: string | undefined;
  readonly notices?: readonly string[];
}

export interface Examined<Result> {
  readonly item: Item;
  /** `name` is its path inside the folder that was given, or else its file name. */
  readonly entry: Place & { readonly name: string } & (Result | Omission);
  /** Whether all its code could be examined, whatever was found. */
  readonly severity: Severity;
}

interface Work {
  readonly item: Item;
  readonly found: Found;
  readonly size: number;
}

/** A result is `incomplete` if some of its object's code cannot be followed. */
export async function* examineListing<Result extends { readonly status: string }>(
  listing: Listing,
  settings: PoolSettings,
  taskFor: (object: FoundObject) => Omit<Task<Result>, "bytes">,
): AsyncGenerator<Examined<Result>, void> {
  const pool = new Pool<Result>(settings);
  const examine = async ({ item, found }: Work): Promise<Examined<Result>> => {
    const place = { path: found.path, name: item.name, member: found.member };
    try {
      if (found.kind === "error") throw found.error;
      if (found.kind !== "object") {
        const { kind, processor, reason, notices } = found;
        const [status, severity] = kind === "unopened" ? [kind, "failed"] as const : ["skipped", "done"] as const;
        return { item, entry: { ...place, status, processor, reason, notices }, severity };
      }
      const isOnlyObject = listing.items.length === 1 && found.member === undefined;
      const result = await pool.run({ bytes: found.bytes, ...taskFor(found) }, isOnlyObject);
      return { item, entry: { ...place, ...result }, severity: result.status === "incomplete" ? "failed" : "done" };
    } catch (error) {
      const { severity, message } = describeError(error);
      return { item, entry: { ...place, status: "error", reason: message }, severity };
    }
  };
  try {
    yield* mapInOrder(workIn(listing), boundsFor(settings.jobs), examine);
  } finally {
    pool.close();
  }
}

async function* workIn(listing: Listing): AsyncGenerator<Work, void> {
  const scope = new Scope(PROCESSORS);
  const links = new LinkSurvey(coveredBy(listing), scope);
  for (const item of listing.items) {
    const skipped = new Set<string>();
    let isAllSkipped = true;
    for await (const found of visitItem(item, scope, links)) {
      if (found.kind !== "skipped") isAllSkipped = false;
      else if (found.processor !== undefined && !scope.wants(found.processor)) skipped.add(found.processor);
      yield { item, found, size: found.kind === "object" ? found.bytes.length : 0 };
    }
    // A container that the user named is wanted for its code, as an object is.
    if (item.root !== undefined || !isAllSkipped || skipped.size === 0) continue;
    const error = new InputError(
      printable(`Cannot decode code for ${[...skipped].join(", ")}: hotswap works on ${PROCESSORS.join(", ")}`),
    );
    yield { item, found: { kind: "error", path: item.path, error }, size: 0 };
  }
}
