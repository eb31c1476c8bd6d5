/**
 * A worker thread, which rewrites, checks or searches the objects that the pool sends it.
 *
 * @module
 */

import type { Place } from "../container/place.ts";
import type { RuleChoice } from "../hazard/check.ts";
import type { Plans, RuleUsage } from "../recipe/plans.ts";
import type { SearchSpec } from "../recipe/search.ts";
import { once } from "../support/cached.ts";
import { InputError } from "../support/errors.ts";
import { worthMoving } from "../support/release.ts";
import { describeError, type Failure } from "../support/system/failure.ts";
import type { JobSettings, ObjectResult } from "./object_job.ts";
import { packFindings } from "./packed_findings.ts";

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

export interface Request {
  readonly order: Order;
  readonly bytes: Uint8Array;
}

export type Answer = { readonly result: unknown } | { readonly failure: Failure };

/** One for each message, in order: a list of requests, or `"usage"`. Before them all comes `ready`. */
export type Reply = "ready" | { readonly answers: readonly Answer[] } | { readonly usage: RuleUsage | undefined };

const checkJob = once(() => import("./check_job.ts"));
const findJob = once(() => import("./find_job.ts"));
const objectJob = once(() => import("./object_job.ts"));

const scope = globalThis as unknown as Pick<Worker, "onmessage" | "postMessage">;

export function serveJobs(loadPlans: (options: object) => Promise<Plans>): void {
  let loading: Promise<Plans> | undefined;
  let plans: Plans | undefined;
  let previous = Promise.resolve();
  const rewrite = async (bytes: Uint8Array, order: RewriteOrder): Promise<ObjectResult> => {
    plans = await (loading ??= loadPlans(order.options));
    const plan = plans.planFor(order.place);
    if (plan.description !== order.description) throw new InputError("The recipe changed during the run");
    return await (await objectJob()).runObjectJob(bytes, plan, order.settings, order.hash);
  };
  const resultOf = async ({ order, bytes }: Request): Promise<object> => {
    if (order.kind === "check") return packFindings((await checkJob()).checkObject(bytes, order.choice));
    if (order.kind === "find") return (await findJob()).findInObject(bytes, order.place, order.spec);
    return await rewrite(bytes, order);
  };
  const serve = async (requests: readonly Request[]): Promise<void> => {
    const outputs: Uint8Array[] = [];
    const answers = await Promise.all(requests.map(async (request): Promise<Answer> => {
      try {
        const result: Partial<ObjectResult> = await resultOf(request);
        if (result.bytes !== undefined) outputs.push(result.bytes);
        return { result };
      } catch (error) {
        return { failure: describeError(error) };
      }
    }));
    scope.postMessage({ answers } satisfies Reply, worthMoving(outputs));
  };
  scope.onmessage = ({ data }: MessageEvent<Request[] | "usage">) => {
    if (data === "usage") scope.postMessage({ usage: plans?.usage() } satisfies Reply);
    else previous = previous.then(() => serve(data));
  };
  scope.postMessage("ready" satisfies Reply);
}
