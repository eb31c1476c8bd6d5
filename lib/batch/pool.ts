/**
 * Spreads objects over threads. A worker starts only when an object would otherwise wait.
 *
 * @module
 */

import type { RuleUsage } from "../recipe/plans.ts";
import { InputError, InternalError } from "../support/errors.ts";
import { DescribedFailure } from "../support/system/failure.ts";
import { WORKER_NAME } from "../support/version.ts";
import type { Bounds } from "./in_order.ts";
import type { Order, Reply, Request } from "./worker.ts";

/** Below this much input, workers take longer to start than they save. */
const BYTES_FOR_WORKERS = 16 * 2 ** 20;
const MOST_DEFAULT_JOBS = 8;
/** The inputs in memory at once, unless one alone is larger. */
const BYTES_IN_FLIGHT = 256 * 2 ** 20;
/** With more jobs than this, reading and writing for the workers is enough for the main thread. */
const MOST_JOBS_WITH_MAIN = 4;
/** While the main thread works on an object it cannot feed the workers, so it takes no part if any input is larger than this. */
const LARGEST_INPUT_WITH_MAIN = 2 ** 20;
/** A worker gets objects in advance, up to this count and size, since the main thread may be busy when it needs one. */
const ADVANCE_OBJECTS = 6;
const ADVANCE_BYTES = 2 ** 20;

export interface PoolSettings {
  /** The module in which a worker starts. Needed for more than one job. */
  readonly workerUrl: string | undefined;
  readonly jobs: number;
  /** In bytes. */
  readonly largestInput: number;
}

export interface Task<Result> {
  readonly bytes: Uint8Array;
  /** What a worker is to do with the bytes. */
  readonly order: Order;
  /** Does the same on the main thread. */
  runHere(): Result | Promise<Result>;
}

interface Job<Result> extends Task<Result> {
  resolve(result: Result): void;
  reject(error: unknown): void;
}

interface Lane<Result> {
  readonly worker: Worker;
  readonly jobs: Job<Result>[];
  isReady: boolean;
  onUsage?(usage: RuleUsage | undefined): void;
}

/** `jobs` is the user's choice, if there is one. */
export function poolSettings(
  files: readonly { readonly size: number }[],
  workerUrl: string | undefined,
  jobs: number | undefined,
): PoolSettings {
  if (jobs !== undefined && !(Number.isInteger(jobs) && jobs >= 1)) {
    throw new InputError("The option jobs must be a whole number, at least 1");
  }
  const isSmall = files.reduce((sum, { size }) => sum + size, 0) < BYTES_FOR_WORKERS;
  jobs ??= isSmall ? 1 : Math.min(navigator.hardwareConcurrency, MOST_DEFAULT_JOBS);
  const largestInput = files.reduce((largest, { size }) => Math.max(largest, size), 0);
  return { workerUrl, jobs: workerUrl === undefined ? 1 : jobs, largestInput };
}

/** How much to read ahead, so that no thread waits. */
export function boundsFor(jobs: number): Bounds {
  return { count: 8 * jobs, bytes: BYTES_IN_FLIGHT };
}

export class Pool<Result> {
  readonly #waiting: Job<Result>[] = [];
  readonly #lanes: Lane<Result>[] = [];
  #mostWorkers: number;
  #mainWorks: boolean;
  #isMainBusy = false;

  constructor(private readonly settings: PoolSettings) {
    const { jobs, largestInput } = settings;
    this.#mainWorks = jobs === 1 || (jobs <= MOST_JOBS_WITH_MAIN && largestInput <= LARGEST_INPUT_WITH_MAIN);
    this.#mostWorkers = this.#mainWorks ? jobs - 1 : jobs;
  }

  /** A run's only object is not worth a worker. */
  run(task: Task<Result>, isOnlyObject: boolean): Promise<Result> {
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

  async #runHere({ runHere, resolve, reject }: Job<Result>): Promise<void> {
    this.#isMainBusy = true;
    try {
      // The workers' messages are heard only while this thread is idle.
      if (this.#mostWorkers > 0) await new Promise((resume) => setTimeout(resume));
      resolve(await runHere());
    } catch (error) {
      reject(error);
    }
    this.#isMainBusy = false;
    this.#dispatch();
  }

  #send(lane: Lane<Result>, job: Job<Result>): void {
    lane.jobs.push(job);
    // A member is a view, and sending a view would copy its whole container.
    const bytes = job.bytes.slice();
    lane.worker.postMessage({ ...job.order, bytes } satisfies Request, [bytes.buffer]);
  }

  #startWorker(): void {
    const lane: Lane<Result> = {
      worker: new Worker(this.settings.workerUrl!, { type: "module", name: WORKER_NAME }),
      jobs: [],
      isReady: false,
    };
    this.#lanes.push(lane);
    lane.worker.onmessage = ({ data: reply }: MessageEvent<Reply<Result>>) => {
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
