/**
 * Spreads objects over threads. A worker starts only when an object would otherwise wait.
 *
 * @module
 */

import type { Place } from "../container/place.ts";
import type { RuleUsage } from "../recipe/plans.ts";
import type { Plan } from "../rewrite/plan.ts";
import { InternalError } from "../support/errors.ts";
import { DescribedFailure } from "../support/system/failure.ts";
import { WORKER_NAME } from "../support/version.ts";
import type { JobSettings, ObjectResult } from "./object_job.ts";
import type { Reply, Request } from "./worker.ts";

/** With more jobs than this, reading and writing for the workers is enough for the main thread. */
const MOST_JOBS_WITH_MAIN = 4;
/** While the main thread rewrites it cannot feed the workers, so it takes no part if any input is larger than this. */
const LARGEST_INPUT_WITH_MAIN = 2 ** 20;
/** A worker gets objects in advance, up to this count and size, since the main thread may be busy when it needs one. */
const ADVANCE_OBJECTS = 6;
const ADVANCE_BYTES = 2 ** 20;

export interface PoolSettings {
  /** The module in which a worker starts, and the options from which it loads its plans. Needed for more than one job. */
  readonly workers: { readonly url: string; readonly planOptions: object } | undefined;
  readonly job: JobSettings;
  readonly jobs: number;
  /** In bytes. */
  readonly largestInput: number;
}

export interface Task {
  readonly bytes: Uint8Array;
  /** Of the bytes, if it is known. */
  readonly hash: string | undefined;
  readonly place: Place;
  readonly plan: Plan;
}

interface Job extends Task {
  resolve(result: ObjectResult): void;
  reject(error: unknown): void;
}

interface Lane {
  readonly worker: Worker;
  readonly jobs: Job[];
  isReady: boolean;
  onUsage?(usage: RuleUsage | undefined): void;
}

export class Pool {
  readonly #waiting: Job[] = [];
  readonly #lanes: Lane[] = [];
  #mostWorkers: number;
  #mainWorks: boolean;
  #isMainBusy = false;

  constructor(private readonly settings: PoolSettings) {
    const { jobs, largestInput } = settings;
    this.#mainWorks = jobs === 1 || (jobs <= MOST_JOBS_WITH_MAIN && largestInput <= LARGEST_INPUT_WITH_MAIN);
    this.#mostWorkers = this.#mainWorks ? jobs - 1 : jobs;
  }

  /** A run's only object is not worth a worker. */
  run(task: Task, isOnlyObject: boolean): Promise<ObjectResult> {
    this.#mainWorks ||= isOnlyObject;
    return new Promise((resolve, reject) => {
      this.#waiting.push({ ...task, resolve, reject });
      this.#dispatch();
    });
  }

  /** What each worker has learnt of the recipe's rules. Ask after the last result. */
  async usages(): Promise<RuleUsage[]> {
    const answers = this.#lanes.filter(({ isReady }) => isReady).map((lane) =>
      new Promise<RuleUsage | undefined>((resolve) => {
        lane.onUsage = resolve;
        lane.worker.postMessage("usage");
      })
    );
    return (await Promise.all(answers)).filter((usage) => usage !== undefined);
  }

  close(): void {
    for (const { worker } of this.#lanes) worker.terminate();
  }

  #dispatch(): void {
    if (this.#mainWorks && !this.#isMainBusy && this.#waiting.length > 0) this.#runHere(this.#waiting.shift()!);
    for (let depth = 0; depth < ADVANCE_OBJECTS; depth++) {
      for (const lane of this.#lanes) {
        if (!lane.isReady || lane.jobs.length !== depth || this.#waiting.length === 0) continue;
        const queued = lane.jobs.reduce((sum, { bytes }) => sum + bytes.length, 0);
        if (queued < ADVANCE_BYTES) this.#send(lane, this.#waiting.shift()!);
      }
    }
    const starting = this.#lanes.filter(({ isReady }) => !isReady).length;
    if (this.#waiting.length > starting && this.#lanes.length < this.#mostWorkers) this.#startWorker();
  }

  async #runHere({ bytes, hash, plan, resolve, reject }: Job): Promise<void> {
    this.#isMainBusy = true;
    try {
      // Loaded here, so that a run that the cache serves never loads the engine.
      const { runObjectJob } = await import("./object_job.ts");
      resolve(await runObjectJob(bytes, plan, this.settings.job, hash));
    } catch (error) {
      reject(error);
    }
    this.#isMainBusy = false;
    this.#dispatch();
  }

  #send(lane: Lane, job: Job): void {
    lane.jobs.push(job);
    // A member is a view, and sending a view would copy its whole container.
    const bytes = job.bytes.slice();
    const [options, settings] = [this.settings.workers!.planOptions, this.settings.job];
    const { hash, place, plan: { description } } = job;
    const request: Request = { options, settings, place, description, bytes, hash };
    lane.worker.postMessage(request, [bytes.buffer]);
  }

  #startWorker(): void {
    const lane: Lane = {
      worker: new Worker(this.settings.workers!.url, { type: "module", name: WORKER_NAME }),
      jobs: [],
      isReady: false,
    };
    this.#lanes.push(lane);
    lane.worker.onmessage = ({ data: reply }: MessageEvent<Reply>) => {
      if (reply === "ready") lane.isReady = true;
      else if ("failure" in reply) lane.jobs.shift()!.reject(new DescribedFailure(reply.failure));
      else if ("usage" in reply) lane.onUsage?.(reply.usage);
      else lane.jobs.shift()!.resolve(reply.result);
      this.#dispatch();
    };
    lane.worker.onerror = (event) => {
      event.preventDefault();
      lane.isReady = false;
      lane.onUsage?.(undefined);
      // What it had not begun is not to blame. The main thread makes sure that the run ends.
      lane.jobs.shift()?.reject(new InternalError(`A worker stopped: ${event.message}`));
      this.#waiting.unshift(...lane.jobs.splice(0));
      this.#mainWorks = true;
      this.#mostWorkers = 0;
      this.#dispatch();
    };
  }
}
