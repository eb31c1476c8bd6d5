/**
 * A worker thread, which rewrites, checks or searches the objects that the pool sends it.
 *
 * @module
 */

import type { Place } from "../container/place.ts";
import type { RuleChoice } from "../hazard/check.ts";
import type { Plans, RuleUsage } from "../recipe/plans.ts";
import type { SearchSpec } from "../recipe/search.ts";
import { InputError } from "../support/errors.ts";
import { describeError, type Failure } from "../support/system/failure.ts";
import { checkObject } from "./check_job.ts";
import { type JobSettings, type ObjectResult, runObjectJob } from "./object_job.ts";

interface RewriteOrder {
  readonly kind: "rewrite";
  /** From which the main thread loaded its plans. */
  readonly options: object;
  readonly settings: JobSettings;
  readonly place: Place;
  /** Of the plan that the main thread has for this place. */
  readonly description: string;
  /** Of the bytes, if it is known. */
  readonly hash: string | undefined;
}

export type Order =
  | RewriteOrder
  | { readonly kind: "check"; readonly choice: RuleChoice }
  | { readonly kind: "find"; readonly spec: SearchSpec; readonly place: Place };
export type Request = Order & { readonly bytes: Uint8Array };

/** One for each message, in order: `usage` answers the message `"usage"`. Before them all comes `ready`. */
export type Reply<Result = unknown> = "ready" | { result: Result } | { failure: Failure } | {
  usage: RuleUsage | undefined;
};

const scope = globalThis as unknown as Pick<Worker, "onmessage" | "postMessage">;

export function serveJobs(loadPlans: (options: object) => Promise<Plans>): void {
  let plans: Plans | undefined;
  let previous = Promise.resolve();
  const rewrite = async (bytes: Uint8Array, order: RewriteOrder): Promise<ObjectResult> => {
    plans ??= await loadPlans(order.options);
    const plan = plans.planFor(order.place);
    if (plan.description !== order.description) throw new InputError("The recipe changed during the run");
    return await runObjectJob(bytes, plan, order.settings, order.hash);
  };
  const serve = async ({ bytes, ...order }: Request): Promise<void> => {
    try {
      const result = order.kind === "check"
        ? checkObject(bytes, order.choice)
        : order.kind === "find"
        ? (await import("./find_job.ts")).findInObject(bytes, order.place, order.spec)
        : await rewrite(bytes, order);
      const output = "bytes" in result ? result.bytes : undefined;
      scope.postMessage({ result } satisfies Reply, output === undefined ? [] : [output.buffer as ArrayBuffer]);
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
