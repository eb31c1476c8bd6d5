/**
 * Spreads objects over threads. A worker starts only when an object would otherwise wait.
 *
 * A thread takes a stretch of neighbouring objects at a time. Neighbours share most of their encodings, which each thread
 * learns for itself, and one message then serves many objects. The main thread takes stretches too. Between two of them
 * it lets the event loop turn once, to hear the workers; a timer would put it to sleep for longer than an object takes.
 *
 * The objects of a stretch start together and end together, so they keep in step from one `await` to the next: all are
 * read, then all rewritten, all verified and all written. The code of one stage fits the processor's caches, where that
 * of all stages does not, and this saves a fifth of the time even on one thread.
 *
 * @module
 */

import type { RuleUsage } from "../recipe/plans.ts";
import { InputError, InternalError } from "../support/errors.ts";
import { worthMoving } from "../support/release.ts";
import { DescribedFailure } from "../support/system/failure.ts";
import { WORKER_NAME } from "../support/version.ts";
import type { Bounds } from "./in_order.ts";
import type { Answer, Order, Reply, Request } from "./worker.ts";

/** Below this much input, workers take longer to start than they save. */
const BYTES_FOR_WORKERS = 16 * 2 ** 20;
const MOST_DEFAULT_JOBS = 8;
/** The inputs in memory at once, unless one alone is larger. */
const BYTES_IN_FLIGHT = 256 * 2 ** 20;
const LARGE_INPUTS_PER_JOB = 8;
/** With more jobs than this, reading and writing for the workers is enough for the main thread. */
const MOST_JOBS_WITH_MAIN = 4;
/** While the main thread works on an object it cannot feed the workers, so it takes no part if any input is larger than this. */
const LARGEST_INPUT_WITH_MAIN = 2 ** 20;
/** A stretch ends at this count or size. */
const STRETCH_OBJECTS = 16;
const STRETCH_BYTES = 2 ** 19;
/** A worker gets stretches in advance, up to this count and size, since the main thread may be busy when it needs one. */
const ADVANCE_STRETCHES = 3;
const ADVANCE_BYTES = ADVANCE_STRETCHES * STRETCH_BYTES;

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
  /** Restores a worker's result, if it is sent in another form. */
  unpack?(sent: Result): Result;
}

interface Job<Result> {
  readonly task: Task<Result>;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

interface Lane<Result> {
  readonly worker: Worker;
  /** Sent and not yet answered. */
  readonly stretches: Job<Result>[][];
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
  const stretches = jobs === 1 ? 1 : jobs * (ADVANCE_STRETCHES + 1);
  const crowd = { count: LARGE_INPUTS_PER_JOB * jobs, bytes: 2 * stretches * STRETCH_BYTES };
  return { count: stretches * STRETCH_OBJECTS, bytes: BYTES_IN_FLIGHT, crowd };
}

export class Pool<Result> {
  readonly #waiting: Job<Result>[] = [];
  readonly #lanes: Lane<Result>[] = [];
  #mostWorkers: number;
  #mainWorks: boolean;
  /** Whether a turn is due, or under way. */
  #hasTurn = false;
  #channel: MessageChannel | undefined;

  constructor(private readonly settings: PoolSettings) {
    const { jobs, largestInput } = settings;
    this.#mainWorks = jobs === 1 || (jobs <= MOST_JOBS_WITH_MAIN && largestInput <= LARGEST_INPUT_WITH_MAIN);
    this.#mostWorkers = this.#mainWorks ? jobs - 1 : jobs;
  }

  /** A run's only object is not worth a worker. */
  run(task: Task<Result>, isOnlyObject: boolean): Promise<Result> {
    this.#mainWorks ||= isOnlyObject;
    return new Promise((resolve, reject) => {
      this.#waiting.push({ task, resolve, reject });
      this.#askForTurn();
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
    this.#channel?.port1.close();
    this.#channel?.port2.close();
    this.#waiting.length = 0;
  }

  /** By the time that it comes, the caller has read ahead as far as it may. */
  #askForTurn(): void {
    if (this.#hasTurn || this.#waiting.length === 0) return;
    this.#hasTurn = true;
    this.#channel ??= new MessageChannel();
    this.#channel.port1.onmessage ??= () => this.#takeTurn();
    this.#channel.port2.postMessage(0);
  }

  async #takeTurn(): Promise<void> {
    const own = this.#mainWorks ? this.#takeStretch() : [];
    this.#feedWorkers();
    // A request for a turn is dropped while this one lasts. So it either ends at once, or asks for the next itself.
    if (own.length > 0) await runHere(own);
    this.#hasTurn = false;
    if (own.length > 0) this.#askForTurn();
  }

  /** Towards the end they get shorter, so that all threads finish together. */
  #takeStretch(): Job<Result>[] {
    const waiting = this.#waiting;
    const most = Math.min(STRETCH_OBJECTS, Math.ceil(waiting.length / (2 * this.settings.jobs - 1)));
    let count = 0;
    for (let size = 0; count < most && size < STRETCH_BYTES; count++) size += waiting[count].task.bytes.length;
    return waiting.splice(0, count);
  }

  #feedWorkers(): void {
    for (let depth = 0; depth < ADVANCE_STRETCHES; depth++) {
      for (const lane of this.#lanes) {
        if (!lane.isReady || lane.stretches.length !== depth || this.#waiting.length === 0) continue;
        const queued = lane.stretches.flat().reduce((sum, { task }) => sum + task.bytes.length, 0);
        if (queued < ADVANCE_BYTES) this.#send(lane, this.#takeStretch());
      }
    }
    let unserved = this.#waiting.length - this.#lanes.filter(({ isReady }) => !isReady).length;
    for (; unserved > 0 && this.#lanes.length < this.#mostWorkers; unserved--) this.#startWorker();
  }

  #send(lane: Lane<Result>, stretch: Job<Result>[]): void {
    lane.stretches.push(stretch);
    // A member is a view, and sending a view would copy its whole container.
    const requests = stretch.map(({ task }): Request => ({ order: task.order, bytes: new Uint8Array(task.bytes) }));
    lane.worker.postMessage(requests, worthMoving(requests.map(({ bytes }) => bytes)));
  }

  #startWorker(): void {
    const lane: Lane<Result> = {
      worker: new Worker(this.settings.workerUrl!, { type: "module", name: WORKER_NAME }),
      stretches: [],
      isReady: false,
    };
    this.#lanes.push(lane);
    lane.worker.onmessage = ({ data: reply }: MessageEvent<Reply>) => {
      if (reply === "ready") lane.isReady = true;
      else if ("usage" in reply) lane.onUsage?.(reply.usage);
      else lane.stretches.shift()!.forEach((job, n) => settle(job, reply.answers[n]));
      this.#askForTurn();
    };
    lane.worker.onerror = (event) => {
      event.preventDefault();
      lane.isReady = false;
      lane.onUsage?.(undefined);
      // What it had not begun is not to blame. The main thread makes sure that the run ends.
      const [begun = [], ...others] = lane.stretches.splice(0);
      for (const { reject } of begun) reject(new InternalError(`A worker stopped: ${event.message}`));
      this.#waiting.unshift(...others.flat());
      this.#mainWorks = true;
      this.#mostWorkers = 0;
      this.#askForTurn();
    };
  }
}

async function runHere<Result>(stretch: readonly Job<Result>[]): Promise<void> {
  const outcomes = await Promise.allSettled(stretch.map(async ({ task }) => await task.runHere()));
  outcomes.forEach((outcome, n) =>
    outcome.status === "fulfilled" ? stretch[n].resolve(outcome.value) : stretch[n].reject(outcome.reason)
  );
}

function settle<Result>({ task, resolve, reject }: Job<Result>, answer: Answer): void {
  if ("failure" in answer) reject(new DescribedFailure(answer.failure));
  else resolve(task.unpack?.(answer.result as Result) ?? answer.result as Result);
}
