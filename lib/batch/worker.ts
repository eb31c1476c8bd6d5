/**
 * A worker thread, which rewrites the objects that the pool sends it.
 *
 * @module
 */

import type { Place } from "../container/place.ts";
import type { Plans, RuleUsage } from "../recipe/plans.ts";
import { InputError } from "../support/errors.ts";
import { describeError, type Failure } from "../support/system/failure.ts";
import { type JobSettings, type ObjectResult, runObjectJob } from "./object_job.ts";

export interface Request {
  /** From which the main thread loaded its plans. */
  readonly options: object;
  readonly settings: JobSettings;
  readonly place: Place;
  /** Of the plan that the main thread has for this place. */
  readonly description: string;
  readonly bytes: Uint8Array;
  readonly hash: string | undefined;
}

/** One for each message, in order: `usage` answers the message `"usage"`. Before them all comes `ready`. */
export type Reply = "ready" | { result: ObjectResult } | { failure: Failure } | { usage: RuleUsage | undefined };

const scope = globalThis as unknown as Pick<Worker, "onmessage" | "postMessage">;

export function serveJobs(loadPlans: (options: object) => Promise<Plans>): void {
  let plans: Plans | undefined;
  let previous = Promise.resolve();
  const serve = async ({ options, settings, place, description, bytes, hash }: Request): Promise<void> => {
    try {
      plans ??= await loadPlans(options);
      const plan = plans.planFor(place);
      if (plan.description !== description) throw new InputError("The recipe changed during the run");
      const result = await runObjectJob(bytes, plan, settings, hash);
      const reply: Reply = { result };
      scope.postMessage(reply, result.bytes === undefined ? [] : [result.bytes.buffer as ArrayBuffer]);
    } catch (error) {
      scope.postMessage({ failure: describeError(error) } satisfies Reply);
    }
  };
  scope.onmessage = ({ data }: MessageEvent<Request | "usage">) => {
    if (data === "usage") scope.postMessage({ usage: plans?.usage() } satisfies Reply);
    else previous = previous.then(() => serve(data));
  };
  scope.postMessage("ready" satisfies Reply);
}
